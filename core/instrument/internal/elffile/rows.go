package elffile

import "wavetap/core/instrument/internal/x86"

// Slot is the place of the return address: Offset bytes above Base. Base is None if it is not known
// from RSP or RBP.
type Slot struct {
	Base   x86.Register
	Offset int64
}

// Row gives the Slot from Address up to the next row.
type Row struct {
	Address uint64
	Slot
}

// DWARF's numbers for registers.
const (
	dwarfRBP    = 6
	dwarfRSP    = 7
	dwarfReturn = 16
)

// rules are those of the call frame instructions' state that locate the return address.
type rules struct {
	register  uint64 // The CFA is at an offset from it.
	offset    int64
	elsewhere bool // The return address is not just below the CFA.
}

func (s rules) slot() Slot {
	switch {
	case !s.elsewhere && s.register == dwarfRSP:
		return Slot{x86.RSP, s.offset - 8}
	case !s.elsewhere && s.register == dwarfRBP:
		return Slot{x86.RBP, s.offset - 8}
	}
	return Slot{Base: x86.None}
}

// AppendRows appends the frame's rows, of which the first is at its start.
func (f Frame) AppendRows(rows []Row) []Row {
	m := machine{common: f.common, address: f.Start, rows: rows}
	if !f.common.signal && m.run(f.common.program) && m.run(f.program) {
		return append(m.rows, Row{m.address, m.slot()})
	}
	return append(rows, Row{f.Start, Slot{Base: x86.None}})
}

// A machine runs call frame instructions, as in section 6.4.2 of DWARF 5.
type machine struct {
	*common
	rules
	remembered []rules
	address    uint64
	rows       []Row
}

func (m *machine) advance(units uint64) {
	if units > 0 {
		m.rows = append(m.rows, Row{m.address, m.slot()})
		m.address += units * m.codeUnit
	}
}

// place notes a register's new rule, and whether that puts it just below the CFA.
func (m *machine) place(register uint64, below bool) {
	if register == dwarfReturn {
		m.elsewhere = !below
	}
}

func (m *machine) run(r reader) bool {
	for r.more() {
		switch op := r.byte(); op >> 6 {
		case 1: // advance_loc
			m.advance(uint64(op & 63))
		case 2: // offset
			m.place(uint64(op&63), int64(r.unsigned())*m.dataUnit == -8)
		case 3: // restore
			m.place(uint64(op&63), true)
		default:
			m.extended(op, &r)
		}
	}
	return !r.bad
}

func (m *machine) extended(op byte, r *reader) {
	switch op {
	case 0x00: // nop
	case 0x02, 0x03, 0x04: // advance_loc1, 2 and 4
		m.advance(r.fixed(1 << (op - 2)))
	case 0x05: // offset_extended
		m.place(r.unsigned(), int64(r.unsigned())*m.dataUnit == -8)
	case 0x11: // offset_extended_sf
		m.place(r.unsigned(), r.signed()*m.dataUnit == -8)
	case 0x06, 0x07, 0x08: // restore_extended, undefined, same_value
		m.place(r.unsigned(), op == 0x06)
	case 0x09, 0x14, 0x15, 0x2f: // register, val_offset, val_offset_sf, GNU_negative_offset_extended
		m.place(r.unsigned(), false)
		r.unsigned()
	case 0x10, 0x16: // expression, val_expression
		m.place(r.unsigned(), false)
		r.take(r.unsigned())
	case 0x0a: // remember_state
		m.remembered = append(m.remembered, m.rules)
	case 0x0b: // restore_state
		if last := len(m.remembered) - 1; last >= 0 {
			m.rules, m.remembered = m.remembered[last], m.remembered[:last]
		}
	case 0x0c: // def_cfa
		m.register, m.offset = r.unsigned(), int64(r.unsigned())
	case 0x12: // def_cfa_sf
		m.register, m.offset = r.unsigned(), r.signed()*m.dataUnit
	case 0x0d: // def_cfa_register
		m.register = r.unsigned()
	case 0x0e: // def_cfa_offset
		m.offset = int64(r.unsigned())
	case 0x13: // def_cfa_offset_sf
		m.offset = r.signed() * m.dataUnit
	case 0x0f: // def_cfa_expression
		const fromRBP = 0x70 + dwarfRBP // DW_OP_breg6
		m.register = dwarfReturn
		// Where gcc realigns the stack, it keeps a copy of the return address in the usual place.
		if expression := r.take(r.unsigned()); expression.byte() == fromRBP {
			m.register, m.offset = dwarfRBP, 16
		}
	case 0x2e: // GNU_args_size
		r.unsigned()
	default:
		r.bad = true
	}
}
