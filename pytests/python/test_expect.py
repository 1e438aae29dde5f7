"""`trace.expect`, on a program whose work is known and on rocprofv3's files from real GPUs."""

import csv
import datetime
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import wavetap
from harness.building import release
from harness.checking import output
from harness.corpus import corpus
from harness.counters import TWO_PASSES
from harness.live import until
from wavetap._expect import outcomes

ALL = {"trace": "runtime", "arguments": True}
EVERY = {
    "kernels": lambda expect, **within: expect.kernels(max_count=10**6, **within),
    "max_time": lambda expect, **within: expect.kernels(max_time="10 min", **within),
    "no_copies": lambda expect, **within: expect.no_copies("host_to_host", **within),
    "no_sync": lambda expect, **within: expect.no_sync(allow=".", **within),
    "no_scratch": lambda expect, **within: expect.no_scratch("add", **within),
    "no_leaks": lambda expect, **within: expect.no_leaks(allow="1 GiB", **within),
    "counter": lambda expect, **within: expect.counter("SQ_WAVES", at_least=0, **within),
    "gpu_busy": lambda expect, **within: expect.gpu_busy(0, **within),
    "baseline": lambda expect, **within: expect.baseline("never.json", update=True, **within),
}


@pytest.fixture(autouse=True)
def outside_pytest(monkeypatch, tmp_path):
    monkeypatch.setattr(outcomes, "current", None)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def budgets(builder, profile, tmp_path_factory):
    """Profiles budgets.hip. A failed expectation would leave a temporary trace behind."""

    def run(*words, rocm=None, **options):
        program = (rocm or release("system", builder)).program("budgets")
        return profile(program, *words, output=tmp_path_factory.mktemp("budgets") / "t", **options)

    return run


@pytest.fixture(scope="module")
def trace(budgets, rocm):
    return budgets(rocm=rocm, **ALL)


@pytest.fixture(scope="module")
def plain(budgets):
    return budgets(trace=["hip", "kernel", "copies", "markers", "allocations"])


def real(name):
    return wavetap.open(corpus(f"profiles/{name}"))


def failure(method, *arguments, **options):
    with pytest.raises(wavetap.ExpectationError) as failed:
        method(*arguments, **options)
    return str(failed.value)


def causes(method, *arguments, **options):
    text = failure(method, *arguments, **options)
    assert "cannot" not in text
    return [line.strip() for line in text.splitlines()[1:-1]]


def inconclusive(method, *arguments, **options):
    text = failure(method, *arguments, **options)
    assert "but that cannot be judged" in text
    return text


def test_kernels_are_counted_without_hips_own(trace):
    trace.expect.kernels(count=4)
    trace.expect.kernels("^add", count=3, max_count=3, range="step")
    trace.expect.kernels("copy|fill", count=0)
    trace.expect.kernels("__amd_rocclr_fill", count=1)
    trace.expect.kernels(max_count=0, range="wait")
    assert failure(trace.expect.kernels, max_count=3).splitlines() == [
        "expected at most 3 kernels, but found 4:",
        "  3 x add in range step",
        "  1 x spill",
        f"The trace is at {trace.path}",
    ]
    assert "but found 3" in failure(trace.expect.kernels, "add", count=4)
    assert "but found 3" in failure(trace.expect.kernels, "add", count=0)


def test_a_pattern_or_range_that_matches_nothing_fails(plain):
    for options in ({}, {"max_count": 9}, {"count": 3}, {"count": 3, "max_count": 0}, {"max_time": "1 s"}):
        assert "3 x add in range step" in causes(plain.expect.kernels, "adder", **options)
    assert "no such kernel" in failure(plain.expect.no_scratch, "adder")
    for expectation in EVERY.values():
        assert "no marker range matches; the trace has" in inconclusive(
            expectation, plain.expect, range="stpe"
        )


def test_a_range_holds_other_threads_launches_on_request(trace):
    trace.expect.kernels(count=0, range="threaded")
    trace.expect.kernels("spill", count=1, range="threaded", any_thread=True)


@pytest.mark.parametrize(
    ("within", "direction", "cause"),
    [
        ("upload small", "host_to_device", "hipMemcpy, host-to-device (4 B)"),
        ("upload large", "H2D", "hipMemcpyAsync, host-to-device (1.00 MiB)"),
        ("within", "DtoD", "hipMemcpyAsync, device-to-device (1.00 MiB)"),
        ("download small", "device-to-host", "hipMemcpy, device-to-host (4 B)"),
        ("download large", "DEVICE_TO_HOST", "hipMemcpyDtoHAsync, device-to-host (1.00 MiB)"),
    ],
)
def test_a_copy_is_found_once_whether_an_engine_a_kernel_or_the_cpu_makes_it(trace, within, direction, cause):
    for given in (direction, None):
        (line,) = causes(trace.expect.no_copies, given, range=within)
        assert line.startswith(f"1 x {cause}")
    trace.expect.no_copies("device to host" if "upload" in within else "host to device", range=within)


