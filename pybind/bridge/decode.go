package bridge

import (
	"context"

	"wavetap/core/load"
)

// Decoding gathers the files of one thread trace.
type Decoding struct{ files load.RawFiles }

// NewDecoding returns a decoding with no files.
func NewDecoding() *Decoding {
	return &Decoding{load.RawFiles{Streams: map[int16]string{}, CodeObjects: map[int32]string{}, LoadBases: map[int32]uint64{}}}
}

// AddStream adds a shader engine's stream.
func (d *Decoding) AddStream(se int, path []byte) { d.files.Streams[int16(se)] = string(path) }

// AddCodeObject adds an ELF file.
func (d *Decoding) AddCodeObject(id int, path []byte) { d.files.CodeObjects[int32(id)] = string(path) }

// SetLoadBase says where a code object's virtual address 0 was.
func (d *Decoding) SetLoadBase(id int, address uint64) { d.files.LoadBases[int32(id)] = address }

// Open decodes into a new trace at path, and fills t in place of t.Open.
func (d *Decoding) Open(t *Trace, path, scratch []byte, overwrite bool) *Job {
	return startTask(func(ctx context.Context) (err error) {
		t.scratch = string(scratch)
		t.trace, err = load.Decode(ctx, d.files, string(path), overwrite)
		return err
	})
}
