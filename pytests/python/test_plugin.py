"""The pytest plugin, in runs of pytest of their own."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest
import wavetap
from harness.building import release, tinygrad_variables
from harness.needs import ROOT

EXAMPLES = ROOT / "examples"

# HIP through ctypes.
CLIENT = """
import ctypes, os
hip = ctypes.CDLL({library!r})
module, function, memory = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()

def start():
    if not module:
        assert hip.hipModuleLoad(ctypes.byref(module), {code!r}.encode()) == 0
        assert hip.hipModuleGetFunction(ctypes.byref(function), module, b"loaded") == 0
        assert hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(64)) == 0

def launch(waves=1):
    start()
    assert hip.hipModuleLaunchKernel(function, waves, 1, 1, 1, 1, 1, 0, None, None, None) == 0  # launch

def peek():
    assert hip.hipMemcpy(ctypes.create_string_buffer(8), memory, ctypes.c_size_t(8), 2) == 0  # peek

def wait():
    assert hip.hipDeviceSynchronize() == 0  # wait

def leak():
    assert hip.hipMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(4096)) == 0  # leak
"""

no_real_gpu = pytest.mark.skipif(Path("/dev/kfd").exists(), reason="it is about a machine without a GPU")


@pytest.fixture
def client(pytester, builder):
    """Writes client.py, and gives a function that returns FILE:LINE of the line with a given comment."""
    library, code = release("system", builder).hip_library, builder.hip("loaded", "--genco")
    path = pytester.makepyfile(client=CLIENT.format(library=str(library), code=str(code)))
    lines = path.read_text().splitlines()
    return lambda comment: next(
        f"{path}:{n}" for n, line in enumerate(lines, 1) if line.endswith(f"# {comment}")
    )


@pytest.fixture
def run(pytester, monkeypatch, tmp_path_factory):
    """Runs pytest, and gives the result with each test's outcome and report."""
    monkeypatch.setenv("COLUMNS", "300")
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    # Otherwise most of the time goes to compiling, and to pyarrow's import of pandas.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
    pytester.makepyfile(pandas="raise ImportError")
    pytester.makeconftest("""
        import json, os
        def pytest_runtest_logreport(report):
            if "PYTEST_XDIST_WORKER" not in os.environ and (report.when == "call" or not report.passed):
                text = report.longreprtext + "".join(text for _, text in report.sections)
                with open("reports", "a") as file:
                    print(json.dumps([report.nodeid.partition("::")[2], report.outcome, text]), file=file)
    """)

    def run(*arguments, before=()):
        reports = pytester.path / "reports"
        reports.write_text("")
        options = [
            f"--basetemp={pytester.path / 'temporary'}",
            "--strict-markers",
            "--tb=short",
            "-pno:cacheprovider",
        ]
        result = pytester.run(*before, sys.executable, "-m", "pytest", *options, *arguments, timeout=240)
        rows = [json.loads(line) for line in reports.read_text().splitlines()]
        result.outcomes = {name: outcome for name, outcome, _ in rows}
        result.reports = {name: text for name, _, text in rows}
        return result

    return run


@no_real_gpu
def test_an_unused_plugin_does_nothing_and_a_test_without_its_gpu_is_skipped(pytester, run):
    pytester.makepyfile("""
        import os, pytest, sys
        def test_plain(pytestconfig):
            assert pytestconfig.pluginmanager.has_plugin("wavetap")
            assert "pyarrow" not in sys.modules
            assert "_native" not in open("/proc/self/maps").read()
            given = dict(e.split("=", 1) for e in open("/proc/self/environ").read().split("\\0") if e)
            changed = {name for name, _ in given.items() ^ os.environ.items()}
            assert not {name for name in changed if not name.startswith(("PYTEST_", "LC_CTYPE", "LINES"))}
        @pytest.mark.needs_amd_gpu
        def test_gpu(gpu_trace): ...
    """)
    result = run()
    assert result.outcomes == {"test_plain": "passed", "test_gpu": "skipped"}
    assert "--wavetap-vgpu=gfx90a" in result.reports["test_gpu"]
    result.stdout.no_fnmatch_line("*= wavetap =*")


