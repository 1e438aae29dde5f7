"""What the plugin does around each test."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import re
import shutil
import tempfile
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from wavetap._expect import outcomes
from wavetap.pytest_plugin import _device, _markers, _summary
from wavetap.pytest_plugin._fixture import GpuTrace

__tracebackhide__ = True

_LONGEST_STEM = 100


@dataclass
class _Test:
    """A running test."""

    expectations: outcomes.Outcomes
    paths: list[Path] = field(default_factory=list)  # The paths of its traces.
    failed: bool = False


GPU_TRACE = pytest.StashKey[GpuTrace]()
_TEST = pytest.StashKey[_Test]()


def _stem(item: pytest.Item) -> str:
    """Return a file name for a test, which no other test of its module has."""
    name = ".".join(node.name for node in item.listchain() if isinstance(node, pytest.Class) or node is item)
    plain = re.sub(r"[^\w.\[\]-]", "_", name, flags=re.ASCII)[:_LONGEST_STEM]
    return plain if plain == name else f"{plain}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"


def _has_fixture(item: pytest.Item) -> bool:
    return "gpu_trace" in getattr(item, "fixturenames", ())


def _is_traced(item: pytest.Item) -> bool:
    return _has_fixture(item) or bool(_markers.expectations(item))


def _skip_for(reasons: list[str]) -> None:
    if reasons:
        raise pytest.skip.Exception("; ".join(dict.fromkeys(reasons)), _use_item_location=True)


class Hooks:
    """pytest's hooks, from collection to each test's report."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Skip the tests that lack their GPU."""
        for item in items:
            if reason := _markers.skip_reason(item):
                item.add_marker(pytest.mark.skip(reason=reason))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Prepare for captures before any test starts HSA."""
        if _device.present() and not self._config.option.collectonly and any(map(_is_traced, session.items)):
            _device.arm()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        """Lock the GPU for the test if workers share it, and release the test's traces afterwards."""
        outer = outcomes.current  # pytester may run a test inside another.
        try:
            with self._gpu_lock(item):
                return (yield)
        finally:
            outcomes.current = outer
            if _TEST in item.stash:
                del item.stash[GPU_TRACE], item.stash[_TEST]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        """Give the test its own record of expectations and traces. A rerun gets new ones."""
        stem = item.path.parent / "gpu_baselines" / item.path.stem / _stem(item)
        outcomes.current = outcomes.Outcomes(stem, self._config.getoption("wavetap_update"))
        item.stash[_TEST] = _Test(outcomes.current)
        new_path = functools.partial(self._new_path, item)
        item.stash[GPU_TRACE] = GpuTrace(new_path, _markers.needs(_markers.expectations(item)))
        yield
        _markers.refuse_misspelt(item)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Check the markers first, so that skipping for what could not be checked hides no failure."""
        marks, gpu_trace = _markers.expectations(item), item.stash[GPU_TRACE]
        with gpu_trace.capture() if marks and not _has_fixture(item) else contextlib.nullcontext():
            yield
        if marks and not gpu_trace.traces:
            pytest.fail(
                f"{marks[0].name} has no trace to judge; call gpu_trace.run() or .capture()", pytrace=False
            )
        for trace in gpu_trace.traces:
            _markers.check(marks, trace)
        _skip_for(item.stash[_TEST].expectations.skipped)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        """Skip the test if a fixture's teardown had an expectation that could not be checked."""
        skipped = item.stash[_TEST].expectations.skipped
        before = len(skipped)
        yield
        _skip_for(skipped[before:])

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Say where a failed test's traces are, and remove the traces of a test that did not fail."""
        report = yield
        if (test := item.stash.get(_TEST, None)) is None:
            return report
        test.failed |= report.failed
        kept = [path for path in test.paths if test.failed and path.exists()]
        if report.failed and kept:
            report.sections.append(("wavetap", "\n".join(map(_summary.how_to_show, kept))))
        if report.when == "teardown":
            _summary.attach(report, test.expectations, item.stash[GPU_TRACE].traces, kept)
            for path in set(test.paths) - set(kept):
                shutil.rmtree(path.parent, ignore_errors=True)
        return report

    @functools.cached_property
    def _temporary(self) -> Path:
        factory: pytest.TempPathFactory = self._config._tmp_path_factory  # type: ignore[attr-defined]
        return factory.getbasetemp()

    def _new_path(self, item: pytest.Item) -> Path:
        chosen = self._config.getoption("wavetap_dir")
        root = self._config.invocation_params.dir / Path(chosen).expanduser() if chosen else self._temporary
        root.mkdir(parents=True, exist_ok=True)
        name = re.sub(r"\W+", "_", _stem(item))  # Users paste this path into a shell.
        path = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=root), "trace.wavetap")
        item.stash[_TEST].paths.append(path)
        return path

    def _gpu_lock(self, item: pytest.Item) -> contextlib.AbstractContextManager[None]:
        shared = hasattr(self._config, "workerinput") and self._config.getoption("wavetap_vgpu") is None
        if shared and _device.present() and (_is_traced(item) or item.get_closest_marker(_markers.NEEDS_GPU)):
            return _device.gpu_lock(self._temporary.parent / "wavetap.lock", exclusive=_is_traced(item))
        return contextlib.nullcontext()
