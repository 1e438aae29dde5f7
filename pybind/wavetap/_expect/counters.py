"""The values of one counter, from whichever pass collected it."""

from __future__ import annotations

import math
import re

import pyarrow.compute as pc

from wavetap._expect.check import Check
from wavetap._expect.listing import count, listing, named

# What the virtual GPU counts as hardware does: waves, work-items and instructions.
_EXACT = re.compile(r"SQ_(WAVES|ITEMS|INSTS)(_\w+)?")


def judge(check: Check, name: str, pattern: str | None, low: float, high: float, summed: bool) -> None:
    """Check that each dispatch's value, or the sum of them all, is between two bounds."""
    if (counter := _collected(check, name)) is None:
        return
    kernels = check.rows("kernels", f"counter {counter}", pattern)
    found = [row for row in kernels if row["value"] is not None]
    if unread := [row for row in kernels if row["detail"]]:
        causes = listing(unread, lambda row: f"{named(row)} ({row['detail']})")
        check.inconclusive(f"{counter} could not be read", causes)
    # A user may count only some dispatches of a kernel. Those then stand for the rest, except in a sum.
    sampled = {row["name"] for row in found + unread if not summed}
    if lacking := [r for r in kernels if r["value"] is None and not r["detail"] and r["name"] not in sampled]:
        remedy = "widen the filters, or narrow the pattern"
        check.inconclusive(f"some kernels were not counted; {remedy}", listing(lacking))

    if summed and found and not low <= (whole := math.fsum(r["value"] * r["count"] for r in found)) <= high:
        sums = ({**row, "amount": round(row["value"] * row["count"])} for row in found)
        check.violated(f"it is {whole:.15g}", listing(sums, unit=str))
    elif not summed and (outside := [row for row in found if not low <= row["value"] <= high]):
        outside.sort(key=lambda row: -max(low - row["value"], row["value"] - high))
        causes = listing(outside, lambda row: f"{named(row)} ({row['value']:.15g})")
        check.violated(f"{count(outside):,} of {count(found):,} had other values", causes)


def _collected(check: Check, name: str) -> str | None:
    """Return the counter's name as the trace spells it, or None if its values are missing or modelled."""
    known = sorted(map(str, check.trace.counters["counter"].unique().to_pylist()))
    if (counter := next((c for c in known if c.casefold() == name.casefold()), None)) is None:
        others = f" (it has {', '.join(known)})" * bool(known)
        check.inconclusive(f"the trace has no values of {name}{others}; give counters=[{name!r}]")
        return None
    return counter if _exact(check, counter) or check.measured("cycles and caches") else None


def _exact(check: Check, counter: str) -> bool:
    """Return whether the virtual GPU counts a counter, or all those that it derives from, exactly."""
    definitions = check.trace.counter_definitions.filter(pc.field("counter") == counter)
    expression = " ".join(filter(None, definitions["expression"].to_pylist())) or counter
    return all(_EXACT.fullmatch(term) for term in re.findall(r"\b[A-Z]\w*", expression))
