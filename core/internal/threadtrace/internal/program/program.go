// Package program finds the code that a capture's waves ran: the code object, the function, the assembly and
// the source line at an address.
package program

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"sync"

	"wavetap/core/internal/threadtrace/internal/codeobject"
	"wavetap/core/internal/threadtrace/raw"
)

// A PC is a virtual address in a code object, or an absolute address if Object is 0. The zero PC is
// unknown.
type PC struct {
	Object  int32
	Address uint64
}

// Compare orders PCs by code object, and then by address.
func (a PC) Compare(b PC) int {
	return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Address, b.Address))
}

// Program finds the code at a pc, for all streams of a capture. It is safe for concurrent use.
type Program struct {
	objects  map[int32]func() (*codeobject.Object, error)
	Loads    []raw.Load // The capture's Loads.
	given    map[int32]uint64
	allBases func() map[int32]uint64 // The given load bases, and those in the streams' markers.
}

// New returns a capture's program. It calls markedBases for the load bases in the streams' markers, and only
// if the capture's own LoadBases do not explain some absolute address.
func New(c raw.Capture, markedBases func() map[int32]uint64) *Program {
	p := &Program{objects: map[int32]func() (*codeobject.Object, error){}, Loads: c.Loads, given: c.LoadBases}
	for id, source := range c.CodeObjects {
		p.objects[id] = sync.OnceValues(func() (*codeobject.Object, error) { return c.Cache.Read(c.Process, id, source) })
	}
	p.allBases = sync.OnceValue(func() map[int32]uint64 {
		bases := markedBases()
		maps.Copy(bases, c.LoadBases)
		return bases
	})
	return p
}

var errNoBase = errors.New(
	"no code object is known to hold the address that the waves ran at; give its file and its load base" + unlessCopies)

// Locate returns the code object that holds a pc, and the pc's virtual address in it.
func (p *Program) Locate(at PC) (*codeobject.Object, uint64, error) {
	if at.Object != 0 {
		o, err := p.object(at.Object, at.Address)
		return o, at.Address, err
	}
	o, address, err := p.search(p.given, at.Address)
	if err != nil && len(p.objects) > 0 {
		return p.search(p.allBases(), at.Address)
	}
	return o, address, err
}

// search looks for an absolute address in the object whose load base is nearest below it.
func (p *Program) search(bases map[int32]uint64, address uint64) (*codeobject.Object, uint64, error) {
	nearest, offset := int32(0), uint64(codeobject.MaxBytes)
	for id, base := range bases {
		if address-base < offset || address-base == offset && id < nearest {
			nearest, offset = id, address-base
		}
	}
	if offset == codeobject.MaxBytes {
		return nil, 0, errNoBase
	}
	o, err := p.object(nearest, offset)
	return o, offset, err
}

func (p *Program) object(id int32, address uint64) (*codeobject.Object, error) {
	if p.objects[id] == nil {
		return nil, fmt.Errorf("code object %d is missing; give its file", id)
	}
	o, err := p.objects[id]()
	if err != nil {
		return nil, fmt.Errorf("code object %d cannot be read: %w", id, err)
	} else if o.Code(address) == nil {
		return nil, fmt.Errorf("code object %d has no code where the waves ran; %s%s", id, GiveTracedFile, unlessCopies)
	}
	return o, nil
}

// GiveTracedFile is the remedy for a code object that is not the one that the waves ran.
const GiveTracedFile = "give the file that was traced"

const unlessCopies = ", unless they ran the HSA runtime's own copy kernels, which have no file"
