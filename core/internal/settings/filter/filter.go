// Package filter chooses the dispatches that are counted, or whose threads are traced, and finds names by pattern.
package filter

import (
	"fmt"
	"strings"
	"sync"

	"wavetap/core/internal/amd/kernelname"
	"wavetap/core/internal/amd/shortname"
)

// Rules say which dispatches are chosen. The zero Rules choose all.
type Rules struct {
	Include, Exclude  string  // Patterns, searched for in a kernel's name; empty for none.
	Mangled, Truncate bool    // Which form of the name that is.
	Iterations        Numbers // Which launches of each kernel.
	Dispatches        Numbers // Which dispatch ids of a process.
	InRange           bool    // Only launches in the ROCTx ranges that the probe was given. Others are not numbered.
}

// All reports whether the rules choose every dispatch.
func (r Rules) All() bool {
	return r.Include == "" && r.Exclude == "" && r.Iterations == nil && r.Dispatches == nil && !r.InRange
}

// Filter applies Rules within one process. It is safe for concurrent use.
type Filter struct {
	rules            Rules
	include, exclude Pattern

	mutex   sync.Mutex
	kernels map[uint32]*kernel
}

type kernel struct {
	symbol        string
	judged, named bool // Whether the patterns were tried on it, and whether they let it through.
	launches      uint64
}

// New returns a Filter that has seen no launch.
func New(r Rules) (f *Filter, err error) {
	f = &Filter{rules: r, kernels: map[uint32]*kernel{}}
	if f.include, err = Compile(r.Include); err != nil {
		return nil, fmt.Errorf("--kernel-include-regex: %w", err)
	}
	if f.exclude, err = Compile(r.Exclude); err != nil {
		return nil, fmt.Errorf("--kernel-exclude-regex: %w", err)
	}
	return f, nil
}

// Define tells the filter a kernel's symbol. It is demangled only if the kernel is ever launched.
func (f *Filter) Define(id uint32, symbol string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.kernels[id] = &kernel{symbol: symbol}
}

// Forget drops a kernel that has been unloaded.
func (f *Filter) Forget(id uint32) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	delete(f.kernels, id)
}

// Choose counts a launch of a kernel, and reports whether it is chosen. An unknown kernel has an empty name.
func (f *Filter) Choose(id uint32, dispatch uint64, inRange bool) bool {
	if f.rules.InRange && !inRange {
		return false
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	k := f.kernels[id]
	if k == nil {
		k = &kernel{}
		f.kernels[id] = k
	}
	if !k.judged {
		k.judged, k.named = true, f.finds(f.include, k.symbol) && (f.rules.Exclude == "" || !f.finds(f.exclude, k.symbol))
	}
	k.launches++
	return k.named && f.rules.Iterations.has(k.launches) && f.rules.Dispatches.has(dispatch)
}

// finds searches the form of the name that the rules choose. A demangled one has two styles: that of exports,
// and that of the trace. A short name that a table printed is found too.
func (f *Filter) finds(p Pattern, symbol string) bool {
	demangled, name := !f.rules.Mangled && !f.rules.Truncate, kernelname.InTrace(strings.TrimSuffix(symbol, ".kd"))
	return p.MatchString(kernelname.Format(symbol, f.rules.Mangled, f.rules.Truncate)) || p.Names(symbol) ||
		demangled && p.MatchString(name) || p.Abbreviates(name, shortname.Stem(name))
}
