package sqtt

import (
	"sync"

	"wavetap/core/sqtt/internal/object"
)

// cacheBytes is how much an objectCache holds before it starts anew.
const cacheBytes = 512 << 20

// An objectCache keeps parsed code objects, and their source lines, for captures that are decoded one
// after another. Those of one process must agree on their CodeObjects. A nil one keeps nothing.
type objectCache struct {
	mutex   sync.Mutex
	objects map[objectKey]*object.Object
	bytes   int
}

type objectKey struct {
	process int64
	id      int32
}

func (c *objectCache) read(process int64, id int32, source Source) (*object.Object, error) {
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
	if c.bytes += o.Bytes; c.objects == nil || c.bytes > cacheBytes {
		c.objects, c.bytes = map[objectKey]*object.Object{}, o.Bytes
	}
	c.objects[key] = o
	return o, nil
}
