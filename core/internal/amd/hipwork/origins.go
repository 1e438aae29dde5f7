package hipwork

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"wavetap/core/internal/protocol/graph"
	"wavetap/core/internal/protocol/wire"
	"wavetap/core/internal/rows/rangenames"
)

// origins makes the origins of one graph's nodes. Nodes that come from the same place share one.
type origins struct {
	before uint64 // The id of the last range that was pushed before the graph was begun.
	byText map[string]*graph.Origin
}

func (o *origins) begin(c call) { o.before = c.followed.Caller.LastRange }

// of returns the origin of the node that a call adds.
func (o *origins) of(c call) *graph.Origin {
	caller := &c.followed.Caller
	origin := &graph.Origin{Known: true, Operator: Text(caller.Operator), OperatorID: caller.OperatorID, Generation: caller.Generation}
	open := unsafe.Slice((*wire.NamedRange)(unsafe.Pointer(caller.Ranges)), caller.Depth)
	if rangenames.Cut(len(open)) {
		open = slices.Concat(open[:rangenames.AtEachEnd], open[len(open)-rangenames.AtEachEnd:])
	}
	outside := 0
	for _, r := range open {
		origin.Range = append(origin.Range, Text(r.Name))
		if r.ID <= o.before {
			outside++
		}
	}
	origin.Inside = origin.Range[outside:]
	if caller.File != 0 {
		origin.Line = Text(caller.File) + ":" + strconv.FormatInt(caller.Line, 10)
	}
	text := strings.Join(append([]string{fmt.Sprint(outside, origin.OperatorID, origin.Generation), origin.Line, origin.Operator}, origin.Range...), "\x00")
	if o.byText == nil {
		o.byText = map[string]*graph.Origin{}
	}
	if o.byText[text] == nil {
		o.byText[text] = origin
	}
	return o.byText[text]
}

// Text returns the C string at an address outside Go's heap, or "" for 0.
func Text(address uintptr) string { return unix.BytePtrToString((*byte)(unsafe.Pointer(address))) }
