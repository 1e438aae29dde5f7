package sqtt

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/sqtt/internal/comgr"
	"wavetap/core/sqtt/internal/corpus"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decodeInto(tb testing.TB, c Capture, sink Sink) {
	if err := Decode(context.Background(), c, sink); err != nil {
		tb.Fatal(err)
	}
}

// store decodes into a trace at path, which holds in memory what it can.
func store(tb testing.TB, c Capture, path string) *arrowout.Trace {
	w, err := arrowout.Create(path, false)
	if err != nil {
		tb.Fatal(err)
	}
	w.Hold()
	must(0, NewStore(w).Decode(context.Background(), c))
	return must(w.Finish())
}

func stored(t *testing.T, c Capture) *arrowout.Trace {
	return store(t, c, filepath.Join(t.TempDir(), "trace"))
}

func TestStoredInstructionsAreTheCorpusOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, name := range []string{"gfx9/aiter_mla_gemm_0_v0", "gfx950/wave_gemm_32se", "gfx1100/tinygrad_py_c1d93f"} {
		from := corpus.Named(t, name)
		want := from.Numbers(t, "instructions")
		for _, cores := range []int{1, 3, 8} {
			runtime.GOMAXPROCS(cores)
			trace := stored(t, CaptureOf(from))
			if cores == 3 {
				must(0, trace.Save())
				trace = must(arrowout.Open(trace.Name))
			}
			compareRows(t, name, storedInstructions(t, trace), want)
		}
	}
}

func storedInstructions(t *testing.T, trace *arrowout.Trace) (all [][]int64) {
	table := arrowout.TableOf[arrowout.Instruction]()
	must(0, trace.Scan(context.Background(), table, func(batch arrow.Record) {
		rows := make([][]int64, batch.NumRows())
		for _, column := range table.Columns[1:] {
			values := arrowout.ValuesOf(batch, column.Name)
			for i := range rows {
				rows[i] = append(rows[i], values.Int(i))
				if column.Name == "pc" && values.IsNull(i) != (values.Int(i) == 0) {
					t.Fatalf("a pc of %d is null: %v", values.Int(i), values.IsNull(i))
				}
			}
		}
		all = append(all, rows...)
	}))
	return all
}

// The first engine's rows are not taken until the second has given its last wave, rightly numbered.
func TestEnginesDoNotWaitForEachOther(t *testing.T) {
	from := corpus.Named(t, "gfx950/aiter_fp4gemm_skinny_m128_hack5")
	c, second := CaptureOf(from), make(chan struct{})
	c.Streams = []Stream{c.Streams[0], c.Streams[2]}
	waves := len(from.Numbers(t, "waves"))
	stuck := func(*Rows) {
		select {
		case <-second:
		case <-time.After(time.Minute):
			panic("the second engine waits for the first")
		}
	}
	free := func(r *Rows) {
		if n := len(r.Waves); n > 0 && int(r.Waves[n-1].Wave) == waves-1 {
			close(second)
		}
	}
	must(0, decodeCapture(context.Background(), c, []Sink{stuck, free}, 2))
}

func TestStoredTraceIsValid(t *testing.T) {
	trace := stored(t, CaptureOf(corpus.Named(t, "gfx950/wave_gemm_32se")))
	if err := trace.Check(context.Background()); err != nil {
		t.Error(err)
	}
}

