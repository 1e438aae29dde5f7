package gpu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/rocm"
	"wavetap/core/internal/collector/internal/graphnodes"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
)

// work holds the dispatches and copies of a process that are waiting for their times.
type work struct {
	kernels     map[uint64]*pendingKernel
	spare       []*pendingKernel // Rows that were written, and can be used again.
	copies      map[uint64]arrowout.Copy
	kernelRows  *arrowout.Rows[arrowout.Kernel]
	requestRows *arrowout.Rows[arrowout.CopyRequest]
	copied      uint64 // How many copies and requests for them were recorded.
}

// A pendingKernel is a row that waits for its times, or for the rest of a graph's launch.
type pendingKernel struct {
	arrowout.Kernel
	launch   *graphLaunch // Nil unless it waits for that.
	look     graphnodes.Dispatch
	finished bool
}

func (w *work) writeKernel(row *pendingKernel) {
	w.kernelRows.Add(row.Kernel)
	row.finished, w.spare = false, append(w.spare, row)
}

func (w *work) newKernel() (row *pendingKernel) {
	last := len(w.spare) - 1
	if last < 0 {
		return new(pendingKernel)
	}
	row, w.spare = w.spare[last], w.spare[:last]
	return row
}

func (p *Process) defineLine(r *wire.Line, file string) {
	p.Lines[r.ID] = arrowout.Some(fmt.Sprint(file, ":", r.Number))
}

func correlation(o *wire.Origin) arrowout.Maybe[int64] { return arrowout.NonZero(int64(o.Correlation)) }

func (p *Process) dispatch(r *wire.Dispatch, _ string) {
	p.Seen.Work = true
	o, row := &r.Origin, p.work.newKernel()
	row.Kernel = arrowout.Kernel{
		Process: p.ID, TID: p.Thread(o.TID), Dispatch: int64(r.ID),
		Correlation: correlation(o), Agent: int32(r.Agent), Queue: int32(r.Queue), Stream: p.streams.of(o),
		Enqueue: o.Time, GridX: r.Grid[0], GridY: r.Grid[1], GridZ: r.Grid[2],
		WorkgroupX: int16(r.Workgroup[0]), WorkgroupY: int16(r.Workgroup[1]), WorkgroupZ: int16(r.Workgroup[2]),
		LDSBytes: int32(r.LDS), ScratchBytes: int32(r.Scratch), Range: p.rangesOf(wire.KindDispatch, o),
		Line: p.Lines[o.Line],
	}
	row.Operator, row.OperatorID = p.operators.of(o)
	k := p.code.kernel(r.Kernel)
	if k != nil {
		row.Name, row.KernelID = arrowout.Some(k.Name), arrowout.Some(k.KernelID)
		row.VGPRs, row.SGPRs = k.VGPRs, k.SGPRs
	}
	if k == nil || !k.ofHIP {
		p.dispatched++
	}
	row.Launch = p.launch(&row.Kernel)
	if o.GraphLaunch != 0 {
		p.graphs.add(o, row, k)
	}
	p.work.kernels[r.ID] = row
	if r.Group != 0 {
		p.counters.expect(r)
	}
}

var directions = [2][2]string{{"HOST_TO_HOST", "HOST_TO_DEVICE"}, {"DEVICE_TO_HOST", "DEVICE_TO_DEVICE"}}

func (p *Process) copy(r *wire.Copy, _ string) {
	p.Seen.Work = true
	o := &r.Origin
	row := arrowout.Copy{
		Process: p.ID, TID: p.Thread(o.TID), Correlation: correlation(o),
		Direction: directions[r.SourceGPU&1][r.DestinationGPU&1], Bytes: int64(r.Bytes),
		Source: agentID(r.Source), Destination: agentID(r.Destination),
		Stream: p.streams.of(o), Enqueue: o.Time, Range: p.rangesOf(wire.KindCopy, o), Line: p.Lines[o.Line],
	}
	row.Operator, row.OperatorID = p.operators.of(o)
	p.work.copies[r.ID] = row
	p.work.copied++
}

