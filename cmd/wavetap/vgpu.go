package main

import (
	"github.com/spf13/pflag"

	"wavetap/core/launch"
)

func declareVGPU(flags *pflag.FlagSet) action {
	device := declareDevice(flags, "target", "gfx90a")
	return func(args []string) (int, error) {
		config, err := device.config()
		if err != nil {
			return 0, err
		}
		command, err := launch.Find(args)
		if err != nil {
			return 0, err
		}
		env, _, stop, err := startDevice(config)
		if err != nil {
			return 0, err
		}
		defer stop()
		process, err := command.Start(env)
		if err != nil {
			return 0, err
		}
		return shellStatus(<-process.Ended), nil
	}
}
