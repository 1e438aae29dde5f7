// Package shared finds, for tests, the corpus that lies beside the repository.
package shared

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Corpus returns the files of ../shared/corpus that match a pattern. If there are none it skips the test
// or, in CI, fails it.
func Corpus(tb testing.TB, pattern string) []string {
	tb.Helper()
	_, source, _, _ := runtime.Caller(0)
	pattern = filepath.Join(source, "../../../../../shared/corpus", pattern)
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		stop := tb.Skip
		if os.Getenv("CI") != "" {
			stop = tb.Fatal
		}
		stop("the corpus has nothing at " + pattern)
	}
	return paths
}
