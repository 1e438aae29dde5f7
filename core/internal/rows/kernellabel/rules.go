package kernellabel

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"wavetap/core/internal/amd/category"
	"wavetap/core/internal/lazy"
	"wavetap/core/internal/settings/document"
	"wavetap/core/internal/settings/filter"
)

// Variable names the file that has the user's rules.
const Variable = "WAVETAP_KERNEL_RULES"

// Each rule is tried on each name, and a column of categories has indices of 8 bits.
const (
	maxRules      = 1000
	maxCategories = 127
)

// A rule gives the kernels in which its pattern is found a category, a stem for their short names, or both.
type rule struct {
	category, stem string
	pattern        filter.Pattern
}

var (
	// A rule is CATEGORY: PATTERN => NAME. A pattern may have "::", and so the colon is one that stands alone.
	ruleSyntax = lazy.Regexp(`^(?:([\pL\pN][\pL\pN _/+.-]*?)\s*:\s*([^:].*?)|(.+?))(?:\s*=>\s*(.*))?$`)
	comment    = lazy.Regexp(`^#|\s#(\s|[^\]]*$)`) // A short name may end in a checksum, such as #3fa2].
	reference  = lazy.Regexp(`\$(\d+)`)
)

// readRules returns the user's rules, and the built-in categories followed by the user's.
func readRules() (rules []rule, categories []string, _ error) {
	categories = category.All()
	path := os.Getenv(Variable)
	if path == "" {
		return nil, categories, nil
	}
	text, err := document.Read(path, 1)
	if err != nil {
		return nil, categories, fmt.Errorf("%s: %w", Variable, err)
	}
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(comment().Split(strings.TrimSpace(line), 2)[0])
		if line == "" {
			continue
		}
		r, err := parseRule(line)
		if known := slices.IndexFunc(categories, func(c string) bool { return strings.EqualFold(c, r.category) }); known >= 0 {
			r.category = categories[known]
		} else if r.category != "" {
			categories = append(categories, r.category)
		}
		rules = append(rules, r)
		if len(rules) > maxRules || len(categories) > maxCategories {
			err = fmt.Errorf("the limit is %d rules and %d categories; join patterns with |", maxRules, maxCategories)
		}
		if err != nil {
			return nil, category.All(), fmt.Errorf("%s: %w", path, document.Errorf(i+1, "%w", err))
		}
	}
	return rules, categories, nil
}

func parseRule(line string) (r rule, err error) {
	parts := ruleSyntax().FindStringSubmatch(line)
	r.category, r.stem = parts[1], unquoted(parts[4])
	pattern := unquoted(parts[2] + parts[3])
	if pattern == "" || strings.HasPrefix(pattern, "=>") || r.stem == "" && (r.category == "" || strings.HasSuffix(line, "=>")) {
		return r, fmt.Errorf("%.80q is no rule; write CATEGORY: PATTERN, or PATTERN => NAME, or CATEGORY: PATTERN => NAME", line)
	}
	if r.pattern, err = filter.Compile(pattern); err != nil {
		return r, err
	}
	for _, group := range reference().FindAllStringSubmatch(r.stem, -1) {
		if n, _ := strconv.Atoi(group[1]); n > r.pattern.NumSubexp() {
			return r, fmt.Errorf("the name has %s, and the pattern has no such group; put that part in parentheses", group[0])
		}
	}
	r.stem = reference().ReplaceAllString(r.stem, "$${$1}") // Otherwise $1_x would stand for a group named 1_x.
	return r, nil
}

// unquoted takes a text out of its quotation marks, if it has any.
func unquoted(text string) string {
	for _, marks := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}} {
		if inside, opened := strings.CutPrefix(text, marks[0]); opened && strings.HasSuffix(inside, marks[1]) {
			return strings.TrimSuffix(inside, marks[1])
		}
	}
	return text
}

// expand returns a template with the groups that a pattern finds in the first of some texts that has it.
func expand(pattern *regexp.Regexp, template string, texts ...string) (expanded string, found bool) {
	for _, text := range texts {
		if match := pattern.FindStringSubmatchIndex(text); match != nil {
			return string(pattern.ExpandString(nil, template, text, match)), true
		}
	}
	return "", false
}
