package bridge

import (
	"bytes"
	"context"
	"os"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory/mallocator"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/report"
)

// Setenv changes a variable in Go's copy of the environment, which was made when Go was loaded.
func Setenv(name string, value []byte) bool {
	return os.Getenv(name) == string(value) || os.Setenv(name, string(value)) == nil
}

// ShortNames gives the name and then the short name of each kernel, and of some others.
func (t *Trace) ShortNames(others [][]byte) *Job {
	return start(func(ctx context.Context) (pairs []string, _ error) {
		all, err := analysis.ShortNames(ctx, t.trace, convert[string](others))
		for name, short := range all {
			pairs = append(pairs, name, short)
		}
		return pairs, err
	})
}

// batches reads a table as Python has it. The columns that are added lie outside Go's heap, since C keeps them.
func (t *Trace) batches(table *arrowout.Table) array.RecordReader {
	if table.Name == "kernels" {
		return analysis.LabelledKernels(t.trace, mallocator.NewMallocator())
	}
	return t.withDecoded().Batches(table)
}

// Display gives the text and the HTML of the first rows of an answer, which are an IPC stream of one batch.
func Display(head []byte, omitted int) *Job {
	return start(func(context.Context) ([]string, error) {
		r, err := ipc.NewReader(bytes.NewReader(head))
		if err != nil {
			return nil, err
		}
		defer r.Release()
		rows, err := r.Read()
		if err != nil {
			return nil, err
		}
		emulated, _ := r.Schema().Metadata().GetValue("emulated")
		notes, _ := r.Schema().Metadata().GetValue("notes")
		plain, markup := report.Displayed(analysis.Answer{
			Rows: rows, Omitted: omitted, Emulated: emulated == "true",
			Notes: strings.FieldsFunc(notes, func(r rune) bool { return r == '\n' }),
		})
		return []string{plain, markup}, nil
	})
}
