"""A profiler for AMD GPUs whose traces are Arrow tables.

    trace = wavetap.run(["./app"])
    trace.top_kernels()

Importing this package loads no Go code; opening a trace does.
"""

from wavetap._decode import decode
from wavetap._diff import diff
from wavetap._errors import (
    CalledProcessError,
    CheckError,
    EmulatedError,
    Error,
    ExpectationError,
    ForkError,
    LaunchError,
    MissingExtraError,
    NewerFormatError,
    NotATraceError,
    TimeoutExpired,
    TraceWarning,
    UsageError,
)
from wavetap._run import Stream, run, stream
from wavetap._thread_trace import ThreadTrace
from wavetap._trace import Trace, open

__all__ = [
    "CalledProcessError",
    "CheckError",
    "EmulatedError",
    "Error",
    "ExpectationError",
    "ForkError",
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
    "decode",
    "diff",
    "open",
    "run",
    "stream",
]
