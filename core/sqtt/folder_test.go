package sqtt

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"wavetap/core/sqtt/internal/corpus"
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
	found := must(FindRecordings(folder))
	if len(found) != 2 || found[0].Agent != 32617 || found[0].Row.Dispatch.Value != 3 ||
		found[1].ID != 1 || found[1].Process != 1 {
		t.Fatalf("found %+v", found)
	}
	if !reflect.DeepEqual(decodeAll(t, found[0].Capture), decodeAll(t, CaptureOf(from))) {
		t.Error("the folder's rows differ from those of the streams with their load base")
	}
}
