"""Gives a CPU build of torch operators that launch HIP kernels. The CPU still computes the results.

TORCH_CLIENT names the library of client.hip.
"""

import ctypes
import os

import torch

client = ctypes.CDLL(os.environ["TORCH_CLIENT"])
_aten = torch.library.Library("aten", "IMPL")


def _installed(function):
    """Have the function pass for a part of torch, so that its lines are not taken for the user's."""
    function.__code__ = function.__code__.replace(co_filename="/site-packages/launching.py")
    return function


@torch.library.custom_op("demo::scale", mutates_args=())
@_installed
def scale(x: torch.Tensor, factor: float) -> torch.Tensor:
    client.client_launch(1, 1)
    return x * factor


@torch.library.custom_op("demo::upload", mutates_args=())
@_installed
def upload(x: torch.Tensor) -> torch.Tensor:
    client.client_copy(ctypes.c_size_t(1 << 20))
    return x.clone()


scale.register_fake(lambda x, factor: torch.empty_like(x))
scale.register_autograd(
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
        _before(name, _installed(lambda: client.client_launch(1, 64)))
    _before("linalg_vector_norm", _installed(lambda: client.client_launch(1, 1)))
    _before("_local_scalar_dense", client.client_read)
