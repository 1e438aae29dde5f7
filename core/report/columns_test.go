package report

import (
	"strings"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

func TestAValueTakesTheUnitOfItsRow(t *testing.T) {
	type row struct {
		Name  string      `col:"name"`
		Value maybe.Float `col:"value" unit:"row"`
		Unit  string      `col:"unit"`
		Short string      `col:"short_name"`
	}
	rows := scan.Record([]row{{"void f<a>(int)", arrowout.Some(2e12), "FLOP/s", "f<a>"}, {"g()", maybe.Float{}, "cycles", "g"}})
	plain, markup := Displayed(analysis.Answer{Rows: rows, Notes: []string{"<b>"}})
	if want := "         value  name\n  2.00 TFLOP/s  f<a>\n             -  g\n\nNote: <b>"; plain != want {
		t.Errorf("got\n%s", plain)
	}
	if !strings.Contains(markup, `title="void f&lt;a&gt;(int)">f&lt;a&gt;</td><td class="number">2.00 TFLOP/s<`) || strings.Contains(markup, "<b>") {
		t.Errorf("got %s", markup)
	}
}
