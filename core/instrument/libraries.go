package instrument

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	// underProbes matches the libraries that run inside a probe, or that unwind through one.
	underProbes = regexp.MustCompile(`^(ld-linux.*|lib(c|dl|rt|pthread|gcc_s|unwind|(a|hwa|l|t|ub)san|clang_rt.*|wavetap-.*))\.so`)
	// runtimes matches those of languages and of ROCm, wherever they are installed.
	runtimes = regexp.MustCompile(`^lib(m|mvec|stdc\+\+|c\+\+(abi)?|atomic|gfortran|quadmath|g?omp.*|iomp5|python3.*|` +
		`z|zstd|elf|numa|tinfo|drm.*|LLVM.*|clang.*|amdhip64|hiprtc.*|hsa.*|amd_comgr|rocprof.*|roctracer64|roctx64|` +
		`rocm.*|amd_smi)\.so`)
	systemDirectory = regexp.MustCompile(`^(/usr)?/lib(64)?/`)
	// The loader lists "NAME => PATH (ADDRESS)", or only the path if that is how the library was named.
	listedLibrary = regexp.MustCompile(`(?m)^\t(?:.* => )?(.*/.*) \(0x[0-9a-f]+\)$`)
)

// Linked is what became of the libraries that an executable is linked to.
type Linked struct {
	Modules []*Module
	LeftOut []string // The paths of the system's and runtimes' that no pattern asked for.
	Failed  []error
}

// LoadLibraries loads those that an executable starts with in this environment. Unless their functions
// are to be listed, it passes over those of which it can quickly tell that none is wanted.
func (m *Module) LoadLibraries(listed bool) (linked Linked) {
	if m.options.None {
		return linked
	}
	paths, err := m.listLibraries()
	if err != nil {
		return Linked{Failed: []error{err}}
	}
	for _, path := range paths {
		name, patterns := filepath.Base(path), m.options.Modules
		asked := patterns.Include.match(name) || patterns.Restrict.match(name)
		if underProbes.MatchString(name) || !asked && (runtimes.MatchString(name) || systemDirectory.MatchString(filepath.Clean(path))) {
			linked.LeftOut = append(linked.LeftOut, path)
		} else if !listed && m.options.wantsNothingOf(path) {
			continue
		} else if library, err := Load(path, m.options); err == nil {
			linked.Modules = append(linked.Modules, library)
		} else if !errors.Is(err, errInstrumented) { // Its own probes will work.
			linked.Failed = append(linked.Failed, err)
		}
	}
	return linked
}

// listLibraries asks the executable's own loader, which runs none of the program's code for that.
func (m *Module) listLibraries() (paths []string, _ error) {
	target, err := filepath.EvalSymlinks(m.Path) // $ORIGIN is the real file's directory.
	if err == nil {
		target, err = filepath.Abs(target)
	}
	if err != nil {
		return nil, err
	}
	listing, err := exec.Command(m.file.Interpreter(), "--list", target).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("cannot list the libraries of %s, so none gets probes: %w: %s", m.Path, err, strings.TrimSpace(string(listing)))
	}
	for _, match := range listedLibrary.FindAllStringSubmatch(string(listing), -1) {
		paths = append(paths, match[1])
	}
	return paths, nil
}
