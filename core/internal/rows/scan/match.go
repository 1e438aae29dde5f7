package scan

import (
	"cmp"
	"fmt"
	"strings"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/settings/filter"
)

// Unknown is how a null name is printed, and the pattern that matches it.
const Unknown = "(unknown)"

type patterns struct {
	pattern, rangePattern filter.Pattern
	patternErr            error                     // Why Query.Pattern is not a regular expression.
	mangled               map[maybe.Text]maybe.Text // Kernels' symbols by name. It is read on first use.
}

// compilePatterns accepts a pattern that is not a regular expression, because it may still be a name.
func (r *Reader) compilePatterns() error {
	var rangeErr error
	r.pattern, r.patternErr = filter.Compile(r.Pattern)
	r.rangePattern, rangeErr = filter.Compile(r.Range)
	if r.pattern.Regexp == nil {
		return fmt.Errorf("%w: %w", ErrQuery, r.patternErr)
	} else if r.rangePattern.Regexp == nil {
		return fmt.Errorf("%w: %w", ErrQuery, rangeErr)
	}
	return nil
}

// CheckPattern sets Err if the pattern found nothing and is not a regular expression.
func (r *Reader) CheckPattern(found bool) {
	if !found && r.Err == nil && r.patternErr != nil {
		r.Err = fmt.Errorf("%w: no name has the text %q, and it is no expression: %w", ErrQuery, r.Pattern, r.patternErr)
	}
}

// Matches reports whether the query's pattern selects a name.
func (r *Reader) Matches(name maybe.Text) bool {
	if r.Pattern == "" || !name.Valid {
		return r.Pattern == "" || r.Pattern == Unknown
	}
	return r.pattern.MatchString(name.Value) || r.matchesSymbol(name) || r.matchesShortName(name.Value)
}

// Matcher is like Matches, for another pattern than the query's.
func (r *Reader) Matcher(pattern string) func(name maybe.Text) bool {
	other, err := Open(r.ctx, r.Trace, Query{Pattern: pattern})
	if err != nil {
		r.Err = cmp.Or(r.Err, err)
		return func(maybe.Text) bool { return false }
	}
	return other.Matches
}

// matchesSymbol reports whether the pattern is a kernel's name as exports print it: mangled, or in GNU's style.
func (r *Reader) matchesSymbol(name maybe.Text) bool {
	if !strings.HasPrefix(r.Pattern, "_Z") && !strings.HasSuffix(r.Pattern, ".kd") && !strings.Contains(r.Pattern, "(") {
		return false
	}
	if r.mangled == nil {
		r.mangled = map[maybe.Text]maybe.Text{}
		r.ScanAll("symbols", func(b *Batch) {
			names, mangled := b.Names("name"), b.Names("mangled_name")
			for _, row := range b.Rows {
				r.mangled[r.Text(names[row])] = r.Text(mangled[row])
			}
		})
	}
	symbol := r.mangled[name]
	return symbol.Valid && r.pattern.Names(symbol.Value)
}
