package build

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/load/internal/paged"
)

// CounterRef identifies a counter within a process.
type CounterRef int32

// Counter is a counter as a file defines it for one GPU.
type Counter struct {
	Name, Description, Block, Expression string
	Event                                int64
	Sizes                                map[string]int64 // The sizes of its dimensions, which have names such as DIMENSION_XCC.
}

type counterKey struct {
	id   int64
	name string
}

// A counterOnGPU names a counter of one GPU. With the zero agent, it stands for that counter on any GPU.
type counterOnGPU struct {
	counter CounterRef
	agent   AgentRef
}

// CounterList identifies the counters of a wide table's columns within a process. The zero CounterList is none.
type CounterList int32

// A value is one counter value of a dispatch, or a wide table's row of them. The values of a dispatch form a linked list.
type value struct {
	number  float64
	next    int64 // The position of the dispatch's next value, or 0.
	counter CounterRef
	row     bool // Then counter is a CounterList, and number is where its values begin in counters.rows.
	whole   bool // It is the sum over all of the counter's instances, and not the value of one.
}

type counters struct {
	keys    []counterKey
	index   map[counterKey]CounterRef
	defined map[counterOnGPU]*Counter
	values  *paged.Array[value]
	lists   [][]CounterRef // The index is a CounterList, minus 1.
	rows    *paged.Array[float64]
	written map[counterOnGPU]*arrowout.CounterDefinition
	names   []nameOnGPU // A cache in front of written. The index is a CounterRef.

	// These belong to the dispatch that is being written.
	totals []total // The index is a CounterRef.
	order  []CounterRef
}

type nameOnGPU struct {
	name string
	gpu  AgentRef
}

type total struct {
	sum         float64
	terms, next int64
}

func (p *Process) counter(key counterKey) CounterRef {
	c := &p.counters
	ref, known := c.index[key]
	if !known {
		p.Keep(counterNames, key.name)
		key.name = strings.Clone(key.name)
		ref, c.keys = CounterRef(len(c.keys)), append(c.keys, key)
		put(&c.index, key, ref)
	}
	return ref
}

// CounterNamed returns a counter of which the file gives only the name.
func (p *Process) CounterNamed(name string) CounterRef { return p.counter(counterKey{name: name}) }

// CounterWithID returns the counter with an id. DefineCounter may describe it earlier or later.
func (p *Process) CounterWithID(id int64) CounterRef { return p.counter(counterKey{id: id}) }

// DefineCounter describes a counter of a GPU. Its first definition also serves GPUs that have none of their own.
func (p *Process) DefineCounter(id int64, gpu AgentRef, c *Counter) {
	p.Keep(counterDefinitions, append(slices.Collect(maps.Keys(c.Sizes)), c.Name, c.Description, c.Block, c.Expression)...)
	key := counterOnGPU{p.CounterWithID(id), gpu}
	put(&p.counters.defined, key, c)
	key.agent = 0
	if p.counters.defined[key] == nil {
		p.counters.defined[key] = c
	}
}

// AddSum gives a counter's value for a dispatch, whose id must be known. NaN stands for none.
func (p *Process) AddSum(dispatch int64, c CounterRef, number float64) {
	p.addValue(dispatch, value{number: number, counter: c, whole: true})
}

// CountersNamed is CounterNamed for the columns of a wide table.
func (p *Process) CountersNamed(names []string) CounterList {
	p.b.Keep(names...)
	if p.counters.rows == nil {
		p.counters.rows = paged.NewArray[float64](&p.b.store)
	}
	refs := make([]CounterRef, len(names))
	for i, name := range names {
		refs[i] = p.CounterNamed(name)
	}
	p.counters.lists = append(p.counters.lists, refs)
	return CounterList(len(p.counters.lists))
}

// AddSums is AddSum for each counter of a list. rocprof-compute's rows have thousands, so they are stored as one value.
func (p *Process) AddSums(dispatch int64, list CounterList, numbers []float64) {
	rows := p.counters.rows
	p.addValue(dispatch, value{row: true, counter: CounterRef(list), number: float64(rows.Count)})
	for len(numbers) > 0 {
		n := copy(rows.From(rows.Count), numbers)
		numbers, rows.Count = numbers[n:], rows.Count+int64(n)
	}
}

// AddTerm is like AddSum, but gives the value of one of the counter's instances.
func (p *Process) AddTerm(dispatch int64, c CounterRef, number float64) {
	p.addValue(dispatch, value{number: number, counter: c})
}

func (p *Process) addValue(dispatch int64, v value) {
	at, s := p.counters.values.Add(v), p.byDispatch.Get(dispatch)
	if s.first == 0 {
		s.first = at
	} else {
		p.counters.values.Edit(s.last).next = at
	}
	s.last = at
	*p.byDispatch.Edit(dispatch) = s
}

