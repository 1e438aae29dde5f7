package filter

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Numbers is a set of numbers from 1 up, as inclusive spans. Without any span it holds them all.
type Numbers [][2]uint64

// ParseNumbers reads a list such as "[1, 3-5, 8-]". Brackets mean nothing, as in rocprofv3.
func ParseNumbers(text string) (set Numbers, _ error) {
	tidy := strings.NewReplacer("[", ",", "]", ",").Replace(text)
	for item := range strings.SplitSeq(tidy, ",") {
		for word := range strings.FieldsSeq(joinDashes(item)) {
			from, to, isSpan := strings.Cut(word, "-")
			first, err := strconv.ParseUint(from, 10, 64)
			last := first
			if isSpan && to == "" {
				last = math.MaxUint64
			} else if isSpan && err == nil {
				last, err = strconv.ParseUint(to, 10, 64)
			}
			if err != nil || last < max(first, 1) {
				return nil, fmt.Errorf("%q is neither a number from 1 up nor a rising range; write them as in [1,3-5]", word)
			}
			set = append(set, [2]uint64{first, last})
		}
	}
	return set, nil
}

// joinDashes turns "3 - 5" into "3-5".
func joinDashes(text string) string {
	parts := strings.Split(text, "-")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return strings.Join(parts, "-")
}

func (set Numbers) has(n uint64) bool {
	return len(set) == 0 || slices.ContainsFunc(set, func(span [2]uint64) bool { return span[0] <= n && n <= span[1] })
}
