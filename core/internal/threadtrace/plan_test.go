package threadtrace

import (
	"slices"
	"testing"

	"wavetap/core/counters/pmc"
	"wavetap/core/internal/amd/topology"
)

func TestAGPUThatIsRefusedLeavesTheOthersTheirCountersNames(t *testing.T) {
	m, err := pmc.Open(pmc.Sources{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	names := []string{"SQ_WAVES", "SQ_INSTS_FLAT_LDS_ONLY"} // gfx942 lacks the second.
	p := &Plan{Settings: Settings{EngineMask: 1, BufferBytes: defaultBufferBytes, Counters: names}}
	fit := func(version uint64) error {
		_, err := p.fit(topology.Node{Properties: map[string]uint64{"gfx_target_version": version, "num_shader_banks": 4}}, m)
		return err
	}
	if on90a, on942 := fit(90010), fit(90402); on90a != nil || on942 == nil {
		t.Fatalf("gfx90a gave %v, and gfx942 %v", on90a, on942)
	}
	if got := p.Columns().Counters; !slices.Equal(got, names) {
		t.Errorf("the counters are %q", got)
	}
}
