package elffile

import "encoding/binary"

// Parts of the DW_EH_PE encodings of pointers.
const (
	omitted    = 0xff
	formatBits = 0x0f
	baseBits   = 0x70
	pcRelative = 0x10
)

// A reader reads the numbers of unwind tables. Past the end it yields zeros, and is bad.
type reader struct {
	data    []byte
	address uint64 // Of data.
	bad     bool
}

func (r *reader) more() bool { return len(r.data) > 0 && !r.bad }

// take splits off the next n bytes.
func (r *reader) take(n uint64) reader {
	if n > uint64(len(r.data)) {
		r.data, r.bad = nil, true
		return *r
	}
	part := reader{r.data[:n], r.address, r.bad}
	r.data, r.address = r.data[n:], r.address+n
	return part
}

func (r *reader) fixed(size uint64) uint64 {
	var word [8]byte
	copy(word[:], r.take(size).data)
	return binary.LittleEndian.Uint64(word[:])
}

func (r *reader) byte() byte { return byte(r.fixed(1)) }

func (r *reader) unsigned() uint64 {
	value, size := binary.Uvarint(r.data)
	if size <= 0 {
		size = len(r.data) + 1
	}
	r.take(uint64(size))
	return value
}

func (r *reader) signed() int64 {
	start := r.address
	value := r.unsigned()
	unused := 64 - min(7*(r.address-start), 64)
	return int64(value<<unused) >> unused
}

func (r *reader) pointer(encoding byte) (value uint64) {
	place := r.address
	switch encoding & formatBits {
	case 0x0, 0x4, 0xc:
		value = r.fixed(8)
	case 0x1:
		value = r.unsigned()
	case 0x2:
		value = r.fixed(2)
	case 0x3:
		value = r.fixed(4)
	case 0x9:
		value = uint64(r.signed())
	case 0xa:
		value = uint64(int16(r.fixed(2)))
	case 0xb:
		value = uint64(int32(r.fixed(4)))
	default:
		r.bad = true
	}
	if encoding&baseBits == pcRelative && value != 0 {
		return place + value
	}
	r.bad = r.bad || encoding&baseBits > pcRelative // x86-64 uses no other base.
	return value
}
