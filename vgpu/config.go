// Package vgpu is a virtual AMD GPU, on which AMD's unmodified runtimes run. It is no part of the Go API.
//
// The device is a process that models the kernel driver and interprets kernels.
// Programs reach it through a preloaded shim. Its times are not a real GPU's.
package vgpu

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"wavetap/vgpu/internal/board"
)

// Config describes a virtual device.
type Config struct {
	Target string // "gfx90a" or "gfx942"
	Count  int    // the number of GPUs, 1 to 8

	// Skip matches the mangled or demangled names of kernels that take a
	// modelled time and are not executed.
	Skip *regexp.Regexp
	// PrivateVRAM makes the GPUs' memory unreachable from the CPU.
	PrivateVRAM bool
	// Chaos, if set, is a random seed. Packets that lack the barrier bit then overlap, and the
	// GPUs' clocks drift.
	Chaos *uint64
}

// ParseConfig reads "TARGET[:COUNT]".
func ParseConfig(s string) (Config, error) {
	target, count, counted := strings.Cut(s, ":")
	c := Config{Target: target, Count: 1}
	var err error
	if counted {
		if c.Count, err = strconv.Atoi(count); err != nil {
			return Config{}, fmt.Errorf("%q is not a number of virtual GPUs: use 1..%d",
				count, board.MaxGPUs)
		}
	}
	_, err = c.board()
	return c, err
}

func (c Config) board() (*board.Board, error) {
	b, err := board.New(c.Target, c.Count)
	if err != nil {
		return nil, err
	}
	b.PrivateVRAM = c.PrivateVRAM
	if c.Chaos != nil {
		b.Drift(*c.Chaos)
	}
	return b, nil
}
