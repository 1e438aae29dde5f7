"""The FLOPs and bytes of a baseline's kernels."""

from __future__ import annotations

from collections.abc import Iterator

from wavetap._expect import metrics
from wavetap._expect.check import Check
from wavetap._expect.listing import Row
from wavetap._text import in_units

Work = dict[str, dict[str, int]]  # The flops and bytes of the mean dispatch, by kernel.

_KEYS = {"flops": "flops", "memory_bytes": "bytes"}  # By metric.
_FLOPS_TOLERANCE = 0.001
# Traffic to memory depends on what the caches held before the kernel, and includes its code and arguments.
_BYTES_TOLERANCE, _LEAST_BYTES = 0.1, 64 << 10


def measure(check: Check, kernels: list[Row]) -> Work:
    """Return the work of the kernels whose counters give it."""
    found: Work = {}
    for row in metrics.of_kernels(check, kernels):
        if row["metric"] in _KEYS and row["value"] is not None:
            found.setdefault(row["name"], {}).setdefault(_KEYS[row["metric"]], round(row["value"]))
    return found


def parse(saved: Work) -> Work:
    """Return the work in a baseline's file. What has another shape raises a built-in error."""
    return {name: {key: int(amount) for key, amount in amounts.items()} for name, amounts in saved.items()}


def changes(before: dict[str, int], after: dict[str, int], tolerance: float) -> Iterator[tuple[bool, str]]:
    """Yield whether it rose and a text, for a kernel's FLOPs if they changed, and its bytes if they rose."""
    for key in sorted(before.keys() & after.keys(), reverse=True):
        old, new = before[key], after[key]
        if key == "flops":
            changed, unit = abs(new - old) > max(tolerance, _FLOPS_TOLERANCE) * old, "FLOP"
        else:
            changed, unit = new - old > max(max(tolerance, _BYTES_TOLERANCE) * old, _LEAST_BYTES), "bytes"
        if changed:
            share = f" ({new / old - 1:+.1%})" if old else ""
            yield new > old, f"{in_units(old, unit)} -> {in_units(new, unit)} for a dispatch{share}"
