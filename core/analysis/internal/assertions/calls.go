package assertions

import (
	"cmp"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"wavetap/core/internal/rows/copyjoin"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

var (
	// HIP documents that freeing memory synchronizes the device. The Async variants of these do not wait.
	waiting    = regexp.MustCompile(`^(hip|cuda)(\w*Synchronize|(Drv)?Memcpy|Free|HostFree)`)
	allocating = regexp.MustCompile(`^(hip|cuda)(Malloc|ExtMalloc|HostMalloc|HostAlloc|MemAlloc|MemCreate|(Mipmapped)?Array(3D)?Create)`)
	freeing    = regexp.MustCompile(`^(hip|cuda)(Free|HostFree|MemRelease|(Mipmapped)?ArrayDestroy)`)

	// These find the address in a call's first argument: the one that it was given, or the one that it stored.
	givenAddress  = regexp.MustCompile(`^(0x[0-9a-f]+)`)
	storedAddress = regexp.MustCompile(` -> (0x[0-9a-f]+)`)
)

type call struct {
	kind
	scan.Launch
	end, id, address, bytes int64
	frees                   bool
	opaque                  bool      // The trace does not show what the call allocated or freed.
	caused                  maybe.Int // When the latest row of `allocations` that the call caused began.
}

func (t *tally) addCalls(calls []*call) {
	operatorAt := t.OperatorsAt()
	for _, c := range calls {
		c.operator = operatorAt(c.Launch)
		if c.opaque {
			c.detail = t.Intern("opaque")
		}
		t.add(c.kind, c.bytes)
	}
}

// readCalls returns the calls of some functions in some ranges, without those that are known to have done nothing.
func readCalls(r *scan.Reader, functions, address *regexp.Regexp, within *scan.Ranges) (calls []*call) {
	r.ScanCalls(functions, func(c *scan.Call) {
		inside, known := within.Contain(c.Launch)
		if known && !inside || c.Failed() || c.Bytes() == 0 || strings.Contains(c.Function, "Free") && c.Given("ptr") == "0x0" {
			return
		}
		one := &call{
			kind: kind{name: c.Name, source: c.Source, sure: known}, Launch: c.Launch,
			end: c.End, id: c.Correlation, address: maybe.Null, bytes: c.Bytes(), frees: functions == freeing,
		}
		if len(c.Arguments) > 0 {
			if found := address.FindStringSubmatch(c.Arguments[0].Value); found != nil {
				value, _ := strconv.ParseUint(found[1], 0, 64)
				one.address = int64(value)
			}
		}
		calls = append(calls, one)
	})
	return calls
}

// callers returns a function from a correlation id to whichever of the calls caused it, or nil. If rocprofv3
// traces HSA too, the id is that of an HSA call with no parent, so the call around that one is found by time.
func callers(r *scan.Reader, calls []*call) func(process, id int64) *call {
	byID := map[scan.ID]*call{}
	for _, c := range calls {
		byID[scan.ID{c.Process, c.id}] = c
	}
	sorted := slices.SortedFunc(slices.Values(calls), func(a, b *call) int { return a.Compare(b.Launch) })
	return func(process, id int64) *call {
		if c := byID[scan.ID{process, id}]; c != nil || id == maybe.Null {
			return c
		}
		inner, found := r.Call(process, id)
		i := sort.Search(len(sorted), func(i int) bool { return sorted[i].Compare(inner) > 0 }) - 1
		if found && i >= 0 && sorted[i].Process == process && sorted[i].TID == inner.TID &&
			inner.Time <= scan.UntilEnd(0, sorted[i].end).End {
			return sorted[i]
		}
		return nil
	}
}

// waitingCalls gives a call that copies the ranges of its copy, because `api` has none.
func waitingCalls(r *scan.Reader) []*call {
	calls := readCalls(r, waiting, givenAddress, r.Within)
	calls = slices.DeleteFunc(calls, func(c *call) bool { return strings.Contains(r.Text(c.name).Value, "Async") })
	if len(calls) == 0 {
		return nil
	}
	callerOf := callers(r, calls)
	var copies []copyjoin.Copy
	r.IgnoringWindow(func() { copies = copyjoin.Listed(r, true) })
	for _, copied := range copies {
		if c := callerOf(copied.Process, copied.Correlation); c != nil && c.inRange == scan.NoName {
			c.source, c.inRange = cmp.Or(c.source, copied.Source), innermost(copied.Ranges)
		}
	}
	return calls
}

// leaks returns the calls in the query's ranges whose memory was not freed by the end of the trace, and the
// opaque calls that could change that verdict. The runtime's own blocks are not the program's.
func leaks(r *scan.Reader) (rows []*call) {
	var frees []*call
	r.IgnoringWindow(func() { frees = readCalls(r, freeing, givenAddress, nil) })
	allocations := readCalls(r, allocating, storedAddress, r.Within)
	callerOf := callers(r, slices.Concat(allocations, frees))
	lastFreed := map[scan.ID]maybe.Int{} // By address.
	free := func(block scan.ID, time int64) {
		lastFreed[block] = maybe.Of(max(maybe.OrNull(lastFreed[block]), time))
	}
	type block struct{ address, bytes maybe.Int }
	allocated := map[*call]block{}
	r.Lookup("allocations", func(b *scan.Batch) {
		process, id, operation := b.Ints("process"), b.Ints("correlation_id"), b.Names("operation")
		address, bytes, start := b.Ints("address"), b.Ints("bytes"), b.Ints("start")
		for _, row := range b.Rows {
			c, isFree := callerOf(process[row], id[row]), strings.Contains(r.Text(operation[row]).Value, "FREE")
			if isFree && (c == nil || c.frees) { // HIP may free a block later than it is told to, in another call.
				free(scan.ID{process[row], address[row]}, start[row])
			}
			// A call that starts the runtime first allocates for that, so its latest block is the program's.
			if c != nil && (c.frees || !isFree) && start[row] > maybe.OrNull(c.caused) {
				c.caused, allocated[c] = maybe.Of(start[row]), block{maybe.Of(address[row]), maybe.Of(bytes[row])}
			}
		}
	})
	for _, c := range frees {
		free(scan.ID{c.Process, c.address}, c.Time)
	}
	for _, c := range allocations {
		// An Async call's block belongs to a pool, which keeps it and hands it out again.
		if c.address == maybe.Null && !strings.HasSuffix(r.Text(c.name).Value, "Async") {
			c.address = maybe.OrNull(allocated[c].address)
		}
		c.bytes, c.opaque = maybe.OrNull(cmp.Or(maybe.Of(c.bytes), allocated[c].bytes)), c.address == maybe.Null
		if c.opaque || !c.sure || maybe.OrNull(lastFreed[scan.ID{c.Process, c.address}]) < c.Time {
			rows = append(rows, c)
		}
	}
	leaked := slices.ContainsFunc(rows, func(c *call) bool { return c.sure && !c.opaque })
	for _, c := range frees {
		c.opaque = c.address == maybe.Null && !c.caused.Valid
		if leaked && c.opaque {
			rows = append(rows, c)
		}
	}
	return rows
}
