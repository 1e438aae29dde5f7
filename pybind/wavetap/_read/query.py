"""The options that narrow a question."""

from __future__ import annotations

import array
import datetime
import numbers
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from wavetap import _go
from wavetap._errors import UsageError

Processes: TypeAlias = "Iterable[int] | None"
Offset: TypeAlias = "float | str | datetime.timedelta | None"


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
    return re.sub(
        "[\0\ud800-\udfff]", "\ufffd", value
    )  # gopy's strings are UTF-8 with no NUL, as stored names are.


def _rows(name: str, value: object) -> str:
    if not isinstance(value, numbers.Integral) or int(value) < 1:
        raise UsageError(f"{name} is {value!r}; give a number of rows from 1, or None for all")
    return str(min(int(value), sys.maxsize))


def _keys(name: str, value: object) -> str:
    try:
        return ",".join(map(str, array.array("q", iter(value))))  # type: ignore[call-overload]
    except (TypeError, OverflowError):
        raise UsageError(f"{name} is {value!r}; give a list of keys from `trace.processes`") from None


def _offset(name: str, value: object) -> str:
    return _text(name, str(value.total_seconds() if isinstance(value, datetime.timedelta) else value))


# How a value is spelt for Go, by the kind of its field.
_SPELLINGS: dict[str, Callable[[str, object], str]] = {
    "string": _text,
    "bool": lambda _, value: str(bool(value)),
    "int": _rows,
    "slice": _keys,
    "struct": _offset,
}
