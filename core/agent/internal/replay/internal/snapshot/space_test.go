package snapshot

import (
	"testing"
	"testing/fstest"
)

func TestFreeOnHostIsTheTightestLimit(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  uint64
	}{
		"no limit": {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, 8 << 20},
		"a job's limit, above its step": {map[string]string{
			"proc/self/cgroup":                  "0::/job/step\n",
			"sys/fs/cgroup/job/step/memory.max": "max\n", "sys/fs/cgroup/job/step/memory.current": "10\n",
			"sys/fs/cgroup/job/memory.max": "5000\n", "sys/fs/cgroup/job/memory.current": "1000\n",
			"sys/fs/cgroup/job/memory.stat": "file 500\ninactive_file 300\nactive_file 200\n",
		}, 4300},
		"version 1, over its limit": {map[string]string{
			"proc/self/cgroup": "5:cpu,cpuacct:/\n4:memory:/job\n",
			"sys/fs/cgroup/memory/job/memory.limit_in_bytes": "100\n", "sys/fs/cgroup/memory/job/memory.usage_in_bytes": "200\n",
		}, 0},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 16384 kB\nMemAvailable:    8192 kB\nBuffers: 1 kB\n")}}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := freeOnHost(root); got != c.want {
			t.Errorf("%s: %d bytes are free, not %d", name, got, c.want)
		}
	}
}
