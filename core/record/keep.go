package record

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"wavetap/arrowout"
	"wavetap/core/internal/settings/size"
	"wavetap/core/internal/text"
)

// The least that a flight recorder can keep, and the shortest wait that can be called a hang.
const (
	minKeptTime  = time.Second
	minKeptBytes = 16 << 20
	minHang      = time.Second
)

// TimeFlag is a time above 0 on the command line: seconds, or a number and a unit.
type TimeFlag time.Duration

// Set reads a time.
func (t *TimeFlag) Set(given string) error {
	d, ok := text.ParseTime(given)
	if !ok || d <= 0 {
		return errors.New("give a time above 0, such as 500ms, 2s or 5min")
	}
	*t = TimeFlag(d)
	return nil
}

func (t *TimeFlag) String() string {
	if *t == 0 {
		return ""
	}
	return time.Duration(*t).String()
}

// Type is what the help shows after the flag.
func (*TimeFlag) Type() string { return "TIME" }

// keepFlag is the value of --keep-last.
type keepFlag arrowout.Keep

func (k *keepFlag) Set(given string) error {
	var bytes size.Flag
	d, isTime := text.ParseTime(given)
	switch isSize := bytes.Set(given) == nil; {
	case isTime && isSize:
		return fmt.Errorf("that could be a time or a size; write it as %[1]ss, %[1]smin or %[1]sMiB", strings.TrimRight(given, "mM "))
	case isTime && d > 0:
		*k = keepFlag{Time: d}
	case isSize && bytes > 0:
		*k = keepFlag{Bytes: int64(bytes)}
	default:
		return errors.New("give a time such as 30s or 5min, or a size such as 500MiB")
	}
	return nil
}

func (k *keepFlag) String() string {
	if *k == (keepFlag{}) {
		return ""
	}
	return arrowout.Keep(*k).String()
}

func (*keepFlag) Type() string { return "TIME|SIZE" }

// watched reports whether the run is meant to be looked at while it goes on.
func (o Options) watched() bool { return o.KeepLast != arrowout.Keep{} || o.HangAfter != 0 }

// chooseWatch checks the flight recorder, and turns on what the report of a hang needs.
func (j *job) chooseWatch() error {
	keep := j.KeepLast
	switch {
	case keep.Time != 0 && keep.Time < minKeptTime || keep.Bytes != 0 && keep.Bytes < minKeptBytes:
		return fmt.Errorf("--keep-last %v is too little; give at least %v or %s", keep, minKeptTime, text.Size(minKeptBytes))
	case keep != arrowout.Keep{} && j.ThreadTrace != nil:
		return errors.New("--keep-last cannot keep a part of a thread trace; take that in a window, with --standby and `wavetap attach`")
	case j.HangAfter != 0 && j.HangAfter < minHang:
		return fmt.Errorf("--hang-after %v is too short; give at least %v", j.HangAfter, minHang)
	case j.HangAfter != 0:
		j.Lines = true
		if j.Host.SampleHz == 0 {
			j.Host.SampleHz = max(1, 60/j.HangAfter.Seconds()) // A thread that spins may have little of a CPU.
		}
	}
	return nil
}
