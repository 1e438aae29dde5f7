package export_test

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wavetap/arrowout"
	"wavetap/core/export"
	"wavetap/core/internal/settings/placeholder"
)

func systemsOf(t testing.TB, shape export.Tables, tables ...tableFiller) exported {
	return exportOf(t, traceOf(t, tables...), export.Options{Formats: []string{"rocprof-sys"}, Tables: shape})
}

// cellsOf returns the rows of a text table, each by the names of its columns.
func cellsOf(text string) (rows []map[string]string) {
	var names []string
	for line := range strings.Lines(text) {
		cells := strings.Split(strings.Trim(line, "\n")[1:], " |")
		if strings.Contains(line, " LABEL ") {
			names = cells[:len(cells)-1]
		} else if strings.Contains(line, ">>>") {
			label := len(cells) - len(names) // A label contains bars, so it was split into several cells.
			row := map[string]string{"LABEL": strings.TrimSpace(strings.Join(cells[:label], " |"))}
			for i, name := range names[1:] {
				row[strings.TrimSpace(name)] = strings.TrimSpace(cells[label+i])
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func expectRows(t *testing.T, text, columns string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range cellsOf(text) {
		var cells []string
		for name := range strings.SplitSeq(columns, ",") {
			cells = append(cells, row[name])
		}
		got = append(got, strings.Join(cells, " "))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the rows are\n%s\nnot\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func decimal(text string) float64 {
	f, _ := strconv.ParseFloat(text, 64)
	return f
}

// treeOf takes nodes in depth-first order, numbers them, and sets their parents.
func treeOf(nodes ...arrowout.CallNode) tableFiller {
	var line []int32
	for i := range nodes {
		n := &nodes[i]
		n.Node, line = int32(i), append(line[:n.Depth], int32(i))
		if n.Depth > 0 {
			n.Parent = arrowout.Some(line[n.Depth-1])
		}
	}
	return table(nodes...)
}

// callNode makes a node of the call tree from the durations of its calls, in milliseconds.
func callNode(thread, depth int32, name string, times ...int64) arrowout.CallNode {
	n := arrowout.CallNode{Thread: thread, Depth: depth, Name: name, Count: int64(len(times))}
	n.Min, n.Max = slices.Min(times)*1e6, slices.Max(times)*1e6
	for _, time := range times {
		n.Total += time * 1e6
	}
	for _, time := range times {
		n.Variance += math.Pow(float64(time*1e6)-float64(n.Total)/float64(n.Count), 2) / float64(max(n.Count-1, 1))
	}
	return n
}

func TestTheTableOfAMDsManualComesBack(t *testing.T) {
	theirs := string(must(os.ReadFile(string(realFiles(t, "rocprof_sys/wall_clock_from_manual/wall_clock.txt"))))(t))
	var nodes []arrowout.CallNode
	for _, r := range cellsOf(theirs) {
		ns := func(column string) int64 { return int64(math.Round(decimal(r[column]) * 1e9)) }
		thread, name, _ := strings.Cut(r["LABEL"][1:], ">>> ")
		nodes = append(nodes, arrowout.CallNode{
			Thread: number[int32](thread), Name: strings.TrimPrefix(strings.TrimSpace(name), "|_"), Depth: number[int32](r["DEPTH"]),
			Count: number[int64](r["COUNT"]), Total: max(1, ns("SUM")), Min: ns("MIN"), Max: ns("MAX"), Variance: math.Pow(float64(ns("STDDEV")), 2),
		})
	}
	ours := systemsOf(t, export.Tables{}, treeOf(nodes...)).text(t, "wall_clock.txt")
	blank := strings.NewReplacer(strings.Split("0 # 1 # 2 # 3 # 4 # 5 # 6 # 7 # 8 # 9 #", " ")...)
	if len(nodes) != 173 || blank.Replace(ours) != blank.Replace(theirs) {
		t.Fatalf("the layout of %d rows differs:\n%s", len(nodes), ours)
	}
	got := cellsOf(ours)
	for i, want := range cellsOf(theirs) {
		for column, cell := range want { // Derived columns get some slack, since their inputs were rounded.
			slack := map[string]float64{"MEAN": 1.1e-6, "VAR": 1.1e-6, "% SELF": 0.11 + 2e-4/decimal(want["SUM"])}[column]
			if got[i][column] != cell && (slack == 0 || math.Abs(decimal(got[i][column])-decimal(cell)) > slack) {
				t.Errorf("%s of %s is %s, not %s", column, want["LABEL"], got[i][column], cell)
			}
		}
	}
}

// shapeOf lists the paths of a JSON value's members, with their kinds.
func shapeOf(value any, path string, paths map[string]bool) map[string]bool {
	switch v := value.(type) {
	case map[string]any:
		for key, member := range v {
			if key != "cereal_class_version" {
				shapeOf(member, path+"."+key, paths)
			}
		}
	case []any:
		for _, element := range v {
			shapeOf(element, path+"[]", paths)
		}
	default:
		paths[fmt.Sprintf("%s %T", path, v)] = true
	}
	return paths
}

func TestTheJSONHasEveryMemberOfARealOne(t *testing.T) {
	theirs := parse(t, string(must(os.ReadFile(string(realFiles(t, "rocprof_sys/matmul/rocprof-device-0-GPUBusy-3527607.json"))))(t)))
	ours := parse(t, systemsOf(t, export.Tables{}, oneProcess, treeOf(callNode(0, 0, "app", 5))).text(t, "wall_clock.json"))
	got, want := shapeOf(ours.at("timemory.wall_clock").value, "", map[string]bool{}), shapeOf(theirs.at("timemory.GPUBusy").value, "", map[string]bool{})
	maps.DeleteFunc(want, func(path string, _ bool) bool { return got[path] })
	if len(want) > 0 || len(got) < 50 {
		t.Errorf("of %d members, these are missing: %v", len(got), want)
	}
}

var oneProcess = table(arrowout.Process{})

var twoWorkers = treeOf(
	callNode(0, 0, "app", 100), callNode(0, 1, "work", 10, 30), callNode(0, 1, "pthread_create", 1, 1),
	callNode(9, 2, "start_thread", 20), callNode(9, 3, "work", 5), callNode(10, 2, "start_thread", 40), callNode(10, 3, "work", 15, 20))

func TestTablesHaveTheTreeInEachShape(t *testing.T) {
	const columns = "LABEL,COUNT,DEPTH,SUM,MIN,MAX,% SELF"
	text := func(shape export.Tables) string { return systemsOf(t, shape, twoWorkers).text(t, "wall_clock.txt") }
	expectRows(t, text(export.Tables{}), "LABEL,% SELF", "|00>>> app 58.0", "|00>>> |_work 100.0", "|00>>> |_pthread_create 0.0",
		"|09>>>   |_start_thread 75.0", "|09>>>     |_work 100.0", "|10>>>   |_start_thread 12.5", "|10>>>     |_work 100.0")
	expectRows(t, text(export.Tables{Collapse: true}), columns,
		">>> app 1 0 0.100000 0.100000 0.100000 58.0", ">>> |_work 2 1 0.040000 0.010000 0.030000 100.0",
		">>> |_pthread_create 2 1 0.002000 0.001000 0.001000 0.0", ">>>   |_start_thread 2 2 0.060000 0.020000 0.040000 33.3",
		">>>     |_work 3 3 0.040000 0.005000 0.020000 100.0")
	expectRows(t, text(export.Tables{Flat: true}), "LABEL,DEPTH", "|00>>> app 0", "|00>>> work 0", "|00>>> pthread_create 0",
		"|09>>> start_thread 0", "|09>>> work 0", "|10>>> start_thread 0", "|10>>> work 0")
	expectRows(t, text(export.Tables{Flat: true, Collapse: true}), "LABEL,COUNT,MEAN",
		">>> app 1 0.100000", ">>> work 5 0.016000", ">>> pthread_create 2 0.001000", ">>> start_thread 2 0.030000")
}

func TestTheJSONHasTheRowsAsAListAndAsAHierarchy(t *testing.T) {
	ranked := table(arrowout.Process{PID: arrowout.Some[int32](7), Rank: arrowout.Some[int32](3)})
	metric := parse(t, systemsOf(t, export.Tables{}, ranked, twoWorkers).text(t, "wall_clock.json")).at("timemory.wall_clock")
	rank := metric.at("ranks").list()[0]
	rank.expect(t, "rank", "3")
	rank.expect(t, "graph_size", "7")
	rank.expect(t, "graph.depth", "[0,1,1,2,3,2,3]")
	rank.expect(t, "graph.entry.laps", "[1,2,2,1,1,1,2]")
	work := rank.at("graph").list()[1]
	work.expect(t, "entry.value", "40000000")
	work.expect(t, "entry.repr_data", "0.04")
	work.expect(t, "stats.sqr", "0.001")
	if label := work.at("prefix").text(); label != "|3|00>>> |_work" {
		t.Errorf("the label is %q", label)
	}
	app := metric.at("graph").list()[0].list()[0].at("children").list()[0]
	app.expect(t, "node.exclusive.entry.repr_data", "0.058")
	app.expect(t, "children.children.node.tid", "[[],[[9],[10]]]")
}

func TestMergedStatisticsAreThoseOfAllTheCalls(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var nodes []arrowout.CallNode
		var all []int64
		for thread, times := range rapid.SliceOfN(rapid.SliceOfN(rapid.Int64Range(0, 1e5), 1, 5), 1, 5).Draw(r, "times") {
			nodes, all = append(nodes, callNode(int32(thread), 0, "f", times...)), append(all, times...)
		}
		want, got := callNode(0, 0, "f", all...), cellsOf(systemsOf(t, export.Tables{Collapse: true}, oneProcess, treeOf(nodes...)).text(t, "wall_clock.txt"))[0]
		for column, value := range map[string]float64{
			"SUM": float64(want.Total) / 1e9, "MIN": float64(want.Min) / 1e9, "MAX": float64(want.Max) / 1e9, "VAR": want.Variance / 1e18,
		} {
			if math.Abs(decimal(got[column])-value) > 1e-6 {
				r.Fatalf("%s is %s, not %f", column, got[column], value)
			}
		}
	})
}

func TestMemoryTablesAreInMegabytesAndOnlyWhereMeasured(t *testing.T) {
	app, grow := callNode(0, 0, "app", 9), callNode(0, 1, "grow", 1, 2)
	app.PageRSS, app.PageRSSMin, app.PageRSSMax = at(-1_500_000), at(-1_500_000), at(-1_500_000)
	grow.PageRSS, grow.PageRSSMin, grow.PageRSSMax = at(4_000_000), at(1_000_000), at(3_000_000)
	grow.PageRSSVariance = arrowout.Some(2e12)
	e := systemsOf(t, export.Tables{Without: []string{"wall_clock"}}, treeOf(app, grow, callNode(0, 1, "unread", 1)))
	expectRows(t, e.text(t, "page_rss.txt"), "LABEL,UNITS,SUM,MEAN,MIN,VAR,STDDEV,% SELF",
		"|0>>> app MB -1.500 -1.500 -1.500 0.000 0.000 0.0", "|0>>> |_grow MB 4.000 2.000 1.000 2.000 1.414 100.0")
	if files := must(filepath.Glob(string(e) + "*"))(t); len(files) != 2 {
		t.Errorf("the files are %q", files)
	}
}

func TestATimelineProfileHasARowForEachCall(t *testing.T) {
	call := func(depth int32, name string, start, end int64) arrowout.HostCall {
		return arrowout.HostCall{TID: 7, Name: name, Depth: depth, Start: start * 1e6, End: arrowout.NonZero(end * 1e6)}
	}
	tables := []tableFiller{
		table(arrowout.Process{PID: arrowout.Some[int32](7), End: at(20e6)}), treeOf(callNode(0, 0, "app", 20)),
		table(call(1, "g", 1, 2), call(1, "g", 2, 4), call(0, "f", 1, 5), call(0, "f", 6, 7), call(0, "exit", 10, 0)),
	}
	expectRows(t, systemsOf(t, export.Tables{Timeline: true}, tables...).text(t, "wall_clock.txt"), "LABEL,SUM",
		"|0>>> app 0.020000", "|0>>> |_f 0.004000", "|0>>>   |_g 0.001000", "|0>>>   |_g 0.002000", "|0>>> |_f 0.001000", "|0>>> |_exit 0.010000")
	expectRows(t, systemsOf(t, export.Tables{Timeline: true, Flat: true, Collapse: true}, tables...).text(t, "wall_clock.txt"), "LABEL",
		">>> app", ">>> f", ">>> g", ">>> g", ">>> f", ">>> exit")
}

func TestSamplingTablesTellThreadsWithOneIDApart(t *testing.T) {
	e := systemsOf(t, export.Tables{}, sampledThreads...)
	expectRows(t, e.text(t, "sampling_wall_clock.txt"), "LABEL,COUNT,SUM,% SELF",
		"|1>>> main 4 0.040000 25.0", "|1>>> |_work 2 0.020000 100.0", "|1>>> |_sleep 1 0.010000 100.0", "|2>>> main 1 0.010000 0.0", "|2>>> |_work 1 0.010000 100.0")
	expectRows(t, e.text(t, "sampling_cpu_clock.txt"), "LABEL,SUM",
		"|1>>> main 0.030000", "|1>>> |_work 0.020000", "|2>>> main 0.010000", "|2>>> |_work 0.010000")
	expectRows(t, e.text(t, "sampling_percent.txt"), "LABEL,DEPTH,SUM",
		"|1>>> main 0 57.143", "|1>>> work 0 28.571", "|1>>> sleep 0 14.286", "|2>>> main 0 50.000", "|2>>> work 0 50.000")
}

func TestLabelsStayWithinTheirCellsAndWholeInTheJSON(t *testing.T) {
	long, awkward := strings.Repeat("é", 200), "a\nb\x1b[2J%s\""
	e := systemsOf(t, export.Tables{}, oneProcess, treeOf(callNode(0, 0, long, 1), callNode(0, 0, awkward, 1)))
	expectRows(t, e.text(t, "wall_clock.txt"), "LABEL", "|0>>> "+long[:2*111]+"...", "|0>>> a\ufffdb\ufffd[2J%s\"")
	for i, row := range parse(t, e.text(t, "wall_clock.json")).at("timemory.wall_clock.ranks").list()[0].at("graph").list() {
		if got, want := row.at("prefix").text(), "|0>>> "+[]string{long, awkward}[i]; got != want {
			t.Errorf("a label is %q, not %q", got, want)
		}
	}
}

func TestRocprofSysFilesAreNamedByRankOrPIDAndNeverReplaceOneAnother(t *testing.T) {
	var processes []arrowout.Process
	var nodes []arrowout.CallNode
	for key, pid := range []int32{10, 11, 11, 11, 12, 13} {
		processes = append(processes, arrowout.Process{Process: int64(key), PID: arrowout.Some(pid)})
		nodes = append(nodes, arrowout.CallNode{Process: int64(key), Count: 1})
		if pid != 10 { // Process 10 is a shell that only waited.
			nodes = append(nodes, arrowout.CallNode{Process: int64(key), Node: 1, Parent: arrowout.Some[int32](0), Depth: 1, Count: 1})
		}
	}
	processes[4].Rank, processes[5].Rank = arrowout.Some[int32](0), arrowout.Some[int32](0)
	trace := traceOf(t, table(processes...), table(nodes...))
	for usePID, endings := range map[bool]string{true: "-11 -11_2 -11_3 -0 -13", false: " -11 -11_2 -12 -13"} {
		prefix, want := exported(t.TempDir()+"/"), []string{}
		for ending := range strings.SplitSeq(endings, " ") {
			want = append(want, string(prefix)+"perfetto-trace"+ending+".proto", string(prefix)+"wall_clock"+ending+".txt")
		}
		got := must(export.WriteSystems(t.Context(), trace, export.Systems{Text: true, Perfetto: true, UsePID: usePID},
			func(p placeholder.Process) (string, bool) { return prefix.prefix(0, p) }))(t)
		if !slices.Equal(got, want) {
			t.Errorf("the files are %q, not %q", got, want)
		}
	}
}
