// Package metric defines what is computed from counters: the metrics of speed_of_light, the operations and bytes
// of a roofline, their peaks on each GPU, and the counters that they need. The definitions are in metrics.txt.
package metric

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"wavetap/core/counters/counter"
)

//go:embed metrics.txt
var definitions string

// A family is the targets that share their expressions.
type family struct {
	names   string // The words by which metrics.txt selects it.
	targets string // What its targets begin with.
	like    string // The target whose built-in counters it has.
}

var families = []family{
	{"gfx908 gfx9", "gfx908", "gfx90a"},
	{"gfx90a gfx9 cdna", "gfx90a", "gfx90a"},
	{"gfx942 gfx9 cdna", "gfx94", "gfx942"},
	{"gfx950 gfx9 cdna", "gfx950", "gfx950"},
	{"gfx10 rdna", "gfx103", "gfx1100"},
	{"gfx11 rdna", "gfx110", "gfx1100"},
	{"gfx115 rdna", "gfx11", "gfx1151"},
	{"gfx12 rdna", "gfx120", "gfx1200"},
	{"unnamed", "", ""},
}

// in reports whether a list with commas between its words selects the family.
func (f family) in(list string) bool {
	names := strings.Fields("all " + f.names)
	return slices.ContainsFunc(strings.Split(list, ","), func(word string) bool { return slices.Contains(names, word) })
}

// A Metric is a quantity that follows from a dispatch's counters.
type Metric struct {
	Name       string
	Unit       string // For the rows of speed_of_light, such as "bytes/s" or "fraction".
	Title      string // For operations, such as "matrix BF16".
	Exact      bool   // The virtual GPU counts it, where it would otherwise model it.
	Unmodelled bool   // The virtual GPU has its counters, but lacks what it measures.
	Optional   bool   // A roofline does without these operations if they were not counted.

	Presets []string // Those that collect its counters, the cheapest first.

	value, peak *counter.Formula // The peak may be nil.
}

// A Table has the metrics of one family of GPUs. It never changes.
type Table struct {
	Metrics    []*Metric // The rows of speed_of_light.
	Operations []*Metric // The kinds of arithmetic. Their peaks are rates.
	Levels     []*Metric // The bytes at each level of memory, from the outermost. Their peaks are rates.
	Derived    []*Metric // The built-in derived counters, such as FETCH_SIZE.

	family family
	inputs []string // The counters and properties that the formulas read, by position.
}

var tables = func() (all []func() *Table) {
	for _, f := range families {
		all = append(all, sync.OnceValue(f.compile))
	}
	return all
}()

// For returns the table for a target, such as gfx942. For an unknown target it has what needs no knowledge of the GPU.
func For(target string) *Table {
	target = strings.ToLower(target)
	return tables[slices.IndexFunc(families, func(f family) bool { return strings.HasPrefix(target, f.targets) })]()
}

// Known reports whether the table is that of a family of GPUs.
func (t *Table) Known() bool { return t.family.like != "" }

// Named returns a row of speed_of_light, or nil if the family has none with the name.
func (t *Table) Named(name string) *Metric {
	if i := slices.IndexFunc(t.Metrics, func(m *Metric) bool { return m.Name == name }); i >= 0 {
		return t.Metrics[i]
	}
	return nil
}

// All returns every row of speed_of_light on any GPU. They have no formulas.
func All() []*Metric {
	sections, _ := family{}.parse()
	return sections["[metrics]"]
}

// parse returns the entries of each section of metrics.txt, and the family's expressions by name.
func (f family) parse() (sections map[string][]*Metric, expressions map[string][]string) {
	sections, expressions = map[string][]*Metric{}, map[string][]string{}
	var section, name string
	for line := range strings.Lines(definitions) {
		switch words := strings.Fields(line); {
		case len(words) == 0 || words[0] == "#":
		case line[0] == '[':
			section = words[0]
		case line[0] != ' ':
			name, sections[section] = words[0], append(sections[section], entry(section, words))
		case f.in(words[1]):
			key := name + map[string]string{"peak": "_peak"}[words[0]]
			expressions[key] = append(expressions[key], strings.Join(words[2:], " "))
		}
	}
	return sections, expressions
}

func entry(section string, words []string) *Metric {
	m := &Metric{Name: words[0]}
	switch section {
	case "[operations]":
		m.Title, m.Optional = strings.CutPrefix(strings.Join(words[1:], " "), "optional ")
	case "[metrics]":
		m.Unit, m.Exact, m.Unmodelled = words[1], slices.Contains(words, "exact"), slices.Contains(words, "unmodelled")
		m.Presets = append(slices.DeleteFunc(strings.Split(words[2], ","), func(word string) bool { return word == "-" }), SpeedOfLight)
		return m
	}
	m.Presets = []string{Roofline, SpeedOfLight}
	return m
}

func (f family) compile() *Table {
	sections, own := f.parse()
	var terms []string
	for _, m := range sections["[operations]"] {
		if own[m.Name] != nil && m.Optional {
			own[m.Name+"_or_0"], terms = []string{m.Name, "0"}, append(terms, m.Name+"_or_0")
		} else if own[m.Name] != nil {
			terms = append(terms, m.Name)
		}
	}
	own["operations"] = []string{strings.Join(terms, " + ")}
	c := counter.Compiler{Target: f.like, Own: own}
	compiled := func(section string) (metrics []*Metric) {
		for _, m := range sections[section] {
			if own[m.Name] == nil {
				continue
			}
			if m.Unit == "fraction" {
				own[m.Name+"_peak"] = []string{"1"}
			}
			if own[m.Name+"_peak"] != nil {
				m.peak = c.Compile(m.Name + "_peak")
			}
			m.value, metrics = c.Compile(m.Name), append(metrics, m)
		}
		return metrics
	}
	t := &Table{Metrics: compiled("[metrics]"), Operations: compiled("[operations]"), Levels: compiled("[levels]"), family: f}
	for _, name := range counter.Derived(f.like) {
		if name == Total(name) {
			t.Derived = append(t.Derived, &Metric{Name: name, Unit: counter.Unit(name), value: c.Compile(name)})
		}
	}
	for _, name := range c.Inputs {
		t.inputs = append(t.inputs, Total(name))
	}
	t.Derived = slices.DeleteFunc(t.Derived, func(m *Metric) bool { return len(t.counters(m, true)) == 1 }) // Such as CU_NUM.
	return t
}

// Total returns the name under which formulas know a counter. A trace has the same value for NAME_sum as for NAME.
func Total(name string) string { return strings.TrimSuffix(name, "_sum") }

// isCounter tells counters, whose names have capitals, from the GPU's properties and the other inputs.
func isCounter(name string) bool { return name != strings.ToLower(name) }

// counters returns the counters that a metric reads: in all its alternatives, or only in the best.
func (t *Table) counters(m *Metric, all bool) (names []string) {
	for _, input := range m.value.Reads(all) {
		if isCounter(t.inputs[input]) {
			names = append(names, t.inputs[input])
		}
	}
	return names
}

// Reads returns every counter from which some metrics can be computed.
func (t *Table) Reads(metrics []*Metric) (names []string) {
	for _, m := range metrics {
		names = append(names, t.counters(m, true)...)
	}
	return names
}
