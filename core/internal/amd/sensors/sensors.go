// Package sensors reads a GPU's power, clocks, temperatures, activity and throttling from the driver's files.
package sensors

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/topology"
)

// A GPU makes rows of its readings. Some values are differences from the reading before.
type GPU struct {
	Index     int32
	directory string
	joules    bool // Its accumulator of energy has a documented unit, whatever the file's version.
	last      metrics
	lastTime  int64
}

// Find returns the machine's GPUs. root is as for topology.Read.
func Find(root string) (all []*GPU) {
	for _, n := range topology.Read(root) {
		if n.IsGPU() {
			directory := filepath.Join("/", root, fmt.Sprintf("sys/class/drm/renderD%d/device", n.Properties["drm_render_minor"]))
			all = append(all, &GPU{Index: int32(n.GPUIndex()), directory: directory, joules: n.Target() == "gfx90a"})
		}
	}
	return all
}

func known(value float64) (m arrowout.Maybe[float64]) {
	if !math.IsNaN(value) {
		m = arrowout.Some(value)
	}
	return m
}

// Read returns a row without its process, and a sentence if the row lacks values for a reason that the user should know.
func (g *GPU) Read(now int64) (row arrowout.Sensor, lack string) {
	file, err := os.ReadFile(filepath.Join(g.directory, "gpu_metrics"))
	m, causeBits, understood := parse(file)
	switch apu := len(file) >= 4 && (file[2] == 2 || file[2] == 3); {
	case understood && m[power] == 0 && m[energy] == 0:
		m[power], m[energy] = math.NaN(), math.NaN()
		lack = "reports no power, as the second die of a package does not; the first die's is that of both"
	case understood:
	case apu || errors.Is(err, fs.ErrNotExist): // The units of an APU's file differ from chip to chip.
		if g.readTexts(&m); math.IsNaN(m[power]) && math.IsNaN(m[clock]) {
			lack = "has no sensors; a partition of a GPU has none unless it is the first, and some virtual machines hide them"
		}
	case len(file) < 4:
		lack = fmt.Sprintf("gave no metrics (%v), so some of its readings are null", cmp.Or(errors.Unwrap(err), errors.New("the file is empty")))
	default:
		lack = fmt.Sprintf("has metrics of version %d.%d, which wavetap does not know, so its readings are null; upgrade wavetap", file[2], file[3])
	}
	used := known(g.number("mem_info_vram_used"))
	row = arrowout.Sensor{
		GPU: g.Index, Time: now, Power: known(m[power]), Clock: known(m[clock]), MemoryClock: known(m[memoryClock]),
		EdgeTemperature: known(m[edge]), Temperature: known(m[hotspot]), MemoryTemperature: known(m[memoryTemperature]),
		Busy: known(m[busy] / 100), MemoryBusy: known(m[memoryBusy] / 100), MemoryUsed: arrowout.Unless(!used.Valid, int64(used.Value)),
	}
	row.Throttled, row.Cause = g.throttling(&m, causeBits)
	if g.lastTime != 0 {
		row.Period = now - g.lastTime
		row.Energy = known((m[power] + g.last[power]) / 2 * float64(row.Period) / 1e9)
		if grown := m[energy] - g.last[energy]; understood && (g.joules || file[3] >= 4) && grown >= 0 {
			row.Energy = arrowout.Some(grown / (1 << 16))
		}
	}
	g.last, g.lastTime = m, now
	return row, lack
}

// number returns what the first of some text files holds, or NaN. Their names are patterns.
func (g *GPU) number(patterns ...string) float64 {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(g.directory), pattern) // The patterns are well formed.
		for _, name := range names {
			text, _ := os.ReadFile(filepath.Join(g.directory, name)) // A sensor that is not supported gives an error.
			line, _, _ := strings.Cut(string(text), "\n")
			if value, err := strconv.ParseFloat(line, 64); err == nil {
				return value
			}
		}
	}
	return math.NaN()
}

// readTexts reads the files of hwmon, which are in millionths of a watt, thousandths of a degree and hertz.
func (g *GPU) readTexts(m *metrics) {
	m[power] = g.number("hwmon/*/power1_input", "hwmon/*/power1_average") / 1e6
	m[edge], m[hotspot] = g.number("hwmon/*/temp1_input")/1e3, g.number("hwmon/*/temp2_input")/1e3
	m[memoryTemperature] = g.number("hwmon/*/temp3_input") / 1e3
	m[clock], m[memoryClock] = g.number("hwmon/*/freq1_input")/1e6, g.number("hwmon/*/freq2_input")/1e6
	m[busy], m[memoryBusy] = g.number("gpu_busy_percent"), g.number("mem_busy_percent")
}

// throttling returns the share of the time since the last reading in which the GPU was held back, and the main cause.
// A GPU without residencies tells only whether it is held back now.
func (g *GPU) throttling(m *metrics, causeBits uint64) (share arrowout.Maybe[float64], cause arrowout.Maybe[string]) {
	grown := func(f field) float64 { return math.Mod(m[f]-g.last[f]+1<<32, 1<<32) }
	switch {
	case !math.IsNaN(m[rounds]):
		for f := prochot; f <= memoryHeat && g.lastTime != 0 && grown(rounds) > 0; f++ {
			if own := min(grown(f)/grown(rounds), 1); own > share.Value && f == powerLimit {
				share, cause = arrowout.Some(own), arrowout.Some("POWER")
			} else if own > share.Value {
				share, cause = arrowout.Some(own), arrowout.Some("TEMPERATURE")
			}
			share.Valid = share.Valid || !math.IsNaN(m[f])
		}
	case causeBits != 0:
		for i, name := range []string{"POWER", "CURRENT", "TEMPERATURE", "OTHER"} { // Each kind has 16 bits.
			if uint16(causeBits>>(16*i)) != 0 {
				return arrowout.Some(1.0), arrowout.Some(name)
			}
		}
	case !math.IsNaN(m[causes]):
		share = arrowout.Some(0.0)
	default:
		share = known(min(m[status], 1))
	}
	return share, cause
}
