package board

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestDriftIsBoundedAndSeeded(t *testing.T) {
	const year, second = 365 * 86400e9, 1e9
	rate := func(g GPU) float64 { return float64(g.Clock.At(year+second) - g.Clock.At(year)) }
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		a, _ := New("gfx90a", MaxGPUs)
		b, _ := New("gfx90a", MaxGPUs)
		if got := rate(a.GPUs[0]); got != ClockHz {
			t.Fatalf("a steady clock runs at %v Hz", got)
		}
		a.Drift(seed)
		b.Drift(seed)
		for i, gpu := range a.GPUs {
			ppm := math.Round(math.Abs(rate(gpu)/ClockHz-1) * 1e6)
			if ppm < 20 || ppm > 200 || gpu != b.GPUs[i] {
				t.Fatalf("GPU %d drifts by %v ppm: %v and %v", i, ppm, gpu, b.GPUs[i])
			}
		}
	})
}
