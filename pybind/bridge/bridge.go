// Package bridge is what gopy binds. The Python package hides it: gopy's objects are not safe to copy,
// its errors are all RuntimeError, and its strings cannot hold every path.
//
// So paths arrive in hexadecimal; an error's text is its kind, a colon and its message; and whatever
// reads a file recovers, since a panic would end the interpreter. Python calls without the GIL.
package bridge

import (
	"encoding/hex"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	_ "wavetap/core/agent/entry" // So that a process which traces itself holds one Go runtime.
	"wavetap/core/analysis"
)

// kinds names the Python exception for each cause.
var kinds = map[error]string{
	arrowout.ErrNotTrace:    "NotATraceError",
	arrowout.ErrNewerFormat: "NewerFormatError",
	arrowout.ErrInvariant:   "CheckError",
	analysis.ErrQuery:       "UsageError",
}

// guarded runs f, and turns its error or panic into an error for Python.
func guarded[T any](f func() (T, error)) (result T, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("wavetap failed (%v); please report this", cause)
		}
		if err == nil {
			return
		}
		name := "Error"
		for cause, kind := range kinds {
			if errors.Is(err, cause) {
				name = kind
			}
		}
		err = errors.New(name + ":" + pythonText(err.Error()))
	}()
	return f()
}

// pythonText makes text fit gopy's strings: UTF-8, ended by a NUL.
func pythonText(s string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\uFFFD"), "\uFFFD")
}

func lines(list []string) string { return pythonText(strings.Join(list, "\n")) }

func decodePath(encoded string) string {
	path, _ := hex.DecodeString(encoded) // What is not hexadecimal names no trace.
	return string(path)
}

// export fills the ArrowArrayStream at address with the batches of the table of that name.
func export(batches func(*arrowout.Table) array.RecordReader, name string, address int64) error {
	_, err := guarded(func() (any, error) {
		table, err := arrowout.TableNamed(name)
		if err == nil {
			arrowout.ExportStream(batches(table), uintptr(address))
		}
		return nil, err
	})
	return err
}
