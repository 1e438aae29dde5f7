package csvfile

import (
	"slices"
	"strings"

	"wavetap/core/internal/lazy"
	"wavetap/core/load/internal/build"
)

// dispatchColumns are the columns that describe a dispatch, under any name that a release has given them.
type dispatchColumns struct {
	eventColumns
	id, name, kernel, agent, gpu, queue, stream, enqueue column
	lds, staticLDS, scratch, vgprs, agprs, sgprs         column
	grid, workgroup                                      [3]column
}

func (t *table) dispatchColumns() dispatchColumns {
	sides := func(name string, others ...string) [3]column {
		return [3]column{t.column(append([]string{name + "x", name}, others...)...), t.column(name + "y"), t.column(name + "z")}
	}
	c := dispatchColumns{
		eventColumns: t.eventColumns(false), id: t.column("dispatchid", "index"), name: t.column("kernelname"),
		kernel: t.column("kernelid"), agent: t.column("agentid"), gpu: t.column("gpuid"), queue: t.column("queueid"),
		stream: t.column("streamid"), enqueue: t.column("dispatchns"),
		lds: t.column("groupsegmentsize"), staticLDS: t.column("ldsblocksize", "ldsperworkgroup", "lds"),
		scratch: t.column("privatesegmentsize", "scratchsize", "scratchperworkitem", "scr"),
		vgprs:   t.column("vgprcount", "archvgpr", "vgpr"), agprs: t.column("accumvgprcount", "accumvgpr"),
		sgprs: t.column("sgprcount", "sgpr"), grid: sides("gridsize", "grd"), workgroup: sides("workgroupsize", "wgr"),
	}
	if c.lds == absent {
		c.lds = c.staticLDS
	}
	return c
}

func (t *table) dispatch(p *build.Process, c *dispatchColumns) *build.Dispatch {
	symbol := build.UnknownSymbol()
	symbol.ID, symbol.Name, symbol.LDS = t.int(c.kernel), t.word(c.name), t.int(c.staticLDS)
	symbol.VGPRs, symbol.AGPRs, symbol.SGPRs = t.int(c.vgprs), t.int(c.agprs), t.int(c.sgprs)
	d := &build.Dispatch{
		Event: t.event(c.eventColumns), ID: t.int(c.id), Queue: t.int(c.queue), Stream: t.int(c.stream), Enqueue: t.time(c.enqueue),
		LDS: t.int(c.lds), Scratch: t.int(c.scratch), Symbol: p.SymbolLike(&symbol), Agent: t.agent(p, c.agent, "GPU"),
	}
	if symbol.Name == "" && c.name != absent && d.ID < 0 && c.kind == absent {
		t.failRow(c.name)
	}
	if c.gpu != absent {
		d.Agent = p.Agent(build.Unexplained, t.int(c.gpu), "GPU")
	}
	for i := range 3 {
		d.Grid[i], d.Workgroup[i] = t.int(c.grid[i]), t.int(c.workgroup[i])
	}
	return d
}

func (s *Set) readKernels(t *table) {
	for c := t.dispatchColumns(); t.next(); {
		p := s.process(t, c.processColumns)
		p.AddDispatch(t.dispatch(p, &c))
	}
}

// counted is like dispatch, for a row with counters. Such a row must have a dispatch id.
func (t *table) counted(p *build.Process, c *dispatchColumns) (d *build.Dispatch, ok bool) {
	d = t.dispatch(p, c)
	if d.ID < 0 {
		t.fail("%.60s is empty, so its counters belong to no dispatch; fill it in, or delete the row", t.names[c.id])
	}
	return d, t.err == nil
}

// merge adds a dispatch of one of rocprof-compute's passes, each of which has its own process and times. It
// reports false if an earlier pass has another kernel under that id.
func merge(p *build.Process, d *build.Dispatch) bool {
	_, sameKernel := p.AddCounted(d)
	if !sameKernel {
		p.Lose("counters", "their dispatch id is another kernel's in an earlier pass, so they were left out; open each pass's own file")
	}
	return sameKernel
}

