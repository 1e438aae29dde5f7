"""Comparing two traces."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING

from wavetap import _go
from wavetap._errors import UsageError
from wavetap._read.query import Offset, query
from wavetap._read.reader import Runs, TraceReader

if TYPE_CHECKING:
    import pyarrow as pa


def diff(
    before: TraceReader | Runs,
    after: TraceReader | Runs | None = None,
    pattern: str | None = None,
    *,
    pair: tuple[str, str] | Mapping[str, str] | None = None,
    threshold: float = 0.05,
    range: str | None = None,
    any_thread: bool = False,
    start: Offset = None,
    end: Offset = None,
    unchanged: bool = False,
) -> pa.Table:
    """Return a row for each kernel, copy, call and range that appeared, vanished or changed.

    Columns: kind, name, status, regression, change, noise, and count, p50, total and bytes, each with
    `_before` and `_after`. Rows follow for each resource, counter and stall of a kernel that changed: they
    have metric, value_before and value_after. name_before is null, except for the kernels of a `pair`.

    Args:
        before: A trace, or what `open` takes.
        after: The trace to compare it with. With `pair`, the default is `before` itself.
        pattern: As for `Trace.top_kernels`.
        pair: A kernel of `before`, and the kernel of `after` to compare it with, such as
            `("naive", "tiled")`. A dict gives several pairs.
        threshold: The fraction by which a time must change to be reported, if that is beyond its noise,
            and by which a time, count or size must rise to be a regression.
        range: As for `Trace.top_kernels`.
        any_thread: As for `Trace.top_kernels`.
        start: As for `Trace.top_kernels`. It counts from each trace's own first event.
        end: Likewise.
        unchanged: Include what did not change, with the status "same".
    """
    if not isinstance(threshold, numbers.Real) or not 0 <= float(threshold) < math.inf:
        raise UsageError(f"threshold is {threshold!r}; give a fraction, such as 0.1 for 10%")
    options = query(pattern=pattern, range=range, any_thread=any_thread, start=start, end=end)
    patterns = _patterns(pair)
    if after is None and not patterns:
        raise UsageError("diff needs two traces, or one and pair=")
    first = _opened(before)
    second = first if after is None else _opened(after)
    return _go.table(first._go.Diff, second._go, options, float(threshold), bool(unchanged), patterns)


def _opened(trace: TraceReader | Runs) -> TraceReader:
    return trace if isinstance(trace, TraceReader) else TraceReader(trace)


def _patterns(given: object) -> list[str]:
    """Return the two patterns of each pair in turn."""
    pairs = [] if given is None else list(given.items()) if isinstance(given, Mapping) else [given]
    patterns: list[str] = []
    for pair in pairs:
        match pair:
            case (str(first), str(second)) if first and second:
                patterns += [first, second]
            case _:
                raise UsageError(
                    f"pair is {given!r}; give the names of two kernels, such as ('naive', 'tiled')"
                )
    return patterns
