package vgpu_test

import (
	"strings"
	"testing"

	"wavetap/vgpu"
)

func TestParseConfig(t *testing.T) {
	for text, want := range map[string]vgpu.Config{
		"gfx90a":   {Target: "gfx90a", Count: 1},
		"gfx942:8": {Target: "gfx942", Count: 8},
	} {
		if got, err := vgpu.ParseConfig(text); got != want || err != nil {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
	for text, remedy := range map[string]string{
		"":           "gfx90a or gfx942",
		"gfx1100":    "gfx90a or gfx942",
		"gfx\n90a":   "gfx90a or gfx942",
		":2":         "gfx90a or gfx942",
		"gfx90a:":    "1..8",
		"gfx90a:0":   "1..8",
		"gfx90a:9":   "1..8",
		"gfx90a:two": "1..8",
		"gfx90a:1:2": "1..8",
	} {
		_, err := vgpu.ParseConfig(text)
		if err == nil || !strings.HasSuffix(err.Error(), remedy) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gave %v, want one line that ends in %q", text, err, remedy)
		}
	}
}
