package sqtt

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// Recording is a capture that rocprofv3 made, with what its files' names say of it.
type Recording struct {
	Capture
	Prefix   string // The path that its process's files begin with.
	Agent    uint64 // rocprofiler's handle of the GPU.
	Dispatch int64
}

// Blame adds to an error of decoding which files it concerns.
func (r Recording) Blame(err error) error {
	if err == nil || r.Prefix == "" {
		return err
	}
	return fmt.Errorf("%s_%d_shader_engine_*_%d.att: %w; move these files away to read the others",
		r.Prefix, r.Agent, r.Dispatch, err)
}

// The counts of digits keep each number within its type.
var (
	streamName = regexp.MustCompile(`^(?s:(.*))_(\d{1,19})_shader_engine_(\d{1,4})_(\d{1,18})\.att$`)
	objectName = regexp.MustCompile(`^(?s:(.*?))(?:_gfx[^_/]*)?_code_object_id_(\d{1,9})\.out$`)
)

// FindRecordings returns the captures that `rocprofv3 --att` wrote in a folder or below it; none if it
// holds no stream. They and their processes are numbered from 0, by prefix, dispatch and agent.
func FindRecordings(folder string) ([]Recording, error) {
	type key struct {
		prefix          string
		dispatch, agent uint64
	}
	number := func(digits string) uint64 {
		n, _ := strconv.ParseUint(digits, 10, 64)
		return n
	}
	streams, objects := map[key][]Stream{}, map[string]map[int32]Source{}
	// The separator makes the walk follow a folder that is a symbolic link.
	err := filepath.WalkDir(folder+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() && entry.Type() != fs.ModeSymlink {
			return err
		}
		if m := streamName.FindStringSubmatch(path); m != nil {
			k := key{m[1], number(m[4]), number(m[2])}
			streams[k] = append(streams[k], Stream{int16(number(m[3])), File(path)})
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
	process := int64(-1)
	for i, k := range slices.SortedFunc(maps.Keys(streams), func(a, b key) int {
		return cmp.Or(cmp.Compare(a.prefix, b.prefix),
			cmp.Compare(a.dispatch, b.dispatch), cmp.Compare(a.agent, b.agent))
	}) {
		if i == 0 || k.prefix != found[i-1].Prefix {
			process++
		}
		c := Capture{ID: int32(i), Process: process, Streams: streams[k], CodeObjects: objects[k.prefix]}
		found = append(found, Recording{c, k.prefix, k.agent, int64(k.dispatch)})
	}
	return found, nil
}
