"""Runs `wavetap run`. The collector has a process of its own, so it outlives a crash of this one."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

from wavetap._errors import (
    CalledProcessError,
    LaunchError,
    TimeoutExpired,
    TraceWarning,
    UsageError,
    in_python_terms,
)
from wavetap._program import PROGRAM
from wavetap._scratch import Scratch, StrPath
from wavetap._thread_trace import ThreadTrace
from wavetap._trace import Trace

_USAGE_STATUS = "2"


class RecordingOptions(TypedDict, total=False):
    """The keyword arguments that `capture` shares with `run`, which explains them."""

    trace: str | Sequence[str] | None
    arguments: bool
    lines: bool
    counters: str | Sequence[str] | None
    thread_trace: ThreadTrace | None
    extra_counters: StrPath | None
    kernel_include_regex: str | None
    kernel_exclude_regex: str | None
    kernel_iteration_range: str | int | Iterable[int] | None
    dispatch_range: str | int | Iterable[int] | None
    range: str | Sequence[str] | None
    gpu_index: int | Sequence[int] | None
    selected_regions: bool
    collection_period: str | Sequence[str] | None
    collection_period_unit: str | None
    output: StrPath | None
    overwrite: bool
    buffer_size: int | str | None
    buffer_watermark: int | str | None
    buffer_policy: str | None


class Options(RecordingOptions, total=False):
    """The keyword arguments of `run` and `stream`."""

    sample: bool | float | None
    max_threads: int | None
    vgpu: str | None
    vgpu_skip: str | None
    vgpu_private_vram: bool
    vgpu_chaos: int | None
    env: Mapping[str, str] | None
    cwd: StrPath | None
    timeout: float | None
    check: bool


_NOT_FLAGS = ("output", "env", "cwd", "timeout", "check")


def flags_for(options: RecordingOptions, allowed: type[RecordingOptions]) -> list[str]:
    """Return the flags of `wavetap run` that the options stand for."""
    if unknown := options.keys() - allowed.__annotations__.keys():
        known = ", ".join(allowed.__annotations__)
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}; choose from {known}")
    settings: dict[str, object] = {name: value for name, value in options.items() if name not in _NOT_FLAGS}
    if (thread_trace := settings.pop("thread_trace", None)) is not None:
        if not isinstance(thread_trace, ThreadTrace):
            raise UsageError("thread_trace takes settings, such as wavetap.ThreadTrace()")
        settings |= {"att": True} | {f"att_{name}": value for name, value in vars(thread_trace).items()}
    flags = []
    for name, value in settings.items():
        if value is None:
            continue
        flag = "pmc" if name == "counters" else name.replace("_", "-")
        items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        if not items and name not in ("trace", "counters"):
            raise UsageError(f"{name} is empty, which would choose nothing; fill it, or leave it out")
        flags += [f"--{flag}={item}" for item in items or [""]]
    return flags


class _Run:
    """A `wavetap run` that has started. Once this exists, so does its trace."""

    def __init__(self, command: list[str], flags: list[str], options: Options) -> None:
        self._command, self._options = command, options
        self._scratch = Scratch()
        self.path = self._scratch.trace_path(options.get("output"))
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)  # Whatever the default is.
        theirs.settimeout(None)
        try:
            self._start([f"--trace-path={self.path}", "--no-summary", *flags], theirs)
        except BaseException:
            self._socket.close()
            raise

    def _start(self, flags: list[str], theirs: socket.socket) -> None:
        env = self._options.get("env")
        inherited = {"WAVETAP_REPORT_FD": theirs.fileno(), "WAVETAP_LIFELINE_FD": self._scratch.lifeline}
        with self._socket.makefile(errors="replace") as report:
            try:
                self._wavetap = subprocess.Popen(
                    [PROGRAM, "run", *flags, "--", *self._command],
                    env={**(os.environ if env is None else env), **{k: str(v) for k, v in inherited.items()}},
                    cwd=self._options.get("cwd"),
                    pass_fds=list(inherited.values()),
                    start_new_session=not self._command,  # Ctrl-C is not for a capture's collector.
                )
            except OSError as error:
                raise LaunchError(f"cannot start the command: {error}; check that path") from None
            finally:
                theirs.close()
            try:
                outcome, _, detail = report.readline().strip().partition(" ")
            except BaseException:
                self._wavetap.terminate()
                self._wavetap.wait()
                raise
        if outcome != "started":
            self._wavetap.wait()
            status, _, message = detail.partition(" ")
            message = in_python_terms(message)
            kind = UsageError if status == _USAGE_STATUS else LaunchError
            raise kind(message or f"wavetap ended with status {self._wavetap.returncode}; see its stderr")
        self.settings = detail

    def kill(self) -> None:
        """Kill the command if it still runs, or end the capture, and let wavetap finish the trace."""
        with self._socket, contextlib.suppress(OSError):  # wavetap may have ended.
            self._socket.send(b"k", socket.MSG_NOSIGNAL)
        self._wavetap.wait()


class Collector(_Run):
    """The collector of a capture. `settings` is what the probe needs to reach it, in JSON."""

    def __init__(self, flags: list[str], options: RecordingOptions) -> None:
        super().__init__([], ["--capture", *flags], {"output": options.get("output")})

    def trace(self) -> Trace:
        """Return the trace, after `kill`."""
        return Trace(self.path, self._scratch)


class Launch(_Run):
    """A command that is being profiled."""

    def __init__(self, command: Sequence[StrPath], options: Options) -> None:
        if isinstance(command, str | bytes | os.PathLike) or not command:
            raise UsageError('give the command as a list of its words, such as ["./app", "--size", "8"]')
        self._started = time.monotonic()
        self._timed_out = False
        super().__init__([os.fspath(word) for word in command], flags_for(options, Options), options)

    def wait(self, seconds: float | None = None) -> bool:
        """Return whether the run ended within that time. At the timeout, kill the command."""
        timeout = self._options.get("timeout")
        left = None if timeout is None else self._started + timeout - time.monotonic()
        limits = [limit for limit in (seconds, left) if limit is not None]
        try:
            self._wavetap.wait(min(limits, default=None))
        except subprocess.TimeoutExpired:
            if left != min(limits):
                return False
            self._timed_out = True
            self.kill()
        return True

    def result(self) -> Trace:
        """Return the trace of the run, which has ended, or raise as the options ask."""
        trace = Trace(self.path, self._scratch)
        if self._timed_out:
            raise TimeoutExpired(self._command, self._options.get("timeout") or 0, trace)
        for note in trace.notes:
            warnings.warn(note, TraceWarning, stacklevel=3)
        returncode = self._wavetap.returncode if trace.returncode is None else trace.returncode
        if returncode and self._options.get("check"):
            raise CalledProcessError(returncode, self._command, trace)
        return trace
