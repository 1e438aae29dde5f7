// Package viewer exports a thread trace as the folder that AMD's ROCprof Compute Viewer opens. It is no part of the Go
// API.
package viewer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/decode"
	"wavetap/core/internal/threadtrace/internal/amdgcn"
	"wavetap/core/internal/threadtrace/internal/program"
	"wavetap/core/internal/threadtrace/raw"
	"wavetap/core/internal/threadtrace/rocprof"
)

// viewerVersion is the version of rocprofv3's att-tool that writes this format.
const viewerVersion = "3.0.0"

// maxSourceBytes is the size of the largest source file that is copied for the viewer.
const maxSourceBytes = 16 << 20

// Export writes into dir what rocprofv3 writes for a capture: the folder that ROCprof Compute
// Viewer opens, and the statistics beside it. counters names the in-trace counters, in order. It returns
// the folder's path and the capture's losses. It refuses a folder that exists.
func Export(
	ctx context.Context, c raw.Capture, counters []string, dir string,
) (folder string, losses []arrowout.Loss, err error) {
	name := rocprof.ViewerFolder(c)
	v := &viewer{
		folder:  filepath.Join(dir, name),
		listing: listing{byPC: map[program.PC]int{}},
		steps:   map[int32][]arrowout.Instruction{}, spans: map[int32][][2]int32{},
		waveFiles: document{}, occupancy: map[int16][][6]int64{}, samples: map[int16][][7]int64{},
		clocks: map[int16][][2]int64{}, shaderData: map[int16][][]int64{}, otherSIMD: map[int16][][]int64{},
		kernels: map[program.PC]int64{{}: 0}, changes: map[int32]map[int64]int{},
	}
	if err := cmp.Or(os.MkdirAll(dir, 0o777), os.Mkdir(v.folder, 0o777)); err != nil {
		return "", nil, fmt.Errorf("%w; export into another directory", err)
	}
	defer func() {
		if err != nil {
			os.RemoveAll(v.folder)
		}
	}()
	if err := decode.Capture(ctx, c, v.add); err != nil {
		return "", nil, err
	}
	v.copySources(v.listing.findSources())
	v.writeFile("../stats_"+name+".csv", v.listing.statistics())
	v.write("code.json", v.listing.document())
	v.writeOccupancy()
	v.writeStates()
	for se, samples := range v.samples {
		v.write(fmt.Sprintf("se%d_perfcounter.json", se), document{"data": samples})
	}
	v.writeClocks()
	generation := "vega"
	if v.family > 9 {
		generation = "navi"
	}
	v.write("filenames.json", document{
		"global_begin_time": 0, "gfxv": generation, "gfxip": v.family, "version": viewerVersion,
		"counter_names": append([]string{}, counters...), "wave_filenames": v.waveFiles,
		"thread_trace": true, "pc_sampling": false,
		"shaderdata_filenames": v.writeRecords("shaderdata", "records", v.shaderData,
			"time", "value", "cu", "simd", "wave_id", "flags"),
		"other_simd_filenames": v.writeRecords("other_simd", "instructions", v.otherSIMD,
			"time", "duration", "category"),
	})
	return v.folder, v.losses, v.err
}

// A document is a JSON object.
type document map[string]any

// within returns the object at a path of keys, which it adds if need be.
func (d document) within(path ...any) document {
	for _, key := range path {
		inner, is := d[fmt.Sprint(key)].(document)
		if !is {
			inner = document{}
			d[fmt.Sprint(key)] = inner
		}
		d = inner
	}
	return d
}

