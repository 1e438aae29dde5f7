"""Runs `wavetap run`. The collector has a process of its own, so it outlives a crash of this one."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import sys
import time
import warnings
from collections.abc import Sequence

from wavetap._errors import Error, LaunchError, TraceWarning, UsageError
from wavetap._options.flags import flags_for, in_keywords
from wavetap._options.keywords import Options, RecordingOptions
from wavetap._program import PROGRAM
from wavetap._scratch import Scratch, StrPath, trace_path
from wavetap._trace import Trace

USAGE_STATUS = 2  # The exit status of wavetap when an option is wrong.


class CalledProcessError(Error, subprocess.CalledProcessError):
    """The command failed, and `check=True` was given. `trace` is what was recorded."""

    def __init__(self, returncode: int, cmd: Sequence[str], trace: Trace) -> None:
        subprocess.CalledProcessError.__init__(self, returncode, cmd)
        self.trace = trace


class TimeoutExpired(Error, subprocess.TimeoutExpired):  # noqa: N818 - the name that subprocess uses
    """The command ran out of time and was killed. `trace` is what was recorded."""

    def __init__(self, cmd: Sequence[str], timeout: float, trace: Trace) -> None:
        subprocess.TimeoutExpired.__init__(self, cmd, timeout)
        self.trace = trace


class _Recorder:
    """The wavetap process that records. cmd/wavetap/python.go describes the socket that it reports on.

    The constructor returns once the recording has started, and so the trace exists.
    """

    def __init__(self, command: list[str], flags: list[str], options: Options, subcommand: str) -> None:
        self._command, self._options, self._subcommand = command, options, subcommand
        self._scratch = Scratch()
        self.path = trace_path(options.get("output") or self._scratch.path / "trace")
        self._socket, child_socket = socket.socketpair()
        self._socket.settimeout(None)  # The program may have set a default timeout for sockets.
        child_socket.settimeout(None)
        try:
            with child_socket:
                self._spawn([f"--trace-path={self.path}", "--no-summary", *flags], child_socket.fileno())
            self.settings = self._wait_for_start([self.path, *command[:1], *options.values()])
        except BaseException:
            self._socket.close()
            raise

    def _spawn(self, flags: list[str], report_fd: int) -> None:
        env = self._options.get("env")
        inherited = {"WAVETAP_REPORT_FD": report_fd, "WAVETAP_LIFELINE_FD": self._scratch.cleaner_pipe}
        try:
            self._wavetap = subprocess.Popen(
                [PROGRAM, self._subcommand, *flags, "--", *self._command],
                env={**(os.environ if env is None else env), **{k: str(v) for k, v in inherited.items()}},
                cwd=self._options.get("cwd"),
                pass_fds=list(inherited.values()),
                start_new_session=not self._command,  # Ctrl-C must not reach the collector of a capture.
            )
        except OSError as error:
            raise LaunchError(f"cannot start the command: {error}; check that path") from None

    def _wait_for_start(self, given: list[object]) -> str:
        """Pass on wavetap's warnings, and return what follows "started" in its report."""
        with self._socket.makefile(errors="replace") as report:
            try:
                while True:
                    outcome, _, detail = report.readline().strip().partition(" ")
                    if outcome != "print":
                        break
                    print("wavetap:", in_keywords(detail, *given), file=sys.stderr)
            except BaseException:
                self._wavetap.terminate()
                self._wavetap.wait()
                raise
        if outcome == "started":
            return detail
        returncode = self._wavetap.wait()
        status, _, message = detail.partition(" ")
        kind = UsageError if status == str(USAGE_STATUS) else LaunchError
        raise kind(in_keywords(message, *given) or f"wavetap ended with status {returncode}; see its stderr")

    def kill(self) -> None:
        """Kill the command if it still runs, or end the capture, and let wavetap finish the trace."""
        if self.settings == "replaced":  # wavetap could not start its threads, so it execed the command.
            self._wavetap.kill()
        with self._socket, contextlib.suppress(OSError):  # wavetap may have ended.
            self._socket.send(b"k", socket.MSG_NOSIGNAL)
        self._wavetap.wait()

    def trace(self) -> Trace:
        """Open the trace, once the recording has ended."""
        return Trace(self.path, _scratch=self._scratch)


class Collector(_Recorder):
    """The collector of a capture. `settings` is what the probe needs to reach it, in hexadecimal."""

    def __init__(self, flags: list[str], options: RecordingOptions) -> None:
        super().__init__([], ["--capture", *flags], {"output": options.get("output")}, "run")


class Attacher(_Recorder):
    """The recorder of a window."""

    def __init__(self, pid: int, flags: list[str], options: RecordingOptions) -> None:
        super().__init__([str(pid)], flags, {"output": options.get("output")}, "attach")

    def wait(self) -> None:
        """Wait for the end of a window that has a duration."""
        self._wavetap.wait()


class Launch(_Recorder):
    """A command that is being profiled."""

    def __init__(self, command: Sequence[StrPath], options: Options) -> None:
        if isinstance(command, str | bytes | os.PathLike) or not command:
            raise UsageError('give the command as a list of its words, such as ["./app", "--size", "8"]')
        if options.get("instrument") and options.get("input"):
            raise UsageError("instrument= cannot go with input=; give the file's options as keywords")
        self._started = time.monotonic()
        self._timed_out = False
        subcommand = "instrument" if options.get("instrument") else "run"
        super().__init__(
            [os.fspath(word) for word in command], flags_for(options, Options), options, subcommand
        )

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
        trace = self.trace()
        if self._timed_out:
            raise TimeoutExpired(self._command, self._options.get("timeout") or 0, trace)
        for note in trace.notes:
            warnings.warn(note, TraceWarning, stacklevel=3)
        returncode = self._wavetap.returncode if trace.returncode is None else trace.returncode
        if returncode and self._options.get("check"):
            raise CalledProcessError(returncode, self._command, trace)
        return trace
