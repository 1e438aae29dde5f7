package compat

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/compat/internal/rocprofsys"
	"wavetap/core/record"
)

// hostFlags are the flags for profiling the host and reading the sensors, which rocprof-sys's settings may set too.
type hostFlags struct {
	sample, sensors sampling
	threads         int // It is 0 if --max-threads was not given.
}

func (h *hostFlags) addFlags(flags *pflag.FlagSet) {
	flags.VarPF(&h.sample, "sample", "",
		fmt.Sprintf("sample each host thread's stack, `HZ` times a second or else %d", record.DefaultSampleHz)).NoOptDefVal = "on"
	flags.VarPF(&h.sensors, "sensors", "",
		fmt.Sprintf("read each GPU's power, clocks and temperatures, `HZ` times a second or else %d", record.DefaultSensorHz)).NoOptDefVal = "on"
	flags.IntVar(&h.threads, "max-threads", 0,
		fmt.Sprintf("profile only the first `N` host threads of a process (default %d)", record.DefaultThreads))
}

func (h *hostFlags) check(flags *pflag.FlagSet) error {
	if flags.Changed("max-threads") && h.threads < 1 {
		return fmt.Errorf("--max-threads is %d; give a number from 1 up", h.threads)
	}
	return nil
}

// apply sets what the flags say, and else what rocprof-sys's settings do.
func (h *hostFlags) apply(o *record.Options, s rocprofsys.Settings) {
	if o.SensorGPUs = s.SensorGPUs; !h.sensors.given {
		o.SensorHz = s.SensorHz
	}
	host := &o.Host
	host.On, host.Threads = host.On || s.Host.On || h.threads > 0, cmp.Or(h.threads, s.Host.Threads)
	if h.sample.on || s.Sample && !h.sample.given {
		host.SampleHz = cmp.Or(h.sample.hz, s.Host.SampleHz)
	}
	if s.HasDelay || !h.sample.given {
		host.SampleDelay = s.Host.SampleDelay
	}
	host.Usage = s.Host.Usage && (s.Host.On || host.SampleHz > 0)
	host.Memory, host.TreeOnly = s.Host.Memory, s.Host.TreeOnly
}

// sampling is the value of --sample or --sensors: a rate in Hz, or a word for on or off. 1 is a rate.
type sampling struct {
	given, on bool
	hz        float64
}

func (s *sampling) Set(text string) error {
	hz, err := strconv.ParseFloat(text, 64)
	if word := booleans[strings.ToLower(text)]; word != "" && text != "1" {
		*s = sampling{given: true, on: word == "true"}
	} else if err == nil && hz >= record.MinSampleHz && hz <= record.MaxSampleHz {
		*s = sampling{true, true, hz}
	} else {
		return fmt.Errorf("give a rate in Hz from %g to %d, or on or off", record.MinSampleHz, record.MaxSampleHz)
	}
	return nil
}

func (s *sampling) String() string {
	switch {
	case s.hz > 0:
		return fmt.Sprint(s.hz)
	case s.given:
		return strconv.FormatBool(s.on)
	}
	return ""
}

func (*sampling) Type() string { return "HZ" }
