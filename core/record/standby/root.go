package standby

import (
	"encoding/gob"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"time"

	"wavetap/arrowout"
	"wavetap/core/internal/protocol/wire"
)

// patience is how long a process has to answer. One that is still ending the window of a killed attacher takes 2 s.
const patience = 5 * time.Second

// State is what is known of a tree as a whole.
type State struct {
	Command, Env []string
	Trace        string          // The absolute path of the trace that is being recorded; empty if the tree stands by.
	Rank         arrowout.Member // Its Ranks is 0 unless the tree is one rank of a job.
	Requests     string          // The directory in which the job's ranks look for a Request.
}

// NewID returns the id of a new tree.
func NewID() uint64 { return rand.Uint64() | 1 }

// Serve makes this process the root of a tree until stop is called. It answers its user, and root, with state.
func Serve(tree uint64, state func() State) (stop func(), _ error) {
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: socketName(wire.RootPrefix, tree, 0)})
	if err != nil {
		return nil, fmt.Errorf("cannot listen for `wavetap attach` and `wavetap status`: %w; raise `ulimit -n`", err)
	}
	go acceptAll(l, func(c *net.UnixConn) {
		defer c.Close()
		_ = c.SetDeadline(time.Now().Add(patience)) // It fails only once the connection is closed.
		if uid := peerOf(c).UID; uid != 0 && uid != os.Geteuid() {
			return
		} else if n, _ := c.Read(make([]byte, 1)); n > 0 {
			_ = gob.NewEncoder(c).Encode(state()) // The caller may have gone.
		}
	})
	return func() { l.Close() }, nil
}

// acceptAll handles each connection on a goroutine of its own, until the listener is closed.
func acceptAll(l *net.UnixListener, handle func(*net.UnixConn)) {
	for {
		c, err := l.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // There is no descriptor to spare.
			continue
		}
		go handle(c)
	}
}

// State asks the tree's root. A trace that is being recorded is up to date when this returns.
func (t Tree) State() (s State, _ error) {
	if t.Root.PID == 0 {
		return State{Command: t.Head().words("cmdline"), Env: t.Head().words("environ")}, nil
	}
	c, _, err := dial(t.Root.socket)
	if err == nil {
		defer c.Close()
		_, err = c.Write([]byte{1})
		err = errors.Join(err, c.SetDeadline(time.Now().Add(patience)), gob.NewDecoder(c).Decode(&s))
	}
	if err != nil {
		return s, fmt.Errorf("wavetap (process %d) does not answer; if it is stopped, continue it", t.Root.PID)
	}
	return s, nil
}
