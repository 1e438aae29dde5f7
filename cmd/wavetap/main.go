// Command wavetap profiles programs on AMD GPUs.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"wavetap/core/compat"
	"wavetap/core/doctor"
	"wavetap/core/record"
	"wavetap/core/record/child"
)

// version is set by the build.
var version = "unknown"

// A subcommand declares its flags, and returns what runs once they are parsed.
type subcommand struct {
	name, operands, purpose, example string
	declare                          func(*pflag.FlagSet) action
}

// An action returns the exit status, unless it fails.
type action func(operands []string) (int, error)

const runExample = "wavetap run --vgpu gfx90a -o first -- ./app"

var subcommands = []subcommand{
	{"run", "-- COMMAND...", "Profile a command and its descendants, and exit with its status", runExample, declareRun},
	{"attach", "PID", "Record a window of a program that stands by, and leave it running", "wavetap attach 4242 --for 2s -o slow", declareAttach},
	{"snapshot", "PID", "Copy what a flight recorder has kept so far", "wavetap snapshot 4242 -o now", declareSnapshot},
	{"status", "[PID]", "List the programs that stand by or are watched, or say where one of them is", "wavetap status", declareStatus},
	{"instrument", "-- COMMAND...", "Time a program's functions, by probes in a new file or at launch",
		"wavetap instrument -i 100 -o app.inst -- ./app", declareInstrument},
	{"show", "TRACE...", "Print the summary of a trace, or answer a question about it", "wavetap show first.wavetap --gaps", declareShow},
	{"explain", "TRACE...", "Say why a program is slow, and what to try", "wavetap explain first.wavetap", declareExplain},
	{"diff", "BEFORE AFTER", "Say what appeared, vanished or changed between two traces", diffExample, declareDiff},
	{"export", "TRACE", "Convert a trace for another tool", "wavetap export att-output -f att-ui -d viewer", declareExport},
	{"import", "SOURCE...", "Keep another profiler's files, or several runs of a program, as one trace", "wavetap import 908_results.json", declareImport},
	{"counters", "[PATTERN]", "List the hardware counters", "wavetap counters --target gfx942 lds", declareListing},
	{"vgpu", "-- COMMAND...", "Run a command, unprofiled, on the virtual GPU",
		"wavetap vgpu --target gfx90a:2 -- ./app", declareVGPU},
	{"doctor", "[COMMAND]", "Say what works on this machine, or with a command's Python, and how to fix the rest", "wavetap doctor", declareDoctor},
	{"completion", "SHELL", "Print the completion script for bash, zsh or fish", "source <(wavetap completion bash)", declareCompletion},
}

// usage marks an error as a mistake on the command line.
func usage(err error) error { return record.OptionError{Cause: err} }

func usagef(format string, args ...any) error { return usage(fmt.Errorf(format, args...)) }

func main() {
	findCaller()
	status, err := dispatch(os.Args[1:])
	if err != nil {
		status = failureStatus(err)
		message := strings.ReplaceAll(err.Error(), "\n", "; ")
		if !python.report("failed", status, message) && !errors.Is(err, context.Canceled) {
			printError(message)
		}
	}
	child.Exit(status)
}

func failureStatus(err error) int {
	switch {
	case errors.As(err, new(record.OptionError)):
		return 2
	case errors.Is(err, context.Canceled):
		return 128 + int(syscall.SIGINT)
	}
	return child.FailureStatus(err)
}

func printError(words ...any) {
	if text := fmt.Sprintln(words...); python.waits() {
		fmt.Fprintln(python.socket, "print", strings.ReplaceAll(text, "\n", " "))
	} else {
		fmt.Fprint(os.Stderr, "wavetap: ", text)
	}
}

// libraries returns the directory of this program, which holds the probe and the other libraries too.
func libraries() string {
	program, _ := os.Executable() // Without /proc, the libraries are not found.
	return filepath.Dir(program)
}

func printVersion() (int, error) {
	_, err := fmt.Println("wavetap", version)
	return 0, err
}

func dispatch(args []string) (int, error) {
	if hip := os.Getenv(doctor.TrialVariable); hip != "" {
		return 0, doctor.Workload(hip)
	}
	if len(args) == 0 {
		printOverview(os.Stderr)
		return 2, nil
	}
	if len(args) == 2 && args[0] == "help" && args[1] != "view" {
		args = []string{args[1], "--help"}
	}
	switch args[0] {
	case "-h", "--help", "help":
		printOverview(os.Stdout)
		return 0, nil
	case "--version":
		return printVersion()
	case "--libraries":
		_, err := fmt.Println(libraries())
		return 0, err
	}
	for _, c := range subcommands {
		if c.name == args[0] {
			return c.run(args[1:])
		}
	}
	return 0, usagef("unknown command %q; see `wavetap --help`", args[0])
}

func (c subcommand) run(args []string) (int, error) {
	flags := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() {
		fmt.Printf("%s.\n\nUsage:   wavetap %s [options] %s\nExample: %s\n", c.purpose, c.name, c.operands, c.example)
		if flags.HasFlags() {
			fmt.Print("\nOptions:\n", flags.FlagUsages())
		}
	}
	flags.SetOutput(io.Discard)
	takesCommand := strings.Contains(c.operands, "COMMAND")
	flags.SetInterspersed(!takesCommand) // What follows a command is the command's.
	act := c.declare(flags)
	if c.name == "instrument" {
		args = compat.RespellInstrument(flags, args)
	}
	switch err := flags.Parse(compat.Regroup(flags, args, takesCommand)); {
	case errors.Is(err, pflag.ErrHelp):
		return 0, nil
	case err != nil:
		return 0, usagef("%w; see `wavetap %s --help`", err, c.name)
	case flags.NArg() > len(strings.Fields(c.operands)) && !takesCommand && !strings.HasSuffix(c.operands, "..."):
		return 0, usagef("%q is one operand too many; see `wavetap %s --help`", flags.Arg(flags.NArg()-1), c.name)
	case flags.NArg() == 0 && !strings.HasPrefix(c.operands, "[") && c.name != "run": // run -L needs no command.
		return 0, usagef("%s needs %s, as in `%s`", c.name, strings.Trim(c.operands, "-. "), c.example)
	}
	return act(flags.Args())
}

func printOverview(w io.Writer) {
	fmt.Fprint(w, "wavetap profiles programs on AMD GPUs.\n\nUsage: wavetap COMMAND [options]\n\n")
	for _, c := range subcommands {
		fmt.Fprintf(w, "  %-10s %s\n", c.name, c.purpose)
	}
	// pybind/command.c, which starts this program, gives view to Python.
	fmt.Fprintf(w, "  %-10s %s\n", "view", "Draw a trace in one HTML file, and open it in a browser")
	fmt.Fprint(w, "\n`wavetap COMMAND --help` gives a command's options, and `wavetap --version` the version.\n")
}
