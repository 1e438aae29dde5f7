// Package requests records what the program asks of HIP: its copies, however they are then made, and its graphs.
package requests

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/internal/amd/hipwork"
	"wavetap/core/internal/amd/rocm"
	"wavetap/core/internal/protocol/wire"
)

// Requests follows the calls of one session.
type Requests struct {
	OnHostMemory func(uintptr) // It is told of the pinned and managed memory that HIP gives the program. It may be nil.

	probe     *probeapi.Probe
	recording func() *probeapi.Selection
	follower  *hipwork.Follower
	shared    *wire.Copying
	spare     sync.Pool // Of *requestScratch.

	reserving sync.RWMutex
	reserved  []reservation // In the order of their addresses.
}

// A reservation is a range of addresses to which any memory may be mapped.
type reservation struct{ start, end uintptr }

// requestScratch is the memory that following one call needs on the heap.
type requestScratch struct {
	probeapi.Emitter[wire.CopyRequest]
	copies []hipwork.Copy
}

// New lets the probe record the commonest of HIP's copies by itself.
func New(rt *hsa.Runtime, probe *probeapi.Probe, recording func() *probeapi.Selection) *Requests {
	q := &Requests{probe: probe, recording: recording, shared: hsa.At[wire.Copying](probe.Copying)}
	*q.shared = wire.Copying{AgentInfo: uintptr(rt.Original["hsa_agent_get_info"])}
	if os.Getenv("AMD_DIRECT_DISPATCH") == "0" { // Then HIP has a thread for each stream, which submits its work.
		q.shared.Flags = wire.FlagDeferred
	}
	atomic.StoreUintptr(&q.shared.PointerInfo, uintptr(rt.Original["hsa_amd_pointer_info"]))
	q.follower, q.spare.New = hipwork.New(q), func() any { return new(requestScratch) }
	return q
}

// InterceptCopies begins to follow the copies of HSA, and the addresses that it reserves.
func (q *Requests) InterceptCopies(rt *hsa.Runtime) {
	rt.Intercept("hsa_memory_copy", q.blockingCopy)
	rt.Intercept("hsa_amd_vmem_address_reserve", q.reserve)
	rt.Intercept("hsa_amd_vmem_address_reserve_align", q.reserve)
	rt.Intercept("hsa_amd_vmem_address_free", q.release)
}

// Follow is wire.HookFollow.
func (q *Requests) Follow(call *wire.Followed) uintptr {
	scratch := q.spare.Get().(*requestScratch)
	defer q.spare.Put(scratch)
	wanted := q.recording().Wants(wire.TraceCopies, &call.Origin)
	started := q.follower.Follow(call, wanted, &scratch.copies)
	if started.HostMemory != 0 && q.OnHostMemory != nil {
		q.OnHostMemory(started.HostMemory)
	}
	for i, c := range started.Copies {
		scratch.Record = wire.CopyRequest{
			Origin: call.Origin, Start: call.Start, Bytes: c.Bytes, Function: uint16(call.Function), From: c.From, To: c.To,
		}
		scratch.Record.Head.Flags = uint16(q.shared.Flags)
		if i < len(started.Nodes) {
			scratch.Record.Node = uint64(started.Nodes[i] + 1)
		}
		if started.Ordered && q.shared.Flags&wire.FlagDeferred == 0 {
			scratch.Record.Position = uint32(i + 1)
		}
		if c.Bytes != 0 {
			scratch.Emit(q.probe.Events(), wire.KindCopyRequest)
		}
	}
	return uintptr(q.follower.Interests())
}

// graphPiece is the size in which a graph's description is sent, so that it fits the smallest ring.
const graphPiece = 2 << 10

// DescribeGraph is wire.HookGraph.
func (q *Requests) DescribeGraph(handle uintptr) {
	described := q.follower.Describe(handle, q.recording().Generation)
	if described == nil {
		return
	}
	encoded := string(described.Encode())
	for at := 0; at < len(encoded); at += graphPiece {
		record := wire.Graph{Handle: uint64(handle), Offset: uint64(at), Total: uint64(len(encoded))}
		probeapi.Send(q.probe.Events(), wire.KindGraph, record, encoded[at:min(at+graphPiece, len(encoded))])
	}
}

