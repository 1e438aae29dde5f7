"""A profiler for AMD GPUs whose traces are Arrow tables.

    trace = wavetap.run(["./app"])  # or wavetap.open("out.wavetap")
    trace.top_kernels()

Importing this package loads no Go code; making or opening a trace does, and so does `arm`.
"""

from wavetap._capture.annotate import external_id, mark
from wavetap._capture.annotate import range as range
from wavetap._capture.capture import Capture, arm, capture
from wavetap._capture.hooks import Call, CodeObject, Dispatch, Hooks
from wavetap._capture.magic import load_ipython_extension as load_ipython_extension
from wavetap._decode import decode
from wavetap._errors import (
    CaptureError,
    CheckError,
    EmulatedError,
    Error,
    ExpectationError,
    ForkError,
    LaunchError,
    MissingExtraError,
    NewerFormatError,
    NotATraceError,
    TraceWarning,
    UsageError,
)
from wavetap._notebook import show_answers as _show_answers
from wavetap._options.settings import Instrument, ThreadTrace
from wavetap._read.diff import diff
from wavetap._record.attach import Window, attach
from wavetap._record.counters import list_counters
from wavetap._record.launch import CalledProcessError, TimeoutExpired
from wavetap._record.run import Stream, run, stream
from wavetap._trace import Trace
from wavetap._trace import open as open

# `open` and `range` are public too, but `import *` must not hide the built-ins.
__all__ = [
    "Call",
    "CalledProcessError",
    "Capture",
    "CaptureError",
    "CheckError",
    "CodeObject",
    "Dispatch",
    "EmulatedError",
    "Error",
    "ExpectationError",
    "ForkError",
    "Hooks",
    "Instrument",
    "LaunchError",
    "MissingExtraError",
    "NewerFormatError",
    "NotATraceError",
    "Stream",
    "ThreadTrace",
    "TimeoutExpired",
    "Trace",
    "TraceWarning",
    "UsageError",
    "Window",
    "arm",
    "attach",
    "capture",
    "decode",
    "diff",
    "external_id",
    "list_counters",
    "mark",
    "run",
    "stream",
]

_show_answers()
