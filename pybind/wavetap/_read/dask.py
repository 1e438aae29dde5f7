"""Spreads the work on a trace over a Dask cluster. Each task reads the files of one rank, or of one host."""

from __future__ import annotations

import dataclasses
import os
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from wavetap import _go
from wavetap._errors import Error, MissingExtraError, NotATraceError
from wavetap._read.query import query
from wavetap._read.reader import TraceReader
from wavetap._scratch import Scratch

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd
    from distributed import Client

_FAN_IN = 8  # How many partial results one task combines.


@dataclasses.dataclass
class _Piece:
    """Some ranks of a trace, and the query to apply to them."""

    path: Path
    description: bytes  # An analysis.Piece in JSON.
    scratch: Scratch | None = None  # Keeps a temporary trace's files while a task may need them.
    # A token of its own keeps Dask from reusing an earlier result, since the files may have grown.
    token: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)

    def __reduce__(self) -> tuple[object, ...]:
        return _Piece, (self.path, self.description, None, self.token)

    def open(self) -> TraceReader:
        description = _go.argument(self.description)
        try:
            return TraceReader(self.path, _open=lambda trace, *paths: trace.OpenPiece(*paths, description))
        except NotATraceError as error:
            raise Error(f"a Dask worker cannot open {self.path}; put it where all of them see it") from error


def _split(trace: TraceReader, method: str, options: object) -> list[_Piece]:
    descriptions = _go.finish(trace._go.Split, method, options)
    path = Path(os.fsdecode(bytes(trace._go.Directory())))
    return [_Piece(path, description, trace._scratch) for description in descriptions]


def _read(piece: _Piece, method: str) -> bytes:
    trace = piece.open()
    return _go.finish(trace._go.ReadPiece, method)[0]


def _combine(partials: list[bytes], method: str) -> bytes:
    with _go.entered() as bridge:
        return _go.finish(bridge.Combine, method, partials)[0]


def gather(trace: TraceReader, client: Client, method: str, options: object) -> bytes:
    """Return the combined partial results of all ranks. If a worker dies, Dask repeats its tasks."""
    results = client.map(_read, _split(trace, method, options), method=method, pure=False)
    while len(results) != 1:
        groups = [results[at : at + _FAN_IN] for at in range(0, len(results), _FAN_IN)] or [[]]
        results = [client.submit(_combine, group, method, pure=False) for group in groups]
    return bytes(results[0].result())


def _plain(kind: pa.DataType) -> pa.DataType:
    """Return a type without dictionaries, which differ from one partition to the next."""
    if isinstance(kind, pa.ListType):
        return pa.list_(_plain(kind.value_type))
    return pa.string() if pa.types.is_dictionary(kind) else kind


def _frame(table: pa.Table) -> pd.DataFrame:
    import pandas as pd

    schema = pa.schema([field.with_type(_plain(field.type)) for field in table.schema])
    return table.cast(schema).to_pandas(types_mapper=pd.ArrowDtype)


def _partition(
    piece: _Piece, table: str, short_names: dict[str, str], columns: list[str] | None = None
) -> pd.DataFrame:
    rows = piece.open().table(table)
    if short_names:  # A piece alone tells apart only the kernels of its own rank.
        known = pc.index_in(rows["name"], value_set=pa.array(list(short_names)))
        short = pc.take(pa.array(list(short_names.values())), known)
        rows = rows.set_column(rows.column_names.index("short_name"), "short_name", short)
    return _frame(rows if columns is None else rows.select(columns))


def to_dask(trace: TraceReader, table: str) -> dd.DataFrame:
    """Return a table with a partition for each rank."""
    try:
        import dask.dataframe as dd
    except ImportError as error:
        raise MissingExtraError("trace.to_dask needs Dask: pip install 'wavetap[dask]'") from error

    meta = _frame(trace._schema(table).empty_table())
    pieces = _split(trace, "summary", query())
    if pieces:
        short_names = trace._short_names() if table == "kernels" else {}
        return dd.from_map(_partition, pieces, table=table, short_names=short_names, meta=meta, label=table)
    return dd.from_pandas(meta)
