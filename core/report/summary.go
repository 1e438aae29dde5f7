// Package report makes the text of a trace's summary, and of the answers of package analysis.
package report

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/internal/rows/copyjoin"
	"wavetap/core/internal/rows/hostprofile"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/rows/stats"
	"wavetap/core/internal/threadtrace/overview"
)

// maxGroups bounds the memory that a table's names take. Further names are counted under otherNames.
const (
	maxGroups  = 1 << 16
	otherNames = "(others)"
)

// Summary adds up the batches of a trace, stored or in progress. Its counts and times are those of the
// first pass. The zero Summary is empty.
type Summary struct {
	stored    *arrowout.Trace // Nil for a run in progress.
	window    analysis.Query  // It has only the window of a stored trace's summary.
	passes    scan.Passes
	laterPass bool // Every batch from now on belongs to a later pass.

	events   eventTotals
	copyRows int64 // The rows of copies and copy_requests.
	gpus     map[gpu]bool
	skipped  map[string]bool // The names of the kernels that the virtual GPU skipped.
	counters counterMeans
	presets  presetAnswer
	losses   []loss
	host     *hostprofile.Profile
	captured chunkTotals

	overview []string // The steady state, and how the GPUs spend it.
	findings string

	// These are set only for a stored trace.
	answers, threadTraces string
	windowNotes           []string
}

// eventTotals is the part of a Summary that can be added up in pieces, and sent with gob.
type eventTotals struct {
	Groups        map[string]map[string]*group // By table, then by name.
	Rows          int64                        // The rows of the tables that the findings read.
	TooManyCopies bool                         // The copies were not joined.
}

// A group adds up the rows that have one name.
type group struct {
	stats.Totals
	Nested int64        // The part of Sum that lies inside other calls.
	Bytes  stats.Totals // The sizes of copies.
}

type loss struct {
	table, reason string
	count         maybe.Int
}

// Of returns the summary of a stored trace, in the window of a query. If the trace has chunks, it must come from load.Decoded.
func Of(ctx context.Context, trace *arrowout.Trace, window analysis.Query) (string, error) {
	s := Summary{stored: trace, window: window}
	if err := s.complete(ctx, nil); err != nil {
		return "", err
	}
	if err := s.AddCopies(ctx, trace); err != nil {
		return "", err
	}
	damage, err := trace.Damage(ctx)
	return s.Text(trace, damage), err
}

// complete reads what the summary needs of the stored trace, except the tables that were already added.
func (s *Summary) complete(ctx context.Context, added []string) (err error) {
	tables := arrowout.NamesWith(arrowout.Summarised)
	if s.stored.Has(arrowout.TableOf[arrowout.Chunk]()) { // Without chunks, `losses` has the decoder's losses too.
		tables = append(tables, "chunks", "decode_losses")
	}
	tables = slices.DeleteFunc(tables, func(name string) bool { return slices.Contains(added, name) })
	inWindow, err := s.scan(ctx, s.stored, tables)
	if err != nil {
		return err
	}
	if err := s.AddMetrics(ctx, inWindow, nil); err != nil {
		return err
	}
	if s.threadTraces, err = overview.Of(ctx, inWindow); err != nil {
		return err
	}
	if s.answers, err = briefAnswersOf(ctx, s.stored, s.window, s.events.Rows); err != nil {
		return err
	}
	return s.AddFindings(ctx, s.stored)
}

// scan adds the rows of some tables that are in the window, and returns the view of the trace that has them.
func (s *Summary) scan(ctx context.Context, trace *arrowout.Trace, tables []string) (*arrowout.Trace, error) {
	r, err := scan.Open(ctx, trace, s.window)
	if err != nil {
		return nil, err
	}
	view := r.View()
	for _, name := range tables {
		table, _ := arrowout.TableNamed(name)
		if err := view.Scan(ctx, table, func(batch arrow.Record) { s.Add(table, batch) }); err != nil {
			return nil, err
		}
	}
	if r.Windowed() && slices.Contains(tables, "usage") { // A window's CPU time counts from the reading before it.
		s.host = hostprofile.Read(r, "call_tree", "samples", "usage")
	}
	s.windowNotes = r.Notes
	return view, r.Err
}

// AddTables adds some tables of a run that has ended, in place of their batches as they were written.
func (s *Summary) AddTables(ctx context.Context, trace *arrowout.Trace, tables []string) error {
	_, err := s.scan(ctx, trace, tables)
	return err
}

// EndPass says that all the batches of a pass have been added. Only a run in progress must call it, because
// a stored trace's processes are read before its other tables.
func (s *Summary) EndPass() { s.laterPass = true }

