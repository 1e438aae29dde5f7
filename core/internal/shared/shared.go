// Package shared finds, for tests, the corpus that lies beside the repository.
package shared

import (
	"os"
	"path/filepath"
	"testing"
)

// root is the repository's directory. A test starts in its package's, which is below it.
var root = func() string {
	dir, _ := os.Getwd()
	for ; len(dir) > 1; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Corpus returns the files of ../shared/corpus that match a pattern. If there are none it skips the test
// or, in CI, fails it.
func Corpus(tb testing.TB, pattern string) []string {
	tb.Helper()
	pattern = filepath.Join(root, "../shared/corpus", pattern)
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
