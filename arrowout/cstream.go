package arrowout

import (
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/cdata"
)

// ExportStream moves a reader into the zeroed ArrowArrayStream at address, which C allocated. No
// buffer is copied. C may keep the buffers, because they lie in mapped files or an arena, and not in Go's heap.
func ExportStream(r array.RecordReader, address uintptr) {
	cdata.ExportRecordReader(r, (*cdata.CArrowArrayStream)(unsafe.Pointer(address)))
	r.Release()
}
