package amdjson

import (
	"cmp"
	"iter"
	"maps"
	"path/filepath"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/export/internal/run"
	"wavetap/core/export/internal/staged"
)

// Results writes rocprofv3's PREFIX_results.json.
type Results struct {
	Config     map[string]any // The members of metadata.config that the options decide.
	Statistics bool           // Fill summary.
}

// Write writes the file.
func (r Results) Write(p *run.Process, out *staged.Files) error {
	return write(p, out, "_results.json", func(w *writer) {
		w.array("rocprofiler-sdk-tool", func() {
			w.object("", func() {
				w.object("metadata", func() { w.metadata(out.Prefix, r.Config) })
				w.agents()
				each(w, "counters", slices.Values(p.Counters), w.counter)
				w.object("strings", func() { w.strings(out.Prefix) })
				w.code()
				w.array("summary", func() {
					if r.Statistics {
						w.summary()
					}
				})
				w.object("callback_records", func() { each(w, run.Counted.Key(), p.Counted(), w.counted) })
				w.object("buffer_records", w.bufferRecords)
			})
		})
	})
}

func (w *writer) metadata(prefix string, options map[string]any) {
	w.object("node", func() {
		w.value("system_name", "Linux")
		w.value("hostname", w.Row.Host.Value)
		w.null("id", "hash", "machine_id", "release", "version", "hardware_name", "domain_name")
	})
	w.process(w.End)
	w.value("command", append([]string{}, w.Row.Command...))
	config := map[string]any{}
	for _, raw := range []string{"", "raw_"} {
		config[raw+"output_path"], config[raw+"output_file"] = filepath.Dir(prefix), filepath.Base(prefix)
		config[raw+"tmp_directory"] = filepath.Dir(prefix)
	}
	for _, setting := range []string{"shmem_size_hint", "buffer_size", "buffer_fill_policy", "backend"} {
		config["perfetto_"+setting] = nil // Settings of Perfetto's library, which wavetap does not use.
	}
	maps.Copy(config, options)
	w.value("config", config)
}

// process adds the metadata that both layouts have.
func (w *writer) process(end int64) {
	timed := w.End > 0 // A decoded thread trace has no times.
	maybe(w, "pid", w.Row.PID)
	maybe(w, "init_time", arrowout.Maybe[int64]{Value: w.Start, Valid: timed})
	maybe(w, "fini_time", arrowout.Maybe[int64]{Value: end, Valid: timed})
	w.value("emulated", w.Emulated)
	w.pauses()
}

func (w *writer) pauses() {
	each(w, "pauses", slices.Values(w.Pauses()), func(p arrowout.Pause) {
		w.value("cause", p.Cause)
		maybe(w, "thread_id", p.TID)
		w.int("start_timestamp", p.Start)
		maybe(w, "end_timestamp", p.End)
	})
}

func (w *writer) strings(prefix string) {
	w.names(run.CallbackRecords, run.CallbackRecords)
	w.names(run.BufferRecords, run.BufferRecords)
	w.array(run.Markers.Key(), func() {
		for m := range w.Markers() {
			if m.HasMessage() {
				w.pair(m.Correlation, m.Name)
			}
		}
	})
	w.object("correlation_id", func() {
		w.array("external", func() {
			for i, name := range w.Renames {
				w.pair(int64(i+1), name)
			}
		})
	})
	w.object("counters", func() { w.dimensions("dimension_ids") })
	w.empty("pc_sample_instructions", "pc_sample_comments")
	w.threadTraceFiles(prefix)
}

// byID yields each item at the position of its id, counting from 0, and blank in the gaps. The ids must ascend.
func byID[T any](items []T, id func(T) int64, blank T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for position, rest := int64(0), items; position == 0 || len(rest) > 0; position++ {
			item := blank
			if len(rest) > 0 && id(rest[0]) <= position {
				item, rest = rest[0], rest[1:]
			}
			if !yield(item) {
				return
			}
		}
	}
}

