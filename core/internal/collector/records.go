package collector

import (
	"slices"
	"sort"

	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
)

// source is a ring of definitions, events or API calls.
type source struct {
	*ring.Reader
	lastCall uint64
	head     uint64 // How far the current drain reads.
}

// A dependentRing has records that may refer to anything that was written earlier to another ring.
type dependentRing struct {
	ring.Offer
	head uint64 // How far the current drain reads.
	read func(head uint64)
}

func (p *process) attach(o ring.Offer) {
	var read func(head uint64)
	switch {
	case o.Role == wire.RoleDefinitions:
		p.rings = slices.Insert(p.rings, 0, &source{Reader: o.Reader})
	case o.Role == wire.RoleEvents && p.events == nil:
		p.events, read = o.Reader, func(head uint64) { p.read(&source{Reader: o.Reader}, head) }
	case o.Role == wire.RoleHost:
		read = p.hostCalls.Attach(o.Reader)
	case o.Role == wire.RoleSamples:
		read = p.samples.Attach(o.Reader)
	case o.Role >= wire.RoleSlots:
		p.gpu.AttachSlots(uint32(o.Role-wire.RoleSlots), o.Reader)
	default:
		p.rings = append(p.rings, &source{Reader: o.Reader})
	}
	if read != nil {
		at := sort.Search(len(p.dependent), func(i int) bool { return p.dependent[i].Role > o.Role })
		p.dependent = slices.Insert(p.dependent, at, dependentRing{Offer: o, read: read})
	}
}

// noteHeads notes how far the next drain reads the dependent rings.
func (p *process) noteHeads() {
	for i := range p.dependent {
		p.dependent[i].head = p.dependent[i].Head()
	}
}

func (p *process) drain() {
	for _, s := range slices.Backward(p.rings) { // A call may refer to a Python line, so the definitions' head is read last.
		s.head = s.Head()
	}
	for _, s := range p.rings {
		p.read(s, s.head)
	}
	for _, d := range p.dependent {
		d.read(d.head)
	}
	p.gpu.EndDrain()
}

func (p *process) read(s *source, head uint64) {
	records, err := s.Take(head, &p.Scratch)
	for err == nil {
		records = p.takePlainCalls(s, records)
		if len(records) == 0 {
			return
		}
		h, record, rest, ok := ring.Next(records)
		records = rest
		if !ok || !p.handle(s, h.Kind, record) {
			err = ring.ErrCorrupt
		}
	}
	p.LoseAll(1<<wire.KindCount-1, err.Error())
}

// handle takes one record, and reports whether it was well-formed.
func (p *process) handle(s *source, kind wire.Kind, record []byte) bool {
	if kind != wire.KindCall {
		return p.Handle(kind, record)
	}
	call, capture, ok := ring.Parse[wire.Call](record)
	if !ok {
		return false
	}
	s.lastCall = call.Correlation
	row, known := p.callRow(call, capture)
	if known {
		p.calls.flush()
		p.calls.rows.Add(row)
	}
	return known
}
