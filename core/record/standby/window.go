package standby

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"wavetap/core/internal/protocol/wire"
)

// drainLimit bounds the wait for a member to end its window. It waits for the work that was launched in the window.
const drainLimit = time.Minute

// A Window is the sole right to record a tree. It ends with this process at the latest.
type Window struct {
	tree     Tree
	listener *net.UnixListener
	members  sync.WaitGroup

	mu       sync.Mutex
	joined   map[*net.UnixConn]bool
	answers  map[int]byte // By PID.
	closing  bool
	answered chan struct{}
}

// Reserve takes the tree's window, unless another process has it.
func (t Tree) Reserve() (*Window, error) {
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: socketName(wire.WindowPrefix, t.ID, 0)})
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("another `wavetap attach` is recording process %d; wait for it, or end it", t.Head().PID)
	} else if err != nil {
		return nil, err
	}
	return &Window{tree: t, listener: l, joined: map[*net.UnixConn]bool{}, answers: map[int]byte{}, answered: make(chan struct{}, 1)}, nil
}

// Attached reports whether the tree has a window now.
func (t Tree) Attached() bool {
	table, _ := os.ReadFile("/proc/net/unix") // The tree was found there.
	return slices.Contains(strings.Fields(string(table)), socketName(wire.WindowPrefix, t.ID, 0))
}

// Open has the members record by a message's settings, and returns when they do. It gives a sentence for each member that
// does not. That is an error if there are members and none does.
func (w *Window) Open(m wire.Message) (absent []string, _ error) {
	go acceptAll(w.listener, func(c *net.UnixConn) { w.invite(c, m) })
	trees, err := List() // Those that became members before the window was reserved do not join by themselves.
	at := slices.IndexFunc(trees, func(t Tree) bool { return t.ID == w.tree.ID })
	if err != nil || at < 0 {
		return nil, errors.Join(err, fmt.Errorf("process %d has ended", w.tree.Head().PID))
	}
	members := slices.DeleteFunc(trees[at].Members, func(p Process) bool { return !ring(p) })
	for deadline, late := time.After(patience), false; !late && slices.ContainsFunc(members, w.awaits); {
		select {
		case <-w.answered:
		case <-time.After(50 * time.Millisecond): // A member may end.
		case <-deadline:
			late = true
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range members {
		answer, given := w.answers[p.PID]
		if why := refusals[answer]; why != "" {
			absent = append(absent, fmt.Sprintf("process %d is not recorded: %s", p.PID, why))
		} else if !given && alive(p) {
			absent = append(absent, fmt.Sprintf("process %d did not answer; if it is stopped, continue it", p.PID))
		}
	}
	if len(absent) > 0 && len(absent) == len(members) {
		return nil, errors.New(absent[0])
	}
	return absent, nil
}

var refusals = map[byte]string{
	wire.CaptureBusy:   "it is in a wavetap.capture() of its own; try again when that has ended",
	wire.CaptureFailed: "it could not share memory with wavetap; raise its limits on memory, file size and open files",
	wire.CaptureLate:   "it is exiting",
}

func alive(p Process) bool { return len(p.words("cmdline")[0]) > 0 }

func (w *Window) awaits(p Process) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, given := w.answers[p.PID]
	return !given && alive(p)
}

// ring tells a member that there is a window.
func ring(p Process) (reached bool) {
	c, _, err := dial(p.socket)
	if err == nil {
		defer c.Close()
		_, err = c.Write([]byte{1})
	}
	return err == nil
}

func (w *Window) invite(c *net.UnixConn, m wire.Message) {
	defer c.Close()
	p := peerOf(c)
	if os.Geteuid() != 0 && p.UID != os.Geteuid() || !w.admit(c) {
		return
	}
	defer w.members.Done()
	text := m.Encode()
	invitation := wire.Invitation{Bytes: uint32(len(text))}
	if memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", p.PID)); err == nil {
		memory.Close()
	} else if errors.Is(err, fs.ErrPermission) && m.Settings.Host.SamplePeriod != 0 { // Yama lets only ancestors read it.
		invitation.LetRead = 1
	}
	head, _ := binary.Append(nil, binary.NativeEndian, invitation) // It fails only for a type of no fixed size.
	answer := []byte{wire.CaptureFailed}
	if _, err := c.Write(append(head, text...)); err == nil {
		_, _ = c.Read(answer)
	}
	w.mu.Lock()
	w.answers[p.PID] = answer[0]
	w.mu.Unlock()
	select {
	case w.answered <- struct{}{}:
	default:
	}
	_, _ = io.Copy(io.Discard, c)
	w.mu.Lock()
	delete(w.joined, c)
	w.mu.Unlock()
}

func (w *Window) admit(c *net.UnixConn) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closing {
		w.joined[c] = true
		w.members.Add(1)
	}
	return !w.closing
}

// TreeEnded reports whether nothing is left of the tree.
func (w *Window) TreeEnded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.joined) == 0 && !alive(w.tree.Head())
}

// Close ends the window, and returns when the members have put their records into the rings. It may be called again.
func (w *Window) Close() {
	w.mu.Lock()
	w.closing = true
	for c := range w.joined {
		_ = errors.Join(c.CloseWrite(), c.SetDeadline(time.Now().Add(drainLimit))) // The member may have ended.
	}
	w.mu.Unlock()
	w.members.Wait()
	w.listener.Close()
}
