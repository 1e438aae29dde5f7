package agent

import "syscall"

// checkpoints is how many times in a queue's length a throttle learns how far the GPU has got.
const checkpoints = 8

// A throttle keeps the hardware queue behind an intercept queue from filling up. When it is full,
// ROCr 5 sets packets aside, but cannot do so twice in a row: it aborts, or reorders them
// (InterceptQueue::StoreRelaxed, mended in 6.0). The hardware queue's read index is out of a tool's
// reach, so every so often a barrier with a signal goes in; it waits for nothing.
type throttle struct {
	size, written, read uint64
	pending             []checkpoint
	spare               *uint64 // As in wire.Tally.
	granted             uint64  // What that was last set to.
}

type checkpoint struct {
	signal signal
	index  uint64
}

func (s *session) needsThrottle() bool { return s.runtime.Major == 1 }

// unchecked returns how many packets have been written since the last checkpoint.
func (t *throttle) unchecked() uint64 {
	if len(t.pending) > 0 {
		return t.written - t.pending[len(t.pending)-1].index
	}
	return t.written - t.read
}

// grant lets the probe pass as many packets as would neither need a checkpoint nor fill the queue.
func (t *throttle) grant() {
	room := min(int64(t.size/checkpoints-t.unchecked()), int64(t.size-(t.written-t.read)))
	t.granted = uint64(max(0, room-1))
	*t.spare = t.granted
}

// admit waits until there is room for the packets, as the program would at a full queue, and may add one.
func (t *throttle) admit(s *session, packets []packet) []packet {
	t.written += t.granted - *t.spare + uint64(len(packets))
	if t.unchecked() >= t.size/checkpoints {
		if mark := s.harvest.signals.take(); mark != 0 {
			packets = append(packets, packet{header: packetBarrierAnd, signal: mark})
			t.pending = append(t.pending, checkpoint{mark, t.written})
			t.written++
		}
	}
	for len(t.pending) > 0 {
		oldest := t.pending[0]
		if oldest.signal.done() {
			t.read, t.pending = oldest.index, t.pending[1:]
			s.harvest.signals.give(oldest.signal)
		} else if t.written-t.read < t.size || s.harvest.stopped.Load() {
			break
		} else {
			nap(50_000)
		}
	}
	t.grant()
	return packets
}

func nap(nanoseconds int64) {
	t := syscall.NsecToTimespec(nanoseconds)
	_ = syscall.Nanosleep(&t, nil) // A signal only makes it shorter.
}
