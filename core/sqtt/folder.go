package sqtt

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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

// The counts of digits keep each number within its type.
var (
	streamName = regexp.MustCompile(
		`^(?s:(.*))_(\d{1,19})_shader_engine_(\d{1,4})_(?:(\d{1,18})|capture(\d{1,9}))(?:_segment(\d{1,9}))?\.att$`)
	objectName = regexp.MustCompile(`^(?s:(.*?))(?:_gfx[^_/]*)?_code_object_id_(\d{1,9})\.out$`)
	gpuName    = regexp.MustCompile(`^gfx[0-9a-z-]*`)
)

// FindRecordings returns the captures that `rocprofv3 --att` or an export wrote in a folder or below it;
// none if it holds no stream. They and their processes are numbered from 0, by prefix, dispatch and agent.
func FindRecordings(folder string) ([]Recording, error) {
	type key struct {
		prefix         string
		dispatch       arrowout.Maybe[int64]
		capture, agent uint64
	}
	type file struct {
		path        string
		se, segment uint64
	}
	number := func(digits string) uint64 {
		n, _ := strconv.ParseUint(digits, 10, 64)
		return n
	}
	streams, objects := map[key][]file{}, map[string]map[int32]Source{}
	// The separator makes the walk follow a folder that is a symbolic link.
	err := filepath.WalkDir(folder+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() && entry.Type() != fs.ModeSymlink {
			return err
		}
		if m := streamName.FindStringSubmatch(path); m != nil {
			k := key{m[1], arrowout.Maybe[int64]{Value: int64(number(m[4])), Valid: m[4] != ""}, number(m[5]), number(m[2])}
			streams[k] = append(streams[k], file{path, number(m[3]), number(m[6])})
		} else if m := objectName.FindStringSubmatch(path); m != nil {
			if objects[m[1]] == nil {
				objects[m[1]] = map[int32]Source{}
			}
			objects[m[1]][int32(number(m[2]))] = File(path)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot look for thread traces: %w", err)
	}
	var found []Recording
	var index folderIndex
	process, cache := int64(-1), new(Cache)
	for i, k := range slices.SortedFunc(maps.Keys(streams), func(a, b key) int {
		return cmp.Or(cmp.Compare(a.prefix, b.prefix), cmp.Compare(a.capture, b.capture),
			cmp.Compare(a.dispatch.Value, b.dispatch.Value), cmp.Compare(a.agent, b.agent))
	}) {
		if i == 0 || k.prefix != found[i-1].Prefix {
			process++
			if index, err = readIndex(k.prefix); err != nil {
				return nil, err
			}
		}
		c := Capture{ID: int32(i), Process: process, CodeObjects: objects[k.prefix], Cache: cache}
		slices.SortFunc(streams[k], func(a, b file) int { return cmp.Or(cmp.Compare(a.se, b.se), cmp.Compare(a.segment, b.segment)) })
		for _, f := range streams[k] {
			c.Streams = append(c.Streams, Stream{int16(f.se), File(f.path)})
			if c.Loads, err = index.loadsOf(f.path); err != nil {
				return nil, err
			}
		}
		found = append(found, Recording{c, k.prefix, k.agent, arrowout.Capture{Capture: int32(k.capture), Dispatch: k.dispatch}})
	}
	return found, nil
}
