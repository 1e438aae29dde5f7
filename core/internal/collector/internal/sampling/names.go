package sampling

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"wavetap/arrowout"
	"wavetap/core/internal/binaries/symbols"
)

const (
	namingInterval   = 100 * time.Millisecond
	maxUnnamedFrames = 1 << 21
)

// namer turns addresses into function names on another goroutine. Reading a large file's DWARF takes seconds, during
// which the rings would fill.
type namer struct {
	out     *arrowout.Writer
	queue   []unnamed
	frames  int            // How many frames the queue holds.
	done    chan []unnamed // Nil unless a batch is being named.
	started time.Time
}

type unnamed struct {
	row   arrowout.Sample
	stack *stack
}

type namedStack struct {
	functions      []string
	module, source arrowout.Maybe[string]
}

func (n *namer) add(row arrowout.Sample, s *stack) {
	n.queue = append(n.queue, unnamed{row, s})
	n.frames += 1 + len(s.frames)
	if n.frames > maxUnnamedFrames {
		n.start()
	}
}

// advance writes the rows that are ready, and starts naming the next batch if one is due. It does not wait.
func (n *namer) advance() {
	if len(n.done) > 0 {
		n.await()
	}
	if n.done == nil && len(n.queue) > 0 && time.Since(n.started) >= namingInterval {
		n.start()
	}
}

func (n *namer) start() {
	n.await()
	batch, done := n.queue, make(chan []unnamed, 1)
	n.queue, n.frames, n.done, n.started = nil, 0, done, time.Now()
	go func() {
		for _, u := range batch {
			if u.stack.named == nil {
				u.stack.named = name(u.stack)
			}
		}
		done <- batch
	}()
}

func (n *namer) await() {
	if n.done == nil {
		return
	}
	for _, u := range <-n.done {
		named := u.stack.named
		u.row.Stack, u.row.Module, u.row.Source = named.functions, named.module, named.source
		arrowout.Add(n.out, u.row)
	}
	n.done = nil
}

var nowhere symbols.Place

func name(s *stack) *namedStack {
	named := &namedStack{functions: make([]string, 0, len(s.frames)+1)}
	if s.cut != "" {
		named.functions = append(named.functions, arrowout.Truncated)
	}
	var path string
	place := &nowhere
	for _, f := range slices.Backward(s.frames) {
		called := place.Calls
		path, place = "", &nowhere
		if f.file != nil {
			path = f.file.path
		}
		switch {
		case f.signal:
			named.functions = append(named.functions, "[signal]")
		case f.file == nil:
			named.functions = append(named.functions, "[unknown]")
		case f.file.names == nil:
			named.functions = append(named.functions, fmt.Sprintf("%s+%#x", filepath.Base(path), f.address))
		default:
			// A stripped library's exported function may only jump to an unnamed one, as HIP's functions and memcpy do.
			place = f.file.names.At(f.address)
			if place.Unnamed && called != "" {
				named.functions = append(named.functions, called)
			}
			named.functions = append(named.functions, place.Functions...)
		}
	}
	named.module, named.source = arrowout.NonZero(path), arrowout.NonZero(place.Source)
	return named
}
