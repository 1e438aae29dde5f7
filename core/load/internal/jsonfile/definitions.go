package jsonfile

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"wavetap/core/load/internal/build"
	"wavetap/core/load/internal/jsonscan"
)

// Agent reads an agent's JSON object. rocpd databases hold the same object.
func Agent(text string) (a build.Agent, err error) {
	defer jsonscan.Recover(&err)
	r := reader{Scanner: jsonscan.Of([]byte(text), writer)}
	a = r.agent()
	for name, value := range a.Properties { // wavetap's rocpd export writes MaxUint32 for null.
		if value == math.MaxUint32 && !strings.HasPrefix(name, "grid_max") {
			delete(a.Properties, name)
		}
	}
	return a, nil
}

func (r *reader) agent() build.Agent {
	a := build.Agent{Properties: map[string]uint64{}}
	property := func(name string) {
		const longest = 200
		if len(name) > longest { // No real property has so long a name.
			r.Skip()
			return
		}
		if c := r.Peek(); c-'0' < 10 {
			a.Properties[name] = uint64(r.Int())
		} else if c != '"' {
			r.Skip()
		} else if n, err := strconv.ParseUint(r.String(), 10, 64); err == nil {
			a.Properties[name] = n
		}
		build.Properties.Check(len(a.Properties))
	}
	for key := range r.Members() {
		switch name := string(key); name {
		case "id":
			a.Handle = r.Int()
		case "type":
			a.Type = map[int64]string{1: "CPU", 2: "GPU"}[r.Int()] // rocprofiler_agent_type_t
		case "name":
			a.Name = r.String()
		case "product_name":
			a.Product = r.String()
		case "model_name":
			a.Model = r.String()
		case "workgroup_max_dim", "grid_max_dim":
			for axis := range r.Members() {
				property(name + "_" + string(axis))
			}
		case "fw_version":
			r.Member("uCode", func() { property(name) })
		case "sdma_fw_version":
			r.Member("uCodeSDMA", func() { property(name) })
		case "size", "gpu_index":
			r.Skip()
		default:
			property(name)
		}
	}
	return a
}

// gpu returns a field's function that reads a GPU's handle.
func (r *reader) gpu(into *build.AgentRef) func() {
	return func() { *into = r.p.Agent(build.ByHandle, r.Int(), "GPU") }
}

// codeObject returns nil for id 0. rocprofv3 indexes its arrays by id, and pads them with such elements.
func (r *reader) codeObject() *build.CodeObject {
	o := build.CodeObject{Base: build.Unknown, Size: build.Unknown, Delta: build.Unknown}
	r.Object([]field{
		{"code_object_id", &o.ID}, {"agent_id", r.gpu(&o.Agent)}, {"rocp_agent", r.gpu(&o.Agent)}, {"uri", &o.URI},
		{"load_base", &o.Base}, {"load_size", &o.Size}, {"load_delta", &o.Delta},
	})
	if o.ID <= 0 {
		return nil
	}
	known := r.p.CodeObject(o.ID)
	r.b.Keep(o.URI)
	o.Start, o.End = known.Start, known.End
	*known = o
	return known
}

func (r *reader) symbol() {
	s, entryOffset := build.UnknownSymbol(), int64(build.Unknown)
	r.Object([]field{
		{"kernel_id", &s.ID}, {"code_object_id", &s.CodeObject}, {"kernel_name", &s.Mangled},
		{"demangled_kernel_name", &s.Name}, // formatted_kernel_name may be truncated.
		{"kernel_object", &s.KernelObject}, {"kernel_code_entry_byte_offset", &entryOffset},
		{"kernarg_segment_size", &s.KernargBytes}, {"kernarg_segment_alignment", &s.KernargAlign},
		{"group_segment_size", &s.LDS}, {"private_segment_size", &s.Scratch},
		{"arch_vgpr_count", &s.VGPRs}, {"accum_vgpr_count", &s.AGPRs}, {"sgpr_count", &s.SGPRs},
	})
	if entryOffset != build.Unknown && s.KernelObject != build.Unknown {
		s.Entry = s.KernelObject + entryOffset
	}
	if s.ID > 0 && cmp.Or(s.Name, s.Mangled) != "" {
		r.p.Keep(build.Symbols, s.Name, s.Mangled)
		r.symbols = append(r.symbols, &s)
	}
}

func (r *reader) hostFunction() {
	var address, kernel int64
	r.Object([]field{{"host_function", &address}, {"kernel_id", &kernel}})
	if address > 0 {
		r.p.AddHostFunction(build.HostFunction{Address: address, Symbol: r.p.SymbolWithID(kernel)})
	}
}

func (r *reader) counter() {
	c := &build.Counter{Event: build.Unknown, Sizes: map[string]int64{}}
	var id int64
	var gpu build.AgentRef
	r.Object([]field{
		{"agent_id", r.gpu(&gpu)}, {"id", &id}, {"name", &c.Name}, {"description", &c.Description},
		{"block", &c.Block}, {"expression", &c.Expression}, {"dimensions", r.ArrayOf(func() { r.dimension(c) })},
	})
	r.p.DefineCounter(id, gpu, c)
}

func (r *reader) dimension(c *build.Counter) {
	var name string
	var size int64
	r.Object([]field{{"name", &name}, {"instance_size", &size}})
	r.b.Keep(name)
	c.Sizes[name] = size
	build.Dimensions.Check(len(c.Sizes))
}
