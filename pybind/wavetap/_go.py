"""Loads the Go extension and calls it. Its objects are not safe to copy, so users never get one."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import mmap
import os
import re
import resource
import signal
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from wavetap import _errors
from wavetap._options.flags import in_keywords

if TYPE_CHECKING:
    import pyarrow as pa

_RULES = "WAVETAP_KERNEL_RULES"
_WAIT_MS = 50
_CANCEL_MS = 2000
_GO_THREADS, _GO_ADDRESS_BYTES, _GO_DATA_BYTES = 8, 1536 << 20, 128 << 20
_loaded_in: int | None = None


def usable() -> bool:
    """Return whether Go was loaded in this process, and not in a parent that forked it."""
    return _loaded_in == os.getpid()


def _check_limits() -> None:
    """Try out the memory and threads that Go needs to start, because Go aborts if it cannot have them."""
    release = threading.Event()
    try:
        with contextlib.ExitStack() as taken:
            taken.enter_context(mmap.mmap(-1, _GO_ADDRESS_BYTES, mmap.MAP_PRIVATE, prot=0))
            taken.enter_context(mmap.mmap(-1, _GO_DATA_BYTES, mmap.MAP_PRIVATE))
            for _ in range(_GO_THREADS):
                thread = threading.Thread(target=release.wait)
                thread.start()
                taken.callback(thread.join)
                taken.callback(release.set)
    except (OSError, RuntimeError) as error:
        if "shutdown" not in str(error):  # Python starts no thread from its exit handlers, though Go can.
            raise _errors.Error(
                f"this process has too little room to load wavetap ({error}); "
                "raise `ulimit -u`, `ulimit -v` or `ulimit -d`"
            ) from None


@functools.cache
def _load() -> Any:  # noqa: ANN401 - gopy's modules have no types
    global _loaded_in
    _check_limits()
    _loaded_in = os.getpid()
    open_files = resource.getrlimit(resource.RLIMIT_NOFILE)  # Go raises this limit as it starts.
    # Go's threads inherit the mask, and so take no signal that the program means to wait for.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        bridge = importlib.import_module("wavetap._native.bridge")
        bridge._gopy.NumHandles()  # Go starts on a thread of its own; any call waits for that.
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    resource.setrlimit(resource.RLIMIT_NOFILE, open_files)
    # A forked child must not enter Go when it drops an object that it inherited. The names are bound here
    # because globals may be gone when the interpreter ends.
    release, loaded_in, getpid = bridge._gopy.DecRef, _loaded_in, os.getpid
    bridge._gopy.DecRef = lambda handle: release(handle) if getpid() == loaded_in else None
    drop = bridge._gopy.DecRef
    for kind in vars(bridge).values():
        if isinstance(kind, type) and "__del__" in vars(kind):
            kind.__del__ = lambda self: drop(self.handle)  # type: ignore[attr-defined]
    return bridge


@functools.lru_cache(maxsize=1)
def _pass_rules(path: str) -> None:
    """Tell Go the file of rules for kernels, which a notebook may name at any time."""
    bridge = _load()
    bridge.Setenv(_RULES, bridge.go.Slice_byte.from_bytes(os.fsencode(path)))


@contextlib.contextmanager
def entered(*given: object) -> Iterator[Any]:
    """Give the Go package `bridge`, and turn its errors into wavetap's. `given` is as for `in_keywords`."""
    bridge = _load()
    if not usable():
        raise _errors.ForkError(
            "a trace cannot be read or captured in a process that was forked after wavetap had read one, "
            "or was armed; "
            'fetch the tables before forking, or use multiprocessing.get_context("spawn")'
        )
    _pass_rules(os.environ.get(_RULES, ""))
    try:
        yield bridge
    except RuntimeError as error:
        kind, _, message = str(error).partition(":")
        if not hasattr(_errors, kind):  # The error is not from Go: a signal handler may raise anything.
            raise
        raise getattr(_errors, kind)(in_keywords(message, *given)) from None


def argument(value: object) -> object:
    """Convert a path or bytes to Go's []byte, and a list of texts or bytes to [][]byte."""
    with entered() as bridge:
        if isinstance(value, list):
            return bridge.Slice_Slice_byte([argument(os.fsencode(item)) for item in value])
        if isinstance(value, bytes | os.PathLike):
            return bridge.go.Slice_byte.from_bytes(os.fsencode(value))
    return value


def string(text: str) -> str:
    """Return text that gopy can pass as a string: UTF-8 with no NUL, as stored names are."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def _copied(values: Any) -> list[bytes]:  # noqa: ANN401 - gopy's objects have no types
    return [bytes(value) if len(value) else b"" for value in values]  # gopy panics on copying an empty slice.


def texts(values: Any) -> list[str]:  # noqa: ANN401 - gopy's objects have no types
    """Decode Go's [][]byte, or the result of `finish`."""
    return [value.decode(errors="replace") for value in _copied(values)]


def finish(start: Callable[..., Any], *arguments: object) -> list[bytes]:
    """Call a function of the bridge that starts a job, and return the job's result. Ctrl-C cancels it."""
    given = (item for one in arguments for item in (one if isinstance(one, list) else [one]))
    with entered(*(path for path in given if isinstance(path, os.PathLike))):
        job = start(*map(argument, arguments))
        try:
            while not job.Wait(_WAIT_MS):
                pass
            return _copied(job.Result())
        finally:
            job.Cancel()
            job.Wait(_CANCEL_MS)  # This gives a cancelled job time to remove its unfinished files.


def table(start: Callable[..., Any], *arguments: object) -> pa.Table:
    """Return the result of a job that answers with a table."""
    import pyarrow as pa

    answer = pa.ipc.open_stream(finish(start, *arguments)[0]).read_all()
    metadata = answer.schema.metadata or {}
    if notes := metadata.get(b"notes"):
        metadata[b"notes"] = in_keywords(notes.decode(errors="replace")).encode()
    return answer.replace_schema_metadata(metadata)


@functools.cache
def _stream_capsule(extension: str) -> Callable[[object], object]:
    """Return the function of pybind/capsule.c."""
    function = ctypes.PyDLL(extension).stream_capsule
    function.argtypes, function.restype = [ctypes.py_object], ctypes.py_object
    return function


class _Stream:
    """The object that pyarrow takes a table's C stream from."""

    def __init__(self, source: Any, name: str) -> None:  # noqa: ANN401 - gopy's objects have no types
        self._fill = functools.partial(source.FillStream, name)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        with entered() as bridge:
            return _stream_capsule(bridge._gopy.__file__)(self._fill)


def reader(source: object, name: str) -> pa.RecordBatchReader:
    """Return a reader of a table of the bridge's `Trace` or `Follower`."""
    import pyarrow as pa  # It is imported here, so that importing wavetap does not load it.

    return pa.RecordBatchReader.from_stream(_Stream(source, name))


def drain(batches: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """Yield a reader's batches, with Go's errors as wavetap's."""
    try:
        yield from batches
    except OSError as error:
        raise _errors.Error(str(error)) from None
