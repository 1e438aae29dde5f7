"""The options that narrow a question."""

from __future__ import annotations

import array
import numbers
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from wavetap import _go
from wavetap._errors import UsageError
from wavetap._options.flags import spelt
from wavetap._options.settings import Offset as Offset

Processes: TypeAlias = "Iterable[int] | None"


def query(**options: object) -> Any:  # noqa: ANN401 - gopy's objects have no types
    """Return Go's analysis.Query, which declares the keywords and their types."""
    with _go.entered() as bridge:
        result = bridge.Query()
        for name, value in options.items():
            if value is not None:
                result.Set(name, _SPELLINGS[result.Kind(name)](name, value))
    return result


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        what = "a regular expression" if name in ("pattern", "range") else "a name"
        raise UsageError(f"{name} is {value!r}; give {what} as a string")
    return _go.string(value)


def _rows(name: str, value: object) -> str:
    if not isinstance(value, numbers.Integral) or int(value) < 1:
        raise UsageError(f"{name} is {value!r}; give a number of rows from 1, or None for all")
    return str(min(int(value), sys.maxsize))


def _keys(name: str, value: object) -> str:
    try:
        return ",".join(map(str, array.array("q", iter(value))))  # type: ignore[call-overload]
    except (TypeError, OverflowError):
        raise UsageError(f"{name} is {value!r}; give a list of keys from `trace.processes`") from None


# How a value is spelt for Go, by the kind of its field.
_SPELLINGS: dict[str, Callable[[str, object], str]] = {
    "string": _text,
    "bool": lambda _, value: str(bool(value)),
    "int": _rows,
    "slice": _keys,
    "struct": lambda name, value: _text(name, spelt(value)),
}
