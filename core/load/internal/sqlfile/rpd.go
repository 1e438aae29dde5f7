package sqlfile

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"wavetap/core/internal/lazy"
	"wavetap/core/load/internal/build"
)

// rpd reads rocmProfileData's tables. An op is work on a GPU, and only its call says which process it belongs to.
type rpd struct {
	*database
	b         *build.Builder
	processes map[int64]*rpdProcess
}

type rpdProcess struct {
	*build.Process
	streams    map[uint64]int64 // It maps a stream's handle to its number.
	dispatches int64
}

func readRPD(db *database, b *build.Builder) {
	d := &rpd{db, b, map[int64]*rpdProcess{}}
	d.readCalls()
	d.readOps()
	d.readMonitor()
	if rows := db.count("rocpd_counter", ""); rows > 0 {
		b.Note("wavetap does not read the counters of an rpd file, and left out the %d rows of rocpd_counter", rows)
	}
}

// monitors gives the gauge of each of the tracer's monitors, and what its values are divided by.
var monitors = map[string]struct {
	gauge   build.Gauge
	divisor float64
}{
	"sclk": {build.Clock, 1}, "mclk": {build.MemoryClock, 1}, "power": {build.Power, 1},
	"temp": {build.EdgeTemperature, 1}, "temp_edge": {build.EdgeTemperature, 1}, "temp_hotspot": {build.Temperature, 1},
	"temp_mem": {build.MemoryTemperature, 1}, "gpu_util": {build.Busy, 100}, "mem_util": {build.MemoryBusy, 100},
}

// readMonitor gives the readings to the first process, since the file does not say which made them.
func (d *rpd) readMonitor() {
	if d.count("rocpd_monitor", "") == 0 || len(d.processes) == 0 {
		return
	}
	p := d.processes[slices.Min(slices.Collect(maps.Keys(d.processes)))]
	for r := range d.query(`SELECT deviceId, start, [end], lower(deviceType), monitorType, value FROM rocpd_monitor ORDER BY id`) {
		l, device, name := build.Level{GPU: r.int(), Start: r.int(), End: r.int()}, r.text(), r.text()
		monitor, known := monitors[name]
		if value, err := strconv.ParseFloat(r.text(), 64); known && device == "gpu" && err == nil {
			l.Gauge, l.Value = monitor.gauge, value/monitor.divisor
			p.AddLevel(l)
		} else {
			p.Unread("the monitor " + name)
		}
	}
}

func (d *rpd) process(pid int64) *rpdProcess {
	if pid == build.Unknown && len(d.processes) == 1 {
		for pid = range d.processes {
			break
		}
	}
	if d.processes[pid] == nil {
		d.processes[pid] = &rpdProcess{Process: d.b.Process(), streams: map[uint64]int64{0: 0}}
		d.processes[pid].PID = pid
	}
	return d.processes[pid]
}

// stream numbers a handle such as 0x5634a0.
func (p *rpdProcess) stream(text string) int64 {
	handle, err := strconv.ParseUint(text, 0, 64)
	if err != nil {
		return build.Unknown
	}
	if _, known := p.streams[handle]; !known {
		build.Streams.Check(len(p.streams))
		p.streams[handle] = int64(len(p.streams))
	}
	return p.streams[handle]
}

var (
	tracerInternal = lazy.Regexp(`^(BLOCKING|rpdflush|hcc_activity_callback|\w+Table::writeRows|\w+DataSource::\w+)$`)
	runtimeCall    = lazy.Regexp(`^(hsa_|(__)?(hip|cuda|cu)[A-Z])`)
)

func (d *rpd) readCalls() {
	arguments := "rocpd_string"
	if d.columns["rocpd_ustring"] != nil { // From version 3.
		arguments = "rocpd_ustring"
	}
	for r := range d.query(`SELECT a.pid, a.tid, a.id, a.start, a.[end], n.string, CASE n.string WHEN 'UserMarker' THEN
		(SELECT string FROM %s WHERE id = a.args_id) END FROM rocpd_api a LEFT JOIN rocpd_string n ON n.id = a.apiName_id`, arguments) {
		p := d.process(r.int())
		c := build.Call{Event: build.Event{TID: r.int(), Correlation: r.int(), Start: r.int(), End: r.int()}}
		switch name := r.text(); {
		case name == "UserMarker" && c.Start == c.End:
			c.Operation, c.Text = p.Operation(build.KindMarker, "roctxMarkA"), p.Text(r.bytes())
		case name == "UserMarker":
			c.Operation, c.Text = p.Operation(build.KindMarker, "roctxRangePushA"), p.Text(r.bytes())
		case tracerInternal().MatchString(name):
			continue
		case runtimeCall().MatchString(name):
			c.Operation = p.Operation("", name)
		default: // A range of the tracer's own interface, such as a Python function.
			c.Operation, c.Text = p.Operation(build.KindMarker, "roctxRangePushA"), p.Text([]byte(name))
		}
		p.AddCall(&c)
	}
}

// launchesItems is true of a call whose grid is in work-items.
const launchesItems = "n.string IN ('hipExtModuleLaunchKernel', 'hipHccModuleLaunchKernel')"

