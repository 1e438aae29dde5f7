package collector

import (
	"fmt"
	"slices"
	"time"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/sensors"
	"wavetap/core/internal/protocol/wire"
)

// A sensorReader reads the GPUs' sensors on a goroutine of its own, since the driver waits for the firmware each time.
type sensorReader struct {
	readings chan reading // It is closed after the last.
	stop     chan struct{}
}

type reading struct {
	row  arrowout.Sensor
	lack string
}

func (c *Collector) startSensors() {
	wanted := c.recording.Pass.Sensors
	c.sensors = sensorReader{}
	if wanted.Hz == 0 {
		return
	}
	gpus := slices.DeleteFunc(sensors.Find(c.virtualGPU), func(g *sensors.GPU) bool {
		return wanted.GPUs != nil && !slices.Contains(wanted.GPUs, uint(g.Index))
	})
	s := sensorReader{make(chan reading, 1<<12), make(chan struct{})}
	c.sensors = s
	read := func() {
		for _, g := range gpus {
			row, lack := g.Read(wire.Now())
			s.readings <- reading{row, lack}
		}
	}
	go func() {
		defer close(s.readings)
		ticker := time.NewTicker(time.Duration(float64(time.Second) / wanted.Hz))
		defer ticker.Stop()
		for read(); ; read() {
			select {
			case <-ticker.C:
			case <-s.stop:
				read()
				return
			}
		}
	}()
}

// writeSensors writes the readings that have been made. It drops those of a GPU that no process can use.
func (c *Collector) writeSensors() {
	for range len(c.sensors.readings) {
		c.writeReading(<-c.sensors.readings)
	}
}

func (c *Collector) stopSensors() {
	if c.sensors.stop != nil {
		close(c.sensors.stop)
		for r := range c.sensors.readings {
			c.writeReading(r)
		}
	}
}

func (c *Collector) writeReading(r reading) {
	at := slices.IndexFunc(c.live, func(p *process) bool { return slices.Contains(p.gpu.GPUs, r.row.GPU) })
	if at < 0 {
		return
	}
	r.row.Process = c.live[at].ID
	arrowout.Add(c.recording.Out, r.row)
	if r.lack != "" {
		c.recording.Out.Note(fmt.Sprintf("GPU %d %s", r.row.GPU, r.lack))
	}
}
