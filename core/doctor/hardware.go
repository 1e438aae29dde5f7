package doctor

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// hardware is what the kernel driver shows of the machine's AMD GPUs.
type hardware struct {
	targets []string
	devices []string // The files that a program must open.
}

// readHardware reads the driver's files under root, which is "/" outside tests.
func readHardware(root string) (h hardware) {
	nodes, _ := filepath.Glob(filepath.Join(root, "sys/devices/virtual/kfd/kfd/topology/nodes/*/properties"))
	for _, node := range nodes {
		text, _ := os.ReadFile(node) // A GPU that is hidden from this container cannot be read.
		properties := map[string]int{}
		for line := range strings.Lines(string(text)) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			properties[name], _ = strconv.Atoi(value)
		}
		if v := properties["gfx_target_version"]; v != 0 {
			h.targets = append(h.targets, fmt.Sprintf("gfx%d%x%x", v/10000, v/100%100, v%100))
			h.devices = append(h.devices, filepath.Join(root, fmt.Sprint("dev/dri/renderD", properties["drm_render_minor"])))
		}
	}
	if h.targets != nil {
		h.devices = append(h.devices, filepath.Join(root, "dev/kfd"))
	}
	return h
}

// accessProblem says why this user cannot use the GPUs and what to do, or nothing if they can.
func (h hardware) accessProblem() string {
	for _, device := range h.devices {
		var info unix.Stat_t
		if unix.Stat(device, &info) != nil {
			return device + " is missing; in a container, pass --device /dev/kfd --device /dev/dri"
		}
		if unix.Access(device, unix.R_OK|unix.W_OK) != nil {
			group := strconv.Itoa(int(info.Gid))
			if g, err := user.LookupGroupId(group); err == nil {
				group = g.Name
			}
			return fmt.Sprintf("you may not open %s; run `sudo usermod -aG %s $USER` and log in again", device, group)
		}
	}
	return ""
}
