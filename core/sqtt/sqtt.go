// Package sqtt decodes thread traces (SQTT) of gfx9, gfx11 and gfx12 GPUs into the rows of a trace's
// tables. Where the format leaves room, it gives what AMD's rocprof-trace-decoder 0.1.6 gives.
//
// A stream is a sequence of tokens: a wave started, a wave issued a scalar instruction, and so on.
// gfx9.go and rdna.go read them, and the files beside those keep each wave's timing. Tokens hold an
// address only at a wave's start and after a jump to a register; follow.go finds the others by
// walking the code beside the wave's instructions. lanes.go shares the streams among cores.
package sqtt

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
)

// ErrFamily is the cause of Decode's error for a stream of a GPU family that it cannot decode.
var ErrFamily = errors.New("wavetap decodes thread traces of gfx9, gfx11 and gfx12 only")

// Source opens some bytes from their start. It may be called more than once, from any goroutine.
type Source func() (io.ReadCloser, error)

// File returns the source that reads a file.
func File(path string) Source {
	return func() (io.ReadCloser, error) { return os.Open(path) }
}

// Chunks returns the source that reads the chunks in turn. They may be cut anywhere.
func Chunks(chunks ...[]byte) Source {
	return func() (io.ReadCloser, error) {
		readers := make([]io.Reader, len(chunks))
		for i, chunk := range chunks {
			readers[i] = bytes.NewReader(chunk)
		}
		return io.NopCloser(io.MultiReader(readers...)), nil
	}
}

// Stream is what one shader engine recorded. On gfx9 it begins with aqlprofile's header. Several
// streams of one engine are its segments, in order.
type Stream struct {
	SE   int16
	Data Source
}

// Capture is one thread trace, from its start to its stop.
type Capture struct {
	ID          int32 // For the rows' capture column.
	Process     int64 // For the losses' process column.
	Streams     []Stream
	CodeObjects map[int32]Source // ELF files by id. Only those that waves run are read.

	// LoadBases gives, by id, the address of a code object's virtual address 0. It is needed only
	// for objects that no stream has a load marker for.
	LoadBases map[int32]uint64

	// Loads stands in for load markers that the streams lack, so that addresses get their object's id.
	Loads []Load

	cache *objectCache // Shared by the captures of a trace or a folder.
}

// Decode gives the rows of a capture to sink, by shader engine, in an order that depends on the capture
// alone. Damaged streams and missing code objects give losses, not errors: the error is the context's,
// a stream's Source's, or wraps ErrFamily.
func Decode(ctx context.Context, c Capture, sink Sink) error {
	return decodeCapture(ctx, c, []Sink{sink}, 1)
}

// decodeCapture shares the streams among sinks, and gives the hotspots and losses to the first.
func decodeCapture(ctx context.Context, c Capture, sinks []Sink, cores int) error {
	code := newProgram(ctx, c)
	total, err := decodeStreams(ctx, c, code, sinks, cores)
	if err != nil {
		return err
	}
	rows := spareRows.Get().(*Rows)
	defer spareRows.Put(rows)
	rows.Hotspots, rows.Losses = total.hotspots(code), total.lost
	rows.send(sinks[0])
	return nil
}
