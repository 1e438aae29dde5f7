// Package pmc works out, before a command starts, how this machine's GPUs can collect the counters that the user asks
// for, and in how many passes. It is no part of the Go API.
package pmc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"wavetap/core/counters/counter"
	"wavetap/core/internal/amd/aqlprofile"
	"wavetap/core/internal/amd/topology"
	"wavetap/core/internal/protocol/order"
)

// Machine is the GPUs of this machine, and what is known of their counters.
type Machine struct {
	DefinedIn string // The installation's file of definitions; empty for the built-in ones.

	definitions *counter.Definitions
	root        string // The directory of the virtual GPU, if there is one.
	gpus        []topology.Node
	library     *aqlprofile.Library
	noLibrary   error
	models      map[int]aqlprofile.Model // By GPU index.
	registered  map[aqlprofile.Model]*aqlprofile.GPU
}

// Open examines the machine. A lack of GPUs or of aqlprofile is an error only once counters are planned.
// The command is the one to be profiled, if any: its Python may bring a ROCm, and its environment a virtual GPU.
func Open(s Sources, env []string, command ...string) (m *Machine, err error) {
	s.virtualGPU = topology.VirtualGPU(env)
	m = &Machine{root: s.virtualGPU, models: map[int]aqlprofile.Model{}, registered: map[aqlprofile.Model]*aqlprofile.GPU{}}
	m.gpus = slices.DeleteFunc(topology.Read(s.virtualGPU), func(n topology.Node) bool { return !n.IsGPU() })
	if _, err := os.Stat(s.ROCm); s.ROCm != "" && err != nil {
		return nil, fmt.Errorf("--rocm-root: %w; give the directory that holds ROCm's lib and share", err)
	}
	m.library, m.noLibrary = openLibrary(s, command)
	m.definitions = counter.Builtin()
	m.DefinedIn = m.findDefinitions(s)
	directory := os.Getenv(definitionsVariable)
	if directory != "" && (m.DefinedIn == "" || filepath.Dir(m.DefinedIn) != filepath.Clean(directory)) {
		return nil, fmt.Errorf("%s is %s, which holds no counter_defs.yaml; give that file's directory, or unset it", definitionsVariable, directory)
	}
	if m.DefinedIn != "" {
		installed, err := counter.Load(m.DefinedIn)
		if err != nil {
			return nil, err
		}
		m.definitions = m.definitions.WithInstalled(installed)
	}
	if s.Extra != "" {
		extra, err := counter.Load(s.Extra)
		if err != nil {
			return nil, err
		}
		m.definitions = m.definitions.With(extra)
	}
	return m, nil
}

// Library returns the path of the aqlprofile in use, if any.
func (m *Machine) Library() string {
	if m.library == nil {
		return ""
	}
	return m.library.Path
}

// AQLProfile returns the library, or why there is none.
func (m *Machine) AQLProfile() (*aqlprofile.Library, error) { return m.library, m.noLibrary }

// OrderedLibrary tells the agent which aqlprofile to load. The machine must have one.
func (m *Machine) OrderedLibrary() order.Library {
	return order.Library{Path: m.library.Path, Chosen: os.Getenv(libraryVariable) != ""}
}

// Chosen returns the GPUs with those indexes, or with none all of them.
func (m *Machine) Chosen(indexes []uint) (gpus []topology.Node, warnings []string, _ error) {
	if len(m.gpus) == 0 {
		return nil, nil, MachineError{m.noGPU()}
	}
	for _, index := range indexes {
		if index >= uint(len(m.gpus)) {
			warnings = append(warnings, fmt.Sprintf("no GPU has index %d, so nothing is collected there", index))
		}
	}
	for _, gpu := range m.gpus {
		if len(indexes) == 0 || slices.Contains(indexes, uint(gpu.GPUIndex())) {
			gpus = append(gpus, gpu)
		}
	}
	return gpus, warnings, nil
}

// MachineError says that the machine, and not what the user asked for, is at fault.
type MachineError struct{ Cause error }

func (e MachineError) Error() string { return e.Cause.Error() }

// modelOf returns what aqlprofile must know of a GPU. If that fails, the rest of the model is still there.
func (m *Machine) modelOf(n topology.Node) (model aqlprofile.Model, err error) {
	number := func(name string) uint32 { return uint32(n.Properties[name]) }
	if model, known := m.models[n.GPUIndex()]; known {
		return model, nil
	}
	model = aqlprofile.Model{
		Target: n.Target(), XCCs: number("num_xcc"), ShaderEngines: number("num_shader_banks"),
		ComputeUnits: number("cu_count"), ArraysPerEngine: number("simd_arrays_per_engine"),
	}
	if number("gfx_target_version")/10000 == 11 {
		if model.Working, err = n.ComputeUnits(m.root); err != nil {
			return model, fmt.Errorf("the driver does not say which compute units work: %w; see `wavetap doctor`", err)
		}
	}
	m.models[n.GPUIndex()] = model
	return model, nil
}

// block returns the block of a GPU that counts an event.
func (m *Machine) block(n topology.Node, e counter.Event) (*aqlprofile.Block, error) {
	if m.library == nil {
		return nil, m.noLibrary
	}
	model, err := m.modelOf(n)
	if err != nil {
		return nil, err
	}
	if m.registered[model] == nil {
		at := aqlprofile.Address{Domain: uint32(n.Properties["domain"]), Location: uint32(n.Properties["location_id"])}
		if m.registered[model], err = m.library.Register(model, at); err != nil {
			return nil, err
		}
	}
	return m.registered[model].Block(e)
}

// PowerProblem says why a GPU would count nothing, and how to mend that. gfx11 and later turn off
// their counters' clocks unless the driver holds them in one of its profiling states.
func (m *Machine) PowerProblem(n topology.Node) error {
	file := fmt.Sprintf("/sys/class/drm/renderD%d/device/power_dpm_force_performance_level", n.Properties["drm_render_minor"])
	level, err := os.ReadFile(m.root + file)
	if n.Properties["gfx_target_version"] < 110000 || err != nil || strings.HasPrefix(string(level), "profile_") {
		return nil
	}
	return fmt.Errorf("GPU %d (%s) counts only in a stable power state, and is in %q; run "+
		"`sudo amd-smi set -g %[5]s -l stable_std` or `echo profile_standard | sudo tee %[4]s`, and set it back to auto afterwards",
		n.GPUIndex(), n.Target(), strings.TrimSpace(string(level)), file, n.Address())
}

func (m *Machine) noGPU() error {
	return fmt.Errorf("%s; add --vgpu gfx90a to use the virtual GPU", topology.NoGPU(m.root))
}
