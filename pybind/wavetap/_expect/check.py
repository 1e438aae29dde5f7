"""The state of one expectation while it is checked, and its verdict."""

from __future__ import annotations

import functools
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict

from wavetap import _go
from wavetap._errors import EmulatedError, ExpectationError
from wavetap._expect import outcomes
from wavetap._expect.listing import Row, count, first
from wavetap._options.flags import in_keywords, refuse_unknown
from wavetap._read.query import Offset, query
from wavetap._text import counted, label

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wavetap._read.reader import TraceReader

__tracebackhide__ = True


class Where(TypedDict, total=False):
    """The keywords that narrow every expectation."""

    range: str | None
    any_thread: bool
    start: Offset
    end: Offset


class Check:
    """Gives an expectation its rows, and collects the reasons why it does not hold.

    At the end of the `with` block, the expectation fails if it was violated or is inconclusive. If not, it
    is skipped if it rests on something that the virtual GPU only models. Otherwise it holds.
    """

    def __init__(self, trace: TraceReader, claim: str, **where: Unpack[Where]) -> None:
        refuse_unknown(where, Where)
        self.trace, self.where, self.range = trace, where, where.get("range")
        window = query(**where).DescribeWindow()
        self._claim = claim + f" in range {self.range!r}" * bool(self.range) + f" {window}" * bool(window)
        self._violations: list[str] = []
        self._modelled = ""
        self.unknowns = self._trace_defects()
        if self.range and not trace.range_times(self.range).num_rows:
            names = first([label(name) for name in trace.range_times()["name"].to_pylist()])
            self.inconclusive(f"no marker range matches; the trace has {', '.join(names) or 'none'}")
            self._conclude()

    def __enter__(self) -> Check:
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        if kind is None:
            self._conclude()

    def violated(self, finding: str, causes: Sequence[str] = ()) -> None:
        """Record what was found instead of what was expected, and the lines that list its causes."""
        self._violations.append("\n  ".join([finding + ":" * bool(causes), *causes]))

    def inconclusive(self, reason: str, causes: Sequence[str] = ()) -> None:
        """Record why the trace cannot show that the expectation holds."""
        if (text := "\n  ".join([reason + ":" * bool(causes), *causes])) not in self.unknowns:
            self.unknowns.append(text)

    def measured(self, what: str) -> bool:
        """Return whether something that the virtual GPU only models comes from a real one."""
        if self.trace.emulated:
            self._modelled = what
        return not self.trace.emulated

    @functools.cached_property
    def untraced(self) -> dict[str, str]:
        """The empty tables that may not have been recorded, each with the domain that records it."""
        return {row["table"]: row["detail"] for row in self.select("untraced")}

    def needs(self, table: str) -> None:
        """Make the check inconclusive if a table may be empty only because it was not recorded."""
        if domain := self.untraced.get(table):
            self.inconclusive(
                f"the trace has no {table}, and may not have recorded them; trace {domain!r} too"
            )

    def needs_hip(self) -> None:
        """Make the check inconclusive unless the trace has HIP's calls, or CUDA's in their place."""
        if {"HIP_RUNTIME_API", "CUDA_RUNTIME_API"}.isdisjoint(self.trace.api["domain"].unique().to_pylist()):
            self.inconclusive("the trace has no HIP calls, and only they can tell; trace 'hip-runtime' too")

    def rows(self, table: str, selection: str = "", pattern: str | None = None) -> list[Row]:
        """Return the totals of the rows of "kernels", "copies" or "api" that the expectation is about.

        Go's package `assertions` defines the selections. The default is named after the table.
        """
        selected = self.select(selection or table, pattern, **self.where)
        if unsure := count(row for row in selected if not row["sure"]):
            lack = "name or launch; trace HIP calls too" if self.range else "name"
            self.inconclusive(
                f"{counted(unsure, 'row')} of `{table}` may count, but the trace gives them no {lack}"
            )
        short = self.trace._short_names() if table == "kernels" else {}
        return [{**row, "short_name": short.get(row["name"])} for row in selected if row["sure"]]

    def kernels(self, pattern: str | None = None) -> list[Row]:
        """Return the program's dispatches. HIP's own are included only if the pattern asks for them."""
        self.needs("kernels")
        return self.rows("kernels", pattern=pattern)

    def select(self, selection: str, pattern: str | None = None, **where: Unpack[Where]) -> list[Row]:
        """Return the rows of one of the selections of Go's analysis.Rows."""
        return list(_go.table(self.trace._go.Rows, selection, query(pattern=pattern, **where)).to_pylist())

    def _conclude(self) -> None:
        test = outcomes.current
        if self._violations or self.unknowns:
            if test:
                test.failed += 1
            raise ExpectationError(self._failure())
        if self._modelled:
            reason = f"{self._claim} was not judged: the virtual GPU only models {self._modelled}"
            if not test:
                raise EmulatedError(f"{reason}; use a real GPU, or ask `trace.emulated` first")
            test.skipped.append(reason)  # The test goes on, since its other expectations can still fail.
        elif test:
            test.held += 1

    def _failure(self) -> str:
        unknowns = "".join("\n" + textwrap.indent(unknown, "  ") for unknown in self.unknowns)
        if self._violations:
            text = "\nand ".join(self._violations) + (unknowns and "\nThe trace cannot show all:" + unknowns)
        else:
            text = "that cannot be judged:" + unknowns
        return f"expected {self._claim}, but {text}\nThe trace is at {self.trace._keep()}"

    def _trace_defects(self) -> list[str]:
        """Return what makes the trace unfit for any expectation."""
        trace, defects = self.trace, []
        if not trace.complete:
            defects.append("the trace is incomplete: it is unfinished, or its files are damaged")
        if (trace.returncode or 0) < 0:
            defects.append(f"the trace is incomplete: signal {-(trace.returncode or 0)} killed the command")
        defects += dict.fromkeys(
            f"the trace is incomplete: `{row['table']}` has losses ({in_keywords(row['detail'])})"
            for row in self.select("losses")
        )
        if not trace.top_kernels().num_rows and not trace.top_copies().num_rows:
            defects.append("\n  ".join(["the trace is empty: it has no kernel and no copy", *trace.notes]))
        return defects
