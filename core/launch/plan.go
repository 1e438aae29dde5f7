// Package launch runs a command with the probe in it, and collects its trace.
package launch

import (
	"fmt"
	"math/bits"

	"wavetap/core/internal/ring"
	"wavetap/core/internal/wire"
)

// Sizes of a ring, in bytes.
const (
	DefaultBufferBytes = 2 << 20
	minBufferBytes     = 4 << 10
)

// Plan says what to record.
type Plan struct {
	Domains     Domains
	Arguments   bool   // Of calls.
	BufferBytes uint64 // Of each thread's ring; rounded up to a power of two.
	Watermark   uint64 // The fill at which the collector is woken; 0 for a quarter.
	Discard     bool   // Drop records rather than wait when a ring is full.
}

// Validate returns an error that says what is wrong with the plan, if anything.
func (p Plan) Validate() error {
	switch {
	case p.Domains == 0:
		return fmt.Errorf("nothing is left to trace; turn on a domain, such as --kernel-trace")
	case p.BufferBytes < minBufferBytes || p.BufferBytes > ring.MaxBytes:
		return fmt.Errorf("a buffer of %d bytes is out of range; give a size from 4KiB to 1GiB", p.BufferBytes)
	case p.Watermark > p.BufferBytes:
		return fmt.Errorf("the watermark, %d bytes, is above the buffer's size; give at most %d",
			p.Watermark, p.BufferBytes)
	}
	return nil
}

func (p Plan) settings() wire.Settings {
	s := wire.Settings{Traced: uint64(p.Domains), RingBytes: 1 << bits.Len64(p.BufferBytes-1), Watermark: p.Watermark}
	if s.Watermark == 0 {
		s.Watermark = s.RingBytes / 4
	}
	if p.Arguments {
		s.Traced |= wire.TraceArguments
	}
	if p.Discard {
		s.Discard = 1
	}
	return s
}
