// Package aqlprofile binds AMD's library that writes the packets which program a GPU's counters. It
// uses the interface of aql_profile_v2.h, which ROCm has from 6.2 on, and which needs no HSA runtime.
package aqlprofile

import (
	"fmt"
	"sync"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// File is the library's name, less its version.
const File = "libhsa-amd-aqlprofile64.so"

// Library is a loaded aqlprofile. It is never unloaded.
type Library struct {
	Path string

	registerAgent, info, validate, coordinates, create, iterate, remove uintptr
}

// Open loads the library at path, which may be a bare name for the loader to find.
func Open(path string) (*Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	l := &Library{}
	for name, function := range map[string]*uintptr{
		"register_agent": &l.registerAgent, "get_pmc_info": &l.info, "validate_pmc_event": &l.validate,
		"iterate_event_coord": &l.coordinates, "pmc_create_packets": &l.create,
		"pmc_iterate_data": &l.iterate, "pmc_delete_packets": &l.remove,
	} {
		if *function, err = purego.Dlsym(handle, "aqlprofile_"+name); err != nil {
			return nil, fmt.Errorf("%s is not the aqlprofile of ROCm 6.2 or later", path)
		}
	}
	l.Path = FileOf(l.create)
	return l, nil
}

// succeeds calls a function that returns hsa_status_t.
//
//go:uintptrescapes
func succeeds(function uintptr, args ...uintptr) bool {
	status, _, _ := purego.SyscallN(function, args...)
	return uint32(status) == 0
}

// dlInfo is Dl_info.
type dlInfo struct {
	file *byte
	_    [3]uintptr
}

var dladdr = sync.OnceValue(func() (f func(uintptr, *dlInfo) int32) {
	purego.RegisterLibFunc(&f, purego.RTLD_DEFAULT, "dladdr")
	return f
})

// FileOf returns the path of the loaded library that holds a function.
func FileOf(function uintptr) string {
	var info dlInfo
	dladdr()(function, &info)
	return unix.BytePtrToString(info.file)
}
