package build

import "fmt"

// A Limit bounds a list that stays in memory while a file is read. Records need none, because they spill to disk.
type Limit struct {
	most int
	what string
}

// The limits, which the manual also states.
var (
	processes          = &Limit{100_000, "processes"}
	pendingProcesses   = &Limit{10_000, "processes in one database or set of CSV files"}
	Agents             = &Limit{1_000, "agents in a process"}
	namedAgents        = &Limit{1_000, "agents in a process's records"}
	Properties         = &Limit{1_000, "properties of an agent"}
	Symbols            = &Limit{1_000_000, "kernel symbols in a process"}
	codeObjects        = &Limit{1_000_000, "code objects in a process"}
	hostFunctions      = &Limit{1_000_000, "host functions in a process"}
	counterNames       = &Limit{100_000, "counters in a process"}
	counterDefinitions = &Limit{1_000_000, "definitions of counters in a process"}
	Dimensions         = &Limit{100, "dimensions of a counter"}
	Terms              = &Limit{1_000_000, "values in one record of counters"}
	threadIDs          = &Limit{1_000_000, "threads in a process"}
	Streams            = &Limit{1_000_000, "streams in a process"}
	communicators      = &Limit{1_000_000, "communicators in a process"}
	wordCount          = &Limit{1<<31 - 1, "names and shapes of operators in a process"}
	OpenRanges         = &Limit{1_000_000, "ranges that are open at once"}
	wideIDs            = &Limit{1_000_000, "queues in a process"}
	functionNames      = &Limit{1<<15 - 1, "functions in a process"} // The column's dictionary has 16-bit indices.
	Names              = &Limit{100_000, "names of kinds and operations in a process"}
	Words              = &Limit{1_000_000, "words in a command"}
	callArguments      = &Limit{1_000, "arguments of a call"}
	liveAllocations    = &Limit{10_000_000, "allocations that are live at once"}
	instructions       = &Limit{5_000_000, "executed instructions in the listings of a process"}
)

const (
	keptMiB    = 2048 // The memory that the lists of all unflushed processes may take together.
	entryBytes = 256  // Roughly what an entry of a list takes, apart from its text.
)

// A limitError is the panic that stops a reader at once when its file exceeds a limit.
type limitError struct{ error }

// Limited calls a function that uses a builder, and returns an error if the file exceeded a limit.
func Limited(use func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case limitError:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	return use()
}

// Exceed ends the import of a file that has too much of something. It panics, so call it within Limited.
func Exceed(most int, what string) {
	panic(limitError{fmt.Errorf("it has more than the limit of %d %s; check that it is as the profiler wrote it, "+
		"or profile a smaller part of the job", most, what)})
}

// Check ends the import if a list of this length exceeds the limit.
func (l *Limit) Check(length int) {
	if length > l.most {
		Exceed(l.most, l.what)
	}
}

// Keep accounts for an entry, with its texts, that stays in memory until Flush.
func (b *Builder) Keep(texts ...string) {
	b.kept += entryBytes
	for _, text := range texts {
		b.kept += len(text)
	}
	if b.kept > keptMiB<<20 {
		Exceed(keptMiB, "MiB of names and definitions")
	}
}

// Keep is like Builder.Keep, and also counts the entry against one of the process's limits.
func (p *Process) Keep(l *Limit, texts ...string) {
	p.lengths[l]++
	l.Check(p.lengths[l])
	p.b.Keep(texts...)
}