def test_a_default_trace_has_every_direction_and_size(budgets, rocm):
    expect = budgets(rocm=rocm).expect
    expect.no_copies(range="step|wait|fill|no-ops|record")
    expect.no_copies("d2h", range="guess|upload|within")
    assert causes(expect.no_copies, range="guess") == ["1 x hipMemcpy, host-to-host (4 B) in range guess"]
    assert sorted(causes(expect.no_copies, range="replay")) == [
        f"1 x hipGraphLaunch, device-to-{end} (1.00 MiB) in range replay" for end in ("device", "host")
    ]


def test_sync(trace):
    trace.expect.no_sync(range="step|upload large|within|no-ops|pool")
    trace.expect.no_sync(range="wait", allow="StreamSync")
    assert causes(trace.expect.no_sync, range="wait") == ["1 x hipStreamSynchronize"]
    assert causes(trace.expect.no_sync, range="free") == ["2 x hipFree", "1 x hipHostFree"]
    assert causes(trace.expect.no_sync, range="download small")[0].startswith("1 x hipMemcpy")


def test_scratch(trace):
    trace.expect.no_scratch("add")
    trace.expect.no_scratch(range="step")
    (line,) = causes(trace.expect.no_scratch)
    assert line.startswith("1 x spill (1,2")


def test_leaks_are_the_programs_and_not_the_runtimes(trace):
    assert causes(trace.expect.no_leaks) == ["1 x hipMalloc (3.00 MiB)"]
    trace.expect.no_leaks(range="setup|pool")
    trace.expect.no_leaks(allow="3 MiB")
    assert "no leaks above 2.86 MiB" in failure(trace.expect.no_leaks, allow="3 MB")


def test_leaks_without_arguments(plain, builder, profile, tmp_path):
    program = release("system", builder).program("scenarios")
    trace = profile(program, "basic", trace="runtime", output=tmp_path / "t")
    assert causes(trace.expect.no_leaks) == ["1 x hipHostMalloc (256.00 KiB)"]
    assert "1 x hipMallocAsync" in inconclusive(plain.expect.no_leaks, range="pool")
    assert "x hipFree" in inconclusive(plain.expect.no_leaks, range="leak")


def test_counts_come_from_the_first_pass_and_counters_from_any(budgets):
    names = [*TWO_PASSES, "GRBM_COUNT"]
    trace = budgets(counters=names, kernel_include_regex="add", **ALL)
    assert trace.processes.num_rows == 2
    trace.expect.kernels("add", count=3)
    assert causes(trace.expect.no_leaks) == ["1 x hipMalloc (3.00 MiB)"]
    assert "but found 1:" in failure(trace.expect.no_copies, range="upload large")
    for name in names[:-1]:
        trace.expect.counter(name, "add", at_least=0)
    trace.expect.counter("sq_waves", "add", at_least=1, at_most=3)
    trace.expect.counter("SQ_WAVES", equals=1 + 2 + 3, total=True, range="step")
    assert causes(trace.expect.counter, "SQ_WAVES", "add", at_most=1) == [
        "1 x add (3) in range step",
        "1 x add (2) in range step",
    ]
    assert "but it is 6" in failure(trace.expect.counter, "SQ_WAVES", "add", at_least=7, total=True)
    assert "1 x spill" in inconclusive(trace.expect.counter, "SQ_WAVES", at_most=9)
    assert "counters=['FETCH_SIZE']" in inconclusive(trace.expect.counter, "FETCH_SIZE", at_most=9)
    with pytest.raises(wavetap.EmulatedError, match="cycles"):
        trace.expect.counter("GRBM_COUNT", "add", at_least=0)


def test_time_on_the_virtual_gpu_neither_passes_nor_hides_a_count(plain):
    for name in ("max_time", "gpu_busy"):
        with pytest.raises(wavetap.EmulatedError, match="only models times"):
            EVERY[name](plain.expect)
    assert "but found 4" in failure(plain.expect.kernels, count=1, max_time="1 s")


def test_a_domain_that_was_not_traced_passes_nothing(budgets):
    expect = budgets(trace=["kernel", "markers"]).expect
    expect.kernels(count=3, range="step")
    assert "'memory-copy'" in inconclusive(expect.no_copies, range="step")
    for method in (expect.no_copies, expect.no_sync, expect.no_leaks):
        assert "'hip-runtime'" in inconclusive(method, range="step")
    expect = budgets(trace=["hip", "copies", "markers"]).expect
    assert "but found 1:" in failure(expect.no_copies, "d2d", range="within")
    assert "'kernel'" in inconclusive(expect.kernels, count=0)
    assert "'memory-allocation'" in inconclusive(expect.no_leaks)


