package amdjson

import (
	"maps"
	"path/filepath"
	"slices"

	"wavetap/core/internal/threadtrace/rocprof"
)

// threadTraceFiles names the files of the format att. Those of code objects are indexed by id.
func (w *writer) threadTraceFiles(prefix string) {
	streams := []string{}
	for _, r := range w.ThreadTraces {
		for _, suffix := range rocprof.StreamSuffixes(r) {
			streams = append(streams, filepath.Base(prefix+suffix))
		}
	}
	w.value("att_filenames", streams)
	objects, suffixes := []string{}, w.CodeObjectSuffixes()
	for _, id := range slices.Sorted(maps.Keys(suffixes)) {
		objects = append(objects, make([]string, max(int(id)-len(objects), 0))...)
		objects = append(objects, filepath.Base(prefix+suffixes[id]))
	}
	w.value("code_object_snapshot_filenames", objects)
}
