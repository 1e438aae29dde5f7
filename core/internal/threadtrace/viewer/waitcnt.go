package viewer

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"wavetap/core/internal/threadtrace/internal/amdgcn"
)

// The viewer links each wait to the memory instructions that it waited for. A wave has counters of its
// outstanding accesses, such as vmcnt, and a wait lasts until a counter has dropped to some limit.

// accesses lists the counters that instructions raise, by family. The first matching entry applies.
var accesses = []struct {
	mnemonic           *regexp.Regexp
	gfx9, gfx11, gfx12 string
	unordered          bool // It may finish out of order, so only a wait for 0 shows that it is done.
}{
	{regexp.MustCompile(`^s_(buffer_)?(load|store|atomic)`), "lgkmcnt", "lgkmcnt", "kmcnt", true},
	{regexp.MustCompile(`^s_sendmsg`), "lgkmcnt", "lgkmcnt", "kmcnt", false},
	{regexp.MustCompile(`^l?ds_(param|direct)_load`), "", "expcnt", "expcnt", false},
	{regexp.MustCompile(`^ds_`), "lgkmcnt", "lgkmcnt", "dscnt", false},
	{regexp.MustCompile(`^flat_store`), "vmcnt lgkmcnt", "vscnt lgkmcnt", "storecnt dscnt", true},
	{regexp.MustCompile(`^flat_`), "vmcnt lgkmcnt", "vmcnt lgkmcnt", "loadcnt dscnt", true},
	{regexp.MustCompile(`^image_bvh`), "", "vmcnt", "bvhcnt", false},
	{regexp.MustCompile(`^image_(sample|gather)`), "vmcnt", "vmcnt", "samplecnt", false},
	{regexp.MustCompile(`^(global|t?buffer|scratch|image)_(store|wb)`), "vmcnt", "vscnt", "storecnt", false},
	{regexp.MustCompile(`^(global|t?buffer|scratch|image)_`), "vmcnt", "vmcnt", "loadcnt", false},
}

var (
	listedLimit = regexp.MustCompile(`(\w+cnt)\((\d+)\)`)
	namedLimit  = regexp.MustCompile(`^s_wait(?:cnt)?_([a-z]+cnt)(_dscnt)? (?:null, )?(0x\w+|\d+)`)
)

// counterUse is what an instruction does with its wave's counters.
type counterUse struct {
	raises    []string
	unordered bool
	limits    map[string]int // For a wait, the limit on each counter.
}

func counterUseOf(text string, family amdgcn.Family) counterUse {
	for _, a := range accesses {
		if a.mnemonic.MatchString(text) {
			counters := map[amdgcn.Family]string{9: a.gfx9, 11: a.gfx11, 12: a.gfx12}[family]
			return counterUse{raises: strings.Fields(counters), unordered: a.unordered}
		}
	}
	if !strings.HasPrefix(text, "s_wait") {
		return counterUse{}
	}
	number := func(digits string) int {
		n, _ := strconv.ParseUint(digits, 0, 16)
		return int(n)
	}
	limits := map[string]int{}
	for _, m := range listedLimit.FindAllStringSubmatch(text, -1) {
		limits[m[1]] = number(m[2])
	}
	if m := namedLimit.FindStringSubmatch(text); m != nil && m[2] != "" { // Each byte of the operand holds one limit.
		limits[m[1]], limits["dscnt"] = number(m[3])>>8, number(m[3])&0xff
	} else if m != nil {
		limits[m[1]] = number(m[3])
	}
	return counterUse{limits: limits}
}

// outstanding holds, by counter, the instructions of a wave that no wait has yet covered.
type outstanding map[string]struct {
	lines     []int
	unordered bool
}

// execute applies the wave's next instruction, and returns the lines that it waited for, in order.
func (o outstanding) execute(line int, use counterUse) (awaited []int) {
	for _, counter := range use.raises {
		c := o[counter]
		c.lines, c.unordered = append(c.lines, line), c.unordered || use.unordered
		o[counter] = c
	}
	for counter, limit := range use.limits {
		if c := o[counter]; limit == 0 || !c.unordered {
			done := max(len(c.lines)-limit, 0)
			awaited, c.lines, c.unordered = append(awaited, c.lines[:done]...), c.lines[done:], false
			o[counter] = c
		}
	}
	slices.Sort(awaited)
	return slices.Compact(awaited)
}
