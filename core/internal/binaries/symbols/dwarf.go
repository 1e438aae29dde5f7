package symbols

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"path/filepath"
)

// attrOldLinkageName is DW_AT_MIPS_linkage_name, which compilers write before DWARF 4.
const attrOldLinkageName dwarf.Attr = 0x2007

// debugInfo is a file's DWARF. A compilation unit is read when an address in it is first looked up.
type debugInfo struct {
	data  *dwarf.Data
	units Spans[*unit]
}

type unit struct {
	entry     *dwarf.Entry
	read      bool
	functions Spans[*body]
	lines     Spans[line]
	scopes    map[dwarf.Offset]string // The scope of each function that has no mangled name, as "space::Class::".
}

// body is the code of a function, or of one call of it that was inlined.
type body struct {
	offset  dwarf.Offset
	inlined Spans[*body]
}

type line struct {
	file   *dwarf.LineFile
	number int
}

func readDebugInfo(f *elf.File) *debugInfo {
	// f.DWARF is not used, because it would also decompress the large sections that describe variables and macros.
	section := func(name string) []byte {
		if data := sectionData(f, ".debug_"+name); data != nil {
			return data
		}
		return sectionData(f, ".zdebug_"+name)
	}
	data, err := dwarf.New(section("abbrev"), nil, nil, section("info"), section("line"), nil, section("ranges"), section("str"))
	if err != nil {
		return nil
	}
	for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
		_ = data.AddSection(".debug_"+name, section(name)) // AddSection only stores the data, and does not fail.
	}
	return &debugInfo{data, Units(data, func(entry *dwarf.Entry) *unit { return &unit{entry: entry} })}
}

// Units finds compilation units by address. It keeps for each what newUnit makes of its entry.
func Units[T any](data *dwarf.Data, newUnit func(*dwarf.Entry) T) (units Spans[T]) {
	r := data.Reader()
	for entry, _ := r.Next(); entry != nil; entry, _ = r.Next() {
		ranges, _ := data.Ranges(entry)
		units.Add(ranges, newUnit(entry))
		r.SkipChildren()
	}
	units.Sort()
	return units
}

// describe adds the inlined functions and the source line of an address to its Place.
func (d *debugInfo) describe(address uint64, p *Place) {
	u := d.units.At(address)
	if u == nil {
		return
	}
	if !u.read {
		u.read, u.scopes = true, map[dwarf.Offset]string{}
		d.readLines(u)
		r := d.data.Reader()
		r.Seek(u.entry.Offset)
		if entry, _ := r.Next(); entry != nil && entry.Children {
			d.readChildren(u, r, "", &body{})
		}
		u.functions.Sort()
	}
	if l := u.lines.At(address); l.file != nil && l.number != 0 {
		file := l.file.Name
		if !filepath.IsAbs(file) {
			file = filepath.Join(text(u.entry, dwarf.AttrCompDir), file)
		}
		p.Source = fmt.Sprintf("%s:%d", file, l.number)
	}
	if function := u.functions.At(address); function != nil {
		for b := function.inlined.At(address); b != nil; b = b.inlined.At(address) {
			if name := d.name(u, b.offset); name != "" {
				p.Functions = append(p.Functions, name)
			}
		}
	}
}

func (d *debugInfo) readLines(u *unit) {
	table, _ := d.data.LineReader(u.entry)
	row, discarded := dwarf.LineEntry{EndSequence: true}, false
	for next := row; table != nil && table.Next(&next) == nil; row = next {
		if row.EndSequence {
			discarded = next.Address == 0
		} else if !discarded {
			u.lines.Add([][2]uint64{{row.Address, next.Address}}, line{row.File, row.Line})
		}
	}
	u.lines.Sort()
}

// readChildren reads sibling entries up to the end of their list. scope and around enclose them.
func (d *debugInfo) readChildren(u *unit, r *dwarf.Reader, scope string, around *body) {
	for entry, _ := r.Next(); entry != nil && entry.Tag != 0; entry, _ = r.Next() {
		innerScope, inner := scope, around
		switch entry.Tag {
		case dwarf.TagNamespace:
			innerScope += cmp.Or(text(entry, dwarf.AttrName), "(anonymous namespace)") + "::"
		case dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType:
			innerScope += cmp.Or(text(entry, dwarf.AttrName), "{unnamed type}") + "::"
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			inner = &body{offset: entry.Offset}
			if ranges, _ := d.data.Ranges(entry); entry.Tag == dwarf.TagSubprogram {
				u.functions.Add(ranges, inner)
			} else {
				around.inlined.Add(ranges, inner)
			}
			if scope != "" && linkageName(entry) == "" {
				u.scopes[entry.Offset] = scope
			}
		}
		if entry.Children {
			d.readChildren(u, r, innerScope, inner)
		}
		if inner != around {
			inner.inlined.Sort()
		}
	}
}

func text(entry *dwarf.Entry, attribute dwarf.Attr) string {
	s, _ := entry.Val(attribute).(string)
	return s
}

func linkageName(entry *dwarf.Entry) string {
	return cmp.Or(text(entry, dwarf.AttrLinkageName), text(entry, attrOldLinkageName))
}

// name returns the name of an inlined call. It follows the call to its function, and the function to its declaration.
func (d *debugInfo) name(u *unit, offset dwarf.Offset) (name string) {
	const maxLinks = 8
	r := d.data.Reader()
	for range maxLinks {
		r.Seek(offset)
		entry, _ := r.Next()
		if entry == nil {
			break
		}
		if mangled := linkageName(entry); mangled != "" {
			return Label(mangled)
		}
		if plain := text(entry, dwarf.AttrName); plain != "" {
			name = u.scopes[offset] + plain
		}
		next, linked := cmp.Or(entry.Val(dwarf.AttrAbstractOrigin), entry.Val(dwarf.AttrSpecification)).(dwarf.Offset)
		if !linked {
			break
		}
		offset = next
	}
	return name
}
