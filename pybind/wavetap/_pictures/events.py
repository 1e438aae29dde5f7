"""Chooses the events of a timeline, a batch at a time, so that a trace of any size can be drawn."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wavetap import _go
from wavetap._read.query import query
from wavetap._read.reader import TraceReader

Integers = NDArray[np.int64]

LIMIT = 2_000_000
_GAUGES = {"power": "W", "clock": "MHz", "temperature": "°C"}
_NEVER = np.iinfo(np.int64).max


@dataclasses.dataclass
class Events:
    """The events of the first pass that touch a window.

    Attributes:
        tables: Their rows, with `from` and `to` in nanoseconds since the first event on their clock.
        window: The times that are covered.
        last: When the trace's last event ends.
        untimed: How many have no start, in the whole trace.
        left_out: How many more touch the window that was asked for, past `LIMIT`.
        hosts: How many clocks there are.
    """

    tables: dict[str, pa.Table]
    window: tuple[int, int]
    last: int
    untimed: int
    left_out: int
    hosts: int


class _Reader:
    """Reads the timed rows of the first pass, with each clock starting at 0. A parallel job has one clock."""

    def __init__(self, trace: TraceReader) -> None:
        self._trace = trace
        self._later = trace._later_passes()
        self._hosts = {p["process"]: p["host"] for p in trace.processes.to_pylist() if not trace.ranks}
        clocks = _go.table(trace._go.Rows, "clocks", query()).to_pylist()
        timed = [clock for clock in clocks if clock["first"] is not None]
        self.origins: dict[str | None, int] = {clock["host"]: clock["first"] for clock in timed}
        self.untimed: int = sum(clock["untimed"] for clock in clocks)
        self.last: int = max((clock["last"] - clock["first"] for clock in timed), default=0)

    @functools.cached_property
    def _copies(self) -> list[pa.RecordBatch]:
        """Every copy. A copy that the GPU did not execute is drawn at the time of its call."""
        copies = self._trace.all_copies()
        by_call = pc.and_(copies["start"].is_null(), copies["made_by"].is_null())
        times = {
            edge: pc.if_else(by_call, copies[of_call], copies[edge])
            for edge, of_call in (("start", "enqueue"), ("end", "returned"))
        }
        columns = {name: copies[name] for name in ("process", "bytes", "made_by")}
        return pa.table(columns | times | {"direction": copies["direction"].dictionary_encode()}).to_batches()

    def _sensors(self) -> Iterator[pa.RecordBatch]:
        """Yield an event for each reading of each gauge, which is named after its value."""
        for batch in _go.drain(self._trace.batches("sensors")):
            times = {"start": pc.subtract(batch["time"], batch["period"]), "end": batch["time"]}
            for gauge, unit in _GAUGES.items():
                number = pc.cast(pc.round(batch[gauge]), pa.string())
                value = pc.replace_substring_regex(number, "$", f" {unit}", max_replacements=1)
                columns = {name: batch[name] for name in ("process", "gpu_index", "throttled_by")} | times
                columns |= {"gauge": pa.repeat(gauge, len(batch)), "value": value.dictionary_encode()}
                yield pa.record_batch(columns).filter(batch[gauge].is_valid())

    def _first_pass(self, table: str) -> Iterator[pa.RecordBatch]:
        made = {"copies": lambda: self._copies, "sensors": self._sensors}
        for batch in made[table]() if table in made else _go.drain(self._trace.batches(table)):
            yield (batch.filter(~np.isin(batch["process"], self._later)) if self._later else batch)

    def _origin(self, table: str, process: int) -> int:
        shift = 0 if table == "copies" else self._trace._shift(process)  # Answers are on the job's clock.
        return self.origins.get(self._hosts.get(process), _NEVER // 2) - shift

    def touching(self, table: str, left: int, right: int) -> Iterator[pa.RecordBatch]:
        """Yield the rows that touch a window, with `from` and `to`. What never ended lasts to the end."""
        for batch in self._first_pass(table):
            timed = batch.filter(batch["start"].is_valid()) if batch["start"].null_count else batch
            processes, which = np.unique(timed["process"], return_inverse=True)
            origin = np.array([self._origin(table, p) for p in processes.tolist()], np.int64)[which]
            start = np.asarray(timed["start"]) - origin
            end = np.where(timed["end"].is_null(), self.last, np.asarray(timed["end"].fill_null(0)) - origin)
            start, end = np.maximum(start, 0), np.maximum(start, end)
            if (touches := (start <= right) & (end >= left)).any():
                yield (
                    timed.append_column("from", pa.array(start))
                    .append_column("to", pa.array(end))
                    .filter(touches)
                )


def choose(trace: TraceReader, columns: Mapping[str, Sequence[str]], left: int, right: int | None) -> Events:
    """Return these columns of the events from `left` to `right`, or as far as `LIMIT` of them reach."""
    reader = _Reader(trace)
    right = reader.last if right is None else min(right, reader.last)
    earliest, count = np.empty(0, np.int64), 0
    for table in columns:
        for batch in reader.touching(table, left, right):
            count += batch.num_rows
            earliest = np.append(earliest, batch["from"])
            if len(earliest) > 2 * LIMIT:
                earliest = np.partition(earliest, LIMIT)[: LIMIT + 1]
    if count > LIMIT:
        right = int(np.partition(earliest, LIMIT)[LIMIT]) - 1
    tables = {}
    for table, names in columns.items():
        if batches := [batch.select([*names, "from", "to"]) for batch in reader.touching(table, left, right)]:
            tables[table] = pa.Table.from_batches(batches).unify_dictionaries().combine_chunks()
    left_out = count - sum(table.num_rows for table in tables.values())
    return Events(tables, (left, right), reader.last, reader.untimed, left_out, len(reader.origins))
