"""Parses budgets as people write them, such as "2 ms", "64 KiB" and "80%"."""

import datetime
import math
import numbers
import re
from decimal import Decimal

from wavetap._errors import UsageError
from wavetap._text import parse_time

Time = str | datetime.timedelta

_SIZES = {"b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("b", 1000), ("ib", 1024))
}
_PREFIXES = {prefix: 1000**power for power, prefix in enumerate(["", *"kmgtpe"])}
# How the unit of a metric may be spelt, after a prefix. A rate is never taken for a count.
_SPELLINGS = {
    "FLOP": ["flop"],
    "FLOP/s": ["flop/s", "flops", "flops/s"],
    "IOP/s": ["iop/s", "iops", "op/s", "ops"],
}
_QUANTITY = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?)\s*(\S+)\s*")


def _quantity(value: object, units: dict[str, int]) -> Decimal | None:
    found = _QUANTITY.fullmatch(value.casefold()) if isinstance(value, str) else None
    return Decimal(found[1]) * units[found[2]] if found and found[2] in units else None


def nanoseconds(name: str, value: Time) -> int:
    """Read a time. A bare number is refused: a trace counts nanoseconds, and Python seconds."""
    has_unit = isinstance(value, datetime.timedelta) or str(value).rstrip()[-1:].isalpha()
    if not has_unit or (time := parse_time(value)) is None:
        raise UsageError(
            f'{name} is {value!r}; give a time with its unit, such as "2 ms": ns, us, ms, s or min'
        )
    return time


def size(name: str, value: int | str) -> int:
    """Read a number of bytes."""
    if not isinstance(value, str):
        return whole(name, value)
    if (amount := _quantity(value, _SIZES)) is None:
        raise UsageError(f'{name} is {value!r}; give a size with its unit, such as "64 KiB" or "2 MB"')
    return int(amount)


def share(name: str, value: float | str) -> float:
    """Read a percentage, or a fraction. 80 is refused, since it may mean either."""
    if (percent := _quantity(value, {"%": 1})) is not None:
        return float(percent / 100)
    if isinstance(value, str | bool) or not 0 <= number(name, value) <= 1:
        raise UsageError(f'{name} is {value!r}; give a percentage such as "80%", or a fraction from 0 to 1')
    return float(value)


def of_metric(name: str, value: float | str, unit: str) -> float:
    """Read a metric's value: a number in the metric's unit, or a text such as "1 TB/s" or "50 TFLOP/s"."""
    if unit == "fraction":
        return share(name, value)
    if not isinstance(value, str):
        return number(name, value)
    if unit.startswith("bytes"):
        per = unit.removeprefix("bytes")
        known, example = {prefix + per: size for prefix, size in _SIZES.items()}, f"1.5 GB{per}"
    elif unit in _SPELLINGS:
        known = {prefix + word: size for prefix, size in _PREFIXES.items() for word in _SPELLINGS[unit]}
        example = f"50 T{unit}"
    else:
        known, example = {unit: 1}, f"2 {unit}"
    if (amount := _quantity(value, known)) is None:
        raise UsageError(f'{name} is {value!r}; give a number of {unit}, or a text such as "{example}"')
    return float(amount)


def whole(name: str, value: object) -> int:
    """Read a count."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 0:
        raise UsageError(f"{name} is {value!r}; give a whole number from 0")
    return int(value)


def number(name: str, value: object) -> float:
    """Read a finite number."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise UsageError(f"{name} is {value!r}; give a number")
    return float(value)
