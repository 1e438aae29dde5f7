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

func (w *waiters) close() {
	for _, t := range w.threads {
		t.turns.Close()
	}
	if w.memory != nil {
		w.memory.file.Close()
	}
}

func (p *process) sampleWaiters(now int64, inPeriod bool) {
	w := &p.samples.waiters
	w.threads = slices.DeleteFunc(w.threads, func(t *waiter) bool {
		since := t.Time
		if t.Time = max(since, now); since >= now || p.replaced {
			return false
		}
		if err := p.lookAt(t); err != nil {
			p.explainUnreadable(t, err)
			t.turns.Close()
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
	if sizes, _ := os.ReadFile(p.taskFile(t, "statm")); errors.Is(err, fs.ErrPermission) && len(sizes) > 0 && sizes[0] != '0' {
		p.lose(wire.KindSample, 0, "waiting threads were not sampled: wavetap may not read the process's memory; "+
			"set kernel.yama.ptrace_scope to 1 or 0, and keep the process dumpable")
	}
}

var errNotSampled = errors.New("the thread has ended, or its process runs another program")

// lookAt brings t.stack up to date.
func (p *process) lookAt(t *waiter) error {
	const attempts = 4
	turns, err := p.readTurns(t)
	if err != nil || t.stack != nil && turns == t.lastTurns && turns != "" {
		return err
	}
	for range attempts {
		t.lastTurns = turns
		if t.stack, err = p.waitingStack(t); t.stack == nil {
			return err
		}
		if turns, err = p.readTurns(t); err != nil || turns == t.lastTurns {
			return err
		}
	}
	t.stack.frames, t.stack.cut = t.stack.frames[:min(len(t.stack.frames), 1)], cutByWaking
	return nil
}

// readTurns returns "" if the kernel does not count them.
func (p *process) readTurns(t *waiter) (string, error) {
	if t.turns == nil {
		if t.turns, _ = os.Open(p.taskFile(t, "schedstat")); t.turns == nil {
			return "", nil
		}
	}
	var text [64]byte
	n, err := unix.Pread(int(t.turns.Fd()), text[:], 0)
	if err != nil || string(text[:n]) == "0 0 0\n" {
		return "", err
	}
	return string(text[:n]), nil
}

// waitingStack returns nil if the thread is running, or ready to.
func (p *process) waitingStack(t *waiter) (*stack, error) {
	text, err := os.ReadFile(p.taskFile(t, "syscall"))
	r, waiting := parseSyscall(string(text))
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

const pageBytes = 4096

// liveMemory reads a process's memory a page at a time. It keeps the last few pages.
type liveMemory struct {
	file  *os.File
	pages [4]struct {
		address uint64
		valid   bool
		data    [pageBytes + 8]byte // With the rest of a word that straddles two.
		size    int
	}
	next int
}

func (m *liveMemory) forget() {
	for i := range m.pages {
		m.pages[i].valid = false
	}
}

func (m *liveMemory) Word(address uint64) (uint64, bool) {
	start, offset := address&^(pageBytes-1), int(address%pageBytes)
	at := 0
	for at < len(m.pages) && (!m.pages[at].valid || m.pages[at].address != start) {
		at++
	}
	if at == len(m.pages) {
		at, m.next = m.next, (m.next+1)%len(m.pages)
		page := &m.pages[at]
		page.address, page.valid = start, true
		page.size, _ = m.file.ReadAt(page.data[:], int64(start)) // The size says how far it is mapped.
	}
	page := &m.pages[at]
	return binary.LittleEndian.Uint64(page.data[offset:]), offset+8 <= page.size
}

// flag reads a byte afresh. One that cannot be read counts as set.
func (m *liveMemory) flag(address uint64) bool {
	value := [1]byte{1}
	_, _ = m.file.ReadAt(value[:], int64(address))
	return value[0] != 0
}
