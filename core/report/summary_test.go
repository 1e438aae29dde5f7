package report

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/analysis"
)

// A run's summary has seen only the batches, and a stored trace's only the files. Both take the first pass.
func TestTheHostProfileIsSummarised(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.wavetap")
	w, err := arrowout.Create(path, false)
	if err != nil {
		t.Fatal(err)
	}
	var live Summary
	w.OnBatch = live.Add
	processes, nodes := arrowout.RowsOf[arrowout.Process](w), arrowout.RowsOf[arrowout.CallNode](w)
	samples, usage := arrowout.RowsOf[arrowout.Sample](w), arrowout.RowsOf[arrowout.Usage](w)
	for pass := range int64(2) {
		for range 3 {
			samples.Add(arrowout.Sample{Process: pass, Period: 1_000_000, State: "RUNNING", Stack: []string{"main", "spin\x1b[2J\n"}})
		}
		usage.Add(arrowout.Usage{Process: pass, PeakRSS: 3 << 20, User: 2000})
		nodes.Add(arrowout.CallNode{Process: pass, Name: "solve", Depth: 1, Count: 7, Total: 5000, Self: 4000})
		processes.Add(arrowout.Process{Process: pass, PassIndex: int32(pass)})
		w.Commit()
		live.EndPass()
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	trace, err := arrowout.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	text, err := Of(context.Background(), trace, analysis.Query{})
	if err != nil || text != live.Text(trace, nil) || strings.Contains(text, "\x1b") {
		t.Fatalf("%v\n%s\n%s", err, text, live.Text(trace, nil))
	}
	for _, line := range []string{` 7 +5.00 us +4.00 us +100.0% +solve\n`, ` 3( +3.00 ms){3} +100.0% +spin.\[2J.\n`, ` 3.00 MiB +2.00 us +0 ns\n$`} {
		if !regexp.MustCompile(line).MatchString(text) {
			t.Errorf("no %q in\n%s", line, text)
		}
	}
}
