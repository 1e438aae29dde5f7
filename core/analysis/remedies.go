package analysis

import "slices"

// remedies says how to get rows in the table that some questions are mainly about.
var remedies = []struct {
	table, note string
	methods     []string
}{
	{"kernels", "The trace has no kernels. Record them with --kernel-trace.", []string{
		"top_kernels", "gpu_busy", "idle_gaps", "launch_latency", "queue_depth", "copy_overlap", "kernel_occupancy", "kernel_skew",
	}},
	{"copies", "The trace has no copies. Record them with --memory-copy-trace.", []string{"top_copies"}},
	{"api", "The trace has no calls. Record them with --hip-trace.", []string{"top_calls"}},
	{"markers", "The trace has no marker ranges. Make them with ROCTx, and record them with --marker-trace.",
		[]string{"range_times", "steps", "step_skew"}},
	{"allocations", "The trace has no allocations. Record them with --memory-allocation-trace.", []string{"peak_memory", "memory_use"}},
	{"call_tree", "The trace has no probed calls. Record them with `wavetap instrument`.", []string{"top_functions"}},
	{"samples", "The trace has no stack samples. Record them with `wavetap run --sample`.", []string{"top_samples"}},
	{"usage", "The trace has no readings of the host's memory. Record them with `wavetap run --sample`.", []string{"host_usage"}},
}

// noteRemedy is for a question that got no rows.
func (s *study) noteRemedy(method string) {
	for _, r := range remedies {
		if slices.Contains(r.methods, method) && !s.has(r.table) {
			s.note(r.note)
		}
	}
}
