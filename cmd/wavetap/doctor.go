package main

import (
	"os"

	"github.com/spf13/pflag"

	"wavetap/core/doctor"
)

func declareDoctor(*pflag.FlagSet) action {
	return func([]string) (int, error) { return 0, doctor.Examine(os.Stdout) }
}
