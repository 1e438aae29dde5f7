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

from wavetap._command import PROGRAM
from wavetap._errors import (
    CalledProcessError,
    LaunchError,
    TimeoutExpired,
    TraceWarning,
    UsageError,
    in_python_terms,
)
from wavetap._scratch import Scratch, StrPath
from wavetap._thread_trace import ThreadTrace
from wavetap._trace import Trace

_USAGE_STATUS = "2"


class Options(TypedDict, total=False):
    """The keyword arguments of `run` and `stream`, which `run` explains."""

    trace: str | Sequence[str] | None
    arguments: bool
    sample: bool | float | None
    max_threads: int | None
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
    vgpu: str | None
    vgpu_skip: str | None
    vgpu_private_vram: bool
    vgpu_chaos: int | None
    output: StrPath | None
    overwrite: bool
    buffer_size: int | str | None
    buffer_watermark: int | str | None
    buffer_policy: str | None
    env: Mapping[str, str] | None
    cwd: StrPath | None
    timeout: float | None
    check: bool


_NOT_FLAGS = ("output", "env", "cwd", "timeout", "check")


def _flags(options: Options) -> list[str]:
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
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


class Launch:
    """A command that is being profiled. Once this exists, so does its trace."""

    def __init__(self, command: Sequence[StrPath], options: Options) -> None:
        if isinstance(command, str | bytes | os.PathLike) or not command:
            raise UsageError('give the command as a list of its words, such as ["./app", "--size", "8"]')
        self._command = [os.fspath(word) for word in command]
        self._options = options
        flags = _flags(options)
        self._scratch = Scratch()
        self.path = self._scratch.trace_path(options.get("output"))
        self._started = time.monotonic()
        self._timed_out = False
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
        with self._socket.makefile(errors="replace") as report:
            try:
                self._wavetap = subprocess.Popen(
                    [PROGRAM, "run", *flags, "--", *self._command],
                    env={**(os.environ if env is None else env), "WAVETAP_REPORT_FD": str(theirs.fileno())},
                    cwd=self._options.get("cwd"),
                    pass_fds=[theirs.fileno()],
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

    def kill(self) -> None:
        """Kill the command if it still runs, and let wavetap finish the trace."""
        with self._socket, contextlib.suppress(OSError):  # wavetap may have ended.
            self._socket.send(b"k", socket.MSG_NOSIGNAL)
        self._wavetap.wait()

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
