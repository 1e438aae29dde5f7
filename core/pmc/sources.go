package pmc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"wavetap/core/internal/aqlprofile"
)

const (
	libraryVariable     = "WAVETAP_AQLPROFILE"
	definitionsVariable = "ROCPROFILER_METRICS_PATH" // As in rocprofiler-sdk.
	usualROCm           = "/opt/rocm"
)

// Sources says where a Machine is described.
type Sources struct {
	VirtualGPU string // The directory of the virtual GPU that stands for the machine, if any.
	ROCm       string // The installation to use; by default ROCM_PATH, and then the usual places.
	Extra      string // A file of further definitions.
}

func openLibrary(s Sources) (*aqlprofile.Library, error) {
	if path := os.Getenv(libraryVariable); path != "" {
		if absolute, err := filepath.Abs(path); err == nil && strings.Contains(path, "/") {
			path = absolute // The program may change its directory.
		}
		library, err := aqlprofile.Open(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; give the path of %s, or unset it", libraryVariable, err, aqlprofile.File)
		}
		return library, nil
	}
	directories := []string{"", filepath.Join(usualROCm, "lib")} // "" is the loader's own search.
	if s.ROCm != "" {
		directories = slices.Insert(directories, 0, filepath.Join(s.ROCm, "lib"))
	}
	if s.VirtualGPU != "" {
		directories = append(directories, s.VirtualGPU)
	}
	for _, directory := range directories {
		for _, name := range []string{aqlprofile.File + ".1", aqlprofile.File} {
			if library, err := aqlprofile.Open(filepath.Join(directory, name)); err == nil {
				return library, nil
			}
		}
	}
	return nil, fmt.Errorf("counters and thread traces need %s of ROCm 6.2 or later, which was not found; "+
		"install AMD's package hsa-amd-aqlprofile, or give its path in %s", aqlprofile.File, libraryVariable)
}

func (m *Machine) findDefinitions(s Sources) string {
	roots := []string{s.ROCm, usualROCm}
	if m.library != nil {
		roots = slices.Insert(roots, 1, filepath.Dir(filepath.Dir(m.library.Path)))
	}
	directories := []string{os.Getenv(definitionsVariable)}
	for _, root := range slices.DeleteFunc(roots, func(root string) bool { return root == "" }) {
		directories = append(directories, filepath.Join(root, "share/rocprofiler-sdk"))
	}
	for _, directory := range directories {
		for _, name := range []string{"counter_defs.yaml", "config.yaml"} { // Later releases use the second.
			if _, err := os.Stat(filepath.Join(directory, name)); err == nil && directory != "" {
				return filepath.Join(directory, name)
			}
		}
	}
	return ""
}
