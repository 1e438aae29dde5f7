package decode

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/internal/amdgcn"
	"wavetap/core/internal/threadtrace/internal/program"
	"wavetap/core/internal/threadtrace/raw"
)

// decoder decodes one stream. It holds the state that all GPU families have in common.
type decoder struct {
	capture int32
	se      int16
	family  amdgcn.Family
	rows    *Rows
	sink    Sink

	skimming bool // See skim.

	markers   markers
	occupancy occupancy
	sites     sites
	slots     [maxSlots]*wave // The waves of the traced compute unit, or SIMD from gfx11.
	waves     int32           // The number that the next wave gets.
	losses    []loss

	barrierWaitsOmitted bool // The header says that s_barrier_wait need not leave a token.

	offset          int64 // Where the window begins in the stream.
	zeros, zerosEnd int64 // The length and end of the last run of zero bytes.
	packetLost      bool
	corrupt         bool

	window [windowBytes + tokenBytes]byte
}

// A tokenReader decodes the tokens of one family.
type tokenReader interface {
	// read decodes the tokens that start before limit, and returns how many bytes it is done with. data is
	// the start of the decoder's window, and is followed there by tokenBytes zeros.
	read(data []byte, limit int) int

	// flush emits what the reader has held back. It is called where the stream or its intact part ends.
	flush()
}

const (
	headerBytes = 8
	windowBytes = 64 << 10 // How much is read at once, however the source cuts it.
	peekBytes   = 4 << 10  // How far past a token a reader can see.
	tokenBytes  = 16       // More than the longest token.

	// The GPU writes whole lines, and may stop at the end of one with half a token unwritten.
	lineBytes = 32

	// holeBytes is the shortest run of zeros that cannot be the padding of a write to memory.
	holeBytes = 256
)

func newDecoder(capture int32, se int16, code *program.Program, sink Sink) *decoder {
	return &decoder{
		capture: capture, se: se, sink: sink, occupancy: occupancy{entries: map[waveSlot]pc{}},
		sites: sites{code: code, all: make([]site, 1), byPC: map[pc]siteID{}},
	}
}

const wholeStream = math.MaxInt64

// run decodes a stream up to a limit of bytes.
func (d *decoder) run(ctx context.Context, source raw.Source, limit int64) error {
	r, err := source()
	if err != nil {
		return err
	}
	defer r.Close()
	d.rows = spareRows.Get().(*Rows)
	if err := d.decode(ctx, io.LimitReader(r, limit)); err != nil {
		return err
	}
	d.sendBatch()
	spareRows.Put(d.rows)
	return nil
}

func (d *decoder) decode(ctx context.Context, r io.Reader) error {
	var tokens tokenReader
	window := d.window[:0]
	for last := false; !last && !d.corrupt; {
		n, err := fill(r, window[len(window):windowBytes])
		last = errors.Is(err, io.EOF)
		if err != nil && !last {
			return fmt.Errorf("cannot read the stream of shader engine %d: %w", d.se, err)
		} else if err := ctx.Err(); err != nil {
			return err
		}
		data := window[:len(window)+n]
		clear(data[len(data):][:tokenBytes])
		if tokens == nil {
			tokens, err = d.readHeader(data)
			if tokens == nil {
				return err
			}
			data, d.offset = data[:copy(data, data[headerBytes:])], headerBytes // The window must start with a token.
			clear(data[len(data):][:tokenBytes])
		}
		limit := len(data)
		if !last {
			limit -= peekBytes
		}
		done := tokens.read(data, limit)
		d.boundWaves()
		d.offset += int64(done)
		window = append(window[:0], data[done:]...)
	}
	written := d.offset + int64(len(window))
	if d.family == 9 {
		written -= headerBytes // On gfx9 the header comes from software, not from the GPU.
	}
	if len(window) > 0 && written%lineBytes != 0 && !d.corrupt {
		d.lose("instructions", unknownCount, "the stream ends inside a token: it was cut short")
	}
	tokens.flush()
	d.closeWaves()
	d.flushOccupancy()
	return nil
}

// fill is io.ReadFull, except that it tells the end of r from an io.ErrUnexpectedEOF that r itself returns.
func fill(r io.Reader, buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = r.Read(buffer[n:])
		n += more
	}
	return n, err
}