// gridsAreArguments reports whether the file has grids as the calls gave them, which for most calls is in workgroups.
// That is so if the tracer used roctracer. With rocprofiler-sdk, grids are in work-items.
func (d *rpd) gridsAreArguments() bool {
	for range d.query(`SELECT 1 FROM rocpd_string WHERE string IN ('hcc_activity_callback', 'CopyHostToDevice', 'CopyDeviceToHost')
		UNION ALL SELECT 1 FROM rocpd_kernelapi k JOIN rocpd_api a ON a.id = k.api_ptr_id JOIN rocpd_string n ON n.id = a.apiName_id
		WHERE NOT %s AND k.gridX %% k.workgroupX != 0`, launchesItems) {
		return true
	}
	return false
}

var rpdDirections = map[string]string{
	"CopyHostToDevice": "HOST_TO_DEVICE", "CopyDeviceToHost": "DEVICE_TO_HOST", "CopyDeviceToDevice": "DEVICE_TO_DEVICE",
	"CopyHostToHost": "HOST_TO_HOST",
}

// readOps takes an op's size or shape from its call, unless the call made several ops of one type, as a graph
// or a split copy does.
func (d *rpd) readOps() {
	const several = `SELECT api_id FROM rocpd_api_ops JOIN rocpd_op x ON x.id = op_id GROUP BY api_id, x.opType_id HAVING count(*) > 1`
	fromCalls := d.gridsAreArguments()
	for r := range d.query(`SELECT a.pid, a.tid, a.id, o.start, o.[end], o.gpuId, o.queueId,
		(SELECT string FROM rocpd_string WHERE id = o.opType_id), (SELECT string FROM rocpd_string WHERE id = o.description_id),
		coalesce(k.stream, c.stream), a.id NOT IN (%s), c.size, %s, k.groupSegmentSize, k.privateSegmentSize,
		k.gridX, k.gridY, k.gridZ, k.workgroupX, k.workgroupY, k.workgroupZ
		FROM rocpd_op o LEFT JOIN (SELECT op_id, min(api_id) AS api_id FROM rocpd_api_ops GROUP BY op_id) l ON l.op_id = o.id
		LEFT JOIN rocpd_api a ON a.id = l.api_id LEFT JOIN rocpd_string n ON n.id = a.apiName_id
		LEFT JOIN rocpd_kernelapi k ON k.api_ptr_id = a.id LEFT JOIN rocpd_copyapi c ON c.api_ptr_id = a.id
		ORDER BY o.id`, several, launchesItems) {
		p, k := d.process(r.int()), build.UnknownDispatch()
		k.Event = build.Event{TID: r.int(), Correlation: r.int(), Start: r.int(), End: r.int()}
		gpu, queue, kind, description, stream := r.int(), r.int(), r.text(), r.text(), p.stream(r.text())
		alone, size, inItems := r.int() == 1, r.int(), r.int() == 1
		if !alone {
			size = build.Unknown
		}
		switch {
		case strings.HasPrefix(kind, "Copy"), strings.HasPrefix(kind, build.KindCopy), kind == "Memcpy":
			addCopy(p.Process, &build.Copy{Event: k.Event, Bytes: size, Stream: stream}, kind, gpu)
		case strings.Contains(kind, "Kernel"), kind == "Task", kind == "FillBuffer": // HIP fills memory with a kernel.
			symbol := build.UnknownSymbol()
			symbol.Name = cmp.Or(description, kind)
			p.dispatches++
			k.ID, k.Queue, k.Stream = p.dispatches, queue, stream
			k.Symbol, k.Agent = p.SymbolLike(&symbol), p.Agent(build.Unexplained, gpu, "GPU")
			if alone {
				readShape(r, &k, fromCalls, inItems)
			}
			p.AddDispatch(&k)
		default:
			p.Unread(kind)
		}
	}
}

// addCopy adds a copy. kind is its direction, as either roctracer or rocprofiler-sdk names it.
func addCopy(p *build.Process, c *build.Copy, kind string, gpu int64) {
	c.Operation = p.Operation(build.KindCopy, cmp.Or(rpdDirections[kind], kind))
	switch kind {
	case "CopyHostToDevice":
		c.Destination = p.Agent(build.Unexplained, gpu, "GPU")
	case "CopyDeviceToHost":
		c.Source = p.Agent(build.Unexplained, gpu, "GPU")
	}
	p.AddCopy(c)
}

// readShape reads the last cells of an op. Some launches have zeros there.
func readShape(r *row, k *build.Dispatch, fromCall, inItems bool) {
	lds, scratch := r.int(), r.int()
	grid, workgroup := [3]int64{r.int(), r.int(), r.int()}, [3]int64{r.int(), r.int(), r.int()}
	if grid[0] <= 0 || workgroup[0] <= 0 {
		return
	}
	for i := 0; i < 3 && fromCall && !inItems; i++ {
		grid[i] *= workgroup[i]
	}
	k.Grid, k.Workgroup = grid, workgroup
	if !fromCall { // A call gives only the dynamic part of LDS, and nothing of scratch.
		k.LDS, k.Scratch = lds, scratch
	}
}
