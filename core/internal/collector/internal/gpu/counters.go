package gpu

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/counters/counter"
	"wavetap/core/counters/pmc"
	"wavetap/core/internal/protocol/wire"
)

// counters evaluates the hardware counters of a process's dispatches.
type counters struct {
	base
	groups   map[uint32][]*pmc.Group // By agent.
	readings map[uint64][]reading    // By dispatch, until it finishes.
	fault    string                  // Why the agent cannot count, if it has reported a reason.
}

// reading holds the raw values that have arrived so far, of one group that a dispatch collects.
type reading struct {
	number      uint64 // From 1.
	notReplayed string // Why the dispatch was not run for this group, if the agent has said so.
	group       *pmc.Group
	values      map[counter.Event]counter.Vector
}

// define writes the definitions of the counters that a GPU collects in this pass.
func (cs *counters) define(r *wire.Agent) {
	if cs.Pass.Counters == nil {
		return
	}
	cs.groups[r.ID] = cs.Pass.Counters.Groups(r.Node)
	var defined []string
	for _, g := range cs.groups[r.ID] {
		for _, c := range g.Counters {
			if slices.Contains(defined, c.Name) {
				continue
			}
			defined = append(defined, c.Name)
			size := func(d int) arrowout.Maybe[int16] { return arrowout.NonZero(int16(c.Shape[d])) }
			row := arrowout.CounterDefinition{
				Process: cs.ID, Agent: int32(r.ID), Counter: c.Name, Description: c.Description,
				Expression: arrowout.NonZero(c.Expression), XCCs: size(counter.XCC), AIDs: size(counter.AID),
				ShaderEngines: size(counter.ShaderEngine), ShaderArrays: size(counter.ShaderArray),
				WGPs: size(counter.WGP), Instances: size(counter.Instance),
			}
			if e := c.Hardware; e != nil {
				row.Block, row.Event = arrowout.Some(e.Block), arrowout.Some(int32(e.ID))
			}
			arrowout.Add(cs.Out, row)
		}
	}
}

func (cs *counters) expect(r *wire.Dispatch) {
	for i, group := range cs.groups[r.Agent] {
		if number := uint64(i + 1); number == r.Group || cs.Pass.Counters.Replay {
			cs.Seen.Counted = true
			cs.readings[r.ID] = append(cs.readings[r.ID], reading{number: number, group: group, values: map[counter.Event]counter.Vector{}})
		}
	}
}

// notReplayed counts one loss for the dispatch, however many values it lacks.
func (cs *counters) notReplayed(r *wire.NotReplayed, cause string) {
	readings, reason := cs.readings[r.ID], "dispatch not replayed: "+cause+"; use --replay-mode application"
	for i := 1; i < len(readings); i++ {
		readings[i].notReplayed = reason
	}
	cs.Lose(wire.KindCounters, 1, reason)
}

func (cs *counters) event(r *wire.Counters, samples string) {
	readings := cs.readings[r.ID]
	which := slices.IndexFunc(readings, func(read reading) bool { return read.number == uint64(r.Group) })
	if which < 0 || int(r.Event) >= len(readings[which].group.Events) {
		return
	}
	read := &readings[which]
	e := read.group.Events[r.Event]
	if len(samples) != 8*e.Shape.Len() {
		return
	}
	values := make([]float64, e.Shape.Len())
	for i := range values {
		values[i] = counter.ValueOf(binary.LittleEndian.Uint64([]byte(samples[8*i : 8*i+8])))
	}
	read.values[e.Event] = counter.Vector{Shape: e.Shape, Values: values}
}

// write writes the counters of a dispatch whose row has just been written.
func (cs *counters) write(k *arrowout.Kernel, skipped bool) {
	readings := cs.readings[uint64(k.Dispatch)]
	if readings == nil {
		return
	}
	delete(cs.readings, uint64(k.Dispatch))
	cs.noteSharing(k)
	for i := range readings {
		cs.writeGroup(k, &readings[i], skipped)
	}
}

func (cs *counters) writeGroup(k *arrowout.Kernel, read *reading, skipped bool) {
	for i := range read.group.Counters {
		c := &read.group.Counters[i]
		row := arrowout.Counter{Process: cs.ID, Dispatch: k.Dispatch, Launch: k.Launch, Name: k.Name, Counter: c.Name}
		if result, reason := cs.evaluate(c, read, skipped); reason != "" {
			row.Reason = arrowout.Some(reason)
			if reason != read.notReplayed {
				cs.Lose(wire.KindCounters, 1, reason)
			}
		} else {
			row.Value = arrowout.Some(cs.writeInstances(&row, result))
		}
		arrowout.Add(cs.Out, row)
	}
}

// countingSpan is the process that last counted on a GPU, and the time span of its unbroken run of dispatches there.
type countingSpan struct{ process, start, end int64 }

// noteSharing warns if processes count on one GPU at the same time. Each serialises only its own dispatches.
func (cs *counters) noteSharing(k *arrowout.Kernel) {
	if !k.End.Valid {
		return
	}
	node := cs.nodes[k.Agent]
	span := cs.machine.counting[node]
	if span.process != cs.ID {
		if k.Start.Value < span.end && k.End.Value > span.start {
			cs.Out.Note(fmt.Sprintf("several processes counted on the GPU of node %d at the same time, which spoils the values of "+
				"dispatches that overlap; give each process a GPU of its own, or run them one after another", node))
		}
		span = countingSpan{process: cs.ID, start: k.Start.Value}
	}
	span.end = k.End.Value
	cs.machine.counting[node] = span
}

// evaluate returns a counter's values, or the reason why it has none. skipped is true if the virtual GPU skipped the
// kernel.
func (cs *counters) evaluate(c *pmc.Counter, read *reading, skipped bool) (_ counter.Vector, reason string) {
	if c.Unreadable != "" {
		return counter.Vector{}, c.Unreadable
	}
	for _, e := range c.Events {
		if _, came := read.values[e]; !came {
			return counter.Vector{}, cmp.Or(read.notReplayed, cs.fault,
				"not read: the dispatch ran as its process or queue was ending, or the buffer dropped its values")
		}
		if reason := cs.machine.virtual.unmodelled(read.group, c.Name, e, skipped); reason != "" {
			return counter.Vector{}, reason
		}
	}
	result, err := c.Evaluate(func(e counter.Event) counter.Vector { return read.values[e] })
	if err != nil {
		return counter.Vector{}, err.Error()
	}
	if !slices.ContainsFunc(result.Values, func(v float64) bool { return !math.IsNaN(v) }) {
		return counter.Vector{}, "it selects only WGPs that the factory turned off on this GPU"
	}
	return result, ""
}

// writeInstances writes a row for each of a counter's values, and returns their sum.
func (cs *counters) writeInstances(of *arrowout.Counter, v counter.Vector) (sum float64) {
	for i, value := range v.Values {
		where := v.Shape.Coordinates(i)
		at := func(d int) arrowout.Maybe[int16] { return arrowout.Unless(v.Shape[d] == 0, int16(where[d])) }
		row := arrowout.CounterInstance{
			Process: cs.ID, Dispatch: of.Dispatch, Counter: of.Counter, XCC: at(counter.XCC), AID: at(counter.AID),
			ShaderEngine: at(counter.ShaderEngine), ShaderArray: at(counter.ShaderArray),
			WGP: at(counter.WGP), Instance: at(counter.Instance),
		}
		row.Lacks.Value = math.IsNaN(value)
		if !row.Lacks.Value {
			row.Value = value
			sum += value
		}
		arrowout.Add(cs.Out, row)
	}
	return sum
}
