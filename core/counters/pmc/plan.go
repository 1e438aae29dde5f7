package pmc

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"wavetap/core/counters/counter"
	"wavetap/core/internal/amd/topology"
	"wavetap/core/internal/protocol/order"
)

// Pass is what one run of the command counts.
type Pass struct {
	Names   []string // The names of its counters.
	Replay  bool     // Its groups do not alternate: each dispatch is run once for each of them.
	order   order.Counters
	library order.Library
	groups  map[uint32][]*Group // The groups of each GPU, by its node.
}

// Group is the counters that one GPU collects for one dispatch.
type Group struct {
	Counters []Counter
	Events   []order.Event // In the order in which the agent numbers them.
}

// Groups returns the groups of the GPU that HSA knows as that node.
func (p *Pass) Groups(node uint32) []*Group { return p.groups[node] }

// AddTo makes the pass part of the agent's settings.
func (p *Pass) AddTo(o *order.Order) { o.Library, o.Counters = p.library, &p.order }

type planner struct {
	*Machine
	request   Request
	chosen    []topology.Node
	unpowered map[int]error // The GPUs whose power state keeps them from counting, by index.
	warnings  []string
}

func (p *planner) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.warnings, text) {
		p.warnings = append(p.warnings, text)
	}
}

// wanted is a requested counter as each chosen GPU collects it. An entry is nil for a GPU on which it is not wanted.
type wanted struct {
	name     string
	counters []*Counter
	demand
}

// Plan returns the fewest passes that collect the counters, and what the user should be warned of.
// It returns no pass if no GPU has any of the counters to collect.
func (m *Machine) Plan(r Request) (passes []*Pass, warnings []string, err error) {
	p := &planner{Machine: m, request: r, unpowered: map[int]error{}}
	lists := r.Groups
	if len(lists) == 0 {
		lists = [][]string{r.Counters}
	} else if len(split(r.Counters)) > 0 {
		return nil, nil, errors.New("pmc and pmc_groups exclude each other; give them in different jobs")
	} else if len(r.Presets) > 0 {
		return nil, nil, errors.New("a preset and pmc_groups exclude each other; give them in different jobs")
	}
	if r.Replay { // Every dispatch gets every group, so the groups can be split anew.
		lists = [][]string{slices.Concat(lists...)}
	}
	items := make([][]item, len(lists))
	for i, list := range lists { // This comes first, so that a misspelling is found even without a GPU.
		if items[i], err = p.items(list); err != nil {
			return nil, nil, err
		}
	}
	if err := p.chooseGPUs(); err != nil {
		return nil, nil, err
	}
	if items[0], err = p.withPresets(items[0]); err != nil {
		return nil, nil, err
	}
	var groups [][]wanted
	for i, list := range items {
		resolved, err := p.resolveAll(list)
		if err != nil {
			return nil, nil, err
		}
		parts := fewestParts(resolved)
		if len(r.Groups) > 0 && !r.Replay && len(parts) > 1 {
			return nil, nil, fmt.Errorf("group %d of pmc_groups does not fit one pass; split it into %v", i+1, namesOf(parts))
		}
		groups = append(groups, parts...)
	}
	if (len(r.Groups) > 0 || r.Replay) && len(groups) > 0 {
		return []*Pass{p.pass(groups)}, p.warnings, nil
	}
	for i := range groups {
		passes = append(passes, p.pass(groups[i:i+1]))
	}
	return passes, p.warnings, nil
}

// chooseGPUs fails unless some GPU that is asked for can count. The others may be ones that the program never uses.
func (p *planner) chooseGPUs() error {
	chosen, warnings, err := p.Chosen(p.request.GPUs)
	p.chosen, p.warnings = chosen, append(p.warnings, warnings...)
	if err != nil {
		return err
	}
	var problems []error
	for _, gpu := range chosen {
		if err := p.PowerProblem(gpu); err != nil {
			p.unpowered[gpu.GPUIndex()], problems = err, append(problems, err)
		}
	}
	if len(problems) > 0 && len(problems) == len(chosen) {
		return MachineError{errors.Join(problems...)}
	}
	if p.noLibrary != nil {
		return MachineError{p.noLibrary}
	}
	return nil
}

