package run

import (
	"fmt"

	"wavetap/arrowout"
)

// A Number is null where the trace was imported from a file that lacks it.
type Number = arrowout.Maybe[int64]

// Known returns a column's value, given its flag in the row's Lacks.
func Known[T int16 | int32 | int64 | uint32 | uint64](lacking bool, value T) Number {
	return arrowout.Unless(lacking, int64(value))
}

// Thread returns TID, which is 0 if it is not known.
func (e *Event) Thread() Number { return arrowout.NonZero(e.TID) }

// Queue returns the id of the queue.
func (d *Dispatch) Queue() Number { return Known(d.Row.Lacks.Queue, d.Row.Queue) }

// LDS returns the bytes of LDS for each workgroup.
func (d *Dispatch) LDS() Number { return Known(d.Row.Lacks.LDSBytes, d.Row.LDSBytes) }

// Scratch returns the bytes of scratch memory for each work-item.
func (d *Dispatch) Scratch() Number { return Known(d.Row.Lacks.ScratchBytes, d.Row.ScratchBytes) }

// Grid returns the sides of the grid, in work-items.
func (d *Dispatch) Grid() [3]Number {
	k := d.Row
	return [3]Number{Known(k.Lacks.GridX, k.GridX), Known(k.Lacks.GridY, k.GridY), Known(k.Lacks.GridZ, k.GridZ)}
}

// Workgroup returns the sides of a workgroup.
func (d *Dispatch) Workgroup() [3]Number {
	k := d.Row
	return [3]Number{
		Known(k.Lacks.WorkgroupX, k.WorkgroupX), Known(k.Lacks.WorkgroupY, k.WorkgroupY), Known(k.Lacks.WorkgroupZ, k.WorkgroupZ),
	}
}

// Submitted returns when the dispatch was enqueued, or failing that when it started.
func (d *Dispatch) Submitted() int64 {
	if d.Row.Lacks.Enqueue {
		return d.Start
	}
	return d.Row.Enqueue
}

// Size returns the bytes that were copied.
func (c *Copy) Size() Number { return Known(c.Row.Lacks.Bytes, c.Row.Bytes) }

// Submitted returns when the copy was submitted, or failing that when it started.
func (c *Copy) Submitted() int64 {
	if c.Row.Lacks.Enqueue {
		return c.Start
	}
	return c.Row.Enqueue
}

// Address returns the address as rocprofv3 prints it, or "".
func (a *Allocation) Address() string {
	if a.Row.Lacks.Address {
		return ""
	}
	return fmt.Sprintf("0x%016x", a.Row.Address)
}

// Queue returns the id of the queue.
func (s *ScratchEvent) Queue() Number { return Known(s.Row.Lacks.Queue, s.Row.Queue) }

// Flags returns the flags of the allocation.
func (s *ScratchEvent) Flags() Number { return Known(s.Row.Lacks.Flags, s.Row.Flags) }
