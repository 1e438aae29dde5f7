package export_test

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/export"
	"wavetap/core/internal/settings/placeholder"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// A tableFiller adds the rows of one table to a trace that a test is building.
type tableFiller func(*arrowout.Writer)

func table[Row any](rows ...Row) tableFiller {
	return func(w *arrowout.Writer) {
		to := arrowout.RowsOf[Row](w)
		for _, row := range rows {
			to.Add(row)
		}
	}
}

func traceOf(t testing.TB, tables ...tableFiller) *arrowout.Trace {
	path := filepath.Join(t.TempDir(), "t.wavetap")
	w := must(arrowout.Create(path, false))(t)
	for _, fill := range tables {
		fill(w)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return must(arrowout.Open(path))(t)
}

// exported is the prefix of an export's files.
type exported string

func (e exported) prefix(int, placeholder.Process) (string, bool) { return string(e), true }

func exportOf(t testing.TB, trace *arrowout.Trace, o export.Options) exported {
	e := exported(filepath.Join(t.TempDir(), "out"))
	must(export.Write(t.Context(), trace, e.prefix, o))(t)
	return e
}

func (e exported) text(t testing.TB, suffix string) string {
	return string(must(os.ReadFile(string(e) + "_" + suffix))(t))
}

// csv returns the rows of a file, each by the names of its columns.
func (e exported) csv(t testing.TB, name string) (rows []map[string]string) {
	lines := must(csv.NewReader(strings.NewReader(e.text(t, name+".csv"))).ReadAll())(t)
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, column := range lines[0] {
			row[column] = line[i]
		}
		rows = append(rows, row)
	}
	return rows
}

// node is decoded JSON, with its numbers as they were written.
type node struct{ value any }

func parse(t testing.TB, text string) (n node) {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&n.value); err != nil {
		t.Fatal(err)
	}
	return n
}

func (e exported) results(t testing.TB) node {
	return parse(t, e.text(t, "results.json")).at("rocprofiler-sdk-tool").list()[0]
}

// at follows a path of keys with dots between them. It goes through a list to each element.
func (n node) at(path string) node {
	for key := range strings.SplitSeq(path, ".") {
		if _, isList := n.value.([]any); !isList {
			n.value = n.value.(map[string]any)[key]
			continue
		}
		values := []any{}
		for _, element := range n.list() {
			values = append(values, element.at(key).value)
		}
		n.value = values
	}
	return n
}

func (n node) list() (elements []node) {
	for _, v := range n.value.([]any) {
		elements = append(elements, node{v})
	}
	return elements
}

func (n node) text() string { return n.value.(string) }

func (n node) int() int64 {
	i, _ := n.value.(json.Number).Int64()
	return i
}

func (n node) String() string {
	text, _ := json.Marshal(n.value)
	return string(text)
}

func (n node) expect(t *testing.T, path, want string) {
	t.Helper()
	if got := n.at(path).String(); got != want {
		t.Errorf("%s is %s, not %s", path, got, want)
	}
}
