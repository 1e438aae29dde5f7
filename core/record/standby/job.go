package standby

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The ranks of a job are reached through the file system that they share. An attacher makes the directory
// State.Requests, and keeps rewriting a request in it. Each rank's root looks for that, runs `wavetap attach` on its own
// tree at the appointed time, and leaves the outcome in a file that is named after the rank.
const (
	requestFile = "request"
	lookEvery   = 500 * time.Millisecond
	lead        = 3 * lookEvery    // How far ahead a time must be for every rank to hear of it.
	abandoned   = 10 * time.Second // After so long, a request that has not been rewritten counts as ended.
)

type request struct {
	ID         string
	Args       []string // The options of `wavetap attach`.
	Directory  string   // The attacher's working directory.
	Start, End time.Time
	Written    time.Time
}

// RequestsOf returns State.Requests for the job with that id, in a directory that its ranks share.
func RequestsOf(directory, job string) (string, error) {
	return filepath.Abs(filepath.Join(directory, ".wavetap-job-"+job))
}

// read takes only a request that nobody but this user, or root, can have written, since it names libraries and files.
func read(requests string) (r request, ok bool) {
	if parent, err := os.Open(filepath.Dir(requests)); err == nil { // NFS then forgets that the name was missing.
		parent.Close()
	}
	f, err := os.OpenFile(filepath.Join(requests, requestFile), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return r, false
	}
	defer f.Close()
	var file syscall.Stat_t
	if syscall.Fstat(int(f.Fd()), &file) != nil || file.Uid != 0 && int(file.Uid) != os.Geteuid() || file.Mode&0o022 != 0 {
		return r, false
	}
	return r, gob.NewDecoder(f).Decode(&r) == nil && time.Since(r.Written) < abandoned
}

func writeWhole(path string, value any) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".")
	if err != nil {
		return err
	}
	return cmp.Or(gob.NewEncoder(f).Encode(value), f.Close(), os.Rename(f.Name(), path))
}

// heardFile is made by a rank as soon as it has seen a request.
func (s State) heardFile(rank int) string {
	return filepath.Join(s.Requests, fmt.Sprint("heard-", rank))
}

// FollowRequests takes the windows that are asked of the job, until ctx ends. wavetap is the path of its command.
func FollowRequests(ctx context.Context, s State, wavetap string) {
	for last := ""; ctx.Err() == nil; time.Sleep(lookEvery) {
		if r, ok := read(s.Requests); ok && r.ID != last {
			last = r.ID
			_ = writeWhole(s.heardFile(s.Rank.Rank), true) // The attacher may have given up.
			outcome := ""
			if err := r.carryOut(s.Requests, wavetap); err != nil {
				outcome = err.Error()
			}
			_ = writeWhole(filepath.Join(s.Requests, strconv.Itoa(s.Rank.Rank)), outcome) // The attacher may have given up.
		}
	}
}

func (r request) carryOut(requests, wavetap string) error {
	var said strings.Builder
	attach := exec.Command(wavetap, append([]string{"attach", strconv.Itoa(os.Getpid()), "--no-summary"}, r.Args...)...)
	attach.Dir, attach.Env, attach.Stderr = r.Directory, append(os.Environ(), "WAVETAP_JOB_ID="+r.ID), &said
	attach.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	time.Sleep(time.Until(r.Start))
	if err := attach.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- attach.Wait() }()
	for wait := lookEvery; ; {
		select {
		case err := <-ended:
			if err != nil {
				return errors.New(cmp.Or(strings.TrimPrefix(strings.TrimSpace(said.String()), "wavetap: "), err.Error()))
			}
			return nil
		case <-time.After(wait):
		}
		if now, ok := read(requests); !ok || now.ID != r.ID || !now.End.IsZero() {
			time.Sleep(time.Until(now.End))
			_ = attach.Process.Signal(syscall.SIGTERM) // It may have ended.
			wait = time.Hour
		}
	}
}

// AskRanks has every rank of the job run `wavetap attach` with some options, from the same moment on. The window ends
// after a duration that is among those options, or if that is 0, with ctx. It returns when the ranks have finished, with
// a sentence for each that failed.
func (s State) AskRanks(ctx context.Context, args []string, duration time.Duration) (failures []string, err error) {
	r := request{ID: rand.Text(), Args: args, Start: time.Now().Add(lead)}
	if r.Directory, err = os.Getwd(); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(s.Requests); err == nil && time.Since(info.ModTime()) > abandoned {
		_ = os.RemoveAll(s.Requests) // If this fails, so does what follows.
	}
	if err := os.Mkdir(s.Requests, 0o700); errors.Is(err, fs.ErrExist) {
		return nil, errors.New("another `wavetap attach` is recording the job; wait for it, or end it")
	} else if err != nil {
		return nil, fmt.Errorf("cannot reach the job's ranks: %w; start them with -d and a directory that they share and you can write", err)
	}
	defer os.RemoveAll(s.Requests)
	outcomes := map[int]string{}
	var absent map[int]bool // The ranks that have not heard of the request in good time.
	awaits := func() bool {
		for rank := range s.Rank.Ranks {
			if _, given := outcomes[rank]; !given && !absent[rank] {
				return true
			}
		}
		return false
	}
	for due := (time.Time{}); awaits() && (due.IsZero() || time.Now().Before(due)); time.Sleep(lookEvery / 5) {
		if r.Written = time.Now(); ctx.Err() != nil && r.End.IsZero() {
			r.End = r.Written.Add(lead)
			due = r.End.Add(drainLimit)
		} else if due.IsZero() && duration > 0 {
			due = r.Start.Add(duration + drainLimit)
		}
		if err := writeWhole(filepath.Join(s.Requests, requestFile), r); err != nil {
			return nil, err
		}
		s.readOutcomes(outcomes)
		if absent == nil && time.Since(r.Start) > patience {
			absent = map[int]bool{}
			for rank := range s.Rank.Ranks {
				if _, err := os.Stat(s.heardFile(rank)); err != nil {
					absent[rank] = true
				}
			}
		}
	}
	for rank := range s.Rank.Ranks {
		if outcome, given := outcomes[rank]; !given {
			failures = append(failures, fmt.Sprintf("rank %d did not answer; it must stand by, and see %s", rank, filepath.Dir(s.Requests)))
		} else if outcome != "" {
			failures = append(failures, fmt.Sprintf("rank %d: %s", rank, outcome))
		}
	}
	return failures, nil
}

func (s State) readOutcomes(outcomes map[int]string) {
	entries, _ := os.ReadDir(s.Requests) // The request has just been written there.
	for _, e := range entries {
		rank, err := strconv.Atoi(e.Name())
		if _, known := outcomes[rank]; err != nil || known {
			continue
		}
		if f, err := os.Open(filepath.Join(s.Requests, e.Name())); err == nil {
			if outcome := ""; gob.NewDecoder(f).Decode(&outcome) == nil {
				outcomes[rank] = outcome
			}
			f.Close()
		}
	}
}
