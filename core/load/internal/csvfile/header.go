// Package csvfile reads the CSV files of rocprofv3, rocprof and rocprof-compute. Columns are found by name.
package csvfile

import (
	"bytes"
	"encoding/csv"
	"io"
	"strings"
	"unicode"
)

// Layout says what a file's rows are. The files of a process are read in the order of these constants.
type Layout int

// The layouts.
const (
	Unrecognised Layout = iota
	Agents
	System // rocprof-compute's sysinfo.csv.
	Roofs  // rocprof-compute's roofline.csv.
	Calls  // API calls and markers.
	Pauses // Only wavetap writes it.
	Kernels
	Copies
	Scratch
	Memory
	Counters // A row for each dispatch and counter.
	Wide     // A row for each dispatch, with a column for each counter, if any.

	// These are not read.
	Statistics
	PCSamples
	Others // Records for which a trace has no table.
	Instructions
)

// DescribesMachine reports whether a file has no events, and tells where those of other files happened.
func (l Layout) DescribesMachine() bool { return l == Agents || l == System || l == Roofs }

// HeadBytes is how much of a file Recognise needs. rocprof-compute's headers have thousands of columns.
const HeadBytes = 1 << 20

// Recognise returns the layout of a file, given its first bytes.
func Recognise(head []byte) Layout { return findHeader(head).layout }

type header struct {
	layout       Layout
	delimiter    rune
	names        []string
	bytes, lines int // The length of the file up to the end of the header.
}

// findHeader skips titles and comments, until some delimiter splits a line into the names of known columns.
func findHeader(head []byte) (h header) {
	const titleLines = 20
	for line := range bytes.SplitAfterSeq(head, []byte{lineEnd(head)}) {
		h.bytes, h.lines = h.bytes+len(line), h.lines+1
		if h.lines > titleLines || bytes.ContainsRune(bytes.TrimSpace(line), '\r') {
			break
		}
		for _, h.delimiter = range ",;\t|" {
			h.names, _ = newReader(bytes.NewReader(line), h.delimiter).Read() // A line that is not CSV gives no names.
			h.layout = layoutOf(h.names)
			if h.layout != Unrecognised {
				return h
			}
		}
	}
	return header{}
}

func newReader(r io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.TrimLeadingSpace, reader.FieldsPerRecord = delimiter, delimiter != '\t', -1
	reader.LazyQuotes = true // rocprofv3 does not double the quotes in a name.
	return reader
}

// normalise removes letter case and punctuation from a column's name: Agent_Id and agent-id become agentid.
func normalise(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func layoutOf(names []string) Layout {
	has := map[string]bool{}
	for _, name := range names {
		has[normalise(name)] = true
	}
	switch {
	case has["nodeid"] && has["agenttype"]:
		return Agents
	case (has["workloadname"] || has["workloadpath"]) && (has["gpuarch"] || has["gpusoc"]):
		return System
	case has["device"] && (has["hbmbw"] || has["l2bw"]):
		return Roofs
	case has["name"] && has["calls"], has["kernelname"] && has["meanns"]:
		return Statistics
	case has["sampletimestamp"], has["pcsample"]:
		return PCSamples
	case has["vaddr"] && has["instruction"]:
		return Instructions
	case has["countername"] && has["timestamp"], has["roctxid"], has["stoptimestamp"],
		has["kind"] && (has["kerneldispatchcount"] || has["eventhandle"]):
		return Others
	case has["countername"] || has["countervalue"]:
		return Counters
	case has["function"] && (has["domain"] || has["starttimestamp"]):
		return Calls
	case has["pausecause"]:
		return Pauses
	case has["direction"] && (has["kind"] || has["starttimestamp"]):
		return Copies
	case has["operation"] && has["allocflags"]:
		return Scratch
	case has["operation"] && has["allocationsize"]:
		return Memory
	case has["kernelname"] && has["gpuid"]:
		return Wide
	case has["kernelname"] && !has["domain"] && (has["kind"] || has["starttimestamp"] || has["beginns"]), has["kernelid"] && has["kind"]:
		return Kernels
	case has["kernelname"] && (has["index"] || has["dispatchid"]): // rocprof writes only these if no kernel ran.
		return Wide
	}
	return Unrecognised
}
