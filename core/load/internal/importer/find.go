package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/lazy"
	"wavetap/core/load/internal/build"
	"wavetap/core/load/internal/csvfile"
	"wavetap/core/load/internal/sqlfile"
)

// A set is the files that share a prefix. They hold one process, or several if the profiler wrote those into one file.
type set struct {
	prefix string // DIR/NAME.
	pass   int    // The N of pmc_N, or -1.
	files  []file
}

var (
	// ending matches what the profilers put after a prefix. It may be the whole name of a file.
	ending = lazy.Regexp(`(?i)(?:^|_)(?:(?:agent_info|pauses|(?:spm_)?counter_collection|pc_sampling_[a-z_]+|` +
		`(?:kernel|domain|regions|memory_copy|memory_allocation|scratch_memory|graph_launch|hip_event|[a-z]+_api)_(?:trace|stats))\.csv|` +
		`results\.(?:json|db)|sdk\.json)(?:\.gz)?$`)
	candidate  = lazy.Regexp(`(?i)\.(?:(?:csv|json)(?:\.gz)?|db|rpd)$`)
	passFolder = lazy.Regexp(`(^|/)(?:pmc|pass)_(\d{1,6})(/|$)`)
	digits     = lazy.Regexp(`\d+`)
)

// prefixOf returns the prefix of a file, and whether the rest of its name is a profiler's.
func prefixOf(path string) (string, bool) {
	dir, name := filepath.Split(path)
	if at := ending().FindStringIndex(name); at != nil {
		return dir + name[:at[0]], true
	}
	return path, false
}

// Source is the files of one run.
type Source struct {
	sets    []set    // They are in the order of their passes.
	leftOut []string // Paths that were found too, and that the user can open separately.
}

// Find looks at a file, a folder, or a prefix of some files' paths. It returns nil if nothing is there,
// or only a folder without any profiler's files.
func Find(ctx context.Context, path string) (*Source, error) {
	var paths []string
	root := path
	switch info, err := os.Stat(path); {
	case err == nil && !info.IsDir():
		return findFile(ctx, path)
	case err == nil:
		if paths, err = walk(ctx, path, func(string) bool { return true }); err != nil {
			return nil, err
		}
	case errors.Is(err, fs.ErrNotExist):
		root, paths = filepath.Dir(path), withPrefix(ctx, path)
	}
	sets, err := group(ctx, root, slices.DeleteFunc(slices.Clone(paths), isListing))
	source := &Source{sets: sets}
	source.leaveOutDerived()
	if len(source.sets) > 0 {
		if i := slices.IndexFunc(paths, inViewerFolder); i >= 0 {
			source.leftOut = append(source.leftOut, filepath.Dir(paths[i]))
		}
		return source, checkOneRun(path, root, source.sets)
	} else if err != nil && !errors.Is(err, arrowout.ErrNotTrace) {
		return nil, err
	}
	viewers, broken := viewerSets(ctx, paths)
	if len(viewers) == 0 {
		return nil, cmp.Or(broken, err)
	}
	return &Source{sets: viewers}, broken
}

// leaveOutDerived drops Chrome traces, and the databases of rocprof and rocprof-compute, if there are other files.
// They are derived from the other files or from those of an earlier run, or are a second record of the same run.
func (s *Source) leaveOutDerived() {
	derived := func(s set) bool {
		return !slices.ContainsFunc(s.files, func(f file) bool {
			return f.schema != sqlfile.Rocprof && f.schema != sqlfile.Compute && f.format != chrome
		})
	}
	if others := slices.DeleteFunc(slices.Clone(s.sets), derived); len(others) > 0 {
		for _, set := range s.sets {
			if derived(set) {
				s.leftOut = append(s.leftOut, set.files[0].path)
			}
		}
		s.sets = others
	}
}

// findFile returns a source of one file, together with the files beside it that describe its machine.
func findFile(ctx context.Context, path string) (*Source, error) {
	f, err := recognise(ctx, path)
	if err != nil {
		return nil, err
	} else if f.format == refused {
		return nil, f.refuse()
	} else if f.layout == csvfile.Roofs {
		f.refusal = "rocprof-compute's measured roofs, with no kernels; give the workload's folder that it is in"
		return nil, f.refuse()
	}
	prefix, named := prefixOf(path)
	s := set{prefix: prefix, pass: -1, files: []file{f}}
	beside := []string{filepath.Join(filepath.Dir(path), systemTable), filepath.Join(filepath.Dir(path), roofsTable)}
	if named && strings.HasSuffix(prefix, "/") || prefix == "" {
		beside = []string{prefix + "agent_info.csv"}
	} else if named {
		beside = []string{prefix + "_agent_info.csv"}
	}
	for _, path := range beside {
		if other, err := recognise(ctx, path); err == nil && f.layout > csvfile.Roofs && other.layout.DescribesMachine() {
			s.files = append(s.files, other)
		}
	}
	return &Source{sets: []set{s}}, nil
}

// walk returns the files in a folder that may be a profiler's, and those in the folders that enter allows.
func walk(ctx context.Context, root string, enter func(relative string) bool) (paths []string, err error) {
	const depth = 4 // Such as RUN/pmc_1/HOST/RANK.
	err = fs.WalkDir(os.DirFS(root), ".", func(relative string, entry fs.DirEntry, err error) error {
		switch name := filepath.Base(relative); {
		case relative == "." && err != nil, ctx.Err() != nil:
			return cmp.Or(ctx.Err(), importError(root, errors.Unwrap(err)))
		case err != nil, relative == ".":
		case entry.IsDir() && (strings.Count(relative, "/") >= depth || name[0] == '.' || !enter(relative)):
			return fs.SkipDir
		case !isListing(name) && !entry.IsDir() && inViewerFolder(filepath.Join(root, relative)):
		case !entry.IsDir() && name[0] != '.' && candidate().MatchString(name):
			paths = append(paths, filepath.Join(root, relative))
		}
		return nil
	})
	return paths, err
}

