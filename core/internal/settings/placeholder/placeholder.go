// Package placeholder expands the placeholders that rocprofv3 takes in its output paths.
package placeholder

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"strconv"
	"strings"

	"time"

	"golang.org/x/sys/unix"

	"wavetap/core/internal/lazy"
	"wavetap/core/internal/settings/rank"
)

// Process is the process that a path is for.
type Process struct {
	Command        []string
	PID, ParentPID int
	Host           string // Empty for this machine.
	Rank           string // If it is empty, the rank comes from the environment.
	Launched       time.Time
	Pass, Passes   int // For a process of a trace: its pass, from 0, and how many the trace has.
}

var (
	pattern = lazy.Regexp(`%(?:env|ENV)\{(\w+)\}%|\$(?:env|ENV)\{(\w+)\}|%q\{(\w+)\}` +
		`|(?:%(arg\d+)%|\{(arg\d+)\})([-/_]*)|%(` + keys + `)%|\{(` + keys + `)\}|%([hpjrs])`)
	shorthands = map[string]string{"h": "hostname", "p": "pid", "j": "job", "r": "rank", "s": "size"}
)

const keys = "hostname|pid|ppid|pgid|psid|psize|tag|argv|argt|args|rank|size|job|nid|cwd|launch_date|launch_time"

// Expand returns the path with its placeholders filled in. Their values are not expanded again.
func (p Process) Expand(path string) string {
	return pattern().ReplaceAllStringFunc(path, func(found string) string {
		m := pattern().FindStringSubmatch(found)
		if variable := cmp.Or(m[1], m[2], m[3]); variable != "" {
			return strings.NewReplacer("/", "_", " ", "_", "\t", "_").Replace(strings.TrimLeft(os.Getenv(variable), "/ \t"))
		}
		if argument := cmp.Or(m[4], m[5]); argument != "" {
			if i, err := strconv.Atoi(argument[len("arg"):]); err == nil && i < len(p.Command) {
				return p.words()[i] + m[6]
			}
			return "" // A missing argument also removes the separators after it.
		}
		return p.value(cmp.Or(m[7], m[8], shorthands[m[9]]))
	})
}

// Individual reports whether a path is meant to differ for each rank of a job.
func Individual(path string) bool {
	for _, m := range pattern().FindAllStringSubmatch(path, -1) {
		variable, key := cmp.Or(m[1], m[2], m[3]), cmp.Or(m[7], m[8], shorthands[m[9]])
		if rank.IsRank(variable) || key == "pid" || key == "rank" || key == "nid" {
			return true
		}
	}
	return false
}

// words returns the command in a form that cannot lead out of a directory.
func (p Process) words() (words []string) {
	for _, word := range p.Command {
		words = append(words, strings.TrimLeft(strings.ReplaceAll(strings.TrimSpace(word), "/", "_"), "._"))
	}
	return words
}

func (p Process) value(key string) string {
	environment := rank.Environment(os.Getenv)
	words, place := p.words(), cmp.Or(p.Rank, text(environment.Rank()))
	switch key {
	case "hostname":
		host, _ := os.Hostname()
		return cmp.Or(p.Host, host)
	case "pid":
		return strconv.Itoa(p.PID)
	case "ppid":
		return strconv.Itoa(p.ParentPID)
	case "pgid":
		return strconv.Itoa(unix.Getpgrp())
	case "psid":
		session, _ := unix.Getsid(0)
		return strconv.Itoa(session)
	case "psize":
		siblings, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", os.Getppid()))
		return strconv.Itoa(len(strings.Fields(string(siblings))))
	case "tag":
		if len(p.Command) == 0 {
			return ""
		}
		return filepath.Base(p.Command[0])
	case "argv":
		return strings.Join(words, "_")
	case "argt":
		return p.value("tag") + p.value("args")
	case "args":
		return strings.Join(words[min(1, len(words)):], "_")
	case "rank":
		return cmp.Or(place, "0")
	case "size":
		return cmp.Or(text(environment.Size()), "1")
	case "job":
		return cmp.Or(os.Getenv("SLURM_JOB_ID"), "0")
	case "nid":
		return cmp.Or(place, p.value("pid"))
	case "cwd":
		directory, _ := os.Getwd()
		return directory
	case "launch_date":
		return p.Launched.Format(time.DateOnly)
	}
	return p.Launched.Format("2006-01-02_15.04") // launch_time
}

// text returns a number that may be unknown, or "".
func text(n int, known bool) string {
	if !known {
		return ""
	}
	return strconv.Itoa(n)
}
