package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/pflag"

	"wavetap/core/load"
	"wavetap/core/summary"
)

func declareShow(*pflag.FlagSet) action {
	return func(paths []string) (int, error) {
		text, err := summarise(paths[0])
		if err == nil {
			_, err = fmt.Print(text)
		}
		return 0, err
	}
}

// summarise removes its files before anything is printed, since a closed pipe ends the process.
func summarise(path string) (string, error) {
	ctx, stop := interruptible()
	defer stop()
	scratch := filepath.Join(os.TempDir(), "wavetap-"+rand.Text())
	defer os.RemoveAll(scratch)
	trace, err := load.Open(ctx, path, scratch)
	if err == nil {
		trace, err = load.Decoded(ctx, trace, scratch)
	}
	if err != nil {
		return "", err
	}
	return summary.Of(ctx, trace)
}

// interruptible returns a context that Ctrl-C cancels, so that what was begun is cleared away.
func interruptible() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}
