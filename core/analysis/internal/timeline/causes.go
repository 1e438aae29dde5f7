package timeline

import "wavetap/core/internal/rows/scan"

// A Cause is a reason why a GPU was idle.
type Cause string

// The causes, as idle_causes names them.
const (
	LaunchBound Cause = "launch_bound" // The work came in pieces too small to hide the cost of launching each.
	InCall      Cause = "call"         // The thread that was to launch the next work was in a call.
	HostWork    Cause = "host_work"    // That thread ran other code.
	Dependency  Cause = "dependency"   // The next work was queued, and waited for something else.
	Unknown     Cause = "unknown"      // The trace does not say when the next work was launched.
)

// A Gap is a time in which a GPU had no work. It and what it points to are valid only during the visit.
type Gap struct {
	scan.Interval
	Previous, Next *Event

	Idle       int64 // How much of it was recorded, and lies in the window and the query's ranges.
	Unrecorded bool  // Recording was off for some of it.

	// These are set only by a sweep that looks for causes.
	Shares   []Share // They add up to Idle.
	Blocking *Event  // The call that the next work's thread was in when the GPU ran out of work, or nil.
}

// A Share is the part of a gap that has one cause.
type Share struct {
	Cause Cause
	Call  Call // Only for InCall.
	Time  int64

	Queued  bool // The next work had been launched before the gap, so a faster host would not have shortened it.
	InGraph bool // One call launched the work on both sides of the gap.
}

func addShare(shares []Share, s Share) []Share {
	if s.Time <= 0 {
		return shares
	}
	for i := range shares {
		if shares[i].Cause == s.Cause && shares[i].Call == s.Call {
			shares[i].Time += s.Time
			return shares
		}
	}
	return append(shares, s)
}

// findCauses divides a gap among its causes. t is the thread that launched the next work, or nil if it made no calls.
func (g *Gap) findCauses(t *thread) {
	g.Shares, g.Blocking = g.Shares[:0], nil
	launch := g.Next.Time
	if launch == null {
		cause := Unknown
		if g.Length() <= Brief {
			cause = LaunchBound
		}
		g.Shares = append(g.Shares, Share{Cause: cause, Time: g.Idle, Queued: true})
		return
	}
	late := min(max(launch, g.Start), g.End) - g.Start // The time until the launch, less that in calls.
	queued := g.Length() - late
	if t != nil {
		late, queued = g.addCalls(t, late, queued)
	}
	switch {
	case launch > g.Start || g.Blocking != nil:
		g.addLateLaunch(late, queued)
	case queued > Brief || g.Next.queue != g.Previous.queue && !g.inGraph():
		g.Shares = addShare(g.Shares, Share{Cause: Dependency, Time: queued, Queued: true})
	default:
		g.Shares = addShare(g.Shares, Share{Cause: LaunchBound, Time: queued, Queued: true, InGraph: g.inGraph()})
	}
	g.scaleShares()
}

func (g *Gap) inGraph() bool {
	return g.Next.Correlation != null && g.Next.Correlation == g.Previous.Correlation && g.Next.Process == g.Previous.Process
}

// addCalls gives the thread's calls their shares, and returns what is left of the times before and after the launch.
func (g *Gap) addCalls(t *thread, late, queued int64) (_, _ int64) {
	launch := g.Next.Time
	// The call that launches the work may also delay it, as when it loads the kernel or stages a copy.
	launching := t.latest.Kind != 0 && t.latest.Start <= launch && launch <= t.latest.End
	if launching {
		t.addLatest(g.Interval)
	} else {
		t.addLatest(scan.Between(g.Start, g.Start+late))
	}
	for _, s := range t.times {
		if launch > g.Start || launching {
			s.Time = min(s.Time, late+queued)
			g.Shares, late, queued = addShare(g.Shares, s), max(late-s.Time, 0), queued-max(s.Time-late, 0)
		}
	}
	// A call that only waits for work that was already queued is not why that work starts late.
	if t.blocking.Kind != 0 && t.blocking.Start <= launch && (launch > g.Start || launching) {
		g.Blocking = &t.blocking
	}
	t.idleFrom = null
	return late, queued
}

// addLateLaunch gives a cause to the time outside calls, of a gap in which the GPU waited for the host.
func (g *Gap) addLateLaunch(late, queued int64) {
	rest := Share{Cause: LaunchBound, Time: late}
	if late > Brief {
		rest.Cause = HostWork
	} else if g.Blocking != nil { // Launching again after the queue was drained is part of that call's cost.
		rest.Cause, rest.Call = InCall, g.Blocking.Call()
	} else if len(g.Shares) > 0 && g.Shares[0].Time > Brief {
		rest.Cause, rest.Call = InCall, g.Shares[0].Call
	}
	// A GPU is slower to start after a long rest, so only a delay that is long beside that rest is a wait of its own.
	if queued > max(Brief, (g.Length()-queued)/4) {
		g.Shares = addShare(g.Shares, Share{Cause: Dependency, Time: queued, Queued: true})
	} else {
		rest.Time += queued
	}
	g.Shares = addShare(g.Shares, rest)
}

// scaleShares shrinks the shares in proportion, if only a part of the gap counts.
func (g *Gap) scaleShares() {
	whole, part := g.Length(), g.Idle
	for i := 0; i < len(g.Shares) && whole != part; i++ {
		time := g.Shares[i].Time
		g.Shares[i].Time = int64(float64(part) * (float64(time) / float64(whole)))
		whole, part = whole-time, part-g.Shares[i].Time
	}
}

// NoteCause says what the trace lacks to be sure of a cause.
func NoteCause(r *scan.Reader, cause Cause) {
	switch {
	case cause == Unknown:
		r.Note("The trace does not say when work was launched, so only short gaps have a cause. Record it with --hip-trace too.")
	case cause == HostWork && !r.Has("api"):
		r.Note("The trace has no calls, so time in them counts as the host's work. Record them with --hip-trace.")
	}
}
