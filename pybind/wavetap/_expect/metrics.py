"""Bounds on the metrics of `speed_of_light`."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from wavetap import _go
from wavetap._errors import UsageError
from wavetap._expect import units
from wavetap._expect.listing import Row, first, listing
from wavetap._read.query import query
from wavetap._text import counted, in_units, label

if TYPE_CHECKING:
    from wavetap._expect.check import Check
    from wavetap._read.reader import TraceReader


class Bound(NamedTuple):
    """A limit on a column of `speed_of_light`: the value, or its share of the peak."""

    column: str
    limit: float
    is_lower: bool
    text: str


def find(trace: TraceReader, name: object) -> Row:
    """Return a metric's name, its unit, and the cheapest preset that collects it."""
    known = {row["metric"]: row for row in _go.table(trace._go.Rows, "metrics", query()).to_pylist()}
    spelt = str(name).strip().lower().replace("-", "_")
    if spelt not in known:
        near = difflib.get_close_matches(spelt, known, n=3)
        remedy = f"did you mean {' or '.join(near)}?" if near else f"choose from {', '.join(known)}"
        raise UsageError(f"there is no metric {name!r}; {remedy}")
    return known[spelt]


def bounds(unit: str, given: Mapping[str, float | str | None]) -> list[Bound]:
    """Read `at_least` and `at_most`. A percentage of what is not a fraction is a share of its peak."""
    found = []
    for key, value in given.items():
        if value is None:
            continue
        of_peak = unit != "fraction" and isinstance(value, str) and value.rstrip().endswith("%")
        limit = units.share(key, value) if of_peak else units.of_metric(key, value, unit)
        text = f"{limit:.1%} of its peak" if of_peak else in_units(limit, unit)
        found.append(
            Bound(
                "share" if of_peak else "value", limit, key == "at_least", f"{key.replace('_', ' ')} {text}"
            )
        )
    if not found:
        raise UsageError('give at_least or at_most, as in metric("l2_hit_rate", "gemm", at_least="80%")')
    return found


def of_kernels(check: Check, kernels: list[Row], pattern: str | None = None) -> list[Row]:
    """Return the rows of `speed_of_light` for some kernels."""
    names = {row["name"] for row in kernels}
    return [
        row
        for row in check.trace.speed_of_light(pattern=pattern, **check.where).to_pylist()
        if row["name"] in names
    ]


def judge(check: Check, metric: Row, kernels: list[Row], pattern: str | None, limits: list[Bound]) -> None:
    """Check the metric of each kernel's mean dispatch."""
    name, every = metric["metric"], of_kernels(check, kernels, pattern)
    rows = [row for row in every if row["metric"] == name]
    counted_names = {row["name"] for row in every}
    if lacking := [row for row in kernels if row["name"] not in counted_names]:
        remedy = f'record with preset="{metric["preset"]}", and with filters that let them through'
        check.inconclusive(f"some kernels were not counted; {remedy}", listing(lacking))
    for target in dict.fromkeys(row["target"] for row in every):
        if not any(row["target"] == target for row in rows):
            check.inconclusive(f"{target or 'a GPU that the trace does not name'} has no metric {name}")
    outside = []
    for row in rows:
        if row["value"] is None and not (row["modelled"] and "virtual GPU" in row["reason"]):
            check.inconclusive(
                f"{label(row['short_name'])} has no {name}: {check.trace._worded(row['reason'])}"
            )
        elif row["modelled"]:
            check.measured("times, cycles and caches")
        elif any(row[bound.column] is None for bound in limits):
            check.inconclusive(f"the peak of {name} is unknown; give a bound in its own unit")
        elif any(row[b.column] < b.limit if b.is_lower else row[b.column] > b.limit for b in limits):
            outside.append(_describe(row))
    if outside:
        check.violated(f"{len(outside):,} of {counted(len(rows), 'kernel')} had other values", first(outside))


def _describe(row: Row) -> str:
    share = (
        f", {row['share']:.1%} of its peak" if row["share"] is not None and row["unit"] != "fraction" else ""
    )
    dispatches = counted(row["count"], "dispatch", "dispatches")
    return f"{label(row['short_name'])}: {in_units(row['value'], row['unit'])}{share}, over {dispatches}"
