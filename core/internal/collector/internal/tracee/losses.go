package tracee

import (
	"cmp"
	"maps"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
)

type loss struct{ table, reason string }

// OutlivedReason is the reason for the losses of a process that is still running when the command has ended.
const OutlivedReason = "the process outlived the command; make the command wait for it"

// Lose counts records of one kind as lost. A count of 0 means that the number is not known.
func (p *Process) Lose(kind wire.Kind, count uint64, reason string) {
	if p.tables[kind] != "" {
		p.losses[loss{p.tables[kind], reason}] += int64(count)
	}
}

// LoseAll records that an unknown number of records is missing, of each kind whose bit is set.
func (p *Process) LoseAll(kinds uint64, reason string) {
	for kind := range wire.KindCount {
		if kinds>>kind&1 != 0 {
			p.Lose(kind, 0, reason)
		}
	}
}

// WorkKinds has a bit for each kind of record that a process which is not recorded might have written.
const WorkKinds = 1<<wire.KindCall | 1<<wire.KindMarker | 1<<wire.KindDispatch | 1<<wire.KindCopy

var unrecorded = map[uint64]string{
	wire.UnrecordedOutOfReach: "wavetap cannot be reached from its network namespace, /tmp or /proc; " +
		"give it the host's /tmp, or put `wavetap run` inside the sandbox",
	wire.UnrecordedNoProbe:     "it cannot read wavetap's libraries; put `wavetap run` after the change of root or user",
	wire.UnrecordedNoBuffer:    "it could make no buffer; it needs 1 MiB of memory, and a `ulimit -f` above that",
	wire.UnrecordedLongCommand: "its environment was emptied, and its shell command is too long to restore it; use a script",
}

// CountDropped counts the losses that a ring's header reports, and returns the header. It closes the ring if the
// image is Final. Call it only within WriteUnfinished.
func (p *Process) CountDropped(r *ring.Reader) *wire.Ring {
	header := new(r.Header())
	if p.Final {
		r.Close()
	}
	for bit, cause := range unrecorded {
		if header.Unrecorded&bit != 0 {
			p.LoseAll(WorkKinds, "the process, or one that it started, is not recorded: "+cause)
		}
	}
	if header.UnknownPackets > 0 {
		p.Lose(wire.KindDispatch, header.UnknownPackets,
			"packets of a type that wavetap does not know went to the GPU, and may be kernels; upgrade wavetap")
	}
	full := "the buffer was full; raise --buffer-size, or use --buffer-policy lossless"
	if p.Traces(wire.TraceWindow) && p.Pass.Settings.Discard == 0 {
		full = "`wavetap attach` emptied no buffer for a second, and a window does not hold the program up; do not stop it, or raise --buffer-size"
	}
	for reason, counts := range map[string][wire.KindCount]uint64{
		full: header.Dropped,
		"larger than the buffer; raise --buffer-size":                                                  header.Oversized,
		"the process could not make a buffer: it lacked memory, or `ulimit -f` is below --buffer-size": header.WithoutRing,
	} {
		for kind, count := range counts {
			if count > 0 {
				p.Lose(wire.Kind(kind), count, reason)
			}
		}
	}
	return header
}

func (p *Process) writeLosses() {
	order := func(a, b loss) int { return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.reason, b.reason)) }
	for _, l := range slices.SortedFunc(maps.Keys(p.losses), order) {
		AddUnfinished(p, arrowout.Loss{Process: p.ID, Table: l.table, Count: arrowout.NonZero(p.losses[l]), Reason: l.reason})
	}
}
