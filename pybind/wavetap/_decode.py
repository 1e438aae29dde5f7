"""Decoding raw thread traces."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import SupportsIndex

from wavetap import _go
from wavetap._errors import UsageError
from wavetap._scratch import Scratch, StrPath, trace_path
from wavetap._trace import Trace

Bytes = bytes | bytearray | memoryview
Data = StrPath | Bytes | Iterable[Bytes]


def _number(value: SupportsIndex, what: str, bits: int) -> int:
    if not isinstance(value, SupportsIndex) or not 0 <= operator.index(value) < 1 << bits:
        raise UsageError(f"{value!r} is not {what}; give an integer from 0 to {(1 << bits) - 1}")
    return operator.index(value)


def _as_file(data: Data, spool: Path) -> object:
    """Return, for Go, the path of a file with the data. Data in memory is written to `spool`."""
    if isinstance(data, str | os.PathLike):
        if not Path(data).is_file():
            raise UsageError(f"{os.fspath(data)} is not a file; check its path")
        return _go.argument(Path(data))
    spool.parent.mkdir(0o700, exist_ok=True)
    try:
        with spool.open("wb") as file:
            file.writelines([data] if isinstance(data, Bytes) else data)
    except TypeError as error:
        raise UsageError(f"{error}; give each file as a path, bytes, or chunks of bytes") from error
    return _go.argument(spool)


def decode(
    streams: Mapping[int, Data],
    code_objects: Mapping[int, Data] | None = None,
    load_bases: Mapping[int, int] | None = None,
    *,
    output: StrPath | None = None,
    overwrite: bool = False,
) -> Trace:
    """Decode one thread trace of a gfx9, gfx11 or gfx12 GPU. It needs no ROCm.

        trace = wavetap.decode({0: "se0.att"}, code_objects={3: "kernel.out"})

    A damaged stream, or a code object that is left out or wrong, gives what can be trusted; `losses`
    has the rest. For a folder that `rocprofv3 --att` wrote, use `wavetap.open`.

    Args:
        streams: By shader engine, the raw stream: a path, bytes, or chunks of bytes cut anywhere.
        code_objects: By id, the ELF files, given in the same ways.
        load_bases: By id, the address of a code object's virtual address 0, for streams that have
            absolute PCs and no load markers.
        output: Where to keep the decoded trace. Without it, it is temporary, as in `run`.
        overwrite: Whether to replace a trace at `output`.

    Raises:
        UsageError: If an argument is wrong.
        Error: If a stream is of another family of GPUs.
    """
    if not isinstance(streams, Mapping) or not streams:
        raise UsageError('give the streams by shader engine, such as {0: "se0.att"}')
    if not all(isinstance(given or {}, Mapping) for given in (code_objects, load_bases)):
        raise UsageError('give code objects and load bases by id, such as {3: "kernel.out"}')
    scratch, spool = Scratch(), Scratch()
    with _go.entered() as bridge:
        decoding = bridge.NewDecoding()
    for i, (se, data) in enumerate(streams.items()):
        decoding.AddStream(_number(se, "a shader engine", 15), _as_file(data, spool.path / f"stream{i}"))
    for i, (key, data) in enumerate((code_objects or {}).items()):
        file = _as_file(data, spool.path / f"code{i}")
        decoding.AddCodeObject(_number(key, "a code object's id", 31), file)
    for key, address in (load_bases or {}).items():
        decoding.SetLoadBase(_number(key, "a code object's id", 31), _number(address, "an address", 64))
    path = trace_path(output or scratch.path / "trace")
    return Trace(path, _scratch=scratch, _open=lambda *given: decoding.Open(*given, bool(overwrite)))
