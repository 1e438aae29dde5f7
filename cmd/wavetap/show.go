package main

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"wavetap/arrowout"
	"wavetap/core/summary"
)

func declareShow(*pflag.FlagSet) action {
	return func(paths []string) (int, error) {
		if len(paths) > 1 {
			return 0, usagef("show takes one TRACE, not %q too; see `wavetap show --help`", paths[1])
		}
		trace, err := arrowout.Open(paths[0])
		if err != nil {
			return 0, err
		}
		text, err := summary.Of(context.Background(), trace)
		if err != nil {
			return 0, err
		}
		_, err = fmt.Print(text)
		return 0, err
	}
}
