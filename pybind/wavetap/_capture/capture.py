"""Tracing this process."""

from __future__ import annotations

import atexit
import dataclasses
import os
import threading
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from wavetap._capture import annotate
from wavetap._capture.hooks import HookRunner, Hooks
from wavetap._capture.probe import HOOK, Probe, armed, preloaded
from wavetap._errors import CaptureError, TraceWarning, UsageError
from wavetap._options.flags import flags_for
from wavetap._options.keywords import RecordingOptions
from wavetap._options.settings import ThreadTrace
from wavetap._record.launch import Collector
from wavetap._trace import Trace

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_ONLY_FOR_RUN = {
    "sample max_threads instrument": "host profiling needs the probe preloaded; use wavetap.run",
    "vgpu vgpu_skip vgpu_private_vram vgpu_chaos": "start Python under `wavetap vgpu` instead",
    "env cwd timeout check input pmc_group_interval preload": "a capture starts no command; use wavetap.run",
    "keep_last hang_after": "they watch a whole run; use wavetap.run",
}
_REFUSALS = {  # By the values in core/internal/protocol/wire/standby.go.
    1: "`wavetap attach` is recording this process; wait for its window to end",
    2: "cannot share memory with the collector; raise the limits on memory and open files",
}
_capture_lock = threading.Lock()  # Held while a capture runs.


def arm() -> None:
    """Install wavetap's hooks in this process, so that `capture` or `wavetap attach` can trace it later.

    Call it before anything uses the GPU; importing a GPU library does not. It may be called again, and
    under `wavetap run` it does nothing. It loads wavetap's Go runtime, adds the probe to `HSA_TOOLS_LIB`,
    and sets `ROCPROFILER_QUEUE_INTERPOSITION=0`, without which `torch.profiler` would hang.

    Raises:
        CaptureError: If the HSA runtime has already started.
    """
    if not preloaded():
        annotate.recorder = armed()


