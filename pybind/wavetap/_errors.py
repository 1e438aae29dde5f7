"""The exceptions of wavetap."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wavetap._trace import Trace


def in_python_terms(message: str) -> str:
    """Reword a message from Go, whose remedies are the command's options."""
    return message.replace("--overwrite", "overwrite=True")


class Error(Exception):
    """The base of every exception that wavetap raises."""


class UsageError(Error, ValueError):
    """An argument is wrong."""


class LaunchError(Error):
    """The command did not start: it cannot be run, or its trace cannot be written."""


class CaptureError(Error):
    """This process cannot be traced: it used the GPU before it was armed, or is being traced already."""


class MissingExtraError(Error, ImportError):
    """A feature needs a library that is not installed."""


class NotATraceError(Error):
    """The path is not a trace."""


class NewerFormatError(Error):
    """A newer wavetap wrote the trace."""


class CheckError(Error):
    """A trace breaks a rule of the format."""


class ExpectationError(Error, AssertionError):
    """An expectation does not hold, or the trace cannot show that it does."""


class EmulatedError(Error):
    """An expectation was not judged, since the virtual GPU only models what it is about."""


class ForkError(Error):
    """A trace was read in a forked child, where wavetap's Go runtime does not work."""


class CalledProcessError(Error, subprocess.CalledProcessError):
    """The command failed, and `check=True` was given. `trace` is what it left."""

    def __init__(self, returncode: int, cmd: Sequence[str], trace: Trace) -> None:
        subprocess.CalledProcessError.__init__(self, returncode, cmd)
        self.trace = trace


class TimeoutExpired(Error, subprocess.TimeoutExpired):  # noqa: N818 - the name that subprocess uses
    """The command ran out of time and was killed. `trace` is what it left."""

    def __init__(self, cmd: Sequence[str], timeout: float, trace: Trace) -> None:
        subprocess.TimeoutExpired.__init__(self, cmd, timeout)
        self.trace = trace


class TraceWarning(UserWarning):
    """A run went in a way that the user should know of, such as recording no GPU work."""
