// Package copyjoin lists each of a program's copies once. A copy may leave a request (a row of
// `copy_requests`, or else its call), and work: rows of `copies` for the pieces that an engine moved, and
// kernels of HIP's. The work of a request is what its thread launched during its call.
package copyjoin

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

const (
	copyKernels = "__amd_rocclr_copy" // The prefix of the kernels with which HIP copies.
	hostToHost  = "HOST_TO_HOST"
	null        = maybe.Null
)

// The values of Copy.MadeBy.
const (
	Unseen = iota // No work was seen, as when the CPU makes the copy.
	Engine
	Kernel
	Call // The copy lasted from the start of its call to the end.
)

// A Copy is one copy. Before the join, it is one request or one piece of work.
type Copy struct {
	scan.Launch
	scan.Interval
	Duration, Returned, Correlation, Stream, Bytes int64
	position                                       int64 // Among the copies of its call.

	Name, Direction, Source scan.Name
	MadeBy                  uint8
	deferred                bool                            // A thread of HIP's submits its work.
	batch                   bool                            // It is a call that asked for an unknown number of copies.
	inferred                struct{ direction, bytes bool } // The request lacks these, so they come from its work.
	Ranges                  []scan.Name                     // Read only on request.
}

// HasRequests reports whether the trace records what each call asked to copy.
func HasRequests(r *scan.Reader) bool {
	return r.Trace.Traced("copy_requests") || r.Has("copy_requests")
}

// Listed returns the copies of Read by process and time of launch.
func Listed(r *scan.Reader, withRanges bool) []Copy {
	all := Read(r, withRanges)
	slices.SortStableFunc(all, func(a, b Copy) int { return cmp.Or(cmp.Compare(a.Process, b.Process), cmp.Compare(a.Time, b.Time)) })
	return all
}

// Read returns the copies of the query's processes that start in its window.
func Read(r *scan.Reader, withRanges bool) (all []Copy) {
	r.IgnoringWindow(func() { all = join(r, withRanges) }) // A copy's request and pieces may lie on both sides of an edge.
	if !r.Windowed() {
		return all
	}
	return slices.DeleteFunc(all, func(c Copy) bool { return !r.StartsIn(r.Window(c.Process), c.Start, c.Time) })
}

func join(r *scan.Reader, withRanges bool) []Copy {
	var requests []Copy
	if HasRequests(r) {
		requests = readRequests(r, withRanges)
	} else {
		requests = readCopyingCalls(r)
	}
	var unrequested []Copy
	shared := map[int][]Copy{} // The work of each call that has several requests, by the last of those.
	scanWork(r, withRanges, func(work *Copy) {
		last := sort.Search(len(requests), func(i int) bool { return requests[i].Compare(work.Launch) > 0 }) - 1
		switch {
		case last < 0 || !requests[last].launched(work.Launch):
			unrequested = append(unrequested, *work)
		case requests[last].batch: // Each piece of work is a copy of its own, and replaces the call.
			requests[last].MadeBy = work.MadeBy
			work.Name = requests[last].Name
			unrequested = append(unrequested, *work)
		case last > 0 && requests[last-1].Launch == requests[last].Launch:
			shared[last] = append(shared[last], *work)
		default:
			requests[last].addWork(r, work)
		}
	})
	for last, work := range shared {
		var ofCall []*Copy
		for i := last; i >= 0 && requests[i].Launch == requests[last].Launch; i-- {
			ofCall = append(ofCall, &requests[i])
		}
		slices.Reverse(ofCall)
		divide(r, ofCall, work)
	}
	if !HasRequests(r) {
		requests = dropCountedCalls(r, requests, unrequested)
	}
	return append(requests, divideDeferred(r, requests, unrequested)...)
}

func byLaunch(a, b Copy) int { return a.Compare(b.Launch) }

// launched reports whether the request's call made a launch, which must not be earlier than the request.
func (c *Copy) launched(l scan.Launch) bool {
	return c.Process == l.Process && c.TID == l.TID && (l.Time <= c.Returned || c.Returned == null)
}

// commonColumns returns a function that makes a Copy of the columns that requests, kernels and copies share.
func commonColumns(r *scan.Reader, b *scan.Batch, withRanges bool) func(row int) Copy {
	launches, correlation, stream, source := r.LaunchesForRanges(b), b.Ints("correlation_id"), b.Ints("stream"), b.Names("source")
	var ranges func(int) []scan.Name
	if withRanges {
		ranges = b.Lists("range")
	}
	var last []scan.Name
	return func(row int) Copy {
		if withRanges && !slices.Equal(last, ranges(row)) {
			last = slices.Clone(ranges(row))
		}
		return Copy{
			Launch: launches(row), Interval: scan.Between(null, null), Duration: null, Returned: null, Bytes: null,
			position: null, Correlation: correlation[row], Stream: stream[row], Source: source[row], Ranges: last,
		}
	}
}

