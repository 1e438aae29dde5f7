package shortname

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"wavetap/core/internal/amd/kernelname"
	"wavetap/core/internal/lazy"
)

// stemWidth leaves room for what tells the kernels with one stem apart.
const stemWidth = 50

// Stem returns the part of a short name that does not depend on the trace's other kernels.
func Stem(name string) string {
	name = readable(name)
	p := function(name)
	if p == nil {
		return cmp.Or(fit(tensileOptions().ReplaceAllString(name, "$1$2")), name)
	}
	kernel, arguments := p.label(), parseList(p[p.named()].arguments)
	var s search
	s.among(arguments, 0)
	switch {
	case s.functor == "":
	case kernel == "trampoline_kernel":
		return fit(applied("rocprim::"+s.functor, s.dataType))
	case launchers().MatchString(kernel):
		return fit(applied(s.pattern, s.functor), applied(s.functor, s.dataType), s.functor)
	case mappers().MatchString(kernel):
		if len(kernel) > stemWidth/3 {
			kernel = strings.Replace(kernel, "_kernel", "", 1)
		}
		return fit(applied(kernel, s.functor, s.dataType), applied(kernel, s.functor),
			applied(cut(kernel, max(stemWidth-2-len(s.functor), 14)), s.functor))
	}
	var labels []string
	for _, argument := range arguments {
		if label := argument.label(); !plumbing().MatchString(label) {
			labels = append(labels, label)
		}
	}
	dataType := cmp.Or(firstDataType(arguments), s.dataType)
	return fit(applied(kernel, labels...), applied(kernel, s.functor, dataType), applied(kernel, dataType), kernel)
}

// Purpose returns the parts of a name that say what a kernel does: its function with the namespaces, and the functor
// that it applies, if it exists only for that.
func Purpose(name string) string {
	name = readable(name)
	p := function(name)
	if p == nil {
		return name
	}
	var parts []string
	for _, s := range p {
		parts = append(parts, s.name)
	}
	if kernel := p.label(); launchers().MatchString(kernel) || mappers().MatchString(kernel) {
		var s search
		s.among(parseList(p[p.named()].arguments), 0)
		parts = append(parts, s.pattern, s.functor)
	}
	return strings.Join(parts, " ")
}

var (
	// A kernel's declaration begins with its own name or scope, or with a return type that is void in the end.
	declaration = lazy.Regexp(`^(void |typename |auto )?(\(anonymous namespace\)::|[\pL_$][\pL\pN_$]*(::|[<(]))`)

	// Launchers are kernels whose own names say nothing: those of rocPRIM, Composable Kernel, CUTLASS, Kokkos, RAJA,
	// AMReX and Thrust.
	launchers = lazy.Regexp(`^(trampoline_kernel|kentry|device_kernel|Kernel2?|(hip|cuda)_parallel_launch_\w+|` +
		`forallp?_(hip|cuda)_kernel|(Hip|Cuda)KernelLauncher\w*|launch_(new_reduce_)?global\w*|_kernel_agent)$`)

	// Mappers are kernels of PyTorch's and rocThrust's that apply a functor to each element.
	mappers = lazy.Regexp(`elementwise_(grid_stride_)?kernel|^(reduce|multi_tensor_apply|parallel_for)_kernel$|^__parallel_for::`)

	// Adapters are the types and functions that hand a functor on to a kernel.
	adapters = lazy.Regexp(`^(gpu_\w*kernel\w*|(Binary|[AB]Unary)Functor|ReduceOp|func_wrapper_t|Parallel(For|Reduce|Scan\w*)|` +
		`CombinedFunctorReducer|enable_sm\w+|for_each_f|wrapped_function|ParallelForAgent)$`)

	// Plumbing is the template arguments that say how data is passed, and not what is done with it.
	plumbing = lazy.Regexp(`(?i)config|metadata$|policy$|iterator$|offsetcalculator$|withoutcast$|^(array|tuple|sequence|void|` +
		`integral_constant|empty_type|gfx\w+|kernel_attr|__vector|(hip|cuda)_exec\w*|hip|cuda|(Unary|Binary|Ternary|Pointwise)Op\w*Functor)$`)

	// These endings of a function's name say only that it is a kernel, or where it runs.
	endings = lazy.Regexp(`(.)(?:_kernel|_cuda|_impl|_out|CUDAKernelImpl)+$`)

	// Of a Tensile kernel's hundred options, the layout, the types and the macro tile are kept.
	tensileOptions = lazy.Regexp(`^(\w*?Cijk_\w+?)(?:_(?:Bias|HAS?|SAV|UserArgs)\w*?)?(_MT\d+x\d+x\d+)\w*$`)

	// Clang names an OpenMP target region after a device, a file, the function and the line.
	openMP = lazy.Regexp(`^__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.+)_l(\d+(?:_\d+)?)(?:_debug__)?$`)

	// Flang puts the module and the host procedure before a procedure's name.
	fortranScopes = lazy.Regexp(`^_Q\w*[PQ]`)
)

// readable returns a name demangled, and without the marks of a kernel descriptor.
func readable(name string) string {
	name = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(name, " [clone .kd]"), " (.kd)"), ".kd")
	if region := openMP().FindStringSubmatch(name); region != nil {
		host := fortranScopes().ReplaceAllString(demangled(region[1]), "")
		if p := function(host); p != nil {
			host = p.label()
		}
		return "omp " + host + ":" + region[2]
	}
	return demangled(name)
}

