"""The values of one counter, from whichever pass collected it."""

from __future__ import annotations

import math
import re

import pyarrow as pa
import pyarrow.compute as pc

from wavetap._expect.case import Case
from wavetap._expect.culprits import Culprit, Row, each, listing, origin, short

# What the virtual GPU counts as hardware does: waves, work-items and instructions.
_EXACT = re.compile(r"SQ_(WAVES|ITEMS|INSTS)(_\w+)?")


def judge(case: Case, name: str, kernels: pa.Table, low: float, high: float, summed: bool) -> None:
    """Hold each dispatch's value, or the sum, between two bounds."""
    found = _values(case, name, kernels, summed)
    if summed and found and not low <= (whole := math.fsum(value for _, value in found)) <= high:
        culprits = (Culprit(short(kernel["name"]), origin(kernel), round(value)) for kernel, value in found)
        case.broken(f"it is {whole:.15g}", listing(culprits, str))
    elif not summed and (outside := [(kernel, value) for kernel, value in found if not low <= value <= high]):
        outside.sort(key=lambda pair: -max(low - pair[1], pair[1] - high))
        culprits = (
            Culprit(f"{short(kernel['name'])} ({value:.15g})", origin(kernel)) for kernel, value in outside
        )
        case.broken(f"{len(outside):,} of {len(found):,} had other values", listing(culprits))


def _values(case: Case, name: str, kernels: pa.Table, all_needed: bool) -> list[tuple[Row, float]]:
    """Return those of the kernels that were counted, with their values, unless these are only modelled."""
    collected = {
        str(known).casefold(): str(known) for known in case.trace.counters["counter"].unique().to_pylist()
    }
    if (counter := collected.get(name.casefold())) is None:
        others = f" (it has {', '.join(sorted(collected.values()))})" * bool(collected)
        case.doubt(f"the trace has no values of {name}{others}; give counters=[{name!r}]")
        return []
    if not _exact(case, counter) and not case.measured("cycles and caches"):
        return []

    rows = case.trace.counters.filter(pc.field("counter") == counter)
    results: dict[object, Row] = {}
    for row in each(rows, "process", "dispatch_id", "launch", "value", "reason"):
        if results.setdefault(_launch(row), row)["value"] is None:
            results[_launch(row)] = row
    found, nulls, uncounted, counted = [], [], [], set()
    for kernel in each(kernels, "process", "dispatch_id", "launch", "name"):
        if (result := results.get(_launch(kernel))) is None:
            uncounted.append(kernel)
            continue
        counted.add(kernel["name"])
        if result["value"] is None:
            nulls.append(Culprit(f"{short(kernel['name'])} ({result['reason']})", origin(kernel)))
        else:
            found.append((kernel, result["value"]))
    if nulls:
        case.doubt(f"{counter} could not be read", listing(nulls))
    # A user may choose to count only some launches of a kernel, and those then stand for the rest.
    if lacking := [k for k in uncounted if all_needed or k["name"] not in counted]:
        culprits = listing(Culprit(short(kernel["name"]), origin(kernel)) for kernel in lacking)
        case.doubt("some kernels were not counted; widen the filters, or narrow the pattern", culprits)
    return found


def _launch(row: Row) -> object:
    return (row["process"], row["dispatch_id"]) if row["launch"] is None else row["launch"]


def _exact(case: Case, counter: str) -> bool:
    """Return whether it is such a count, or derived from such counts alone."""
    definitions = case.trace.counter_definitions.filter(pc.field("counter") == counter)
    expression = " ".join(filter(None, definitions["expression"].to_pylist())) or counter
    return all(_EXACT.fullmatch(term) for term in re.findall(r"\b[A-Z]\w*", expression))
