package decode

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/internal/coretest"
	"wavetap/core/internal/threadtrace/internal/comgr"
	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/internal/threadtrace/raw"
)

func TestHotspotText(t *testing.T) {
	coretest.Require(t, comgr.Text("gfx90a", []byte{0, 0, 0x81, 0xbf}) == "s_endpgm", "comgr is not installed")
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
		c := from.Raw()
		if o := from.CodeObjects[0]; strings.Contains(name, "aster") {
			image := from.Read(t, o.File)
			image[48] = 0x3f // Its instructions are gfx90a's too, which every comgr knows.
			c.CodeObjects[o.ID] = raw.Chunks(image)
		}
		for _, h := range decodeAll(t, c).Hotspots {
			if want := listing[fmt.Sprint(h.CodeObject, h.PC)]; h.Text.Valid {
				named++
				if mnemonic(h.Text.Value) != mnemonic(want) {
					t.Errorf("%s at %#x: got %q, want %q", name, h.PC, h.Text.Value, want)
				}
			}
		}
	}
	t.Logf("%d instructions have text", named)
	if named < 100 {
		t.Errorf("only %d instructions have text", named)
	}
}

func TestHotspotNameIsTheKernels(t *testing.T) {
	for name, want := range map[string]string{
		"gfx950/hipkittens_dispatch1":     "void at::native::(anonymous namespace)::distribution_elementwise_grid",
		"gfx942/aster_load_t128_r1_x1_w1": "nanobench_global_load",
	} {
		hotspots := decodeAll(t, corpus.Named(t, name).Raw()).Hotspots
		other := func(h arrowout.Hotspot) bool { return !strings.HasPrefix(h.Name.Value, want) }
		if len(hotspots) == 0 || slices.ContainsFunc(hotspots, other) {
			t.Errorf("%s: not every hotspot is in %s", name, want)
		}
	}
}

func TestHotspotSourceIsWhatLLVMFinds(t *testing.T) {
	symbolizer, err := exec.LookPath("llvm-symbolizer-19")
	coretest.Require(t, err == nil, "llvm-symbolizer-19 is not installed")
	from := corpus.Named(t, "gfx950/aiter_fp4gemm_bm32_bn128_ns2_orig")
	hotspots := decodeAll(t, from.Raw()).Hotspots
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
