package rocprof

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"wavetap/core/internal/threadtrace/raw"
)

// label returns the part of a name that tells a capture from the other captures of its GPU.
func label(c raw.Capture) (kind string, number int64) {
	if c.Row.Dispatch.Valid {
		return "dispatch", c.Row.Dispatch.Value
	}
	return "capture", int64(c.Row.Capture)
}

// ViewerFolder returns the name of a capture's folder for ROCprof Compute Viewer.
func ViewerFolder(c raw.Capture) string {
	kind, number := label(c)
	return fmt.Sprintf("ui_output_agent_%d_%s_%d", c.Agent, kind, number)
}

// streamSuffix returns what follows the prefix in the name of a stream's file, without ".att".
func streamSuffix(c raw.Capture, se any) string {
	kind, number := label(c)
	return fmt.Sprintf("_%d_shader_engine_%v_%s%d", c.Agent, se, strings.TrimPrefix(kind, "dispatch"), number)
}

// StreamPattern returns the shell pattern for the files of a capture's streams.
func StreamPattern(c raw.Capture) string { return c.Prefix + streamSuffix(c, "*") + ".att" }

// StreamSuffixes returns, for each stream of a capture, what follows the prefix in the name of its file.
func StreamSuffixes(c raw.Capture) []string {
	suffixes, earlier := make([]string, len(c.Streams)), map[int16]int{}
	for i, s := range c.Streams {
		suffixes[i] = streamSuffix(c, s.SE)
		if earlier[s.SE] > 0 {
			suffixes[i] += fmt.Sprint("_segment", earlier[s.SE])
		}
		suffixes[i] += ".att"
		earlier[s.SE]++
	}
	return suffixes
}

var gpuName = regexp.MustCompile(`^gfx[0-9a-z-]*`)

// ObjectSuffix returns what follows the prefix in the name of a code object's file. gpu is the name of the
// GPU that the object was loaded on.
func ObjectSuffix(gpu string, id int32) string {
	return fmt.Sprintf("_%s_code_object_id_%d.out", cmp.Or(gpuName.FindString(gpu), "gfx"), id)
}
