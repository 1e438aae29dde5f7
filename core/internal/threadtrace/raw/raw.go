// Package raw describes thread traces that are not decoded yet: the stream of each shader engine, and the code objects
// that the waves ran. It also finds the ones that are stored in a trace.
package raw

import (
	"bytes"
	"io"
	"os"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/internal/codeobject"
)

// Capture is one thread trace, from its start to its stop.
type Capture struct {
	ID          int32 // The capture column of the decoded rows.
	Process     int64 // The process column of the losses.
	Streams     []Stream
	CodeObjects map[int32]Source // ELF files by id. The decoder reads only those that waves ran.

	// LoadBases gives, by id, the address of a code object's virtual address 0. It is needed only
	// for objects that no stream has a load marker for.
	LoadBases map[int32]uint64

	// Loads stands in for load markers that the streams lack, so that addresses get their object's id.
	Loads []Load

	Cache  *codeobject.Cache // The captures of a trace or of a folder share one. It may be nil.
	Prefix string            // If the capture is in files, the path that its process's files begin with.
	Agent  uint64            // rocprofiler's handle of the GPU.

	// Row is the capture's row of the table captures. File names give only its number or its dispatch.
	Row arrowout.Capture
}

// Stream is what one shader engine recorded. On gfx9 it begins with aqlprofile's header. Several
// streams of one engine are its segments, in order.
type Stream struct {
	SE   int16
	Data Source
}

// Load says where a code object was loaded.
type Load struct {
	ID   int32  `json:"code_object_id"`
	Base uint64 `json:"base"` // The address of the object's virtual address 0.
	Size uint64 `json:"size"` // In bytes, from Base.
}

// Source opens some bytes from their start. It may be called more than once, from any goroutine.
type Source func() (io.ReadCloser, error)

// File returns the source that reads a file.
func File(path string) Source {
	return func() (io.ReadCloser, error) { return os.Open(path) }
}

// Chunks returns the source that reads the chunks one after another. They may be cut anywhere.
func Chunks(chunks ...[]byte) Source {
	return func() (io.ReadCloser, error) {
		readers := make([]io.Reader, len(chunks))
		for i, chunk := range chunks {
			readers[i] = bytes.NewReader(chunk)
		}
		return io.NopCloser(io.MultiReader(readers...)), nil
	}
}
