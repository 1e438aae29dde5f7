package driver

import (
	"fmt"
	"sync"

	"wavetap/vgpu/internal/perf"
)

// newMonitors returns each GPU's counters. They enter the events that they cannot
// count in the file that docs/virtual-gpu-counters.md describes.
func newMonitors(c Config) ([]*perf.Monitor, error) {
	file, err := createReport("unmodelled")
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	entered := map[string]bool{}
	report := func(block string, event uint32, always bool) (err error) {
		scope := "all"
		if !always {
			if c.Skip == nil {
				return nil
			}
			scope = "skipped"
		}
		mu.Lock()
		defer mu.Unlock()
		if line := fmt.Sprintf("%s\t%d\t%s\n", block, event, scope); !entered[line] {
			_, err = file.WriteString(line)
			entered[line] = err == nil
		}
		return err
	}
	monitors := make([]*perf.Monitor, len(c.Board.GPUs))
	for i := range monitors {
		if monitors[i], err = perf.New(c.Board.Target, report); err != nil {
			return nil, err
		}
	}
	return monitors, nil
}
