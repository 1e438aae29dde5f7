package engine

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"wavetap/vgpu/internal/perf"
)

// The type-3 opcodes that ROCr and aqlprofile send, from the kernel's soc15d.h.
const (
	pm4Nop            = 0x10
	pm4PredExec       = 0x23
	pm4IndirectBuffer = 0x3f
	pm4CopyData       = 0x40
	pm4EventWrite     = 0x46
	pm4AcquireMem     = 0x58
	pm4SetSHReg       = 0x76
	pm4SetUConfigReg  = 0x79
)

// maxIndirection is the depth of the command processor's IB1 and IB2.
const maxIndirection = 2

// pm4Run is commands that are still to be carried out.
type pm4Run struct {
	words []uint32
	depth int       // in indirect buffers
	xccs  perf.XCCs // whose command processors take part
}

// runPM4 goes on with a task's commands until they end or one has to wait.
func (q *aqlQueue) runPM4(t *task) (done bool, err error) {
	// GRBM_GFX_INDEX is shared, so another process must not come in between.
	q.monitor.Lock()
	defer q.monitor.Unlock()
	for len(t.commands) > 0 {
		r := &t.commands[len(t.commands)-1]
		if len(r.words) == 0 {
			t.commands = t.commands[:len(t.commands)-1]
			continue
		}
		header := r.words[0]
		opcode, length := header>>8&0xff, int(header>>16&0x3fff)+2
		if header>>30 != 3 || length > len(r.words) {
			return false, fmt.Errorf("malformed PM4 packet %#08x", header)
		}
		body := r.words[1:length]
		if isPartialFlush(opcode, body) && q.runsKernels() {
			return false, nil
		}
		r.words = r.words[length:]
		inner, err := q.command(r, opcode, body)
		if err != nil {
			return false, err
		}
		if inner.xccs != 0 {
			t.commands = append(t.commands, inner)
		}
	}
	return true, nil
}

// isPartialFlush recognises CS_PARTIAL_FLUSH, which waits for the queue's waves.
func isPartialFlush(opcode uint32, body []uint32) bool {
	return opcode == pm4EventWrite && body[0]&0x3f == 7
}

func (q *aqlQueue) runsKernels() bool {
	return slices.ContainsFunc(q.tasks, func(t *task) bool { return t.kernel != nil && !t.done })
}

// command carries out one of r, and returns those that it brings in, if any.
func (q *aqlQueue) command(r *pm4Run, opcode uint32, body []uint32) (inner pm4Run, err error) {
	const computePerfcountEnable = 0x20b // every queue's kernels are counted
	switch {
	case opcode == pm4Nop, isPartialFlush(opcode, body):
	case opcode == pm4SetSHReg && len(body) == 2 && body[0] == computePerfcountEnable:
	case opcode == pm4AcquireMem:
		// The runtime may have loaded code, perhaps where other code was.
		clear(q.skipped)
	case opcode == pm4IndirectBuffer:
		return q.indirect(r, body)
	case opcode == pm4PredExec:
		return q.predicated(r, body[0])
	case opcode == pm4SetUConfigReg:
		for i := 1; i < len(body) && err == nil; i++ {
			err = q.monitor.Write(r.xccs, body[0]&0xffff+uint32(i-1), body[i])
		}
	case opcode == pm4CopyData:
		err = q.copyRegister(r.xccs, body)
	default:
		err = fmt.Errorf("PM4 opcode %#x with %#x %w", opcode, body[0], errUnsupported)
	}
	return pm4Run{}, err
}

func (q *aqlQueue) indirect(r *pm4Run, body []uint32) (pm4Run, error) {
	if len(body) != 3 || r.depth == maxIndirection {
		return pm4Run{}, errors.New("malformed PM4 indirect buffer")
	}
	words := make([]uint32, body[2]&0xfffff)
	return pm4Run{words, r.depth + 1, r.xccs}, q.view.Load(pair(body)&(1<<48-4), bytesOf(words))
}

// predicated takes from r the commands that a PRED_EXEC gives to some XCCs only.
func (q *aqlQueue) predicated(r *pm4Run, control uint32) (pm4Run, error) {
	count, present := int(control&0x3fff), perf.XCCs(1<<q.Target.XCCs-1)
	if count > len(r.words) {
		return pm4Run{}, errors.New("malformed PM4 predicate")
	}
	inner := pm4Run{r.words[:count], r.depth, r.xccs & present & perf.XCCs(control>>24)}
	r.words = r.words[count:]
	return inner, nil
}

// copyRegister is COPY_DATA from one or two UCONFIG registers to memory.
func (q *aqlQueue) copyRegister(xccs perf.XCCs, body []uint32) (err error) {
	const (
		routeMask, registerToMemory = 0xf0f, 0x500 // DST_SEL and SRC_SEL
		uconfigStart                = 0xc000
	)
	if len(body) != 5 || body[0]&routeMask != registerToMemory || body[1] < uconfigStart {
		return fmt.Errorf("PM4 COPY_DATA %#x %w", body, errUnsupported)
	}
	words := make([]uint32, 1+body[0]>>16&1)
	for i := range words {
		if words[i], err = q.monitor.Read(xccs, body[1]-uconfigStart+uint32(i)); err != nil {
			return err
		}
	}
	return q.view.Store(pair(body[3:])&^3, bytesOf(words))
}

// pair joins the low and high halves with which words begins.
func pair(words []uint32) uint64 { return uint64(words[0]) | uint64(words[1])<<32 }

func bytesOf(words []uint32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 4*len(words))
}
