package build

import "wavetap/arrowout"

// A Level is a value that one of a GPU's sensors had for a stretch of time.
type Level struct {
	GPU, Start, End int64
	Gauge           Gauge
	Value           float64
}

// Gauge names a column of the table sensors.
type Gauge int8

// The gauges, in the units of their columns.
const (
	Power Gauge = iota
	Clock
	MemoryClock
	Temperature
	EdgeTemperature
	MemoryTemperature
	Busy
	MemoryBusy
)

// AddLevel adds a row of sensors that has one value.
func (p *Process) AddLevel(l Level) {
	if l.Start < 0 || l.End < l.Start || !maybe[int32](l.GPU).Valid {
		p.Lose("sensors", noTime)
		return
	}
	p.levels.Add(l)
}

func (p *Process) writeSensors() {
	for _, l := range p.levels.All() {
		row := arrowout.Sensor{Process: p.key, GPU: int32(l.GPU), Time: l.End, Period: l.End - l.Start}
		columns := [...]*arrowout.Maybe[float64]{
			&row.Power, &row.Clock, &row.MemoryClock, &row.Temperature, &row.EdgeTemperature, &row.MemoryTemperature, &row.Busy, &row.MemoryBusy,
		}
		*columns[l.Gauge] = arrowout.Some(l.Value)
		row.Energy = arrowout.Unless(l.Gauge != Power, l.Value*float64(row.Period)/1e9)
		arrowout.Add(p.b.out, row)
	}
}
