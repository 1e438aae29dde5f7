package symbol

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func TestDemangledNamesAreBounded(t *testing.T) {
	name := "_Z1f1AIiiE" // f(A<int, int>, ...), where each further type holds the one before twice.
	for i := range int64(22) {
		name += fmt.Sprintf("S_IS%s_S%[1]s_E", strings.ToUpper(strconv.FormatInt(i, 36)))
	}
	if got := Demangled(name); !strings.HasPrefix(got, "f(A<int, int>, A<A<int, int>") || len(got) > 1<<20 {
		t.Errorf("got %.60q, of %d bytes", got, len(got))
	}
}
