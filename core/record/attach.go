package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"wavetap/core/internal/collector"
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
	r, pass := &recording{Plan: p, launched: time.Now(), pid: tree.Head().PID}, p.Passes[0]
	if err := r.begin(); err != nil {
		return nil, err
	}
	collected := pass.forCollector(0)
	collected.Settings.Traced |= wire.TraceWindow
	address, err := r.collector.Listen(collected)
	if err != nil {
		return nil, errors.Join(err, r.out.Discard())
	}
	message, ended := pass.message(), make(chan syscall.WaitStatus, 1)
	message.Settings = collected.Settings
	message.Settings.Collector, message.Settings.Start = address, wire.Now()
	var absent []string
	go func() {
		if absent, err = window.Open(message); err == nil {
			r.holdOpen(ctx, window, duration)
		}
		window.Close()
		ended <- 0
		r.collector.Wake()
	}()
	_, seen := r.collector.Collect(collector.Command{Start: message.Settings.Start, Ended: ended, Captured: true})
	r.collector.Close()
	if err != nil {
		return nil, errors.Join(err, r.out.Discard())
	}
	r.noteWindow(pass, seen, absent)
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

func (r *recording) noteWindow(pass Pass, seen collector.Seen, absent []string) {
	for _, sentence := range absent {
		r.out.Note(sentence)
	}
	r.noteNothingChosen(pass, seen)
	switch {
	case seen.Work || pass.job.domains&gpuWork == 0:
	case seen.GPU:
		r.out.Note(NoWork + "nothing was launched or copied during the window, or collection was paused")
	default:
		r.out.Note(NoWork + "no process of the tree has started HIP or HSA yet")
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
