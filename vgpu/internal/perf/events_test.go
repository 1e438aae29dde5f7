package perf_test

import (
	"testing"

	"wavetap/vgpu/internal/isa"
	"wavetap/vgpu/internal/perf"
	"wavetap/vgpu/internal/vgputest"
)

func TestEventsHaveAMDsNumbers(t *testing.T) {
	for target := range isa.NumTargets {
		defined, modelled := vgputest.Events(t, target.String()), perf.Modelled(target)
		for name, number := range modelled {
			if e, ok := defined[name]; !ok || e.Event != number {
				t.Errorf("%v: %s is %d, and AMD has %v", target, name, number, e)
			}
		}
		t.Logf("%v: %d of %d events are modelled", target, len(modelled), len(defined))
	}
}
