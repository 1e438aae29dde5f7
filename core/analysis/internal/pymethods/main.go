// Command pymethods writes a Python method for each of analysis.Questions. go generate runs it in that package.
package main

import (
	"fmt"
	"log"
	"os"
	"reflect"
	"slices"
	"strings"

	"wavetap/core/analysis"
)

const head = `# Code generated from core/analysis/questions.go by ´go generate´. DO NOT EDIT.
"""The questions that a trace answers."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING

from wavetap._read.query import Offset, Processes, query

if TYPE_CHECKING:
    import pyarrow as pa


class Questions(abc.ABC):
    """The analyses of a ´Trace´. Each returns a ´pyarrow.Table´, with times in nanoseconds.

    What cannot be known is null. The schema's metadata has ´emulated´, and ´notes´ on what the answer
    lacks. The options mean the same wherever they are taken:

    - ´pattern´: only the names in which this regular expression is found.
    - ´range´: only what was launched in the marker ranges in whose names this one is found.
    - ´any_thread´: a pushed range holds the launches of all its process's threads, not only its own.
    - ´start´, ´end´: only what starts in this window. Each is seconds from the first event, or a time
      such as "250ms".
    - ´processes´: only these keys of ´trace.processes´. By default, all of the first pass.
    """

    @abc.abstractmethod
    def _ask(self, method: str, options: object) -> pa.Table: ...
`

const method = `
    def %[1]s(
        self,%[2]s
    ) -> pa.Table:
        """%[3]s

        Columns:%[4]s
        """
        options = query(%[5]s
        )
        return self._ask(%[1]q, options)
`

var positional = []string{"pattern", "limit", "by"}

// declaration returns the type and default of a parameter.
func declaration(q analysis.Question, name string) string {
	switch {
	case name == "limit":
		return fmt.Sprint("int | None = ", q.Limit)
	case name == "by" && q.Choices != nil:
		return fmt.Sprintf("str = %q", q.Choices[0])
	}
	for _, a := range analysis.Arguments() {
		if a.Name == name {
			return map[reflect.Kind]string{
				reflect.String: "str | None = None", reflect.Bool: "bool = False", reflect.Int: "int | None = None",
				reflect.Slice: "Processes = None", reflect.Struct: "Offset = None",
			}[a.Type.Kind()]
		}
	}
	panic(q.Method + " takes " + name + ", which Query lacks")
}

func main() {
	const indent = "\n        "
	units := map[string]string{"fraction": " (a fraction)", "bytes/s": " (bytes a second)"}
	out := strings.ReplaceAll(head, "´", "`") // A raw string cannot hold a backquote.
	for _, q := range analysis.Questions {
		var parameters, arguments, columns string
		for _, name := range slices.Concat(q.Arguments, analysis.Everywhere) {
			if !slices.Contains(positional, name) && !strings.Contains(parameters, "*") {
				parameters += indent + "*,"
			}
			parameters += indent + name + ": " + declaration(q, name) + ","
			arguments += indent + "    " + name + "=" + name + ","
		}
		for _, field := range q.Schema().Fields() {
			unit, _ := field.Metadata.GetValue("unit")
			columns += indent + "    " + field.Name + units[unit]
		}
		out += fmt.Sprintf(method, q.Method, parameters, strings.NewReplacer("\n\n", "\n"+indent, "\n", indent).Replace(q.Doc), columns, arguments)
	}
	if err := os.WriteFile("../../pybind/wavetap/_read/questions.py", []byte(out), 0o666); err != nil {
		log.Fatal(err)
	}
}
