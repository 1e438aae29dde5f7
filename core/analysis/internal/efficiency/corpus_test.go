package efficiency_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/internal/coretest"
	"wavetap/core/load"
)

type row = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(tb testing.TB, path string) *arrowout.Trace {
	return must(load.Open(context.Background(), path, tb.TempDir()))
}

func workload(tb testing.TB, name string) string {
	return coretest.Corpus(tb, "answers/counters/"+name)[0]
}

// ask returns the rows of an answer, and its notes.
func ask(trace *arrowout.Trace, method string, query analysis.Query) (rows []row, notes string) {
	answer := must(analysis.Ask(context.Background(), trace, method, query))
	var encoded bytes.Buffer
	must(0, array.RecordToJSON(answer.Rows, &encoded))
	for line := range bytes.Lines(encoded.Bytes()) {
		var r row
		must(0, json.Unmarshal(line, &r))
		rows = append(rows, r)
	}
	return rows, strings.Join(answer.Notes, "\n")
}

// expect finds the first row that has the cells of key, and compares it with want. Numbers may differ by 0.5%.
func expect(t *testing.T, rows []row, key, want row) {
	t.Helper()
	differs := func(r, cells row, tolerance float64) bool {
		for column, cell := range cells {
			got, isNumber := r[column].(float64)
			if number, wantsNumber := cell.(float64); isNumber && wantsNumber && math.Abs(got-number) <= tolerance*number {
				continue
			} else if r[column] != cell {
				return true
			}
		}
		return false
	}
	i := slices.IndexFunc(rows, func(r row) bool { return !differs(r, key, 0) })
	if i < 0 {
		t.Errorf("no row has %v", key)
	} else if differs(rows[i], want, 0.005) {
		t.Errorf("got %v\nwant %v", rows[i], want)
	}
}

func TestSpeedOfLightIsRocprofComputes(t *testing.T) {
	number := func(cell string) any {
		if cell == "" {
			return nil
		}
		return must(strconv.ParseFloat(cell, 64))
	}
	for _, name := range []string{"vcopy_mi200", "vcopy_mi300a", "bmm1_mi300x"} {
		dir := workload(t, name)
		rows, _ := ask(open(t, dir), "speed_of_light", analysis.Query{By: "dispatch"})
		expected := must(csv.NewReader(bytes.NewReader(must(os.ReadFile(filepath.Join(dir, "expected/speed_of_light.csv"))))).ReadAll())
		if len(expected) < 20 {
			t.Fatal(name, expected)
		}
		for _, cells := range expected[1:] {
			expect(t, rows, row{"dispatch_id": number(cells[0]), "metric": cells[1]},
				row{"value": number(cells[2]), "peak": number(cells[3]), "modelled": false})
		}
	}
}

// Each of its 150 dispatches does 2^30 multiplications and as many additions, in BF16.
func TestRooflineOfAGEMM(t *testing.T) {
	rows, notes := ask(open(t, workload(t, "bmm1_mi300x")), "roofline", analysis.Query{Pattern: "matrix"})
	expect(t, rows, row{"level": "hbm"}, row{
		"count": 150.0, "flops": 150 * 0x1p31, "intensity": 30.95, "bound": "memory", "precision": "matrix BF16",
		"compute_roof": 516455.44e9, "memory_roof": 4244.35e9, "roofs": "roofline.csv", "limiting": false,
	})
	expect(t, rows, row{"level": "l1"}, row{"intensity": 3.048, "bound": "memory", "share_of_roof": 0.736, "limiting": true})
	expect(t, rows, row{"level": "lds"}, row{"bound": "compute"})
	if !strings.Contains(notes, "roofline.csv") {
		t.Error(notes)
	}
}

// vcopy reads and writes 2^20 doubles. The MI300A's L1 reads in lines of 128 bytes, and the MI200's in lines of 64.
func TestRooflineOfACopy(t *testing.T) {
	for path, roofs := range map[string]string{"vcopy_mi200/pmc_perf.csv": "roofline.csv", "vcopy_mi300a": "description"} {
		trace := open(t, workload(t, path))
		rows, _ := ask(trace, "roofline", analysis.Query{By: "dispatch"})
		for _, level := range []string{"hbm", "l2"} {
			expect(t, rows, row{"level": level}, row{"flops": 0.0, "bytes": 0x1p24, "bound": "memory", "roofs": roofs, "limiting": level == "hbm"})
		}
		rows, _ = ask(trace, "derived_counters", analysis.Query{})
		expect(t, rows, row{"counter": "FETCH_SIZE"}, row{"value": 8192.0, "unit": "KiB"})
		expect(t, rows, row{"counter": "Wavefronts"}, row{"value": 0x1p20 / 64})
	}
}

