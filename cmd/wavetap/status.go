package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/pflag"

	"wavetap/arrowout"
	"wavetap/core/load"
	"wavetap/core/record"
	"wavetap/core/record/child"
	"wavetap/core/record/standby"
	"wavetap/core/report"
)

func declareStatus(*pflag.FlagSet) action {
	return func(operands []string) (int, error) {
		if len(operands) == 0 {
			return 0, listTrees()
		}
		tree, state, err := findTree(operands[0])
		if err != nil {
			return 0, err
		}
		name := state.Trace
		if state.Trace == "" {
			name = "of a short window of process " + operands[0]
			scratch := load.Scratch()
			defer os.RemoveAll(scratch)
			if state.Trace, err = glance(tree, state, scratch); err != nil {
				return 0, err
			}
		}
		return 0, printFrom([][]string{{state.Trace}}, func(ctx context.Context, traces []*arrowout.Trace, _ []string) (string, error) {
			traces[0].Name = name
			return report.Hangs(ctx, traces[0])
		})
	}
}

func listTrees() error {
	trees, err := standby.List()
	if err != nil {
		return err
	}
	table, listed := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), 0
	for _, t := range trees {
		if !t.Allowed() {
			continue
		}
		state, err := t.State()
		doing, members := "standing by", []string{}
		switch {
		case err != nil:
			doing = "not answering"
		case state.Trace != "":
			doing = "recording"
		case t.Attached():
			doing = "in a window"
		}
		for _, p := range t.Members {
			members = append(members, fmt.Sprint(p.PID))
		}
		if listed++; listed == 1 {
			fmt.Fprintln(table, "pid\tstate\tready\tcommand")
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", t.Head().PID, doing, cmp.Or(strings.Join(members, ","), "-"), report.Command(state.Command))
	}
	if listed == 0 {
		fmt.Println("Nothing of yours stands by. Start a program with `wavetap run --standby -- COMMAND`.")
	}
	return table.Flush()
}

// glance takes a short window with samples, and returns the path of its trace.
func glance(tree standby.Tree, state standby.State, directory string) (string, error) {
	path := filepath.Join(directory, fmt.Sprint(tree.Head().PID, arrowout.Suffix))
	plan, err := record.Prepare(state.Command, record.Options{Path: path, Lines: true, Host: record.Host{SampleHz: 50}})
	if err != nil {
		return "", err
	}
	ctx, stop := child.Interruptible()
	defer stop()
	_, err = plan.Attach(ctx, tree, state.Env, 300*time.Millisecond)
	return path, err
}

func declareSnapshot(flags *pflag.FlagSet) action {
	directory := flags.StringP("output-directory", "d", ".", "write into `DIR`")
	name := flags.StringP("output-file", "o", "", "call the trace `NAME`.wavetap (default after the command and the time)")
	overwrite := flags.Bool("overwrite", false, "replace a trace of that name")
	return func(operands []string) (int, error) {
		_, state, err := findTree(operands[0])
		if err != nil {
			return 0, err
		} else if state.Trace == "" {
			return 0, fmt.Errorf("process %s stands by, and has recorded nothing; use `wavetap attach %[1]s`, or start it with --keep-last", operands[0])
		}
		path := tracePath(*directory, cmp.Or(*name, filepath.Base(state.Command[0])+time.Now().Format("-20060102-150405")))
		if absolute, _ := filepath.Abs(path); absolute == state.Trace {
			return 0, usagef("%s is the trace that is being recorded; choose another name", path)
		}
		ctx, stop := child.Interruptible()
		defer stop()
		if err = arrowout.Snapshot(ctx, state.Trace, path, *overwrite); err == nil {
			_, err = fmt.Println(path)
		}
		return 0, err
	}
}
