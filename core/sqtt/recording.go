package sqtt

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"wavetap/arrowout"
)

// Recording is a capture with what is known of its origin: rocprofv3's files, or a trace's chunks.
type Recording struct {
	Capture
	Prefix string // The path that its process's files begin with, if it is in files.
	Agent  uint64 // rocprofiler's handle of the GPU.

	// Row is its row of captures. Of files, only the dispatch is known, if it has one.
	Row arrowout.Capture
}

// label returns what tells its files from those of its GPU's other captures.
func (r Recording) label() (kind string, number int64) {
	if r.Row.Dispatch.Valid {
		return "dispatch", r.Row.Dispatch.Value
	}
	return "capture", int64(r.Row.Capture)
}

// streamSuffix returns what follows the prefix in the name of a stream's file, less ".att".
func (r Recording) streamSuffix(se any) string {
	kind, number := r.label()
	return fmt.Sprintf("_%d_shader_engine_%v_%s%d", r.Agent, se, strings.TrimPrefix(kind, "dispatch"), number)
}

// StreamSuffixes returns, for each stream, what follows the prefix in the name of its file.
func (r Recording) StreamSuffixes() []string {
	suffixes, earlier := make([]string, len(r.Streams)), map[int16]int{}
	for i, s := range r.Streams {
		if suffixes[i] = r.streamSuffix(s.SE); earlier[s.SE] > 0 {
			suffixes[i] += fmt.Sprint("_segment", earlier[s.SE])
		}
		suffixes[i] += ".att"
		earlier[s.SE]++
	}
	return suffixes
}

var gpuName = regexp.MustCompile(`^gfx[0-9a-z-]*`)

// ObjectSuffix is StreamSuffixes for a code object, which was loaded on a GPU of some name.
func ObjectSuffix(gpu string, id int32) string {
	return fmt.Sprintf("_%s_code_object_id_%d.out", cmp.Or(gpuName.FindString(gpu), "gfx"), id)
}

// Blame adds to an error of decoding which capture or files it concerns.
func (r Recording) Blame(err error) error {
	switch {
	case err == nil:
	case r.Prefix != "":
		return fmt.Errorf("%s%s.att: %w; move these files away to read the others", r.Prefix, r.streamSuffix("*"), err)
	case errors.Is(err, ErrFamily) && r.Row.Mode.Valid:
		return fmt.Errorf("capture %d: %w; `wavetap export -f att` gives its streams for AMD's decoder", r.ID, err)
	}
	return err
}
