package decode

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"flag"
	"os"
	"testing"

	"wavetap/core/internal/threadtrace/raw"
)

// This file builds streams and code objects for what the corpus lacks. Its bit positions are taken
// from AMD's definitions of the tokens, not from the decoder's tables.

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may choose another.
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// Instructions of gfx9 and, where they differ, of gfx11 and gfx12.
const (
	sMov     = 0xbe800080
	vMov     = 0x7e000280
	sSwapPC  = 0xbe9e1e04
	sSetPC   = 0xbe801d1e
	sWaitcnt = 0xbf8c0000
	sEndpgm  = 0xbf810000
	sBack2   = 0xbf85fffe // s_cbranch_scc1 to the instruction before.
	sLoad    = 0xc0020000 // A second word follows.

	rdnaSwapPC = 0xbe9e4904
	rdnaSetPC  = 0xbe80481e
	rdnaEndpgm = 0xbfb00000
)

const textAddress = 0x1000

// codeObject returns an ELF file with that code at textAddress.
func codeObject(words ...uint32) raw.Source { return namedCodeObject("", words...) }

// namedCodeObject is codeObject with a symbol for the code, unless the name is empty.
func namedCodeObject(name string, words ...uint32) raw.Source {
	const headerSize, sectionSize, sections = 64, 64, 4
	const codeAt = headerSize + sections*sectionSize
	codeBytes, symbols := uint64(4*len(words)), []elf.Sym64{{}}
	if name != "" {
		symbols = append(symbols, elf.Sym64{Name: 1, Info: uint8(elf.STT_FUNC), Shndx: 1, Value: textAddress, Size: codeBytes})
	}
	symbolBytes, names := uint64(elf.Sym64Size*len(symbols)), []byte("\x00"+name+"\x00")
	var b bytes.Buffer
	for _, part := range []any{
		elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_AMDGPU), Version: 1,
			Shoff: headerSize, Shentsize: sectionSize, Shnum: sections,
		},
		[sections]elf.Section64{
			1: {
				Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR),
				Addr: textAddress, Off: codeAt, Size: codeBytes,
			},
			2: {Type: uint32(elf.SHT_SYMTAB), Link: 3, Off: codeAt + codeBytes, Size: symbolBytes},
			3: {Type: uint32(elf.SHT_STRTAB), Off: codeAt + codeBytes + symbolBytes, Size: uint64(len(names))},
		},
		words, symbols, names,
	} {
		_ = binary.Write(&b, binary.LittleEndian, part)
	}
	return raw.Chunks(b.Bytes())
}

// A builder writes a stream, for slots of SIMD 0 on compute unit 0.
type builder struct {
	family  int
	data    []byte
	nibbles int
}

func newBuilder(family int) *builder {
	s := &builder{family: family}
	s.put(64, map[int]uint64{9: 0x11 | 4<<13 | 15<<16, 11: 0x11 | 3<<7, 12: 0x11 | 4<<7}[family])
	return s
}

func (s *builder) put(bits int, token uint64) {
	for ; bits > 0; bits, token, s.nibbles = bits-4, token>>4, s.nibbles+1 {
		if s.nibbles%2 == 0 {
			s.data = append(s.data, 0)
		}
		s.data[len(s.data)-1] |= byte(token&15) << (s.nibbles % 2 * 4)
	}
}

func (s *builder) capture(objects map[int32]raw.Source) raw.Capture {
	return raw.Capture{Streams: []raw.Stream{{Data: raw.Chunks(s.data)}}, CodeObjects: objects}
}

// tick lets four cycles pass.
func (s *builder) tick() {
	if s.family == 9 {
		s.put(16, 1<<4)
	} else {
		s.put(8, 0b1000)
	}
}

func (s *builder) userdata(register, value uint64) {
	if s.family == 9 {
		s.put(64, 2|1<<7|register<<16|value<<32)
	} else {
		s.put(64, 0b1001|register<<16|value<<32)
	}
}

// marker writes a load marker, or an unload marker if size is 0.
func (s *builder) marker(id, base, size uint64, fromStart bool) {
	tail := id << 2
	if size == 0 {
		tail |= 1
	} else if fromStart {
		tail |= 2
	}
	s.userdata(0xc342, 0x434f5200)
	for _, m := range [][2]uint64{{1, size}, {4, size >> 32}, {2, base & 0xffffffff}, {3, base >> 32}, {0, tail}} {
		s.userdata(0xc342, 4|m[0]<<8)
		s.userdata(0xc342, m[1])
	}
}

