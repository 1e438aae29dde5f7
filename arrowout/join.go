package arrowout

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// The ranks of a job share a trace with no lock and no message, by mkdir and rename alone, which are
// atomic on every shared file system. The manifest names the run that owns the trace, each part's name
// ends in that run's, and readers ignore any other part. So to replace a trace is to replace its
// manifest, which any number of ranks may do at once.

// Member is a rank of a job.
type Member struct {
	Job         string // Letters and digits.
	Rank, Ranks int
}

// Join makes a rank's part of the trace at path, and the trace if it is the first to come. A trace of
// another job, or of one that has had this rank, is ErrExists; or with overwrite, is replaced at once.
func Join(path string, m Member, overwrite bool) (*Writer, error) {
	for {
		w, err := tryJoin(path, m, overwrite)
		if err != nil && !errors.Is(err, ErrExists) {
			return nil, fmt.Errorf("cannot write the trace: %w; choose a writable directory", err)
		} else if w != nil || err != nil {
			return w, err
		}
	}
}

// tryJoin returns nothing if the trace has changed, and is to be tried again.
func tryJoin(path string, m Member, overwrite bool) (*Writer, error) {
	own := job{ID: m.Job, Ranks: m.Ranks, ClockOffset: ReadClock().Offset}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, publish(path, own)
	} else if err != nil {
		return nil, err
	}
	found, err := readManifest(path)
	if errors.Is(err, ErrNotTrace) {
		return nil, occupied(path)
	} else if err != nil && !errors.Is(err, ErrNewerFormat) {
		return nil, err
	}
	if found.Job.ID == own.ID {
		if w, err := takePart(path, found.Job, m); !errors.Is(err, fs.ErrExist) {
			return w, err
		}
		own.Run = found.Job.Run + 1
	}
	if !overwrite {
		return nil, exists(path)
	}
	return nil, takeOver(path, found.Job, own)
}

// publish makes an empty trace that appears together with its manifest, unless another rank's does first.
func publish(path string, own job) error {
	draft := filepath.Join(filepath.Dir(path), ".wavetap-"+rand.Text())
	defer os.RemoveAll(draft)
	if err := createDirectory(draft, own); err != nil {
		return err
	}
	if err := os.Rename(draft, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// takePart returns nothing if the run has lost the trace: the part may have been free only because it was deleted.
func takePart(path string, run job, m Member) (*Writer, error) {
	w := &Writer{part: part{dir: filepath.Join(path, run.partName(m.Rank))}, member: m}
	err := w.createPart()
	if now, unread := readManifest(path); unread == nil && now.Job.owner() != run.owner() {
		w.abandon()
		_ = os.RemoveAll(w.part.dir) // Its new owners may be doing so too.
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	w.logHost()
	return w, nil
}

// takeOver gives the trace to a new run, and deletes what the old one left.
func takeOver(path string, old, own job) error {
	draft := filepath.Join(path, "."+rand.Text())
	defer os.Remove(draft)
	if err := writeManifest(draft, own); err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(path, manifestFile)); err != nil {
		return err
	}
	entries, err := os.ReadDir(path)
	for _, e := range entries {
		if _, owned := old.rankOf(e.Name()); owned {
			_ = os.RemoveAll(filepath.Join(path, e.Name())) // Other ranks may be at it too, and no reader sees what is left.
		}
	}
	_ = os.RemoveAll(filepath.Join(path, claimsPrefix+old.owner()))
	return err
}

// Member returns the rank that the writer joined as. Its Ranks is 0 if the trace is the writer's alone.
func (w *Writer) Member() Member { return w.member }
