// Package shortname gives kernels names that fit a table, and that still tell them apart.
package shortname

import (
	"cmp"
	"fmt"
	"hash/crc32"

	"wavetap/core/internal/amd/kernelname"
)

// Of returns the short name of each of a trace's kernels.
func Of(names []string) map[string]string {
	short, users := map[string]string{}, map[string]int{}
	for _, name := range names {
		short[name] = fmt.Sprintf("%.55s", cmp.Or(kernelname.Truncated(kernelname.InTrace(name)), name))
		users[short[name]]++
	}
	for name, s := range short {
		if users[s] > 1 {
			short[name] = fmt.Sprintf("%s#%04x", s, uint16(crc32.ChecksumIEEE([]byte(name))))
		}
	}
	return short
}