func (s *builder) start(slot, entry uint64) {
	for register, value := range []uint64{entry >> 8 & 0xffffffff, entry >> 40} {
		if s.family == 9 {
			s.put(48, 5|1<<7|uint64(0xc+register)<<9|value<<16)
		} else {
			s.put(64, 0b1001|1<<15|uint64(0xc+register)<<16|value<<32)
		}
	}
	s.launch(slot, 0)
}

// launch writes a wave start, whose count may make it a context switch.
func (s *builder) launch(slot, count uint64) {
	s.put(32, map[int]uint64{
		9: 3 | slot<<10 | count<<22, 11: 0b01100 | slot<<13 | count<<25, 12: 0b01100 | slot<<15 | count<<25,
	}[s.family])
}

// An op holds the number of an operation on gfx9, and its number on later families.
type op struct{ gfx9, rdna uint64 }

var (
	smem, salu, valu = op{0, 1}, op{1, 0}, op{5, 10}
	taken, notTaken  = op{12, 3}, op{13, 4}
	setPC            = op{7, 5}
	trap, trapReturn = op{29, 6}, op{7, 117}
	message          = op{15, 9}
	smemReplay       = op{gfx9: 19}
)

// execute writes the tokens of instructions that issue four cycles apart.
func (s *builder) execute(slot uint64, ops ...op) {
	for _, o := range ops {
		s.tick()
		switch s.family {
		case 9:
			s.put(32, 13|2<<(8+2*slot))
			s.put(16, 10|slot<<5|o.gfx9<<11)
		case 11:
			s.put(20, 0b010|slot<<8|o.rdna<<13)
		default:
			s.put(20, 0b010|slot<<7|o.rdna<<12)
		}
	}
}

func (s *builder) stall(slot uint64) {
	if s.family == 9 {
		s.put(32, 13|1<<(8+2*slot))
	} else {
		s.put(24, 0b10100|1<<(8+slot))
	}
}

func (s *builder) immediate(slot uint64) {
	if s.family == 9 {
		s.put(32, 13|3<<(8+2*slot))
	} else {
		s.put(12, 0b1101|slot<<7)
	}
}

// saveContext writes the request that all waves save their context.
func (s *builder) saveContext() {
	if s.family == 9 {
		s.put(16, 6<<13)
	} else {
		s.put(24, 0b1010001|1<<19)
	}
}

// pad writes tokens that mean nothing, as a GPU does to end a line.
func (s *builder) pad() {
	for range lineBytes / 2 {
		s.put(16, 0x1000*uint64(9/s.family))
	}
}

func (s *builder) newPC(slot, address uint64) {
	switch s.family {
	case 9:
		s.put(64, 11|slot<<5|address>>2<<16)
	case 11:
		s.put(64, 0b0100001|slot<<11|address>>2<<16)
	default:
		s.put(8, 0b0100001)
		s.put(64, slot<<3|address>>2<<8)
	}
}

func (s *builder) shaderData(slot, value uint64) {
	switch s.family {
	case 9:
		s.put(48, 12|3<<6|slot<<10|2<<14|value<<16)
	case 11:
		s.put(52, 0b00110|2<<9|3<<11|slot<<15|value<<20)
	default:
		s.put(56, 0b0000110|2<<11|3<<13|slot<<17|value<<22)
	}
}

// end writes s_endpgm and the wave's end.
func (s *builder) end(slot uint64) {
	if s.family == 9 {
		s.execute(slot, message)
		s.put(16, 6|slot<<10)
	} else {
		s.tick()
		s.put(20, 0b10101|slot<<15)
	}
}

// WithShaderData returns a capture in which slot 5 writes the value 7 at time 4. It is for viewer_test.go.
func WithShaderData() raw.Capture {
	s := newBuilder(9)
	s.tick()
	s.shaderData(5, 7)
	return s.capture(nil)
}

// WithKernel returns a capture in which one wave runs a kernel of that name. It is for viewer_test.go.
func WithKernel(name string) raw.Capture {
	s := newBuilder(9)
	s.marker(1, baseA, 0x2000, true)
	s.start(0, baseA+textAddress)
	s.execute(0, valu)
	s.end(0)
	return s.capture(map[int32]raw.Source{1: namedCodeObject(name, vMov, sEndpgm)})
}
