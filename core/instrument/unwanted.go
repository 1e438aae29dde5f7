package instrument

import (
	"debug/elf"
	"path/filepath"
	"slices"

	"wavetap/core/internal/symbols"
)

// wantsNothingOf reports whether a library's symbols alone show that none of its functions will be chosen.
// They are a small part of a large library, whose code takes seconds to decode.
func (o *Options) wantsNothingOf(path string) bool {
	if len(o.Functions.Restrict) == 0 || o.DynamicCallsites || o.Unnamed || o.Label != (LabelParts{}) {
		return false
	}
	path, _ = filepath.EvalSymlinks(path) // If it cannot be read, Load says why.
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	all, _ := file.Symbols() // It may be stripped.
	exported, _ := file.DynamicSymbols()
	if separate := symbols.FindDebugFile(path, file); separate != nil {
		defer separate.Close()
		more, _ := separate.Symbols()
		all = append(all, more...)
	}
	names := Module{names: map[string]string{}}
	return !slices.ContainsFunc(append(all, exported...), func(s elf.Symbol) bool {
		return symbols.IsFunction(s) && (o.Functions.Restrict.match(names.name(s.Name)) || o.Main == s.Name || o.Main == names.name(s.Name))
	})
}
