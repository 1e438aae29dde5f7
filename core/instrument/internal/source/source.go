// Package source reads from DWARF where functions were written, and their types.
package source

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"sort"

	"wavetap/core/internal/binaries/symbols"
)

// Declaration is what is known of a function. Anything may be missing.
type Declaration struct {
	Return     string
	Parameters string // In parentheses.
	File       string
	Line       int64
}

// Info is a file's DWARF. A unit is read when one of its functions is first asked for. Damaged DWARF is
// treated as absent, since it can only make a label less complete.
type Info struct {
	data   *dwarf.Data
	ranges symbols.Spans[*unit]
	units  []*unit // In order of offset.
	scopes map[dwarf.Offset]string
}

type unit struct {
	entry     *dwarf.Entry
	functions map[uint64]dwarf.Offset // By address; nil until the unit is read.
	files     []*dwarf.LineFile
}

// Read indexes a file's units.
func Read(file *elf.File) *Info {
	data, err := file.DWARF()
	info := &Info{data: data, scopes: map[dwarf.Offset]string{}}
	if err != nil {
		return info
	}
	info.ranges = symbols.Units(data, func(entry *dwarf.Entry) *unit {
		info.units = append(info.units, &unit{entry: entry})
		return info.units[len(info.units)-1]
	})
	return info
}

// Unit returns the source file that the function at an address was compiled from, as the compiler was given it.
func (i *Info) Unit(address uint64) string {
	u := i.ranges.At(address)
	if u == nil {
		return ""
	}
	name, _ := u.entry.Val(dwarf.AttrName).(string)
	if name == "<artificial>" { // gcc's link-time optimisation made it.
		return i.Declaration(address).File
	}
	return name
}

// Declaration describes the function that starts at an address.
func (i *Info) Declaration(address uint64) (d Declaration) {
	u := i.ranges.At(address)
	if u == nil {
		return d
	}
	offset, found := i.read(u).functions[address]
	if !found {
		return d
	}
	links := i.links(offset)
	typed := false
	for _, e := range links {
		if d.Line == 0 {
			d.Line, _ = e.Val(dwarf.AttrDeclLine).(int64)
		}
		if index, has := e.Val(dwarf.AttrDeclFile).(int64); has && d.File == "" {
			d.File = i.fileName(e.Offset, index)
		}
		if e.Val(dwarf.AttrType) != nil && !typed {
			d.Return, typed = i.typeOf(e, "", maxDepth), true
		}
	}
	if !typed {
		d.Return = "void"
	}
	if len(links) > 0 {
		d.Parameters = i.parameters(links[len(links)-1], maxDepth)
	}
	return d
}

// read notes a unit's functions and files, and the scopes of its types.
func (i *Info) read(u *unit) *unit {
	if u.functions != nil {
		return u
	}
	u.functions = map[uint64]dwarf.Offset{}
	if lines, _ := i.data.LineReader(u.entry); lines != nil {
		u.files = lines.Files()
	}
	r := i.data.Reader()
	r.Seek(u.entry.Offset)
	for scopes := []string{""}; ; {
		e, _ := r.Next()
		if e == nil {
			return u
		}
		scope := scopes[len(scopes)-1]
		name, _ := e.Val(dwarf.AttrName).(string)
		switch e.Tag {
		case 0:
			scopes = scopes[:len(scopes)-1]
		case dwarf.TagSubprogram:
			ranges, _ := i.data.Ranges(e)
			for _, r := range ranges {
				u.functions[r[0]] = e.Offset
			}
		case dwarf.TagNamespace:
			scope += cmp.Or(name, "(anonymous namespace)") + "::"
		case dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType, dwarf.TagEnumerationType, dwarf.TagTypedef:
			if scope != "" {
				i.scopes[e.Offset] = scope
			}
			scope += cmp.Or(name, unnamed) + "::"
		}
		if e.Children {
			scopes = append(scopes, scope)
		}
		if len(scopes) <= 1 {
			return u
		}
	}
}

func (i *Info) entry(offset dwarf.Offset) (*dwarf.Entry, *dwarf.Reader) {
	r := i.data.Reader()
	r.Seek(offset)
	e, _ := r.Next()
	return e, r
}

// links returns a function's entry, followed by those of its abstract origin and its specification.
func (i *Info) links(offset dwarf.Offset) (links []*dwarf.Entry) {
	for linked := true; linked && len(links) < maxDepth; {
		e, _ := i.entry(offset)
		if e == nil {
			break
		}
		links = append(links, e)
		offset, linked = cmp.Or(e.Val(dwarf.AttrAbstractOrigin), e.Val(dwarf.AttrSpecification)).(dwarf.Offset)
	}
	return links
}

// unitOf returns the unit that holds an entry, having read it; nil if there is none.
func (i *Info) unitOf(offset dwarf.Offset) *unit {
	if after := sort.Search(len(i.units), func(n int) bool { return i.units[n].entry.Offset > offset }); after > 0 {
		return i.read(i.units[after-1])
	}
	return nil
}

func (i *Info) fileName(user dwarf.Offset, index int64) string {
	if u := i.unitOf(user); u != nil && uint64(index) < uint64(len(u.files)) && u.files[index] != nil {
		return u.files[index].Name
	}
	return ""
}
