package main

import (
	"fmt"

	"github.com/spf13/pflag"

	"wavetap/core/launch"
)

// declareHost declares the flags for profiling the host, and returns what reads them.
func declareHost(flags *pflag.FlagSet) func() (launch.Host, error) {
	var host launch.Host
	flags.Float64Var(&host.SampleHz, "sample", 0, "sample each host thread's stack `HZ` times a second")
	flags.Lookup("sample").NoOptDefVal = fmt.Sprint(launch.DefaultSampleHz)
	flags.IntVar(&host.Threads, "max-threads", launch.DefaultThreads, "profile only the first `N` host threads of a process")
	return func() (launch.Host, error) {
		if host.Threads < 1 {
			return host, usagef("--max-threads is %d; give a number from 1 up", host.Threads)
		}
		host.Usage = host.SampleHz > 0
		return host, nil
	}
}
