// Package rocprofsys reads the ROCPROFSYS_* settings of AMD's rocprof-sys.
package rocprofsys

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"wavetap/core/export"
	"wavetap/core/record"
)

// Settings are what the variables ask for, with rocprof-sys's defaults.
type Settings struct {
	// Given lists those that were set and have a meaning here, as NAME=VALUE. With none, Output is empty.
	Given    []string
	Warnings []string

	Sample     bool
	Host       record.Host // With the rate and delay that sampling would have, whether or not it is on.
	HasDelay   bool        // The delay is not the default.
	SensorHz   float64     // 0 if they are not read.
	SensorGPUs []uint
	Output     export.Systems
	Verbose    int

	path, filePrefix string
	dated            bool
}

// components are the metrics that TIMEMORY_COMPONENTS may list.
var components = []string{"wall_clock", "peak_rss", "page_rss"}

// Read reads the settings from lists of NAME=VALUE. The environment beats the defaults, and both beat the
// files of ROCPROFSYS_CONFIG_FILE.
func Read(env, defaults []string) (Settings, error) {
	v, err := gather(env, defaults)
	if err != nil {
		return Settings{}, err
	}
	var s Settings
	s.readOutput(v)
	s.readHost(v)
	s.readSensors(v)
	s.readComponents(v)
	s.Verbose = int(v.number("VERBOSE", 0, math.MinInt32, math.MaxInt32, whole))
	if lacking := v.lacking(); len(lacking) > 0 {
		s.Warnings = append(s.Warnings, "these settings have no effect, as wavetap lacks them: "+strings.Join(lacking, ", "))
	}
	s.Given, s.Host.On = v.given, len(v.given) > 0
	if !s.Host.On {
		s.Output, s.SensorHz = export.Systems{}, 0
	}
	return s, errors.Join(v.faults...)
}

func (s *Settings) readOutput(v *values) {
	o := &s.Output
	o.Perfetto = v.boolean("TRACE", v.boolean("USE_PERFETTO", true))
	_, unset := v.text("PROFILE")
	profile, files := v.boolean("PROFILE", v.boolean("USE_TIMEMORY", !o.Perfetto)), v.boolean("FILE_OUTPUT", true)
	o.Text, o.JSON = v.boolean("TEXT_OUTPUT", true) && profile && files, v.boolean("JSON_OUTPUT", true) && profile && files
	o.Print = v.boolean("COUT_OUTPUT", false) && (profile || unset)
	o.Collapse, o.Flat = v.boolean("COLLAPSE_THREADS", false), v.boolean("FLAT_PROFILE", false)
	o.Timeline = v.boolean("TIMELINE_PROFILE", false)
	o.UsePID, s.dated = v.boolean("USE_PID", true), v.boolean("TIME_OUTPUT", true)
	s.path, _ = v.text("OUTPUT_PATH")
	s.filePrefix, _ = v.text("OUTPUT_PREFIX")
}

func (s *Settings) readHost(v *values) {
	mode, _ := v.text("MODE")
	mode = strings.ToLower(mode)
	if !slices.Contains([]string{"", "trace", "sampling"}, mode) {
		v.refuse("MODE", "give trace or sampling; wavetap has no other mode")
	}
	s.Sample = v.boolean("USE_SAMPLING", mode == "sampling")
	_, usual := v.text("SAMPLING_DELAY")
	s.HasDelay = !usual
	s.Host = record.Host{
		Threads:     int(v.number("MAX_THREADS", record.DefaultThreads, 1, math.MaxInt32, whole)),
		SampleHz:    v.number("SAMPLING_FREQ", record.DefaultSampleHz, record.MinSampleHz, record.MaxSampleHz, "a rate in Hz"),
		SampleDelay: time.Duration(v.number("SAMPLING_DELAY", 0.5, 0, 1e9, "seconds") * float64(time.Second)),
		Usage:       v.boolean("USE_PROCESS_SAMPLING", v.boolean("USE_THREAD_SAMPLING", true)),
		TreeOnly:    !s.Output.Perfetto && !s.Output.Timeline,
	}
}

func (s *Settings) readSensors(v *values) {
	on := v.boolean("USE_AMD_SMI", v.boolean("USE_ROCM_SMI", true))
	hz := v.number("PROCESS_SAMPLING_FREQ", 0, 0, record.MaxSampleHz, "a rate in Hz")
	for _, name := range []string{"AMD_SMI_METRICS", "ROCM_SMI_METRICS"} { // One reading gives them all.
		metrics, _ := v.text(name)
		on = on && !strings.EqualFold(metrics, "none")
	}
	switch gpus, _ := v.text("SAMPLING_GPUS"); strings.ToLower(gpus) {
	case "", "all":
	case "none":
		on = false
	default:
		if s.SensorGPUs = indexes(gpus); s.SensorGPUs == nil {
			v.refuse("SAMPLING_GPUS", "give all, none, or a list such as 0,2-3")
		}
	}
	if on && s.Host.Usage {
		s.SensorHz = min(max(cmp.Or(hz, s.Host.SampleHz), record.MinSampleHz), record.MaxSensorHz)
	}
}

// indexes reads a list such as 0,2-3. It returns nil if that is malformed.
func indexes(list string) (all []uint) {
	for item := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(item, "-")
		first, err := strconv.ParseUint(strings.TrimSpace(from), 10, 10)
		last, err2 := strconv.ParseUint(strings.TrimSpace(cmp.Or(to, from)), 10, 10)
		if err != nil || err2 != nil || last < first {
			return nil
		}
		for ; first <= last; first++ {
			all = append(all, uint(first))
		}
	}
	return all
}

func (s *Settings) readComponents(v *values) {
	list, unset := v.text("TIMEMORY_COMPONENTS")
	names := strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"',;:`, r) })
	for i, name := range names {
		if name == "real_clock" || name == "virtual_clock" {
			names[i] = "wall_clock"
		} else if !slices.Contains(components, name) {
			s.Warnings = append(s.Warnings, fmt.Sprintf("%sTIMEMORY_COMPONENTS names %q, which wavetap does not measure; it has %s",
				prefix, name, strings.Join(components, ", ")))
		}
	}
	s.Host.Memory = slices.Contains(names, "peak_rss") || slices.Contains(names, "page_rss")
	if !unset {
		s.Output.Without = slices.DeleteFunc(slices.Clone(components), func(c string) bool { return slices.Contains(names, c) })
	}
}

// Prefix returns what the paths of rocprof-sys's files begin with. It has placeholders. Unless the settings
// give a path, their directory is in the parent.
func (s Settings) Prefix(parent string, launched time.Time) string {
	directory := cmp.Or(s.path, filepath.Join(parent, "rocprofsys-%tag%-output"))
	if s.dated {
		directory = filepath.Join(directory, launched.Format("2006-01-02_15.04"))
	}
	return strings.TrimSuffix(directory, "/") + "/" + s.filePrefix
}
