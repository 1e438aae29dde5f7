package arrowout

import "github.com/apache/arrow/go/v17/arrow/array"

// Follower reads a trace while it is written. Only one goroutine may use it and its readers at a time.
type Follower struct {
	trace *Trace
	files map[*Table][]*fileReader
}

// Follow starts to follow the trace at path, from its first row.
func Follow(path string) (*Follower, error) {
	t, err := Open(path)
	if err != nil {
		return nil, err
	}
	for _, p := range t.parts {
		p.open = nil // It gives each row once, when it is final.
	}
	return &Follower{t, map[*Table][]*fileReader{}}, nil
}

// Poll returns the tables that have unread data.
func (f *Follower) Poll() ([]*Table, error) {
	if err := f.trace.readJournals(); err != nil {
		return nil, err
	}
	var fresh []*Table
	for _, table := range Tables {
		unread := false
		for i, p := range f.trace.parts {
			if i == len(f.files[table]) {
				f.files[table] = append(f.files[table], newFileReader(p, table))
			}
			unread = unread || f.files[table][i].more()
		}
		if unread {
			fresh = append(fresh, table)
		}
	}
	return fresh, nil
}

// Batches reads the table's batches that the last Poll found and no earlier reader gave.
func (f *Follower) Batches(table *Table) array.RecordReader {
	return newBatchReader(table, f.files[table], false)
}

// Close frees what the follower holds. Batches that were retained stay valid.
func (f *Follower) Close() {
	for _, files := range f.files {
		for _, file := range files {
			file.release()
		}
	}
	clear(f.files)
}
