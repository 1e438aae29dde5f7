"""The timeline: a track for each GPU queue, direction of copies, and kind of call on each thread."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from wavetap._pictures import caveats, events, gantt, theme
from wavetap._pictures.section import Section
from wavetap._read.reader import TraceReader
from wavetap._text import counted, duration, label

Row = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class _Source:
    """How a table is drawn: the columns that tell its tracks apart, name its events, and fill tooltips."""

    track: tuple[str, ...]
    name: str
    detail: tuple[str, ...]
    palette: tuple[str, ...]


_GRID, _WORKGROUP = (tuple(f"{size}_{axis}" for axis in "xyz") for size in ("grid", "workgroup"))
_SOURCES = {  # Time 0 is the first event of the tables that have the trait Span.
    "markers": _Source(("tid",), "name", (), theme.GREEN),
    "host_calls": _Source(("tid",), "name", (), theme.WARM),
    "operators": _Source(("tid",), "name", ("shapes",), theme.VIVID),
    "api": _Source(("tid",), "name", ("domain",), theme.COOL),
    "kernels": _Source(
        ("agent", "queue"), "short_name", ("name", "short_name", *_GRID, *_WORKGROUP), theme.VIVID
    ),
    "copies": _Source(("direction",), "direction", ("bytes", "made_by"), theme.VIVID[6:9]),
    "sensors": _Source(("gpu_index", "gauge"), "value", ("throttled_by",), theme.COOL[:1]),
    "pauses": _Source((), "cause", (), theme.COOL[-1:]),
    "losses": _Source((), "reason", ("table",), theme.ALARM),
}
_NAMES_AT_ONCE = 1 << 14  # Names are converted in groups, since Python's strings are much larger.
_COPY_NOTES = {"KERNEL": ["by a kernel of HIP's"], None: ["drawn for as long as its call"]}
_ON_THREADS = {"markers": "markers", "host_calls": "functions", "operators": "operators", "api": "API calls"}


def section(trace: TraceReader, start: int, end: int | None) -> Section:
    """Draw the events between two times, in nanoseconds from the first."""
    columns = {
        table: list(dict.fromkeys(("process", "end", source.name, *source.track, *source.detail)))
        for table, source in _SOURCES.items()
    }
    chosen = events.choose(trace, columns, start, end)
    if not chosen.tables or not chosen.hosts:
        nothing = "This trace has no timed kernels, copies, calls or markers."
        if chosen.hosts:
            nothing = f"No event lies in that window. The trace lasts {duration(chosen.last)}."
        return Section("Timeline", notes=[nothing, *_notes(chosen)])
    legend = gantt.Legend()
    found = [track for table, rows in chosen.tables.items() for track in _tracks(table, rows, legend)]
    labels = _Labels(trace, several=len({key["process"] for key, _ in found}) > 1)
    found.sort(key=lambda pair: labels.order(pair[0]))
    tracks = [dataclasses.replace(track, label=labels.of(key)) for key, track in found]
    plot = gantt.draw("timeline", tracks, legend, chosen.window, rows=60)
    if trace.emulated:
        plot.xaxis.axis_label = caveats.axis_label(trace, "Time")
    return Section("Timeline", gantt.HINT, _notes(chosen) + gantt.notes(plot), [plot])


def _notes(chosen: events.Events) -> list[str]:
    notes = []
    if chosen.left_out:
        seconds = f"{chosen.window[1] // 1000 / 1e6:.6f}"
        notes.append(
            f"A timeline holds {events.LIMIT:,} events, so this one stops at {seconds} s of "
            f"{duration(chosen.last)} and leaves out {chosen.left_out:,}. "
            f"For the next, give start={seconds}, or --start {seconds} to `wavetap view`."
        )
    if chosen.untimed:
        notes.append(f"Not drawn, for want of a time: {counted(chosen.untimed, 'event')}.")
    if chosen.hosts > 1:
        notes.append(f"The {chosen.hosts} hosts share no clock: each one's times count from its first event.")
    return notes


def _groups(rows: pa.Table, by: list[str]) -> Iterator[tuple[Row, gantt.Integers]]:
    """Yield each combination of these columns' values, with the numbers of its rows."""
    numbered = rows.select(by).append_column("row", pa.array(np.arange(rows.num_rows)))
    groups = numbered.group_by(by, use_threads=False).aggregate([("row", "list")])
    members: Any = groups["row_list"].combine_chunks()
    parts = np.split(np.asarray(members.values), np.asarray(members.offsets)[1:-1])
    return zip(groups.select(by).to_pylist(), parts, strict=True)


