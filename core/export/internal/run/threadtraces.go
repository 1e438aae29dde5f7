package run

import (
	"wavetap/core/internal/threadtrace/raw"
	"wavetap/core/internal/threadtrace/rocprof"
)

// TakeThreadTraces sets ThreadTraces and OthersThreadTraced, given all captures of the trace.
func (p *Process) TakeThreadTraces(all []raw.Capture) {
	for _, r := range all {
		if r.Process != p.Row.Process {
			p.OthersThreadTraced = true
			continue
		}
		if r.Row.Agent.Valid {
			r.Agent = uint64(p.gpu(r.Row.Agent.Value).Handle)
		}
		p.ThreadTraces = append(p.ThreadTraces, r)
	}
}

// CodeObjectSuffixes returns, by id, what follows the prefix in the names of the stored code objects' files.
func (p *Process) CodeObjectSuffixes() map[int32]string {
	if len(p.ThreadTraces) == 0 {
		return nil
	}
	gpus, suffixes := map[int32]string{}, map[int32]string{}
	for _, o := range p.CodeObjects {
		if a := p.Agent(o.Agent); a != nil {
			gpus[o.ID] = a.Name
		}
	}
	for id := range p.ThreadTraces[0].CodeObjects {
		suffixes[id] = rocprof.ObjectSuffix(gpus[id], id)
	}
	return suffixes
}
