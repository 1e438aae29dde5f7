package pmc

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"wavetap/core/counters/counter"
	"wavetap/core/internal/amd/topology"
	"wavetap/core/internal/settings/filter"
)

// maxCounters bounds the planner's work, and the size of the agent's settings.
const maxCounters = 1024

// Request is what one job wants counted.
type Request struct {
	Counters []string   // NAME or NAME:device=N; an entry may hold several, with blanks or commas between.
	Presets  []string   // As ParsePresets returns them. Their counters are added to Counters.
	Groups   [][]string // In place of Counters: lists that alternate within one run.
	Interval uint64     // For how many dispatches in a row each group is counted.
	Replay   bool       // Each dispatch is run once for each pass, so that the command runs only once.
	GPUs     []uint     // The indexes of the GPUs to count on; none for all.
	Filter   filter.Rules
}

// Empty reports whether no counter is asked for.
func (r Request) Empty() bool {
	return len(split(r.Counters)) == 0 && len(r.Presets) == 0 && len(r.Groups) == 0
}

func split(entries []string) []string {
	return strings.FieldsFunc(strings.Join(entries, " "), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// item is a counter, and the GPUs that it is wanted on.
type item struct {
	name    string
	all     bool
	devices []uint64
}

func (it item) wantedOn(gpu int) bool { return it.all || slices.Contains(it.devices, uint64(gpu)) }

// items reads a list of counters. Each comes once, as its definition spells it.
func (p *planner) items(entries []string) (items []item, _ error) {
	words := split(entries)
	if len(words) > maxCounters {
		return nil, fmt.Errorf("%d counters are more than the limit of %d; ask for fewer", len(words), maxCounters)
	}
	for _, word := range words {
		typed, qualifier, qualified := strings.Cut(word, ":")
		name, err := p.canonical(typed)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(items, func(it item) bool { return it.name == name })
		if i < 0 {
			i, items = len(items), append(items, item{name: name})
		}
		if !qualified {
			items[i].all = true
			continue
		}
		number, isDevice := strings.CutPrefix(strings.ToLower(qualifier), "device=")
		device, err := strconv.ParseUint(number, 10, 63)
		if !isDevice || err != nil {
			return nil, fmt.Errorf("%q does not name a GPU; write %s:device=N, where N is its index from 0", word, name)
		}
		items[i].devices = append(items[i].devices, device)
		if device >= uint64(len(p.gpus)) {
			p.warn("%s is not collected: no GPU has index %d", word, device)
		}
	}
	return items, nil
}

// canonical returns a name as its definition spells it.
func (m *Machine) canonical(typed string) (string, error) {
	if name, known := m.definitions.Canonical(typed); known {
		return name, nil
	}
	var targets []string
	for _, gpu := range m.gpus {
		targets = append(targets, gpu.Target())
	}
	remedy := "`wavetap counters` lists them"
	if m.DefinedIn == "" {
		remedy += ", and --extra-counters adds definitions, such as ROCm's counter_defs.yaml"
	}
	if near := m.definitions.Suggest(typed, targets); len(near) > 0 {
		return "", fmt.Errorf("unknown counter %q; did you mean %s? %s", typed, strings.Join(near, " or "), remedy)
	}
	return "", fmt.Errorf("unknown counter %q; %s", typed, remedy)
}

// Find returns a GPU's definition of the counter that the user typed.
func (m *Machine) Find(typed string, gpu topology.Node) (*counter.Counter, error) {
	name, err := m.canonical(typed)
	if err != nil {
		return nil, err
	}
	return m.definitions.Resolve(name, gpu.Target(), gpu.Properties)
}
