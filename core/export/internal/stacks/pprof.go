package stacks

import (
	"errors"
	"slices"
	"strconv"

	"github.com/google/pprof/profile"

	"wavetap/core/export/internal/run"
	"wavetap/core/export/internal/staged"
)

// WritePprof writes PREFIX.pb.gz if the host has stacks, and PREFIX_gpu.pb.gz if the GPU's work has Python lines.
func WritePprof(p *run.Process, out *staged.Files) error {
	stacks, sampled := read(p)
	values := []string{"calls", "wall"}
	if sampled {
		values = []string{"samples", "wall", "cpu"}
	}
	return errors.Join(writePprof(p, out, ".pb.gz", stacks, values), writePprof(p, out, "_gpu.pb.gz", ofGPU(p), []string{"launches", "gpu"}))
}

// values names a count, and then one or two times.
func writePprof(p *run.Process, out *staged.Files, suffix string, stacks []*stack, values []string) error {
	if len(stacks) == 0 {
		return nil
	}
	program := &profile.Mapping{ID: 1, HasFunctions: true} // This keeps pprof from looking for the binary.
	if len(p.Row.Command) > 0 {
		program.File = p.Row.Command[0]
	}
	types := []*profile.ValueType{{Type: values[0], Unit: "count"}}
	for _, name := range values[1:] {
		types = append(types, &profile.ValueType{Type: name, Unit: "nanoseconds"})
	}
	pprof := &profile.Profile{
		SampleType: types, DefaultSampleType: values[1], PeriodType: types[1], DurationNanos: p.End - p.Start, Mapping: []*profile.Mapping{program},
	}
	locations := map[string]*profile.Location{}
	for _, s := range stacks {
		sample := &profile.Sample{
			Value: []int64{s.count, s.wall, s.cpu}[:len(pprof.SampleType)],
			Label: map[string][]string{"thread": {strconv.Itoa(int(s.thread))}}, // pprof would drop a numeric 0.
		}
		for _, name := range slices.Backward(s.names) {
			if locations[name] == nil {
				function := &profile.Function{ID: uint64(len(locations) + 1), Name: name}
				locations[name] = &profile.Location{ID: function.ID, Mapping: program, Line: []profile.Line{{Function: function}}}
				pprof.Function, pprof.Location = append(pprof.Function, function), append(pprof.Location, locations[name])
			}
			sample.Location = append(sample.Location, locations[name])
		}
		pprof.Sample = append(pprof.Sample, sample)
	}
	f, err := out.Create(suffix)
	if err != nil {
		return err
	}
	return pprof.Write(f)
}
