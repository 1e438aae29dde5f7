package run

import (
	"cmp"
	_ "embed" // For operationsText.
	"slices"
	"strings"
	"sync"

	"wavetap/core/internal/amd/rocm"
)

//go:embed operations.txt
var operationsText string

// The two sorts of record, which number their kinds differently.
const (
	BufferRecords   = "buffer_records"
	CallbackRecords = "callback_records"
)

// lists holds the lines of operations.txt by their first word. An API that has no number there gets the next.
var lists = sync.OnceValue(func() map[string][]string {
	lists := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(operationsText, "\n ", " ")) {
		if words := strings.Fields(line); words[0] != "#" {
			lists[words[0]] = slices.Clip(words[1:])
		}
	}
	for _, sort := range []string{BufferRecords, CallbackRecords} {
		for _, api := range rocm.Domains {
			if !slices.Contains(lists[sort], api.Kind) {
				lists[sort] = append(lists[sort], api.Kind)
			}
		}
	}
	return lists
})

// Operation is what a record says was done, as rocprofv3 names and numbers it in buffered records.
type Operation struct {
	Domain Domain
	Kind   string // Such as HIP_RUNTIME_API_EXT or MEMORY_COPY.
	KindID int
	Name   string // Such as hipMalloc or MEMORY_COPY_HOST_TO_DEVICE.
	ID     int
}

// Names holds the tables that turn the numbers of kinds and operations into names. A function that
// rocprofiler-sdk does not number gets the next number of its kind.
type Names struct {
	operations map[string][]string // The lists of the kinds to which a function was added.
	known      map[operationKey]*Operation
}

type operationKey struct{ kind, name string }

func newNames() *Names { return &Names{map[string][]string{}, map[operationKey]*Operation{}} }

// Kinds returns the kinds of BufferRecords or CallbackRecords, by number.
func (*Names) Kinds(sort string) []string { return lists()[sort] }

// Operations returns the operations of a kind, by number.
func (n *Names) Operations(kind string) []string {
	kind = strings.TrimSuffix(kind, "_EXT")
	if grown := n.operations[kind]; grown != nil {
		return grown
	}
	return lists()[kind]
}

// kinds gives the domain and rocprofv3's kind for the tables other than api.
// An operation's name is the prefix and the trace's word for it, unless aliases has another.
var kinds = map[string]struct {
	domain       Domain
	kind, prefix string
}{
	"markers":            {Markers, "MARKER_CORE_RANGE_API", ""},
	"MARKER_CONTROL_API": {Markers, "MARKER_CONTROL_API", ""},
	"kernels":            {Dispatches, "KERNEL_DISPATCH", "KERNEL_DISPATCH_"},
	"copies":             {Copies, "MEMORY_COPY", "MEMORY_COPY_"},
	"allocations":        {Allocations, "MEMORY_ALLOCATION", "MEMORY_ALLOCATION_"},
	"scratch":            {Scratch, "SCRATCH_MEMORY", "SCRATCH_MEMORY_"},
}

var aliases = map[operationKey]string{
	{"markers", "MARK"}: "roctxMarkA", {"markers", "PUSH"}: "roctxThreadRangeA",
	{"markers", "START"}:    "roctxProcessRangeA",
	{"scratch", "ALLOCATE"}: "ALLOC", {"scratch", "RECLAIM"}: "ASYNC_RECLAIM",
}

// operation returns the operation that the trace calls word, in a table or a domain of the api table.
// It is nil for a domain that rocprofv3's files have no place for.
func (n *Names) operation(source, word string) *Operation {
	key := operationKey{source, word}
	if op := n.known[key]; op != nil {
		return op
	}
	k, ok := kinds[source]
	if api := slices.IndexFunc(rocm.Domains[:], func(d rocm.DomainInfo) bool { return d.Kind == source }); api >= 0 {
		k.domain, k.kind = DomainOf(rocm.Domain(api)), source
		if slices.Contains(n.Kinds(BufferRecords), source+"_EXT") { // rocprofv3 prefers the kind that has arguments.
			k.kind += "_EXT"
		}
	} else if !ok {
		return nil
	}
	op := &Operation{k.domain, k.kind, slices.Index(n.Kinds(BufferRecords), k.kind), k.prefix + cmp.Or(aliases[key], word), 0}
	list := n.Operations(k.kind)
	op.ID = slices.Index(list, op.Name)
	if op.ID < 0 {
		op.ID, n.operations[strings.TrimSuffix(k.kind, "_EXT")] = len(list), append(list, op.Name)
	}
	n.known[key] = op
	return op
}

// UntracedCall returns an operation of HIP's for a record that stands for a call which the trace lacks.
func (n *Names) UntracedCall() *Operation { return n.operation("HIP_RUNTIME_API", "(untraced call)") }
