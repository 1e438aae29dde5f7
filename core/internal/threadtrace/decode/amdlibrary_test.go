package decode

import (
	"os"
	"sync"
	"testing"
	"unsafe"

	"wavetap/core/internal/threadtrace/internal/corpus"

	"github.com/ebitengine/purego"
)

// A Listing is the disassembly that AMD's decoder needs, by code object and address.
type Listing map[[2]int64]listedLine

// listedLine is one instruction of a Listing.
type listedLine struct {
	Size uint64
	Text string
}

// ListingOf returns a capture's disassembly.
func ListingOf(tb testing.TB, c corpus.Capture) Listing {
	listing := Listing{}
	for _, row := range c.Table(tb, "isa") {
		listing[[2]int64{corpus.Number(tb, row[0]), corpus.Number(tb, row[1])}] = listedLine{uint64(corpus.Number(tb, row[2])), row[3]}
	}
	return listing
}

// Tables holds rows as the corpus's expected tables do.
type Tables map[string][][]int64

// AMD is AMD's decoder, librocprof-trace-decoder.so. It decodes one stream at a time.
type AMD struct {
	parse              func(data, records, isa, user uintptr) int32
	data, records, isa uintptr

	unread  []byte
	listing Listing
	into    Tables
}

// LoadAMD returns the library whose path is in WAVETAP_AMD_DECODER, or nil if that is not set, as in CI.
var LoadAMD = sync.OnceValue(func() *AMD {
	path := os.Getenv("WAVETAP_AMD_DECODER")
	if path == "" {
		return nil
	}
	handle, err := purego.Dlopen(path, purego.RTLD_NOW)
	if err != nil {
		panic(err)
	}
	a := new(AMD)
	purego.RegisterLibFunc(&a.parse, handle, "rocprof_trace_decoder_parse_data")
	a.data, a.records, a.isa = purego.NewCallback(a.read), purego.NewCallback(a.take), purego.NewCallback(a.line)
	return a
})

// Decode adds the rows of shader engine 0's stream to into. If into is nil, the rows are thrown away.
func (a *AMD) Decode(tb testing.TB, stream []byte, listing Listing, into Tables) {
	a.unread, a.listing, a.into = stream, listing, into
	if status := a.parse(a.data, a.records, a.isa, 0); status != 0 {
		tb.Fatalf("AMD's decoder returned %d", status)
	}
}

func (a *AMD) read(buffer *uintptr, size *int) int {
	*buffer, *size = uintptr(unsafe.Pointer(unsafe.SliceData(a.unread))), len(a.unread)
	a.unread = nil
	return *size
}

func (a *AMD) line(text *byte, size, length *uint64, address, object int64) int {
	const outOfResources, invalidArgument = 2, 3
	l, known := a.listing[[2]int64{object, address}]
	if !known {
		return invalidArgument
	}
	room := unsafe.Slice(text, *length)
	*size, *length = l.Size, uint64(len(l.Text))
	if copy(room, l.Text) < len(l.Text) {
		return outOfResources
	}
	return 0
}

// The records of trace_decoder_types.h.
type (
	amdOccupancy struct {
		address, object, time int64
		_, cu, simd, slot     uint8
		flags                 uint32
	}
	perfEvent struct {
		time     int64
		counts   [4]uint16
		cu, bank uint8
	}
	amdWave struct {
		cu, simd, slot, contexts uint8
		_                        [3]uint32
		begin, end               int64
		stateCount, stepCount    int64
		states                   *[2]int32
		steps                    *instruction
	}
	instruction struct {
		categoryAndStall      uint32
		duration              int32
		time, address, object int64
	}
	shaderData struct {
		time, value    int64
		cu, simd, slot uint8
	}
	amdOtherSIMD struct {
		_, time       int64
		cycles        uint16
		wgp, category uint8
	}
)

func (a *AMD) add(table string, row ...int64) { a.into[table] = append(a.into[table], row) }

func each[T any](records unsafe.Pointer, count int, visit func(T)) {
	for _, record := range unsafe.Slice((*T)(records), count) {
		visit(record)
	}
}

func (a *AMD) take(kind uint32, records unsafe.Pointer, count int) int {
	if a.into == nil {
		return 0
	}
	switch kind { // rocprofiler_thread_trace_decoder_record_type_t
	case 1:
		each(records, count, func(o amdOccupancy) {
			a.add("occupancy", 0, o.time, int64(o.cu), int64(o.simd), int64(o.slot), int64(o.flags&1),
				o.object, o.address)
		})
	case 2:
		each(records, count, func(p perfEvent) {
			a.add("perf_events", 0, p.time, int64(p.cu), int64(p.bank),
				int64(p.counts[0]), int64(p.counts[1]), int64(p.counts[2]), int64(p.counts[3]))
		})
	case 3:
		each(records, count, a.addWave)
	case 6:
		each(records, count, func(d shaderData) {
			a.add("shader_data", 0, d.time, int64(d.cu), int64(d.simd), int64(d.slot), d.value)
		})
	case 7:
		each(records, count, func(r [3]int64) { a.add("realtime", 0, r[0], r[1]) })
	case 9:
		each(records, count, func(o amdOtherSIMD) {
			a.add("other_simd", 0, o.time, int64(o.cycles), int64(o.wgp), int64(o.category))
		})
	}
	return 0
}

func (a *AMD) addWave(w amdWave) {
	number := int64(len(a.into["waves"]))
	a.add("waves", number, 0, int64(w.cu), int64(w.simd), int64(w.slot), w.begin, w.end, int64(w.contexts),
		w.stepCount, w.stateCount)
	for _, s := range unsafe.Slice(w.states, w.stateCount) {
		a.add("wave_states", number, int64(s[0]), int64(s[1]))
	}
	for _, i := range unsafe.Slice(w.steps, w.stepCount) {
		a.add("instructions", number, i.time, int64(i.categoryAndStall&0xff), int64(i.categoryAndStall>>8),
			int64(i.duration), i.object, i.address)
	}
}
