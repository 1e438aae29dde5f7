"""The probe inside this process: preloaded by `wavetap run`, or loaded here to arm it."""

from __future__ import annotations

import ctypes
import gc
import os
import threading
from collections.abc import Callable
from typing import Any

from wavetap import _go
from wavetap._errors import CaptureError
from wavetap._program import PROGRAM

HOOK = ctypes.CFUNCTYPE(None, ctypes.c_char_p)

_LIBRARY = PROGRAM.with_name("libwavetap-probe.so")
_TOO_LATE = (
    "this process has already used the GPU, so wavetap can no longer get its hooks in; restart Python (in a "
    "notebook, the kernel) and call wavetap.arm(), or %load_ext wavetap, before anything uses the GPU. "
    "Asking whether there is one, as torch.cuda.is_available() does, counts as using it"
)
_BOOL, _ID, _POINTER, _TEXT = ctypes.c_bool, ctypes.c_uint64, ctypes.c_void_p, ctypes.c_char_p
_arming = threading.Lock()


class Probe:
    """The C functions of core/probe. Those that may block release the GIL; the brief ones keep it."""

    def __init__(self, handle: int) -> None:
        blocking, brief = ctypes.CDLL(None, handle=handle), ctypes.PyDLL(None, handle=handle)

        def bind(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Callable[..., Any]:  # noqa: ANN401
            function = library[name]
            function.restype, function.argtypes = result, arguments
            return function

        self.preloaded = bind(brief, "wavetap_preloaded", _BOOL)
        self.stands_by = bind(brief, "wavetap_stands_by", _BOOL)
        self.listen = bind(blocking, "wavetap_listen", None)
        self.too_late = bind(blocking, "wavetap_too_late", _BOOL)
        self.save_signals = bind(brief, "wavetap_save_signals", None)
        self.arm = bind(brief, "wavetap_arm", None, _POINTER)
        self.rebound = bind(brief, "wavetap_rebound", _POINTER, _TEXT, _POINTER)
        self.expect_hooks = bind(brief, "wavetap_expect_hooks", None, _BOOL)
        self.begin = bind(blocking, "wavetap_begin", ctypes.c_int, _TEXT, HOOK, _BOOL, _BOOL, _BOOL, _BOOL)
        self.end = bind(blocking, "wavetap_end", None)
        self.in_hook = bind(brief, "wavetap_in_hook", _BOOL)
        self.external_id = bind(brief, "wavetap_external_id", _ID, _ID)
        self.hold_thread_trace = bind(blocking, "wavetap_hold_thread_trace", None, _BOOL)
        self.pause = bind(blocking, "roctxProfilerPause", ctypes.c_int, _ID)
        self.resume = bind(blocking, "roctxProfilerResume", ctypes.c_int, _ID)
        self.mark = bind(brief, "roctxMarkA", None, _TEXT)
        self.push = bind(brief, "roctxRangePushA", ctypes.c_int, _TEXT)
        self.pop = bind(brief, "roctxRangePop", ctypes.c_int)
        self.start = bind(brief, "roctxRangeStartA", _ID, _TEXT)
        self.stop = bind(brief, "roctxRangeStop", None, _ID)


def _loaded() -> Probe | None:
    process = ctypes.CDLL(None)
    return Probe(process._handle) if hasattr(process, "wavetap_preloaded") else None


def preloaded() -> Probe | None:
    """Return the probe if `wavetap run` records this process."""
    probe = _loaded()
    return probe if probe and probe.preloaded() else None


def standing_by() -> Probe | None:
    """Return the probe if this process runs under `wavetap run --standby`, which has armed it."""
    probe = _loaded()
    return probe if probe and probe.stands_by() else None


_armed: Probe | None = None


def armed() -> Probe:
    """Arm this process unless that was done, and return its probe."""
    global _armed
    if probe := standing_by():
        probe.listen()
        return probe
    with _arming:
        probe = _armed or _load(os.RTLD_LOCAL)
        probe.save_signals()  # Go changes the signal actions as it starts.
        with _go.entered() as bridge:
            if probe.too_late():
                raise CaptureError(_TOO_LATE)
            if not _armed:
                _load(os.RTLD_GLOBAL)  # Libraries loaded later then bind to the probe, and so notify it.
                probe.arm(ctypes.CDLL(bridge._gopy.__file__).wavetap_enter_guarded)
                _rebind_ctypes(probe)
                probe.listen()
                _armed = probe
        _set_rocm_variables()
        return probe


def _load(mode: int) -> Probe:
    try:
        return Probe(ctypes.CDLL(str(_LIBRARY), mode)._handle)
    except OSError as error:
        raise CaptureError(
            f"cannot load wavetap's probe ({error}); call wavetap.arm() before importing large libraries"
        ) from None


def _set_rocm_variables() -> None:
    """Set ROCm's variables as `wavetap run` does. In a child that inherits them, the probe does nothing."""
    path = str(_LIBRARY).replace("\\", "\\\\").replace('"', '\\"')
    tool = f'"{path}"' if " " in path else path
    others = os.environ.get("HSA_TOOLS_LIB", "")
    if tool not in others:
        os.environ["HSA_TOOLS_LIB"] = f"{tool} {others}".rstrip()
    os.environ["HSA_TOOLS_ROCPROFILER_V1_TOOLS"] = "1"
    os.environ["ROCPROFILER_QUEUE_INTERPOSITION"] = "0"
    if os.environ.get("DEBUG_CLR_DIRECT_DOORBELL"):
        os.environ["DEBUG_CLR_DIRECT_DOORBELL"] = "0"


def _rebind_ctypes(probe: Probe) -> None:
    """Point the functions that ctypes has already looked up at the probe. tinygrad looks them up early."""
    for function in gc.get_objects():
        if issubclass(type(function), ctypes._CFuncPtr) and hasattr(function, "__name__"):  # type: ignore[attr-defined]
            address = _POINTER.from_address(ctypes.addressof(function))
            address.value = probe.rebound(function.__name__.encode(errors="replace"), address.value)
