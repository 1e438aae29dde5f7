// Package record profiles a command and all its descendants, as `wavetap run` does.
//
// Run does it all. To see the passes first, or to follow the run as it goes, call Prepare, Plan.Record and
// Result.Export in turn.
package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"wavetap/arrowout"
	"wavetap/core/export"
	"wavetap/core/internal/amd/topology"
	"wavetap/core/internal/collector"
	"wavetap/core/internal/protocol/wire"
	"wavetap/core/internal/settings/placeholder"
	"wavetap/core/load"
	"wavetap/core/record/child"
)

// Run profiles a command, which gets this process's standard files, and writes the exports that are asked for.
// Each Options is a job: the command is run for each in turn until it fails, and all go into one trace.
// A command that fails is no error; see Result.Status. If ctx ends, the command is killed and the trace is finished.
func Run(ctx context.Context, command []string, jobs ...Options) (*Result, error) {
	plan, err := Prepare(command, jobs...)
	if err != nil {
		return nil, err
	}
	result, err := plan.Record(ctx)
	if err = cmp.Or(err, ctx.Err()); err == nil {
		_, err = result.Export(ctx)
	}
	return result, err
}

// A Result is what a run has left.
type Result struct {
	Trace    *arrowout.Trace // What this process wrote of it; nil if it could not be finished.
	Status   int             // The command's, as a shell reports it.
	Launched time.Time

	passes []Pass // Those that ran.
}

// Export writes what the jobs' Options.Export ask for, and returns the files. A format that holds the whole trace
// goes beside it. One job's failure does not keep the others from their files.
func (r *Result) Export(ctx context.Context) ([]string, error) {
	var jobs []export.Options
	for _, pass := range r.passes {
		jobs = append(jobs, pass.job.Export)
	}
	return export.Write(ctx, r.Trace, func(i int, p placeholder.Process) (string, bool) {
		if i == export.Whole {
			return strings.TrimSuffix(r.Trace.Name, arrowout.Suffix), true
		}
		pass := r.passes[i]
		p.Launched = r.Launched
		return p.Prefix(pass.job.Directory, pass.folder, cmp.Or(pass.job.Name, "%hostname%/%pid%")), p.Pass == i
	}, jobs...)
}

// A recording is a Plan that is being carried out.
type recording struct {
	*Plan
	program   child.Program
	libraries string
	launched  time.Time
	pid       int    // That of the process which is attached to, or 0.
	path      string // Where the trace is being written.
	out       *arrowout.Writer
	collector *collector.Collector
}

// Record runs the passes until one fails. If the first cannot start, there is no trace and no Result.
func (p *Plan) Record(ctx context.Context) (_ *Result, err error) {
	r := &recording{Plan: p, launched: time.Now()}
	if r.program, err = child.Find(p.command); err != nil {
		return nil, err
	}
	if r.libraries, err = child.Libraries(p.first().Libraries); err != nil {
		return nil, err
	}
	if err := r.begin(); err != nil {
		return nil, err
	}
	if p.RelaySignals && child.LacksThreads() {
		return nil, r.giveWay(fewThreads)
	}
	if p.first().watched() {
		stop, err := r.answerStatus()
		if err != nil {
			return nil, errors.Join(err, r.out.Discard())
		}
		defer stop()
	}
	result, finalPath := &Result{Launched: r.launched}, r.path
	for i, pass := range p.Passes {
		if i > 0 && (result.Status != 0 || child.Interruption() != 0 || ctx.Err() != nil) {
			break
		}
		var pid int
		if pid, result.Status, err = r.run(ctx, i); err != nil {
			break
		}
		if i == 0 {
			finalPath = r.pathFor(pid, r.out.Member())
		}
		result.passes = append(result.passes, pass)
	}
	ran := len(result.passes)
	if ran == 0 && p.RelaySignals && errors.Is(err, syscall.EMFILE) {
		return nil, r.giveWay(fewDescriptors)
	} else if ran == 0 {
		return nil, errors.Join(err, r.out.Discard())
	} else if ran < len(p.Passes) {
		r.out.Note(fmt.Sprintf("only %d of the %d passes ran, since the command failed or was interrupted", ran, len(p.Passes)))
		result.Status = cmp.Or(result.Status, 128+cmp.Or(child.Interruption(), int(syscall.SIGKILL)))
	}
	if p.RelaySignals {
		var stop func()
		ctx, stop = child.Interruptible()
		defer stop()
	}
	finishing := r.finish(ctx)
	if finishing == nil {
		r.rename(finalPath)
		result.Trace, finishing = r.open()
	}
	return result, errors.Join(err, finishing)
}

