"""Gives a CPU build of torch operators that launch HIP kernels. The CPU still computes the results.

TORCH_CLIENT names the library of client.hip.
"""

import ctypes
import os

import torch

client = ctypes.CDLL(os.environ["TORCH_CLIENT"])
_aten, _demo = torch.library.Library("aten", "IMPL"), torch.library.Library("demo", "DEF")


def _installed(function):
    """Have the function pass for a part of torch, so that its lines are not taken for the user's."""
    function.__code__ = function.__code__.replace(co_filename="/site-packages/launching.py")
    return function


@_installed
def _scale(x, factor):
    client.client_launch(1, 1)
    return x * factor


def _upload(x):
    client.client_copy(ctypes.c_size_t(1 << 20))
    return x.clone()


_demo.define("scale(Tensor x, float factor) -> Tensor")
_demo.define("upload(Tensor x) -> Tensor")
_demo.impl("scale", _scale, "CPU")
_demo.impl("upload", _upload, "CPU")
scale, upload = torch.ops.demo.scale, torch.ops.demo.upload
torch.library.register_fake("demo::scale", lambda x, factor: torch.empty_like(x))
torch.library.register_autograd(
    "demo::scale",
    _installed(lambda context, gradient: (scale(gradient, context.factor), None)),
    setup_context=lambda ctx, inputs, output: setattr(ctx, "factor", inputs[1]),
)


def _before(name, action):
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")

    @_installed
    def kernel(keys, *args, **kwargs):
        action()
        return operator.redispatch(keys.remove(torch._C.DispatchKey.BackendSelect), *args, **kwargs)

    _aten.impl(name, kernel, "BackendSelect", with_keyset=True)


def like_a_gpu():
    """Have a small network's operators launch one kernel each, and item() wait for a copy."""
    client.client_total()
    for name in ["addmm", "mm", "relu", "threshold_backward", "mse_loss", "mse_loss_backward", "add_.Tensor"]:
        _before(name, _installed(lambda: client.client_launch(1, 1024)))
    _before("linalg_vector_norm", _installed(lambda: client.client_launch(1, 1)))
    _before("_local_scalar_dense", client.client_read)
