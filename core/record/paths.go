package record

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/settings/placeholder"
	"wavetap/core/internal/settings/rank"
)

// create makes the trace, or joins that of the other ranks. The command has no pid yet, so this process's stands in.
func (r *recording) create() (err error) {
	var member arrowout.Member // Its Ranks is 0 unless ranks share the trace.
	j := r.first()
	if m := rank.Find(); m.Ranks > 1 && j.Path == "" && !placeholder.Individual(j.Directory+"/"+j.Name) {
		member = m
	}
	r.path = r.pathFor(cmp.Or(r.pid, os.Getpid()), member)
	if member.Ranks == 0 {
		r.out, err = arrowout.Create(r.path, j.Overwrite)
		return err
	}
	// A job's id may come again, and a default name must be new all the same.
	for n, stem := 2, strings.TrimSuffix(r.path, arrowout.Suffix); ; n++ {
		r.out, err = arrowout.Join(r.path, member, j.Overwrite && j.Name != "")
		if j.Name != "" || !errors.Is(err, arrowout.ErrExists) {
			return err
		}
		r.path = fmt.Sprint(stem, "-", n, arrowout.Suffix)
	}
}

// pathFor returns where the trace goes if the command has that pid. A trace that ranks share stays where it is.
func (r *recording) pathFor(pid int, member arrowout.Member) string {
	j, name := r.first(), "%tag%-"+r.launched.Format("20060102-150405")+"-%pid%"
	if member.Ranks > 0 && r.out != nil {
		return r.path
	} else if member.Ranks > 0 {
		name = "%tag%-" + member.Job
	}
	process := placeholder.Process{Command: r.command, PID: pid, ParentPID: os.Getppid(), Launched: r.launched}
	return cmp.Or(j.Path, process.Prefix(j.Directory, "", cmp.Or(j.Name, name))+arrowout.Suffix)
}

// rename gives the trace its final path if it can, and removes the directories that were named after the wrong pid.
func (r *recording) rename(to string) {
	from := r.path
	if from == to || os.MkdirAll(filepath.Dir(to), 0o777) != nil || os.Rename(from, to) != nil {
		return
	}
	r.path = to
	for {
		from, to = filepath.Dir(from), filepath.Dir(to)
		if from == to || os.Remove(from) != nil {
			return
		}
	}
}
