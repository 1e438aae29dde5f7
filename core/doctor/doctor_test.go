package doctor

import (
	"strings"
	"testing"
	"text/tabwriter"
)

func TestEveryNoteOfTheTrialIsPrinted(t *testing.T) {
	var text strings.Builder
	r := report{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	features(r, trial{notes: append(make([]string, 0, 4), "one", "one", "two"), problem: "it failed"}, library{})
	if err := r.Flush(); err != nil || !strings.HasSuffix(text.String(), "Note: one\n\nNote: two\n") {
		t.Errorf("it printed (%v):\n%s", err, &text)
	}
}
