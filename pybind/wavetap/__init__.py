"""A profiler for AMD GPUs whose traces are Arrow tables.

    trace = wavetap.run(["./app"])
    trace.kernels.group_by("name").aggregate([("duration", "sum")])

Importing this package loads no Go code; opening a trace does.
"""

from wavetap._decode import decode
from wavetap._errors import (
    CalledProcessError,
    CheckError,
    Error,
    ForkError,
    LaunchError,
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
    "Error",
    "ForkError",
    "LaunchError",
    "NewerFormatError",
    "NotATraceError",
    "Stream",
    "ThreadTrace",
    "TimeoutExpired",
    "Trace",
    "TraceWarning",
    "UsageError",
    "decode",
    "open",
    "run",
    "stream",
]
