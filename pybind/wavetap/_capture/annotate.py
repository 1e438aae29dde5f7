"""Ranges and marks, as ROCTx has them. Unless this process is profiled or armed, they call nothing."""

from __future__ import annotations

import contextlib
import functools
import inspect
import linecache
import os
import sys
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from wavetap._errors import UsageError

if TYPE_CHECKING:
    from wavetap._capture.probe import Probe

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _may_be_profiled() -> bool:
    """Look for the probe's variable. If a wrapper emptied the environment, it is only in /proc's copy."""
    with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as passed:  # noqa: PTH123 - pathlib is slow to import
        if b"WAVETAP_PROBE=" in passed.read():
            return True
    return "WAVETAP_PROBE" in os.environ


recorder: Probe | None = None  # It is set under `wavetap run`, and once the process is armed.
if _may_be_profiled():
    from wavetap._capture.probe import preloaded, standing_by

    recorder = preloaded() or standing_by()


def _encoded(name: object) -> bytes:
    return str(name).replace("\0", "\ufffd").encode(errors="replace")


class Range:
    """What `wavetap.range` returns: a context manager, and a decorator."""

    __slots__ = ("_name", "_pushed")

    def __init__(self, name: object) -> None:
        self._name = name
        self._pushed: list[Probe | None] = []  # A capture may begin or end while the range is open.

    def __enter__(self) -> None:
        probe = recorder
        self._pushed.append(probe)
        if probe:
            probe.push(_encoded(self._name))

    def __exit__(self, kind: object, exception: object, traceback: object) -> None:
        probe = self._pushed.pop()
        if probe:
            probe.pop()

    def __call__(self, function: _Function) -> _Function:
        name = self._name

        def plain(*args: object, **kwargs: object) -> object:
            if not recorder:
                return function(*args, **kwargs)
            with Range(name):
                return function(*args, **kwargs)

        async def coroutine(*args: object, **kwargs: object) -> object:
            with _unnested(name):
                return await function(*args, **kwargs)

        def generator(*args: object, **kwargs: object) -> Generator[object, object, object]:
            with _unnested(name):
                return (yield from function(*args, **kwargs))

        wrapper: Callable[..., object] = generator if inspect.isgeneratorfunction(function) else plain
        wrapper = coroutine if inspect.iscoroutinefunction(function) else wrapper
        return cast("_Function", functools.wraps(function)(wrapper))


@contextlib.contextmanager
def _unnested(name: object) -> Iterator[None]:
    """Record a range that other code may interrupt, and so cannot be on the thread's stack of ranges."""
    probe = recorder
    started = probe and probe.start(_encoded(name))
    try:
        yield
    finally:
        if probe:
            probe.stop(started)


def _name_of(function: object) -> str:
    return getattr(function, "__qualname__", repr(function))


@overload
def range(name: str) -> Range: ...
@overload
def range(name: _Function) -> _Function: ...
def range(name: str | _Function) -> Range | _Function:
    """Name a stretch of this thread's work, under `wavetap run` or in a capture.

        with wavetap.range("step"): ...

        @wavetap.range("forward")  # or plain @wavetap.range, for the function's own name
        def forward(x): ...

    It becomes a row of `markers`, and is in the `range` of the kernels and copies launched inside it.
    The range of a decorated generator or coroutine lasts until that ends, and is in no `range`.
    """
    return Range(_name_of(name))(name) if callable(name) else Range(name)


class Mark(contextlib.nullcontext[None]):
    """What `wavetap.mark` returns: a context manager that does nothing more, and a decorator."""

    def __init__(self, name: object) -> None:
        super().__init__()
        self._name = name

    def __call__(self, function: _Function) -> _Function:
        def plain(*args: object, **kwargs: object) -> Any:  # noqa: ANN401 - whatever the function returns
            if probe := recorder:
                probe.mark(_encoded(self._name))
            return function(*args, **kwargs)

        async def coroutine(*args: object, **kwargs: object) -> object:
            return await plain(*args, **kwargs)

        wrapper = coroutine if inspect.iscoroutinefunction(function) else plain
        return cast("_Function", functools.wraps(function)(wrapper))


@overload
def mark(name: str) -> Mark: ...
@overload
def mark(name: _Function) -> _Function: ...
def mark(name: str | _Function) -> Mark | _Function:
    """Record this moment, as a row of `markers`. As a decorator, it marks each call instead."""
    if callable(name):
        return Mark(_name_of(name))(name)
    if probe := recorder:
        caller = sys._getframe(1)  # Making a decorator, on a line that begins with @, records no mark.
        if not linecache.getline(caller.f_code.co_filename, caller.f_lineno).lstrip().startswith("@"):
            probe.mark(_encoded(name))
    return Mark(name)


@contextlib.contextmanager
def external_id(value: int) -> Iterator[None]:
    """Give the calls and dispatches that this thread makes in the block an id, which `Hooks` get.

    The blocks nest. The id is from 1 to 2**64 - 1.
    """
    if not isinstance(value, int) or not 0 < value < 1 << 64:
        raise UsageError(f"{value!r} cannot be an external id; give an integer from 1 to 2**64 - 1")
    probe = recorder
    outer = probe and probe.external_id(value)
    try:
        yield
    finally:
        if probe:
            probe.external_id(outer)