def _tracks(table: str, rows: pa.Table, legend: gantt.Legend) -> Iterator[tuple[Row, gantt.Track]]:
    """Yield a table's tracks, each with its key, and add what they refer to to the legend."""
    source = _SOURCES[table]
    start, end = np.asarray(rows["from"]), np.asarray(rows["to"])

    encoded: Any = rows[source.name].combine_chunks()
    texts = pa.concat_arrays([encoded.dictionary, pa.nulls(1, encoded.dictionary.type)])
    used, name = np.unique(encoded.indices.fill_null(len(texts) - 1), return_inverse=True)
    # By rank, so that the names that take most time differ in colour, as they do among the top kernels.
    rank = np.argsort(np.argsort(-np.bincount(name, end - start), kind="stable"))
    colour = len(legend.palette) + rank[name] % len(source.palette)
    name += legend.name_count
    legend.palette += source.palette
    for first in range(0, len(used), _NAMES_AT_ONCE):
        for text in texts.take(used[first : first + _NAMES_AT_ONCE]).to_pylist():
            legend.add_name(text)

    detail = np.empty(rows.num_rows, np.int64)
    rows = rows.append_column("open", rows["end"].is_null())
    for values, members in _groups(rows, ["open", *source.detail]):
        detail[members] = len(legend.details)
        legend.details.append(_detail(table, values))

    for key, members in _groups(rows, ["process", *source.track]):
        at = members[np.lexsort((-end[members], start[members]))]
        level = gantt.stack(start[at], end[at])
        yield (
            key | {"table": table},
            gantt.Track("", level, start[at], end[at], name[at], detail[at], colour[at]),
        )


def _detail(table: str, values: Row) -> str:
    parts = []
    if table == "kernels":
        for title, columns in (("grid", _GRID), ("workgroup", _WORKGROUP)):
            if sizes := [str(values[column]) for column in columns if values[column] is not None]:
                parts.append(f"{title} {' x '.join(sizes)}")
        if values["name"] != values["short_name"]:
            parts.append(label(values["name"], 300))
    elif table == "copies":
        if values["bytes"] is not None:
            parts.append(counted(values["bytes"], "byte"))
        parts += _COPY_NOTES.get(values["made_by"], [])
    elif table == "api":
        parts.append(label(values["domain"]))
    elif table == "operators" and values["shapes"]:
        parts.append(label(values["shapes"], 120))
    elif table == "sensors" and values["throttled_by"]:
        parts.append(f"throttled for {label(values['throttled_by']).lower()}")
    elif table == "losses":
        parts.append(f"lost from {label(values['table'])}")
    return ", ".join(parts + ["not seen to end"] * values["open"])


class _Labels:
    """Names and orders the tracks: in each process, the GPUs and then the threads."""

    def __init__(self, trace: TraceReader, several: bool) -> None:
        self._several = several
        self._processes = {p["process"]: p for p in trace.processes.to_pylist()}
        self._threads = {(t["process"], t["tid"]): t for t in trace.threads.to_pylist()}
        self._gpus = {(a["process"], a["agent"]): a["gpu_index"] for a in trace.agents.to_pylist()}

    def order(self, key: Row) -> tuple[object, ...]:
        table = key["table"]
        process = (self._processes.get(key["process"], {}).get("rank") or 0, key["process"])
        if table in _ON_THREADS:
            index = self._threads.get((key["process"], key["tid"]), {}).get("thread_index") or 0
            return *process, 1, index, key["tid"] or 0, list(_SOURCES).index(table)
        gpu, kind = key.get("agent") or key.get("gpu_index"), key.get("direction") or key.get("gauge")
        place = (gpu or 0, key.get("queue") or 0, kind or "")
        return *process, 0, list(_SOURCES).index(table), *place

    def of(self, key: Row) -> str:
        parts = [self._process(key["process"])] if self._several else []
        if (table := key["table"]) == "kernels":
            parts += [self._gpu(key)] + [f"queue {key['queue']}"] * (key["queue"] is not None)
        elif table == "copies":
            parts += ["Copies", label(key["direction"], 24).replace("_", " ").lower()]
        elif table == "sensors":
            parts += [f"GPU {key['gpu_index']}", key["gauge"]]
        elif table in ("losses", "pauses"):
            parts.append("Lost" if table == "losses" else "Not recorded")
        else:
            name = self._threads.get((key["process"], key["tid"]), {}).get("name") or "Thread"
            parts += [f"{label(name, 20)} {key['tid'] or ''}".strip(), _ON_THREADS[table]]
        return " · ".join(parts)

    def _process(self, key: int) -> str:
        process = self._processes.get(key, {})
        known = (
            f"{column} {process[column]}" for column in ("rank", "pid") if process.get(column) is not None
        )
        return next(known, f"process {key}")

    def _gpu(self, key: Row) -> str:
        if (index := self._gpus.get((key["process"], key["agent"]))) is not None:
            return f"GPU {index}"
        return "GPU" if key["agent"] is None else f"GPU agent {key['agent']}"
