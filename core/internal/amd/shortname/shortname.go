// Package shortname gives kernels names that fit a table, and that still tell them apart.
//
// A short name begins with a stem, which follows from the kernel's own name. If several kernels of a trace have one
// stem, the words in which their names differ follow in brackets: Cijk_Alik_Bljk_HHS_BH_MT64x32x64 [GSU4 WGM8].
// Where those are too many, a checksum of the name stands for the rest: [GSU4 #3fa2].
package shortname

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Width is the most characters that a short name has.
const Width = 64

const (
	checksumDigits = 4
	leastRoom      = 11 // The stem is cut to leave this many characters between the brackets.
)

type kernel struct {
	name, stem string
	words      []string
	differing  []string // The words at which its name parts from the others with its stem.
}

// Of returns a different short name for each of a trace's kernels, given the stem of each name.
func Of(stems map[string]string) map[string]string {
	groups := map[string][]*kernel{}
	for name, stem := range stems {
		groups[stem] = append(groups[stem], &kernel{name: name, stem: stem})
	}
	takers := map[string][]*kernel{}
	for _, group := range groups {
		if len(group) > 1 {
			for _, k := range group {
				k.words = wordsOf(k.name)
			}
			tellApart(group, 0)
		}
		for _, k := range group {
			short := k.spelt(0)
			takers[short] = append(takers[short], k)
		}
	}
	short := make(map[string]string, len(stems))
	for digits := checksumDigits; len(takers) > 0; digits += 2 {
		next := map[string][]*kernel{}
		for text, group := range takers {
			for _, k := range group {
				if len(group) == 1 || digits > sha256.Size {
					short[k.name] = text
				} else {
					again := k.spelt(digits)
					next[again] = append(next[again], k)
				}
			}
		}
		takers = next
	}
	return short
}

// wordsOf splits a C++ name into its identifiers, and any other name at its underscores.
func wordsOf(name string) []string {
	name = readable(name)
	if function(name) == nil {
		return strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("_[]", r) || unicode.IsSpace(r) })
	}
	return words(name)
}

// tellApart divides kernels whose words agree before a position by the first word in which they differ, and so on
// until each is alone. It looks at each word once.
func tellApart(group []*kernel, at int) {
	for ; len(group) > 1; at++ {
		if !slices.ContainsFunc(group, func(k *kernel) bool { return k.word(at) != group[0].word(at) }) {
			if group[0].word(at) == "" {
				return
			}
			continue
		}
		parts := map[string][]*kernel{}
		for _, k := range group {
			parts[k.word(at)] = append(parts[k.word(at)], k)
			if k.word(at) != "" {
				k.differing = append(k.differing, k.word(at))
			}
		}
		for _, part := range parts {
			tellApart(part, at+1)
		}
		return
	}
}

func (k *kernel) word(at int) string {
	if at < len(k.words) {
		return k.words[at]
	}
	return ""
}

// spelt returns the stem with as many of the differing words as fit, and with so many digits of the checksum.
func (k *kernel) spelt(digits int) string {
	if len(k.differing) == 0 && digits == 0 {
		return k.stem
	}
	stem := cut(k.stem, Width-len(" []")-max(leastRoom, 1+digits))
	room := Width - len(" []") - utf8.RuneCountInString(stem)
	if digits == 0 {
		return stem + " [" + cut(strings.Join(k.differing, " "), room) + "]"
	}
	inside := ""
	for _, word := range k.differing {
		if len(inside)+len(word+" #")+digits > room {
			break
		}
		inside += word + " "
	}
	return stem + " [" + inside + checksum(k.name)[:len("#")+digits] + "]"
}

func checksum(name string) string { return fmt.Sprintf("#%x", sha256.Sum256([]byte(name))) }

// Fits reports whether a kernel, whose name has a stem, could have a short name in some trace.
func Fits(short, name, stem string) bool {
	open := strings.LastIndex(short, " [")
	if short == stem || open < 0 || !strings.HasSuffix(short, "]") || !abbreviates(short[:open], stem) {
		return short == stem
	}
	rest := wordsOf(name)
	for wanted := range strings.FieldsSeq(short[open+len(" [") : len(short)-1]) {
		i := slices.IndexFunc(rest, func(word string) bool { return abbreviates(wanted, word) })
		if i < 0 && !strings.HasPrefix(checksum(name), wanted) {
			return false
		}
		rest = rest[i+1:]
	}
	return true
}

// abbreviates reports whether a text is another, or was cut from it.
func abbreviates(short, whole string) bool {
	start, wasCut := strings.CutSuffix(short, dots)
	return short == whole || wasCut && strings.HasPrefix(whole, start)
}
