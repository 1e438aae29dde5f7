// Package jsonscan reads JSON from a stream, a value at a time, for the readers of profilers' files.
package jsonscan

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"math/bits"
	"strconv"

	"wavetap/core/load/internal/build"
	"wavetap/core/load/internal/input"
)

const (
	windowBytes = 256 << 10
	maxToken    = 64 << 20
	maxDepth    = 100
)

// A Scanner reads JSON values from a stream, and allocates nothing for a key or a number. It accepts the NaN and
// Infinity that cereal, rocprofv3's library, writes. It panics with a failure, which Recover makes an error.
//
// No library is fast enough. Over the tokens of a 37 MB file from rocprofv3, this scanner takes 21 ms, jsontext 44 ms
// (and it refuses NaN), and jsoniter and jx 71 ms. A whole import takes 100 ms, and Python's json.load 450 ms.
type Scanner struct {
	r      io.Reader // It is nil once the stream has ended.
	window []byte
	at     int   // The position of the next byte in window.
	base   int64 // The offset of window in the stream.
	key    []byte
	writer string // The profiler that wrote the file, for messages.

	// Lenient allows the mistakes of a writer that pastes JSON together from texts: commas with nothing after
	// them, keys without a value, and quotes, backslashes and control characters that are not escaped.
	Lenient bool
}

// New returns a scanner of a file that the named profiler wrote.
func New(r io.Reader, writer string) *Scanner { return &Scanner{r: r, writer: writer} }

// Of returns a scanner of a text that is in memory.
func Of(text []byte, writer string) *Scanner { return &Scanner{window: text, writer: writer} }

type failure struct{ error }

// Recover must be deferred by a function that uses a Scanner. It stores the scanner's failure in err.
func Recover(err *error) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = cause.error
	default:
		panic(cause)
	}
}

// Fail ends the reading with an error that gives the position.
func (s *Scanner) Fail(format string, args ...any) {
	panic(failure{fmt.Errorf("at byte %d, %s; use the file as the profiler wrote it", s.base+int64(s.at), fmt.Sprintf(format, args...))})
}

// refill drops the bytes that were consumed, and reads more. It reports false at the end of the stream.
func (s *Scanner) refill() bool {
	if s.r == nil {
		return false
	}
	kept := s.window[s.at:]
	if len(kept) == cap(s.window) {
		if len(kept) >= maxToken {
			s.Fail("a value is longer than the limit of %d MiB", maxToken>>20)
		}
		s.window = make([]byte, max(2*len(kept), windowBytes))
	}
	s.window = append(s.window[:0], kept...)
	s.base, s.at = s.base+int64(s.at), 0
	n, err := io.ReadFull(s.r, s.window[len(kept):cap(s.window)])
	s.window = s.window[:len(kept)+n]
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		s.r = nil
	} else if err != nil {
		panic(failure{err})
	}
	return n > 0
}

// Peek skips white space, and returns the next byte without consuming it.
func (s *Scanner) Peek() byte {
	if s.at >= len(s.window) || s.window[s.at] <= ' ' {
		s.skipBlanks()
	}
	return s.window[s.at]
}

func (s *Scanner) skipBlanks() {
	for i, c := range s.window[s.at:] {
		if c > ' ' {
			s.at += i
			return
		} else if c != ' ' && c != '\n' {
			break
		}
	}
	if s.Ended() {
		panic(failure{input.ErrCut})
	}
}

// Ended skips blanks, and reports whether nothing follows them.
func (s *Scanner) Ended() bool {
	for s.at < len(s.window) || s.refill() {
		if c := s.window[s.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return false
		}
		s.at++
	}
	return true
}

func (s *Scanner) expect(c byte) {
	if s.Peek() != c {
		s.Fail("it has %q where %s's JSON has %q", s.window[s.at], s.writer, c)
	}
	s.at++
}

// begin enters an object or an array, and reports whether it has any content. null counts as empty.
func (s *Scanner) begin(opener, closer byte) bool {
	if next := s.window[s.at:]; len(next) > 1 && next[0] == opener && next[1] == '"' {
		s.at++
		return true
	}
	if s.Peek() == 'n' {
		s.Float()
		return false
	}
	s.expect(opener)
	return !s.closes(closer)
}

// closes consumes the closing bracket if it comes next, and reports whether it did.
func (s *Scanner) closes(closer byte) bool {
	for s.Peek() == ',' && s.Lenient {
		s.at++
	}
	if s.window[s.at] != closer {
		return false
	}
	s.at++
	return true
}

// moreFollow consumes the comma or the closing bracket after a value, and reports whether it was a comma.
func (s *Scanner) moreFollow(closer byte) bool {
	c := s.Peek()
	if c != ',' && c != closer {
		s.expect(closer)
	}
	s.at++
	if c == closer || !s.Lenient {
		return c == ','
	}
	if next := s.window[s.at:]; len(next) > 1 && next[0] == ' ' && next[1] == '"' {
		s.at++
		return true
	}
	return !s.closes(closer)
}

// Members yields an object's keys. The caller must read or skip each value, after which the key is no longer valid.
func (s *Scanner) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for more := s.begin('{', '}'); more && yield(s.nextKey()); more = s.moreFollow('}') {
			continue
		}
	}
}

func (s *Scanner) anyKey() []byte {
	s.key = append(s.key[:0], s.Bytes()...)
	s.expect(':')
	return s.key
}