func (p *Process) copyRequest(r *wire.CopyRequest, _ string) {
	functions := rocm.Load().Functions
	if int(r.Function) >= len(functions) {
		p.Lose(wire.KindCopyRequest, 1, ring.ErrCorrupt.Error())
		return
	}
	p.Seen.Work = true
	o := &r.Origin
	row := arrowout.CopyRequest{
		Process: p.ID, TID: p.Thread(o.TID), Correlation: correlation(o), Name: functions[r.Function].Name,
		Bytes: arrowout.Unless(r.Bytes < 0, r.Bytes), Position: arrowout.Unless(r.Position == 0, int32(r.Position)-1),
		Stream: p.streams.of(o), Start: r.Start, End: o.Time, Range: p.rangesOf(wire.KindCopyRequest, o), Line: p.Lines[o.Line],
	}
	if r.Head.Flags&wire.FlagDeferred != 0 {
		row.Deferred = 1
	}
	if r.From != wire.Nowhere && r.To != wire.Nowhere {
		row.Direction = arrowout.Some(directions[r.From/wire.OnDevice&1][r.To/wire.OnDevice&1])
	}
	if o.GraphLaunch != 0 {
		p.graphs.labelRequest(&row, o.TID, r.Node)
	}
	p.work.requestRows.Add(row)
	p.work.copied++
}

func (p *Process) finishWork(r *wire.Finish, _ string) {
	p.complete(r, "the HSA runtime gave no times, so start and end are null")
}

// complete writes the row of a dispatch or copy. If the record has no times, it counts a loss with the reason
// untimed.
func (p *Process) complete(r *wire.Finish, untimed string) {
	kind, start := wire.KindDispatch, arrowout.NonZero(r.Start)
	end, duration := tracee.Ending(r.Start, r.End)
	if r.Head.Flags&wire.FlagCopy != 0 {
		kind = wire.KindCopy
		if row, waiting := p.work.copies[r.ID]; waiting {
			delete(p.work.copies, r.ID)
			row.Start, row.End, row.Duration = start, end, duration
			arrowout.Add(p.Out, row)
		}
	} else if row, waiting := p.work.kernels[r.ID]; waiting {
		delete(p.work.kernels, r.ID)
		row.Start, row.End, row.Duration = start, end, duration
		skipped := p.machine.virtual.directory != "" && p.noteSkipped(row.KernelID.Value)
		p.counters.write(&row.Kernel, skipped)
		if row.finished = true; row.launch == nil {
			p.work.writeKernel(row)
		} else {
			row.launch.unfinished--
		}
	}
	if !end.Valid {
		p.Lose(kind, 1, untimed)
	}
}

// A Head is the oldest unfinished dispatch of a queue, or with a Queue of -1 the oldest unfinished copy.
type Head struct {
	Process, ID int64
	Queue       int32
}

// Heads returns the work that the rest of the process's waits for, and a number that changes whenever it launches or copies more.
func (p *Process) Heads() (heads []Head, launched uint64) {
	oldest := map[int32]int64{}
	for id, k := range p.work.kernels {
		oldest[k.Queue] = min(cmp.Or(oldest[k.Queue], int64(id)), int64(id))
	}
	for id := range p.work.copies {
		oldest[-1] = min(cmp.Or(oldest[-1], int64(id)), int64(id))
	}
	for queue, id := range oldest {
		heads = append(heads, Head{p.ID, id, queue})
	}
	return heads, p.dispatched + p.work.copied
}

func (p *Process) writeUnfinishedWork() {
	if !p.Final {
		for _, row := range inOrder(p.work.kernels) {
			p.work.kernelRows.AddOpen(row.Kernel)
		}
		for _, row := range inOrder(p.work.copies) {
			tracee.AddUnfinished(p.Process, row)
		}
		return
	}
	const reason = "not seen to finish before the process or its capture ended, so start and end are null"
	for _, id := range slices.Sorted(maps.Keys(p.work.kernels)) {
		p.complete(&wire.Finish{ID: id}, reason)
	}
	for _, id := range slices.Sorted(maps.Keys(p.work.copies)) {
		p.complete(&wire.Finish{Head: wire.Head{Flags: wire.FlagCopy}, ID: id}, reason)
	}
}

// fault notes which kernel a GPU's fault came from. The driver names at most the queue, so the suspect is the oldest
// dispatch in that queue that has not finished.
func (p *Process) fault(r *wire.Fault, what string) {
	var suspects []string
	seen := map[int32]bool{}
	for _, k := range inOrder(p.work.kernels) {
		if k.Agent == int32(r.Agent) && (r.Queue == 0 || k.Queue == int32(r.Queue)) && !seen[k.Queue] {
			seen[k.Queue] = true
			suspects = append(suspects, fmt.Sprintf("%s (dispatch %d)", cmp.Or(k.Name.Value, "an unknown kernel"), k.Dispatch))
		}
	}
	where := "while none of the recorded kernels ran"
	if len(suspects) == 1 {
		where = "in " + suspects[0]
	} else if len(suspects) > 1 {
		where = "in one of the kernels that were first in their queues: " + strings.Join(suspects, "; ")
	}
	p.Out.Note(fmt.Sprintf("GPU %d of process %d had %s %s", r.GPU, p.Row.PID.Value, what, where))
}
