package csvfile

import (
	"io"
	"strings"

	"wavetap/core/load/internal/build"
)

// Set reads the files that belong together: those of one process, or of several that columns tell apart.
type Set struct {
	b         *build.Builder
	processes []*setProcess
	last      *setProcess
	agents    []listedAgent
	system    *system
	layouts   map[Layout]bool // The layouts of the files that have been read.
}

type setProcess struct {
	*build.Process
	guid    string
	assumed bool // It has rows that name no process.
}

// NewSet returns an empty set.
func NewSet(b *build.Builder) *Set { return &Set{b: b, layouts: map[Layout]bool{}} }

// Read reads a file. name is what notes call it. Files must come in the order of their layouts.
func (s *Set) Read(r io.Reader, name string) error {
	return s.read(r, name, func(t *table) {
		map[Layout]func(*table){
			Agents: s.readAgents, System: s.readSystem, Roofs: s.readRoofs, Calls: s.readCalls, Pauses: s.readPauses, Kernels: s.readKernels,
			Copies: s.readCopies, Scratch: s.readMemory, Memory: s.readMemory, Counters: s.readCounters, Wide: s.readWide,
		}[t.layout](t)
		s.layouts[t.layout] = true
	})
}

// Complete reads rocprof-compute's timestamps.csv, for what its pmc_perf.csv lacks.
func (s *Set) Complete(r io.Reader, name string) error { return s.read(r, name, s.readTimestamps) }

func (s *Set) read(r io.Reader, name string, rows func(*table)) error {
	t, err := newTable(r)
	if err != nil {
		return err
	}
	rows(t)
	for _, warning := range t.warnings() {
		s.b.Note("%s: %s", name, warning)
	}
	return t.err
}

// Finish ends the set. pid is the number in its files' names, or build.Unknown.
func (s *Set) Finish(pid int64) {
	if len(s.processes) == 0 {
		s.processes = []*setProcess{{Process: s.b.Process()}}
	}
	for _, m := range s.processes {
		for _, a := range s.agents {
			if a.guid == m.guid || a.guid == "" || len(s.processes) == 1 && m.guid == "" && a.guid == s.agents[0].guid {
				m.AddAgent(a.Agent)
			}
		}
		m.LikelyPID = pid
		if s.system != nil {
			m.Host, m.Command, m.GPU = s.system.host, s.system.command, &s.system.gpu
		}
	}
}

// processColumns are the columns that say which process a row belongs to.
type processColumns struct{ guid, pid column }

func (t *table) processColumns() processColumns {
	o := processColumns{t.column("guid"), t.column("processid", "pid")}
	if o.guid == absent && t.column("processid") != absent { // ROCm 7.0's converter calls the counters' guid "pid".
		o.guid = t.column("pid")
	}
	return o
}

// process returns the process of the table's row.
func (s *Set) process(t *table, o processColumns) *build.Process {
	guid, pid := t.word(o.guid), t.int(o.pid)
	if m := s.last; m != nil && guid == m.guid && pid == m.PID {
		return m.Process
	}
	m, candidates := s.find(guid, pid)
	anonymous := guid == "" && pid == build.Unknown
	if candidates > 1 || m == nil && len(s.processes) > 0 && s.processes[0].assumed {
		t.fail("these files are of several processes, and some rows do not say of which; " +
			"open one file at a time, or move away those of an earlier run")
	}
	if m == nil {
		s.b.Keep(guid)
		m = &setProcess{Process: s.b.Process()}
		s.processes = append(s.processes, m)
	}
	if m.guid == "" {
		m.guid = strings.Clone(guid)
	}
	m.PID, m.assumed, s.last = max(m.PID, pid), m.assumed || anonymous, m
	return m.Process
}

// find returns a process to which a row with this guid and pid may belong, and the number of such processes.
func (s *Set) find(guid string, pid int64) (found *setProcess, candidates int) {
	for _, m := range s.processes {
		switch {
		case guid != "" && m.guid != "":
			if guid == m.guid {
				return m, 1
			}
		case pid != build.Unknown && m.PID != build.Unknown:
			if pid == m.PID {
				return m, 1
			}
		default:
			found, candidates = m, candidates+1
		}
	}
	return found, candidates
}
