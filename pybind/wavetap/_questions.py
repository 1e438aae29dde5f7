"""The questions that a trace answers. Go works them out; docs/analysis.md defines them."""

from __future__ import annotations

import json
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from wavetap import _go
from wavetap._errors import UsageError

if TYPE_CHECKING:
    import pyarrow as pa

Processes: TypeAlias = "Iterable[int] | None"


def query(
    pattern: str | None = None,
    range: str | None = None,
    any_thread: bool = False,
    processes: Processes = None,
    limit: int | None = None,
) -> str:
    """Return the options of a question as Go reads them."""
    for name, value in {"pattern": pattern, "range": range}.items():
        if not isinstance(value, str | None):
            raise UsageError(f"{name} is {value!r}; give a regular expression as a string")
    try:
        keys = None if processes is None else [operator.index(process) for process in processes]
    except TypeError:
        raise UsageError(f"processes is {processes!r}; give a list of keys from `trace.processes`") from None
    if limit is not None and (not hasattr(limit, "__index__") or limit < 1):
        raise UsageError(f"limit is {limit!r}; give a number of rows from 1, or None for all")
    return json.dumps(
        {
            "Pattern": pattern,
            "Range": range,
            "AnyThread": bool(any_thread),
            "Processes": keys,
            "Limit": int(limit or 0),
        }
    )


class Questions:
    """The analyses of a `Trace`. Each returns a `pyarrow.Table`, with times in nanoseconds.

    What cannot be known is null. The schema's metadata has `emulated`, and `notes` on what the answer
    lacks. The options mean the same wherever they are taken:

    - `pattern`: only the names in which this regular expression is found.
    - `range`: only what was launched in the marker ranges in whose names this one is found.
    - `any_thread`: a pushed range holds the launches of all its process's threads, not only its own.
    - `processes`: only these keys of `trace.processes`. By default, all of the first pass.
    """

    _go: Any

    def _ask(self, method: str, options: str) -> pa.Table:
        return _go.answer(lambda answer: answer.Ask(self._go, method, options))

    def top_kernels(
        self,
        pattern: str | None = None,
        *,
        range: str | None = None,
        any_thread: bool = False,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each kernel name, the greatest total time first.

        Columns: name, count, total, mean, min, p50, p90, p99, max, share (from 0 to 1), untimed.
        """
        return self._ask("top_kernels", query(pattern, range, any_thread, processes))

    def top_calls(
        self,
        pattern: str | None = None,
        *,
        range: str | None = None,
        any_thread: bool = False,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each function in `api`, with the columns of `top_kernels`."""
        return self._ask("top_calls", query(pattern, range, any_thread, processes))

    def top_copies(
        self,
        pattern: str | None = None,
        *,
        range: str | None = None,
        any_thread: bool = False,
        processes: Processes = None,
    ) -> pa.Table:
        """Return a row for each direction of copying.

        Columns: direction, those of `top_kernels` after its name, bytes, bandwidth (bytes a second).
        """
        return self._ask("top_copies", query(pattern, range, any_thread, processes))
