package main

import (
	"os"

	"github.com/spf13/pflag"

	"wavetap/core/launch"
	"wavetap/vgpu"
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

// deviceFlags choose the virtual GPU.
type deviceFlags struct {
	flag   *pflag.Flag
	target *string
}

func declareDevice(flags *pflag.FlagSet, name, target string) deviceFlags {
	value := flags.String(name, target, "run on virtual GPUs: `TARGET[:COUNT]`, such as gfx90a:2")
	return deviceFlags{flags.Lookup(name), value}
}

// config returns the virtual GPU that the flags ask for, or nil.
func (d deviceFlags) config() (*vgpu.Config, error) {
	if *d.target == "" && !d.flag.Changed {
		return nil, nil
	}
	config, err := vgpu.ParseConfig(*d.target)
	if err != nil {
		return nil, usageError{err}
	}
	return &config, nil
}

// startDevice starts the virtual GPU, unless config is nil, and returns the command's environment.
func startDevice(config *vgpu.Config) (env []string, libdir string, stop func(), err error) {
	if libdir, err = libraryDirectory(); err != nil || config == nil {
		return os.Environ(), libdir, func() {}, err
	}
	device, err := vgpu.Start(*config, libdir)
	if err != nil {
		return nil, "", nil, err
	}
	return device.Environ(os.Environ()), libdir, func() { device.Close() }, nil
}
