// Package decode turns thread traces (SQTT) of gfx9, gfx11 and gfx12 GPUs into the rows of a trace's tables. Where the
// format leaves room, it gives what AMD's rocprof-trace-decoder 0.1.6 gives.
//
// A stream is a sequence of tokens: a wave started, a wave issued a scalar instruction, and so on.
// stream.go reads a stream, and the files gfx9*.go and rdna*.go turn its tokens into each wave's timing.
// Tokens hold an address only at a wave's start and after a jump to a register, so follow.go finds the
// other addresses by walking through the code. parallel.go shares the streams among cores.
package decode

import (
	"context"
	"errors"
	"fmt"

	"wavetap/core/internal/threadtrace/internal/program"
	"wavetap/core/internal/threadtrace/raw"
	"wavetap/core/internal/threadtrace/rocprof"
)

// ErrFamily is the cause of the error for a stream of a GPU family that cannot be decoded.
var ErrFamily = errors.New("wavetap decodes thread traces of gfx9, gfx11 and gfx12 only")

// Capture gives the rows of a capture to sink, by shader engine, in an order that depends on the capture
// alone. Damaged streams and missing code objects give losses, not errors. It fails only if the context
// ends, if a stream cannot be read, or with ErrFamily.
func Capture(ctx context.Context, c raw.Capture, sink Sink) error {
	return decodeCapture(ctx, c, []Sink{sink}, 1)
}

// decodeCapture shares the streams among sinks, and gives the hotspots and losses to the first sink.
func decodeCapture(ctx context.Context, c raw.Capture, sinks []Sink, cores int) error {
	code := program.New(c, func() map[int32]uint64 { return markedBases(ctx, c.Streams) })
	total, err := decodeStreams(ctx, c, code, sinks, cores)
	switch {
	case err != nil && c.Prefix != "":
		return fmt.Errorf("%s: %w; move these files away to read the others", rocprof.StreamPattern(c), err)
	case errors.Is(err, ErrFamily) && c.Row.Mode.Valid:
		return fmt.Errorf("capture %d: %w; `wavetap export -f att` gives its streams for AMD's decoder", c.ID, err)
	case err != nil:
		return err
	}
	rows := spareRows.Get().(*Rows)
	defer spareRows.Put(rows)
	rows.Hotspots, rows.Losses, rows.Program = total.hotspots(code), total.lost, code
	rows.send(sinks[0])
	return nil
}

// markerBytes is how far into a stream markedBases looks.
const markerBytes = 1 << 20

// markedBases returns the load bases of the code objects that any stream marks as loaded before the trace
// began. On a GPU of several dies, only the shader engines of one die get these markers.
func markedBases(ctx context.Context, streams []raw.Stream) map[int32]uint64 {
	bases := map[int32]uint64{}
	for _, s := range streams {
		for _, l := range skim(ctx, s, markerBytes).markers.fromStart {
			bases[l.ID] = l.Base
		}
	}
	return bases
}
