// Package rocprof reads and names the files of `rocprofv3 --att`: one for each stream, and one for each code object.
// wavetap's export writes the same files, and an index beside them.
package rocprof

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/internal/codeobject"
	"wavetap/core/internal/threadtrace/raw"
)

// The limits on digits keep each number within its Go type.
var (
	streamName = regexp.MustCompile(
		`^(?s:(.*))_(\d{1,19})_shader_engine_(\d{1,4})_(?:(\d{1,18})|capture(\d{1,9}))(?:_segment(\d{1,9}))?\.att$`)
	objectName = regexp.MustCompile(`^(?s:(.*?))(?:_gfx[^_/]*)?_code_object_id_(\d{1,9})\.out$`)
)

// Find returns the captures that `rocprofv3 --att` or an export wrote in a folder or below it, if there are
// any. Captures and their processes are numbered from 0, in order of prefix, dispatch and agent.
func Find(folder string) ([]raw.Capture, error) {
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
	streams, objects := map[key][]file{}, map[string]map[int32]raw.Source{}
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
				objects[m[1]] = map[int32]raw.Source{}
			}
			objects[m[1]][int32(number(m[2]))] = raw.File(path)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot look for thread traces: %w", err)
	}
	var found []raw.Capture
	var index map[string][]raw.Load
	process, cache := int64(-1), new(codeobject.Cache)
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
		c := raw.Capture{
			ID: int32(i), Process: process, CodeObjects: objects[k.prefix], Cache: cache, Prefix: k.prefix,
			Agent: k.agent, Row: arrowout.Capture{Capture: int32(k.capture), Dispatch: k.dispatch},
		}
		slices.SortFunc(streams[k], func(a, b file) int { return cmp.Or(cmp.Compare(a.se, b.se), cmp.Compare(a.segment, b.segment)) })
		for _, f := range streams[k] {
			c.Streams = append(c.Streams, raw.Stream{SE: int16(f.se), Data: raw.File(f.path)})
			loads, listed := index[f.path]
			if !listed && index != nil {
				return nil, fmt.Errorf("%s is not in %s, so it is of another run; move it away", f.path, k.prefix+IndexSuffix)
			}
			c.Loads = loads
		}
		found = append(found, c)
	}
	return found, nil
}
