"""The lines of a failure's message that list the kernels, copies or calls that caused it."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from wavetap._text import label

Row = Mapping[str, Any]  # The totals of some kernels, copies or calls that are alike.

_MOST_LINES = 10
_LONGEST_NAME = 160


def short(name: str | None) -> str:
    """Return a name that fits a line or two."""
    return label(name, _LONGEST_NAME)


def named(row: Row) -> str:
    """Return a kernel's short name, or the name of a call."""
    return short(row.get("short_name") or row["name"])


def origin(row: Row) -> str:
    """Say where something was launched: by which operator, and on which line or else in which range."""
    by = f" from {short(row['operator'])}" if row.get("operator") else ""
    if row.get("source"):
        return f"{by} at {label(row['source'])}"
    return f"{by} in range {short(row['range'])}" if row.get("range") else by


def count(rows: Iterable[Row]) -> int:
    """Return how many kernels, copies or calls some rows stand for."""
    return sum(row["count"] for row in rows)


def total(rows: Iterable[Row]) -> int | None:
    """Return their time or bytes, which is unknown if a term is."""
    terms = [row["amount"] for row in rows]
    return None if None in terms else sum(terms)


def listing(
    rows: Iterable[Row],
    what: Callable[[Row], str] = named,
    unit: Callable[[int | None], str] | None = None,
) -> list[str]:
    """Return a line for each name and origin. The greatest amount is first, or the most frequent."""
    groups: dict[tuple[str, str], list[Row]] = collections.defaultdict(list)
    for row in rows:
        groups[what(row), origin(row)].append(row)
    ranked = sorted(groups.items(), key=lambda g: (-(total(g[1]) or 0) if unit else 0, -count(g[1])))
    return first(
        [
            f"{count(alike):,} x {name}{f' ({unit(total(alike))})' if unit else ''}{where}"
            for (name, where), alike in ranked
        ]
    )


def first(lines: list[str]) -> list[str]:
    """Cut a list to what a person would read."""
    rest = len(lines) - _MOST_LINES
    return lines if rest <= 1 else [*lines[:_MOST_LINES], f"and {rest:,} more"]
