package arrowout

import (
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"golang.org/x/sys/unix"
)

// sameClock is how far apart, in nanoseconds, two readings of one clock's offset may be.
const sameClock = 10_000

// Clock relates a host's CLOCK_BOOTTIME to real time. NTP and PTP steer both alike, so the offset
// changes only when the time is set.
type Clock struct {
	Offset int64        // CLOCK_REALTIME - CLOCK_BOOTTIME.
	Error  Maybe[int64] // The kernel's bound on the error of CLOCK_REALTIME, if something keeps that right.
}

// ReadClock returns this host's.
func ReadClock() (c Clock) {
	now := func(clock int32) int64 {
		var t unix.Timespec
		_ = unix.ClockGettime(clock, &t) // It fails only for an unknown clock.
		return t.Nano()
	}
	shortest := int64(math.MaxInt64)
	for range 16 { // The thread may be held up between two readings.
		before, wall, after := now(unix.CLOCK_BOOTTIME), now(unix.CLOCK_REALTIME), now(unix.CLOCK_BOOTTIME)
		if after-before < shortest {
			shortest, c.Offset = after-before, wall-before-(after-before)/2
		}
	}
	var state unix.Timex // With no mode, adjtimex only reads.
	if status, err := unix.Adjtimex(&state); err == nil && status != unix.TIME_ERROR {
		c.Error = Some(state.Maxerror * 1000)
	}
	return c
}

// logHost records where a rank runs, at once: its rows of `processes` come only when those end.
func (w *Writer) logHost() {
	host, _ := os.Hostname()
	w.log("host %q %d", validText(host), ReadClock().Offset)
}

func (p *part) applyHost(entry string) (understood bool) {
	_, err := fmt.Sscanf(entry, "%q %d", &p.host, &p.clockOffset.Value)
	p.clockOffset.Valid = err == nil
	return err == nil
}

// Host returns the host of a process in a job's trace, or else nothing.
func (t *Trace) Host(process int64) string {
	if p := t.partOf(process); p != nil {
		return p.host
	}
	return ""
}

// Hosts returns the names of those on which a job ran.
func (t *Trace) Hosts() (hosts []string) {
	for _, p := range t.parts {
		if p.clockOffset.Valid {
			hosts = append(hosts, p.host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// Shift returns what Aligned adds to the times of a process.
func (t *Trace) Shift(process int64) int64 {
	if p := t.partOf(process); p != nil {
		return t.shift(p)
	}
	return 0
}

func (t *Trace) shift(p *part) int64 {
	if by := p.clockOffset.Value - t.job.ClockOffset; p.clockOffset.Valid && max(by, -by) > sameClock {
		return by
	}
	return 0
}

// Aligned returns the trace with the times of all hosts on one clock: that of the first rank to come.
// Its batches are not for ExportStream, since they lie partly in Go's heap.
func (t *Trace) Aligned() *Trace {
	view := *t
	view.aligned = true
	return &view
}

// timeColumns has the factor by which each column moves with its clock. Decoded tables count cycles.
var timeColumns = map[string]int64{"start": 1, "end": 1, "enqueue": 1, "time": 1, "created": 1, "clock_offset": -1}

// shifted takes a batch, and returns it with later times.
func shifted(batch arrow.Record, by int64) arrow.Record {
	if by == 0 {
		return batch
	}
	defer batch.Release()
	columns := slices.Clone(batch.Columns())
	for i, column := range columns {
		factor := timeColumns[batch.ColumnName(i)]
		times, isTime := column.(*array.Int64)
		if !isTime || factor == 0 {
			continue
		}
		values := slices.Clone(times.Int64Values())
		for row := range values {
			if times.IsValid(row) {
				values[row] += factor * by
			}
		}
		buffers := []*memory.Buffer{times.Data().Buffers()[0], memory.NewBufferBytes(arrow.GetBytes(values))}
		data := array.NewData(times.DataType(), len(values), buffers, nil, times.NullN(), 0)
		columns[i] = array.MakeFromData(data)
		defer columns[i].Release()
		data.Release()
	}
	return array.NewRecord(batch.Schema(), columns, batch.NumRows())
}