def test_the_fixture_and_the_markers(pytester, run, client):
    pytester.makepyfile("""
        import pytest, sys, unittest, wavetap
        from client import *
        mark = pytest.mark
        pytestmark = mark.needs_amd_gpu

        def test_untraced():  # It starts HSA, and leaves work behind.
            launch()

        def test_capture(gpu_trace):
            with gpu_trace.capture() as c:
                launch(), launch()
            c.trace.expect.kernels("loaded", count=2)
            gpu_trace.expect.no_copies()

        def test_its_own_failure(gpu_trace):
            with gpu_trace.capture():
                launch()
                assert 1 == 2

        @mark.expect_kernels(count=1)
        @mark.expect_counter("SQ_WAVES", equals=5)
        @mark.expect_metric("waves", at_least=5, at_most=5)
        @mark.expect_no_sync
        @mark.expect_no_leaks
        def test_markers():
            launch(5)

        @mark.expect_kernels(max_count=1)
        def test_kernels():
            launch(), launch()

        @mark.expect_no_copies("device_to_host")
        def test_copy():
            launch(), peek()

        @mark.expect_no_sync
        def test_sync():
            launch(), wait()

        @mark.expect_no_leaks
        def test_leak():
            launch(), leak()

        @mark.expect_no_copies
        def test_empty(): ...

        @mark.expect_no_copies
        def test_no_trace(gpu_trace): ...

        @mark.expect_gpu_busy(at_least="1%")
        def test_time():
            launch()

        def test_time_hides_no_failure(gpu_trace):
            with gpu_trace.capture():
                launch()
            gpu_trace.expect.kernels(max_time="1 min")
            gpu_trace.expect.kernels(count=2)

        @mark.expect_kernels(count=2)
        def test_program(gpu_trace):
            gpu_trace.run([sys.executable, "-c", "import client; client.launch(); client.wait()"])

        def test_failing_program(gpu_trace):
            gpu_trace.run(["false"])

        @pytest.fixture
        def timed(gpu_trace):
            with gpu_trace.capture():
                yield
            gpu_trace.expect.kernels(max_time="1 min")

        def test_time_in_a_fixture(timed):
            launch()

        @mark.needs_amd_gpu(real=True)
        def test_real(): ...

        class Old(unittest.TestCase):
            @mark.expect_kernels(count=2)
            def test_method(self):
                launch()
    """)
    result = run("--wavetap-vgpu=gfx90a", "--wavetap-dir=kept")
    failures = {
        "test_its_own_failure": "assert 1 == 2",
        "test_kernels": f"2 x loaded at {client('launch')}",
        "test_copy": f"1 x hipMemcpy, device-to-host (8 B) at {client('peek')}",
        "test_sync": f"1 x hipDeviceSynchronize at {client('wait')}",
        "test_leak": f"1 x hipMalloc (4.00 KiB) at {client('leak')}",
        "test_empty": "the trace is empty",
        "test_no_trace": "has no trace to judge",
        "test_time_hides_no_failure": "expected 2 kernels, but found 1",
        "test_program": f"1 x loaded at {client('launch')}",
        "test_failing_program": "non-zero exit status 1",
        "Old::test_method": "expected 2 kernels, but found 1",
    }
    assert result.outcomes == (
        dict.fromkeys(["test_untraced", "test_capture", "test_markers"], "passed")
        | dict.fromkeys(["test_time", "test_time_in_a_fixture", "test_real"], "skipped")
        | dict.fromkeys(failures, "failed")
    )
    assert "the virtual GPU only models times" in result.reports["test_time"]
    kept = set()
    for name, text in failures.items():
        assert text in result.reports[name]
        assert "wavetap/_expect" not in result.reports[name]
        if name != "test_no_trace":
            path = Path(shlex.split(re.search("wavetap show .*", result.reports[name])[0])[2])
            assert wavetap.open(path).complete
            kept.add(path.parent)
    assert set((pytester.path / "kept").iterdir()) == kept
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(
        [
            "*= wavetap =*",
            "* traces. Expectations: 7 held, 8 failed, 3 skipped.",
            "Emulated: *",
            "*(emulated) * dispatch*::*",
            "Kept for *::test_copy: wavetap show *",
        ]
    )


