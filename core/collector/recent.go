package collector

// recentEntries is how many entries a recent map is sure to keep. What has ended is needed only until
// the work submitted before its end has been read, and no queue or ring holds this much of that.
const recentEntries = 1 << 17

// recent is a map that forgets its oldest entries.
type recent[K comparable, V any] struct{ newer, older map[K]V }

func (r *recent[K, V]) put(key K, value V) {
	if r.newer == nil || len(r.newer) >= recentEntries {
		r.newer, r.older = map[K]V{}, r.newer
	}
	r.newer[key] = value
}

func (r *recent[K, V]) get(key K) (V, bool) {
	if value, ok := r.newer[key]; ok {
		return value, true
	}
	value, ok := r.older[key]
	return value, ok
}