// resolveAll refuses a counter whose definition is faulty wherever it is wanted.
func (p *planner) resolveAll(items []item) (list []wanted, _ error) {
	for _, it := range items {
		w := wanted{it.name, make([]*Counter, len(p.chosen)), demand{capacity: map[string]int{}}}
		for i, gpu := range p.chosen {
			if !it.wantedOn(gpu.GPUIndex()) {
				continue
			}
			c, d := p.resolve(it.name, gpu)
			if err := p.unpowered[gpu.GPUIndex()]; err != nil {
				c.Unreadable, d = err.Error(), demand{}
				p.warn("%s", c.Unreadable)
			} else if c.Unreadable != "" {
				p.warn("%s will be null: %s", it.name, c.Unreadable)
			}
			w.counters[i], w.needs = &c, append(w.needs, d.needs...)
			maps.Copy(w.capacity, d.capacity)
		}
		first := slices.IndexFunc(w.counters, func(c *Counter) bool { return c != nil })
		if first < 0 {
			continue
		}
		if !slices.ContainsFunc(w.counters, func(c *Counter) bool { return c != nil && c.faulty == nil }) {
			return nil, w.counters[first].faulty
		}
		list = append(list, w)
	}
	return list, nil
}

func fewestParts(list []wanted) (parts [][]wanted) {
	needs, capacity := make([][]counter.Need, len(list)), map[string]int{}
	for i, w := range list {
		needs[i] = w.needs
		maps.Copy(capacity, w.capacity)
	}
	for _, indexes := range counter.Split(needs, capacity) {
		var part []wanted
		for _, i := range indexes {
			part = append(part, list[i])
		}
		parts = append(parts, part)
	}
	return parts
}

func namesOf(parts [][]wanted) [][]string {
	names := make([][]string, len(parts))
	for i, part := range parts {
		for _, w := range part {
			names[i] = append(names[i], w.name)
		}
	}
	return names
}

// pass makes a pass whose groups alternate, or are replayed.
func (p *planner) pass(parts [][]wanted) *Pass {
	r := p.request
	pass := &Pass{Names: slices.Concat(namesOf(parts)...), groups: map[uint32][]*Group{}, library: p.OrderedLibrary()}
	pass.order = order.Counters{Filter: r.Filter, Interval: max(1, r.Interval)}
	if r.Replay && len(parts) > 1 { // A dispatch's own run always counts the first group.
		pass.Replay, pass.order.Interval = true, math.MaxUint64
	}
	for i, gpu := range p.chosen {
		model, _ := p.modelOf(gpu) // If this fails, so did each event of the GPU.
		node, kind := uint32(gpu.Properties["logical_node_id"]), order.Kind{Model: model}
		for _, part := range parts {
			if g := p.group(part, i); len(g.Counters) > 0 {
				pass.groups[node], kind.Groups = append(pass.groups[node], g), append(kind.Groups, g.Events)
			}
		}
		kinds := &pass.order.Kinds
		same := slices.IndexFunc(*kinds, func(k order.Kind) bool {
			return k.Model == kind.Model && reflect.DeepEqual(k.Groups, kind.Groups)
		})
		if same >= 0 {
			(*kinds)[same].Nodes = append((*kinds)[same].Nodes, node)
		} else if len(kind.Groups) > 0 {
			kind.Nodes = []uint32{node}
			*kinds = append(*kinds, kind)
		}
	}
	return pass
}

// group returns the counters of a part that the i-th chosen GPU collects.
func (p *planner) group(part []wanted, i int) *Group {
	g := &Group{}
	for _, w := range part {
		c := w.counters[i]
		if c == nil {
			continue
		}
		g.Counters = append(g.Counters, *c)
		if c.Unreadable != "" {
			continue
		}
		for _, e := range c.Events {
			block, _ := p.block(p.chosen[i], e) // It was found when the counter was resolved.
			if planned := (order.Event{Event: e, Shape: block.Shape}); !slices.Contains(g.Events, planned) {
				g.Events = append(g.Events, planned)
			}
		}
	}
	return g
}