// begin creates the trace and its collector.
func (r *recording) begin() (err error) {
	if err := r.create(); err != nil {
		return err
	}
	r.out.OnBatch = r.OnBatch
	if keep := r.first().KeepLast; keep != (arrowout.Keep{}) {
		r.out.KeepLast(keep, wire.Now())
	}
	virtualGPU := topology.VirtualGPU(r.env)
	if virtualGPU != "" {
		r.out.MarkEmulated()
	}
	for _, note := range r.Notes {
		r.out.Note(note)
	}
	if r.collector, err = collector.New(len(r.Passes), virtualGPU, r.out); err != nil {
		return errors.Join(err, r.out.Discard())
	}
	return nil
}

// The reasons to give way.
const (
	fewThreads     = "wavetap may start too few threads; raise `ulimit -u` or the cgroup's pids.max, or else `ulimit -v` or `-d`"
	fewDescriptors = "wavetap may open too few files; raise `ulimit -n`"
)

// giveWay ends the trace and becomes the command, which so has all the threads and descriptors that it would have had.
func (r *recording) giveWay(cause string) error {
	if topology.VirtualGPU(r.env) != "" { // It may end with this process.
		return errors.Join(errors.New(cause), r.out.Discard())
	}
	note := "the program ran unrecorded: " + cause
	r.out.Note(note)
	if err := r.finish(context.Background()); err != nil {
		return err
	}
	if r.OnGiveWay != nil {
		r.OnGiveWay(note)
	}
	return r.program.Become(r.env)
}

// run carries out one pass, and returns the command's pid and status.
func (r *recording) run(ctx context.Context, index int) (pid, status int, _ error) {
	if r.OnPass != nil {
		r.OnPass(index)
	}
	pass := r.Passes[index]
	collected := pass.forCollector(index)
	collected.OnHang = r.reportHang
	address, err := r.collector.Listen(collected)
	if err != nil {
		return 0, 1, err
	}
	defer r.collector.Close()
	patches, files, err := pass.job.Host.offerPatches()
	for _, f := range files {
		defer f.Close()
	}
	if err != nil {
		return 0, 1, err
	}
	message, start := pass.message(), wire.Now()
	message.Settings.Collector, message.Settings.Start, message.Patched = address, start, patches
	env := withProbe(r.env, pass.job.Preload, r.libraries, message)
	if lacksDescriptors() {
		r.collector.Close()
		env = r.env
	}
	process, err := r.program.Start(env, r.RelaySignals)
	if err != nil {
		return 0, child.FailureStatus(err), err
	}
	defer context.AfterFunc(ctx, func() { _ = process.Kill() })() // The command may have ended already.
	if r.OnStart != nil {
		r.OnStart()
	}
	ended, seen := r.collector.Collect(collector.Command{PID: process.PID, Args: r.command, Start: start, Ended: process.Ended})
	if ended.Signaled() {
		r.out.SetStatus(-int(ended.Signal()))
	} else {
		r.out.SetStatus(ended.ExitStatus())
	}
	r.noteNoWork(pass, seen)
	r.noteNothingChosen(pass, seen)
	return process.PID, child.ShellStatus(ended), nil
}

// reportHang gives OnHang the trace of this rank or, at rank 0, of the whole job.
func (r *recording) reportHang() {
	open := r.open
	if r.out.Member().Rank == 0 {
		open = func() (*arrowout.Trace, error) { return arrowout.Open(r.path) }
	}
	if trace, err := open(); err == nil && r.OnHang != nil { // If the trace cannot be read, Close says why.
		go r.OnHang(trace)
	}
}

// finish notes what to change if a thread trace holds no wave, and closes the trace.
func (r *recording) finish(ctx context.Context) error {
	if slices.ContainsFunc(r.Passes, func(p Pass) bool { return p.threadTrace != nil }) {
		if trace, err := r.open(); err == nil {
			advice, _ := load.Advice(ctx, trace) // If the trace cannot be read, Close says why.
			for _, sentence := range advice {
				r.out.Note(sentence)
			}
		}
	}
	if err := r.out.Close(); err != nil {
		return fmt.Errorf("the trace is incomplete: %w; make room, or choose another directory", err)
	}
	return nil
}

// open opens what this process wrote. It waits for no other rank, and reads nothing of theirs.
func (r *recording) open() (*arrowout.Trace, error) {
	return arrowout.OpenRanks(r.path, r.out.Member().Rank)
}