func (s *Set) readCounters(t *table) {
	c, name, value := t.dispatchColumns(), t.required("Counter_Name"), t.required("Counter_Value")
	c.id, t.timesOptional = t.required("Dispatch_Id", "index"), true
	merged := c.gpu != absent // Only rocprof-compute, which merges passes, writes a GPU_ID column.
	if merged {
		c.processColumns = processColumns{absent, absent}
	}
	times := passTimes{}
	var p *build.Process
	for t.next() {
		p = s.process(t, c.processColumns)
		d, ok := t.counted(p, &c)
		if t.word(name) == "" {
			t.fail("%.60s is empty; fill it in, or delete the row", t.names[name])
		} else if ok && merged {
			ok = merge(p, d)
		} else if ok {
			join(t, p, d)
		}
		if ok {
			p.AddSum(d.ID, p.CounterNamed(t.word(name)), t.float(value))
		}
		if ok && merged {
			times.add(d)
		}
	}
	times.apply(p)
}

// join adds a dispatch from rocprofv3's file of counters. It compares kernel names only if there are no times,
// because --kernel-rename does not apply to every file.
func join(t *table, p *build.Process, d *build.Dispatch) {
	if sameTime, sameKernel := p.AddCounted(d); !sameTime || !sameKernel && d.Start <= 0 {
		t.fail("dispatch %d ran at another time or another kernel in an earlier row or in the kernel trace, so these are "+
			"different runs; give each run a file or a name of its own", d.ID)
	}
}

// notCounters matches the normalised names of a wide file's columns that are not counters. rocprof-compute
// repeats some of them for each pass, with a number, and pandas adds "Unnamed: 0".
var notCounters = lazy.Regexp(`^(|unnamed|index|node|guid|(dispatch|kernel|gpu|agent|queue|stream|process|thread|correlation)id|` +
	`kernelname|queueindex|xccindex|[pt]id|grd|wgr|(grid|workgroup)size[xyz]?|lds(perworkgroup|blocksize)?|scr|scratch(perworkitem|size)|` +
	`(arch|accum)?[vs]gpr(count)?|wavesize|fbar|sig|obj|(dispatch|begin|end|complete)ns|duration([nmu]?s)?|` +
	`(start|end)timestamp)\d*$`)

// remark matches text that is neither a number nor a spreadsheet's mark of an error.
var remark = lazy.Regexp(`^\pL\D*$`)

// counterColumns returns the columns of counters. A column that has a remark in the current row was added by a user.
func (t *table) counterColumns() (counters []column) {
	for i, name := range t.names {
		_, err := new(numbers).real(t.row[i])
		if notCounters().MatchString(normalise(name)) {
			continue
		} else if err != nil && remark().MatchString(t.word(column(i))) {
			t.textColumns = append(t.textColumns, name)
			continue
		} else if slices.Index(t.names, name) < i {
			t.column(normalise(name)) // This reports the duplicate column.
		}
		counters = append(counters, column(i))
	}
	return counters
}

func (s *Set) readWide(t *table) {
	c, laterPass := t.dispatchColumns(), s.layouts[Wide]
	if !t.next() {
		return
	}
	counters := t.counterColumns()
	t.timesOptional = len(counters) > 0
	if t.timesOptional || laterPass {
		c.id = t.required("Dispatch_Id", "index")
	}
	if laterPass {
		c.processColumns = processColumns{absent, absent}
	}
	names, numbers, lists := make([]string, len(counters)), make([]float64, len(counters)), map[*build.Process]build.CounterList{}
	for i, counter := range counters {
		names[i] = strings.TrimSpace(t.names[counter])
	}
	for more := t.err == nil; more; more = t.next() {
		p := s.process(t, c.processColumns)
		if len(counters) == 0 && !laterPass {
			p.AddDispatch(t.dispatch(p, &c))
		} else if d, ok := t.counted(p, &c); ok && (!laterPass || merge(p, d)) {
			if !laterPass {
				p.AddDispatch(d)
			}
			if lists[p] == 0 {
				lists[p] = p.CountersNamed(names)
			}
			for i, counter := range counters {
				numbers[i] = t.float(counter)
			}
			p.AddSums(d.ID, lists[p], numbers)
		}
	}
}

func (s *Set) readTimestamps(t *table) {
	if len(s.processes) != 1 {
		return
	}
	p, c := s.processes[0], t.dispatchColumns()
	t.timesOptional = true
	for t.next() {
		if p.Complete(t.dispatch(p.Process, &c)) {
			p.PID = max(p.PID, t.int(c.pid))
		}
	}
}