def test_a_traced_domain_without_rows_is_known_to_be_empty(builder, profile):
    trace = profile(release("system", builder).program("scenarios"), "scratch")
    assert trace.copies.num_rows == 0
    trace.expect.no_copies()


@pytest.mark.parametrize("defect", ["empty", "cut short", "killed", "lossy"])
def test_an_empty_or_incomplete_trace_fails_every_expectation(defect, plain, builder, profile, tmp_path):
    program, path = release("system", builder).program("budgets"), tmp_path / "t.wavetap"
    if defect == "empty":
        trace = profile("true", vgpu=None, output=path)
    elif defect == "killed":
        trace = profile("sh", "-c", f"{program}; kill -9 $$", check=False, output=path, **ALL)
    elif defect == "lossy":
        script = f"{program}; {builder.markers()} say {'x' * 5000}"  # More than the buffer holds.
        trace = profile("sh", "-c", script, buffer_size=4096, lossless=False, output=path, **ALL)
    else:
        journal = shutil.copytree(plain.path, path) / "part-0/journal"
        journal.write_text(journal.read_text().removesuffix("end\n"))
        trace = wavetap.open(path)
    for expectation in EVERY.values():
        assert f"the trace is {'empty' if defect == 'empty' else 'incomplete'}" in failure(
            expectation, trace.expect
        )
    assert not Path("never.json").exists()


KEEPING = """
import gc, os, wavetap
other = wavetap.run(["true"])
try:
    wavetap.run(["true"]).expect.no_sync()
except wavetap.ExpectationError as error:
    print(error, flush=True)
gc.collect()
os._exit(0)  # Leaves the other trace to be swept away.
"""


def test_a_failure_keeps_a_temporary_trace_after_python_has_ended(tmp_path):
    printed = output(sys.executable, "-c", KEEPING, env=os.environ | {"TMPDIR": str(tmp_path)})
    until(lambda: len(list(tmp_path.iterdir())) < 2)
    assert wavetap.open(printed.rpartition("The trace is at ")[2].strip()).complete


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("kernels", {"max_time": 2}, "with its unit"),
        ("kernels", {"max_time": "2"}, "with its unit"),
        ("kernels", {"max_time": "1,5 ms"}, "with its unit"),
        ("kernels", {"max_each": "-2 ms"}, "with its unit"),
        ("kernels", {"count": 1.5}, "whole number"),
        ("kernels", {"pattern": "*add"}, "put a backslash"),
        ("kernels", {"pattern": 3}, "regular expression"),
        ("no_copies", {"direction": "out"}, "device_to_host"),
        ("no_sync", {"allow": "("}, "regular expression"),
        ("no_sync", {"range": ["step"]}, "regular expression"),
        ("no_leaks", {"allow": "1 ms"}, "64 KiB"),
        ("counter", {"name": "SQ_WAVES"}, "at_most"),
        ("counter", {"name": "SQ_WAVES", "at_most": float("nan")}, "a number"),
        ("gpu_busy", {"at_least": 80}, "80%"),
        ("gpu_busy", {"at_least": "120%"}, "100%"),
        ("baseline", {}, "needs a path"),
    ],
)
def test_mistakes(plain, method, options, message):
    with pytest.raises(wavetap.UsageError, match=message):
        getattr(plain.expect, method)(**options)


def test_a_baseline_holds_on_another_release_and_shows_what_changed(trace, budgets):
    within = {"range": "step|load|within"}
    assert "--wavetap-update" in inconclusive(trace.expect.baseline, "new/b.json", **within)
    budgets(2, **ALL).expect.baseline("new/b.json", update=True, **within)
    assert causes(trace.expect.baseline, "new/b.json", **within)[:-1] == [
        "+ kernel add: 2 -> 3",
        "3 x add in range step",
    ]
    saved = json.loads(Path("new/b.json").read_text())
    assert (saved["kernels"], saved["mean_ns"]) == ({"add(int*)": 2}, {})
    assert saved["copies"]["DEVICE_TO_HOST"] == {"count": 2, "bytes": 4 + (1 << 20)}

    saved["kernels"]["add(int*)"] = 3
    Path("b.json").write_text(json.dumps(saved, indent=1).replace("\n", "\r\n"), encoding="utf-8-sig")
    trace.expect.baseline("b.json", **within)
    with pytest.raises(wavetap.EmulatedError):
        trace.expect.baseline("b.json", tolerance="10%", **within)
    assert causes(trace.expect.baseline, "b.json", range="load")[:-1] == [
        "- kernel add: 3 -> 0",
        "- device-to-device copies: 1 (1,048,576 B) -> 0",
    ]


