package energy

import (
	"cmp"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// Summary is the method of gpu_sensors.
var Summary = scan.Listed(summarise, func(a, b row) int { return cmp.Or(cmp.Compare(a.Host.Value, b.Host.Value), cmp.Compare(a.GPU, b.GPU)) })

type row struct {
	Host        maybe.Text  `col:"host"`
	GPU         int64       `col:"gpu_index"`
	Energy      maybe.Float `col:"energy" unit:"J"`
	MeanPower   maybe.Float `col:"mean_power" unit:"W"`
	MaxPower    maybe.Float `col:"max_power" unit:"W"`
	MeanClock   maybe.Float `col:"mean_clock" unit:"MHz"`
	Temperature maybe.Float `col:"max_temperature" unit:"C"`
	Busy        maybe.Float `col:"busy" unit:"fraction"`
	MemoryUsed  maybe.Float `col:"max_memory_used" unit:"bytes"`
	Throttled   maybe.Float `col:"throttled" unit:"fraction"`
}

// totals are those of one column's readings in the window.
type totals struct{ sum, weighted, time, most float64 }

func (t totals) known(value float64) maybe.Float { return maybe.If(t.time > 0, value) }
func (t totals) mean() maybe.Float               { return t.known(t.weighted / max(t.time, 1)) }

func summarise(r *scan.Reader) (rows []row) {
	windows := map[maybe.Text]scan.Interval{} // By host.
	r.Lookup("sensors", func(b *scan.Batch) {
		process := b.Ints("process")
		for _, row := range b.Rows {
			windows[r.HostOf(process[row])] = r.Window(process[row])
		}
	})
	all := map[Device]map[string]totals{}
	for _, column := range []string{"energy", "power", "clock", "temperature", "busy", "memory_used", "throttled"} {
		for d, readings := range Series(r, column) {
			var t totals
			for _, one := range During(readings, windows[d.Host]) {
				inside := float64(one.Overlap(windows[d.Host]))
				t = totals{t.sum + one.Value*inside/float64(one.Length()), t.weighted + one.Value*inside, t.time + inside, max(t.most, one.Value)}
			}
			if all[d] == nil {
				all[d] = map[string]totals{}
			}
			all[d][column] = t
		}
	}
	for d := range all {
		most := func(column string) maybe.Float { return all[d][column].known(all[d][column].most) }
		rows = append(rows, row{
			d.Host, d.Index, all[d]["energy"].known(all[d]["energy"].sum), all[d]["power"].mean(), most("power"), all[d]["clock"].mean(),
			most("temperature"), all[d]["busy"].mean(), most("memory_used"), all[d]["throttled"].mean(),
		})
	}
	return rows
}
