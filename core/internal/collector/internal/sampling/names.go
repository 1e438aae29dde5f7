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
	var path, source, called string
	for i, f := range slices.Backward(s.frames) {
		place := &nowhere
		if f.file != nil && f.file.names != nil && !f.signal {
			place = f.file.names.At(f.address)
		}
		if f.code != nil {
			line := f.code.At(f.offset)
			named.functions, path, source = append(named.functions, line.Frame), f.code.File, line.Source
		} else if outermost := i == len(s.frames)-1 && s.cut == ""; outermost || !s.hides(f, place) {
			named.functions, path, source = f.appendNames(named.functions, place, called), "", place.Source
			if f.file != nil {
				path = f.file.path
			}
		}
		called = place.Calls
	}
	named.module, named.source = arrowout.NonZero(path), arrowout.NonZero(source)
	return named
}

// appendNames adds the functions of a native frame. called is the function that the frame's caller asked for.
func (f frame) appendNames(names []string, place *symbols.Place, called string) []string {
	switch {
	case f.signal:
		return append(names, "[signal]")
	case f.file == nil:
		return append(names, "[unknown]")
	case f.file.names == nil:
		return append(names, fmt.Sprintf("%s+%#x", filepath.Base(f.file.path), f.address))
	case place.Unnamed && called != "":
		// A stripped library's exported function may only jump to an unnamed one, as HIP's functions and memcpy do.
		names = append(names, called)
	}
	return append(names, place.Functions...)
}
