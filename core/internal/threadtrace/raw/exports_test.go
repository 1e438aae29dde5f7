package raw_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/export"
	"wavetap/core/internal/settings/placeholder"
	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/load"
)

func exported(t *testing.T, trace *arrowout.Trace, dir string, formats ...string) (names []string) {
	for _, path := range must(export.Write(t.Context(), trace,
		func(int, placeholder.Process) (string, bool) { return filepath.Join(dir, "out"), true }, export.Options{Formats: formats})) {
		names = append(names, must(filepath.Rel(dir, path)))
	}
	return names
}

func sameRows[Row any](t *testing.T, a, b *arrowout.Trace) {
	if got := all[Row](t, a); got == nil || !reflect.DeepEqual(got, all[Row](t, b)) {
		t.Errorf("%s is empty, or differs", arrowout.TableOf[Row]().Name)
	}
}

func TestRawFilesReadBackEqual(t *testing.T) {
	r, one, other := newRecorder(t), corpus.Named(t, marked), corpus.Named(t, unmarked)
	r.load(0, one)
	r.load(1, other)
	r.capture(arrowout.Capture{Capture: 0}, 9, one)
	r.capture(arrowout.Capture{Capture: 1}, 10, one)
	r.capture(arrowout.Capture{Capture: 2, Process: 1}, 0, slices.Repeat([]corpus.Capture{other}, 11)...)
	trace, dir := r.finish(), t.TempDir()
	names := exported(t, trace, dir, "att")
	for _, name := range []string{
		"out_70_5_shader_engine_0_9.att", "out_70_gfx942_code_object_id_1.out",
		"out_71_5_shader_engine_3_capture2.att", "out_71_5_shader_engine_3_capture2_segment10.att",
	} {
		if !slices.Contains(names, name) {
			t.Fatalf("%s is not among %v", name, names)
		}
	}
	if !slices.Equal(must(os.ReadFile(filepath.Join(dir, "out_70_5_shader_engine_0_9.att"))), one.Stream(t, 0)) {
		t.Error("the stream is not the GPU's")
	}
	ours, back := decoded(t, trace), must(load.Open(t.Context(), dir, t.TempDir()))
	sameRows[arrowout.Wave](t, ours, back)
	sameRows[arrowout.Instruction](t, ours, back)
	sameRows[arrowout.Occupancy](t, ours, back)
	sameRows[arrowout.Hotspot](t, ours, back)
	sameRows[arrowout.Segment](t, ours, back)

	must(0, os.WriteFile(filepath.Join(dir, "out_70_5_shader_engine_0_9_segment1.att"), one.Stream(t, 0), 0o666))
	if _, err := load.Open(t.Context(), dir, t.TempDir()); !strings.Contains(fmt.Sprint(err), "of another run") {
		t.Errorf("a stream that an earlier export left gives %v", err)
	}
}

func TestViewerAndJSONOfATrace(t *testing.T) {
	r, from := newRecorder(t), corpus.Named(t, marked)
	r.load(0, from)
	r.capture(arrowout.Capture{Capture: 0, Counters: []string{"SQ_WAVES"}}, 9, from)
	r.capture(arrowout.Capture{Capture: 1}, 0, from)
	trace, dir := r.finish(), t.TempDir()
	exported(t, trace, dir, "att-ui") // To be replaced.
	want := []string{
		"out_results.json", "stats_ui_output_agent_5_capture_1.csv", "stats_ui_output_agent_5_dispatch_9.csv",
		"ui_output_agent_5_capture_1", "ui_output_agent_5_dispatch_9",
	}
	if got := exported(t, trace, dir, "json", "att-ui"); !slices.Equal(got, want) || len(must(os.ReadDir(dir))) != len(want) {
		t.Errorf("got %v", got)
	}
	for file, texts := range map[string][]string{
		"ui_output_agent_5_dispatch_9/filenames.json": {`"counter_names":["SQ_WAVES"]`},
		"out_results.json": {
			`"att_filenames":["out_5_shader_engine_0_9.att","out_5_shader_engine_0_capture1.att"]`,
			`"code_object_snapshot_filenames":["","out_gfx942_code_object_id_1.out"]`, `"id":{"handle":5}`,
		},
	} {
		data := must(os.ReadFile(filepath.Join(dir, file)))
		for _, text := range texts {
			if !json.Valid(data) || !strings.Contains(string(data), text) {
				t.Errorf("%s lacks %s", file, text)
			}
		}
	}
	if got := exported(t, trace, dir, "parquet"); !slices.Contains(got, "out_chunks.parquet") || !slices.Contains(got, "out_hotspots.parquet") {
		t.Errorf("got %v", got)
	}
}
