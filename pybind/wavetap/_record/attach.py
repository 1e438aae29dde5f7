"""Recording a window of a program that is running."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, overload

from wavetap._errors import TraceWarning, UsageError
from wavetap._options.flags import flags_for
from wavetap._options.keywords import WindowOptions, documents
from wavetap._record.launch import Attacher

if TYPE_CHECKING:
    import datetime

    from typing_extensions import Self, Unpack

    from wavetap._trace import Trace

    _Duration = float | str | datetime.timedelta


class Window:
    """A trace of another process, from `start` to `stop`, or for a `with` block. `attach` makes one."""

    def __init__(self, pid: int, options: WindowOptions, duration: _Duration | None = None) -> None:
        """Check the options. Only `wavetap.attach` calls this."""
        self._flags = [*flags_for(options, WindowOptions), *flags_for({"for": duration})]
        self._pid, self._options, self._timed = pid, options, duration is not None
        self._attacher: Attacher | None = None
        self._trace: Trace | None = None

    def start(self) -> Self:
        """Begin to record. All that the program launches after this returns is in the trace."""
        if self._attacher:
            raise UsageError("the window is open already; call stop() first")
        self._trace, self._attacher = None, Attacher(self._pid, self._flags, self._options)
        return self

    def _end(self, *, wait: bool) -> Trace:
        attacher, self._attacher = self._attacher, None
        if not attacher:
            raise UsageError("the window is not open; use it in a `with` block, or call start()")
        try:
            if wait:
                attacher.wait()
        finally:
            attacher.kill()
        self._trace = attacher.trace()
        return self._trace

    def stop(self) -> Trace:
        """End the window, wait for the GPU work that was launched in it, and return the trace."""
        trace = self._end(wait=self._timed)
        for note in trace.notes:
            warnings.warn(note, TraceWarning, stacklevel=3)
        return trace

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, kind: object, exception: object, traceback: object) -> None:
        if self._attacher and exception is None:
            self.stop()
        elif self._attacher:
            self._end(wait=False)

    @property
    def trace(self) -> Trace:
        """The trace, once the window has ended, even if its block raised."""
        if not self._trace:
            raise UsageError("the window has not ended; ask for its trace after the `with` block")
        return self._trace


@overload
def attach(pid: int, duration: None = None, **options: Unpack[WindowOptions]) -> Window: ...
@overload
def attach(pid: int, duration: _Duration, **options: Unpack[WindowOptions]) -> Trace: ...


@documents(WindowOptions)
def attach(pid: int, duration: _Duration | None = None, **options: Unpack[WindowOptions]) -> Trace | Window:
    """Record a window of a program that stands by, and leave it running.

        trace = wavetap.attach(pid, duration=2)

        with wavetap.attach(pid) as window:
            send_a_request()
        window.trace.top_kernels()

    Args:
        pid: Any process under `wavetap run --standby`, or a Python process that has called `wavetap.arm`.
        duration: Seconds, or a time such as "250ms". Without it, the result is a `Window`.
        **options: Any of those below.

    Raises:
        UsageError: If an option is wrong.
        LaunchError: If the process was not prepared, is another user's, or is being recorded already.
    """
    window = Window(pid, options, duration)
    return window if duration is None else window.start().stop()