func TestHotspotText(t *testing.T) {
	corpus.Require(t, comgr.Text("gfx90a", []byte{0, 0, 0x81, 0xbf}) == "s_endpgm", "comgr is not installed")
	// Releases of LLVM differ in how they print operands.
	mnemonic := func(text string) string {
		return strings.NewReplacer("_e32", "", "_e64", "").Replace(strings.Fields(text)[0])
	}
	var named int
	for _, name := range []string{
		"gfx1100/tinygrad_gemm_ccf477_k2", "gfx1201/tinygrad_gemm_96202b",
		"gfx942/aster_load_t128_r1_x1_w1", "gfx942/bmm_20251223_0902_d3", "gfx950/wave_gemm_32se",
	} {
		from, listing := corpus.Named(t, name), map[string]string{}
		for _, row := range from.Table(t, "isa") {
			listing[row[0]+" "+row[1]] = row[3]
		}
		c := CaptureOf(from)
		if o := from.CodeObjects[0]; strings.Contains(name, "aster") {
			image := from.Read(t, o.File)
			image[48] = 0x3f // Its instructions are gfx90a's too, which every comgr knows.
			c.CodeObjects[o.ID] = Chunks(image)
		}
		for _, h := range decodeAll(t, c).Hotspots {
			if want := listing[fmt.Sprint(h.CodeObject, h.PC)]; h.Text.Valid {
				if named++; mnemonic(h.Text.Value) != mnemonic(want) {
					t.Errorf("%s at %#x: got %q, want %q", name, h.PC, h.Text.Value, want)
				}
			}
		}
	}
	if t.Logf("%d instructions have text", named); named < 100 {
		t.Errorf("only %d instructions have text", named)
	}
}

func TestHotspotNameIsTheKernels(t *testing.T) {
	for name, want := range map[string]string{
		"gfx950/hipkittens_dispatch1":     "void at::native::(anonymous namespace)::distribution_elementwise_grid",
		"gfx942/aster_load_t128_r1_x1_w1": "nanobench_global_load",
	} {
		hotspots := decodeAll(t, CaptureOf(corpus.Named(t, name))).Hotspots
		other := func(h arrowout.Hotspot) bool { return !strings.HasPrefix(h.Name.Value, want) }
		if len(hotspots) == 0 || slices.ContainsFunc(hotspots, other) {
			t.Errorf("%s: not every hotspot is in %s", name, want)
		}
	}
}

func TestHotspotSourceIsWhatLLVMFinds(t *testing.T) {
	symbolizer, err := exec.LookPath("llvm-symbolizer-19")
	corpus.Require(t, err == nil, "llvm-symbolizer-19 is not installed")
	from := corpus.Named(t, "gfx950/aiter_fp4gemm_bm32_bn128_ns2_orig")
	hotspots := decodeAll(t, CaptureOf(from)).Hotspots
	arguments := []string{"--output-style=GNU", "--functions=none", "--no-inlines", "-e", from.CodeObjects[0].File}
	for _, h := range hotspots {
		arguments = append(arguments, fmt.Sprintf("%#x", h.PC))
	}
	command := exec.Command(symbolizer, arguments...)
	command.Dir = from.Dir
	lines, known := strings.Split(string(must(command.Output())), "\n"), 0
	for i, h := range hotspots {
		want, _, _ := strings.Cut(lines[i], " (discriminator")
		if strings.HasSuffix(want, ":0") {
			want = ""
		} else {
			known++
		}
		if filepath.Clean(h.Source.Value) != filepath.Clean(want) {
			t.Fatalf("at %#x: got %q, want %q", h.PC, h.Source.Value, want)
		}
	}
	if known < len(hotspots)/2 {
		t.Errorf("only %d of %d instructions have a line", known, len(hotspots))
	}
}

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

func TestOverview(t *testing.T) {
	from := corpus.Named(t, "gfx950/aiter_fp4gemm_bm32_bn128_ns2_orig")
	text := must(Overview(context.Background(), stored(t, CaptureOf(from))))
	top := slices.MaxFunc(from.Numbers(t, "pc_stats"), func(a, b []int64) int { return cmp.Compare(a[4], b[4]) })
	first := strings.Fields(strings.Split(text, "\n")[3])
	want := fmt.Sprintf("%d %d %d %d:%#x", top[4], top[3], top[2], top[0], top[1])
	if got := strings.Join(slices.Delete(first, 1, 2)[:4], " "); got != want {
		t.Errorf("the first row has %s, want %s", got, want)
	}
	waves := len(from.Numbers(t, "occupancy")) / 2
	for _, part := range []string{"Source lines", ".py:", "  in " + from.Kernel, fmt.Sprint("waves ", waves, ",")} {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
	if text := must(Overview(context.Background(), stored(t, Capture{}))); text != "" {
		t.Errorf("a trace without thread traces gives %q", text)
	}
}