func TestAFailedBenchmarkLeavesTheDescriptionsRoofs(t *testing.T) {
	for _, content := range []string{"", "device,HBMBw\n", "device,HBMBw,L2Bw\n0,0,N/A\n"} {
		dir := t.TempDir()
		must(0, os.CopyFS(dir, os.DirFS(workload(t, "vcopy_mi300a"))))
		must(0, os.WriteFile(filepath.Join(dir, "roofline.csv"), []byte(content), 0o600))
		rows, _ := ask(open(t, dir), "roofs", analysis.Query{})
		expect(t, rows, row{"roof": "hbm"}, row{"value": 3993.6e9, "origin": "description"})
	}
}

// Since 2026, rocprof-compute has other names for two columns, and leaves the passes' files unmerged.
func TestALaterLayoutOfAWorkload(t *testing.T) {
	from, dir := workload(t, "vcopy_mi200"), t.TempDir()
	renamed := strings.NewReplacer("workload_name", "workload_path", "num_hbm_channels", "num_memory_channels", ",1600,", ",1500,")
	for old, name := range map[string]string{"sysinfo.csv": "sysinfo.csv", "pmc_perf.csv": "results_pmc_perf_0.csv"} {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(renamed.Replace(string(must(os.ReadFile(filepath.Join(from, old)))))), 0o600))
	}
	rows, _ := ask(open(t, dir), "speed_of_light", analysis.Query{By: "dispatch"})
	expect(t, rows, row{"metric": "memory_read_bandwidth"}, row{"value": 409.64e9, "peak": 1536e9})
}

// Each row of this file has the times of its own pass. rocprof-compute calls the second dispatch 1, and gives these values.
func TestAWorkloadWithARowForEachCounter(t *testing.T) {
	trace := open(t, coretest.Corpus(t, "profiles/rocprof_compute/vcopy_mi300x_a1_rocpd")[0])
	rows, _ := ask(trace, "speed_of_light", analysis.Query{By: "dispatch"})
	for metric, value := range map[string]float64{"valu_iops": 779.03e9, "salu_utilization": 0.012896, "l2_bandwidth": 3797.47e9} {
		expect(t, rows, row{"dispatch_id": 2.0, "metric": metric}, row{"value": value})
	}
}

// These files have derived counters in place of the events, which rocprofv3 spread over 12 passes.
func TestFilesOfRocprof(t *testing.T) {
	trace := open(t, coretest.Corpus(t, "profiles/rocprofv3_csv/matmul_counters_12pass")[0])
	rows, _ := ask(trace, "speed_of_light", analysis.Query{})
	expect(t, rows, row{"metric": "l2_hit_rate"}, row{"value": 0.997, "count": 1.0})
	expect(t, rows, row{"metric": "memory_bytes"}, row{"value": 1024 * (1552.5625 + 275.15625)})
	expect(t, rows, row{"metric": "valu_utilization"}, row{"value": 0.1815})
	expect(t, rows, row{"metric": "mfma_flops_f16"},
		row{"value": nil, "peak": 191.5e12, "reason": "the counters were not collected; record with --preset roofline"})

	trace = open(t, coretest.Corpus(t, "profiles/legacy_rocprof/matmul_counters/result.csv")[0])
	rows, notes := ask(trace, "speed_of_light", analysis.Query{})
	expect(t, rows, row{"metric": "memory_read_bandwidth"}, row{"peak": nil, "reason": "the trace has no duration for the kernel"})
	if !strings.Contains(notes, "does not name its GPU") {
		t.Error(notes)
	}
	rows, _ = ask(trace, "speed_of_light", analysis.Query{Target: "gfx90a"})
	expect(t, rows, row{"metric": "active_lanes"}, row{"share": 1.0})
}

// BenchmarkWorkload includes the import.
func BenchmarkWorkload(b *testing.B) {
	path := workload(b, "bmm1_mi300x")
	for b.Loop() {
		must(analysis.Ask(context.Background(), open(b, path), "speed_of_light", analysis.Query{}))
	}
}
