package rocprof_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wavetap/core/internal/threadtrace/decode"
	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/internal/threadtrace/raw"
	"wavetap/core/internal/threadtrace/rocprof"
)

// Only a quarter of this capture's streams have load markers, and the folder gives no load base.
func TestRocprofFolder(t *testing.T) {
	from, folder := corpus.Named(t, "gfx950/wave_gemm_32se"), t.TempDir()
	files := map[string]string{
		"host/71_gfx950_code_object_id_3.out": from.CodeObjects[0].File,
		"host/72_gfx950_code_object_id_3.out": "meta.json",
		"host/72_9_shader_engine_0_1.att":     "se0.att",
		"host/71_results.json":                "meta.json",
	}
	for _, se := range from.ShaderEngines {
		files[fmt.Sprintf("host/71_32617_shader_engine_%d_3.att", se)] = fmt.Sprintf("se%d.att", se)
	}
	must(0, os.Mkdir(filepath.Join(folder, "host"), 0o777))
	for name, original := range files {
		must(0, os.Symlink(filepath.Join(from.Dir, original), filepath.Join(folder, name)))
	}
	found := must(rocprof.Find(folder))
	if len(found) != 2 || found[0].Agent != 32617 || found[0].Row.Dispatch.Value != 3 ||
		found[1].ID != 1 || found[1].Process != 1 {
		t.Fatalf("found %+v", found)
	}
	if decoded(t, found[0]) != decoded(t, from.Raw()) {
		t.Error("the folder's rows differ from those of the streams with their load base")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// decoded returns the rows that depend on a capture's streams and code objects, as text.
func decoded(t *testing.T, c raw.Capture) string {
	var text strings.Builder
	must(0, decode.Capture(t.Context(), c, func(r *decode.Rows) {
		fmt.Fprintln(&text, r.Waves, r.Occupancy, r.Instructions.Rows(), r.WaveStates.Rows(), r.Hotspots, r.Losses)
	}))
	return text.String()
}
