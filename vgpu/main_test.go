package vgpu_test

import (
	"testing"

	"wavetap/vgpu/internal/vgputest"
)

func TestMain(m *testing.M) { vgputest.Main(m) }