// demangled falls back on the scopes at the start of a symbol, since a symbol may have been cut short.
func demangled(symbol string) string {
	name := kernelname.InTrace(symbol)
	if name != symbol || !strings.HasPrefix(symbol, "_Z") {
		return name
	}
	var scopes []string
	for rest := strings.TrimLeft(symbol[2:], "NLK"); ; {
		after := strings.TrimLeft(rest, "0123456789")
		length, _ := strconv.Atoi(rest[:len(rest)-len(after)])
		if length == 0 || length > len(after) {
			if scopes == nil {
				return symbol
			}
			return strings.Join(scopes, "::") + "(" + rest + ")"
		}
		scopes, rest = append(scopes, after[:length]), after[length:]
	}
}

// function returns the path of a C++ function, or nil for any other name, such as "Memset (Device)".
func function(name string) path {
	if !declaration().MatchString(name) {
		return nil
	}
	p := parse(name)
	if len(p) == 1 && !strings.Contains(name, p[0].name+"(") && !strings.Contains(name, p[0].name+"<") {
		return nil // Other words follow the parameters.
	}
	return p
}

// label returns a path's own name, after that of its scope if it is too common to mean anything, or is a method with a lambda.
func (p path) label() string {
	i := p.named()
	name := p[i].name
	if name == "complex" {
		return name + "<" + p[i].arguments + ">"
	} else if p.isLambda() {
		name = endings().ReplaceAllString(name, "$1")
	}
	common := slices.Contains([]string{"kernel", "run", "apply", "compute", "execute", "launch", "call", "functor"}, name)
	if i > 0 && (common || p.isLambda() && unicode.IsUpper(rune(p[i-1].name[0]))) {
		return p[i-1].name + "::" + name
	}
	return name
}

// A search finds among template arguments what a kernel does, and to which type of data.
type search struct {
	functor, dataType string
	pattern           string // Kokkos's ParallelFor, ParallelReduce or ParallelScan.
}

// maxDepth keeps the time of a search in proportion to the length of the name.
const maxDepth = 8

func (s *search) among(arguments []path, depth int) {
	for _, p := range arguments {
		own := p[p.named()]
		if s.functor != "" || depth > maxDepth || isConstant(own.name) || dataTypes[own.name] != "" {
			continue
		}
		inner := parseList(own.arguments)
		if strings.HasPrefix(own.name, "Parallel") {
			s.pattern = cmp.Or(s.pattern, own.name)
		}
		// A function that takes a lambda, and launches one of its own, is an adapter too. rocPRIM's are its algorithms.
		if i := slices.IndexFunc(inner, path.isLambda); i >= 0 && p.isLambda() && p[0].name != "rocprim" {
			s.among(inner[i:], depth+1)
			continue
		}
		if own.name != "numeric_iterator" { // RAJA's has the type of an index.
			s.dataType = cmp.Or(s.dataType, firstDataType(inner))
		}
		if adapters().MatchString(own.name) {
			s.among(inner, depth+1)
		} else if !plumbing().MatchString(own.name) {
			s.functor = p.label()
			// The parameters of PyTorch's lambdas are elements, or else their addresses.
			if p.isLambda() && p[0].name == "at" && !strings.HasPrefix(p[len(p)-1].params, "char*") {
				s.dataType = cmp.Or(s.dataType, firstDataType(parseList(p[len(p)-1].params)))
			}
		}
	}
}

func isConstant(word string) bool { return isNumber(word) || word == "true" || word == "false" }

// firstDataType prefers a type of real numbers, since an integer before it is usually the type of an index.
func firstDataType(paths []path) (first string) {
	for _, p := range paths {
		dataType := dataTypes[p[len(p)-1].name]
		if slices.Contains([]string{"bf16", "half", "fp8", "float", "double", "complex"}, dataType) {
			return p.label()
		}
		first = cmp.Or(first, dataType)
	}
	return first
}

// applied writes a template with those of its arguments that are not empty.
func applied(template string, arguments ...string) string {
	arguments = slices.DeleteFunc(arguments, func(argument string) bool { return argument == "" })
	if template == "" || len(arguments) == 0 {
		return template
	}
	return template + "<" + strings.Join(arguments, ", ") + ">"
}

// Fit returns a stem of the user's, cut if it is too long.
func Fit(stem string) string { return fit(stem) }

// fit returns the first choice that fits a stem. Otherwise it returns the last, which is cut only if it must be.
func fit(choices ...string) string {
	for _, choice := range choices {
		if choice != "" && utf8.RuneCountInString(choice) <= stemWidth {
			return choice
		}
	}
	last := choices[len(choices)-1]
	if utf8.RuneCountInString(last) <= Width {
		return last
	}
	return cut(last, stemWidth)
}

const dots = "..."

// cut returns at most width characters, and ends after a whole word if that loses little.
func cut(text string, width int) string {
	letters := []rune(text)
	if len(letters) <= width {
		return text
	}
	start := string(letters[:width-len(dots)])
	if i := strings.LastIndexByte(start, '_'); i > len(start)*2/3 {
		start = start[:i]
	}
	return start + dots
}
