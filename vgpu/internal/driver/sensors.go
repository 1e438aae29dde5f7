package driver

import (
	"os"
	"time"

	"wavetap/vgpu/internal/board"
)

const sensorInterval = 20 * time.Millisecond

// serveSensors keeps each GPU's gpu_metrics up to date. Like gauge.show, it overwrites the file in place and ignores errors.
func (d *Driver) serveSensors() {
	meters, last := make([]board.Meter, len(d.Board.GPUs)), time.Now()
	update := func() {
		passed := time.Since(last)
		last = last.Add(passed)
		for i, gpu := range d.Board.GPUs {
			if file, err := os.OpenFile(gpu.MetricsFile(), os.O_WRONLY|os.O_CREATE, 0o644); err == nil {
				_, _ = file.Write(meters[i].Advance(d.Board.Target, passed, d.worked[i].Swap(false)))
				file.Close()
			}
		}
	}
	update()
	go func() {
		for range time.Tick(sensorInterval) {
			d.mu.Lock()
			if d.processes != nil { // Otherwise the directory is being removed.
				update()
			}
			d.mu.Unlock()
		}
	}()
}
