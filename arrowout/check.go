package arrowout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// ErrInvariant is the cause of every error in which Check names rows.
var ErrInvariant = errors.New("breaks the rules of the trace format")

// rowsNamed is how many rows an error lists for each rule.
const rowsNamed = 5

// Check verifies that keys are unique, that references resolve, and that times and chunks are in order. A reference
// may dangle where the trace says that it lacks rows: into a table that `losses` names for that process, into any
// table if the trace is incomplete, or into a Rolling one if a flight recorder has discarded rows.
func (t *Trace) Check(ctx context.Context) error {
	damage, err := t.Damage(ctx)
	if err != nil {
		return err
	}
	c := checker{
		keys: map[string]keySet{}, lossy: map[lossKey]bool{}, nextChunk: map[[2]int64]int64{},
		rules: map[string]*brokenRule{},
	}
	passes := []func(*Table, arrow.Record){c.collect, c.checkOrder}
	if len(damage) == 0 {
		t, passes = t.Unverified(), append(passes, c.checkReferences)
	}
	for _, pass := range passes {
		for _, table := range Tables {
			c.firstRow = 0
			if err := t.Scan(ctx, table, func(batch arrow.Record) {
				pass(table, batch)
				c.firstRow += batch.NumRows()
			}); err != nil {
				return err
			}
		}
	}
	if len(c.broken) == 0 {
		return nil
	}
	var report strings.Builder
	for _, b := range c.broken {
		fmt.Fprintf(&report, "\n  %s: row %s", b.rule, strings.Join(b.rows, ", "))
		if b.count > rowsNamed {
			fmt.Fprintf(&report, " and %d more", b.count-rowsNamed)
		}
	}
	return fmt.Errorf("%s %w; do not trust these rows:%s", t.Name, ErrInvariant, &report)
}

type lossKey struct {
	process int64
	table   string
}

type brokenRule struct {
	rule  string
	rows  []string
	count int
}

type checker struct {
	keys      map[string]keySet
	lossy     map[lossKey]bool
	nextChunk map[[2]int64]int64 // The next sequence number, by capture and engine.
	discarded bool
	firstRow  int64 // The number of the current batch's first row in its table.
	rules     map[string]*brokenRule
	broken    []*brokenRule
}

func (c *checker) report(table *Table, row int, rule string) {
	rule = table.Name + ": " + rule
	b := c.rules[rule]
	if b == nil {
		b = &brokenRule{rule: rule}
		c.rules[rule], c.broken = b, append(c.broken, b)
	}
	b.count++
	if b.count <= rowsNamed {
		b.rows = append(b.rows, fmt.Sprint(c.firstRow+int64(row)))
	}
}

// collect gathers a batch's keys and losses, and reports keys that are repeated.
func (c *checker) collect(table *Table, batch arrow.Record) {
	if table.Name == "losses" {
		process, names := ValuesOf(batch, "process"), ValuesOf(batch, "table")
		for row := range process.Len() {
			c.lossy[lossKey{process.Int(row), strings.Clone(names.Text(row))}] = true
		}
	}
	if table.Name == "pauses" {
		for cause, row := ValuesOf(batch, "cause"), 0; row < cause.Len(); row++ {
			c.discarded = c.discarded || cause.Text(row) == PauseDiscarded || cause.Text(row) == PauseUnwritten
		}
	}
	var key []*Values
	var last Column
	for _, column := range table.Columns {
		if column.Key {
			key, last = append(key, ValuesOf(batch, column.Name)), column
		}
	}
	if key == nil {
		return
	}
	if c.keys[table.Name] == nil {
		c.keys[table.Name] = keySet{}
	}
	keys, ids := c.keys[table.Name], key[len(key)-1]
	for row := range ids.Len() {
		scope := key[0].Int(row)
		if len(key) == 3 { // The first two columns of such a key are 32 bits wide.
			scope = scope<<32 | int64(uint32(key[1].Int(row)))
		}
		if !keys.add(scope, ids.Int(row)) && !last.reused {
			c.report(table, row, last.Name+" is repeated")
		}
	}
}

// checkReferences looks each id up within the row's scope. The scope is the row's first column, which is its process
// or its capture. If the target's key is a single column, the id is its own scope.
func (c *checker) checkReferences(table *Table, batch arrow.Record) {
	for _, column := range table.Columns {
		if column.Ref == "" {
			continue
		}
		target, _ := TableNamed(column.Ref)
		if c.discarded && target.Is(Rolling) {
			continue
		}
		keys, ids := c.keys[column.Ref], ValuesOf(batch, column.Name)
		scope := ids
		if slices.ContainsFunc(target.Columns[1:], func(c Column) bool { return c.Key }) {
			scope = ValuesOf(batch, table.Columns[0].Name)
		}
		for row := range ids.Len() {
			found := ids.IsNull(row) || keys.has(scope.Int(row), ids.Int(row))
			if !found && !c.lossy[lossKey{scope.Int(row), column.Ref}] {
				c.report(table, row, column.Name+" is not in "+column.Ref)
			}
		}
	}
}

func (c *checker) checkOrder(table *Table, batch arrow.Record) {
	c.checkTimes(table, batch)
	if table.Name != "chunks" {
		return
	}
	capture, se, sequence := ValuesOf(batch, "capture"), ValuesOf(batch, "se"), ValuesOf(batch, "sequence")
	size, data := ValuesOf(batch, "bytes"), batch.Column(len(table.Columns)-1).(*array.Binary)
	for row := range sequence.Len() {
		engine := [2]int64{capture.Int(row), se.Int(row)}
		if sequence.Int(row) != c.nextChunk[engine] {
			c.report(table, row, "sequence does not count on from 0")
		}
		c.nextChunk[engine] = sequence.Int(row) + 1
		if size.Int(row) != int64(data.ValueLen(row)) {
			c.report(table, row, "bytes is not the size of data")
		}
	}
}

func (c *checker) checkTimes(table *Table, batch arrow.Record) {
	for _, order := range [][2]string{{"enqueue", "start"}, {"start", "end"}, {"begin", "end"}} {
		if !table.Schema.HasField(order[0]) || !table.Schema.HasField(order[1]) {
			continue
		}
		first, second := ValuesOf(batch, order[0]), ValuesOf(batch, order[1])
		for row := range first.Len() {
			if first.Int(row) > second.Int(row) && first.IsValid(row) && second.IsValid(row) {
				c.report(table, row, order[0]+" is after "+order[1])
			}
		}
	}
	if !table.Schema.HasField("start") || !table.Schema.HasField("duration") {
		return
	}
	start, end, duration := ValuesOf(batch, "start"), ValuesOf(batch, "end"), ValuesOf(batch, "duration")
	for row := range duration.Len() {
		known := start.IsValid(row) && end.IsValid(row)
		if duration.IsValid(row) != known || known && duration.Int(row) != end.Int(row)-start.Int(row) {
			c.report(table, row, "duration is not end - start")
		}
	}
}

// keySet holds (scope, id) pairs as bits, since ids are dense and may number hundreds of millions.
type keySet map[[2]int64]uint64

func (s keySet) has(scope, id int64) bool { return s[[2]int64{scope, id >> 6}]>>(id&63)&1 != 0 }

// add reports whether the pair is new.
func (s keySet) add(scope, id int64) bool {
	at, bit := [2]int64{scope, id >> 6}, uint64(1)<<(id&63)
	word := s[at]
	s[at] = word | bit
	return word&bit == 0
}
