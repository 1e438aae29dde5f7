package chrome

import "fmt"

// firstSampled is added to a thread's id for the row of its samples. It is above the ids of threads, and
// leaves the sum below the rows of queues.
const firstSampled = 500_000_000

// frames writes probed calls in their threads' rows, and samples in a second row for each thread.
func (w *writer) frames() {
	for f := range w.p.TimedFrames() {
		e := w.start('X', "host", f.Name, w.thread(f.TID), f.Start).microseconds(`,"dur":`, f.End-f.Start)
		if f.Unfinished {
			w.finish(e, `,"args":{"unfinished":1}}`)
		} else {
			w.finish(e, `,"args":{}}`)
		}
	}
	for f := range w.p.SampledFrames() {
		on := w.thread(firstSampled + f.TID)
		if !w.named[on] {
			w.named[on] = true
			w.label(on, w.p.Start, "thread_name", "name", fmt.Sprint("thread ", f.TID, " samples"))
		}
		e := w.start('X', "timer_sampling", f.Name, on, f.Start).microseconds(`,"dur":`, f.End-f.Start)
		w.finish(e.number(`,"args":{"samples":`, f.Samples), "}}")
	}
}

// usage writes the process's memory and CPU use, and the GPUs' sensors, as counters.
func (w *writer) usage() {
	for l := range w.p.Levels() {
		key := `,"args":{"` + l.Unit + `":`
		w.finish(w.start('C', "usage", l.Gauge, row{pid: w.p.PID()}, l.Time).number(key, l.Value), "}}")
	}
}
