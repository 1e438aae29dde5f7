package collector

import (
	"encoding/binary"
	"path/filepath"
	"slices"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/internal/coretest"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
	"wavetap/core/report"
)

// BenchmarkRecords measures the path from a full ring to the trace's files and the run's summary.
func BenchmarkRecords(b *testing.B) {
	const count, burst, names = 8192, 64, 16
	var calls, dispatches []byte
	definitions := record(wire.KindCodeObject, wire.CodeObject{ID: 1}, "memory://1")
	for i := range uint32(names) {
		definitions = append(definitions, record(wire.KindSymbol, wire.Symbol{ID: i + 1, CodeObject: 1}, "kernel"+string('a'+rune(i)))...)
	}
	for i := range uint64(count) {
		at := int64(i + 1)
		call := wire.Call{TID: 1, Function: uint32(i % names), Correlation: i + 1, Start: at, End: 2 * at}
		calls = append(calls, record(wire.KindCall, call, "")...)
		// A burst of dispatches alternates with a burst of their completions.
		if id := i/(2*burst)*burst + i%burst; i/burst%2 == 0 {
			origin := wire.Origin{TID: 1, Flags: wire.FlagStream, Correlation: id, Stream: 8, Time: at}
			dispatch := wire.Dispatch{Origin: origin, ID: id, Kernel: uint32(id%names + 1)}
			dispatches = append(dispatches, record(wire.KindDispatch, dispatch, "")...)
		} else {
			dispatches = append(dispatches, record(wire.KindFinish, wire.Finish{ID: id, Start: at, End: 2 * at}, "")...)
		}
	}
	for name, records := range map[string][]byte{"calls": calls, "dispatches": dispatches} {
		b.Run(name, func(b *testing.B) {
			out, err := arrowout.Create(filepath.Join(b.TempDir(), "t.wavetap"), false)
			check(b, err)
			out.OnBatch = new(report.Summary).Add
			c, err := New(1, "", out)
			check(b, err)
			c.byImage, c.byPID = map[uint64]*process{}, map[int]*process{}
			p := c.newProcess(1, 1)
			p.read(&source{Reader: filled(b, nil, definitions)}, uint64(len(definitions)))
			memory := slices.Concat(make([]byte, wire.RingHeaderBytes), records)
			from, head, before := &source{Reader: ring.NewReader(memory)}, uint64(0), coretest.CPUSeconds()
			for b.Loop() {
				head += uint64(len(records))
				binary.LittleEndian.PutUint64(memory, head)
				p.read(from, head)
			}
			c.finishProcess(p, true)
			trace, err := out.Finish()
			check(b, err)
			if trace.Has(arrowout.TableOf[arrowout.Loss]()) {
				b.Fatal("records were lost")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*count)/(coretest.CPUSeconds()-before)/1e6, "Mrecords/CPU-s")
		})
	}
}
