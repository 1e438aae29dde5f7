// Package sqtt decodes thread traces (SQTT) of gfx9, gfx11 and gfx12 GPUs into the rows of a trace's
// tables. Where the format leaves room, it gives what AMD's rocprof-trace-decoder 0.1.6 gives.
//
// A stream is a sequence of tokens: a wave started, a wave issued a scalar instruction, and so on.
// gfx9.go and rdna.go read them, and the files beside those keep each wave's timing. Tokens hold an
// address only at a wave's start and after a jump to a register; follow.go finds the others by
// walking the code beside the wave's instructions.
package sqtt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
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

// Stream is what one shader engine recorded. On gfx9 it begins with aqlprofile's header.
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
}

const (
	maxWorkers = 8  // More would only wait for the sink.
	readAhead  = 64 // Batches that the workers may have ready for the sink, in all.
)

// Decode gives the rows of a capture to sink, from the calling goroutine and in an order that depends
// on the capture alone. Damaged streams and missing code objects give losses, not errors: the error is
// the context's, a stream's Source's, or wraps ErrFamily.
func Decode(ctx context.Context, c Capture, sink Sink) error {
	code, total := newProgram(ctx, c), newTotals(c)
	if err := decodeStreams(ctx, code, total, sink); err != nil {
		return err
	}
	sink(&Rows{Hotspots: total.hotspots(code), Losses: total.lost})
	return nil
}

func decodeStreams(ctx context.Context, code *program, total *totals, sink Sink) error {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()

	c := total.capture
	c.Streams = slices.SortedStableFunc(slices.Values(c.Streams), func(a, b Stream) int {
		return cmp.Compare(a.SE, b.SE)
	})
	workers := min(runtime.GOMAXPROCS(0), maxWorkers)
	depth := 0 // On one core, batches that wait would only leave the cache.
	if workers > 1 {
		depth = readAhead / workers
	}
	var started []*job
	for next := 0; next < len(c.Streams) || len(started) > 0; started = started[1:] {
		for ; next < len(c.Streams) && len(started) < workers; next++ {
			j := newJob(ctx, c.ID, c.Streams[next], code, depth)
			if len(started) == 0 { // Its rows will need no renumbering.
				j.firstWave, j.decoder.waves = total.waves, total.waves
			}
			running.Go(j.run)
			started = append(started, j)
		}
		if err := started[0].drain(total.waves, sink); err != nil {
			return err
		}
		total.add(started[0].decoder, started[0].firstWave)
		started[0] = nil
	}
	return ctx.Err()
}

// A job decodes one stream on a goroutine of its own.
type job struct {
	ctx     context.Context
	stream  Stream
	decoder *decoder
	ready   chan *Rows
	err     error // Set before ready is closed.

	firstWave int32 // The number that the decoder gives its first wave.
}

// spareRows keeps batches, and the memory of their tables, for use by any job.
var spareRows = sync.Pool{New: func() any { return new(Rows) }}

func newJob(ctx context.Context, capture int32, s Stream, code *program, depth int) *job {
	j := &job{ctx: ctx, stream: s, ready: make(chan *Rows, depth)}
	j.decoder = newDecoder(capture, s.SE, code, func(full *Rows) {
		select {
		case j.ready <- full:
		case <-ctx.Done():
		}
	})
	return j
}

func (j *job) run() {
	defer close(j.ready)
	r, err := j.stream.Data()
	if j.err = err; err == nil {
		defer r.Close()
		j.err = j.decoder.decode(j.ctx, r)
	}
}

// drain hands the job's rows on, with its waves numbered from firstWave.
func (j *job) drain(firstWave int32, sink Sink) error {
	for rows := range j.ready {
		if err := j.ctx.Err(); err != nil {
			return err
		}
		rows.renumber(firstWave - j.firstWave)
		sink(rows)
		rows.recycle()
	}
	return cmp.Or(j.err, j.ctx.Err())
}
