package importer

import (
	"path/filepath"
	"slices"
	"strings"

	"wavetap/core/internal/lazy"
)

// onePass matches the tables that rocprof-compute merges into pmc_perf.csv.
var onePass = lazy.Regexp(`^(results_.*|pmc_perf_\d+|SQ_[A-Z_]+)\.csv$`)

const (
	timesTable  = "timestamps.csv"
	systemTable = "sysinfo.csv"
	roofsTable  = "roofline.csv"
)

// workloads returns the files to read in each of rocprof-compute's folders. The other files there repeat them.
func workloads(paths []string) map[string][]string {
	type tables struct{ merged, passes, times, system, roofs []string }
	folders := map[string]tables{}
	for _, path := range paths {
		in := folders[filepath.Dir(path)]
		switch name := strings.TrimSuffix(filepath.Base(path), ".gz"); {
		case name == "pmc_perf.csv":
			in.merged = append(in.merged, path)
		case onePass().MatchString(name):
			in.passes = append(in.passes, path)
		case name == timesTable:
			in.times = append(in.times, path)
		case name == systemTable:
			in.system = append(in.system, path)
		case name == roofsTable:
			in.roofs = append(in.roofs, path)
		}
		folders[filepath.Dir(path)] = in
	}
	found := map[string][]string{}
	for dir, in := range folders {
		if in.merged != nil {
			found[dir] = slices.Concat(in.merged, in.times, in.system, in.roofs)
		} else if in.system != nil && len(in.passes)+len(in.times) > 0 {
			found[dir] = slices.Concat(in.passes, in.times, in.system, in.roofs)
		}
	}
	return found
}
