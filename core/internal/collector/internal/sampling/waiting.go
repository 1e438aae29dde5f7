package sampling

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
	"wavetap/core/internal/binaries/cpython"
	"wavetap/core/internal/binaries/unwind"
	"wavetap/core/internal/protocol/wire"
)

const cutByWaking = "stacks are truncated because the thread woke while its stack was read"

// A waiter is a thread that is sampled while it waits. A signal would end the wait, so the thread is read from
// outside, through /proc.
type waiter struct {
	wire.Sampled           // Time is when the thread was last polled.
	syscall       *os.File // The thread's syscall file in /proc.
	schedstat     *os.File // The thread's schedstat file, which changes whenever the thread gets a CPU.
	lastSchedstat string
	python        cpython.Thread
	stack         *stack // The stack at the last poll; nil if the thread was not waiting.
}

func (p *Process) sampledThread(r *wire.Sampled, _ string) {
	p.python.Layout = r.Python
	if p.Pass.Host.WaitingOnly != 0 {
		p.Lose(wire.KindSample, 0, "running threads were not sampled: on this kernel that would make their "+
			"system calls fail; use Linux 5.10 or later")
	}
	if int(p.Row.PID.Value) != p.PID {
		p.Lose(wire.KindSample, 0, "waiting threads were not sampled: the process is in another PID namespace; "+
			"run wavetap in the same one")
		return
	}
	p.waiters = append(p.waiters, &waiter{Sampled: *r, python: cpython.Thread{ID: r.Thread}})
}

func (t *waiter) close() {
	t.syscall.Close()
	t.schedstat.Close()
}

func (p *Process) sampleWaiters(inPeriod bool) {
	p.waiters = slices.DeleteFunc(p.waiters, func(t *waiter) bool {
		since, now := t.Time, wire.Now()
		t.Time = max(since, now)
		if since >= now || p.Replaced {
			return false
		}
		if err := p.updateStack(t); err != nil {
			p.explainUnreadable(t, err)
			t.close()
			return true
		}
		if t.stack != nil && inPeriod && !p.memory.flag(t.Paused) {
			p.addSample(arrowout.Sample{TID: int32(t.TID), Time: now, Period: now - since, State: "WAITING"}, t.stack)
		}
		return false
	})
}

func (p *Process) taskFile(t *waiter, name string) string {
	return fmt.Sprintf("/proc/%d/task/%d/%s", p.PID, t.TID, name)
}

// explainUnreadable records a loss for a thread that cannot be read, unless it has ended. Linux also denies access to
// a thread that is exiting, which no longer has any memory.
func (p *Process) explainUnreadable(t *waiter, err error) {
	if !errors.Is(err, fs.ErrPermission) {
		return
	}
	if sizes, _ := os.ReadFile(p.taskFile(t, "statm")); len(sizes) > 0 && sizes[0] != '0' {
		p.Lose(wire.KindSample, 0, "waiting threads were not sampled: wavetap may not read the process's memory; "+
			"set kernel.yama.ptrace_scope to 1 or 0, and keep the process dumpable")
	}
}

var errNotSampled = errors.New("the thread has ended, or its process runs another program")

// updateStack brings t.stack up to date. A stack is valid only if the thread did not run while it was read.
func (p *Process) updateStack(t *waiter) error {
	const attempts = 4
	if t.stack == nil {
		if _, waiting, err := p.readRegisters(t); !waiting {
			return err
		}
	}
	schedstat := p.readSchedstat(t)
	if t.stack != nil && schedstat == t.lastSchedstat && schedstat != "" {
		return nil
	}
	for range attempts {
		var err error
		t.lastSchedstat = schedstat
		t.stack, err = p.waitingStack(t)
		if t.stack == nil {
			return err
		}
		schedstat = p.readSchedstat(t)
		if schedstat == t.lastSchedstat {
			return nil
		}
	}
	t.stack = &stack{frames: t.stack.frames[:min(len(t.stack.frames), 1)], cut: cutByWaking}
	return nil
}

// reread reads one of a thread's files in /proc. It keeps the file open, because opening takes many times as long.
func (p *Process) reread(t *waiter, file **os.File, name string) (_ string, err error) {
	if *file == nil {
		if *file, err = os.Open(p.taskFile(t, name)); err != nil {
			return "", err
		}
		// The last quarter of the descriptors is left for rings and the trace.
		if uint64((*file).Fd()) > p.sampler.descriptors/4*3 {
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

// readSchedstat returns "" if the thread has ended, or if Linux does not keep scheduler statistics.
func (p *Process) readSchedstat(t *waiter) string {
	if schedstat, _ := p.reread(t, &t.schedstat, "schedstat"); schedstat != "0 0 0\n" {
		return schedstat
	}
	return ""
}

func (p *Process) readRegisters(t *waiter) (r unwind.Registers, waiting bool, err error) {
	text, err := p.reread(t, &t.syscall, "syscall")
	r, waiting = parseSyscall(text)
	return r, waiting, err
}

// waitingStack returns the stack of a waiting thread, or nil if the thread is running or ready to run.
func (p *Process) waitingStack(t *waiter) (*stack, error) {
	r, waiting, err := p.readRegisters(t)
	if !waiting {
		return nil, err
	}
	if p.memory == nil {
		file, err := os.Open(p.taskFile(t, "mem"))
		if err != nil {
			return nil, err
		}
		p.memory = &liveMemory{file: file}
	}
	p.memory.cached = 0
	var state [16]byte // This is a wire.SampledState.
	if _, err := p.memory.file.ReadAt(state[:], int64(t.State)); err != nil || binary.LittleEndian.Uint64(state[:]) != t.TID {
		return nil, errNotSampled
	}
	stack := p.modules.walk(r, p.memory, t.Time, binary.LittleEndian.Uint64(state[8:]))
	stack.addPython(p.python.Frames(p.memory, &t.python))
	return stack, nil
}

// parseSyscall reads /proc/PID/syscall: the call's number, its arguments if it is in one, and then the stack
// pointer and the PC.
func parseSyscall(text string) (r unwind.Registers, waiting bool) {
	numbers := []int{5, 4, 1, 10, 8, 9, unwind.SP, unwind.PC} // DWARF's numbers for rdi, rsi, rdx, r10, r8 and r9.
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

// liveMemory reads a running process's memory a page at a time, and caches the last few pages.
type liveMemory struct {
	file   *os.File
	cached int        // How many pages were read. Setting it to 0 empties the cache.
	starts [16]uint64 // The address of each page.
	pages  [16]struct {
		data [pageBytes + 8]byte // The extra bytes hold the rest of a word that straddles two pages.
		size int                 // How much of data is mapped in the process.
	}
}

func (m *liveMemory) Word(address uint64) (uint64, bool) {
	start, offset := address&^(pageBytes-1), int(address%pageBytes)
	at := slices.Index(m.starts[:min(m.cached, len(m.starts))], start)
	if at < 0 {
		at = m.cached % len(m.starts)
		m.starts[at], m.cached = start, m.cached+1
		m.pages[at].size, _ = m.file.ReadAt(m.pages[at].data[:], int64(start))
	}
	page := &m.pages[at]
	return binary.LittleEndian.Uint64(page.data[offset:]), offset+8 <= page.size
}

// flag reads a byte without the cache. A byte that cannot be read counts as set.
func (m *liveMemory) flag(address uint64) bool {
	value := [1]byte{1}
	_, _ = m.file.ReadAt(value[:], int64(address))
	return value[0] != 0
}
