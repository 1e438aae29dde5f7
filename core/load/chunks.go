package load

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"wavetap/arrowout"
	"wavetap/core/sqtt"
)

// Decoded returns the trace with the tables that its chunks decode to, or the trace itself if it has
// none. The rows go into scratch, as in Open.
func Decoded(ctx context.Context, trace *arrowout.Trace, scratch string) (*arrowout.Trace, error) {
	if !trace.Has(arrowout.TableOf[arrowout.Chunk]()) {
		return trace, nil
	}
	var decoded *arrowout.Trace
	recordings, err := sqtt.Recordings(ctx, trace)
	if err == nil {
		decoded, err = DecodeTemporary(ctx, recordings, filepath.Join(scratch, "decoded.wavetap"))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot decode the thread traces of %s: %w", trace.Name, explainSpace(err))
	}
	return trace.WithDecoded(decoded), nil
}

func explainSpace(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w; set TMPDIR to a directory with more room", err)
	}
	return err
}
