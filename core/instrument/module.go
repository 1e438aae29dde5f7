// Package instrument chooses functions of an x86-64 executable or library, and plans probes for them. The same plan
// makes a new file, or patches the module as its program starts. It is no part of the Go API.
package instrument

import (
	"debug/elf"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"wavetap/core/instrument/internal/code"
	"wavetap/core/instrument/internal/elffile"
	"wavetap/core/instrument/internal/patch"
	"wavetap/core/instrument/internal/source"
	"wavetap/core/internal/binaries/symbols"
)

// Options say what to probe, and how.
type Options struct {
	Selection
	Label    LabelParts
	Unnamed  bool     // Also consider functions that have no symbol.
	None     bool     // Probe nothing: only turn on the profiling of threads.
	Settings []string // NAME=VALUE entries for a rewritten file to carry.
}

// Module is an executable or library whose functions have been chosen.
type Module struct {
	Path      string
	Functions []*Function // In order of address.
	Stripped  bool        // At most its exported functions have names.

	options *Options
	file    *elffile.File
	program *code.Program
	source  func() *source.Info
	names   nameCache
	callees map[code.Callee]bool // Whether each matches Selection.Callers.
}

// errInstrumented is why a module that has probes gets no more.
var errInstrumented = errors.New("is already instrumented")

// Load reads a module, and decides for each function whether it gets a probe.
func Load(path string, options *Options) (*Module, error) {
	file, err := elffile.Open(path)
	if err != nil {
		return nil, err
	}
	if _, instrumented, _ := patch.Settings(file.File); instrumented {
		return nil, fmt.Errorf("%s %w; profile it with `wavetap run`, or give the original", path, errInstrumented)
	}
	m := &Module{Path: path, options: options, file: file, program: &code.Program{File: file}}
	if options.None {
		return m, nil
	}
	if sonames, _ := file.DynString(elf.DT_SONAME); len(sonames) > 0 && underProbes.MatchString(sonames[0]) {
		return nil, fmt.Errorf("%s is a library that the probes themselves rely on; to see the time in it, "+
			"use `wavetap run --sample`", path)
	}
	all, err := m.readSymbols()
	if err != nil {
		return nil, err
	}
	m.program = code.Read(file, all)
	m.choose()
	return m, nil
}

// readSymbols returns the module's symbols. If it has no DWARF, it adds those of its separate debug file.
func (m *Module) readSymbols() ([]elf.Symbol, error) {
	all, err := m.file.Symbols()
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return nil, m.file.Damaged(err)
	}
	described := m.file.File
	if path, err := filepath.EvalSymlinks(m.Path); err == nil && described.Section(".debug_info") == nil {
		if separate := symbols.FindDebugFile(path, described); separate != nil { // The file stays open for labels.
			more, _ := separate.Symbols() // It may have only DWARF.
			all, described = append(all, more...), separate
		}
	}
	m.source = sync.OnceValue(func() *source.Info { return source.Read(described) })
	m.Stripped = !slices.ContainsFunc(all, symbols.IsFunction)
	return all, nil
}

func (m *Module) choose() {
	m.names, m.callees = nameCache{}, map[code.Callee]bool{}
	candidates := slices.DeleteFunc(slices.Clone(m.program.Functions), func(f *code.Function) bool {
		return len(f.Symbols) == 0 && (!m.options.Unnamed || !m.program.Called(f))
	})
	entries, hazards := patch.Plan(m.program, candidates)
	for _, c := range candidates {
		f := &Function{Instructions: c.Instructions, module: m, code: c, entry: entries[c]}
		f.Decision = m.options.decide(f, hazards[c])
		m.Functions = append(m.Functions, f)
	}
}

// Name returns the name of the module's file.
func (m *Module) Name() string { return filepath.Base(m.Path) }

// IsLibrary reports whether the module cannot be run by itself.
func (m *Module) IsLibrary() bool { return m.file.IsLibrary() }

// UsesOrigin reports whether the module looks for libraries relative to its own directory.
func (m *Module) UsesOrigin() bool { return m.file.UsesOrigin() }

// Chosen returns the functions that get probes.
func (m *Module) Chosen() []*Function {
	return slices.DeleteFunc(slices.Clone(m.Functions), func(f *Function) bool { return !f.Chosen })
}

func (m *Module) image(address uint64, settings []string) (*patch.Image, error) {
	var probes []patch.Probe
	for _, f := range m.Chosen() {
		probes = append(probes, patch.Probe{Entry: f.entry, Label: f.Label()})
	}
	return patch.Build(m.program, address, probes, settings)
}

// Rewrite writes a copy of the module with the probes in it.
func (m *Module) Rewrite(path string) error {
	image, err := m.image(m.file.End(), m.options.Settings)
	if err != nil {
		return fmt.Errorf("cannot rewrite %s: %w; leave out -o to patch it at launch", m.Path, err)
	}
	return m.file.Rewrite(path, image.Edits(), image.Bytes)
}

// Plan returns the file from which the probe patches the module in memory.
func (m *Module) Plan() ([]byte, error) {
	image, err := m.image(m.file.End(), nil)
	if errors.Is(err, patch.ErrTooFar) { // The module's data is huge. The probe will find a place for the image.
		image, err = m.image(m.file.Loads[0].Vaddr&^(elffile.PageSize-1), nil)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot patch %s: %w; use `wavetap run --sample`", m.Path, err)
	}
	return image.PlanFile(), nil
}

// Settings returns the NAME=VALUE entries that a rewritten file carries. Any other file has none.
func Settings(path string) ([]string, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, nil // If something is wrong with the file, running it will report that.
	}
	defer file.Close()
	settings, _, err := patch.Settings(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings in %s: %w; instrument the original again", path, err)
	}
	return settings, nil
}
