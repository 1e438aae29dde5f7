"""Chooses and names the thread traces that a picture shows."""

from __future__ import annotations

import pyarrow.compute as pc

from wavetap._errors import UsageError
from wavetap._pictures import markup
from wavetap._read.reader import TraceReader
from wavetap._text import label

_MOST = 6


def choose(
    trace: TraceReader, table: str, what: str, capture: int | None
) -> tuple[dict[int, str], list[str]]:
    """Return the headings, in HTML, of the captures to draw from a table, and notes on the others."""
    captures = {row["capture"]: row for row in trace.captures.to_pylist()}
    if capture is not None and capture not in captures:
        raise UsageError(f"the trace has no capture {capture!r}; `trace.captures` lists its {len(captures)}")
    if not captures:
        return {}, ["This trace has no thread trace. Record one with `wavetap run --att`."]
    filled = set(trace.table(table)["capture"].unique().to_pylist())
    wanted = [key for key in sorted(captures) if key in filled and capture in (None, key)]
    notes = []
    if not wanted:
        notes.append(f"{'No thread trace has' if capture is None else f'Capture {capture} has no'} {what}.")
    elif len(wanted) > _MOST:
        notes.append(
            f"These are the first {_MOST} of {len(wanted):,} captures. Choose another with capture=N."
        )
    headings = {}
    for key in wanted[:_MOST]:
        title = f"Capture {key}"
        if (dispatch := captures[key]["dispatch_id"]) is not None:
            same = (pc.field("process") == captures[key]["process"]) & (pc.field("dispatch_id") == dispatch)
            names = trace.kernels.select(["process", "dispatch_id", "short_name"]).filter(same)["short_name"]
            title += f", dispatch {dispatch}" + "".join(f": {label(name)}" for name in names.to_pylist())
        headings[key] = f"<h3>{markup.escape(title)}</h3>"
    return headings, notes
