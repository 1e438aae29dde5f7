package copyjoin

import (
	"cmp"
	"regexp"
	"slices"
	"sort"
	"strings"
	"sync"

	"wavetap/core/internal/rows/scan"
)

// Other profilers' files, and traces from before `copy_requests`, show a request only as its call.

var (
	copyingCalls = regexp.MustCompile(`^(hip|cuda)(Drv)?Memcpy`)
	captureCalls = regexp.MustCompile(`^(hip|cuda)Stream(Begin|End)Capture`)

	// impliedDirections are matched with a function's name and its hipMemcpyKind. "A" is an array on a device.
	impliedDirections = []struct {
		words     *regexp.Regexp
		direction string
	}{
		{regexp.MustCompile(`Hto[AD]|HostToDevice`), "HOST_TO_DEVICE"},
		{regexp.MustCompile(`[AD]toH|DeviceToHost`), "DEVICE_TO_HOST"},
		{regexp.MustCompile(`[AD]to[AD]|Peer|ArrayToArray|DeviceToDevice`), "DEVICE_TO_DEVICE"},
		{regexp.MustCompile(`HostToHost`), hostToHost},
	}
)

// IsCopy reports whether a call or a kernel of that name stands for a copy.
func IsCopy(name string) bool {
	return strings.HasPrefix(name, copyKernels) || copyingCalls.MatchString(name)
}

// readCopyingCalls returns a request for each call that copies, sorted by launch. It leaves out the calls
// that are known to have done nothing, and those that another copying call made to do its work.
func readCopyingCalls(r *scan.Reader) (all []Copy) {
	directions := map[string]scan.Name{}
	r.ScanCalls(copyingCalls, func(call *scan.Call) {
		words := call.Function + " " + call.Given("kind")
		if _, known := directions[words]; !known {
			directions[words] = impliedDirection(r, words)
		}
		c := Copy{
			Launch: call.Launch, Interval: scan.Between(null, null), Duration: null, Returned: call.End,
			Correlation: call.Correlation, Stream: null, Bytes: call.Bytes(), position: null,
			Name: call.Name, Direction: directions[words], Source: call.Source, batch: strings.Contains(call.Function, "Batch"),
		}
		if c.batch && c.Bytes > 0 { // Its argument `count` is a number of copies.
			c.Bytes = null
		}
		if c.Bytes != 0 && !call.Failed() {
			all = append(all, c)
		}
	})
	slices.SortStableFunc(all, byLaunch)
	outer := Copy{Returned: null}
	return slices.DeleteFunc(all, func(c Copy) bool {
		nested := c.TID != null && c.Returned != null && c.Returned < outer.Returned && outer.launched(c.Launch)
		if !nested {
			outer = c
		}
		return nested
	})
}

func impliedDirection(r *scan.Reader, words string) scan.Name {
	for _, implied := range impliedDirections {
		if implied.words.MatchString(words) {
			return r.Intern(implied.direction)
		}
	}
	return scan.NoName
}

// dropCountedCalls removes the calls whose copies may be counted among the unrequested work: batches that
// had work, calls that were captured into a graph, and calls without work in a process where some work
// cannot be tied to its call.
func dropCountedCalls(r *scan.Reader, calls, unrequested []Copy) []Copy {
	untied := map[int64]bool{}
	for _, work := range unrequested {
		untied[work.Process] = untied[work.Process] || work.Time == null
	}
	captures := sync.OnceValue(func() map[scan.ID][]scan.Interval { return readCaptures(r) })
	return slices.DeleteFunc(calls, func(c Copy) bool {
		switch {
		case c.MadeBy != Unseen:
			return c.batch
		case untied[c.Process]:
			r.Note("The trace does not tie all copies to their calls, so those that the CPU made are left out.")
			return true
		case !strings.Contains(r.Text(c.Name).Value, "Async"):
			return false
		}
		edges := captures()[scan.ID{c.Process, c.TID}]
		later := sort.Search(len(edges), func(i int) bool { return edges[i].Start >= c.Time })
		return later > 0 && edges[later-1].End == scan.Never
	})
}

// readCaptures returns the times at which each thread began and ended the capture of a stream, in order.
// End is scan.Never where a capture began.
func readCaptures(r *scan.Reader) map[scan.ID][]scan.Interval {
	edges := map[scan.ID][]scan.Interval{}
	r.ScanCalls(captureCalls, func(c *scan.Call) {
		thread, edge := scan.ID{c.Process, c.TID}, scan.Between(c.Time, c.Time)
		if strings.Contains(c.Function, "Begin") {
			edge.End = scan.Never
		}
		edges[thread] = append(edges[thread], edge)
	})
	for _, list := range edges {
		slices.SortFunc(list, func(a, b scan.Interval) int { return cmp.Compare(a.Start, b.Start) })
	}
	return edges
}