// blockingCopy is hsa_memory_copy, which reaches the engines by none of the runtime's other functions.
func (q *Requests) blockingCopy(copyMemory hsa.Function, a *hsa.Arguments) uintptr {
	origin := q.probe.ThreadOrigin()
	status := copyMemory.Status(a[:3]...)
	// When HIP calls it, it either serves a HIP call that is followed already, or makes no copy of the program's.
	if status != hsa.Success || a[2] == 0 || origin.Flags&wire.FlagStream != 0 || !q.recording().Wants(wire.TraceCopies, &origin) {
		return status
	}
	number, _ := rocm.Load().Number("hsa_memory_copy")
	record := wire.CopyRequest{Origin: origin, Start: origin.Time, Bytes: int64(a[2]), Function: uint16(number)}
	record.Origin.Time = max(origin.Time, wire.Now())
	record.From, record.To = q.Place(a[1], wire.Nowhere), q.Place(a[0], wire.Nowhere)
	probeapi.Send(q.probe.Events(), wire.KindCopyRequest, record, "")
	return status
}

// hip returns one of HIP's own functions, or 0 if it has none of that name.
func (q *Requests) hip(name string) hsa.Function {
	number, known := rocm.Load().Number(name)
	if !known {
		return 0
	}
	return hsa.Function(hsa.Function(q.probe.Target).Call(uintptr(number), 0))
}

// HIP is that of hipwork.Runtime.
func (q *Requests) HIP(name string, arguments ...uintptr) bool {
	f := q.hip(name)
	return f != 0 && f.Status(arguments...) == 0
}

// HasHIP reports whether the process has loaded HIP.
func (q *Requests) HasHIP() bool { return q.hip("hipMalloc") != 0 }

// Text is that of hipwork.Runtime.
func (q *Requests) Text(name string, arguments ...uintptr) string {
	if f := q.hip(name); f != 0 {
		return hipwork.Text(f.Call(arguments...))
	}
	return ""
}

// Place is that of hipwork.Runtime.
func (q *Requests) Place(address uintptr, declared hipwork.Place) hipwork.Place {
	switch place := uint8(hsa.Function(q.probe.Place).Call(address)); {
	case place != wire.Unlisted:
		return cmp.Or(place, declared)
	case q.isReserved(address):
		return declared
	}
	return cmp.Or(declared, wire.OnHost) // It is pageable memory, or managed memory that may have migrated.
}

// after returns the position of the first reservation that ends after an address.
func (q *Requests) after(address uintptr) int {
	i, _ := slices.BinarySearchFunc(q.reserved, address+1, func(r reservation, end uintptr) int { return cmp.Compare(r.end, end) })
	return i
}

// isReserved is needed because ROCr 6 cannot tell reserved virtual memory from pageable memory.
func (q *Requests) isReserved(address uintptr) bool {
	q.reserving.RLock()
	defer q.reserving.RUnlock()
	i := q.after(address)
	return i < len(q.reserved) && q.reserved[i].start <= address
}

func (q *Requests) reserve(reserve hsa.Function, a *hsa.Arguments) uintptr {
	q.reserving.Lock()
	defer q.reserving.Unlock()
	status := reserve.Status(a[:5]...)
	if status == hsa.Success {
		start := *hsa.At[uintptr](a[0])
		q.reserved = slices.Insert(q.reserved, q.after(start), reservation{start, start + a[1]})
		atomic.StoreUint32(&q.shared.Reservations, uint32(len(q.reserved)))
	}
	return status
}

func (q *Requests) release(release hsa.Function, a *hsa.Arguments) uintptr {
	q.reserving.Lock()
	defer q.reserving.Unlock()
	status := release.Status(a[:2]...)
	if i := q.after(a[0]); status == hsa.Success && i < len(q.reserved) && q.reserved[i].start == a[0] {
		q.reserved = slices.Delete(q.reserved, i, i+1)
		atomic.StoreUint32(&q.shared.Reservations, uint32(len(q.reserved)))
	}
	return status
}
