package sqtt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"sync"

	"wavetap/core/sqtt/internal/object"
)

// A pc is a virtual address in a code object, or an absolute address if object is 0. The zero pc is
// unknown.
type pc struct {
	object  int32
	address uint64
}

func comparePCs(a, b pc) int {
	return cmp.Or(cmp.Compare(a.object, b.object), cmp.Compare(a.address, b.address))
}

// program finds the code at a pc, for all streams of a capture. It is safe for concurrent use.
type program struct {
	objects  map[int32]func() (*object.Object, error)
	loads    []Load
	given    map[int32]uint64
	allBases func() map[int32]uint64 // Those given, and those that markers give.
}

func newProgram(ctx context.Context, c Capture) *program {
	p := &program{objects: map[int32]func() (*object.Object, error){}, loads: c.Loads, given: c.LoadBases}
	for id, source := range c.CodeObjects {
		p.objects[id] = sync.OnceValues(func() (*object.Object, error) { return c.cache.read(c.Process, id, source) })
	}
	p.allBases = sync.OnceValue(func() map[int32]uint64 {
		bases := markedBases(ctx, c.Streams)
		maps.Copy(bases, c.LoadBases)
		return bases
	})
	return p
}

// maxObjectBytes is more than the largest code object of ROCm's libraries.
const maxObjectBytes = 2 << 30

func readObject(source Source) (*object.Object, error) {
	r, err := source()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var size int64 // A library's code object is megabytes, and growing to that costs more than reading it.
	if f, is := r.(*os.File); is {
		if info, err := f.Stat(); err == nil {
			size = info.Size()
		}
	}
	var image bytes.Buffer
	if size < maxObjectBytes {
		image.Grow(int(size) + bytes.MinRead)
		if size, err = image.ReadFrom(io.LimitReader(r, maxObjectBytes)); err != nil {
			return nil, err
		}
	}
	if size >= maxObjectBytes {
		return nil, errors.New("it is 2 GiB or more")
	}
	return object.Parse(image.Bytes())
}

// markerBytes is how far into a stream the markers of objects loaded before the trace are sought.
const markerBytes = 1 << 20

// markedBases returns the load bases that any of the streams begins with. On a GPU of several dies,
// only the shader engines of one get the markers.
func markedBases(ctx context.Context, streams []Stream) map[int32]uint64 {
	bases := map[int32]uint64{}
	for _, s := range streams {
		for _, l := range skim(ctx, s, markerBytes).loads.fromStart {
			bases[l.ID] = l.Base
		}
	}
	return bases
}

var errNoBase = errors.New(
	"no code object is known to hold the address that the waves ran at; give its file and its load base" + unlessCopies)

// locate returns the code object that holds a pc, and the pc's virtual address in it.
func (p *program) locate(at pc) (*object.Object, uint64, error) {
	if at.object != 0 {
		o, err := p.object(at.object, at.address)
		return o, at.address, err
	}
	o, address, err := p.search(p.given, at.address)
	if err != nil && len(p.objects) > 0 {
		return p.search(p.allBases(), at.address)
	}
	return o, address, err
}

// search looks for an absolute address in the object that is loaded next below it.
func (p *program) search(bases map[int32]uint64, address uint64) (*object.Object, uint64, error) {
	nearest, offset := int32(0), uint64(maxObjectBytes)
	for id, base := range bases {
		if address-base < offset || address-base == offset && id < nearest {
			nearest, offset = id, address-base
		}
	}
	if offset == maxObjectBytes {
		return nil, 0, errNoBase
	}
	o, err := p.object(nearest, offset)
	return o, offset, err
}

func (p *program) object(id int32, address uint64) (*object.Object, error) {
	if p.objects[id] == nil {
		return nil, fmt.Errorf("code object %d is missing; give its file", id)
	}
	o, err := p.objects[id]()
	if err != nil {
		return nil, fmt.Errorf("code object %d cannot be read: %w", id, err)
	} else if o.Code(address) == nil {
		return nil, fmt.Errorf("code object %d has no code where the waves ran; %s%s", id, giveTracedFile, unlessCopies)
	}
	return o, nil
}

const (
	giveTracedFile = "give the file that was traced"
	unlessCopies   = ", unless they ran the HSA runtime's own copy kernels, which have no file"
)
