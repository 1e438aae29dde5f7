package arrowout

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// MaxRanks is the most ranks that can share a trace.
const MaxRanks = 1 << 20

// Each rank numbers its processes and launches from its own multiple of these.
const (
	processesPerRank = 1_000_000_000
	launchesPerRank  = 1_000_000_000_000
)

const claimsPrefix = "claims-"

// Process returns the key of the rank's n-th process.
func (m Member) Process(n int64) int64 { return int64(m.Rank)*processesPerRank + n }

// Launch returns the number, in the whole trace, of the rank's n-th launch.
func (m Member) Launch(n int64) int64 { return int64(m.Rank)*launchesPerRank + n }

// Capture returns the key of the rank's n-th capture. With only 32 bits, the ranks take turns.
func (m Member) Capture(n int32) int32 { return n*int32(max(m.Ranks, 1)) + int32(m.Rank) }

// job is what a manifest says of the ranks that share its trace. It is zero if none do.
type job struct {
	ID          string `json:"id"`
	Run         int    `json:"run"` // How many runs with the same id it replaced.
	Ranks       int    `json:"ranks"`
	ClockOffset int64  `json:"clock_offset"` // That of the clock to which Aligned moves times.
}

func (j job) valid() bool {
	return j == job{} || j.Ranks > 0 && j.Ranks <= MaxRanks && j.ID != "" && !strings.ContainsAny(j.ID, "/-\x00")
}

func (j job) owner() string {
	if j.Run > 0 {
		return fmt.Sprint(j.ID, ".", j.Run)
	}
	return j.ID
}

// partName gives names that sort by rank.
func (j job) partName(rank int) string {
	return fmt.Sprintf("%s%0*d-%s", partPrefix, len(strconv.Itoa(j.Ranks-1)), rank, j.owner())
}

// rankOf reports whether a name is that of one of the trace's parts, and whose.
func (j job) rankOf(name string) (rank int, owned bool) {
	rest, isPart := strings.CutPrefix(name, partPrefix)
	number, _, ofJob := strings.Cut(rest, "-")
	if j.Ranks == 0 {
		return 0, isPart && !ofJob
	}
	rank, _ = strconv.Atoi(number)
	return rank, rank < j.Ranks && name == j.partName(rank)
}

// OpenRanks opens the parts of some ranks, which must be in order, and reads nothing of the others. Of a
// trace that no job shares, it opens all.
func OpenRanks(path string, ranks ...int) (*Trace, error) {
	m, err := readManifest(path)
	if err != nil || m.Job.Ranks == 0 {
		return Open(path)
	}
	t := &Trace{Name: path, path: path, job: m.Job, someRanks: true}
	for _, rank := range ranks {
		p := newPart(filepath.Join(path, m.Job.partName(rank)), rank)
		if t.parts = append(t.parts, p); err == nil {
			err = p.readJournal()
		}
	}
	if err != nil {
		return t, err
	}
	return t, t.readCheckpoints()
}

// Present returns the ranks that have parts, in order. A trace that no job shares has rank 0.
func (t *Trace) Present() (ranks []int) {
	for _, p := range t.parts {
		ranks = append(ranks, p.rank)
	}
	return slices.Compact(ranks)
}

// Ranks returns the size of the job that shares the trace, or 0 if none does.
func (t *Trace) Ranks() int { return t.job.Ranks }

// Run returns what tells the job's trace from one that replaces it.
func (t *Trace) Run() string { return t.job.owner() }

// Directory returns where the trace is stored.
func (t *Trace) Directory() string { return t.path }

// Rank returns the rank that OpenRanks opened, if it was one.
func (t *Trace) Rank() Maybe[int] {
	if !t.someRanks || len(t.parts) != 1 {
		return Maybe[int]{}
	}
	return Some(t.parts[0].rank)
}

// RankOf returns the rank whose part holds a process, or 0 if no job shares the trace. The process itself
// has another if that rank is a launcher, such as torchrun.
func (t *Trace) RankOf(process int64) int {
	if t.job.Ranks == 0 {
		return 0
	}
	return int(process / processesPerRank)
}

// OfProcess returns the trace without the parts of other ranks than a process's.
func (t *Trace) OfProcess(process int64) *Trace {
	view := *t
	if p := t.partOf(process); p != nil {
		view.parts, view.someRanks = []*part{p}, true
	}
	return &view
}

// partOf returns nil unless a job shares the trace.
func (t *Trace) partOf(process int64) *part {
	i, found := slices.BinarySearchFunc(t.parts, t.RankOf(process), func(p *part, rank int) int { return p.rank - rank })
	if !found || t.job.Ranks == 0 {
		return nil
	}
	return t.parts[i]
}

// absentRanks returns those that have no part.
func (t *Trace) absentRanks() (absent []int) {
	if t.someRanks {
		return nil
	}
	for rank := range t.job.Ranks {
		if t.partOf(Member{Rank: rank}.Process(0)) == nil {
			absent = append(absent, rank)
		}
	}
	return absent
}

// Unfinished returns the first sentences of Damage: those for which the journals are enough.
func (t *Trace) Unfinished() (found []string) {
	const why = " unfinished: wavetap is still running, was killed, or could not write"
	if len(t.parts) == 0 {
		found = append(found, "it holds no tables")
	}
	var ranks []int
	for _, p := range t.parts {
		if p.ended && !p.trailing {
			continue
		} else if ranks = append(ranks, p.rank); t.job.Ranks == 0 {
			found = append(found, filepath.Base(p.dir)+" is"+why)
		}
	}
	if t.job.Ranks > 0 && ranks != nil {
		found = append(found, listRanks(ranks)+why)
	}
	if absent := t.absentRanks(); absent != nil {
		found = append(found, fmt.Sprintf("%s of %d missing: not started yet, not profiled, or writing elsewhere; "+
			"for a trace of each rank's own, put %%rank%% in its name", listRanks(absent), t.job.Ranks))
	}
	return found
}

// listRanks returns text such as "ranks 0-3, 7". They must be in order.
func listRanks(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	var runs []string
	for i, first := 0, 0; i < len(ranks); i++ {
		if i+1 < len(ranks) && ranks[i+1] == ranks[i]+1 {
			continue
		}
		run := strconv.Itoa(ranks[first])
		if i > first {
			run += fmt.Sprint("-", ranks[i])
		}
		runs, first = append(runs, run), i+1
	}
	return "ranks " + strings.Join(runs, ", ")
}

// Notes returns the sentences that the trace's writers left for its readers, each once. One that only
// some ranks left begins with them.
func (t *Trace) Notes() (notes []string) {
	ranks := map[string][]int{}
	for _, p := range t.parts {
		for _, note := range p.notes {
			if ranks[note] == nil {
				notes = append(notes, note)
			}
			ranks[note] = append(ranks[note], p.rank)
		}
	}
	for i, note := range notes {
		if t.job.Ranks > 0 && len(ranks[note]) < len(t.parts) {
			notes[i] = listRanks(ranks[note]) + ": " + note
		}
	}
	return notes
}

// Claim reports whether this is the first of the job's ranks to ask for a name, such as that of a file.
// If it cannot tell, it says yes.
func (t *Trace) Claim(name string) bool {
	claims := filepath.Join(t.path, claimsPrefix+t.job.owner())
	_ = os.Mkdir(claims, 0o777) // Another rank may have.
	return !errors.Is(os.Mkdir(filepath.Join(claims, fmt.Sprintf("%x", sha256.Sum256([]byte(name)))), 0o777), fs.ErrExist)
}
