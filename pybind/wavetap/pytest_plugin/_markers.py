"""The markers: one for each expectation, with its arguments, and one that skips without a GPU."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

import pytest

from wavetap._trace import Trace
from wavetap.pytest_plugin import _device

__tracebackhide__ = True

NEEDS_GPU = "needs_amd_gpu"

_PREFIX = "expect_"
_EXPECTATIONS = {
    "kernels": "(pattern=None, count=, max_count=, max_time=, max_each=, range=): limit kernels",
    "no_copies": "(direction=None, range=): forbid copies",
    "no_sync": "(allow=, range=): forbid calls that wait for the GPU",
    "no_scratch": "(pattern=None, range=): forbid kernels that use scratch memory",
    "no_leaks": "(allow=, range=): forbid allocations that are not freed",
    "counter": "(name, pattern=None, equals=, at_least=, at_most=, total=, range=): bound a hardware counter",
    "metric": "(name, pattern=None, at_least=, at_most=, range=): bound a metric of speed_of_light",
    "gpu_busy": "(at_least, range=): require a share of busy time",
    "baseline": "(path=None, tolerance=, range=): compare kernels and copies with a saved snapshot",
}


def declare(config: pytest.Config) -> None:
    """Make the markers known to `--markers` and `--strict-markers`."""
    config.addinivalue_line(
        "markers", f"{NEEDS_GPU}(real=False): skip without an AMD GPU, or without a real one"
    )
    for method, text in _EXPECTATIONS.items():
        config.addinivalue_line("markers", f"{_PREFIX}{method}{text}, as trace.expect.{method} does")


def expectations(item: pytest.Item) -> list[pytest.Mark]:
    """Return the expect_* markers of a test, its class and its module."""
    names = [_PREFIX + method for method in _EXPECTATIONS]
    return [mark for mark in item.iter_markers() if mark.name in names]


def refuse_misspelt(item: pytest.Item) -> None:
    """Fail on a misspelt marker, which would check nothing. Other plugins may declare expect_* too."""
    for mark in item.iter_markers():
        method = mark.name.removeprefix(_PREFIX)
        if method == mark.name or method in _EXPECTATIONS:
            continue
        declared = {re.split("[(:]", line)[0].strip() for line in item.config.getini("markers")}
        meant = difflib.get_close_matches(method, _EXPECTATIONS, n=1, cutoff=0.7)
        if meant and mark.name not in declared:
            pytest.fail(f"there is no marker {mark.name}; did you mean {_PREFIX}{meant[0]}?", pytrace=False)


def needs(marks: list[pytest.Mark]) -> dict[str, list[str]]:
    """Return the `counters` and the `preset` that the markers need. A metric is its own preset."""
    needed: dict[str, list[str]] = {"counters": [], "preset": []}
    for mark in marks:
        name = mark.args[0] if mark.args else mark.kwargs.get("name")
        option = {"expect_counter": "counters", "expect_metric": "preset"}.get(mark.name)
        if option and isinstance(name, str):
            needed[option].append(name)
        needed["preset"] += listed(mark.kwargs.get("preset"))
    return {option: names for option, names in needed.items() if names}


def listed(names: str | Iterable[str] | None) -> list[str]:
    """Return the value of an option that takes one name or several."""
    return [names] if isinstance(names, str) else list(names or [])


def check(marks: list[pytest.Mark], trace: Trace) -> None:
    """Check a trace against each marker's expectation."""
    for mark in marks:
        keywords = {key: value for key, value in mark.kwargs.items() if key != "preset"}
        getattr(trace.expect, mark.name.removeprefix(_PREFIX))(*mark.args, **keywords)


def skip_reason(item: pytest.Item) -> str | None:
    """Return why a test cannot run here, if it cannot."""
    for mark in item.iter_markers(NEEDS_GPU):
        if mark.args or mark.kwargs.keys() - {"real"}:
            raise pytest.UsageError(f"{item.nodeid}: the only argument of {NEEDS_GPU} is real=True")
        if mark.kwargs.get("real") and (_device.virtual() or not _device.present()):
            return "needs a real AMD GPU"
        if not _device.present():
            return (
                "needs an AMD GPU, and /dev/kfd cannot be opened; --wavetap-vgpu=gfx90a gives a virtual one"
            )
    return None