type viewer struct {
	folder  string
	err     error // The first failure to write.
	family  amdgcn.Family
	hertz   int64 // The frequency of the constant clock; 0 if no stream gives it.
	listing listing
	losses  []arrowout.Loss

	// These hold each wave's instructions and states until the wave's own row comes.
	steps map[int32][]arrowout.Instruction
	spans map[int32][][2]int32

	waveFiles document
	kernels   map[program.PC]int64    // The number of each kernel, by its entry point.
	changes   map[int32]map[int64]int // By state and time, the change in the number of waves in that state.

	// These hold rows in the viewer's columns, by shader engine.
	occupancy             map[int16][][6]int64
	samples               map[int16][][7]int64
	clocks                map[int16][][2]int64
	shaderData, otherSIMD map[int16][][]int64
}

func (v *viewer) write(name string, d document) {
	data, err := json.Marshal(d)
	v.err = cmp.Or(v.err, err)
	v.writeFile(name, data)
}

func (v *viewer) writeFile(name string, data []byte) {
	if v.err == nil {
		v.err = os.WriteFile(filepath.Join(v.folder, name), data, 0o666)
	}
}

func (v *viewer) add(rows *decode.Rows) {
	v.family, v.hertz = cmp.Or(rows.Family, v.family), cmp.Or(rows.RealtimeHertz, v.hertz)
	v.listing.code, v.losses = rows.Program, append(v.losses, rows.Losses...)
	for _, i := range rows.Instructions.Rows() {
		v.steps[i.Wave] = append(v.steps[i.Wave], i)
	}
	for _, s := range rows.WaveStates.Rows() {
		v.spans[s.Wave] = append(v.spans[s.Wave], [2]int32{int32(s.State), s.Duration})
	}
	for _, w := range rows.Waves {
		if w.Instructions > 0 || w.States > 2 { // rocprofv3 leaves out the other waves too.
			v.writeWave(w)
		}
		delete(v.steps, w.Wave)
		delete(v.spans, w.Wave)
	}
	for _, o := range rows.Occupancy {
		entry := program.PC{Object: o.CodeObject.Value, Address: o.PC.Value}
		if _, numbered := v.kernels[entry]; !numbered {
			v.kernels[entry] = int64(len(v.kernels))
		}
		v.occupancy[o.SE] = append(v.occupancy[o.SE],
			[6]int64{o.Time, int64(o.CU), int64(o.SIMD), int64(o.Slot), int64(o.IsStart), v.kernels[entry]})
	}
	for _, p := range rows.PerfEvents {
		v.samples[p.SE] = append(v.samples[p.SE],
			[7]int64{p.Time, int64(p.C0), int64(p.C1), int64(p.C2), int64(p.C3), int64(p.CU), int64(p.Bank)})
	}
	for _, c := range rows.Realtime {
		v.clocks[c.SE] = append(v.clocks[c.SE], [2]int64{c.ShaderClock, c.RealtimeClock})
	}
	for _, d := range rows.ShaderData {
		v.shaderData[d.SE] = append(v.shaderData[d.SE],
			[]int64{d.Time, int64(d.Value), int64(d.CU), int64(d.SIMD), int64(d.Slot), 0})
	}
	for _, o := range rows.OtherSIMD {
		v.otherSIMD[o.SE] = append(v.otherSIMD[o.SE], []int64{o.Time, int64(o.Cycles), int64(o.Category)})
	}
}

