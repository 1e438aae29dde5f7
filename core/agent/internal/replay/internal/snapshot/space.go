package snapshot

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"unsafe"

	"wavetap/core/agent/internal/hsa"
)

// grow takes chunks until there are so many. It takes at most half of the memory that would be free without it, first
// on the GPU and then on the host, since the runtime and other processes allocate in ways that it cannot make room for.
func (s *Snapshot) grow(chunks int) error {
	had := len(s.chunks)
	if had >= chunks {
		return nil
	}
	rt, heldOnDevice := s.gpu.HSA, s.onDevice.Load()
	free := hsa.Query[uint64](rt.Original["hsa_agent_get_info"], s.gpu.Handle, AgentFreeMemory)
	onDevice := min(chunks-had, spareChunks(free, heldOnDevice))
	if onHost := chunks - had - onDevice; onHost > 0 && onHost > s.spareOnHost() {
		return ErrNoRoom
	}
	for pool := rt.Pool(s.gpu.Agent, hsa.PoolCoarseGrained, 0); len(s.chunks) < had+onDevice; {
		address := s.allocate(pool, chunkBytes)
		if address == 0 {
			break
		}
		s.chunks = append(s.chunks, place{address, s.gpu.Handle})
		s.onDevice.Add(chunkBytes)
	}
	if len(s.chunks) < chunks && !s.growOnHost(chunks) {
		s.shrink(had)
		return ErrNoRoom
	}
	return nil
}

func (s *Snapshot) spareOnHost() int {
	return spareChunks(freeOnHost(os.DirFS("/")), uint64(len(s.chunks))*chunkBytes-s.onDevice.Load())
}

func spareChunks(free, held uint64) int { return int((free - min(free, held)) / 2 / chunkBytes) }

// growOnHost also copies a few bytes to the GPU. The runtime starts an engine at its first use, and a restore may not fail.
func (s *Snapshot) growOnHost(chunks int) bool {
	if chunks-len(s.chunks) > s.spareOnHost() { // On an APU, the GPU's chunks have come out of the same memory.
		return false
	}
	for len(s.chunks) < chunks {
		address := s.allocateOnHost(chunkBytes)
		if address == 0 {
			return false
		}
		s.chunks = append(s.chunks, place{address, s.gpu.CPU})
	}
	target := s.allocate(s.gpu.HSA.Pool(s.gpu.Agent, hsa.PoolCoarseGrained, 0), alignment)
	defer s.free(target)
	return target != 0 && s.run([]transfer{{place{target, s.gpu.Handle}, s.chunks[chunks-1], alignment}}, false, func() {}) == nil
}

func (s *Snapshot) shrink(chunks int) {
	for _, c := range s.chunks[chunks:] {
		s.free(c.address)
		if c.agent == s.gpu.Handle {
			s.onDevice.Store(s.onDevice.Load() - chunkBytes)
		}
	}
	s.chunks = s.chunks[:chunks]
}

// allocate returns 0 if it fails.
func (s *Snapshot) allocate(pool, bytes uintptr) (address uintptr) {
	if s.gpu.HSA.Original["hsa_amd_memory_pool_allocate"].Status(pool, bytes, 0, uintptr(unsafe.Pointer(&address))) != hsa.Success {
		return 0
	}
	return address
}

func (s *Snapshot) allocateOnHost(bytes uintptr) uintptr {
	rt := s.gpu.HSA
	address := s.allocate(rt.Pool(rt.ByHandle[s.gpu.CPU], hsa.PoolFineGrained, 0), bytes)
	if address != 0 && rt.Original["hsa_amd_agents_allow_access"].Status(1, uintptr(unsafe.Pointer(&s.gpu.Handle)), 0, address) != hsa.Success {
		s.free(address)
		return 0
	}
	return address
}

func (s *Snapshot) free(address uintptr) {
	if address != 0 {
		s.gpu.HSA.Original["hsa_amd_memory_pool_free"].Call(address)
	}
}

// cgroupFiles are where the two versions of cgroups keep a group's limit, its use, and in memory.stat the cached files
// that it would give up first; by the controllers that /proc/self/cgroup lists.
var cgroupFiles = map[string]struct{ root, limit, use, cached string }{
	"":       {"sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"},
	"memory": {"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"},
}

// freeOnHost returns how many bytes the process can take before the machine or one of its cgroups runs out.
func freeOnHost(root fs.FS) uint64 {
	read := func(name ...string) string {
		text, _ := fs.ReadFile(root, path.Join(name...)) // A file that is missing sets no limit.
		return string(text)
	}
	free := numberAfter(read("proc/meminfo"), "MemAvailable:") << 10
	for line := range strings.Lines(read("proc/self/cgroup")) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		files, known := cgroupFiles[controllers]
		for directory := path.Join(files.root, group); known && strings.HasPrefix(directory, files.root); directory = path.Dir(directory) {
			var limit, use uint64
			if _, err := fmt.Sscan(read(directory, files.limit)+read(directory, files.use), &limit, &use); err == nil {
				use -= min(use, numberAfter(read(directory, "memory.stat"), files.cached))
				free = min(free, limit-min(limit, use))
			}
		}
	}
	return free
}

// numberAfter returns 0 if the text lacks the key.
func numberAfter(text, key string) (number uint64) {
	_, rest, _ := strings.Cut(text, key)
	_, _ = fmt.Sscan(rest, &number)
	return number
}
