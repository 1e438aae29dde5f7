package compat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"wavetap/core/compat/internal/rocprofsys"
	"wavetap/core/record"
)

func TestHostFlagsBeatSettingsAndTakeTheRestFromThem(t *testing.T) {
	for _, c := range []struct{ flags, settings, want string }{
		{"", "", "false 0 Hz, 4096 threads, usage false"},
		{"--max-threads=9", "MAX_THREADS=5", "true 0 Hz, 9 threads, usage true"},
		{"--sample", "", "false 300 Hz after 0s, 4096 threads, usage true"},
		{"--sample", "SAMPLING_FREQ=250 MAX_THREADS=5", "true 250 Hz after 0s, 5 threads, usage true"},
		{"--sample=50", "SAMPLING_FREQ=250 SAMPLING_DELAY=2 USE_PROCESS_SAMPLING=OFF", "true 50 Hz after 2s, 4096 threads, usage false"},
		{"", "USE_SAMPLING=ON", "true 300 Hz after 500ms, 4096 threads, usage true"},
		{"--sample=off", "USE_SAMPLING=ON", "true 0 Hz, 4096 threads, usage true"},
	} {
		flags := pflag.NewFlagSet("", pflag.PanicOnError)
		var given hostFlags
		given.addFlags(flags)
		_ = flags.Parse(strings.Fields(c.flags)) // It panics.
		err := given.check(flags)
		settings, err2 := rocprofsys.Read(strings.Fields(strings.ReplaceAll(" "+c.settings, " ", " ROCPROFSYS_")), nil)
		if err != nil || err2 != nil {
			t.Fatal(err, err2)
		}
		var o record.Options
		given.apply(&o, settings)
		h := o.Host
		got := fmt.Sprint(h.On, " ", h.SampleHz, " Hz")
		if h.SampleHz > 0 {
			got += fmt.Sprint(" after ", h.SampleDelay)
		}
		got += fmt.Sprint(", ", h.Threads, " threads, usage ", h.Usage)
		if got != c.want {
			t.Errorf("%q with %q: got %s, want %s", c.flags, c.settings, got, c.want)
		}
	}
}