// otherFamilies names the families of the header versions that are not decoded.
var otherFamilies = map[uint64]string{1: "gfx10", 2: "gfx10", 5: "gfx1250"}

// readHeader returns the reader for the stream's family, or nil if the stream cannot be decoded.
func (d *decoder) readHeader(data []byte) (tokenReader, error) {
	if len(data) < headerBytes {
		d.lose("waves", unknownCount, "the stream is empty, or ends inside its header")
		return nil, nil
	}
	header := binary.LittleEndian.Uint64(data)
	legacy, model := bits(header, 0, 13), bits(header, 13, 3) // rocprof_trace_decoder_gfx9_header_t
	version := bits(header, 7, 6)
	switch {
	case (legacy == 0 || legacy == 0x11) && 4 <= model && model <= 6:
		d.family = 9
		return newGFX9(d, header), nil
	case header == 0:
		d.lose("waves", unknownCount, "the buffer begins with zeros, so the GPU wrote no trace there; "+
			"trace other shader engines with --att-shader-engine-mask, or launch a larger grid")
		return nil, nil
	case bits(header, 0, 7) != 0x11:
	case version == 3 || version == 4:
		d.family = amdgcn.Family(version + 8)
		return newRDNA(d, header), nil
	case otherFamilies[version] != "":
		return nil, fmt.Errorf("shader engine %d is of a %s GPU: %w", d.se, otherFamilies[version], ErrFamily)
	}
	d.lose("waves", unknownCount, "the stream begins with no known header: it is damaged, or no thread trace")
	return nil, nil
}

// bits returns the field of a token that begins at bit first.
func bits(token uint64, first, count uint) uint64 { return token >> first & (1<<count - 1) }

// skipZeros notes eight zero bytes at a position in the data, and reports whether they show a hole.
func (d *decoder) skipZeros(at int) bool {
	if d.zerosEnd != d.offset+int64(at) {
		d.zeros = 0
	}
	d.zeros, d.zerosEnd = d.zeros+8, d.offset+int64(at)+8
	if d.zeros != holeBytes {
		return false
	}
	d.packetLost = true
	d.lose("waves", unknownCount,
		"zeros fill part of the stream, so rows are missing and later times may be early")
	return true
}

// stopAt ends the decoding at a token that no GPU writes. Nothing shows where the next one begins.
func (d *decoder) stopAt(at int) {
	d.corrupt = true
	d.lose("waves", unknownCount, fmt.Sprintf(
		"the stream is corrupt at or before byte %d, and the rest is left out", d.offset+int64(at)))
}

func (d *decoder) notePacketLost() {
	d.packetLost = true
	d.lose("instructions", unknownCount, "the GPU dropped tokens; trace fewer SIMDs or counters")
}

// batch returns the batch to add a row to.
func (d *decoder) batch() *Rows {
	if d.rows.full() {
		d.sendBatch()
	}
	return d.rows
}

func (d *decoder) sendBatch() {
	d.rows.Program, d.rows.Family, d.rows.RealtimeHertz = d.sites.code, d.family, d.markers.realtimeHertz
	d.rows.send(d.sink)
}

func (d *decoder) addShaderData(s waveSlot, time int64, value uint64) {
	b := d.batch()
	b.ShaderData = append(b.ShaderData, arrowout.ShaderData{
		Capture: d.capture, SE: d.se, Time: time, CU: s.cu, SIMD: s.simd, Slot: s.slot, Value: uint32(value),
	})
}

func (d *decoder) addRealtime(shader, realtime int64) {
	b := d.batch()
	b.Realtime = append(b.Realtime, arrowout.Realtime{
		Capture: d.capture, SE: d.se, ShaderClock: shader, RealtimeClock: realtime,
	})
}

// skim reads up to limit bytes of a stream, only for its load markers and its number of waves. That is much
// faster than decoding it, because the waves get no steps. It ignores errors, which decoding will report.
func skim(ctx context.Context, s raw.Stream, limit int64) *decoder {
	d := newDecoder(0, s.SE, new(program.Program), func(*Rows) {})
	d.skimming = true
	_ = d.run(ctx, s.Data, limit)
	return d
}
