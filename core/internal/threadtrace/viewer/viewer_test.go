package viewer

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/internal/corpus"
)

func export(t *testing.T, from corpus.Capture) string {
	r := from.Raw()
	r.Agent, r.Row.Dispatch = 5, arrowout.Some[int64](6)
	folder, _, err := Export(context.Background(), r, nil, t.TempDir())
	return must(folder, err)
}

func TestStatisticsAreRocprofs(t *testing.T) {
	for _, name := range []string{"gfx950/hipkittens_dispatch1", "gfx942/bmm_20251223_0902_d3"} {
		from := corpus.Named(t, name)
		text := must(os.ReadFile(filepath.Join(export(t, from), "../stats_ui_output_agent_5_dispatch_6.csv")))
		const header = `"CodeObj","Vaddr","Instruction","Hitcount","Latency","Stall","Idle","Source"` + "\n"
		if !strings.HasPrefix(string(text), header) {
			t.Errorf("%s: the file begins with %.90s", name, text)
		}
		got := must(csv.NewReader(strings.NewReader(string(text))).ReadAll())[1:]
		want := from.Table(t, "rocprofv3_stats")
		if len(got) != len(want) || len(want) == 0 {
			t.Fatalf("%s: %d rows, want %d", name, len(got), len(want))
		}
		for i := range want {
			if !strings.HasPrefix(want[i][2], ";") {
				got[i][2], got[i][7] = want[i][2], want[i][7] // The text depends on comgr's release.
			}
			if !slices.Equal(got[i], want[i]) {
				t.Fatalf("%s: got %q, want %q", name, got[i], want[i])
			}
		}
	}
}

func TestViewerFilesAgreeWithTheCorpus(t *testing.T) {
	from := corpus.Named(t, "gfx950/wave_gemm_32se")
	folder := export(t, from)
	index := readJSON[struct {
		Gfxip int
		Waves map[int]map[int]map[int]map[int][]any `json:"wave_filenames"`
	}](folder, "filenames.json")
	code := readJSON[struct{ Code [][]any }](folder, "code.json")
	occupancy := readJSON[map[string]json.RawMessage](folder, "occupancy.json")
	samples := readJSON[struct{ Data [][]int64 }](folder, "se0_perfcounter.json")
	stalled := readJSON[struct{ State []int }](folder, "wstates4.json")
	first := from.Numbers(t, "waves")[0]
	wave := readJSON[struct {
		Wave struct{ Instructions [][]int64 }
	}](folder, index.Waves[int(first[1])][int(first[3])][int(first[4])][0][0].(string))

	var got [][]int64
	for _, i := range wave.Wave.Instructions {
		line := code.Code[i[4]]
		got = append(got, []int64{0, i[0], i[1], i[2], i[3], int64(line[4].(float64)), int64(line[5].(float64))})
	}
	corpus.CompareRows(t, "the first wave", got, from.Numbers(t, "instructions")[:first[8]])
	event := from.Numbers(t, "perf_events")[0]
	if want := slices.Concat(event[1:2], event[4:], event[2:4]); !slices.Equal(samples.Data[0], want) {
		t.Errorf("the first sample is %v, want %v", samples.Data[0], want)
	}
	if index.Gfxip != 9 || !strings.Contains(string(occupancy["dispatches"]), "gemm_prefetch") {
		t.Errorf("gfxip is %d, and the dispatches are %s", index.Gfxip, occupancy["dispatches"])
	}
	if s := stalled.State; slices.Min(s) != 0 || s[len(s)-1] != 0 || slices.Max(s) == 0 {
		t.Errorf("the counts of stalled waves are %v", s)
	}
}

func readJSON[T any](folder, name string) (value T) {
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(folder, name))), &value))
	return value
}

// The keys and columns are those that the viewer's json_emitter.cpp and othersimd.cpp read.
func TestViewerGetsClocksAndRecords(t *testing.T) {
	type index struct {
		Other map[int][][]any `json:"other_simd_filenames"`
	}
	type records struct{ Instructions [][]int64 }

	from := corpus.Named(t, "gfx1201/tinygrad_gemm_96202b")
	folder := export(t, from)
	var want [][]int64
	for _, row := range from.Numbers(t, "other_simd") {
		if row[0] == 0 {
			want = append(want, []int64{row[1], row[2], row[4]})
		}
	}
	file := readJSON[index](folder, "filenames.json").Other[0][0][0].(string)
	corpus.CompareRows(t, file, readJSON[records](folder, file).Instructions, want)

	from = corpus.Named(t, "gfx942/bmm_20251223_0902_d3")
	clocks := readJSON[struct {
		Metadata struct{ Frequency int64 }
		SE0      [][]int64
	}](export(t, from), "realtime.json")
	if first := from.Numbers(t, "realtime")[0]; !slices.Equal(clocks.SE0[0], first[1:]) ||
		clocks.Metadata.Frequency != from.Expected.Hertz {
		t.Errorf("the clocks are %+v", clocks)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
