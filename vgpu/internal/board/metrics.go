package board

import (
	"bytes"
	"encoding/binary"
	"time"
)

// The model of a GPU's sensors. They follow only whether it ran anything, and it never throttles.
const (
	idleWatts, busyWatts     = 50, 250
	idleDegrees, busyDegrees = 40, 70
	idleMHz                  = 800
)

// MetricsFile returns the path, under WriteFiles's root, of the GPU's gpu_metrics.
func (g GPU) MetricsFile() string { return g.directory() + "/gpu_metrics" }

// Meter is the state of one GPU's sensors.
type Meter struct {
	joules float64
	passed time.Duration
}

// Advance lets some time pass in which the GPU was busy or idle, and returns the content of gpu_metrics. That is
// struct gpu_metrics_v1_3 for a GPU of one XCC, and gpu_metrics_v1_8 for the others. A field of all ones is not supported.
func (m *Meter) Advance(t Target, by time.Duration, busy bool) []byte {
	watts, degrees, mhz, percent := idleWatts, idleDegrees, idleMHz, 0
	if busy {
		watts, degrees, mhz, percent = busyWatts, busyDegrees, t.MHz, 100
	}
	m.joules, m.passed = m.joules+float64(watts)*by.Seconds(), m.passed+by
	size, version := 120, 3
	if t.XCCs > 1 {
		size, version = 3872, 8
	}
	file := bytes.Repeat([]byte{0xff}, size)
	put := func(offset, width int, values ...int) {
		for i, value := range values {
			copy(file[offset+i*width:][:width], binary.LittleEndian.AppendUint64(nil, uint64(value)))
		}
	}
	put(0, 2, size, 1|version<<8)
	put(24, 8, int(m.joules*(1<<16)), int(m.passed)) // energy_accumulator, system_clock_counter
	if version == 3 {
		put(4, 2, degrees-5, degrees, degrees-10) // temperature_edge, _hotspot, _mem
		put(16, 2, percent)                       // average_gfx_activity
		put(22, 2, watts)                         // average_socket_power
		put(54, 2, mhz)                           // current_gfxclk
		put(58, 2, MemoryMHz)                     // current_uclk
		put(68, 4, 0)                             // throttle_status
		put(112, 8, 0)                            // indep_throttle_status
		return file
	}
	put(4, 2, degrees, degrees-10)                          // temperature_hotspot, _mem
	put(10, 2, watts, percent)                              // curr_socket_power, average_gfx_activity
	put(40, 4, int(m.passed.Milliseconds()), 0, 0, 0, 0, 0) // accumulation_counter, and the residencies
	for xcc := range t.XCCs {
		put(296+2*xcc, 2, mhz) // current_gfxclk
	}
	put(336, 2, MemoryMHz) // current_uclk
	return file
}
