// Package corpus gives tests the thread traces that were recorded on real GPUs, with the rows that
// AMD's decoder 0.1.6 makes of them. They are in ../shared/corpus/sqtt, beside the repository.
package corpus

import (
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"wavetap/core/internal/coretest"
	"wavetap/core/internal/threadtrace/raw"
)

// Capture is one thread trace of the corpus.
type Capture struct {
	Name          string `json:"-"` // TARGET/NAME
	Dir           string `json:"-"`
	Target        string
	Kernel        string
	ShaderEngines []int16 `json:"shader_engines"`
	Bytes         int64   `json:"trace_bytes"`
	Expected      struct {
		Hertz int64 `json:"realtime_frequency_hz"`
	}
	CodeObjects []struct {
		ID       int32
		File     string
		LoadBase uint64 `json:"load_base"`
	} `json:"code_objects"`
}

func root(tb testing.TB) string { return coretest.Corpus(tb, "sqtt")[0] }

// All returns every capture.
func All(tb testing.TB) (all []Capture) {
	for _, row := range readCSV(tb, filepath.Join(root(tb), "index.csv")) {
		all = append(all, Named(tb, row[0]))
	}
	return all
}

// Named returns the capture TARGET/NAME.
func Named(tb testing.TB, name string) Capture {
	c := Capture{Name: name, Dir: filepath.Join(root(tb), name)}
	if err := json.Unmarshal(c.Read(tb, "meta.json"), &c); err != nil {
		tb.Fatal(err)
	}
	return c
}

// Read returns one of the capture's files.
func (c Capture) Read(tb testing.TB, file string) []byte {
	data, err := os.ReadFile(filepath.Join(c.Dir, file))
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// Stream returns what a shader engine recorded.
func (c Capture) Stream(tb testing.TB, se int16) []byte {
	return c.Read(tb, "se"+strconv.Itoa(int(se))+".att")
}

// Table returns the rows of one of the capture's CSV files, none if it is absent.
func (c Capture) Table(tb testing.TB, name string) [][]string {
	return readCSV(tb, filepath.Join(c.Dir, name+".csv"))
}

// Numbers returns the rows of a table of the expected decoding.
func (c Capture) Numbers(tb testing.TB, table string) (rows [][]int64) {
	for _, fields := range c.Table(tb, "expected/"+table) {
		row := make([]int64, len(fields))
		for i, field := range fields {
			row[i] = Number(tb, field)
		}
		rows = append(rows, row)
	}
	return rows
}

// Number parses a field of a table.
func Number(tb testing.TB, field string) int64 {
	n, err := strconv.ParseInt(field, 10, 64)
	if err != nil {
		tb.Fatal(err)
	}
	return n
}

func readCSV(tb testing.TB, path string) [][]string {
	var r io.Reader
	if f, err := os.Open(path); err == nil {
		defer f.Close()
		r = f
	} else if f, err := os.Open(path + ".gz"); err == nil {
		defer f.Close()
		if r, err = gzip.NewReader(f); err != nil {
			tb.Fatal(err)
		}
	} else {
		return nil
	}
	rows, err := csv.NewReader(r).ReadAll()
	if err != nil {
		tb.Fatal(err)
	}
	return rows[1:]
}

// Raw returns the capture as the decoder takes it.
func (c Capture) Raw() raw.Capture {
	r := raw.Capture{CodeObjects: map[int32]raw.Source{}, LoadBases: map[int32]uint64{}}
	for _, se := range c.ShaderEngines {
		r.Streams = append(r.Streams, raw.Stream{SE: se, Data: raw.File(filepath.Join(c.Dir, fmt.Sprintf("se%d.att", se)))})
	}
	for _, o := range c.CodeObjects {
		r.CodeObjects[o.ID] = raw.File(filepath.Join(c.Dir, o.File))
		if o.LoadBase != 0 {
			r.LoadBases[o.ID] = o.LoadBase
		}
	}
	return r
}

// CompareRows reports the first difference between two tables.
func CompareRows(t *testing.T, table string, got, want [][]int64) {
	t.Helper()
	if len(got) != len(want) {
		t.Errorf("%s has %d rows, want %d", table, len(got), len(want))
	}
	for i := range min(len(got), len(want)) {
		if !slices.Equal(got[i], want[i]) {
			t.Errorf("%s, row %d: got %v, want %v", table, i, got[i], want[i])
			return
		}
	}
}
