package collector

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"wavetap/arrowout"
	"wavetap/core/internal/unwind"
	"wavetap/core/internal/wire"
)

const cutByWaking = "stacks are truncated because the thread woke while its stack was read"

// waiters samples a process's threads while they wait. A signal would end the wait, so it reads them
// from outside, through /proc.
type waiters struct {
	threads []*waiter
	memory  *liveMemory
}

type waiter struct {
	wire.Sampled          // Its Time is that of the last look.
	call         *os.File // Its syscall.
	turns        *os.File // Its schedstat, which changes whenever it is given a CPU.
	lastTurns    string
	stack        *stack // Where it waited then; nil if it did not.
}

func (p *process) sampledThread(r *wire.Sampled, _ string) {
	if p.pass.Host.WaitingOnly != 0 {
		p.lose(wire.KindSample, 0, "running threads were not sampled: on this kernel that would make their "+
			"system calls fail; use Linux 5.10 or later")
	}
	if int(p.row.PID.Value) != p.pid {
		p.lose(wire.KindSample, 0, "waiting threads were not sampled: the process is in another PID namespace; "+
			"run wavetap in the same one")
		return
	}
	p.samples.waiters.threads = append(p.samples.waiters.threads, &waiter{Sampled: *r})
}

func (t *waiter) close() {
	t.call.Close()
	t.turns.Close()
}

func (w *waiters) close() {
	for _, t := range w.threads {
		t.close()
	}
	if w.memory != nil {
		w.memory.file.Close()
	}
}

func (p *process) sampleWaiters(inPeriod bool) {
	w := &p.samples.waiters
	w.threads = slices.DeleteFunc(w.threads, func(t *waiter) bool {
		since, now := t.Time, wire.Now()
		if t.Time = max(since, now); since >= now || p.replaced {
			return false
		}
		if err := p.lookAt(t); err != nil {
			p.explainUnreadable(t, err)
			t.close()
			return true
		}
		if t.stack != nil && inPeriod && !w.memory.flag(t.Paused) {
			p.addSample(arrowout.Sample{TID: int32(t.TID), Time: now, Period: now - since, State: "WAITING"}, t.stack)
		}
		return false
	})
}

func (p *process) taskFile(t *waiter, name string) string {
	return fmt.Sprintf("/proc/%d/task/%d/%s", p.pid, t.TID, name)
}

// explainUnreadable records a loss unless the thread has ended. Linux also denies access to one that is
// ending, and has no memory any more.
func (p *process) explainUnreadable(t *waiter, err error) {
	if !errors.Is(err, fs.ErrPermission) {
		return
	}
	if sizes, _ := os.ReadFile(p.taskFile(t, "statm")); len(sizes) > 0 && sizes[0] != '0' {
		p.lose(wire.KindSample, 0, "waiting threads were not sampled: wavetap may not read the process's memory; "+
			"set kernel.yama.ptrace_scope to 1 or 0, and keep the process dumpable")
	}
}

var errNotSampled = errors.New("the thread has ended, or its process runs another program")

// lookAt brings t.stack up to date. A stack counts only if the thread did not run while it was read.
func (p *process) lookAt(t *waiter) error {
	const attempts = 4
	if t.stack == nil {
		if _, waiting, err := p.readRegisters(t); !waiting {
			return err
		}
	}
	turns := p.readTurns(t)
	if t.stack != nil && turns == t.lastTurns && turns != "" {
		return nil
	}
	for range attempts {
		var err error
		t.lastTurns = turns
		if t.stack, err = p.waitingStack(t); t.stack == nil {
			return err
		}
		if turns = p.readTurns(t); turns == t.lastTurns {
			return nil
		}
	}
	t.stack.frames, t.stack.cut = t.stack.frames[:min(len(t.stack.frames), 1)], cutByWaking
	return nil
}

// reread reads one of a thread's files, and keeps it open: opening takes many times as long.
func (p *process) reread(t *waiter, file **os.File, name string) (_ string, err error) {
	if *file == nil {
		if *file, err = os.Open(p.taskFile(t, name)); err != nil {
			return "", err
		}
		// The last quarter of the descriptors is left for rings and the trace.
		if uint64((*file).Fd()) > p.sampling.descriptors/4*3 {
			defer func() {
				(*file).Close()
				*file = nil
			}()
		}
	}
	var text [256]byte
	n, err := unix.Pread(int((*file).Fd()), text[:], 0)
	return string(text[:max(n, 0)]), err
}

// readTurns returns "" if the thread has ended, or the kernel does not count them.
func (p *process) readTurns(t *waiter) string {
	if turns, _ := p.reread(t, &t.turns, "schedstat"); turns != "0 0 0\n" {
		return turns
	}
	return ""
}

func (p *process) readRegisters(t *waiter) (r unwind.Registers, waiting bool, err error) {
	text, err := p.reread(t, &t.call, "syscall")
	r, waiting = parseSyscall(text)
	return r, waiting, err
}

// waitingStack returns nil if the thread is running, or ready to.
func (p *process) waitingStack(t *waiter) (*stack, error) {
	r, waiting, err := p.readRegisters(t)
	if !waiting {
		return nil, err
	}
	w := &p.samples.waiters
	if w.memory == nil {
		file, err := os.Open(p.taskFile(t, "mem"))
		if err != nil {
			return nil, err
		}
		w.memory = &liveMemory{file: file}
	}
	w.memory.forget()
	var state [16]byte // A wire.SampledState.
	if _, err := w.memory.file.ReadAt(state[:], int64(t.State)); err != nil || binary.LittleEndian.Uint64(state[:]) != t.TID {
		return nil, errNotSampled
	}
	return p.samples.modules.walk(r, w.memory, t.Time, binary.LittleEndian.Uint64(state[8:])), nil
}

// parseSyscall reads /proc/PID/syscall: the call's number, its arguments if it is in one, and then the stack
// pointer and the PC.
func parseSyscall(text string) (r unwind.Registers, waiting bool) {
	numbers := []int{5, 4, 1, 10, 8, 9, unwind.SP, unwind.PC} // From rdi, rsi and rdx.
	fields := strings.Fields(text)
	if len(fields) < 3 || len(fields) > 1+len(numbers) {
		return r, false
	}
	for i, number := range numbers[len(numbers)-len(fields)+1:] {
		value, _ := strconv.ParseUint(fields[1+i], 0, 64)
		r.Set(number, value)
	}
	return r, r.Get(unwind.SP) != 0
}
