package access

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAnAdapterCountsOnlyWhileItIsOpen(t *testing.T) {
	prefix := filepath.Join(t.TempDir(), "uverbs")
	file, err := os.Create(prefix + "0")
	if err != nil {
		t.Fatal(err)
	}
	whileOpen := hasOpen([]string{prefix})
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
	if afterwards := hasOpen([]string{prefix}); !whileOpen || afterwards {
		t.Errorf("it counts as open: %v while it is, and %v afterwards", whileOpen, afterwards)
	}
}
