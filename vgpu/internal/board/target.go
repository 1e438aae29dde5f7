// Package board describes the virtual hardware: which GPUs there are, their
// clocks, and the topology that the driver publishes in sysfs.
package board

// Target is a kind of GPU.
type Target struct {
	Name     string
	Version  int // gfx_target_version
	DeviceID int // the PCI device, by which older runtimes know the ISA

	XCCs, ShaderEngines, ComputeUnits int // in the whole GPU
	XGMIEngines                       int // SDMA engines that serve peers
	MHz, L1KiB, L2KiB                 int
}

// Targets have the shape of an MI210 and of an MI300X.
var Targets = []Target{
	{
		Name: "gfx90a", Version: 90010, DeviceID: 0x740f,
		XCCs: 1, ShaderEngines: 8, ComputeUnits: 104, XGMIEngines: 3,
		MHz: 1700, L1KiB: 16, L2KiB: 8192,
	},
	{
		Name: "gfx942", Version: 90402, DeviceID: 0x74a1,
		XCCs: 8, ShaderEngines: 32, ComputeUnits: 304, XGMIEngines: 14,
		MHz: 2100, L1KiB: 32, L2KiB: 4096,
	},
}

// What all targets share.
const (
	SIMDsPerCU = 4
	WaveLanes  = 64
	// VRAMBytes is less than the real cards have, because the host's memory
	// backs whatever a program touches.
	VRAMBytes = 16 << 30

	// The 4 GiB ranges of flat addresses that reach LDS and private memory, as
	// MAKE_LDS_APP_BASE_V9 and MAKE_SCRATCH_APP_BASE_V9 in KFD.
	LDSAperture     = 1 << 48
	ScratchAperture = 2 << 48
)
