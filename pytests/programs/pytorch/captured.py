"""A process that captures itself, and checks what it gets."""

import ctypes
import sys
import threading

import wavetap
from harness.checking import whole
from harness.tables import columns, only, own_kernels, rows


def names(capture):
    return [row["name"] for row in rows(whole(capture.trace).operators, "operator_id", parent_id=None)]


def torch_is_imported_in_a_capture():
    with wavetap.capture() as c:
        import torch

        torch.ones(3).cumsum(0)
    assert names(c)[-2:] == ["aten::ones", "aten::cumsum"]


def torch_has_a_mode_on():
    from torch.utils._python_dispatch import TorchDispatchMode

    class Refusing(TorchDispatchMode):
        def __torch_dispatch__(self, *_):
            raise AssertionError("wavetap ran an operator")

    with Refusing(), wavetap.capture() as c:
        pass
    assert names(c) == []


def each_capture_has_its_own():
    import torch
    from launching import scale

    hooked = ctypes.CDLL("libtorch_cpu.so")._ZN2at18hasGlobalCallbacksEv
    hooked.restype = ctypes.c_bool
    x, outlasting = torch.ones(2, requires_grad=True), torch.profiler.record_function("outlasting")
    with wavetap.capture() as first:
        outlasting.__enter__()
        y = scale(x, 2.0).sum()
        assert hooked()
    assert not hooked()
    with wavetap.capture() as second:
        y.backward()
        outlasting.__exit__(None, None, None)
        second.pause()
        x.cos()
        second.resume()
        thread = threading.Thread(target=x.sin)
        thread.start()
        thread.join()
    with wavetap.capture(trace="kernel") as third:
        scale(x, 2.0)

    assert names(first) == ["demo::scale", "aten::sum"]
    assert only(first.trace.markers, name="outlasting")["end"] is None
    (forward,), (backward,), (plain,) = (own_kernels(c.trace) for c in (first, second, third))
    assert ("demo_scale" in forward["operator"], forward["range"]) == (True, ["outlasting"])
    assert forward["source"].startswith(f"{__file__}:")
    assert (backward["operator"], backward["range"]) == ("demo::scale", [])
    assert set(columns(second.trace.operators, "forward_id")) == {(None,)}  # It is in the first trace.
    assert names(second)[-1] == "aten::sin"
    assert "aten::cos" not in names(second)
    assert (names(third), plain["operator"]) == ([], None)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
