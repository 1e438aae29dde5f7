package rocpd

import (
	"cmp"
	_ "embed" // For schemaText.
	"fmt"
	"regexp"
	"slices"
	"strings"
)

//go:embed schema.txt
var schemaText string

type column struct{ kind, refers string }

// A schema turns schema.txt, which explains its own notation, into SQL.
type schema struct {
	guid   string
	tables map[string]map[string]column
}

// suffix returns what follows the name of each table.
func suffix(guid string) string { return "_" + strings.ReplaceAll(guid, "-", "_") }

// statements returns the SQL that creates the tables and views.
func statements(guid string) []string {
	s := schema{guid, map[string]map[string]column{}}
	all := s.create("metadata", "id INTEGER PRIMARY KEY AUTOINCREMENT, tag TEXT, value TEXT")
	for line := range strings.Lines(strings.ReplaceAll(schemaText, "\n ", " ")) {
		switch words := strings.Fields(line); {
		case len(words) == 0:
		case words[0] == "table":
			all = append(all, s.table(words[1], words[2:])...)
		case words[0] == "view":
			all = append(all, createView(words[1], s.query(words[2], words[3:])))
		case words[0] == "sql":
			all = append(all, createView(words[1], strings.Join(words[2:], " ")))
		}
	}
	return all
}

func createView(name, query string) string {
	return fmt.Sprintf("CREATE VIEW %q AS\n%s", name, query)
}

func (s schema) create(name, columns string) []string {
	table := "rocpd_" + name + suffix(s.guid)
	return []string{
		fmt.Sprintf("CREATE TABLE %s (\n  %s\n)", table, columns), createView("rocpd_"+name, "SELECT * FROM "+table),
	}
}

func (s schema) table(name string, words []string) []string {
	s.tables[name] = map[string]column{}
	lines := []string{"id INTEGER PRIMARY KEY", "guid TEXT DEFAULT '" + s.guid + "'"}
	for _, word := range words {
		word, preset, _ := strings.Cut(word, "=")
		word, refers, _ := strings.Cut(word, ">")
		word, kind, _ := strings.Cut(word, ":")
		s.tables[name][word] = column{kind, refers}
		line := fmt.Sprintf("%q %s", word, cmp.Or(kind, "INTEGER"))
		if kind == "JSONB" {
			preset = "'{}'"
		}
		if preset != "" {
			line += " DEFAULT " + preset
		}
		if refers != "" {
			line += " REFERENCES rocpd_" + refers + suffix(s.guid) + " (id)"
		}
		lines = append(lines, line)
	}
	return s.create(name, strings.Join(lines, ",\n  "))
}

// query returns the SELECT of a view.
func (s schema) query(table string, words []string) string {
	paths := regexp.MustCompile(`[@\w.]+`)
	var columns, inner, outer []string
	for ; len(words) > 0 && words[0] != "|"; words = words[1:] {
		name, formula, named := strings.Cut(words[0], "=")
		if !named {
			name, formula = name[strings.LastIndex(name, ".")+1:], name
		}
		aggregate, formula, found := strings.Cut(formula, ":")
		if !found {
			aggregate, formula = "", aggregate
		}
		formula = paths.ReplaceAllStringFunc(formula, func(path string) string { return s.follow(table, path, &inner, &outer) })
		if found {
			formula = aggregate + "(" + formula + ")"
		}
		columns = append(columns, fmt.Sprintf("%s AS %q", formula, name))
	}
	from := slices.Concat([]string{"FROM rocpd_" + table + " AS this"}, inner, outer)
	if len(words) > 0 {
		from = append(from, strings.Join(words[1:], " "))
	}
	return "SELECT\n  " + strings.Join(columns, ",\n  ") + "\n" + strings.Join(from, "\n")
}

// follow returns the expression for a path, and adds the joins that it needs. They match the guid too,
// since tools put the views over the tables of several processes.
func (s schema) follow(table, path string, inner, outer *[]string) string {
	alias := "this"
	join := func(joins *[]string, kind, to, as, toColumn, fromColumn string) {
		clause := fmt.Sprintf("%s rocpd_%s AS %s ON %[3]s.%s = %s.%s AND %[3]s.guid = %[5]s.guid",
			kind, to, as, toColumn, alias, fromColumn)
		if !slices.Contains(*joins, clause) {
			*joins = append(*joins, clause)
		}
		table, alias = to, as
	}
	for {
		step, rest, more := strings.Cut(path, ".")
		switch c := s.tables[table][step]; {
		case !more:
			return fmt.Sprintf("%s.%q", alias, step)
		case c.kind == "JSONB":
			return fmt.Sprintf("json_extract(%s.%s, '$.%s')", alias, step, rest)
		case step[0] == '@':
			join(inner, "JOIN", step[1:], step[1:], "event_id", "event_id")
		default:
			join(outer, "LEFT JOIN", c.refers, alias+"_"+step, "id", step)
		}
		path = rest
	}
}
