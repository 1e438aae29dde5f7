package sampling

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"wavetap/arrowout"
	"wavetap/core/internal/collector/internal/tracee"
)

const (
	usageInterval = 50 * time.Millisecond
	statTick      = 10 * time.Millisecond // USER_HZ is 100 on x86-64, whatever the kernel's own tick.
)

// sampleUsage adds a row of usage, if one is due and the process still has its memory.
func (p *Process) sampleUsage(now int64) {
	if now < p.nextUsage || p.Row.End.Valid {
		return
	}
	p.nextUsage = now + int64(usageInterval)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID))
	if row, ok := parseUsage(status, tracee.Stat(p.PID)); ok {
		row.Process, row.Time = p.ID, now
		arrowout.Add(p.Out, row)
	}
}

func parseUsage(status []byte, fields []string) (u arrowout.Usage, ok bool) {
	for name, size := range map[string]*int64{"\nVmRSS:": &u.RSS, "\nVmHWM:": &u.PeakRSS, "\nVmSize:": &u.Virtual} {
		_, rest, _ := bytes.Cut(status, []byte(name))
		if _, err := fmt.Fscan(bytes.NewReader(rest), size); err != nil {
			return u, false
		}
		*size <<= 10
	}
	const userField = 11
	if len(fields) < userField+2 {
		return u, false
	}
	for i, spent := range []*int64{&u.User, &u.System} {
		ticks, _ := strconv.ParseInt(fields[userField+i], 10, 64)
		*spent = ticks * int64(statTick)
	}
	return u, true
}
