package agent

import "sync"

// interval is hsa_amd_profiling_dispatch_time_t, and hsa_amd_profiling_async_copy_time_t.
type interval struct{ start, end int64 }

// settle corrects the skew between the GPU's clock and the host's, keeping the duration: work cannot
// end after it was seen to be done, nor start before it was submitted.
func (t interval) settle(enqueue, seen int64) interval {
	t = interval{min(t.start, t.end), max(t.start, t.end)}
	shift := max(min(0, seen-t.end), enqueue-t.start)
	return interval{t.start + shift, t.end + shift}
}

// timings answers the program's questions about its own signals. The agent's signals took their places,
// so theirs hold a barrier's times, or none.
type timings struct {
	sync.Mutex
	bySignal map[signal]timing
}

type timing struct {
	ours signal // While it is in flight.
	copy bool   // A copy's times answer no question about a packet, nor the reverse: those may not be traced.
	interval
}

func (t *timings) substitute(theirs signal, with timing) {
	t.Lock()
	defer t.Unlock()
	t.bySignal[theirs] = with
}

// forget ends a substitution, because the program has reused or destroyed its signal.
func (t *timings) forget(theirs signal) {
	t.Lock()
	defer t.Unlock()
	delete(t.bySignal, theirs)
}

// finish keeps the times of the agent's signal, which is about to be reused.
func (t *timings) finish(theirs, ours signal, times interval) {
	t.Lock()
	defer t.Unlock()
	if t.bySignal[theirs].ours == ours {
		t.bySignal[theirs] = timing{interval: times}
	}
}

// answer is a get_time function whose signal is argument n, and whose result is the next.
func (t *timings) answer(getTime function, a *arguments, n int, aboutCopy bool) uintptr {
	t.Lock()
	defer t.Unlock()
	args := *a
	switch known, substituted := t.bySignal[signal(a[n])]; {
	case !substituted || known.copy != aboutCopy || a[n+1] == 0:
	case known.ours != 0:
		args[n] = uintptr(known.ours)
	default:
		*at[interval](a[n+1]) = known.interval
		return statusSuccess
	}
	return getTime.status(args[:n+2]...)
}

func (s *session) keepProgramTimes() {
	t := &s.timings
	s.intercept("hsa_amd_profiling_get_dispatch_time", func(get function, a *arguments) uintptr {
		return t.answer(get, a, 1, false)
	})
	s.intercept("hsa_amd_profiling_get_async_copy_time", func(get function, a *arguments) uintptr {
		return t.answer(get, a, 0, true)
	})
	s.intercept("hsa_signal_destroy", func(destroy function, a *arguments) uintptr {
		t.forget(signal(a[0]))
		return destroy.status(a[0])
	})
}
