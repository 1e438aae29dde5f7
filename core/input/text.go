package input

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"wavetap/core/internal/document"
)

// filters are the lines that rocprof applies to every job (its txt2xml.sh, and check_filter in its tool).
var filters = map[string]struct {
	flag    string
	convert func(text string) ([]string, error)
}{
	"gpu":    {"gpu-index", gpus},
	"range":  {"dispatch-range", dispatches},
	"kernel": {"kernel-include-regex", kernels},
}

// looseJoint matches the blanks in "NAME : device = 0" and "3 : 9", which rocprof drops.
var looseJoint = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\s\p{Zs}]*([:=])[\s\p{Zs}]*`) })

func parseText(text string) (jobs []Job, err error) {
	var common []Setting
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		keyword, rest, colon := strings.Cut(looseJoint().ReplaceAllString(line, "$1"), ":")
		keyword = strings.ToLower(keyword)
		filter, isFilter := filters[keyword]
		switch {
		case !colon || !isFilter && keyword != "pmc":
			return nil, document.Errorf(i+1, "%.60q is not understood; a line begins with pmc:, gpu:, range: or kernel:, "+
				"or with # if it is a comment", line)
		case isFilter:
			s := Setting{Flag: filter.flag, Line: i + 1}
			if len(words(rest)) > 0 {
				s.Values, err = filter.convert(rest)
			}
			if err == nil {
				common, err = addFilter(common, s)
			}
			if err != nil {
				return nil, document.Errorf(i+1, "%s: %w", keyword, err)
			}
		case len(words(rest)) == 0: // A run without counters, which rocprof-compute makes for its times.
			jobs = append(jobs, Job{})
		default:
			jobs = append(jobs, Job{Settings: []Setting{{"pmc", words(rest), i + 1}}})
		}
	}
	if len(jobs) == 0 {
		return nil, errors.New(`it has no jobs; add a line such as "pmc: SQ_WAVES"`)
	}
	common = slices.DeleteFunc(common, func(s Setting) bool { return s.Values == nil })
	for i := range jobs {
		jobs[i].Settings = append(jobs[i].Settings, common...)
	}
	return jobs, nil
}

// addFilter lets a line come again only if it says the same. rocprof takes the last, which is seldom what
// is meant by a filter under each pmc: line.
func addFilter(common []Setting, s Setting) ([]Setting, error) {
	i := slices.IndexFunc(common, func(earlier Setting) bool { return earlier.Flag == s.Flag })
	if i < 0 {
		return append(common, s), nil
	}
	if !slices.Equal(common[i].Values, s.Values) {
		return nil, fmt.Errorf("line %d says otherwise, and each applies to every job; keep one, "+
			"or use JSON or YAML to filter jobs apart", common[i].Line)
	}
	return common, nil
}

func gpus(text string) (indexes []string, err error) {
	for _, word := range words(text) {
		index, err := strconv.ParseUint(word, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%.60q is not the index of a GPU; list numbers from 0, such as 0 2", word)
		}
		indexes = append(indexes, strconv.FormatUint(index, 10))
	}
	return indexes, nil
}

// kernels matches the names that hold any of the words.
func kernels(text string) ([]string, error) {
	names := words(text)
	for i, name := range names {
		names[i] = regexp.QuoteMeta(name)
	}
	return []string{strings.Join(names, "|")}, nil
}

var dispatchRange = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\d{1,18})(:(\d{0,18}))?$`) })

// dispatches converts from rocprof's numbering, which starts at 0 and stops before the end.
func dispatches(text string) ([]string, error) {
	m := dispatchRange().FindStringSubmatch(text)
	if m == nil {
		return nil, fmt.Errorf("%.60q is not a range of dispatches; write 3:9, 3: or 3, counting from 0", text)
	}
	start, _ := strconv.ParseInt(m[1], 10, 64)
	end, _ := strconv.ParseInt(m[3], 10, 64)
	switch {
	case m[2] == ":":
		return []string{fmt.Sprintf("%d-", start+1)}, nil
	case m[2] == "" || end == start: // In rocprof 3:3 is empty; those who write it mean dispatch 3.
		end = start + 1
	case end < start:
		return nil, fmt.Errorf("%s ends before it starts; put the lower number first", text)
	}
	return []string{fmt.Sprintf("%d-%d", start+1, end)}, nil
}