// readRequests returns the rows of `copy_requests`, sorted by launch.
func readRequests(r *scan.Reader, withRanges bool) []Copy {
	blocking, count := r.Intern("hsa_memory_copy"), 0
	r.Scan("copy_requests", func(b *scan.Batch) { count += len(b.Rows) })
	// Growing the slice would take three times the memory. The spare room is for work without a request.
	all := make([]Copy, 0, count+count/8)
	r.Scan("copy_requests", func(b *scan.Batch) {
		common, end, deferred := commonColumns(r, b, withRanges), b.Ints("end"), b.Ints("deferred")
		names, direction, bytes, position := b.Names("name"), b.Names("direction"), b.Ints("bytes"), b.Ints("position")
		for _, row := range b.Rows {
			c := common(row)
			c.Returned, c.deferred = end[row], deferred[row] == 1
			c.Name, c.Direction, c.Bytes, c.position = names[row], direction[row], bytes[row], position[row]
			if c.Name == blocking { // Unlike HIP's calls, it waits for nothing but its copy.
				c.MadeBy, c.Interval, c.Duration = Call, scan.Between(c.Time, c.Returned), c.Returned-c.Time
			}
			all = append(all, c)
		}
	})
	slices.SortStableFunc(all, byLaunch)
	return all
}

// scanWork visits the rows of `copies`, and then HIP's copy kernels.
func scanWork(r *scan.Reader, withRanges bool, visit func(*Copy)) {
	var work Copy
	each := func(b *scan.Batch, describe func(row int)) {
		common, start, end, duration := commonColumns(r, b, withRanges), b.Ints("start"), b.Ints("end"), b.Ints("duration")
		for _, row := range b.Rows {
			work = common(row)
			work.Interval, work.Duration = scan.Between(start[row], end[row]), duration[row]
			describe(row)
			visit(&work)
		}
	}
	r.Scan("copies", func(b *scan.Batch) {
		direction, bytes := b.Names("direction"), b.Ints("bytes")
		each(b, func(row int) { work.MadeBy, work.Direction, work.Bytes = Engine, direction[row], bytes[row] })
	})
	r.Scan("kernels", func(b *scan.Batch) {
		names := b.Names("name")
		b.Keep(func(row int) bool { return strings.HasPrefix(r.Text(names[row]).Value, copyKernels) })
		if len(b.Rows) > 0 {
			each(b, func(row int) { work.MadeBy, work.Name = Kernel, names[row] })
		}
	})
}

// addWork adds a piece of work to its request. HIP stages a large copy in several pieces, and a copy
// between two GPUs may go through the host.
func (c *Copy) addWork(r *scan.Reader, work *Copy) {
	if c.MadeBy == Unseen {
		c.MadeBy, c.Interval, c.Duration = work.MadeBy, work.Interval, work.Duration
		c.inferred.direction, c.inferred.bytes = c.Direction == scan.NoName, c.Bytes == null
		c.Direction = cmp.Or(c.Direction, work.Direction)
		c.Source, c.Stream = cmp.Or(c.Source, work.Source), max(c.Stream, work.Stream)
		if c.inferred.bytes {
			c.Bytes = work.Bytes
		}
		if c.Ranges == nil {
			c.Ranges = work.Ranges
		}
		return
	}
	c.MadeBy = min(c.MadeBy, work.MadeBy)
	if c.Duration == null || work.Duration == null {
		c.Interval, c.Duration = scan.Between(null, null), null
	} else {
		c.Interval, c.Duration = c.Widened(work.Interval), c.Duration+work.Duration
	}
	if c.inferred.bytes && c.Bytes != null && work.Bytes != null && work.Direction == c.Direction {
		c.Bytes += work.Bytes
	} else if c.inferred.bytes {
		c.Bytes = null
	}
	if !c.inferred.direction || work.Direction == scan.NoName || work.Direction == c.Direction {
		return
	}
	// A piece within the host only stages the data. Otherwise one piece left a GPU, and one entered another.
	if staging := r.Intern(hostToHost); c.Direction == scan.NoName || c.Direction == staging {
		c.Direction = work.Direction
	} else if work.Direction != staging {
		c.Direction = r.Intern("DEVICE_TO_DEVICE")
	}
}
