package board

import (
	"fmt"
	"path/filepath"
	"strings"
)

const (
	// PCIRevision is a revision that libdrm's list of products does not have.
	PCIRevision = 0xff
	// pciDomain keeps the GPUs' addresses apart from those of the host's devices.
	pciDomain = 0xfff
	pciVendor = 0x1002

	drmMajor         = 226
	firstRenderMinor = 128
	// KFDNode is the dev_t of /dev/kfd, whose major Linux picks at boot.
	KFDNode = 511 << 8
)

// FindRenderNode returns the GPU whose render node has a dev_t, or nil.
func (b *Board) FindRenderNode(node uint32) *GPU {
	if i := node - (drmMajor<<8 | firstRenderMinor); i < uint32(len(b.GPUs)) {
		return &b.GPUs[i]
	}
	return nil
}

// VisibleVRAM returns how many bytes of a GPU's memory its PCI BAR covers.
func (b *Board) VisibleVRAM() uint64 {
	if b.PrivateVRAM {
		return 256 << 20
	}
	return VRAMBytes
}

// Each GPU is alone on a bus, behind a root port of its own.
func (g GPU) bus() int           { return g.Index + 1 }
func (g GPU) pciAddress() string { return fmt.Sprintf("%04x:%02x:00.0", pciDomain, g.bus()) }

func (g GPU) portDirectory() string {
	return fmt.Sprintf("sys/devices/pci%04x:00/%04[1]x:00:%02x.0", pciDomain, g.bus())
}

func (g GPU) directory() string { return g.portDirectory() + "/" + g.pciAddress() }

// VRAMUsedFile returns the path, under WriteFiles's root, of the GPU's mem_info_vram_used.
func (g GPU) VRAMUsedFile() string { return g.directory() + "/mem_info_vram_used" }

// addPCIDevice describes a GPU as the PCI core, DRM and amdgpu do. Its sensors are in
// gpu_metrics, which package driver writes, and it has no hwmon directory.
func (b *Board) addPCIDevice(t *tree, gpu GPU) {
	const driver = "sys/bus/pci/drivers/amdgpu"
	port, device := gpu.portDirectory(), gpu.directory()
	hex := func(digits, value int) string { return fmt.Sprintf("0x%0*x", digits, value) }
	function := func(directory string, class, vendor, id int) {
		speed := fmt.Sprintf("%d.0 GT/s PCIe", b.Target.PCIeGTs)
		t.set(directory, map[string]any{
			"class": hex(6, class), "vendor": hex(4, vendor), "device": hex(4, id),
			"subsystem_vendor": hex(4, vendor), "subsystem_device": hex(4, id),
			"revision": hex(2, PCIRevision), "numa_node": 0,
			"max_link_speed": speed, "current_link_speed": speed,
			"max_link_width": 16, "current_link_width": 16,
		})
		t.link("sys/bus/pci/devices/"+filepath.Base(directory), directory)
		t.link(directory+"/subsystem", "sys/bus/pci")
	}
	function(port, 0x060400, 0x1022, 0x1483)
	function(device, b.Target.PCIClass, pciVendor, b.Target.DeviceID)
	bus := fmt.Sprintf("pci_bus/%04x:%02x", pciDomain, gpu.bus())
	t.directory(port + "/" + bus)
	t.link("sys/class/"+bus, port+"/"+bus)
	t.link(driver+"/"+gpu.pciAddress(), device)
	t.link(device+"/driver", driver)

	t.set(device, map[string]any{
		"uevent": fmt.Sprintf("DRIVER=amdgpu\nPCI_CLASS=%X\nPCI_ID=%04X:%04X\nPCI_SLOT_NAME=%s",
			b.Target.PCIClass, pciVendor, b.Target.DeviceID, gpu.pciAddress()),
		"product_name":                      "wavetap virtual GPU",
		"unique_id":                         fmt.Sprintf("%016x", gpu.ID),
		"mem_info_vram_total":               VRAMBytes,
		"mem_info_vis_vram_total":           b.VisibleVRAM(),
		"mem_info_gtt_total":                HostMemory(),
		"power_dpm_force_performance_level": "auto",
		"fw_version/mec_fw_version":         hex(8, mecFirmware),
		"fw_version/mec2_fw_version":        hex(8, mecFirmware),
		"fw_version/sdma_fw_version":        hex(8, sdmaFirmware),
		"pp_dpm_sclk":                       fmt.Sprintf("0: %dMhz *", b.Target.MHz),
		"pp_dpm_mclk":                       fmt.Sprintf("0: %dMhz *", MemoryMHz),
	})
	if b.Target.XCCs > 1 {
		t.set(device, map[string]any{"current_compute_partition": "SPX", "current_memory_partition": "NPS1"})
	}

	for prefix, minor := range map[string]int{"card": gpu.Index, "renderD": firstRenderMinor + gpu.Index} {
		name, number := fmt.Sprint(prefix, minor), fmt.Sprintf("%d:%d", drmMajor, minor)
		directory := device + "/drm/" + name
		t.set(directory, map[string]any{
			"dev": number,
			"uevent": strings.Join([]string{
				fmt.Sprint("MAJOR=", drmMajor), fmt.Sprint("MINOR=", minor), "DEVNAME=dri/" + name,
			}, "\n"),
		})
		t.file("dev/dri/"+name, "")
		t.link(directory+"/device", device)
		t.link("sys/class/drm/"+name, directory)
		t.link("sys/dev/char/"+number, directory)
	}
}
