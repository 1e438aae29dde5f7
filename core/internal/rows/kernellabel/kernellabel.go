// Package kernellabel gives the kernels of a trace their short names and categories, by the user's rules and then by
// the built-in ones. Neither is stored, so that today's rules apply to every trace.
package kernellabel

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/category"
	"wavetap/core/internal/amd/shortname"
	"wavetap/core/internal/settings/filter"
)

// Labels has the rules, and what they have given so far. It is not safe for concurrent use.
type Labels struct {
	rules      []rule
	categories []string

	categoryOf, stems, short map[string]string // By a kernel's name.
}

// New reads the user's rules. With an error, the Labels follow the built-in rules alone.
func New() (*Labels, error) {
	rules, categories, err := readRules()
	return &Labels{rules: rules, categories: categories, categoryOf: map[string]string{}}, err
}

// Names returns the names of the kernels in every pass and rank of a trace. It touches only their dictionaries, and
// so computes no checksums, unless the files turn out to be malformed.
func Names(ctx context.Context, trace *arrowout.Trace) (iter.Seq[string], error) {
	names, err := dictionaries(ctx, trace.Unverified())
	if err != nil {
		names, err = dictionaries(ctx, trace)
	}
	return maps.Keys(names), err
}

func dictionaries(ctx context.Context, trace *arrowout.Trace) (names map[string]bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the kernels of %s are malformed (%v); record the trace again", trace.Name, cause)
		}
	}()
	names = map[string]bool{}
	var last arrow.ArrayData
	err = trace.Scan(ctx, arrowout.TableOf[arrowout.Kernel](), func(batch arrow.Record) {
		column := arrowout.ValuesOf(batch, "name")
		if column.Data().Dictionary() == last {
			return
		}
		last = column.Data().Dictionary()
		dictionary := column.Dictionary()
		for i := range dictionary.Len() {
			if !names[dictionary.Value(i)] {
				names[strings.Clone(dictionary.Value(i))] = true
			}
		}
	})
	return names, err
}

// TellApart gives each of these kernels a short name that none of the others has.
func (l *Labels) TellApart(names iter.Seq[string]) {
	l.stems = map[string]string{}
	for name := range names {
		l.stems[name] = l.stem(name)
	}
	l.short = shortname.Of(l.stems)
}

// Short returns a kernel's short name. One that TellApart was not given has its stem alone.
func (l *Labels) Short(name string) string {
	if short, known := l.short[name]; known {
		return short
	}
	return l.stem(name)
}

func (l *Labels) stem(name string) string {
	builtIn := shortname.Stem(name)
	for _, r := range l.rules {
		if r.stem == "" {
			continue
		}
		if stem, _ := expand(r.pattern.Regexp, r.stem, name, builtIn); stem != "" {
			return shortname.Fit(stem)
		}
	}
	return builtIn
}

// Category returns the kind of work that a kernel does.
func (l *Labels) Category(name string) string {
	found, known := l.categoryOf[name]
	if known {
		return found
	}
	found = category.Of(name)
	if l.rules != nil {
		stem := shortname.Stem(name)
		applies := func(r rule) bool {
			return r.category != "" && (r.pattern.MatchString(name) || r.pattern.MatchString(stem) || r.pattern.Abbreviates(name, stem))
		}
		if i := slices.IndexFunc(l.rules, applies); i >= 0 {
			found = l.rules[i].category
		}
	}
	l.categoryOf[strings.Clone(name)] = found
	return found
}

// Selected returns the kernels that a pattern selects by their short names: the one that has it for its short name.
// Otherwise short names count only if the pattern is in no full name, so that they never widen such a pattern.
func (l *Labels) Selected(pattern filter.Pattern) map[string]bool {
	selected := map[string]bool{}
	for name, short := range l.short {
		if pattern.Is(short) {
			return map[string]bool{name: true}
		}
	}
	for name, short := range l.short {
		if pattern.MatchString(name) {
			return nil
		}
		selected[name] = pattern.MatchString(short) || pattern.Abbreviates(name, l.stems[name])
	}
	return selected
}
