// Package rocm describes the functions and API tables of ROCm's releases.
//
// The descriptions in releases/ are extracted from AMD's headers by ./extract, and each says where
// its headers came from. Their lines are:
//
//	hip MAJOR MINOR                            the version of HIP
//	handover LIBRARY FUNCTION...               the table that it gives rocprofiler-register, in slot order
//	root MAJOR                                 the major version of HsaApiTable
//	table NAME MAJOR FUNCTION...               its next table, with the functions in slot order
//	func NAME SYMBOL RESULT PARAMETER:TYPE...  a function
//	enum NAME VALUE=ENUMERATOR...              an enumeration that a function takes or returns
package rocm

import (
	"embed"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed releases/*.txt
var releases embed.FS

// A Type says how a value is passed and how it is shown: "i" or "u" and a number of bits, "f32", "f64",
// "s" and the size of a struct, "e." and the name of an enumeration, or one of the constants.
type Type string

// The types that have a name.
const (
	Void      Type = "void"
	Pointer   Type = "ptr"
	Text      Type = "str"       // const char*
	Out       Type = "out"       // A pointer to the pointer or handle that the function gives back.
	Stream    Type = "stream"    // hipStream_t
	StreamOut Type = "streamout" // hipStream_t*
	Dim3      Type = "dim3"
)

// Function is a function of one of ROCm's libraries.
type Function struct {
	Name       string
	Symbol     string // Differs from Name for the few with C++ linkage.
	Domain     Domain
	Result     Type
	Parameters []Parameter
}

// Parameter is a parameter of a Function.
type Parameter struct {
	Name string
	Type Type
	Word int // Its first word in the frame that the probe saves; see place.
}

// Layout is the arrangement of HSA's API tables in one release.
type Layout struct {
	Major  uint32
	Tables []Table // In the order of their pointers in HsaApiTable.
}

// Table is one of HSA's API tables.
type Table struct {
	Name  string
	Major uint32
	Slots []string
}

// Handover is the API table that a library hands to rocprofiler-register. It only ever grows at its end.
type Handover struct {
	Library string // As it calls itself there.
	Domain  Domain
	Slots   []string
}

// Catalog is everything that the releases describe.
type Catalog struct {
	Functions []Function // A function's index is its number in the probe.
	Layouts   []Layout   // Oldest first.
	Handovers []Handover
	NewestHIP int // 10000 * major + 100 * minor, as rocprofiler-register counts.
	enums     map[string]func() map[int64]string
}

// Load returns the catalog. Where releases describe a function differently, the newest counts.
var Load = sync.OnceValue(func() *Catalog {
	// Every run waits for this. So of each function and enum, only the last release's line is parsed, and an
	// enum's only when it is used.
	c := &Catalog{enums: map[string]func() map[int64]string{}}
	functions := map[string]declaration{}
	files, _ := fs.Glob(releases, "releases/*")
	for _, file := range files {
		text, _ := releases.ReadFile(file)
		c.parse(string(text), functions)
	}
	c.Functions = make([]Function, 0, len(functions))
	for _, symbol := range slices.Sorted(maps.Keys(functions)) {
		c.Functions = append(c.Functions, functions[symbol].parse())
	}
	return c
})

// Number returns the index of the function with that symbol.
func (c *Catalog) Number(symbol string) (int, bool) {
	return slices.BinarySearchFunc(c.Functions, symbol, func(f Function, symbol string) int {
		return strings.Compare(f.Symbol, symbol)
	})
}

func (c *Catalog) parse(text string, functions map[string]declaration) {
	domains := map[string]Domain{}
	for line := range strings.Lines(text) {
		kind, rest, _ := strings.Cut(line, " ")
		name, rest, _ := strings.Cut(rest, " ")
		switch kind {
		case "func":
			symbol, _, _ := strings.Cut(rest, " ")
			functions[symbol] = declaration{line, domains[name]}
			continue
		case "enum":
			c.enums[name] = sync.OnceValue(func() map[int64]string { return parseEnum(rest) })
			continue
		}
		switch w := strings.Fields(line); kind {
		case "hip":
			c.NewestHIP = max(c.NewestHIP, int(10000*number(w[1])+100*number(w[2])))
		case "handover":
			c.Handovers = append(c.Handovers, Handover{w[1], handoverDomains[w[1]], w[2:]})
			for _, name := range w[2:] {
				domains[name] = handoverDomains[w[1]]
			}
		case "root":
			c.Layouts = append(c.Layouts, Layout{Major: uint32(number(w[1]))})
		case "table":
			l := &c.Layouts[len(c.Layouts)-1]
			l.Tables = append(l.Tables, Table{w[1], uint32(number(w[2])), w[3:]})
			for _, name := range w[3:] {
				domains[name] = tableDomains[w[1]]
			}
		}
	}
}

// A declaration is the line that describes a function, and the domain of the table that has it.
type declaration struct {
	line   string
	domain Domain
}

func (d declaration) parse() Function {
	w := strings.Fields(d.line)
	f := Function{Name: w[1], Symbol: w[2], Domain: d.domain, Result: Type(w[3])}
	if strings.HasPrefix(f.Name, "hip") {
		f.Domain = HIPRuntime
	} else if strings.HasPrefix(f.Name, "__hip") {
		f.Domain = HIPCompiler
	}
	f.Parameters = slices.Grow(f.Parameters, len(w[4:]))
	for _, p := range w[4:] {
		name, t, _ := strings.Cut(p, ":")
		f.Parameters = append(f.Parameters, Parameter{Name: name, Type: Type(t)})
	}
	f.place()
	return f
}

func parseEnum(text string) map[int64]string {
	names := map[int64]string{}
	for e := range strings.FieldsSeq(text) {
		value, name, _ := strings.Cut(e, "=")
		names[number(value)] = name
	}
	return names
}

func number(s string) int64 {
	n, _ := strconv.ParseInt(s, 10, 64)
	return n
}
