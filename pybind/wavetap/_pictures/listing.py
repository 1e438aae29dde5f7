"""The traced instructions, shaded by stall. It is a table, so that it can be searched and copied."""

from __future__ import annotations

import itertools
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from wavetap import _go
from wavetap._pictures import captures, markup
from wavetap._pictures.markup import escape
from wavetap._pictures.section import Section
from wavetap._read.reader import TraceReader
from wavetap._text import counted, label

LIMIT = 5000
_WORST = 3
_KINDS = {  # By `instructions.category`.
    1: "scalar memory",
    2: "scalar ALU",
    3: "vector memory",
    4: "flat memory",
    5: "LDS",
    6: "vector ALU",
    7: "branch",
    8: "branch",
    9: "wait or other immediate",
    10: "context switch",
    11: "message",
    12: "ray tracing",
}
_HEAD = (
    '<tr><th>address</th><th class="name">instruction</th><th>hits</th><th>cycles</th><th>stalled</th>'
    "<th>of all stalls</th>"
)


def section(trace: TraceReader, capture: int | None) -> Section:
    """List one capture, or the first few."""
    headings, notes = captures.choose(trace, "hotspots", "instructions with a known address", capture)
    hint = "The redder, the longer waves stalled there. Cycles are summed over the traced waves."
    result = Section("Instructions", hint * bool(headings), notes)
    for key, heading in headings.items():
        rows = trace.hotspots.filter(pc.field("capture") == key)
        stalled = pc.sum(rows["stall"]).as_py()
        kept = rows.sort_by([("stall", "descending"), ("duration", "descending")]).slice(0, LIMIT).to_pylist()
        notes = []
        if rows.num_rows > LIMIT:
            notes.append(f"These are the {LIMIT:,} of {rows.num_rows:,} instructions that stall most.")
        if unread := [row for row in kept if row["text"] is None]:
            notes.append(
                f"{counted(len(unread), 'instruction')} shown by kind alone: "
                "assembly needs the code object, and a ROCm here that knows this GPU."
            )
            kinds = _kinds(trace, key)
            for row in unread:
                row["text"] = f"({kinds[row['code_object_id'], row['pc']]})"
        short_names = trace._short_names({row["name"] for row in kept if row["name"]})
        for row in kept:
            row["name"] = short_names.get(row["name"])
        result.parts += [heading, markup.paragraphs("note", notes), _table(kept, stalled)]
    return result


def _kinds(trace: TraceReader, capture: int) -> dict[tuple[int, int], str]:
    """Return what kind of instruction the stream says is at each address."""
    kinds = {}
    for batch in _go.drain(trace.batches("instructions")):
        rows = pa.table(batch).filter(pc.field("capture") == capture)
        for row in rows.group_by(["code_object_id", "pc"]).aggregate([("category", "max")]).to_pylist():
            kinds[row["code_object_id"], row["pc"]] = _KINDS.get(row["category_max"], "unknown")
    return kinds


def _table(rows: list[dict[str, Any]], stalled: int) -> str:
    """Return the listing of rows that come worst first."""
    most = max(rows[0]["stall"], 1)
    sources = any(row["source"] for row in rows)

    def line(row: dict[str, Any]) -> str:
        source = f'<td class="source">{escape(label((row["source"] or "").rpartition("/")[2], 60))}</td>'
        return (
            f'<tr style="--heat:{max(row["stall"], 0) / most:.3f}"><td>{row["pc"]:#x}</td>'
            f'<td class="name">{escape(label(row["text"]))}</td>'
            + "".join(f"<td>{row[column]:,}</td>" for column in ("hits", "duration", "stall"))
            + f"<td>{row['stall'] / max(stalled, 1):.1%}</td>{source * sources}</tr>"
        )

    def group(title: str, lines: list[dict[str, Any]]) -> str:
        heading = f'<tr><th class="group" colspan="{6 + sources}">{escape(title)}</th></tr>'
        return f"<tbody>{heading}{''.join(map(line, lines))}</tbody>" if lines else ""

    body = group("The worst stalls", [row for row in rows[:_WORST] if row["stall"] > 0])
    in_order = sorted(rows, key=lambda row: (row["code_object_id"], row["pc"]))
    for (code, name), lines in itertools.groupby(in_order, lambda row: (row["code_object_id"], row["name"])):
        body += group(label(name) if name else f"Code object {code}", list(lines))
    head = _HEAD + '<th class="source">source</th>' * sources
    return f'<div class="listing"><table><thead>{head}</tr></thead>{body}</table></div>'
