package jsonscan

import (
	"bytes"

	"wavetap/core/load/internal/input"
)

// ahead returns the input from the next byte on. It has at least n bytes, unless the stream ends before that.
func (s *Scanner) ahead(n int) []byte {
	for len(s.window)-s.at < n && s.refill() {
		continue
	}
	return s.window[s.at:]
}

// closingQuote returns the position of the quote that ends the string at the next byte, given that of the first
// candidate. Quotes inside a string that were not escaped mostly come in pairs.
func (s *Scanner) closingQuote(first int) int {
	const reach = 4 << 10
	text := s.ahead(first + reach)
	text = text[:min(len(text), first+reach)]
	for at, paired := first, true; at < len(text); at++ {
		if text[at] != '"' {
			continue
		}
		next := at + 1
		for next < len(text) && text[next] <= ' ' {
			next++
		}
		if next == len(text) {
			return at
		}
		c := text[next]
		if paired && (c == ',' || c == '}' || c == ']' || c == ':') || c == ',' && bytes.HasPrefix(bytes.TrimSpace(text[next+1:]), []byte(`"pid"`)) {
			return at
		}
		paired = !paired
	}
	return first
}

// Array returns an array as it is written, or nothing for any other value. It is valid until the next read.
func (s *Scanner) Array() []byte {
	if s.Peek() != '[' {
		s.Skip()
		return nil
	}
	for size, depth, quoted := 0, 0, false; ; {
		text := s.ahead(size + 1)
		if size >= len(text) {
			panic(failure{input.ErrCut})
		}
		for ; size < len(text); size++ {
			switch c := text[size]; {
			case c == '"':
				quoted = !quoted
			case c-'[' > ']'-'[':
			case c == '\\':
				size++
			case quoted:
			case c == '[':
				depth++
			case depth > 1:
				depth--
			default:
				s.at += size + 1
				return text[:size+1]
			}
		}
	}
}
