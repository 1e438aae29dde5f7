package text

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	quantity = regexp.MustCompile(`^((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?)(.*)$`)
	timeUnit = strings.NewReplacer("min", "m", "sec", "s")
)

// ParseTime reads a time that is not negative: seconds, or a number and a unit, such as "250ms" or "1.50 us".
func ParseTime(given string) (_ time.Duration, ok bool) {
	parts := quantity.FindStringSubmatch(strings.ToLower(strings.TrimSpace(given)))
	if parts == nil {
		return 0, false
	}
	number, _ := strconv.ParseFloat(parts[1], 64) // The expression admits only numbers.
	unit := cmp.Or(timeUnit.Replace(strings.TrimSpace(parts[2])), "s")
	d, err := time.ParseDuration(strconv.FormatFloat(number, 'f', 9, 64) + unit)
	return d, err == nil
}
