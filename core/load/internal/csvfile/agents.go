package csvfile

import (
	"slices"
	"strings"
	"unicode"

	"wavetap/core/load/internal/build"
)

type listedAgent struct {
	build.Agent
	guid string
}

// readAgents reads agent_info.csv, whose numeric columns are named after the driver's properties.
func (s *Set) readAgents(t *table) {
	texts := map[column]bool{t.column("vendorname"): true}
	text := func(name string) column {
		c := t.column(name)
		texts[c] = true
		return c
	}
	guid, kind, name, product, model := text("guid"), text("agenttype"), text("name"), text("productname"), text("modelname")
	perProcess := map[string]int{}
	snake := strings.NewReplacer(" ", "_", "-", "_")
	node := t.column("nodeid")
	for t.next() {
		if n, err := t.whole(t.row[node]); err != nil || n == build.Unknown && t.word(kind) == "" {
			t.failRow(node)
		}
		a := build.Agent{
			Type: strings.ToUpper(t.word(kind)), Name: t.word(name), Product: t.word(product), Model: t.word(model),
			Properties: map[string]uint64{},
		}
		if a.Type != "CPU" && a.Type != "GPU" {
			a.Type = ""
		}
		for i, name := range t.names {
			// A bad number is skipped, not refused, because spreadsheets shorten Hive_Id.
			if n, err := t.whole(t.row[i]); err == nil && n != build.Unknown && !texts[column(i)] && normalise(name) != "" {
				a.Properties[snake.Replace(strings.ToLower(strings.TrimSpace(name)))] = uint64(n)
			}
		}
		build.Properties.Check(len(a.Properties))
		perProcess[t.word(guid)]++
		build.Agents.Check(perProcess[t.word(guid)])
		s.b.Keep(slices.Concat(t.row, t.names)...)
		s.agents = append(s.agents, listedAgent{a, t.word(guid)})
	}
}

var numberings = map[string]build.Numbering{
	"": build.ByLogicalNode, "AGENT": build.ByLogicalNode, "GPU": build.AmongGPUs, "CPU": build.AmongCPUs,
}

// agent reads a cell such as "Agent 2", "GPU 0" or, before ROCm 7, "2". kind is as for build.Process.Agent.
func (t *table) agent(p *build.Process, c column, kind string) build.AgentRef {
	cell := strings.Trim(t.word(c), `"`) // rocpd's converter quotes an empty cell twice.
	digits := strings.TrimLeftFunc(cell, func(r rune) bool { return !unicode.IsDigit(r) })
	by, known := numberings[strings.ToUpper(strings.TrimRight(cell[:len(cell)-len(digits)], " \u00a0-_"))]
	number, err := t.whole(digits)
	if !isNull(cell) && (!known || err != nil || digits == "") {
		t.fail("%.60s is %.40q, which names no agent; write it like \"Agent 2\"", t.names[c], cell)
	}
	return p.Agent(by, number, kind)
}