// Add counts a batch.
func (s *Summary) Add(table *arrowout.Table, batch arrow.Record) {
	if s.host == nil {
		s.gpus, s.skipped = map[gpu]bool{}, map[string]bool{}
		s.host = hostprofile.New(&scan.Names{})
	}
	switch table.Name {
	case "processes":
		s.passes.Add(batch)
	case "counters":
		s.counters.add(batch)
	case "agents":
		s.addAgents(batch)
	case "skipped":
		names := arrowout.ValuesOf(batch, "name")
		for row := range names.Len() {
			s.skipped[strings.Clone(names.Text(row))] = true
		}
	case "chunks":
		s.captured.add(batch)
	case "losses", "decode_losses":
		s.addLosses(batch)
	case "kernels", "api", "markers":
		s.addGroups(table.Name, batch)
	case "copies", "copy_requests":
		s.copyRows += batch.NumRows()
	case "call_tree", "samples", "usage":
		if !s.laterPass {
			s.host.Add(table.Name, batch, s.passes.Later)
		}
	}
	if table.Domain != "" && table.Is(arrowout.Summarised) {
		s.events.Rows += batch.NumRows()
	}
}

func (s *Summary) addGroups(table string, batch arrow.Record) {
	if s.laterPass {
		return
	}
	process := arrowout.ValuesOf(batch, "process")
	names, duration := arrowout.ValuesOf(batch, "name"), arrowout.ValuesOf(batch, "duration")
	var parent *arrowout.Values
	if table == "api" {
		parent = arrowout.ValuesOf(batch, "parent_id")
	}
	byIndex := make([]*group, names.Dictionary().Len())
	for row, d := range duration.Int64s() {
		if len(s.passes.Later) > 0 && s.passes.Later[process.Int(row)] {
			continue
		}
		var g *group
		if names.IsNull(row) {
			g = s.events.group(table, scan.Unknown)
		} else {
			index := names.Int(row)
			if byIndex[index] == nil {
				byIndex[index] = s.events.group(table, names.Text(row))
			}
			g = byIndex[index]
		}
		if duration.IsNull(row) {
			d = maybe.Null
		} else if parent != nil && parent.IsValid(row) {
			g.Nested += d
		}
		g.Add(d)
	}
}

// AddCopies counts a trace's copies. Add cannot, because one copy may have rows in several tables.
// It must be called after the last Add.
func (s *Summary) AddCopies(ctx context.Context, trace *arrowout.Trace) error {
	s.events.TooManyCopies = s.copyRows > findingRows
	if s.events.TooManyCopies || !s.mayHaveCopies() {
		return nil
	}
	r, err := scan.Open(ctx, trace, s.window)
	if err != nil {
		return err
	}
	clear(s.events.Groups["copies"])
	for _, c := range copyjoin.Read(r, false) {
		g := s.events.group("copies", cmp.Or(r.Text(c.Direction).Value, scan.Unknown))
		g.Add(c.Duration)
		g.Bytes.Add(c.Bytes)
	}
	return r.Err
}

// mayHaveCopies saves a run without copies from reading its kernels and calls a second time.
func (s *Summary) mayHaveCopies() bool {
	for _, table := range []string{"api", "kernels"} {
		for name := range s.events.Groups[table] {
			if name == otherNames || copyjoin.IsCopy(name) {
				return true
			}
		}
	}
	return s.copyRows > 0
}

func (t *eventTotals) group(table, name string) *group {
	if t.Groups == nil {
		t.Groups = map[string]map[string]*group{"kernels": {}, "copies": {}, "api": {}, "markers": {}}
	}
	groups := t.Groups[table]
	if groups[name] == nil && len(groups) >= maxGroups {
		name = otherNames
	}
	if groups[name] == nil {
		groups[strings.Clone(name)] = &group{}
	}
	return groups[name]
}

func (g *group) merge(from *group) {
	g.Merge(&from.Totals)
	g.Bytes.Merge(&from.Bytes)
	g.Nested += from.Nested
}

func (s *Summary) addLosses(batch arrow.Record) {
	table, reason, count := arrowout.ValuesOf(batch, "table"), arrowout.ValuesOf(batch, "reason"), arrowout.ValuesOf(batch, "count")
	for row := range table.Len() {
		l := loss{strings.Clone(table.Text(row)), strings.Clone(reason.Text(row)), maybe.If(count.IsValid(row), count.Int(row))}
		i := slices.IndexFunc(s.losses, func(known loss) bool { return known.table == l.table && known.reason == l.reason })
		if i >= 0 {
			s.losses[i].count.Value += l.count.Value
		} else {
			s.losses = append(s.losses, l)
		}
	}
}
