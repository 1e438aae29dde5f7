package engine

import (
	"errors"
	"fmt"
	"unsafe"
)

// The type-3 opcodes that ROCr sends, from its amd_gpu_pm4.h.
const (
	pm4Nop            = 0x10
	pm4IndirectBuffer = 0x3f
	pm4AcquireMem     = 0x58
)

// maxIndirection is the depth of the command processor's IB1 and IB2.
const maxIndirection = 2

// runPM4 carries out commands that are depth indirect buffers deep.
func (q *aqlQueue) runPM4(words []uint32, depth int) error {
	for len(words) > 0 {
		header := words[0]
		length := int(header>>16&0x3fff) + 2
		if header>>30 != 3 || length > len(words) {
			return fmt.Errorf("malformed PM4 packet %#08x", header)
		}
		switch opcode := header >> 8 & 0xff; opcode {
		case pm4Nop:
		case pm4AcquireMem:
			// The runtime has loaded code, perhaps where other code was.
			clear(q.skipped)
		case pm4IndirectBuffer:
			if err := q.runIndirect(words[1:length], depth+1); err != nil {
				return err
			}
		default:
			return fmt.Errorf("PM4 opcode %#x %w", opcode, errUnsupported)
		}
		words = words[length:]
	}
	return nil
}

func (q *aqlQueue) runIndirect(body []uint32, depth int) error {
	if len(body) != 3 || depth > maxIndirection {
		return errors.New("malformed PM4 indirect buffer")
	}
	words := make([]uint32, body[2]&0xfffff)
	if err := q.view.Load(pair(body)&(1<<48-4), bytesOf(words)); err != nil {
		return err
	}
	return q.runPM4(words, depth)
}

// pair joins the low and high halves with which words begins.
func pair(words []uint32) uint64 { return uint64(words[0]) | uint64(words[1])<<32 }

func bytesOf(words []uint32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 4*len(words))
}
