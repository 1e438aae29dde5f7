"""A trace at a glance. It needs no plotting library."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from wavetap import _go
from wavetap._pictures import caveats, markup
from wavetap._pictures.markup import escape
from wavetap._text import duration, label

if TYPE_CHECKING:
    from wavetap._read.reader import TraceReader

_COUNTED = {
    "kernels": ("dispatch", "dispatches"),
    "copies": ("copy", "copies"),
    "api": ("API call", "API calls"),
    "operators": ("operator", "operators"),
    "markers": ("marker", "markers"),
    "host_calls": ("probed call", "probed calls"),
    "samples": ("stack sample", "stack samples"),
    "counters": ("counter value", "counter values"),
    "captures": ("thread trace", "thread traces"),
}
_KERNELS = 5


def heading(trace: TraceReader) -> str:
    """Return the trace's name, what ran and where, its size and its caveats."""
    tiles = ""
    for table, (one, many) in _COUNTED.items():
        if rows := _count(trace, table):
            tiles += f"<li><b>{rows:,}</b> {one if rows == 1 else many}</li>"
    title = f"<h1>{escape(trace._path.name)}</h1>{markup.paragraphs('hint', [' · '.join(_facts(trace))])}"
    return f'<div class="heading"><div>{title}</div><ul>{tiles}</ul></div>{caveats.banners(trace)}'


def text(trace: TraceReader) -> str:
    """Return what `wavetap show` prints, folded away."""
    lines = "\n".join(map(escape, trace.summary().splitlines()))
    return f"<details><summary>The whole summary</summary><pre>{lines}</pre></details>"


def notebook(trace: TraceReader) -> str:
    """Return what a notebook shows for a trace."""
    return markup.styled(f"<section>{heading(trace)}{_kernels(trace)}{text(trace)}</section>")


def _count(trace: TraceReader, table: str) -> int:
    if table == "copies":
        directions = trace.top_copies(processes=[p["process"] for p in trace.processes.to_pylist()] or None)
        return sum(row["count"] for row in directions.to_pylist())
    return sum(batch.num_rows for batch in _go.drain(trace.batches(table)))


def _facts(trace: TraceReader) -> list[str]:
    processes = trace.processes.to_pylist()
    facts = []
    if roots := [p["command"] for p in processes if p["command"] and p["parent"] is None]:
        facts.append(label(shlex.join(roots[0]), 100))
    facts += _go.texts(_go.finish(trace._go.Facts))
    if trace._later_passes():
        facts.append("counts are of all passes, times of the first")
    return facts


def _kernels(trace: TraceReader) -> str:
    rows = ""
    for kernel in trace.top_kernels().slice(0, _KERNELS).to_pylist():
        share = kernel["share"]
        cells = (f"{kernel['count']:,}", duration(kernel["total"]), duration(kernel["mean"]))
        full, short = (escape(label(kernel[column])) for column in ("name", "short_name"))
        rows += f'<tr><td class="name" title="{full}">{short}</td>'
        rows += "".join(f"<td>{cell}</td>" for cell in cells)
        rows += (
            "<td>-</td>" if share is None else f'<td class="bar" style="--share:{share:.1%}">{share:.1%}</td>'
        )
        rows += "</tr>"
    head = '<tr><th class="name">Top kernels</th><th>count</th><th>total</th><th>mean</th><th>share</th></tr>'
    return rows and f"<table>{head}{rows}</table>"
