// Package summary adds up a trace and prints its overview.
package summary

import (
	"context"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/sqtt"
)

// maxGroups bounds the memory that a table's names take. Later ones count under otherNames.
const (
	maxGroups  = 1 << 16
	otherNames = "(others)"
	noName     = "(unknown)"
)

// Summary adds up the batches of a trace. The zero Summary is empty.
type Summary struct {
	groups    map[string]map[string]*group // By table, then by name.
	gpus      map[gpu]bool
	skipped   map[string]bool // Names of kernels.
	losses    []loss
	processes int64

	threadTraces string // Their overview.
}

type group struct {
	name         string
	count, timed int64
	total, most  int64
	bytes        int64
}

type gpu struct {
	location int64
	name     string
}

type loss struct {
	table, reason string
	count         arrowout.Maybe[int64]
}

// Of returns the text for a stored trace.
func Of(ctx context.Context, trace *arrowout.Trace) (string, error) {
	var s Summary
	for _, table := range arrowout.Tables {
		if err := trace.Scan(ctx, table, func(batch arrow.Record) { s.Add(table, batch) }); err != nil {
			return "", err
		}
	}
	var err error
	if s.threadTraces, err = sqtt.Overview(ctx, trace); err != nil {
		return "", err
	}
	damage, err := trace.Damage(ctx)
	return s.Text(trace, damage), err
}

// Add counts a batch.
func (s *Summary) Add(table *arrowout.Table, batch arrow.Record) {
	if s.groups == nil {
		s.groups, s.gpus, s.skipped = map[string]map[string]*group{}, map[gpu]bool{}, map[string]bool{}
	}
	switch table.Name {
	case "processes":
		s.processes += batch.NumRows()
	case "agents":
		location, name := arrowout.ValuesOf(batch, "location_id"), arrowout.ValuesOf(batch, "name")
		kind := arrowout.ValuesOf(batch, "type")
		for row := range kind.Len() {
			if kind.Text(row) == "GPU" {
				s.gpus[gpu{location.Int(row), strings.Clone(name.Text(row))}] = true
			}
		}
	case "skipped":
		names := arrowout.ValuesOf(batch, "name")
		for row := range names.Len() {
			s.skipped[strings.Clone(names.Text(row))] = true
		}
	case "losses":
		s.addLosses(batch)
	case "kernels", "api", "markers":
		s.addGroups(table.Name, batch, "name")
	case "copies":
		s.addGroups(table.Name, batch, "direction")
	}
}

func (s *Summary) addGroups(table string, batch arrow.Record, by string) {
	if s.groups[table] == nil {
		s.groups[table] = map[string]*group{}
	}
	names, duration := arrowout.ValuesOf(batch, by), arrowout.ValuesOf(batch, "duration")
	var bytes arrowout.Values
	if table == "copies" {
		bytes = arrowout.ValuesOf(batch, "bytes")
	}
	byIndex := make([]*group, names.Dictionary().Len())
	for row := range names.Len() {
		var g *group
		if names.IsNull(row) {
			g = s.group(table, noName)
		} else if g = byIndex[names.Int(row)]; g == nil {
			g = s.group(table, names.Text(row))
			byIndex[names.Int(row)] = g
		}
		if g.count++; duration.IsValid(row) {
			d := duration.Int(row)
			g.timed, g.total, g.most = g.timed+1, g.total+d, max(g.most, d)
		}
		if bytes.Array != nil {
			g.bytes += bytes.Int(row)
		}
	}
}

func (s *Summary) group(table, name string) *group {
	groups := s.groups[table]
	if groups[name] == nil && len(groups) >= maxGroups {
		name = otherNames
	}
	if groups[name] == nil {
		name = strings.Clone(name)
		groups[name] = &group{name: name}
	}
	return groups[name]
}

func (s *Summary) addLosses(batch arrow.Record) {
	table, reason := arrowout.ValuesOf(batch, "table"), arrowout.ValuesOf(batch, "reason")
	count := arrowout.ValuesOf(batch, "count")
rows:
	for row := range table.Len() {
		l := loss{strings.Clone(table.Text(row)), strings.Clone(reason.Text(row)), arrowout.Maybe[int64]{}}
		if count.IsValid(row) {
			l.count = arrowout.Some(count.Int(row))
		}
		for i, known := range s.losses {
			if known.table == l.table && known.reason == l.reason {
				s.losses[i].count.Value += l.count.Value
				continue rows
			}
		}
		s.losses = append(s.losses, l)
	}
}
