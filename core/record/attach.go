package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"wavetap/core/internal/protocol/wire"
	"wavetap/core/internal/settings/rank"
	"wavetap/core/record/child"
	"wavetap/core/record/standby"
)

// StandBy runs the command so that it can be attached to, and records nothing. It returns the command's status, as a
// shell reports it. If ctx ends, the command is killed.
func (p *Plan) StandBy(ctx context.Context) (status int, err error) {
	program, err := child.Find(p.command)
	if err != nil {
		return 0, err
	}
	libraries, err := child.Libraries(p.first().Libraries)
	if err != nil {
		return 0, err
	}
	state := standby.State{Command: p.command, Env: p.env, Rank: rank.Find()}
	if state.Requests, err = standby.RequestsOf(p.first().Directory, state.Rank.Job); err != nil {
		return 0, err
	}
	message := wire.Message{Settings: wire.Settings{Traced: wire.TraceStandby, Tree: standby.NewID()}}
	stop, err := standby.Serve(message.Settings.Tree, func() standby.State { return state })
	if err != nil {
		return 0, err
	}
	defer stop()
	process, err := program.Start(withProbe(p.env, p.first().Preload, libraries, message), p.RelaySignals)
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { _ = process.Kill() })() // The command may have ended already.
	if state.Rank.Ranks > 1 {
		following, stop := context.WithCancel(ctx)
		defer stop()
		go standby.FollowRequests(following, state, filepath.Join(libraries, "wavetap"))
	}
	return child.ShellStatus(<-process.Ended), nil
}

// Attach records a window of a tree that stands by. The window lasts for a duration, or if that is 0, until ctx or the
// tree ends. OnStart is called once the tree's processes are recording.
func (p *Plan) Attach(ctx context.Context, tree standby.Tree, env []string, duration time.Duration) (*Result, error) {
	if err := p.needOnePass("a window", "a window for each"); err != nil {
		return nil, err
	}
	window, err := tree.Reserve()
	if err != nil {
		return nil, err
	}
	defer window.Close()
	p.env = env
	r := &recording{Plan: p, launched: time.Now(), pid: tree.Head().PID}
	message, err := r.listenToRunning(wire.TraceWindow)
	if err != nil {
		return nil, err
	}
	var absent []string
	seen := r.collectRunning(0, message, func() {
		if absent, err = window.Open(message); err == nil {
			r.holdOpen(ctx, window, duration)
		}
		window.Close()
	})
	if err != nil {
		return nil, errors.Join(err, r.out.Discard())
	}
	for _, sentence := range absent {
		r.out.Note(sentence)
	}
	r.noteRunning(seen, "window", "no process of the tree has started HIP or HSA yet")
	result := &Result{Launched: r.launched, passes: p.Passes}
	if err = r.finish(context.WithoutCancel(ctx)); err == nil {
		result.Trace, err = r.open()
	}
	return result, err
}

func (r *recording) holdOpen(ctx context.Context, window *standby.Window, duration time.Duration) {
	if r.OnStart != nil {
		r.OnStart()
	}
	for over := time.After(cmp.Or(duration, maxPeriod)); !window.TreeEnded(); {
		select {
		case <-ctx.Done():
			return
		case <-over:
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// answerStatus lets `wavetap status` and `wavetap snapshot` find the trace, until stop is called.
func (r *recording) answerStatus() (stop func(), _ error) {
	path, err := filepath.Abs(r.path)
	if err != nil {
		return nil, fmt.Errorf("the working directory is gone (%w); change to another", err)
	}
	return standby.Serve(standby.NewID(), func() standby.State {
		r.collector.AwaitCommit()
		return standby.State{Command: r.command, Env: os.Environ(), Trace: path, Rank: r.out.Member()}
	})
}
