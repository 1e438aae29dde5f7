"""variety.py FILE: many kinds of operator and input, under torch.profiler, whose trace is saved as FILE."""

import sys
import warnings

import torch
from torch import nn
from torch.profiler import profile, record_function
from torch.utils.checkpoint import checkpoint

warnings.simplefilter("ignore")
torch.set_num_threads(1)
torch.manual_seed(0)
images = nn.Sequential(nn.Conv2d(3, 4, 3, stride=2), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(2))
words = nn.TransformerEncoderLayer(9, 3, 16, batch_first=True)
parameters = [*images.parameters(), *words.parameters()]


def train():
    with record_function("forward"):
        features = checkpoint(images, torch.randn(2, 3, 8, 8, requires_grad=True), use_reentrant=True)
        loss = words(features).pow(2).mean()
    loss.backward()
    with torch.no_grad():
        torch._foreach_add_(parameters, [p.grad for p in parameters], alpha=-1e-5)
    return loss.item()


def odd_inputs():
    x = torch.ones(2, 1, 3, 1, 2, 2, 1).transpose(0, 2)
    x.clamp(float("-inf"), 1e30).add(2j).abs().sum([0, 1], keepdim=True)
    x[torch.tensor([0]), :, torch.tensor([1])]
    torch.cat([torch.ones(2)] * 40)
    torch.eye(3).to_sparse().mul(2.5).to_dense()
    torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]).relu()
    types = "uint8 int8 int16 int32 int64 uint16 uint32 uint64 bool half bfloat16 double cfloat cdouble"
    for name in [*types.split(), "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]:
        torch.empty(0, 5, dtype=getattr(torch, name)).t()
    try:
        torch.ones(2, 3) @ torch.ones(2, 3)
    except RuntimeError:
        torch.zeros(())


with profile(record_shapes=True) as profiler, record_function("compared"):
    losses = [train(), train()]
    odd_inputs()
profiler.export_chrome_trace(sys.argv[1])
print(losses)
