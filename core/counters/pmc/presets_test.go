package pmc

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"wavetap/core/counters/counter"
	"wavetap/core/counters/metric"
	"wavetap/core/internal/amd/aqlprofile"
	"wavetap/core/internal/amd/topology"
	"wavetap/core/internal/coretest"
)

func TestPresetsAreReadAsPeopleTypeThem(t *testing.T) {
	got, err := ParsePresets([]string{"Roofline,speed_of_light", " L2-hit-rate roofline"})
	if want := []string{"roofline", "speed-of-light", "l2_hit_rate"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	if _, err := ParsePresets([]string{"roof"}); !strings.Contains(fmt.Sprint(err), "choose from roofline, speed-of-light") {
		t.Error(err)
	}
}

// No split has fewer passes than its fullest block needs: that block's events, divided by its registers.
func TestPresetsTakeTheFewestPassesOnEachGPU(t *testing.T) {
	coretest.NeedsROCm7(t)
	installed, err := counter.Load(coretest.Corpus(t, "counter_defs/counter_defs.yaml")[0])
	if err != nil {
		t.Fatal(err)
	}
	for version := range strings.FieldsSeq("90008 90010 90402 90500 100300 100302 110000 110002 110003 110500 110501 110503 120000 120001") {
		m := machineWith(t, version+" profile_standard")
		m.library, m.noLibrary, m.definitions = aqlprofile.OpenIn(""), nil, m.definitions.WithInstalled(installed)
		gpu := m.gpus[0]
		m.models[0] = aqlprofile.Model{
			Target: gpu.Target(), XCCs: 1, ShaderEngines: 4, ComputeUnits: 64, ArraysPerEngine: 2,
			Working: [8][2]uint32{{0xff, 0xff}, {0xff, 0xff}, {0xff, 0xff}, {0xff, 0xff}},
		}
		var counts []string
		for _, preset := range metric.Presets {
			passes, warnings, err := m.Plan(Request{Presets: []string{preset}})
			if err != nil {
				t.Errorf("%s: %v", gpu.Target(), err)
			}
			if least := leastPasses(m, gpu, passes); len(passes) != least || len(passes) == 0 {
				t.Errorf("%s takes %d passes on %s, and needs %d", preset, len(passes), gpu.Target(), least)
			}
			counts = append(counts, fmt.Sprint(preset, " ", len(passes), warnings))
		}
		t.Log(gpu.Target(), counts)
	}
}

func leastPasses(m *Machine, gpu topology.Node, passes []*Pass) (least int) {
	needs, capacity := map[counter.Need]bool{}, map[string]int{}
	for _, pass := range passes {
		for _, name := range pass.Names {
			_, d := m.resolve(name, gpu)
			for _, need := range d.needs {
				needs[need], capacity[need.Pool] = true, d.capacity[need.Pool]
			}
		}
	}
	events := map[string]int{}
	for need := range needs {
		events[need.Pool]++
		least = max(least, (events[need.Pool]+capacity[need.Pool]-1)/capacity[need.Pool])
	}
	return least
}
