// Package utilization answers how the GPUs, their queues and their memory were used over time.
package utilization

import (
	"wavetap/core/analysis/internal/timeline"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// The methods of gpu_busy, copy_overlap and gpu_breakdown.
var (
	Busy      = scan.Listed(gpuBusy, nil)
	Overlap   = scan.Listed(copyOverlap, nil)
	Breakdown = scan.Listed(gpuBreakdown, nil)
)

const null = maybe.Null

type interval = scan.Interval

type busyRow struct {
	Host        maybe.Text  `col:"host"`
	GPU         maybe.Int   `col:"gpu_index"`
	Agent       maybe.Int   `col:"agent"`
	Target      maybe.Text  `col:"target"`
	Start       maybe.Int   `col:"start" unit:"timestamp"`
	End         maybe.Int   `col:"end" unit:"timestamp"`
	Busy        maybe.Int   `col:"busy" unit:"ns"`
	Idle        maybe.Int   `col:"idle" unit:"ns"`
	Utilization maybe.Float `col:"utilization" unit:"fraction"`
	KernelTime  maybe.Int   `col:"kernel_time" unit:"ns"`
	CopyTime    maybe.Int   `col:"copy_time" unit:"ns"`
	Untimed     int64       `col:"untimed"`
	Unrecorded  maybe.Int   `col:"unrecorded" unit:"ns"`
}

type overlapRow struct {
	Host       maybe.Text  `col:"host"`
	GPU        maybe.Int   `col:"gpu_index"`
	Agent      maybe.Int   `col:"agent"`
	Target     maybe.Text  `col:"target"`
	KernelTime maybe.Int   `col:"kernel_time" unit:"ns"`
	CopyTime   maybe.Int   `col:"copy_time" unit:"ns"`
	Overlap    maybe.Int   `col:"overlap" unit:"ns"`
	Exposed    maybe.Int   `col:"exposed" unit:"ns"`
	Share      maybe.Float `col:"share" unit:"fraction"`
	Untimed    int64       `col:"untimed"`
}

type breakdownRow struct {
	Host                 maybe.Text `col:"host"`
	GPU                  maybe.Int  `col:"gpu_index"`
	Agent                maybe.Int  `col:"agent"`
	Target               maybe.Text `col:"target"`
	Compute              maybe.Int  `col:"compute" unit:"ns"`
	ExposedCommunication maybe.Int  `col:"exposed_communication" unit:"ns"`
	ExposedCopies        maybe.Int  `col:"exposed_copies" unit:"ns"`
	Idle                 maybe.Int  `col:"idle" unit:"ns"`
	Total                maybe.Int  `col:"total" unit:"ns"`
	Communication        maybe.Int  `col:"communication" unit:"ns"`
	Copies               maybe.Int  `col:"copies" unit:"ns"`
	Untimed              int64      `col:"untimed"`
	Unrecorded           maybe.Int  `col:"unrecorded" unit:"ns"`
}

// A use is a GPU's, with times that are null if their table is empty and so may not have been traced.
type use struct {
	*timeline.Use
	kernelTime, copyTime, unrecorded maybe.Int
	untimed                          int64
}

// readUses returns one for each GPU whose work is in the window, or lies on both sides of it.
func readUses(r *scan.Reader) (uses []use) {
	for _, u := range (timeline.Sweep{}).Run(timeline.Read(r)) {
		one := use{Use: u, untimed: u.UntimedKernels + u.UntimedCopies}
		if r.Has("kernels") {
			one.kernelTime = u.KernelTime()
		}
		if r.Has("copies") {
			one.copyTime = u.EngineTime()
		}
		one.unrecorded = maybe.If(u.Timed() && r.Trace.Traced("pauses"), u.Unrecorded)
		if !r.Windowed() || u.Counted.Length() > 0 || one.untimed > 0 {
			uses = append(uses, one)
		}
	}
	return uses
}

func (u use) known(time int64) maybe.Int { return maybe.If(u.Timed(), time) }

func gpuBusy(r *scan.Reader) (rows []busyRow) {
	for _, u := range readUses(r) {
		rows = append(rows, busyRow{
			u.Host, maybe.Of(u.Index), maybe.Of(u.Agent), u.Target, u.known(u.Counted.Start), u.known(u.Counted.End),
			u.known(u.Busy()), u.known(u.Idle), maybe.Ratio(u.known(u.Busy()), u.known(u.Total())),
			u.kernelTime, u.copyTime, u.untimed, u.unrecorded,
		})
	}
	return rows
}

func copyOverlap(r *scan.Reader) (rows []overlapRow) {
	for _, u := range readUses(r) {
		known := u.kernelTime.Valid && u.copyTime.Valid
		overlap := maybe.If(known, u.kernelTime.Value+u.copyTime.Value-u.Busy())
		rows = append(rows, overlapRow{
			u.Host, maybe.Of(u.Index), maybe.Of(u.Agent), u.Target, u.kernelTime, u.copyTime,
			overlap, maybe.If(known, u.Busy()-u.kernelTime.Value), maybe.Ratio(overlap, u.copyTime), u.untimed,
		})
	}
	return rows
}

func gpuBreakdown(r *scan.Reader) (rows []breakdownRow) {
	for _, u := range readUses(r) {
		communication, exposedCommunication := u.Communication()
		copies, exposedCopies := u.Copies()
		rows = append(rows, breakdownRow{
			u.Host, maybe.Of(u.Index), maybe.Of(u.Agent), u.Target, u.known(u.Compute()), u.known(exposedCommunication),
			u.known(exposedCopies), u.known(u.Idle), u.known(u.Total()), u.known(communication), u.known(copies), u.untimed, u.unrecorded,
		})
		timeline.NoteUntracedWork(r)
	}
	return rows
}
