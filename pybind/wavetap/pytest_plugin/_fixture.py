"""The object behind the fixture `gpu_trace`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import wavetap
from wavetap.pytest_plugin._markers import listed

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wavetap._expect.expect import Expect
    from wavetap._options.keywords import Options, RecordingOptions
    from wavetap._scratch import StrPath

__tracebackhide__ = True

# The defaults record all that an expectation may need.
_DEFAULTS = {
    "trace": ["hip-runtime", "kernel", "memory-copy", "memory-allocation", "marker", "pytorch"],
    "arguments": True,
    "lines": True,
}


class GpuTrace:
    """Makes one test's traces, and checks their invariants. The traces are kept if the test fails.

    Attributes:
        traces: The traces made so far.
    """

    def __init__(self, new_path: Callable[[], Path], needed: dict[str, list[str]]) -> None:
        self.traces: list[wavetap.Trace] = []
        self._new_path = new_path
        self._needed = needed  # What the markers add to the options.

    @property
    def trace(self) -> wavetap.Trace:
        """The latest trace."""
        if not self.traces:
            raise wavetap.UsageError(
                "there is no trace yet; ask after gpu_trace.run(), or after the `with` block"
            )
        return self.traces[-1]

    @property
    def expect(self) -> Expect:
        """The latest trace's `expect`."""
        return self.trace.expect

    def run(self, command: Sequence[StrPath], **options: Unpack[Options]) -> wavetap.Trace:
        """Profile a program, as `wavetap.run` does. It must succeed, unless `check=False` is given."""
        return self._add(wavetap.run(command, **self._options({"check": True, **options})))

    @contextlib.contextmanager
    def capture(
        self, *, hooks: wavetap.Hooks | Sequence[wavetap.Hooks] = (), **options: Unpack[RecordingOptions]
    ) -> Iterator[wavetap.Capture]:
        """Trace this process in a `with` block, as `wavetap.capture` does."""
        try:
            wavetap.arm()
        except wavetap.CaptureError as error:
            raise wavetap.CaptureError(
                "give pytest --wavetap-arm, best in `addopts`, if a conftest or a test module uses the GPU "
                f"as it is imported: {error}"
            ) from None
        with wavetap.capture(hooks=hooks, **self._options(dict(options))) as capture:
            yield capture
        self._add(capture.trace)

    def _options(self, given: dict[str, object]) -> dict[str, Any]:
        options: dict[str, Any] = _DEFAULTS | given
        options["output"] = options.get("output") or self._new_path()
        for option, names in self._needed.items():
            options[option] = list(dict.fromkeys([*listed(options.get(option)), *names]))
        return options

    def _add(self, trace: wavetap.Trace) -> wavetap.Trace:
        self.traces.append(trace)
        trace.check()
        return trace
