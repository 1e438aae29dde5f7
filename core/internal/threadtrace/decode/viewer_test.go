package decode_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"wavetap/core/internal/threadtrace/decode"
	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/internal/threadtrace/raw"
	"wavetap/core/internal/threadtrace/viewer"
)

// These tests of package viewer are here because they need constructed streams, which build_test.go makes.

// exported returns one of the JSON files that the viewer gets for a capture.
func exported[T any](t *testing.T, c raw.Capture, name string) (value T) {
	folder, _, err := viewer.Export(t.Context(), c, nil, t.TempDir())
	data, readErr := os.ReadFile(filepath.Join(folder, name))
	if err := cmp.Or(err, readErr, json.Unmarshal(data, &value)); err != nil {
		t.Fatal(err)
	}
	return value
}

// The keys and columns are those that the viewer's shaderdata.cpp reads.
func TestViewerGetsShaderData(t *testing.T) {
	file := exported[struct {
		Files map[int][][]any `json:"shaderdata_filenames"`
	}](t, decode.WithShaderData(), "filenames.json").Files[0][0][0].(string)
	got := exported[struct{ Records [][]int64 }](t, decode.WithShaderData(), file).Records
	corpus.CompareRows(t, file, got, [][]int64{{4, 7, 3, 2, 5, 0}})
}

func TestViewerDemanglesNamesWithinALimit(t *testing.T) {
	enormous := "_Z1f1AIiiE" // f(A<int, int>, ...), where each further type holds the one before twice.
	for i := range int64(18) {
		enormous += fmt.Sprintf("S_IS%s_S%[1]s_E", strings.ToUpper(strconv.FormatInt(i, 36)))
	}
	for name, want := range map[string]string{"plain": "", "_Z1fi": "f(int)", enormous: "f(A<int, int>, A<A<int, int>"} {
		heading := exported[struct{ Code [][]any }](t, decode.WithKernel(name), "code.json").Code[0]
		if got := heading[3].(string); heading[0] != "; "+name || got[:min(len(got), 28)] != want || len(got) > 1<<20 {
			t.Errorf("%s is %.60q, of %d bytes", heading[0], got, len(got))
		}
	}
}