def test_baselines_under_xdist_where_each_worker_has_its_own_gpu(pytester, run, client, monkeypatch):
    pytester.makepyfile(
        test_saved="""
        import os, pytest
        from client import *

        @pytest.mark.parametrize("name", ["a/b", "a_b"])
        @pytest.mark.expect_baseline
        def test_step(name):
            for _ in range(2 + int(os.environ.get("MORE", 0)) * (name == "a_b")):
                launch()
            open("gpu-" + os.path.basename(os.environ["WAVETAP_VGPU"]), "w").close()
    """
    )
    result = run("--wavetap-vgpu=gfx90a", "--wavetap-update", "-n2")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["2 traces. *", "Updated *.json", "Updated *.json"])
    assert len(list(pytester.path.glob("gpu-*"))) == 2
    files = sorted(pytester.path.glob("gpu_baselines/test_saved/test_step*.json"))
    assert [json.loads(file.read_text())["kernels"] for file in files] == [{"loaded": 2}] * 2

    monkeypatch.setenv("MORE", "1")
    result = run("--wavetap-vgpu=gfx90a")
    assert result.outcomes == {"test_step[a/b]": "passed", "test_step[a_b]": "failed"}
    assert "+ kernel loaded: 2 -> 3" in result.reports["test_step[a_b]"]


def test_workers_that_share_a_gpu_use_it_one_at_a_time(pytester, run, client, command):
    pytester.makepyfile("""
        import fcntl, pytest
        from client import *

        @pytest.mark.parametrize("waves", [1, 2, 3, 4])
        def test_counted(gpu_trace, waves, tmp_path_factory):
            with open(tmp_path_factory.getbasetemp().parent / "wavetap.lock") as lock, pytest.raises(OSError):
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            with gpu_trace.capture(counters="SQ_WAVES"):
                for _ in range(20):
                    launch(waves)
            gpu_trace.expect.kernels(count=20)
            gpu_trace.expect.counter("SQ_WAVES", equals=waves)
    """)
    run("-n2", before=[command, "vgpu", "--"]).assert_outcomes(passed=4)


def test_a_module_that_uses_the_gpu_as_it_is_imported(pytester, run, client):
    pytester.makepyfile("""
        import client, pytest
        client.start()
        @pytest.mark.expect_kernels(count=1)
        def test_late():
            client.launch()
    """)
    assert "--wavetap-arm" in run("--wavetap-vgpu=gfx90a").reports["test_late"]
    pytester.makeini("[pytest]\naddopts = --wavetap-arm --wavetap-vgpu gfx90a")
    run().assert_outcomes(passed=1)


def test_when_pytest_cannot_be_restarted(pytester, run):
    result = run("--wavetap-vgpu=gfx1")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["ERROR: --wavetap-vgpu: *gfx1*gfx90a*"])
    pytester.runpytest_inprocess("--wavetap-vgpu=gfx90a").stderr.fnmatch_lines(
        ["*pytest.main()*wavetap vgpu*"]
    )


def test_the_example_with_tinygrad_passes_and_then_names_a_stray_copy(pytester, run, monkeypatch):
    for name, value in tinygrad_variables().items():
        monkeypatch.setenv(name, value)
    source, line = (EXAMPLES / "test_tinygrad.py").read_text(), "    return (y / y.max()).realize()"
    broken = source.replace(line, "    return (y / y.max().item()).realize()").replace(
        "test_layers", "test_stray"
    )
    pytester.makepyfile(test_tinygrad=source, test_stray=broken)
    (pytester.path / "gpu_baselines").symlink_to(EXAMPLES / "gpu_baselines")
    result = run("--wavetap-vgpu=gfx90a", "test_tinygrad.py", "test_stray.py::test_stray_stay_on_the_gpu")
    assert result.outcomes == {
        "test_layers_stay_on_the_gpu": "passed",
        "test_a_layer_is_quick": "skipped",
        "test_stray_stay_on_the_gpu": "failed",
    }
    place = f"{pytester.path / 'test_stray.py'}:{source.splitlines().index(line) + 1}"
    assert f"3 x hipMemcpy, device-to-host (12 B) at {place}" in result.reports["test_stray_stay_on_the_gpu"]


def test_a_misspelt_marker_is_refused_and_other_plugins_markers_are_not(pytester):
    test = "import pytest\n@pytest.mark.{}\ndef test_it(): pass"
    pytester.makepyfile(test_ours=test.format("expect_no_copy"), test_theirs=test.format("expect_failure"))
    pytester.runpytest_subprocess("test_theirs.py").assert_outcomes(passed=1)
    refused = pytester.runpytest_subprocess("test_ours.py")
    refused.assert_outcomes(errors=1)
    refused.stdout.fnmatch_lines(["*no marker expect_no_copy; did you mean expect_no_copies?"])
