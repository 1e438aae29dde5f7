package analysis

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/kernellabel"
)

// LabelledKernels reads the table `kernels` with the columns short_name and category, which are not stored.
func LabelledKernels(trace *arrowout.Trace, allocator memory.Allocator) array.RecordReader {
	return kernellabel.Batches(trace, allocator)
}

// ShortNames returns the short name of each of a trace's kernels, and of some others that are told apart from them.
func ShortNames(ctx context.Context, trace *arrowout.Trace, others []string) (map[string]string, error) {
	labels, rulesErr := kernellabel.New()
	own, err := kernellabel.Names(ctx, trace)
	names := slices.AppendSeq(slices.Clone(others), own)
	labels.TellApart(slices.Values(names))
	short := map[string]string{}
	for _, name := range names {
		short[name] = labels.Short(name)
	}
	return short, cmp.Or(rulesErr, err)
}
