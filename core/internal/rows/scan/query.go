package scan

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/text"
)

// ErrQuery is wrapped by every error that a mistake in a Query causes.
var ErrQuery = errors.New("cannot answer")

// Query narrows a question. The zero Query selects everything in the trace's first pass.
//
// A field's tags declare it for the other interfaces: `name` is its keyword in Python, and `flag` and `help`
// describe its flag. The flag is the name with dashes, unless the tag gives another and perhaps a letter.
type Query struct {
	Pattern   string `name:"pattern" flag:"match,m" help:"take only the names in which <REGEX> is found"`
	Range     string `name:"range" help:"take only what was launched in the marker ranges in whose names <REGEX> is found"`
	AnyThread bool   `name:"any_thread" help:"let a pushed range hold what any thread of its process launched"`

	Start Offset `name:"start" help:"take only what starts at or after <TIME> from the first event: seconds, or 250ms"`
	End   Offset `name:"end" help:"take only what starts before <TIME>"`

	Limit     int     `name:"limit" flag:"limit,n" help:"print at most <N> rows of a table; 0 for all"`
	Processes []int64 `name:"processes" flag:"process" help:"take only each <KEY> of the table processes, not all of the first pass"`
	Target    string  `name:"target" help:"for --occupancy, --speed-of-light and --roofline: the <GPU>, such as gfx942, of a trace that names none"`
	PerStep   bool    `name:"per_step" help:"for --kernel-skew: a row for each opening of the --range"`
	By        string  `name:"by" help:"make a row of each <UNIT>, for the questions that offer a choice"`
	ByShape   bool    `name:"by_shape" help:"make a row for each shape of an operator's inputs"`

	// Timestamps says that Start and End are on the clock of the trace's tables, and do not count from its first event.
	Timestamps bool
}

// An Offset is a time from the first event of a trace. It is null for the open side of a window.
type Offset = arrowout.Maybe[time.Duration]

// An Argument is a field of Query, as Python and the command line know it.
type Argument struct {
	Name, Flag string
	Type       reflect.Type

	letter, help string
	field        int
}

// Arguments returns the fields of Query that have a name.
func Arguments() (all []Argument) {
	for field := range reflect.TypeFor[Query]().Fields() {
		name := field.Tag.Get("name")
		flag, letter, _ := strings.Cut(field.Tag.Get("flag"), ",")
		if flag == "" {
			flag = strings.ReplaceAll(name, "_", "-")
		}
		if name != "" {
			all = append(all, Argument{name, flag, field.Type, letter, field.Tag.Get("help"), field.Index[0]})
		}
	}
	return all
}

// AddFlags declares the flags of the arguments that have the given names, or of all if none is given.
func (q *Query) AddFlags(flags *pflag.FlagSet, names ...string) {
	placeholders := strings.NewReplacer("<", "`", ">", "`") // pflag shows the word in backquotes as the flag's value.
	for _, a := range Arguments() {
		if names != nil && !slices.Contains(names, a.Name) {
			continue
		}
		help := placeholders.Replace(a.help)
		switch field := reflect.ValueOf(q).Elem().Field(a.field).Addr().Interface().(type) {
		case *string:
			flags.StringVarP(field, a.Flag, a.letter, "", help)
		case *bool:
			flags.BoolVarP(field, a.Flag, a.letter, false, help)
		case *int:
			flags.IntVarP(field, a.Flag, a.letter, 0, help)
		case *[]int64:
			flags.Int64SliceVarP(field, a.Flag, a.letter, nil, help)
			flags.Lookup(a.Flag).DefValue = "" // Otherwise the help would say "(default [])".
		case *Offset:
			flags.VarP((*OffsetFlag)(field), a.Flag, a.letter, help)
		}
	}
}

// Set gives a value to the argument that has a name. The value is spelt as on the command line.
func (q *Query) Set(name, value string) error {
	all := Arguments()
	i := slices.IndexFunc(all, func(a Argument) bool { return a.Name == name })
	if i < 0 {
		return fmt.Errorf("%w: there is no argument %q", ErrQuery, name)
	} else if all[i].Type == reflect.TypeFor[[]int64]() && value == "" { // A flag cannot spell an empty list.
		reflect.ValueOf(q).Elem().Field(all[i].field).Set(reflect.ValueOf([]int64{}))
		return nil
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	q.AddFlags(flags, name)
	if err := flags.Lookup(all[i].Flag).Value.Set(value); err != nil {
		return fmt.Errorf("%w: %s is %q; %w", ErrQuery, name, value, err)
	}
	return nil
}

// OffsetFlag is the value of a flag such as --start.
type OffsetFlag Offset

// Set implements pflag.Value.
func (f *OffsetFlag) Set(given string) error {
	offset, ok := text.ParseTime(given)
	if !ok {
		return errors.New(`give the seconds from the first event, or a time such as "250ms"`)
	}
	*f = OffsetFlag(arrowout.Some(offset))
	return nil
}

// String implements pflag.Value.
func (f *OffsetFlag) String() string { return maybe.If(f.Valid, f.Value.String()).Value }

// Type implements pflag.Value.
func (*OffsetFlag) Type() string { return "TIME" }