// nextKey reads eight bytes at a time if the key is short and has no escapes, as nearly all are.
func (s *Scanner) nextKey() []byte {
	const longest, ones, highs = 32, 0x0101010101010101, 0x8080808080808080
	if len(s.window)-s.at < longest+2 || s.window[s.at] != '"' {
		return s.anyKey()
	}
	text := (*[longest + 1]byte)(s.window[s.at+1:])
	for i := 0; i < longest; i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		quotes, escapes := word^'"'*ones, word^'\\'*ones // A byte is 0 where word has that character.
		if found := ((quotes-ones)&^quotes | (escapes-ones)&^escapes) & highs; found != 0 {
			i += bits.TrailingZeros64(found) / 8
			if text[i] != '"' || text[i+1] != ':' {
				break
			}
			s.at += i + 3
			if i+2 < len(text) && text[i+2] == ' ' {
				s.at++
			}
			return text[:i]
		}
	}
	return s.anyKey()
}

// Elements yields once for each element of an array, which the caller must read or skip.
func (s *Scanner) Elements() func(func() bool) {
	return func(yield func() bool) {
		for more := s.begin('[', ']'); more && yield(); more = s.moreFollow(']') {
			continue
		}
	}
}

// quoted returns a string with its quotes, and whether it has escapes. It is valid until the next read.
func (s *Scanner) quoted() (raw []byte, escaped bool) {
	if s.Peek() != '"' {
		s.expect('"')
	}
	for size := 1; ; {
		rest := s.window[s.at:]
		end := -1
		if size < len(rest) {
			end = bytes.IndexByte(rest[size:], '"')
		}
		if end < 0 {
			if !s.refill() {
				panic(failure{input.ErrCut})
			}
			continue
		}
		end += size
		for size <= end {
			escape := bytes.IndexByte(rest[size:end], '\\')
			if escape < 0 {
				if s.Lenient && (end+1 == len(rest) || rest[end+1] != ',') {
					end = s.closingQuote(end)
					rest = s.window[s.at:]
				}
				s.at += end + 1
				return rest[:end+1], escaped
			}
			size, escaped = size+escape+2, true
		}
	}
}

// Bytes returns a string, or nothing for null. It is valid until the next read.
func (s *Scanner) Bytes() []byte {
	if first := s.Peek(); first == 'n' || s.Lenient && first != '"' {
		s.Skip()
		return nil
	}
	raw, escaped := s.quoted()
	if !escaped {
		return raw[1 : len(raw)-1]
	}
	var text string
	if err := json.Unmarshal(raw, &text); err != nil && s.Lenient {
		return raw[1 : len(raw)-1]
	} else if err != nil {
		s.Fail("a string ends that is no JSON (%v)", err)
	}
	return []byte(text)
}

// String is like Bytes, but makes a copy.
func (s *Scanner) String() string { return string(s.Bytes()) }

// Word returns a number, true, false or null as it is written. It is valid until the next read.
func (s *Scanner) Word() []byte {
	s.Peek()
	for size := 0; ; size++ {
		if s.at+size == len(s.window) && !s.refill() {
			panic(failure{input.ErrCut})
		}
		if c := s.window[s.at+size]; c <= ' ' || c == ',' || c == '}' || c == ']' || c == '"' {
			s.at += size
			return s.window[s.at-size : s.at]
		}
	}
}

// Float returns a number, 1 or 0 for true or false, or NaN for null.
func (s *Scanner) Float() float64 { return s.parseFloat(s.Word()) }

func (s *Scanner) parseFloat(word []byte) float64 {
	switch string(word) {
	case "null", "-nan":
		return math.NaN()
	case "true":
		return 1
	case "false":
		return 0
	}
	x, err := strconv.ParseFloat(string(word), 64)
	if err != nil {
		s.Fail("it has %.40q where %s's JSON has a number", word, s.writer)
	}
	return x
}

// Int returns a whole number, or build.Unknown for null. The number may be in a string, like an address, or in
// an object, like a handle. Numbers from 2^63 up wrap round.
func (s *Scanner) Int() int64 {
	const safeDigits = 18
	s.Peek()
	first, n := s.window[s.at], int64(0)
	for i, c := range s.window[s.at:] {
		if c-'0' < 10 && i < safeDigits {
			n = 10*n + int64(c-'0')
		} else if i > 0 && (c == ',' || c == '}' || c == '\n') {
			s.at += i
			return n
		} else {
			break
		}
	}
	switch first {
	case '{':
		return s.handle()
	case '"':
		return s.parseInt(s.Bytes())
	}
	return s.parseInt(s.Word())
}

func (s *Scanner) handle() int64 {
	n := int64(build.Unknown)
	for key := range s.Members() {
		if wanted := string(key) == "handle" || string(key) == "value"; wanted && s.Peek() != '{' {
			n = s.Int()
		} else {
			s.Skip()
		}
	}
	return n
}

func (s *Scanner) parseInt(word []byte) int64 {
	if n, err := strconv.ParseUint(string(word), 0, 64); err == nil {
		return int64(n)
	} else if n, err := strconv.ParseInt(string(word), 10, 64); err == nil {
		return n
	} else if len(word) == 0 {
		return build.Unknown
	}
	x := s.parseFloat(word)
	if math.IsNaN(x) {
		return build.Unknown
	} else if x != math.Trunc(x) || math.Abs(x) > 1<<53 {
		s.Fail("the whole number %.40s has lost digits, as when a program reads it as a float", word)
	}
	return int64(x)
}

// Skip consumes a value.
func (s *Scanner) Skip() { s.skipAt(0) }

func (s *Scanner) skipAt(depth int) {
	if depth > maxDepth {
		s.Fail("values are nested more than %d deep", maxDepth)
	}
	switch first := s.Peek(); first {
	case '{':
		for range s.Members() {
			s.skipAt(depth + 1)
		}
	case '[':
		for range s.Elements() {
			s.skipAt(depth + 1)
		}
	case '"':
		s.quoted()
	default:
		if word := s.Word(); first-'0' >= 10 && !s.Lenient {
			s.parseFloat(word)
		}
	}
}
