package analysis

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/memory"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/kernellabel"
	"wavetap/core/internal/rows/scan"
)

const (
	gemm1 = "Cijk_Ailk_Bljk_SB_MT64x64x16_SN_GSU1"
	gemm4 = "Cijk_Ailk_Bljk_SB_MT64x64x16_SN_GSU4"
	fill  = "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<c10::BFloat16>>(int)"
	solve = "void jacobi<double>(double*)"
)

func labelled(t *testing.T, names ...string) *arrowout.Trace {
	var all tables
	for i, name := range names {
		all.kernels = append(all.kernels, kernel(name, 0, 100, int64(200-10*i)))
	}
	return all.write(t, t.TempDir())
}

// cellsOf returns some columns of each row as one text.
func cellsOf(a Answer, columns string) (rows []string) {
	for row := range int(a.Rows.NumRows()) {
		var cells []string
		for column := range strings.FieldsSeq(columns) {
			cells = append(cells, scan.Column(a.Rows, column).ValueStr(row))
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
	return rows
}

func wantCells(t *testing.T, a Answer, columns string, want ...string) {
	t.Helper()
	if got := cellsOf(a, columns); !slices.Equal(got, want) {
		t.Errorf("%s are %q, not %q", columns, got, want)
	}
}

func TestKernelsHaveShortNamesAndCategories(t *testing.T) {
	trace := labelled(t, gemm1, gemm4, fill, solve, "")
	wantCells(t, ask(t, trace, "top_kernels", Query{}), "short_name category",
		"Cijk_Ailk_Bljk_SB_MT64x64x16 [GSU1]|GEMM", "Cijk_Ailk_Bljk_SB_MT64x64x16 [GSU4]|GEMM",
		"vectorized_elementwise<FillFunctor, bf16>|elementwise", "jacobi<double>|other", "(null)|(null)")
	wantCells(t, ask(t, trace, "top_categories", Query{}), "category kernels total share top_kernel",
		"GEMM|2|190|0.475|"+gemm1, "elementwise|1|80|0.2|"+fill, "other|1|70|0.175|"+solve, "(null)|1|60|0.15|(null)")
}

func TestShortNamesArePatterns(t *testing.T) {
	trace := labelled(t, gemm1, gemm4, fill, "bf16_scale")
	for _, row := range cellsOf(ask(t, trace, "top_kernels", Query{}), "short_name") {
		wantCells(t, ask(t, trace, "top_kernels", Query{Pattern: row}), "short_name", row)
	}
	wantCells(t, ask(t, trace, "top_kernels", Query{Pattern: "elementwise<Fill"}), "name", fill)
	wantCells(t, ask(t, trace, "top_kernels", Query{Pattern: "bf16"}), "name", "bf16_scale")

	fromOtherTrace := Query{Pattern: "Cijk_Ailk_Bljk_SB_MT64x64x16 [GSU4]"}
	wantCells(t, ask(t, labelled(t, gemm4), "top_kernels", fromOtherTrace), "name", gemm4)
	wantCells(t, ask(t, labelled(t, gemm1), "top_kernels", fromOtherTrace), "name")
}

func TestDiffTellsApartTheKernelsOfBothTraces(t *testing.T) {
	a, _, err := Diff(context.Background(), labelled(t, gemm1), labelled(t, gemm4), Comparison{})
	if err != nil {
		t.Fatal(err)
	}
	wantCells(t, a, "status short_name", "vanished|Cijk_Ailk_Bljk_SB_MT64x64x16 [GSU1]", "appeared|Cijk_Ailk_Bljk_SB_MT64x64x16 [GSU4]")
}

func TestTheTableOfKernelsIsLabelledAndFreed(t *testing.T) {
	allocator := memory.NewCheckedAllocator(memory.DefaultAllocator)
	r := LabelledKernels(labelled(t, solve, gemm1, "", gemm4, solve), allocator)
	var got []string
	for r.Next() {
		got = append(got, cellsOf(Answer{Rows: r.Record()}, "short_name category")...)
	}
	r.Release()
	allocator.AssertSize(t, 0)
	if want := []string{
		"jacobi<double>|other", "Cijk_Ailk_Bljk_SB_MT64x64x16 [GSU1]|GEMM", "(null)|(null)",
		"Cijk_Ailk_Bljk_SB_MT64x64x16 [GSU4]|GEMM", "jacobi<double>|other",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func useRules(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "rules.txt")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(kernellabel.Variable, path)
	return path
}

func TestTheUsersRulesComeFirst(t *testing.T) {
	useRules(t, "\uFEFF# Ours\r\n\r\n  linear solver : jacobi<(\\w+)> => relax_$1_x  # A comment.\r\n"+
		"Reduction: 'Cijk_Ailk_Bljk_SB_MT64x64x16 [GSU4]'\r\nat::native::Fill => zero\r\nother: GSU4")
	wantCells(t, ask(t, labelled(t, gemm1, gemm4, fill, solve), "top_kernels", Query{}), "short_name category",
		"Cijk_Ailk_Bljk_SB_MT64x64x16 [GSU1]|GEMM", "Cijk_Ailk_Bljk_SB_MT64x64x16 [GSU4]|reduction",
		"zero|elementwise", "relax_double_x|linear solver")
}

func TestAMistakeInTheRulesNamesItsFileAndLine(t *testing.T) {
	trace := labelled(t, solve)
	for line, want := range map[string]string{
		"solver jacobi": "is no rule", "solver:": "is no rule", "at::native": "is no rule", "solver: jacobi =>": "is no rule",
		"solver: => x": "is no rule", "solver: *jacobi": "write .* for any text", "jacobi => $1": "no such group",
	} {
		path := useRules(t, "GEMM: mm\n"+line)
		_, err := Ask(context.Background(), trace, "top_kernels", Query{})
		if err == nil || !strings.HasPrefix(err.Error(), path+": line 2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestKernelCounters(t *testing.T) {
	value := func(counter string, v arrowout.Maybe[float64]) arrowout.Counter {
		return arrowout.Counter{Process: 1, Name: arrowout.Some(solve), Counter: counter, Value: v}
	}
	trace := tables{counters: []arrowout.Counter{
		value("FETCH_SIZE", arrowout.Some(2.0)), value("FETCH_SIZE", arrowout.Some(6.0)), value("FETCH_SIZE", arrowout.Maybe[float64]{}),
		value("GRBM_COUNT", arrowout.Maybe[float64]{}), value("L2CacheHit", arrowout.Some(50.0)), value("SQ_WAVE_CYCLES", arrowout.Some(8.0)),
	}}.write(t, t.TempDir())
	wantCells(t, ask(t, trace, "kernel_counters", Query{}), "counter count mean min max unit",
		"FETCH_SIZE|2|4|2|6|KiB", "GRBM_COUNT|0|(null)|(null)|(null)|cycles", "L2CacheHit|1|50|50|50|percent", "SQ_WAVE_CYCLES|1|8|8|8|count")
}
