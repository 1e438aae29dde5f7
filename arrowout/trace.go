package arrowout

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"wavetap/arrowout/internal/journal"
	"wavetap/arrowout/internal/tracedir"
)

// Suffix ends the name of a trace's directory.
const Suffix = ".wavetap"

// Errors that callers tell apart with errors.Is.
var (
	ErrExists      = tracedir.ErrExists
	ErrNotTrace    = tracedir.ErrNotTrace
	ErrNewerFormat = tracedir.ErrNewerFormat
)

// Trace is a stored trace, as far as it was committed when it was opened. It holds no open file, and
// is safe for concurrent use.
type Trace struct {
	Name  string // The name for messages: the trace's path, or that of the file which it was converted from.
	path  string
	parts []*journal.Part // By rank.
	job   tracedir.Job

	decoded    *Trace    // See WithDecoded.
	indexes    *indexes  // See ByProcess.
	narrow     Narrowing // See Narrowed.
	remembered *sync.Map
	unverified bool
	aligned    bool
	someRanks  bool
}

// Open opens the trace at path. Its error is ErrNotTrace or ErrNewerFormat where that is the cause.
func Open(path string) (*Trace, error) {
	t, err := openCommitted(path)
	for i := 0; err == nil && i < len(t.parts); i++ {
		err = t.parts[i].ReadCheckpoint(mayBeOpen)
	}
	return t, err
}

func openCommitted(path string) (*Trace, error) {
	job, err := tracedir.ReadJob(path)
	if err != nil {
		return nil, err
	}
	t := &Trace{Name: path, path: path, job: job, remembered: new(sync.Map)}
	return t, t.readJournals()
}

// readJournals takes in what has been committed since it was last called.
func (t *Trace) readJournals() error {
	entries, err := os.ReadDir(t.path)
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, p := range t.parts {
		known[filepath.Base(p.Dir)] = true
	}
	for _, e := range entries {
		if rank, owned := t.job.RankOf(e.Name()); owned && !e.Type().IsRegular() && !known[e.Name()] {
			t.parts = append(t.parts, journal.NewPart(filepath.Join(t.path, e.Name()), rank))
		}
	}
	for _, p := range t.parts {
		if err := p.ReadJournal(); err != nil {
			return err
		}
	}
	return nil
}

// Emulated reports whether the trace was made on the virtual GPU.
func (t *Trace) Emulated() bool {
	return slices.ContainsFunc(t.parts, func(p *journal.Part) bool { return p.Emulated })
}

// Traced reports whether every writer marked a table as traced.
func (t *Trace) Traced(table string) bool {
	return !slices.ContainsFunc(t.parts, func(p *journal.Part) bool { return !slices.Contains(p.Traced, table) })
}

// Status returns the command's exit code, or minus the signal that killed it. For a job, it returns the first status
// that is not 0, and returns 0 only if the status of every rank is known.
func (t *Trace) Status() (status Maybe[int]) {
	for _, p := range t.parts {
		if p.Status != nil && status.Value == 0 {
			status = Some(*p.Status)
		}
	}
	unknown := slices.ContainsFunc(t.parts, func(p *journal.Part) bool { return p.Status == nil }) || t.absentRanks() != nil
	if t.job.Ranks > 0 && unknown && status.Value == 0 {
		return Maybe[int]{}
	}
	return status
}

// Damage returns one sentence for each way in which the trace is unfinished or its files differ from what was
// committed. A trace with no damage is complete. Damage reads every byte of the trace.
func (t *Trace) Damage(ctx context.Context) ([]string, error) {
	found := t.Unfinished()
	for _, table := range Tables {
		for _, p := range storing(t.parts, table) {
			r := p.NewReader(table.Name, table.Schema)
			intact, err := r.Intact(ctx)
			r.Release()
			if err != nil {
				return nil, err
			}
			if !intact {
				found = append(found, fmt.Sprintf("%s is cut short or altered", journal.File(filepath.Base(p.Dir), table.Name)))
			}
		}
	}
	return found, nil
}

// Has reports whether anything was committed to a table.
func (t *Trace) Has(table *Table) bool {
	return slices.ContainsFunc(t.partsOf(table), func(p *journal.Part) bool { return p.Has(table.Name) })
}

// WithDecoded returns a view of the trace that takes the Decoded tables from another trace.
func (t *Trace) WithDecoded(decoded *Trace) *Trace {
	view := *t
	view.decoded = decoded
	return &view
}

func (t *Trace) partsOf(table *Table) []*journal.Part {
	if table.Decoded() && t.decoded != nil {
		return t.decoded.parts
	}
	return storing(t.parts, table)
}

// storing returns the parts with a flight recorder's replaced by its segments, if they hold the table.
func storing(parts []*journal.Part, table *Table) (all []*journal.Part) {
	for _, p := range parts {
		if len(p.Segments) > 0 && table.Is(Rolling) {
			all = append(all, p.Segments...)
		} else {
			all = append(all, p)
		}
	}
	return all
}

// Unverified returns a view of the trace whose readers compute no checksums, and so touch only the bytes that their
// callers use. It is for a trace that was just written, or was just found to have no Damage.
func (t *Trace) Unverified() *Trace {
	view := *t
	view.unverified = true
	return &view
}
