package bridge

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"wavetap/core/export"
)

// An Export converts a trace for other tools, and collects the warnings about it.
type Export struct {
	Warnings [][]byte // Read them once the job has ended.
	lock     sync.Mutex
}

// Start gives the files that it wrote. The options are flags of `wavetap export`, so that Go declares each only once.
func (e *Export) Start(t *Trace, options [][]byte, directory, name []byte) *Job {
	return start(func(ctx context.Context) ([]string, error) {
		o, flags := export.Options{Warn: e.warn}, pflag.NewFlagSet("export", pflag.ContinueOnError)
		o.AddFlags(flags)
		o.AddWindowFlags(flags)
		counters := flags.String("att-perfcounters", "", "")
		parseErr := flags.Parse(convert[string](options))
		switch err := cmp.Or(parseErr, o.Validate()); {
		case err != nil:
			return nil, usageError{err}
		case !o.Wanted():
			return nil, usageError{fmt.Errorf("formats is empty; choose from %s", strings.Join(export.Formats(), ", "))}
		case o.Has("att-ui"): // It needs the raw streams, which a trace that was opened from rocprofv3's folder lacks.
			return export.Path(ctx, t.trace.Name, o, string(directory), string(name), *counters)
		}
		return export.Trace(ctx, t.trace, o, string(directory), string(name))
	})
}

func (e *Export) warn(sentence string) {
	e.lock.Lock()
	defer e.lock.Unlock()
	e.Warnings = append(e.Warnings, []byte(sentence))
}
