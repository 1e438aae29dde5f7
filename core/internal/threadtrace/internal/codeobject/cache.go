package codeobject

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
)

// cacheBytes is how much a Cache holds before it is emptied.
const cacheBytes = 512 << 20

// A Cache keeps parsed code objects, and their source lines, for captures that are decoded one after another.
// The captures of one process must agree on what each id means. A nil Cache keeps nothing.
type Cache struct {
	mutex   sync.Mutex
	objects map[objectKey]*Object
	bytes   int
}

type objectKey struct {
	process int64
	id      int32
}

// Read returns a process's code object. It reads the source unless the object is in the cache.
func (c *Cache) Read(process int64, id int32, source func() (io.ReadCloser, error)) (*Object, error) {
	if c == nil {
		return readObject(source)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := objectKey{process, id}
	if o := c.objects[key]; o != nil {
		return o, nil
	}
	o, err := readObject(source)
	if err != nil {
		return nil, err
	}
	c.bytes += o.size
	if c.objects == nil || c.bytes > cacheBytes {
		c.objects, c.bytes = map[objectKey]*Object{}, o.size
	}
	c.objects[key] = o
	return o, nil
}

// MaxBytes is more than the largest code object of ROCm's libraries.
const MaxBytes = 2 << 30

func readObject(source func() (io.ReadCloser, error)) (*Object, error) {
	r, err := source()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var size int64 // A library's code object has megabytes, and growing a buffer to that costs more than reading it.
	if f, is := r.(*os.File); is {
		if info, err := f.Stat(); err == nil {
			size = info.Size()
		}
	}
	var image bytes.Buffer
	if size < MaxBytes {
		image.Grow(int(size) + bytes.MinRead)
		if size, err = image.ReadFrom(io.LimitReader(r, MaxBytes)); err != nil {
			return nil, err
		}
	}
	if size >= MaxBytes {
		return nil, errors.New("it is 2 GiB or more")
	}
	return parse(image.Bytes())
}