// code adds the arrays that readers index by id.
func (w *writer) code() {
	objects := byID(w.CodeObjects, func(c arrowout.CodeObject) int64 { return int64(c.ID) }, arrowout.CodeObject{})
	each(w, "code_objects", objects, func(c arrowout.CodeObject) { w.codeObject(&c) })
	symbols := byID(w.Symbols, func(s *run.Symbol) int64 { return int64(s.KernelID) }, noSymbol)
	each(w, "kernel_symbols", symbols, w.namedSymbol)
	functions := byID(w.HostFunctions, func(f run.HostFunction) int64 { return f.ID }, run.HostFunction{Symbol: noSymbol})
	each(w, "host_functions", functions, func(f run.HostFunction) {
		w.hostFunction(&f)
		w.value("formatted_host_function_name", f.Formatted)
		w.value("demangled_host_function_name", f.Demangled)
		w.value("truncated_host_function_name", f.Truncated)
	})
}

func (w *writer) namedSymbol(s *run.Symbol) {
	w.symbol(s)
	w.value("formatted_kernel_name", s.Formatted)
	w.value("demangled_kernel_name", s.Demangled)
	w.value("truncated_kernel_name", s.Truncated)
}

func (w *writer) summary() {
	for _, s := range w.Statistics() {
		w.object("", func() {
			w.value("domain", s.Name)
			w.object("stats", func() {
				w.totals(&s.Totals)
				byName := slices.SortedFunc(slices.Values(s.ByName), func(a, b run.Totals) int { return cmp.Compare(a.Name, b.Name) })
				each(w, "operations", slices.Values(byName), func(t run.Totals) {
					w.value("key", t.Name)
					w.object("value", func() { w.totals(&t) })
				})
			})
		})
	}
}

func (w *writer) totals(t *run.Totals) {
	w.int("count", t.Count)
	w.int("sum", t.Sum)
	w.value("sqr", t.Squares())
	w.int("min", t.Min)
	w.int("max", t.Max)
	w.float("mean", t.Mean())
	w.float("stddev", t.Deviation())
	w.float("variance", t.Variance())
}

func (w *writer) bufferRecords() {
	call := func(c *run.Call) { w.event(&c.Event, callSize, ids{internal: c.Correlation, ancestor: c.Parent}) }
	each(w, run.Dispatches.Key(), w.Dispatches(), func(d *run.Dispatch) {
		w.event(&d.Event, dispatchSize, ids{internal: d.Correlation, external: d.External})
		w.dispatchInfo(d, d.Row.Dispatch)
		w.handle("stream_id", d.Stream)
	})
	each(w, run.HIP.Key(), w.Calls(run.HIP), func(c *run.Call) {
		w.callWithArguments(c, hipCallSize)
		w.object("stream_id", func() { maybe(w, "handle", w.StreamOf(c)) })
	})
	each(w, run.HSA.Key(), w.Calls(run.HSA), call)
	each(w, run.Markers.Key(), w.Markers(), func(m *run.Marker) {
		w.event(&m.Event, callSize, ids{internal: m.Correlation, ancestor: m.Parent})
	})
	each(w, run.RCCL.Key(), w.Calls(run.RCCL), call)
	each(w, run.Copies.Key(), w.Copies(), func(c *run.Copy) {
		w.copy(c, ids{internal: c.Correlation})
		w.handle("stream_id", c.Stream)
	})
	each(w, run.Allocations.Key(), w.Allocations(), func(a *run.Allocation) {
		w.allocation(a, ids{internal: a.Correlation})
		w.object("stream_id", func() { w.null("handle") })
	})
	each(w, run.Scratch.Key(), w.Scratch(), func(s *run.ScratchEvent) { w.scratch(s, ids{}) })
	each(w, run.RocDecode.Key(), w.Calls(run.RocDecode), func(c *run.Call) { w.callWithArguments(c, rocDecodeCallSize) })
	for d := run.RocDecode + 1; d < run.Domains; d++ {
		each(w, d.Key(), w.Calls(d), call)
	}
	w.empty("pc_sample_host_trap", "pc_sample_stochastic")
}

func (w *writer) callWithArguments(c *run.Call, size int64) {
	arguments, result := splitResult(c.Arguments)
	w.event(&c.Event, size, ids{internal: c.Correlation, ancestor: c.Parent})
	w.array("args", func() {
		for _, a := range arguments {
			w.object("", func() {
				w.value("type", "") // The trace does not have C's types.
				w.value("name", a.Name)
				w.value("value", a.Value)
			})
		}
	})
	w.object("retval", func() { maybe(w, "uint64_t_retval", result) })
}
