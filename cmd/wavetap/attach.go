package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/compat"
	"wavetap/core/record"
	"wavetap/core/record/child"
	"wavetap/core/record/standby"
)

// onlyAtLaunch are the flags of `wavetap run` that concern the start of a command.
var onlyAtLaunch = strings.Fields("standby vgpu vgpu-skip vgpu-private-vram vgpu-chaos preload max-threads " +
	"hang-after keep-last list-avail echo version")

func declareAttach(flags *pflag.FlagSet) action {
	f := &runFlags{flags: flags}
	flags.Var((*record.TimeFlag)(&f.duration), "for", "end the window after so long, such as 2s (default at Ctrl-C)")
	flags.BoolVar(&f.allRanks, "all-ranks", false, "take the same window from all ranks of the process's job")
	f.declare()
	for _, name := range append([]string{"pid", "attach-duration-msec"}, onlyAtLaunch...) {
		flags.Lookup(name).Hidden = true
	}
	return func(operands []string) (int, error) {
		jobs, err := f.readJobs()
		if err != nil {
			return 0, err
		}
		return f.attach(operands[0], jobs)
	}
}

func findTree(pid string) (tree standby.Tree, state standby.State, _ error) {
	number, err := strconv.Atoi(pid)
	if err != nil {
		return tree, state, usagef("%q is no process id; `wavetap status` lists the processes that stand by", pid)
	}
	if tree, err = standby.Find(number); err == nil {
		state, err = tree.State()
	}
	return tree, state, err
}

func (f *runFlags) attach(pid string, jobs []*compat.Job) (int, error) {
	if at := slices.IndexFunc(onlyAtLaunch, f.flags.Changed); at >= 0 {
		return 0, usagef("--%s is for the start of a command, and a window starts none; leave it out", onlyAtLaunch[at])
	} else if f.milliseconds < 0 {
		return 0, usagef("--attach-duration-msec is %d; give a number from 1 up", f.milliseconds)
	}
	f.duration = cmp.Or(f.duration, time.Duration(f.milliseconds)*time.Millisecond)
	ctx, stop := child.Interruptible()
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the wait for a process that is stopped or stuck.
	tree, state, err := findTree(pid)
	if err != nil {
		return 0, err
	} else if state.Trace != "" {
		return 0, fmt.Errorf("process %s is being recorded already; `wavetap snapshot %[1]s` gives its trace so far", pid)
	}
	systems, err := compat.ApplySettings(jobs, nil)
	if err != nil {
		return 0, usage(err)
	} else if f.allRanks {
		return f.attachToRanks(ctx, state, jobs[0])
	}
	r, err := prepareWindow(tree, state, jobs)
	if err != nil {
		return 0, err
	}
	r.noSummary, r.systems = f.noSummary, systems
	r.plan.OnStart = func() {
		if python.report("started") {
			go func() {
				python.onByte(stop)
				stop()
			}()
		} else if f.duration == 0 && !r.silent() {
			printError("recording; Ctrl-C ends the window")
		}
	}
	r.addUp()
	result, err := r.plan.Attach(ctx, tree, state.Env, f.duration)
	if result == nil || result.Trace == nil {
		return 0, err
	}
	r.tell(result.Trace)
	return 0, r.export(result)
}

// prepareWindow plans with the tree's environment and command, which lead to its ROCm. Those of another user must not
// choose the libraries that this process loads.
func prepareWindow(tree standby.Tree, state standby.State, jobs []*compat.Job) (*recording, error) {
	command := []string{filepath.Base(state.Command[0])}
	if tree.Head().UID == os.Geteuid() {
		jobs[0].Env, command = state.Env, state.Command
	}
	return prepare(command, jobs, true)
}

// attachToRanks has each rank record its part of one trace.
func (f *runFlags) attachToRanks(ctx context.Context, state standby.State, job *compat.Job) (int, error) {
	if state.Rank.Ranks < 2 {
		return 0, usagef("the process is no rank of a job, or one wavetap stands by for all its ranks; leave out --all-ranks")
	} else if strings.Contains(job.Directory+job.Name, "%") {
		return 0, usagef("--all-ranks writes one trace; give its name and directory with no placeholders")
	}
	name := cmp.Or(job.Name, filepath.Base(state.Command[0])+time.Now().Format("-20060102-150405"))
	path := cmp.Or(f.tracePath, tracePath(job.Directory, name))
	args := []string{"--output-directory=" + filepath.Dir(path), "--output-file=" + strings.TrimSuffix(filepath.Base(path), arrowout.Suffix)}
	f.flags.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, is := flag.Value.(pflag.SliceValue); is {
			values = list.GetSlice()
		}
		for _, value := range values {
			if !slices.Contains(strings.Fields("all-ranks output-directory output-file trace-path"), flag.Name) {
				args = append(args, "--"+flag.Name+"="+value)
			}
		}
	})
	failures, err := state.AskRanks(ctx, args, f.duration)
	if err == nil && failures != nil {
		err = errors.New(strings.Join(failures[:min(len(failures), 4)], "\n"))
	}
	if err != nil || f.noSummary || job.Quiet() {
		return 0, err
	}
	summary, err := describeAll([][]string{{path}}, func(ctx context.Context, traces []*arrowout.Trace, scratch []string) (string, error) {
		return summaryOf(ctx, traces[0], scratch[0], analysis.Query{})
	})
	fmt.Fprint(os.Stderr, "\n", summary)
	return 0, err
}

// checkStandby refuses the options that only a window can use.
func (f *runFlags) checkStandby() (refused error) {
	allowed := strings.Fields("standby vgpu vgpu-skip vgpu-private-vram vgpu-chaos preload output-directory log-level no-summary")
	f.flags.Visit(func(flag *pflag.Flag) {
		if flag.Name == "keep-last" || flag.Name == "hang-after" {
			refused = usagef("--%s needs a recording, and --standby makes none; leave out one of them", flag.Name)
		} else if !slices.Contains(allowed, flag.Name) {
			refused = cmp.Or(refused, usagef("--standby records nothing; give --%s to `wavetap attach`", flag.Name))
		}
	})
	return refused
}
