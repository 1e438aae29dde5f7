package kineto

import (
	"strings"

	"wavetap/core/internal/pytorch"
	"wavetap/core/load/internal/build"
)

// collective holds the arguments of the operator record_param_comms, which PyTorch's NCCL backend calls.
type collective struct {
	build.Collective
	begun, waits bool
	in, out      int64 // Numbers of elements.
	elementBytes int64
}

// operations gives RCCL's name for an operation, by a word in PyTorch's name less its underscores. The first match counts.
var operations = [][2]string{
	{"allreduce", "AllReduce"}, {"allgather", "AllGather"}, {"reducescatter", "ReduceScatter"}, {"alltoall", "AllToAll"},
	{"broadcast", "Broadcast"}, {"reduce", "Reduce"}, {"gather", "Gather"}, {"scatter", "Scatter"}, {"barrier", "Barrier"},
	{"send", "Send"}, {"recv", "Recv"},
}

func operationName(written string) string {
	for _, o := range operations {
		if strings.Contains(strings.ReplaceAll(written, "_", ""), o[0]) {
			return o[1]
		}
	}
	return written
}

func (r *reader) collectiveArgument(key []byte) {
	c := &r.e.collective
	if !c.begun {
		c.Collective = build.Collective{Rank: unknown, Ranks: unknown, Sequence: unknown, Peer: unknown}
		c.begun, c.in, c.out = true, unknown, unknown
	}
	switch string(key) {
	case "Collective name":
		name := r.String()
		c.Name, c.waits = r.word([]byte(operationName(name))), name == "wait" || name == "init" || name == ""
	case "dtype":
		name := r.Bytes()
		c.Type, c.elementBytes = r.word(name), pytorch.TypeNamed(string(name)).Bytes
	case "Process Group Name":
		if name := r.Bytes(); len(name) > 0 {
			c.Communicator = r.word(name)
		}
	case "In msg nelems":
		c.in = r.number()
	case "Out msg nelems":
		c.out = r.number()
	case "Group size":
		c.Ranks = r.number()
	case "Rank":
		c.Rank = r.number()
	case "Seq":
		c.Sequence = r.number()
	case "Src Rank", "Dst Rank":
		c.Peer = r.number()
	default:
		r.Skip()
		r.e.others++
	}
}

// collectiveOf returns the collective that an operator submits, or nil.
func (r *reader) collectiveOf(e *event) *build.Collective {
	const mostElements = 1 << 56
	c := &e.collective
	if c.Name == 0 || c.waits {
		return nil
	}
	c.Bytes = unknown
	if elements := max(c.in, c.out); elements >= 0 && elements < mostElements && c.elementBytes > 0 {
		c.Bytes = elements * c.elementBytes
	}
	return &c.Collective
}
