package journal

import (
	"cmp"
	"context"
	"hash/crc32"
	"os"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"golang.org/x/sys/unix"

	"wavetap/arrowout/internal/codec"
	"wavetap/arrowout/internal/tracedir"
)

// windowBytes is how much of a file is mapped at once. It is large enough that small batches do not exhaust the
// process's mappings, and small enough that streaming a table keeps few pages resident.
const windowBytes = 32 << 20

// Reader reads the batches of one table in one part: those that are committed, and then those of the checkpoint.
type Reader struct {
	Part       *Part
	Unverified bool  // Compute no checksums.
	Damaged    bool  // An extent was missing or altered, so nothing more is read.
	Err        error // The failure that ended the reading, if any.

	table   string
	decoder codec.Decoder
	next    int      // The index of the next extent.
	open    openRows // The rows of the checkpoint that are yet to be read.
	window  *memory.Buffer
	base    int64 // The offset of window in the file.
}

// NewReader returns a reader at the start of a table. The caller must release it.
func (p *Part) NewReader(table string, schema *arrow.Schema) *Reader {
	return &Reader{Part: p, table: table, open: p.open[table], decoder: codec.Decoder{Schema: schema}}
}

// Path returns the path of the table's stream.
func (r *Reader) Path() string { return File(r.Part.Dir, r.table) }

// Offset returns where in the stream some bytes of the last batch lie.
func (r *Reader) Offset(data []byte) int64 {
	return r.base + int64(uintptr(unsafe.Pointer(&data[0]))-uintptr(unsafe.Pointer(&r.window.Bytes()[0])))
}

// More reports whether the journal has extents that are yet to be read.
func (r *Reader) More() bool {
	extents := r.Part.extents[r.table]
	return r.next < len(extents) && !r.Damaged && r.Err == nil &&
		(r.open.streams == nil || extents[r.next].end() <= r.open.after)
}

// Next returns the next record batch, which the caller must release, or nil.
func (r *Reader) Next() arrow.Record {
	for data := r.nextExtent(); data != nil; data = r.nextExtent() {
		start := r.Part.extents[r.table][r.next-1].offset - r.base
		if batch := r.decoder.Decode(r.window, int(start), len(data)); batch != nil {
			return batch
		}
	}
	return r.nextOpen()
}

// Intact reads the rest of the stream, and reports whether the file is exactly what the journal says.
func (r *Reader) Intact(ctx context.Context) (bool, error) {
	for r.nextExtent() != nil && ctx.Err() == nil {
		continue
	}
	info, err := os.Stat(r.Path())
	padded := err == nil && r.Part.Ended && info.Size() > r.Part.committed(r.table)
	return !r.Damaged && !padded, cmp.Or(ctx.Err(), r.Err)
}

// nextExtent returns the bytes of the next extent once they are verified, or nil.
func (r *Reader) nextExtent() []byte {
	if !r.More() {
		return nil
	}
	e := r.Part.extents[r.table][r.next]
	if !r.covers(e) {
		r.Err = r.mapFrom(e)
	}
	r.Damaged = !r.covers(e)
	if r.Damaged {
		return nil
	}
	data := r.window.Bytes()[e.offset-r.base:][:e.size]
	r.Damaged = !r.Unverified && crc32.Checksum(data, castagnoli) != e.crc
	if r.Damaged {
		return nil
	}
	r.next++
	return data
}

func (r *Reader) covers(e extent) bool {
	return r.window != nil && e.end() <= r.base+int64(r.window.Len())
}

// mapFrom moves the window to e, unless the file is missing or ends before e does.
func (r *Reader) mapFrom(e extent) error {
	r.dropWindow()
	f := r.Part.pinned[r.table]
	if f == nil {
		var err error
		if f, err = tracedir.OpenInside(r.Path()); os.IsNotExist(err) {
			return nil
		} else if err != nil {
			return err
		}
		defer f.Close()
	}
	info, err := f.Stat()
	if err != nil || info.Size() < e.end() {
		return err
	}
	r.base = e.offset &^ int64(os.Getpagesize()-1)
	size := min(max(e.end()-r.base, windowBytes), info.Size()-r.base)
	flags := unix.MAP_SHARED
	if !r.Unverified {
		flags |= unix.MAP_POPULATE // The checksum reads every page.
	}
	data, err := unix.Mmap(int(f.Fd()), r.base, int(size), unix.PROT_READ, flags)
	if err != nil {
		return &os.PathError{Op: "mmap", Path: r.Path(), Err: err}
	}
	r.window = memory.NewBufferWithAllocator(data, unmapper{})
	return nil
}

func (r *Reader) dropWindow() {
	if r.window != nil {
		r.window.Release()
		r.window = nil
	}
}

// Release lets go of the mapping. Batches that were not released stay valid.
func (r *Reader) Release() {
	r.dropWindow()
	r.decoder.Release()
}

// unmapper is the allocator of a window: Arrow calls Free when the last array in it is released.
type unmapper struct{ memory.Allocator }

func (unmapper) Free(data []byte) { _ = unix.Munmap(data) }
