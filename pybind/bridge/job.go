package bridge

import (
	"context"
	"time"
)

// Job is work that may take long. Python waits for it in short steps, and so notices Ctrl-C.
type Job struct {
	cancel context.CancelFunc
	done   chan struct{}
	text   string
	err    error
}

func start(work func(context.Context) (string, error)) *Job {
	ctx, cancel := context.WithCancel(context.Background())
	j := &Job{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(j.done)
		j.text, j.err = guarded(func() (string, error) { return work(ctx) })
	}()
	return j
}

// Wait reports whether the job ended within that many milliseconds.
func (j *Job) Wait(milliseconds int) bool {
	select {
	case <-j.done:
		return true
	case <-time.After(time.Duration(milliseconds) * time.Millisecond):
		return false
	}
}

// Result returns what the job gave, once it has ended.
func (j *Job) Result() (string, error) {
	<-j.done
	return pythonText(j.text), j.err
}

// Cancel tells the job to stop.
func (j *Job) Cancel() { j.cancel() }
