package rocprof

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"wavetap/core/internal/threadtrace/raw"
)

// IndexSuffix follows the prefix in the name of the index file. The index holds what rocprofv3's files
// cannot: the addresses of the code objects that the streams have no load markers for.
const IndexSuffix = "_att_index.json"

// An indexEntry lists streams that ran with the same code objects.
type indexEntry struct {
	Streams []string   `json:"streams"` // The suffixes of the streams' files.
	Loads   []raw.Load `json:"loads"`
}

// Index returns the contents of the index file for the captures of one process.
func Index(captures []raw.Capture) ([]byte, error) {
	var entries []indexEntry
	for i, r := range captures {
		if i == 0 || !slices.Equal(r.Loads, captures[i-1].Loads) {
			entries = append(entries, indexEntry{Loads: r.Loads})
		}
		last := &entries[len(entries)-1]
		last.Streams = append(last.Streams, StreamSuffixes(r)...)
	}
	return json.Marshal(entries)
}

// readIndex returns the loads of each stream, by the path of its file. It returns nil if there is no index,
// as in rocprofv3's folders.
func readIndex(prefix string) (map[string][]raw.Load, error) {
	text, err := os.ReadFile(prefix + IndexSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entries []indexEntry
	if err == nil {
		err = json.Unmarshal(text, &entries)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; export the trace again", prefix+IndexSuffix, err)
	}
	index := map[string][]raw.Load{}
	for _, e := range entries {
		for _, suffix := range e.Streams {
			index[prefix+suffix] = e.Loads
		}
	}
	return index, nil
}
