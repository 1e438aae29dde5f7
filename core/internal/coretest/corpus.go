// Package coretest is what the tests of core share: the corpus in ../shared, and a clock for benchmarks.
package coretest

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
	if os.Getenv("WAVETAP_TEST_NO_CORPUS") != "" {
		tb.Skip("needs the corpus")
	}
	pattern = filepath.Join(root, "../shared/corpus", pattern)
	paths, _ := filepath.Glob(pattern)
	Require(tb, len(paths) > 0, "the corpus has nothing at "+pattern)
	return paths
}

// Require skips a test for a reason, or fails it in CI, where everything should be there.
func Require(tb testing.TB, present bool, reason string) {
	tb.Helper()
	if !present && os.Getenv("CI") != "" {
		tb.Fatal(reason)
	} else if !present {
		tb.Skip(reason)
	}
}