class Capture:
    """A trace of this process, from `start` to `stop`, or for a `with` block. `wavetap.capture` makes one."""

    def __init__(self, hooks: Hooks | Sequence[Hooks], options: RecordingOptions) -> None:
        """Check the options. Only `wavetap.capture` calls this."""
        for names, remedy in _ONLY_FOR_RUN.items():
            if given := options.keys() & names.split():
                raise UsageError(f"a capture cannot take {min(given)}: {remedy}")
        self._hooks = list(hooks) if isinstance(hooks, Sequence) else [hooks]
        if not all(isinstance(one, Hooks) for one in self._hooks):
            raise UsageError("hooks takes wavetap.Hooks(call_enter=f, ...), or a list of those")
        settings = options.get("thread_trace")
        self._manual = isinstance(settings, ThreadTrace) and settings.mode == "manual"
        if settings and self._manual:
            options["thread_trace"] = dataclasses.replace(settings, mode="device")
        self._options, self._flags = options, flags_for(options, RecordingOptions)
        self._hook_runner = HookRunner(self._hooks)
        self._probe: Probe | None = None  # It is set only while the capture runs.
        self._collector: Collector | None = None
        self._trace: Trace | None = None

    def start(self) -> Self:
        """Begin to record. Work that was launched earlier is not in the trace."""
        if preloaded():
            raise CaptureError(
                "this process is already being profiled by `wavetap run`; leave out one or the other, "
                "or use wavetap.range to name the part that matters"
            )
        probe = annotate.recorder = armed()
        acquired = _capture_lock.acquire(blocking=False)
        if not acquired:
            raise CaptureError(
                "another capture is running in this process; end it first, or use wavetap.range"
            )
        self._trace, self._collector, self._pid = None, None, os.getpid()
        self._hook_runner = HookRunner(self._hooks)
        self._callback = HOOK(self._hook_runner.handle)
        try:
            self._collector = Collector(self._flags, self._options)
            self._begin(probe, self._collector)
        except BaseException:
            self._end()
            raise
        return self

    def _begin(self, probe: Probe, collector: Collector) -> None:
        wanted = [self._hook_runner.wants(subject) for subject in ("call", "dispatch", "code")]
        self._probe = probe
        atexit.register(self._end)
        probe.expect_hooks(any(wanted))
        refusal = probe.begin(bytes.fromhex(collector.settings), self._callback, *wanted, self._manual)
        if refusal:
            raise CaptureError(_REFUSALS[refusal])

    def _end(self) -> None:
        if self._pid != os.getpid():  # A forked child must not end its parent's capture.
            return
        atexit.unregister(self._end)
        try:
            if probe := self._probe:
                try:
                    probe.end()
                finally:
                    probe.expect_hooks(False)
        finally:
            self._probe = None
            _capture_lock.release()
            if self._collector:
                self._collector.kill()

    def stop(self) -> Trace:
        """Wait for the recorded GPU work, as long as some of it finishes every 20 s, and return the trace."""
        if self._running().in_hook():
            raise UsageError("a hook cannot end its capture, which waits for it; call pause() there")
        self._end()
        trace = self.trace
        failures = [f"the hook {name} raised {error!r}" for name, error in self.hook_errors.items()]
        for note in trace.notes + failures:
            warnings.warn(note, TraceWarning, stacklevel=3)
        return trace

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, kind: object, exception: object, traceback: object) -> None:
        if self._probe and exception is None and self._pid == os.getpid():
            self.stop()
        elif self._probe:
            self._end()

    @property
    def trace(self) -> Trace:
        """The trace, once the capture has ended, even if its block raised."""
        if self._probe or not self._collector:
            raise UsageError("the capture has not ended; ask for its trace after the `with` block")
        self._trace = self._trace or self._collector.trace()
        return self._trace

    @property
    def hook_errors(self) -> dict[str, BaseException]:
        """The first exception of each hook that raised one, by the hook's name."""
        return self._hook_runner.errors

    def _running(self) -> Probe:
        if not self._probe:
            raise UsageError("the capture is not running; use it in a `with` block, or call start()")
        return self._probe

    def pause(self) -> None:
        """Record nothing, on any thread, until `resume`. It is `roctxProfilerPause(0)`."""
        self._running().pause(0)

    def resume(self) -> None:
        """Record again after `pause`, or for the first time with `selected_regions=True`."""
        self._running().resume(0)

    def start_thread_trace(self) -> None:
        """Start the thread trace, or have it start once the GPU is first used. A hook may call this."""
        self._hold_thread_trace(False)

    def stop_thread_trace(self) -> None:
        """Stop the thread trace, which makes one row of `captures`. A hook may call this."""
        self._hold_thread_trace(True)

    def _hold_thread_trace(self, held: bool) -> None:
        if not self._manual:
            raise UsageError(
                'to start and stop a thread trace, capture with thread_trace=ThreadTrace(mode="manual")'
            )
        self._running().hold_thread_trace(held)


def capture(*, hooks: Hooks | Sequence[Hooks] = (), **options: Unpack[RecordingOptions]) -> Capture:
    """Trace this process for the length of a `with` block.

        with wavetap.capture() as c:
            model(x)
        c.trace.top_kernels()

    The first capture, or `wavetap.arm()`, must come before anything uses the GPU. Any number may follow,
    one at a time.

    Args:
        hooks: Functions to call as things happen: a `Hooks`, or several.
        **options: Those of `wavetap.run`, except the ones that concern the command, the virtual GPU and
            host profiling. Here `lines` is True and `replay_mode` is "kernel", unless they are given.
            The default of `trace` also has "pytorch".

    Raises:
        UsageError: If an option is wrong.
        CaptureError: If the GPU was used before this process was armed, or it is already being traced.
        LaunchError: If the trace cannot be written.
    """
    options.setdefault("lines", True)
    if options.get("trace") is None:
        options["trace"] = "pytorch"  # It adds to the default, and does nothing until torch is imported.
    return Capture(hooks, options)
