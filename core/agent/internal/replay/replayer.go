package replay

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"strings"
	"time"
	"unsafe"

	"wavetap/core/agent/internal/aqlhost"
	"wavetap/core/agent/internal/dispatch"
	"wavetap/core/agent/internal/hsa"
	"wavetap/core/agent/internal/loader"
	"wavetap/core/agent/internal/probeapi"
	"wavetap/core/agent/internal/replay/internal/access"
	"wavetap/core/agent/internal/replay/internal/image"
	"wavetap/core/agent/internal/replay/internal/snapshot"
	"wavetap/core/internal/protocol/wire"
)

// The reasons why a dispatch is not replayed. The user reads them.
var (
	errCooperative = errors.New("it is a cooperative launch")
	errPacket      = errors.New("it is an extended dispatch packet")
	errUnseen      = errors.New("the program has a queue that wavetap cannot intercept")
	errNetwork     = errors.New("the process has an RDMA adapter open, which may write the GPU's memory at any time")
	errMayCallHost = errors.New("the kernel may call the host, for printf, assert or malloc")
	errCalledHost  = errors.New("the kernel called the host, for printf or malloc")
	errReaches     = errors.New("the kernel can reach")
	errChangedHost = errors.New("pinned, registered or managed host memory changed while the kernel ran")
	errOfHIP       = errors.New("it is one of HIP's own kernels, which copies or fills memory that is not private to the GPU")
	errBusy        = errors.New("a copy or kernel that cannot be held up was under way")
	errWaited      = errors.New("the kernel ran for long while other work waited for it, and may itself wait for that work")
	errEnding      = errors.New("its process, queue or capture was ending")
	errNoQueue     = errors.New("the HSA runtime had no queue left for the replay")
)

// A replayer is the dispatch.Replayer of one GPU. Only the serialiser's goroutine uses it.
type replayer struct {
	*Process
	gpu      *aqlhost.GPU
	counters dispatch.Counters
	groups   []uint64 // Those after the first that have something to read.
	snapshot *snapshot.Snapshot
	images   map[*loader.Object]*image.Image // Nil for an object that cannot be read.
	waited   map[*loader.Kernel]bool         // The kernels that are not tried again.

	hostcalls hostcalls // Those of the dispatch that is being replayed.

	queue     *hsa.OwnQueue // Nil until the first replay.
	done      hsa.Signal    // It is 0 unless a run is under way in that queue.
	mask      [32]uint32    // The compute units of that queue.
	abandoned bool          // A replay was given up while a run was under way in that queue.
}

func newReplayer(p *Process, gpu *aqlhost.GPU, counters dispatch.Counters) *replayer {
	r := &replayer{
		Process: p, gpu: gpu, counters: counters, snapshot: snapshot.New(gpu),
		images: map[*loader.Object]*image.Image{}, waited: map[*loader.Kernel]bool{},
	}
	for group := uint64(2); group <= counters.Groups(); group++ {
		if counters.Packets(group) != nil {
			r.groups = append(r.groups, group)
		}
	}
	return r
}

// Replay is that of dispatch.Replayer.
func (r *replayer) Replay(t *dispatch.Held) {
	if len(r.groups) == 0 {
		return
	}
	err := r.replay(t)
	if err == nil {
		return
	}
	if t.Cancelled() {
		err = errEnding
	} else if errors.Is(err, errReaches) && strings.HasPrefix(t.Kernel.Name, "__amd_rocclr_") {
		err = errOfHIP
	} else if errors.Is(err, errWaited) {
		r.waited[t.Kernel] = true
	}
	probeapi.Send(r.probe.Events(), wire.KindNotReplayed, wire.NotReplayed{ID: t.ID}, err.Error())
}

func (r *replayer) replay(t *dispatch.Held) error {
	if err := r.check(t); err != nil {
		return err
	}
	alone := r.lock.Exclude(t.Cancelled)
	defer r.lock.Release()
	defer r.guard.Lift()
	if !alone {
		return errBusy
	}
	if err := r.save(t); err != nil {
		return err
	}
	host := watchHostMemory(r.regions.View().OnHost(r.hasHIP.Load()), t.Progress)
	defer r.letGo(t.Start())
	if err := r.await(t, t.Ran); err != nil {
		return err
	} else if host.changed(t.Progress) {
		return errChangedHost
	}
	for _, group := range r.groups {
		if err := r.runAgain(t, group); err != nil {
			return err
		}
	}
	return nil
}

