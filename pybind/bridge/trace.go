package bridge

import (
	"cmp"
	"context"
	"sync/atomic"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/load"
)

// Trace is a stored trace. Its other methods may be called once the job of Open has succeeded.
type Trace struct {
	trace   *arrowout.Trace
	scratch string         // The directory for what is converted or decoded.
	piece   analysis.Piece // Only OpenPiece sets it.

	decoding chan struct{} // A lock that a job holds while it decodes. Waiting for it can be cancelled.
	decoded  atomic.Pointer[arrowout.Trace]
}

// NewTrace returns a trace for Open to fill.
func NewTrace() *Trace { return &Trace{decoding: make(chan struct{}, 1)} }

// Open opens a trace, another profiler's files or several runs. What it converts goes into the scratch directory.
func (t *Trace) Open(paths [][]byte, scratch []byte) *Job {
	return startTask(func(ctx context.Context) (err error) {
		t.scratch = string(scratch)
		t.trace, err = load.OpenAll(ctx, convert[string](paths), t.scratch)
		return err
	})
}

// Import converts another profiler's files, or several runs, into a trace that is kept.
func Import(sources [][]byte, path []byte, overwrite bool) *Job {
	return startTask(func(ctx context.Context) error {
		return load.ImportAll(ctx, convert[string](sources), string(path), overwrite)
	})
}

// Emulated reports whether the trace was made on the virtual GPU.
func (t *Trace) Emulated() bool { return t.trace.Emulated() }

// HasStatus reports whether the trace has the command's return code.
func (t *Trace) HasStatus() bool { return t.trace.Status().Valid }

// Status returns the command's return code.
func (t *Trace) Status() int { return t.trace.Status().Value }

// Ranks returns the size of the parallel job that wrote the trace, or 0 if none did.
func (t *Trace) Ranks() int { return t.trace.Ranks() }

// Shift returns what to add to a process's times to have them on the parallel job's clock.
func (t *Trace) Shift(process int64) int64 { return t.trace.Shift(process) }

// Notes returns the trace's notes.
func (t *Trace) Notes() [][]byte { return convert[[]byte](t.trace.Notes()) }

// Check fails if the trace breaks a rule of the format.
func (t *Trace) Check() *Job { return startTask(t.trace.Check) }

// Decode decodes the trace's thread traces, unless that has been done.
func (t *Trace) Decode() *Job { return startTask(t.decode) }

func (t *Trace) decode(ctx context.Context) error {
	select {
	case t.decoding <- struct{}{}:
		defer func() { <-t.decoding }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if t.decoded.Load() != nil {
		return nil
	}
	decoded, err := load.Decoded(ctx, t.trace, t.scratch)
	if err == nil {
		t.decoded.Store(decoded)
	}
	return err
}

// withDecoded returns the trace, with its decoded tables if it has them yet.
func (t *Trace) withDecoded() *arrowout.Trace { return cmp.Or(t.decoded.Load(), t.trace) }

// FillStream fills the ArrowArrayStream at address with a table. A decoded table needs Decode first.
func (t *Trace) FillStream(table string, address int64) (bool, error) {
	return fillStream(t.batches, table, address)
}