func (v *viewer) writeWave(w arrowout.Wave) {
	instructions, waits, counters := [][5]int64{}, []any{}, outstanding{}
	free, last := w.Begin, w.Begin // The latest end of the instructions that have a pc, and of all of them.
	for _, i := range v.steps[w.Wave] {
		line, end := 0, i.Time+int64(i.Duration)
		last = max(last, end)
		if i.PC.Valid {
			line = v.listing.lineOf(program.PC{Object: i.CodeObject.Value, Address: i.PC.Value}, v.family)
			c := &v.listing.lines[line]
			c.hits, c.duration, c.stall = c.hits+1, c.duration+int64(i.Duration), c.stall+int64(i.Stall)
			c.idle, free = c.idle+max(i.Time-free, 0), max(free, end)
			var links [][2]int
			for _, awaited := range counters.execute(line, c.counters) {
				links = append(links, [2]int{awaited, 0})
			}
			if links != nil {
				waits = append(waits, []any{line, links})
			}
		}
		instructions = append(instructions,
			[5]int64{i.Time, int64(i.Category), int64(i.Stall), int64(i.Duration), int64(line)})
	}
	time := w.Begin
	for _, s := range v.spans[w.Wave] {
		if v.changes[s[0]] == nil {
			v.changes[s[0]] = map[int64]int{}
		}
		v.changes[s[0]][time]++
		time += int64(s[1])
		v.changes[s[0]][time]--
	}
	files, end := v.waveFiles.within(w.SE, w.SIMD, w.Slot), cmp.Or(w.End.Value, last)
	id := len(files)
	name := fmt.Sprintf("se%d_sm%d_sl%d_wv%d.json", w.SE, w.SIMD, w.Slot, id)
	files[fmt.Sprint(id)] = []any{name, w.Begin, end}
	v.write(name, document{
		"name": fmt.Sprint("SE", w.SE), "duration": end - w.Begin,
		"num_stitched": len(instructions), "num_insts": len(instructions),
		"wave": document{
			"cu": w.CU, "id": id, "simd": w.SIMD, "slot": w.Slot, "begin": w.Begin, "end": end,
			"instructions": instructions, "timeline": v.spans[w.Wave], "waitcnt": waits,
		},
	})
}

func (v *viewer) writeOccupancy() {
	d := document{"version": viewerVersion}
	for se, events := range v.occupancy {
		slices.SortStableFunc(events, func(a, b [6]int64) int { return cmp.Compare(a[0], b[0]) })
		d[fmt.Sprint(se)] = events
	}
	for entry, number := range v.kernels {
		d.within("dispatches")[fmt.Sprint(number)] = v.listing.kernelName(entry)
	}
	v.write("occupancy.json", d)
}

// writeClocks writes the readings by which the viewer lines the shader engines up.
func (v *viewer) writeClocks() {
	d := document{"metadata": document{"frequency": v.hertz}}
	for se, readings := range v.clocks {
		d[fmt.Sprint("SE", se)] = readings
	}
	if len(v.clocks) > 0 {
		v.write("realtime.json", d)
	}
}

// writeRecords writes a file of records for each shader engine, and returns the index of those files. Each
// record begins with its time.
func (v *viewer) writeRecords(kind, key string, bySE map[int16][][]int64, columns ...string) document {
	index := document{}
	for se, records := range bySE {
		name := fmt.Sprintf("%s_se%d.json", kind, se)
		v.write(name, document{key: records, key + "_count": len(records), key + "_schema": columns})
		index[fmt.Sprint(se)] = [][]any{{name, records[0][0], records[len(records)-1][0]}}
	}
	return index
}

func (v *viewer) writeStates() {
	for state, changes := range v.changes {
		times := slices.Sorted(maps.Keys(changes))
		counts, waves := make([]int, len(times)), 0
		for i, time := range times {
			waves += changes[time]
			counts[i] = waves
		}
		name := fmt.Sprintf("wstates%d.json", state)
		v.write(name, document{"time": times, "state": counts, "name": name})
	}
}

// copySources copies the source files that exist on this machine, and writes their directory tree.
func (v *viewer) copySources(files []string) {
	tree := document{}
	for i, file := range files {
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxSourceBytes {
			continue
		}
		text, err := os.ReadFile(file)
		if err != nil {
			continue
		}
		folders, base := filepath.Split(file)
		name, in := fmt.Sprintf("source_%d_%s", i, base), tree
		if filepath.IsAbs(file) {
			in = in.within("/")
		}
		for folder := range strings.FieldsFuncSeq(folders, func(r rune) bool { return r == '/' }) {
			in = in.within(folder)
		}
		in[base] = name
		v.writeFile(name, text)
	}
	if len(tree) > 0 {
		v.write("snapshots.json", tree)
	}
}