// check finds the reasons that do not depend on the memory.
func (r *replayer) check(t *dispatch.Held) error {
	switch {
	case t.Cooperative:
		return errCooperative
	case !t.Packet.IsPlain():
		return errPacket
	case t.Unseen:
		return errUnseen
	case r.waited[t.Kernel]:
		return errWaited
	case access.AdapterOpen():
		return errNetwork
	}
	return nil
}

// save copies all of the GPU's private memory, and not only what the kernel can be seen to reach: a kernel may find
// an array from an offset, or from a pointer that lies outside it.
func (r *replayer) save(t *dispatch.Held) error {
	r.regions.NoteArguments(uintptr(t.Packet.Kernarg))
	s, err := r.newSearch(t)
	if err != nil {
		return err
	}
	private := s.view.Private(r.gpu.Agent)
	if err := r.guard.HoldStores(private); err != nil {
		return err
	}
	if err := s.finish(); err != nil {
		return err
	}
	if err := r.guard.HoldLoads(slices.Concat(s.reached, s.variables)); err != nil {
		return err
	}
	if err := r.prepareQueue(t.Queue); err != nil {
		return err
	}
	return r.snapshot.Save(slices.Concat(private, s.variables), t.Progress)
}

// prepareQueue makes the agent's queue, and gives it the compute units of the program's.
func (r *replayer) prepareQueue(theirs uintptr) error {
	if r.queue == nil {
		runtime.LockOSThread() // The probe claims the queue that the calling thread has made.
		defer runtime.UnlockOSThread()
		r.done, r.queue = cmp.Or(r.done, r.rt.Signals.Take()), r.rt.NewOwnQueue(r.gpu.Agent)
		if r.queue == nil {
			return errNoQueue
		}
		hsa.Function(r.probe.Claim).Call()
		r.mask = r.maskOf(r.queue.Handle())
	}
	if r.done == 0 {
		return errNoQueue
	}
	r.done.Store(0)
	r.abandoned = false
	if mask := r.maskOf(theirs); mask != r.mask {
		r.mask = mask
		r.rt.Original["hsa_amd_queue_cu_set_mask"].Call(r.queue.Handle(), uintptr(32*len(mask)), uintptr(unsafe.Pointer(&r.mask)))
	}
	return nil
}

func (r *replayer) maskOf(queue uintptr) (mask [32]uint32) {
	r.rt.Original["hsa_amd_queue_cu_get_mask"].Call(queue, uintptr(32*len(mask)), uintptr(unsafe.Pointer(&mask)))
	return mask
}

// runAgain never returns between restoring the memory and running the kernel.
func (r *replayer) runAgain(t *dispatch.Held, group uint64) error {
	if t.Cancelled() {
		return errEnding
	} else if r.hostcalls.made() {
		return errCalledHost
	}
	failed := r.snapshot.Restore(t.Progress)
	kernel := t.Packet
	kernel.Completion = 0
	r.done.Store(1)
	packets := dispatch.Counted([]hsa.Packet{hsa.Barrier(0, 0)}, kernel, r.counters.Packets(group)) // The barrier's fences empty the caches.
	r.queue.Submit(append(packets, hsa.Barrier(0, r.done))...)
	if failed != nil {
		r.probe.Note(0, "the HSA runtime failed to restore the GPU's memory during a replay, so the program's results may be wrong")
		return failed
	}
	if err := r.await(t, r.done.Done); err != nil {
		return err
	}
	r.counters.Report(group, t.ID)
	return nil
}

// await waits for a run, unless the replay must be given up.
func (r *replayer) await(t *dispatch.Held, ended func() bool) error {
	for start := time.Now(); !ended(); hsa.BackOff(start) {
		if t.Cancelled() {
			return errEnding
		}
		if r.hostcalls.made() { // The host may need the lock to answer.
			return errCalledHost
		}
		if time.Since(start) > access.Patience && (r.lock.Wanted() || r.guard.Wanted()) {
			return errWaited
		}
	}
	t.Progress()
	return nil
}

// letGo lets the program's queue go on. If a run is still under way in the agent's queue, the GPU does so after it.
func (r *replayer) letGo(hold hsa.Signal) {
	if r.done.Done() {
		hold.Store(0)
	} else {
		r.queue.Submit(hsa.Barrier(0, hold))
		r.abandoned = true
	}
}

// close leaves the queue to the runtime if the program's results may still depend on it.
func (r *replayer) close() {
	if r.queue != nil && !r.abandoned {
		r.queue.Close()
	}
	if r.done != 0 && !r.abandoned {
		r.rt.Signals.Give(r.done)
	}
}
