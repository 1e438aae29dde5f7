package gpu

import "cmp"

// recentEntries is how many entries a recent map is sure to keep, besides those of the current and the last drain.
const recentEntries = 1 << 17

// recent is a map of things that have ended. An entry is needed until all work that was submitted before its end has
// been read. That is by the end of the next drain, unless the work is still waiting for room in its queue.
type recent[K, V comparable] struct {
	newer, older map[K]V
	hasForgotten bool // Some entries were dropped.
}

func (r *recent[K, V]) put(key K, value V) {
	if r.newer == nil {
		r.newer = map[K]V{}
	}
	r.newer[key] = value
}

// age may forget the oldest entries. It is called after each drain.
func (r *recent[K, V]) age() {
	if len(r.newer) >= recentEntries {
		r.newer, r.older, r.hasForgotten = nil, r.newer, r.older != nil
	}
}

// get returns the zero value if the key was never put, or has been forgotten.
func (r *recent[K, V]) get(key K) V { return cmp.Or(r.newer[key], r.older[key]) }
