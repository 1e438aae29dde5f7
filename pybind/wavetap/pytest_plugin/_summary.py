"""The closing summary. Its facts travel in the tests' reports, which xdist brings from the workers."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from wavetap._text import counted, duration

if TYPE_CHECKING:
    from wavetap._expect.outcomes import Outcomes
    from wavetap._trace import Trace

_MOST_TESTS = 5


def how_to_show(path: Path) -> str:
    """Return the command that shows a trace."""
    return shlex.join(["wavetap", "show", str(path)])


def attach(report: pytest.TestReport, expectations: Outcomes, traces: list[Trace], kept: list[Path]) -> None:
    """Add what a test did to its last report, if it used wavetap."""
    outcomes = {
        "held": expectations.held,
        "failed": expectations.failed,
        "skipped": len(expectations.skipped),
    }
    if not (traces or kept or any(outcomes.values())):
        return
    readable = [trace for trace in traces if trace.path.exists()]
    kernels = [
        row for trace in readable for row in trace.top_kernels().select(["count", "total"]).to_pylist()
    ]
    time = sum(row["total"] or 0 for row in kernels)
    report.wavetap = outcomes | {  # type: ignore[attr-defined]
        "traces": len(traces),
        "emulated": any(trace.emulated for trace in traces),
        "dispatches": sum(row["count"] for row in kernels),
        "time": time,
        "duration": duration(time) if kernels else "",  # xdist's controller need not load Go to word it.
        "updated": expectations.updated,
        "kept": [how_to_show(path) for path in kept],
    }


class Hooks:
    """pytest's hooks in the process that has the terminal."""

    def __init__(self) -> None:
        self._tests: list[dict[str, Any]] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Note a test that used wavetap."""
        if facts := getattr(report, "wavetap", None):
            self._tests.append(facts | {"name": report.nodeid})

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        """Print the section, unless no test used wavetap."""
        if not self._tests:
            return
        terminalreporter.section("wavetap")
        for line in self._lines():
            terminalreporter.line(line)

    def _lines(self) -> list[str]:
        def total(key: str) -> int:
            return sum(test[key] for test in self._tests)

        outcomes = ", ".join(f"{total(key)} {key}" for key in ("held", "failed", "skipped"))
        lines = [f"{counted(total('traces'), 'trace')}. Expectations: {outcomes}."]
        if total("emulated"):
            lines.append("Emulated: times on the virtual GPU are modelled, and budgets of time are skipped.")
        busiest = sorted((test for test in self._tests if test["dispatches"]), key=lambda test: -test["time"])
        if busiest:
            lines.append("Most time in kernels:")
        for test in busiest[:_MOST_TESTS]:
            time = test["duration"].rjust(9) + " (emulated)" * test["emulated"]
            dispatches = counted(test["dispatches"], "dispatch", "dispatches")
            lines.append(f"  {time}  {dispatches:>18}  {test['name']}")
        lines += [f"Updated {path}" for test in self._tests for path in test["updated"]]
        lines += [f"Kept for {test['name']}: {command}" for test in self._tests for command in test["kept"]]
        return lines
