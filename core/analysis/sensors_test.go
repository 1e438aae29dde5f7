package analysis

import (
	"strings"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/scan"
)

// throttled runs a kernel from 100 to 300 and another from 400 to 500, each in a range. It uses a joule in every 100 ns
// until 200, and three from then on, when it is held down to half its clock for half of the time.
func throttled(t *testing.T) *arrowout.Trace {
	all := tables{
		agents:  []arrowout.Agent{gpuAgent(1, 1, 0, "gfx942")},
		kernels: []arrowout.Kernel{kernel("a", 10, 100, 300), kernel("a", 30, 400, 500)},
		markers: []arrowout.Marker{pushed("step", 0, 20), pushed("step", 25, 40)},
	}
	for end := int64(100); end <= 600; end += 100 {
		s := arrowout.Sensor{Process: 1, Time: end, Period: 100, Energy: arrowout.Some(1.0), Clock: arrowout.Some(2000.0), Throttled: arrowout.Some(0.0)}
		if end > 200 {
			s.Energy, s.Clock, s.Throttled, s.Cause = arrowout.Some(3.0), arrowout.Some(1000.0), arrowout.Some(0.5), arrowout.Some("POWER")
		}
		all.sensors = append(all.sensors, s)
	}
	return all.write(t, t.TempDir())
}

func TestStepsAndRangesHaveTheirEnergy(t *testing.T) {
	trace := throttled(t)
	for method, want := range map[string]string{"steps": "[4 3]", "range_times": "[7]", "gpu_sensors": "[14]"} {
		if got := scan.Column(ask(t, trace, method, Query{}).Rows, "energy").String(); got != want {
			t.Errorf("%s gives %s joules, not %s", method, got, want)
		}
	}
}

func TestThrottlingIsAFinding(t *testing.T) {
	rows := ask(t, throttled(t), "explain", Query{}).Rows
	for row := range int(rows.NumRows()) {
		if arrowout.ValuesOf(rows, "kind").Text(row) != "throttling" {
			continue
		}
		if evidence := arrowout.ValuesOf(rows, "evidence").Text(row); arrowout.ValuesOf(rows, "saving").Int(row) != 50 ||
			!strings.Contains(evidence, "throttled for power. Its clock is then 1000 MHz") {
			t.Error(rows)
		}
		return
	}
	t.Error("there is no such finding in", rows)
}
