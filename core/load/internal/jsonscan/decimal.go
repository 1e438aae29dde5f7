package jsonscan

import (
	"math"
	"math/big"
)

// Thousandths returns a number times 1,000, rounded to a whole number, and whether it has such a value. It goes
// through no float, which would lose the nanoseconds of a time in microseconds. The number may be in a string.
func (s *Scanner) Thousandths() (n int64, ok bool) {
	const safeDigits = 15
	first := s.Peek()
	text, i := s.window[s.at:], 0
	for ; i < len(text) && i < safeDigits && text[i]-'0' < 10; i++ {
		n = 10*n + int64(text[i]-'0')
	}
	if i > 0 && i+5 < len(text) {
		scale := int64(1000)
		if text[i] == '.' {
			for i++; scale > 1 && text[i]-'0' < 10; i++ {
				n, scale = 10*n+int64(text[i]-'0'), scale/10
			}
		}
		if c := text[i]; c == ',' || c == '}' || c <= ' ' {
			s.at += i
			return n * scale, true
		}
	}
	if first == '"' {
		return thousandths(s.Bytes())
	}
	return thousandths(s.Word())
}

func thousandths(word []byte) (int64, bool) {
	const longest, precision = 40, 128
	if n, ok := wholeThousandths(word); ok {
		return n, true
	} else if len(word) > longest {
		return 0, false
	}
	x, _, err := big.ParseFloat(string(word), 10, precision, big.ToNearestEven)
	if err != nil || x.IsInf() {
		return 0, false
	}
	n, _ := x.Add(x.Mul(x, big.NewFloat(1000)), big.NewFloat(0.5*float64(x.Sign()))).Int64()
	return n, n != math.MaxInt64 && n != math.MinInt64
}

// wholeThousandths is the quick way for microseconds since 1970, which have 16 digits and no fraction.
func wholeThousandths(word []byte) (n int64, ok bool) {
	for _, c := range word {
		if c-'0' >= 10 || n >= math.MaxInt64/10_000 {
			return 0, false
		}
		n = 10*n + int64(c-'0')
	}
	return n * 1000, len(word) > 0
}