@pytest.mark.parametrize("content", ["", "[]", '{"name": "mine"}', "<<<<<<< HEAD\n{}"])
def test_what_is_not_a_baseline_is_not_replaced(plain, content):
    Path("b.json").write_text(content)
    with pytest.raises(wavetap.UsageError, match="is not a baseline"):
        plain.expect.baseline("b.json", update=True)
    assert Path("b.json").read_text() == content


@pytest.fixture(scope="module")
def matmul():
    """A run on a gfx1035, with HIP's and HSA's calls, and its one kernel's time."""
    trace = real("rocprofv3_csv/matmul_systrace_gfx1035")
    (file,) = trace.path.rglob("*kernel_trace.csv")
    (kernel,) = csv.DictReader(file.read_text().splitlines())
    return trace, int(kernel["End_Timestamp"]) - int(kernel["Start_Timestamp"])


def test_times_from_a_real_gpu(matmul):
    trace, time = matmul
    for budget in (f"{time}ns", f"{time / 1e3} µs", f" {time / 1e6} MS", datetime.timedelta(seconds=9)):
        trace.expect.kernels(count=1, max_time=budget, max_each=budget)
    assert "but they took" in failure(trace.expect.kernels, max_time=f"{time - 1} ns")
    assert "but 1 took longer" in failure(trace.expect.kernels, max_each=f"{(time - 1) / 1e3} us")


def test_busy_time_from_a_real_gpu(matmul):
    trace, _ = matmul
    work = trace.kernels.to_pylist() + trace.copies.to_pylist()  # None of it overlaps.
    busy = sum(w["duration"] for w in work) / (max(w["end"] for w in work) - min(w["start"] for w in work))
    trace.expect.gpu_busy(at_least=busy - 0.001)
    lines = causes(trace.expect.gpu_busy, at_least=f"{100 * busy + 0.1:.2f} %")
    assert len(lines) == len(work) - 1
    assert all(line.startswith("1 x idle, with the host in hip") for line in lines)


def test_rows_that_rocprofv3_ties_to_hsas_calls_are_given_to_hips(matmul):
    trace, _ = matmul
    assert causes(trace.expect.no_copies, "d2h") == ["1 x hipMemcpy, device-to-host (size unknown)"]
    trace.expect.no_copies("d2d")
    trace.expect.no_leaks()


def test_a_baselines_times_are_those_of_one_model_of_gpu(matmul, plain):
    trace, time = matmul
    trace.expect.baseline("b.json", update=True, tolerance=0)
    saved = json.loads(Path("b.json").read_text())
    ((kernel, mean),) = saved["mean_ns"]["gfx1035 AMD Radeon Graphics"].items()
    assert mean == time
    saved["mean_ns"]["gfx1035 AMD Radeon Graphics"][kernel] = round(time / 1.25)
    Path("b.json").write_text(json.dumps(saved))
    trace.expect.baseline("b.json")
    trace.expect.baseline("b.json", tolerance="26%")
    assert "(+25%)" in failure(trace.expect.baseline, "b.json", tolerance="24%")

    Path("b.json").write_text(json.dumps(saved).replace("gfx1035", "gfx942"))
    assert "lacks times from this GPU" in inconclusive(trace.expect.baseline, "b.json", tolerance="24%")
    trace.expect.baseline("b.json", update=True)
    assert len(json.loads(Path("b.json").read_text())["mean_ns"]) == 2


def test_what_a_file_does_not_say_cannot_be_judged():
    expect = real("rocprofv3_csv/wave_gemm_gfx950").expect
    assert "12 B for each work-item" in failure(expect.no_scratch)
    for method in (expect.no_sync, expect.no_leaks):
        assert "no HIP calls" in inconclusive(method)
    assert "__amd_rocclr_copyBuffer, direction unknown" in inconclusive(expect.no_copies, "d2h")
    assert "scratch sizes" in inconclusive(real("rpd/matmul").expect.no_scratch)
    assert "3 x hipMalloc" in inconclusive(real("rocpd/bmm_hip_and_kernels").expect.no_leaks)


def test_twelve_passes_of_rocprofv3():
    trace = real("rocprofv3_csv/matmul_counters_12pass")
    trace.expect.kernels(count=1)
    (file,) = (trace.path / "pmc_12").rglob("*counter_collection.csv")
    for row in csv.DictReader(file.read_text().splitlines()):
        trace.expect.counter(row["Counter_Name"], equals=float(row["Counter_Value"]))
    assert "take turns" in inconclusive(trace.expect.gpu_busy, "1%")


def test_a_name_as_it_is_printed_finds_its_kernel(trace):
    (add,) = trace.top_kernels("^add").to_pylist()
    assert add["name"].endswith("*)")
    trace.expect.kernels(add["name"], count=add["count"])
    with pytest.raises(wavetap.ExpectationError):
        trace.expect.kernels(add["name"], count=0)