// withPrefix returns the files of every pass that have a prefix. If there are none, it allows a pid after the prefix.
func withPrefix(ctx context.Context, prefix string) []string {
	isPass := func(relative string) bool {
		return !strings.Contains(relative, "/") && passFolder().MatchString(relative)
	}
	paths, _ := walk(ctx, filepath.Dir(prefix), isPass) // A folder that cannot be listed counts as empty.
	name := regexp.QuoteMeta(strings.TrimSuffix(filepath.Base(prefix), "_"))
	for _, pattern := range []string{name, name + `(_\d+)+`} {
		matches, err := regexp.Compile(`^` + pattern + `$`)
		found := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
			own, named := prefixOf(path)
			return err != nil || !named || strings.HasSuffix(own, "/") || !matches.MatchString(filepath.Base(own))
		})
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// group sorts files into sets. It fails if a profiler's file is broken, or if all are of kinds that are not read.
func group(ctx context.Context, root string, paths []string) ([]set, error) {
	byPrefix, compute := map[string][]file{}, workloads(paths)
	var refusal error
paths:
	for _, path := range paths {
		prefix, named := prefixOf(path)
		for dir, wanted := range compute {
			if slices.Contains(wanted, path) {
				prefix, named = dir+"/", true
			} else if dir == "." || strings.HasPrefix(path, dir+"/") {
				continue paths
			}
		}
		switch f, err := recognise(ctx, path); {
		case err != nil && (named || ctx.Err() != nil || filepath.Ext(path) == ".rpd"):
			return nil, err
		case err != nil:
		case f.format == refused && filepath.Base(path) == roofsTable: // rocprof-compute's benchmark failed.
		case named && f.format == refused && f.layout == csvfile.Unrecognised && strings.Contains(strings.ToLower(path), ".csv"):
			return nil, f.refuse()
		case f.format == chrome:
			name := strings.TrimSuffix(path, ".gz")
			byPrefix[name] = append(byPrefix[name], f)
		case f.schema == sqlfile.Rocprof || f.schema == sqlfile.Compute:
			byPrefix[path] = []file{f}
		default:
			byPrefix[prefix] = append(byPrefix[prefix], f)
			if refusal == nil && f.format == refused && (named || f.layout != csvfile.Unrecognised) {
				refusal = f.refuse()
			}
		}
	}
	var sets []set
	for prefix, files := range byPrefix {
		if slices.ContainsFunc(files, func(f file) bool {
			return f.format != refused && f.layout != csvfile.System && f.layout != csvfile.Roofs
		}) {
			sets = append(sets, set{prefix, passOf(root, prefix), files})
		}
	}
	if len(sets) == 0 {
		return nil, refusal
	}
	slices.SortFunc(sets, func(a, b set) int { // By length first, so that pids are in order.
		return cmp.Or(a.pass-b.pass, cmp.Compare(a.files[0].rank, b.files[0].rank), len(a.prefix)-len(b.prefix), strings.Compare(a.prefix, b.prefix))
	})
	return sets, nil
}

func relativeTo(root, prefix string) string {
	return strings.TrimPrefix(prefix, strings.TrimSuffix(filepath.Clean(root), "/")+"/")
}

func passOf(root, prefix string) int {
	dir, _ := filepath.Split(relativeTo(root, prefix))
	if match := passFolder().FindStringSubmatch(dir); match != nil {
		pass, _ := strconv.Atoi(match[2])
		return pass
	}
	return -1
}

// distinctRanks reports whether the sets are Chrome traces of different ranks. Those are named after their hosts.
func distinctRanks(sets []set) bool {
	seen := map[int64]bool{build.Unknown: true}
	for _, s := range sets {
		if s.files[0].format != chrome || seen[s.files[0].rank] {
			return false
		}
		seen[s.files[0].rank] = true
	}
	return true
}

// checkOneRun fails unless the sets are named like the processes and passes of one run, which differ only in numbers.
// If the names have a number, the folders may differ too, because by default they are named after the host.
func checkOneRun(path, root string, sets []set) error {
	runs := map[string]string{}
	for _, s := range sets {
		dir, name := filepath.Split(relativeTo(root, s.prefix))
		run := fmt.Sprint(s.pass >= 0, digits().ReplaceAllString(name, "0"))
		if !digits().MatchString(name) {
			run += "/" + digits().ReplaceAllString(dir, "0")
		}
		if runs[run] == "" {
			runs[run] = s.prefix
			if strings.HasSuffix(s.prefix, "/") && relativeTo(root, s.prefix) == "" || s.prefix == "" {
				runs[run] = s.files[0].path
			}
		}
	}
	if len(runs) == 1 || distinctRanks(sets) {
		return nil
	}
	const most = 6
	examples := slices.Sorted(maps.Values(runs))
	if len(examples) > most {
		examples = append(examples[:most], "...")
	}
	return fmt.Errorf("%s %w: it is ambiguous, since it holds the files of %d runs; give one of them, by its folder, "+
		"its file or what its files' paths begin with: %s", path, arrowout.ErrNotTrace, len(runs), strings.Join(examples, ", "))
}
