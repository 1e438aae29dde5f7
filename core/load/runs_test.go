package load_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/load"
)

// A fakeRun launches the kernels that its text names, one for each letter.
type fakeRun struct {
	kernels, target string
	duration        int64
	counter         string // Its value is 100 times the rank, plus the dispatch's id.
	ranks           int
	unfinished      bool
}

func (r fakeRun) store(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	for rank := range max(r.ranks, 1) {
		var w *arrowout.Writer
		if r.ranks > 0 {
			w = must(arrowout.Join(path, arrowout.Member{Job: "j", Rank: rank, Ranks: r.ranks}, false))
		} else {
			w = must(arrowout.Create(path, false))
		}
		key := w.Member().Process(1)
		arrowout.Add(w, arrowout.Process{Process: key, Command: []string{"./app"}})
		arrowout.Add(w, arrowout.Thread{Process: key})
		arrowout.Add(w, arrowout.Agent{Process: key, Type: "GPU", Name: "gfx" + r.target})
		for i, letter := range r.kernels {
			k := arrowout.Kernel{
				Process: key, Dispatch: int64(i + 1), Name: arrowout.Some(string(letter)), GridX: 64, GridY: 1, GridZ: 1,
				Start: arrowout.Some[int64](0), End: arrowout.Some(r.duration), Duration: arrowout.Some(r.duration),
			}
			arrowout.Add(w, k)
			if r.counter != "" {
				value := arrowout.Some(float64(100*rank + i + 1))
				arrowout.Add(w, arrowout.Counter{Process: key, Dispatch: k.Dispatch, Name: k.Name, Counter: r.counter, Value: value})
			}
		}
		w.Commit()
		if !r.unfinished {
			must(0, w.Close())
		}
	}
	return path
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// joined returns a line for each dispatch of the first pass, with its duration and the counters of its launch.
func joined(t *testing.T, trace *arrowout.Trace) (lines []string) {
	t.Helper()
	must(0, trace.Check(t.Context()))
	first := map[int64]bool{}
	for _, p := range must(arrowout.Read[arrowout.Process](t.Context(), trace).Collect()) {
		first[p.Process] = p.PassIndex == 0
	}
	counters := must(arrowout.Read[arrowout.Counter](t.Context(), trace).Collect())
	for _, k := range must(arrowout.Read[arrowout.Kernel](t.Context(), trace).Collect()) {
		line := fmt.Sprint(k.Name.Value, " ", k.Duration.Value)
		for _, c := range counters {
			if c.Launch == k.Launch {
				line += fmt.Sprint(" ", c.Counter, "=", c.Value.Value)
			}
		}
		if first[k.Process] {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestRunsBecomePasses(t *testing.T) {
	for name, c := range map[string]struct {
		runs  []fakeRun
		want  []string
		notes []string
	}{
		"the run without counters gives the times": {
			runs: []fakeRun{{kernels: "aba", duration: 9, counter: "X"}, {kernels: "aab", duration: 5}, {kernels: "baa", duration: 8, counter: "Y"}},
			want: []string{"a 5 X=1 Y=2", "a 5 X=3 Y=3", "b 5 X=2 Y=1"},
		},
		"differences are noted": {
			runs:  []fakeRun{{kernels: "aab", duration: 5}, {kernels: "ac", duration: 9, counter: "X"}},
			want:  []string{"a 5 X=1", "a 5", "b 5"},
			notes: []string{"2 of the dispatches of", "such as one of c, have no match"},
		},
		"each rank is joined with itself": {
			runs: []fakeRun{{kernels: "ab", duration: 5, ranks: 2}, {kernels: "ba", duration: 9, counter: "X", ranks: 2}},
			want: []string{"a 5 X=2", "b 5 X=1", "a 5 X=102", "b 5 X=101"},
		},
		"an unfinished run stays so": {
			runs:  []fakeRun{{kernels: "a", duration: 5}, {kernels: "a", counter: "X", unfinished: true}},
			want:  []string{"a 5 X=1"},
			notes: []string{"is incomplete"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var paths []string
			for _, r := range c.runs {
				paths = append(paths, r.store(t, "run.wavetap"))
			}
			trace := must(load.OpenAll(t.Context(), paths, t.TempDir()))
			if got := joined(t, trace); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if !slices.EqualFunc(trace.Notes(), c.notes, strings.Contains) {
				t.Errorf("the notes are %q, want %q", trace.Notes(), c.notes)
			}
			if damage := must(trace.Damage(t.Context())); (damage != nil) != c.runs[1].unfinished || trace.Ranks() != c.runs[0].ranks {
				t.Errorf("the trace has %d ranks and the damage %q", trace.Ranks(), damage)
			}
		})
	}
}

func TestRunsOfSomethingElseAreRefused(t *testing.T) {
	first := fakeRun{kernels: "a", target: "942", ranks: 1}.store(t, "first.wavetap")
	for want, other := range map[string]fakeRun{
		"has no dispatch in common":  {kernels: "b", target: "942", counter: "X"},
		"ran on gfx942, but":         {kernels: "a", target: "90a", counter: "X"},
		"has rank 1, which":          {kernels: "a", target: "942", counter: "X", ranks: 2},
		"has no kernel dispatches, ": {},
	} {
		folder := t.TempDir()
		err := load.ImportAll(t.Context(), []string{first, other.store(t, "other.wavetap")}, filepath.Join(folder, "both.wavetap"), false)
		if left := must(os.ReadDir(folder)); !strings.Contains(fmt.Sprint(err), want) || len(left) > 0 {
			t.Errorf("the error is %v, want %q; it left %v", err, want, left)
		}
	}
}
