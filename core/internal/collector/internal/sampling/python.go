package sampling

import (
	"path/filepath"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/binaries/cpython"
	"wavetap/core/internal/binaries/symbols"
)

const withoutPython = "stacks lack their Python frames: the interpreter was changing them, or process_vm_readv is forbidden"

// addPython puts each run of Python frames in the place of the native frame that runs it. If that is not in the
// stack, they follow the run before them, or in a truncated stack all its frames.
func (s *stack) addPython(frames []cpython.Frame, ok bool) {
	s.withoutPython = !ok
	if !ok || len(frames) == 0 {
		return
	}
	merged, native := make([]frame, 0, len(s.frames)+len(frames)), s.frames
	for len(frames) > 0 {
		last := slices.IndexFunc(frames, func(f cpython.Frame) bool { return f.Native != 0 })
		if last < 0 {
			last = len(frames) - 1
		}
		at := slices.IndexFunc(native, func(f frame) bool { return holds(f.extent, frames[last].Native) })
		switch {
		case at >= 0:
			s.interpreter = native[at].file
			merged, native = append(merged, native[:at]...), native[at+1:]
		case s.cut != "":
			merged, native = append(merged, native...), nil
		case len(merged) == 0: // They are the remains of frames that have returned.
			s.withoutPython = true
			return
		}
		for _, f := range frames[:last+1] {
			if f.Code != nil && !f.Code.Shim() {
				merged = append(merged, frame{code: f.Code, offset: f.Offset})
			}
		}
		frames = frames[last+1:]
	}
	if s.frames = append(merged, native...); len(s.frames) > arrowout.MaxFrames {
		s.frames, s.cut = s.frames[:arrowout.MaxFrames], cutAtDepth
	}
}

// telling has the interpreter's functions that say what a line of Python does not: that it waits for the GIL, or that
// the garbage collector runs.
var telling = []string{"take_gil", "PyEval_RestoreThread", "PyEval_AcquireThread", "gc_collect_main", "_PyGC_Collect"}

// hides reports whether a native frame is one of the interpreter's own, whose time counts for the Python line. A
// program that has the interpreter linked into it keeps its frames.
func (s *stack) hides(f frame, place *symbols.Place) bool {
	return f.file != nil && f.file == s.interpreter && strings.Contains(filepath.Base(f.file.path), "python") &&
		!slices.ContainsFunc(place.Functions, func(name string) bool { return slices.Contains(telling, name) })
}
