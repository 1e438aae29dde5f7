package vgpu

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// The launcher and the device talk in JSON over the device's stdin and stdout.
// The launcher sends an order and the device answers it. Anything further on
// stdin, or its end, releases the device, which answers once more.
type (
	order struct {
		Config  Config
		TempDir string
		StandIn string // the path of the stand-in for aqlprofile
	}
	answer struct{ Directory, Error string }
)

// Device is a running virtual device.
type Device struct {
	directory, shim string
	close           func() error
}

// Start launches a device and returns when it is ready. libdir holds
// wavetap-vgpu, libwavetap-vgpu.so and libwavetap-aqlprofile.so.
//
// The device is a child process in a session of its own. It ends when the
// caller has closed it or died, and no process that opened it is left.
func Start(c Config, libdir string) (*Device, error) {
	if _, err := c.board(); err != nil {
		return nil, err
	}
	d, err := start(c, libdir)
	if err != nil {
		return nil, fmt.Errorf("cannot start the virtual GPU: %w", err)
	}
	return d, nil
}

func start(c Config, libdir string) (*Device, error) {
	libdir, err := filepath.Abs(libdir)
	if err != nil {
		return nil, err
	}
	shim := filepath.Join(libdir, "libwavetap-vgpu.so")
	if strings.ContainsAny(shim, " :") {
		return nil, fmt.Errorf("LD_PRELOAD cannot name %q: use a path with no blank or colon", shim)
	}
	standIn := filepath.Join(libdir, "libwavetap-aqlprofile.so")
	for _, library := range []string{shim, standIn} {
		if _, err := os.Stat(library); err != nil {
			return nil, err
		}
	}

	cmd := exec.Command(filepath.Join(libdir, "wavetap-vgpu"))
	cmd.Env = []string{} // nothing is to be preloaded into the device
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	orders, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}

	var a answer
	answers := json.NewDecoder(stdout)
	err = json.NewEncoder(orders).Encode(order{c, os.TempDir(), standIn})
	if err == nil {
		err = answers.Decode(&a)
	}
	if a.Error != "" {
		err = errors.New(a.Error)
	}
	if err != nil {
		orders.Close()
		_ = cmd.Wait()
		return nil, err
	}
	return &Device{a.Directory, shim, sync.OnceValue(func() error {
		return release(cmd, orders, answers, a.Directory)
	})}, nil
}

func release(cmd *exec.Cmd, orders io.Writer, answers *json.Decoder, directory string) error {
	// Closing the pipe would not do: a forked child of the caller may have it too.
	_, _ = io.WriteString(orders, "null\n")
	if err := answers.Decode(new(answer)); err != nil {
		_ = cmd.Wait()
		_ = os.RemoveAll(directory)
		return fmt.Errorf("the virtual GPU ended early (%v)", cmd.ProcessState)
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

// Environ returns env with what a program needs to use the device. WAVETAP_VGPU
// names the device's directory.
func (d *Device) Environ(env []string) []string {
	var result []string
	preload := d.shim
	for _, entry := range env {
		switch name, value, _ := strings.Cut(entry, "="); name {
		case "LD_PRELOAD":
			preload = strings.TrimPrefix(value+":"+d.shim, ":")
		case "WAVETAP_VGPU", "HSA_USERPTR_FOR_PAGED_MEM":
		default:
			result = append(result, entry)
		}
	}
	// The last has the runtime take its signals and queues from the driver, so
	// that they are in memory that the device can share.
	return append(result,
		"LD_PRELOAD="+preload, "WAVETAP_VGPU="+d.directory, "HSA_USERPTR_FOR_PAGED_MEM=0")
}

// Close lets the device end. If no process still uses it, its directory is gone
// when Close returns; otherwise Close does not wait.
func (d *Device) Close() error { return d.close() }
