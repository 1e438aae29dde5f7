package decode

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/internal/corpus"
	"wavetap/core/internal/threadtrace/raw"
)

// fataler is what testing.TB and rapid.T have in common.
type fataler interface{ Fatalf(string, ...any) }

// decoded is all the rows of a capture.
type decoded struct {
	Rows
	Instructions []arrowout.Instruction
	WaveStates   []arrowout.WaveState
}

// equal is reflect.DeepEqual, but quick on the two long tables.
func (d *decoded) equal(other *decoded) bool {
	return slices.Equal(d.Instructions, other.Instructions) && slices.Equal(d.WaveStates, other.WaveStates) &&
		reflect.DeepEqual(d.Rows, other.Rows)
}

func decodeAll(t fataler, c raw.Capture) *decoded {
	all := new(decoded)
	err := Capture(context.Background(), c, func(r *Rows) {
		all.Waves = append(all.Waves, r.Waves...)
		all.Occupancy = append(all.Occupancy, r.Occupancy...)
		all.Instructions = append(all.Instructions, r.Instructions.Rows()...)
		all.WaveStates = append(all.WaveStates, r.WaveStates.Rows()...)
		all.ShaderData = append(all.ShaderData, r.ShaderData...)
		all.Realtime = append(all.Realtime, r.Realtime...)
		all.PerfEvents = append(all.PerfEvents, r.PerfEvents...)
		all.OtherSIMD = append(all.OtherSIMD, r.OtherSIMD...)
		all.Hotspots = append(all.Hotspots, r.Hotspots...)
		all.Losses = append(all.Losses, r.Losses...)
	})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return all
}

// asNumbers returns the rows in the corpus's columns, where 0 stands for null.
func asNumbers(r *decoded) map[string][][]int64 {
	tables := map[string][][]int64{}
	add := func(table string, row ...int64) { tables[table] = append(tables[table], row) }
	for _, w := range r.Waves {
		add("waves", int64(w.Wave), int64(w.SE), int64(w.CU), int64(w.SIMD), int64(w.Slot),
			w.Begin, w.End.Value, int64(w.Contexts), w.Instructions, w.States)
	}
	for _, o := range r.Occupancy {
		add("occupancy", int64(o.SE), o.Time, int64(o.CU), int64(o.SIMD), int64(o.Slot), int64(o.IsStart),
			int64(o.CodeObject.Value), int64(o.PC.Value))
	}
	for _, i := range r.Instructions {
		add("instructions", int64(i.Wave), i.Time, int64(i.Category), int64(i.Stall), int64(i.Duration),
			int64(i.CodeObject.Value), int64(i.PC.Value))
	}
	for _, s := range r.WaveStates {
		add("wave_states", int64(s.Wave), int64(s.State), int64(s.Duration))
	}
	for _, d := range r.ShaderData {
		add("shader_data", int64(d.SE), d.Time, int64(d.CU), int64(d.SIMD), int64(d.Slot), int64(d.Value))
	}
	for _, c := range r.Realtime {
		add("realtime", int64(c.SE), c.ShaderClock, c.RealtimeClock)
	}
	for _, p := range r.PerfEvents {
		add("perf_events", int64(p.SE), p.Time, int64(p.CU), int64(p.Bank),
			int64(p.C0), int64(p.C1), int64(p.C2), int64(p.C3))
	}
	for _, o := range r.OtherSIMD {
		add("other_simd", int64(o.SE), o.Time, int64(o.Cycles), int64(o.WGP), int64(o.Category))
	}
	for _, h := range r.Hotspots {
		add("pc_stats", int64(h.CodeObject), int64(h.PC), h.Hits, h.Duration, h.Stall)
	}
	return tables
}

// inOrder says of each table whether its rows must come in AMD's order too.
var inOrder = map[string]bool{
	"waves": true, "instructions": true, "wave_states": true, "realtime": true, "other_simd": true,
	"occupancy": false, "perf_events": false, "pc_stats": false,
}

func TestCorpusDecodesAsAMDDoes(t *testing.T) {
	for _, from := range corpus.All(t) {
		t.Run(from.Name, func(t *testing.T) {
			rows := decodeAll(t, from.Raw())
			tables := asNumbers(rows)
			var unknown int64
			for _, name := range slices.Sorted(maps.Keys(inOrder)) {
				got, want := tables[name], from.Numbers(t, name)
				if name == "pc_stats" && len(want) > 0 && want[0][1] == 0 {
					unknown, want = want[0][2], want[1:]
				}
				if !inOrder[name] {
					slices.SortFunc(got, slices.Compare)
					slices.SortFunc(want, slices.Compare)
				}
				corpus.CompareRows(t, name, got, want)
			}
			for _, l := range rows.Losses {
				unknown -= l.Count.Value
				if l.Table != "instructions" || !l.Count.Valid || unknown < 0 {
					t.Errorf("a loss that AMD's decoder does not have: %+v", l)
				}
			}
			if unknown != 0 {
				t.Errorf("losses leave out %d instructions without a pc", unknown)
			}
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decodeInto(tb testing.TB, c raw.Capture, sink Sink) {
	if err := Capture(context.Background(), c, sink); err != nil {
		tb.Fatal(err)
	}
}
