package kineto

import (
	"slices"
	"strings"

	"wavetap/core/internal/lazy"
	"wavetap/core/load/internal/build"
)

var (
	pythonFrame = lazy.Regexp(`^(?s)(.*)\((\d+)\): [^:]*$`)
	address     = lazy.Regexp(` at 0x[0-9a-fA-F]+>$`)
)

// frame reads a name such as "train.py(12): step", "nn.Module: Linear_0" or "<built-in method add of type object at 0x7f00>".
// The address is dropped, since each tensor would have methods of its own.
func (r *reader) frame(name []byte) build.Frame {
	f := build.Frame{Name: r.word(address().ReplaceAll(name, []byte(">")))}
	if match := pythonFrame().FindSubmatch(name); match != nil {
		f.Line, f.Users = r.word(slices.Concat(match[1], []byte(":"), match[2])), !installed(string(match[1]))
		r.hasLines = r.hasLines || f.Users
	}
	return f
}

// installed reports whether a file belongs to Python or to an installed package, or holds code that those generate.
// PyTorch cuts the entries of sys.path off the paths, so a relative path is judged by its first name.
func installed(file string) bool {
	file = strings.ReplaceAll(file, `\`, "/")
	first, _, _ := strings.Cut(file, "/")
	return slices.Contains(packages, strings.TrimSuffix(first, ".py")) ||
		slices.ContainsFunc(places, func(place string) bool { return strings.Contains(file, place) })
}

var places = []string{
	"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3", "<frozen ", "<string>", "<eval_with_key>", "torchinductor_",
}

// packages lists the parts of Python's library, and the packages, whose frames are commonly around an operator.
var packages = strings.Fields(`
	abc asyncio collections concurrent contextlib copy dataclasses enum functools importlib inspect logging multiprocessing
	pickle queue runpy threading typing unittest weakref
	_pytest accelerate aiter apex bitsandbytes decorator deepspeed diffusers einops fairscale fbgemm_gpu flash_attn flashinfer functorch
	ipykernel IPython liger_kernel lightning lightning_fabric lightning_utilities megatron numpy optree peft pluggy pytorch_lightning ray
	sentence_transformers sgl_kernel sglang timm torch torch_geometric torchao torchaudio torchmetrics torchrec torchvision tqdm
	transformer_engine transformers triton trl typing_extensions vllm wrapt xformers`)
