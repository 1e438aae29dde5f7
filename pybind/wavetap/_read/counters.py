"""Turning the counters of all passes into one row for each dispatch."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_DISPATCH_BITS = 40


def _identity(table: pa.Table, processes: pa.Array[Any]) -> pa.Array[Any]:
    """Return each row's `launch`. A dispatch that has none gets a unique negative number."""
    place: Any = pc.index_in(table["process"], value_set=processes).cast(pa.int64())
    own: Any = pc.add(pc.multiply(place, pa.scalar(1 << _DISPATCH_BITS)), table["dispatch_id"])
    identity: pa.ChunkedArray[Any] = pc.coalesce(table["launch"], pc.negate(own))
    return identity.combine_chunks()


def by_dispatch(kernels: pa.Table, counters: pa.Table, definitions: pa.Table) -> pa.Table:
    """Return the first row in `kernels` of each launch that was counted, with a column for each counter."""
    processes = kernels["process"].unique()
    launches = _identity(kernels, processes)
    firsts = pc.index_in(_identity(counters, processes).unique(), value_set=launches).drop_null().sort()
    table, launches = kernels.take(firsts), launches.take(firsts)
    for name in definitions["counter"].unique().to_pylist():
        values = counters.filter((pc.field("counter") == name) & pc.field("value").is_valid())
        column = values["value"].take(pc.index_in(launches, value_set=_identity(values, processes)))
        table = table.append_column(f"{name}_counter" if name in kernels.column_names else str(name), column)
    return table
