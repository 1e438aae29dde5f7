// Package differential_test runs compiled kernels on the virtual GPU, through the
// real HIP runtime, and compares them with the same functions on the host.
package differential_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wavetap/vgpu"
	"wavetap/vgpu/internal/vgputest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first generated kernel")
	generated = flag.Uint64("generated", 12, "how many kernels to generate")
)

func TestMain(m *testing.M) { vgputest.Main(m) }

// A toolchain builds a program for one target and release.
type toolchain struct {
	target string
	build  func(t *testing.T, source string, flags ...string) string
}

var toolchains = []toolchain{
	{"gfx90a", func(t *testing.T, source string, flags ...string) string {
		return vgputest.System.Program(t, source, flags...)
	}},
	{"gfx942", buildForGFX942},
}

// buildForGFX942 makes a code object v5 program. ROCm 6.3.3 from conda-forge has
// neither hipcc nor headers, so they are Debian's clang 19 and the system's.
func buildForGFX942(t *testing.T, source string, flags ...string) string {
	lib := filepath.Join(os.Getenv("WAVETAP_TEST_ROCM63"), "lib")
	bitcode := filepath.Join(lib, "amdgcn/bitcode")
	if _, err := os.Stat(bitcode); err != nil {
		vgputest.Missing(t,
			"hip-runtime-amd=6.3.3 and rocm-device-libs=6.4.3 in WAVETAP_TEST_ROCM63")
	}
	object := vgputest.Build(t, "program.o", "clang++-19", slices.Concat([]string{
		"-c", "-std=c++17", "-fPIC", "-DGFX942", "--offload-arch=gfx942",
		"--rocm-path=/usr", "--hip-version=5.2.0", "--hip-device-lib-path=" + bitcode,
		"-Xclang", "-ffloat16-excess-precision=none", // the host rounds every half
		"-mllvm", "-amdgpu-kernarg-preload-count=8", "-include", "testdata/fence.h",
	}, flags, []string{"-x", "hip", source})...)
	return vgputest.Build(t, "program", "c++", object, "-L"+lib, "-lamdhip64",
		"-Wl,--disable-new-dtags,-rpath,"+lib)
}

// eachBuild runs a parallel subtest for each target, with and without optimisation.
func eachBuild(t *testing.T, source string, flags []string,
	test func(*testing.T, *vgpu.Device, string)) {
	for _, c := range toolchains {
		for _, level := range []string{"-O0", "-O2"} {
			t.Run(c.target+level, func(t *testing.T) {
				t.Parallel()
				program := c.build(t, source, slices.Concat(flags, []string{level})...)
				test(t, vgputest.Start(t, vgpu.Config{Target: c.target, Count: 1}), program)
			})
		}
	}
}

// sourceOf returns the generated kernel that a line of the report is about, if it is.
func sourceOf(line string) string {
	var seed uint64
	if _, err := fmt.Sscanf(line, "generated%d", &seed); err != nil {
		return ""
	}
	return generate(seed)
}

func TestKernelsAgreeWithHost(t *testing.T) {
	t.Parallel()
	source := `#include "total.h"` + "\n"
	for i := range *generated {
		source += generate(*firstSeed + i)
	}
	directory := t.TempDir()
	if err := os.WriteFile(filepath.Join(directory, "generated.h"), []byte(source),
		0o600); err != nil {
		t.Fatal(err)
	}
	// Without contraction, both sides round after every operation.
	flags := []string{"-ffp-contract=off", "-w", "-Itestdata", "-I" + directory}
	eachBuild(t, "testdata/kernels.hip", flags, func(t *testing.T, d *vgpu.Device, program string) {
		agreed := uint64(0)
		for line := range strings.Lines(vgputest.Output(t, vgputest.Command(t, d, program))) {
			if strings.HasSuffix(line, " ok\n") {
				agreed++
			} else {
				t.Error(line, sourceOf(line))
			}
		}
		if want := 65 + *generated; agreed < want {
			t.Errorf("%d kernels agreed, want at least %d", agreed, want)
		}
	})
}

func TestRuntimeServices(t *testing.T) {
	t.Parallel()
	eachBuild(t, "testdata/services.hip", nil, func(t *testing.T, d *vgpu.Device, program string) {
		lines := func(what string) []string {
			return slices.Sorted(strings.Lines(vgputest.Output(t,
				vgputest.Command(t, d, program, what))))
		}
		if got, want := lines("print"), lines("printOnHost"); !slices.Equal(got, want) ||
			len(want) == 0 {
			t.Errorf("the kernel printed\n%s\nand the host\n%s", got, want)
		}
		if got := lines("assertTrue"); len(got) != 0 {
			t.Errorf("a true assertion printed %q", got)
		}
		for what, want := range map[string]string{
			"assertFalse": "`int(threadIdx.x) < limit' failed",
			"overflow":    "stack overflow",
		} {
			output, err := vgputest.Command(t, d, program, what).CombinedOutput()
			if err == nil || !strings.Contains(string(output), want) {
				t.Errorf("%s ended with %v, and should fail with %q:\n%s", what, err, want, output)
			}
		}
	})
}
