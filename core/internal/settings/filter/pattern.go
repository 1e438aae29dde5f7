package filter

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"wavetap/core/internal/amd/kernelname"
	"wavetap/core/internal/amd/shortname"
	"wavetap/core/internal/protocol/wire"
	"wavetap/core/internal/text"
)

// CutWidth is the fewest characters of a name that are printed before "...".
const CutWidth = 72

// A Pattern finds a regular expression in a name, or else its own text: a pasted name, such as f(int*), is
// an expression that misses itself, and f(int**) is none at all.
type Pattern struct {
	*regexp.Regexp
	text  string
	whole *regexp.Regexp // The text as all of a name, or as its start if it was cut.
}

// notInFunctions finds what belongs to an expression, and is in no function's name.
var notInFunctions = regexp.MustCompile(`^[*+?[]|^\((?:$|[^a]|a[^n])|\(\?|\\|\.[*+]|\|`)

// Compile returns the Pattern of a text. With an error, the text is neither an expression nor like a
// function's name; the Pattern then still finds the text, which may be the name of a range.
func Compile(text string) (Pattern, error) {
	literal, cut := asPrinted(text)
	end := "$"
	if cut {
		end = ""
	}
	whole, err := regexp.Compile("^" + literal + end)
	if err != nil {
		return Pattern{}, fmt.Errorf("%w; give a part of the name", err)
	}
	if _, err = regexp.Compile(text); err == nil {
		either, err := regexp.Compile(literal + "|" + text)
		return Pattern{either, text, whole}, err
	}
	p := Pattern{regexp.MustCompile(literal), text, whole}
	if !notInFunctions.MatchString(strings.NewReplacer("operator||", "", "operator|", "").Replace(text)) {
		return p, nil
	}
	return p, fmt.Errorf("%w; write .* for any text, and put a backslash before ( [ + and * to match them; "+
		"lookahead and backreferences are not supported", err)
}

// Names reports whether the text is a kernel's whole name, in any of the ways in which its symbol is printed.
func (p Pattern) Names(symbol string) bool {
	bare := strings.TrimSuffix(symbol, ".kd")
	return slices.ContainsFunc([]string{bare, bare + ".kd"}, func(s string) bool {
		return p.whole.MatchString(s) || p.whole.MatchString(kernelname.InTrace(s)) || p.whole.MatchString(kernelname.Demangled(s))
	})
}

// Is reports whether the text is a short name, as it is printed.
func (p Pattern) Is(short string) bool { return p.text == short || p.text == text.Printable(short) }

// Abbreviates reports whether the text is a short name that a kernel, whose name has a stem, may have in some trace.
func (p Pattern) Abbreviates(name, stem string) bool { return shortname.Fits(p.text, name, stem) }

// printed splits a text into runs of closing brackets, escapes and single characters.
var printed = regexp.MustCompile(`(?s)>(?: ?>)+|\\(?:[abfnrtv\\"]|x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})|.`)

// asPrinted returns an expression for whatever may have been printed as a text, and whether that was cut short.
func asPrinted(text string) (expression string, cut bool) {
	text, cut = withoutDots(text)
	return printed.ReplaceAllStringFunc(strings.ToValidUTF8(text, "\uFFFD"), func(part string) string {
		switch {
		case part == "\uFFFD": // It stands for a character that would steer the terminal.
			return `[\x{FFFD}\pC\p{Zl}\p{Zp}]`
		case part[0] == '>': // GNU's demangler writes "> >", and LLVM's ">>".
			return ">" + strings.Repeat(" ?>", strings.Count(part, ">")-1)
		case part[0] == '\\':
			if r, _, _, err := strconv.UnquoteChar(part, '"'); err == nil {
				return fmt.Sprintf(`(?:%s|\x{%x})`, regexp.QuoteMeta(part), r)
			}
		}
		return regexp.QuoteMeta(part)
	}), cut
}

// withoutDots returns the start of a name that was cut short, or else the text as it is.
func withoutDots(text string) (start string, cut bool) {
	if start, found := strings.CutSuffix(text, "…"); found && start != "" {
		return start, true
	}
	if start, found := strings.CutSuffix(text, "..."); found && utf8.RuneCountInString(start) >= CutWidth {
		return start, true
	}
	return text, false
}

// ForProbe returns the wire.TextRanges that chooses the ranges which have one of the names, or
// were printed as one.
func ForProbe(names []string) string {
	var list []byte
	for _, name := range names {
		start, cut := withoutDots(name)
		pattern := printed.ReplaceAllStringFunc(start, func(part string) string {
			if r, _, _, err := strconv.UnquoteChar(part, '"'); part[0] == '\\' && err == nil && r != 0 && r != wire.RangeEnd {
				return string(r)
			}
			return strings.ReplaceAll(part, "\uFFFD", string(rune(wire.RangeUnprinted)))
		})
		if cut {
			pattern += string(rune(wire.RangeRest))
		}
		for _, spelling := range slices.Compact([]string{name, pattern}) {
			list = append(append(list, spelling...), wire.RangeEnd)
		}
	}
	return string(list)
}