// eachValue visits the single values of a linked list.
func (c *counters) eachValue(first int64, visit func(value)) {
	for v := (value{next: first}); v.next > 0; {
		v = c.values.Get(v.next)
		if !v.row {
			visit(v)
			continue
		}
		for i, ref := range c.lists[v.counter-1] {
			visit(value{number: c.rows.Get(int64(v.number) + int64(i)), counter: ref, whole: true})
		}
	}
}

// writeCounters writes the counter values of a dispatch. first is the position of the first value.
func (p *Process) writeCounters(k *arrowout.Kernel, gpu AgentRef, first int64) {
	c := &p.counters
	if c.totals == nil {
		c.totals, c.names = make([]total, len(c.keys)), make([]nameOnGPU, len(c.keys))
	}
	c.eachValue(first, func(v value) {
		t := &c.totals[v.counter]
		if t.terms == 0 {
			c.order = append(c.order, v.counter)
		} else if v.whole {
			p.Lose("counters", "the file gives a dispatch's counter again, and only the first value was kept; "+
				"to see the others, put each pass in a file of its own")
			return
		}
		t.sum, t.terms = t.sum+v.number, t.terms+1
	})
	for v := (value{next: first}); v.next > 0; {
		v = c.values.Get(v.next)
		if !v.whole && !v.row && !math.IsNaN(v.number) {
			p.writeInstance(k, p.definition(v.counter, gpu), &c.totals[v.counter], v.number)
		}
	}
	for _, ref := range c.order {
		if last := &c.names[ref]; last.name == "" || last.gpu != gpu {
			*last = nameOnGPU{p.definition(ref, gpu).Counter, gpu}
		}
		row := arrowout.Counter{Process: p.key, Dispatch: k.Dispatch, Launch: k.Launch, Name: k.Name, Counter: c.names[ref].name}
		if sum := c.totals[ref].sum; math.IsNaN(sum) {
			row.Reason = arrowout.Some("the file gives no number")
		} else {
			row.Value = arrowout.Some(sum)
		}
		p.b.counters.Add(row)
		c.totals[ref] = total{}
	}
	c.order = c.order[:0]
}

// writeInstance writes the next instance of a counter. Its indices are filled in only for wavetap's own
// exports, because other files do not promise an order of instances.
func (p *Process) writeInstance(k *arrowout.Kernel, d *arrowout.CounterDefinition, t *total, number float64) {
	row := arrowout.CounterInstance{Process: p.key, Dispatch: k.Dispatch, Counter: d.Counter, Value: number}
	sizes := [...]arrowout.Maybe[int16]{d.Instances, d.WGPs, d.ShaderArrays, d.ShaderEngines, d.AIDs, d.XCCs}
	places := [...]*arrowout.Maybe[int16]{&row.Instance, &row.WGP, &row.ShaderArray, &row.ShaderEngine, &row.AID, &row.XCC}
	instances := int64(1)
	for _, size := range sizes {
		instances *= int64(max(size.Value, 1))
	}
	for i, rest := 0, t.next; p.FromWavetap && instances == t.terms && i < len(sizes); i++ {
		if size := int64(sizes[i].Value); size > 0 {
			*places[i], rest = arrowout.Some(int16(rest%size)), rest/size
		}
	}
	t.next++
	p.b.instances.Add(row)
}

// definition returns the definition of a counter on a GPU. It writes that row on the first call.
func (p *Process) definition(ref CounterRef, gpu AgentRef) *arrowout.CounterDefinition {
	c, key := &p.counters, counterOnGPU{ref, gpu}
	if row := c.written[key]; row != nil {
		return row
	}
	d := cmp.Or(c.defined[key], c.defined[counterOnGPU{counter: ref}])
	if d == nil {
		d = &Counter{Name: c.keys[ref].name, Event: Unknown}
		if d.Name == "" {
			p.b.err = errors.New("it has values of a counter that it does not name; use the file as the profiler wrote it")
		}
	}
	size := func(name string) arrowout.Maybe[int16] {
		return arrowout.NonZero(maybe[int16](d.Sizes["DIMENSION_"+name]).Value)
	}
	row := &arrowout.CounterDefinition{
		Process: p.key, Agent: p.agent(gpu).Value, Counter: d.Name, Description: d.Description,
		Block: arrowout.NonZero(d.Block), Event: maybe[int32](d.Event), Expression: arrowout.NonZero(d.Expression),
		XCCs: size("XCC"), AIDs: size("AID"), ShaderEngines: size("SHADER_ENGINE"), ShaderArrays: size("SHADER_ARRAY"),
		WGPs: size("WGP"), Instances: size("INSTANCE"),
	}
	row.Lacks.Agent, row.Lacks.Description = gpu == 0, d.Description == ""
	arrowout.Add(p.b.out, *row)
	put(&c.written, key, row)
	counterDefinitions.Check(len(c.written))
	return row
}
