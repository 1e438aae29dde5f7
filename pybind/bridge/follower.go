package bridge

import "wavetap/arrowout"

// Follower reads a trace while it is written. Only one thread may use it at a time.
type Follower struct{ follower *arrowout.Follower }

// Follow starts to follow a trace.
func Follow(hexPath string) (*Follower, error) {
	return guarded(func() (*Follower, error) {
		f, err := arrowout.Follow(decodePath(hexPath))
		return &Follower{f}, err
	})
}

// Poll returns the names of the tables with unread batches, one to a line.
func (f *Follower) Poll() (string, error) {
	return guarded(func() (string, error) {
		tables, err := f.follower.Poll()
		var names []string
		for _, t := range tables {
			names = append(names, t.Name)
		}
		return lines(names), err
	})
}

// Export fills the ArrowArrayStream at address with a table's unread batches.
func (f *Follower) Export(table string, address int64) error {
	return export(f.follower.Batches, table, address)
}

// Close frees what the follower holds.
func (f *Follower) Close() { f.follower.Close() }
