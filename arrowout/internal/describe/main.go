// Command describe writes the column reference and the Python properties of the tables. go generate
// runs it in package arrowout, whose comments it reads.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
)

const generated = "Code generated from arrowout by `go generate`. DO NOT EDIT."

// derived has the columns that Python's tables gain when they are read.
var derived = map[string][]struct{ name, meaning string }{"kernels": {
	{"short_name", "A name for people, which no other kernel of the trace has. It is not stored."},
	{"category", "The kind of work, such as GEMM or communication. It is not stored."},
}}

func main() {
	docs, err := readComments()
	if err != nil {
		log.Fatal(err)
	}
	for path, text := range map[string]string{
		"../docs/columns.md":                markdown(docs),
		"../pybind/wavetap/_read/tables.py": python(docs),
	} {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			log.Fatal(err)
		}
	}
}

// comments holds the comment of each type, and of each field as "Type.Field".
type comments map[string]string

func readComments() (comments, error) {
	docs, owner := comments{}, ""
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			switch n := node.(type) {
			case *ast.GenDecl:
				if n.Tok == token.TYPE {
					owner = n.Specs[0].(*ast.TypeSpec).Name.Name
					docs[owner] = oneLine(n.Doc.Text())
				}
			case *ast.Field:
				if n.Tag != nil { // Only columns have tags.
					docs[owner+"."+n.Names[0].Name] = oneLine(n.Doc.Text() + n.Comment.Text())
				}
			}
		}
	}
	return docs, nil
}

// row turns "Kernel is one dispatch." into "A row is one dispatch."
func (docs comments) row(t *arrowout.Table) string {
	return "A row" + strings.TrimPrefix(docs[t.Row.Name()], t.Row.Name())
}

func (docs comments) column(t *arrowout.Table, i int) string {
	return docs[t.Row.Name()+"."+t.Row.Field(i).Name]
}

func typeName(t arrow.DataType) string {
	switch t := t.(type) {
	case *arrow.MapType:
		return "map of string to string"
	case *arrow.ListType:
		return "list of " + typeName(t.Elem())
	case *arrow.DictionaryType:
		return "name"
	case *arrow.StringType:
		return "string"
	}
	return t.String()
}

func markdown(docs comments) string {
	var b strings.Builder
	fmt.Fprintf(&b, `<!-- %s -->
# Tables and columns

Times are nanoseconds on `+"`CLOCK_BOOTTIME`"+`, unless they say cycles. A *name* is a dictionary-encoded string. Only a type
with **?** can be null, which means that the value is not known; one with **†** only in an
[imported](import.md) trace. The columns in bold are a table's
unique key. Ids belong to their process, so join on `+"`process`"+` too. Rows are in no promised order.
`, generated)
	for _, t := range arrowout.Tables {
		fmt.Fprintf(&b, "\n## %s\n\n%s\n\n| Column | Type | Meaning |\n|---|---|---|\n", t.Name, docs.row(t))
		for i, c := range t.Columns {
			name, kind, meaning := "`"+c.Name+"`", typeName(t.Schema.Field(i).Type), docs.column(t, i)
			if c.Key {
				name = "**" + name + "**"
			}
			if c.Optional {
				kind += "†"
			} else if t.Schema.Field(i).Nullable {
				kind += "?"
			}
			if c.Ref != "" && c.Name != "process" {
				meaning += fmt.Sprintf(" Key of [%s](#%[1]s).", c.Ref)
			}
			fmt.Fprintf(&b, "| %s | %s | %s |\n", name, kind, meaning)
		}
		for _, c := range derived[t.Name] {
			fmt.Fprintf(&b, "| `%s` | name? | %s |\n", c.name, c.meaning)
		}
	}
	return b.String()
}

func python(docs comments) string {
	names := func(traits arrowout.Traits) string { return strings.Join(arrowout.NamesWith(traits), "\",\n    \"") }
	var b strings.Builder
	fmt.Fprintf(&b, `# %s
# ruff: noqa: E501
"""The tables of a trace."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

TABLES = (
    "%s",
)
DECODED = (
    "%s",
)


class Tables(abc.ABC):
    """One property for each table."""

    @abc.abstractmethod
    def table(self, name: str) -> pa.Table:
        """Return the table of that name."""
`, generated, names(0), names(arrowout.Decoded))
	for _, t := range arrowout.Tables {
		fmt.Fprintf(&b, "\n    @property\n    def %s(self) -> pa.Table:\n", t.Name)
		fmt.Fprintf(&b, "        \"\"\"%s\n\n        Columns:\n", docs.row(t))
		for i, c := range t.Columns {
			fmt.Fprintf(&b, "            %s: %s\n", c.Name, docs.column(t, i))
		}
		for _, c := range derived[t.Name] {
			fmt.Fprintf(&b, "            %s: %s\n", c.name, c.meaning)
		}
		fmt.Fprintf(&b, "        \"\"\"\n        return self.table(%q)\n", t.Name)
	}
	return b.String()
}
