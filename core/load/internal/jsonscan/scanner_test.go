package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"wavetap/core/load/internal/input"
)

type sample struct {
	Texts   map[string]string
	Numbers []int64
	Floats  []float64
	Skipped map[string][]string
}

func scan(text []byte, window int) (got sample, err error) {
	defer Recover(&err)
	s := &Scanner{r: bytes.NewReader(text), window: make([]byte, 0, window)}
	got.Texts = map[string]string{}
	for key := range s.Members() {
		switch string(key) {
		case "Texts":
			for key := range s.Members() {
				name := string(key)
				got.Texts[name] = s.String()
			}
		case "Numbers":
			for range s.Elements() {
				got.Numbers = append(got.Numbers, s.Int())
			}
		case "Floats":
			for range s.Elements() {
				got.Floats = append(got.Floats, s.Float())
			}
		default:
			s.Skip()
		}
	}
	return got, nil
}

func TestTheScannerReadsWhatEncodingJSONWritesWhereverItsWindowEnds(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a\\":,}]{0,80}`))
	rapid.Check(t, func(t *rapid.T) {
		want := sample{
			Texts: rapid.MapOf(text, text).Draw(t, "texts"), Numbers: rapid.SliceOfN(rapid.Int64(), 1, 20).Draw(t, "numbers"),
			Floats:  rapid.SliceOfN(rapid.Float64Range(-1e300, 1e300), 1, 5).Draw(t, "floats"),
			Skipped: rapid.MapOf(text, rapid.SliceOf(text)).Draw(t, "skipped"),
		}
		written, _ := json.Marshal(want)
		if rapid.Bool().Draw(t, "indented") {
			written, _ = json.MarshalIndent(want, "", "\t")
		}
		want.Skipped = nil
		window := rapid.IntRange(1, 200).Draw(t, "window")
		if got, err := scan(written, window); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("it read %+v (%v)", got, err)
		}
		if _, err := scan(written[:rapid.IntRange(0, len(written)-1).Draw(t, "cut")], window); !errors.Is(err, input.ErrCut) {
			t.Fatal("a file that is cut short gave", err)
		}
	})
}
