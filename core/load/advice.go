package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/decode"
	"wavetap/core/internal/threadtrace/raw"
)

// Advice explains the captures of a trace that hold no wave: what to change if all are empty, and otherwise how
// many are. It reads each capture only up to its first wave and verifies no checksum, so it suits only a trace
// that was just written. It is exported for package record.
func Advice(ctx context.Context, trace *arrowout.Trace) ([]string, error) {
	captures, err := raw.InTrace(ctx, trace.Unverified())
	if err != nil {
		return nil, err
	}
	// A capture without streams or without an end was cut off. losses reports that, and it does not show where waves ran.
	captures = slices.DeleteFunc(captures, func(r raw.Capture) bool { return len(r.Streams) == 0 || !r.Row.End.Valid })
	var missed missedWaves
	lacking := 0
	for _, r := range captures {
		if found, err := missed.search(ctx, r); errors.Is(err, decode.ErrFamily) {
			return []string{err.Error()}, nil
		} else if err != nil {
			return nil, err
		} else if !found {
			lacking++
		}
	}
	switch lacking {
	case 0:
		return nil, nil
	case len(captures):
		return []string{missed.remedy()}, nil
	}
	return []string{fmt.Sprintf("%d of the %d thread traces hold no wave: none ran where they were traced",
		lacking, len(captures))}, nil
}

// missedWaves counts the waves that ran during captures but were not traced.
type missedWaves struct {
	any    bool
	byCU   [16]int // --att-target-cu can name only these compute units.
	bySIMD [4]int  // These count the waves on the traced compute unit.
	target int16
}

// firstLook is how many bytes of a stream are decoded at first. Each further attempt takes four times as many.
const firstLook = 4 << 10

// search reports whether a capture holds a wave. If instructions were requested, only a traced wave counts.
func (m *missedWaves) search(ctx context.Context, r raw.Capture) (found bool, err error) {
	detail, selected := r.Row.Detail.Value != 0, r.Row.SIMDSelect.Value
	for limit, streams := int64(firstLook), r.Streams; len(streams) > 0; limit *= 4 {
		var longer []raw.Stream
		for _, s := range streams {
			seen, start := *m, &startOf{source: s.Data, limit: limit}
			only := raw.Capture{ID: r.ID, Row: r.Row, Streams: []raw.Stream{{SE: s.SE, Data: start.open}}}
			err := decode.Capture(ctx, only, func(rows *decode.Rows) {
				found = found || !detail && len(rows.Occupancy)+len(rows.Waves) > 0 ||
					slices.ContainsFunc(rows.Waves, func(w arrowout.Wave) bool { return w.Instructions > 0 || selected>>w.SIMD&1 != 0 })
				seen.add(rows.Occupancy, r.Row.TargetCU.Value)
			})
			if found || err != nil {
				return found, err
			} else if start.rest.N == 0 {
				longer = append(longer, s)
			} else {
				*m = seen
			}
		}
		streams = longer
	}
	return false, nil
}

// startOf reads the start of a source. Afterwards, rest.N is 0 if it reached the limit.
type startOf struct {
	source raw.Source
	limit  int64
	rest   io.LimitedReader
}

func (s *startOf) open() (io.ReadCloser, error) {
	r, err := s.source()
	s.rest = io.LimitedReader{R: r, N: s.limit}
	return struct {
		io.Reader
		io.Closer
	}{&s.rest, r}, err
}

func (m *missedWaves) add(rows []arrowout.Occupancy, target int16) {
	for _, o := range rows {
		m.any, m.target = true, target
		if o.CU == target {
			m.bySIMD[o.SIMD]++
		} else if int(o.CU) < len(m.byCU) {
			m.byCU[o.CU]++
		}
	}
}

func (m *missedWaves) remedy() string {
	busiest := func(counts []int) (int, bool) {
		most := slices.Max(counts)
		return slices.Index(counts, most), most > 0
	}
	if simd, ran := busiest(m.bySIMD[:]); ran {
		return fmt.Sprintf("the thread trace holds no instructions: waves ran on compute unit %d, but on no traced SIMD; "+
			"trace SIMD %d with --att-simd-select (%#x on gfx9, %[2]d on later GPUs)", m.target, simd, 1<<simd)
	}
	if cu, ran := busiest(m.byCU[:]); ran {
		return fmt.Sprintf("the thread trace holds no instructions: no wave ran on compute unit %d; "+
			"give --att-target-cu %d, where waves did run, or launch a larger grid", m.target, cu)
	}
	if m.any {
		return "the thread trace holds no instructions: waves ran only where --att-target-cu cannot reach; launch a larger grid"
	}
	return "the thread trace holds no wave: none ran on the traced shader engines; " +
		"trace more of them with --att-shader-engine-mask, or launch a larger grid"
}
