package agent

import (
	"bytes"
	"errors"
	"net/url"
	"os"
	"strconv"
	"strings"
	"unsafe"
)

const objectMemory, objectMemorySize = 5, 6 // hsa_ven_amd_loader_loaded_code_object_info_t

// A codeFile gives the bytes of a code object, which a thread trace is decoded with.
type codeFile func() ([]byte, error)

// fileInMemory is valid only while the object is being loaded. The loader maps an object that it reads
// from a file, so either kind is in memory then.
func (c *code) fileInMemory(loaded uintptr) []byte {
	base := query[uintptr](c.loader.getObjectInfo, loaded, objectMemory)
	if base == 0 {
		return nil
	}
	return unsafe.Slice(at[byte](base), query[uint64](c.loader.getObjectInfo, loaded, objectMemorySize))
}

func fileOf(content []byte) codeFile { return func() ([]byte, error) { return content, nil } }

// keepFile lets a later capture have a code object's bytes. It copies them only if they are in no file:
// those of ROCm's libraries take hundreds of megabytes. AMDGPUUsage gives the form of the URI.
func keepFile(uri string, content []byte) codeFile {
	place, extent, _ := strings.Cut(uri, "#")
	escaped, inFile := strings.CutPrefix(place, "file://")
	path, _ := url.PathUnescape(escaped)
	then, err := os.Stat(path)
	if !inFile || err != nil || len(content) <= smallFile {
		return fileOf(bytes.Clone(content))
	}
	values, _ := url.ParseQuery(extent)
	offset, _ := strconv.ParseInt(values.Get("offset"), 0, 64)
	size := len(content)
	return func() ([]byte, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if info, err := file.Stat(); err != nil || !os.SameFile(info, then) || !info.ModTime().Equal(then.ModTime()) {
			return nil, errors.New(path + " has changed")
		}
		again := make([]byte, size)
		_, err = file.ReadAt(again, offset)
		return again, err
	}
}

// smallFile is the size up to which a file is copied too, since compilers at run time delete theirs.
const smallFile = 256 << 10
