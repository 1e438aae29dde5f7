"""The answers by PyTorch operator, against known values and against the reports of AMD's TraceLens."""

import collections
import csv
import functools
import json
import re

import pytest
import wavetap
from harness.checking import output
from harness.corpus import corpus
from harness.kineto import Run
from harness.tables import by, columns, only, rows

WITH_OPERATORS = ["bert_mi300", "qwen_mi300", "resnet_ddp_mi300"]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return wavetap.open(Run().save(tmp_path_factory.mktemp("kineto") / "run.json"))


def test_own_and_inclusive_times(trace):
    top = trace.top_operators()
    assert top.column_names[:6] == ["name", "count", "kernels", "kernel_time", "inclusive_time", "share"]
    assert columns(top, "name", "count", "kernels", "kernel_time", "inclusive_time") == [
        ("record_param_comms", 3, 3, 900_000, 900_000),
        ("aten::mm", 3, 6, 615_000, 615_000),
        ("aten::addmm", 3, 3, 300_000, 300_000),
        ("aten::_local_scalar_dense", 12, 12, 24_000, 24_000),
        ("AddmmBackward0", 3, 0, 0, 615_000),
        ("autograd::engine::evaluate_function: AddmmBackward0", 3, 0, 0, 615_000),
        ("aten::linear", 3, 0, 0, 300_000),
        ("aten::item", 12, 0, 0, 24_000),
    ]
    assert top["share"][0].as_py() == pytest.approx(900 / (900 + 615 + 300 + 24 + 20))
    assert only(trace.top_operators("aten::mm", range="ProfilerStep#1"))["kernel_time"] == 205_000


def test_time_by_line(trace, tmp_path):
    assert columns(trace.top_lines(r"\.py"), "source", "count", "total", "top_kernel") == [
        ("model.py:30", 9, 3 * (100 + 5 + 200) * 1000, "Cijk_gradient"),
        ("train.py:10", 3, 900_000, "ncclDevKernel_Generic"),
        ("train.py:20", 12, 24_000, "DEVICE_TO_HOST"),
    ]
    trace.export("pprof", tmp_path)
    (file,) = tmp_path.glob("*_gpu.pb.gz")
    listed = output("go", "tool", "pprof", "-top", "-cum", "-unit=us", file)
    assert re.search(r" 915us +\S+ +model.py:30", listed)


def test_shapes_give_a_roofline(trace):
    gemm = only(trace.top_operators("addmm", by_shape=True))
    flops, size = 2 * 64 * 256 * 512 + 64 * 512, 2 * (512 + 64 * 256 + 256 * 512 + 64 * 512)
    assert (gemm["flops"], gemm["bytes"], gemm["bound"]) == (3 * flops, 3 * size, "memory")
    assert (gemm["flop_rate"], gemm["bandwidth"]) == pytest.approx((flops / 100e-6, size / 100e-6))
    assert gemm["share_of_roof"] == pytest.approx(
        size / 100e-6 / 5.3e12, rel=0.01
    )  # The MI300X's data sheet.


def test_diff_follows_an_operator_whose_kernel_changed(trace, tmp_path):
    after = Run(gemm="another_library", gemm_time=150).save(tmp_path / "after.json")
    change = only(wavetap.diff(trace, after), kind="operator")
    assert (change["name"], change["status"], change["change"]) == (
        "aten::addmm",
        "slower",
        pytest.approx(0.5),
    )


@pytest.mark.parametrize(
    ("check", "line"),
    [
        (
            lambda e: e.no_sync(),
            "12 x hipMemcpyWithStream from aten::item (aten::_local_scalar_dense) at train.py:20",
        ),
        (lambda e: e.no_copies("d2h"), "(48 B) from aten::item (aten::_local_scalar_dense) at train.py:20"),
        (lambda e: e.kernels("gradient", count=1), "3 x Cijk_gradient from aten::mm at model.py:30"),
    ],
)
def test_a_failure_names_the_operator_and_the_line(trace, check, line):
    with pytest.raises(wavetap.ExpectationError) as failure:
        check(trace.expect)
    assert line in str(failure.value)


@functools.cache
def real(name):
    return wavetap.open(corpus(f"answers/kineto/{name}/trace.json.gz"))


def report(name, sheet):
    with corpus(f"answers/kineto/{name}/expected/{sheet}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def fills(trace):
    """TraceLens misses the fills on ROCm, since the file has no arrow from their calls."""
    return [k for k in rows(trace.kernels, name="Memset (Device)") if k["correlation_id"]]


def close(value):
    return pytest.approx(
        value, rel=2e-4, abs=1
    )  # TraceLens reads times as floats, which lose some nanoseconds.


@pytest.mark.parametrize("name", WITH_OPERATORS)
def test_times_agree_with_tracelens(name):
    own, inclusive, calls, filling = (collections.Counter() for _ in range(4))
    for row in report(name, "ops_summary"):
        own[row["name"]] += 1000 * float(row["total_direct_kernel_time_sum"])
        inclusive[row["name"]] += 1000 * float(row["total_subtree_kernel_time_sum"])
        calls[row["name"]] += int(row["Count"])
    for fill in fills(real(name)):
        filling[fill["operator"]] += fill["duration"]
    ours = by(real(name).top_operators(), "name")
    assert {key for key, row in ours.items() if row["kernels"]} - {"record_param_comms"} == set(own)
    for key in own:
        assert ours[key]["count"] == calls[key], key
        assert ours[key]["kernel_time"] - filling[key] == close(own[key]), key
        assert ours[key]["inclusive_time"] - filling[key] == close(inclusive[key]), key


@pytest.mark.parametrize("name", WITH_OPERATORS)
def test_gemms_agree_with_tracelens(name):
    ours = real(name).top_operators(by_shape=True)
    for row in report(name, "GEMM"):
        gemm = only(ours, name=row["name"], shapes=json.dumps(json.loads(row["Input Dims_first"])))
        assert gemm["count"] == int(row["name_count"])
        assert gemm["flops"] / gemm["count"] == pytest.approx(1e9 * float(row["GFLOPS_first"]))
        assert gemm["bytes"] / gemm["count"] == pytest.approx(2**20 * float(row["Data Moved (MB)_first"]))
        assert gemm["inclusive_time"] == close(1000 * float(row["Kernel Time (µs)_sum"]))


@pytest.mark.parametrize("name", [*WITH_OPERATORS, "gpu_only_mi210", "sglang_decode"])
def test_the_breakdown_agrees_with_tracelens(name):
    theirs = collections.defaultdict(list)  # For ResNet, recomputed activations have rows of their own.
    for row in report(name, "gpu_timeline"):
        theirs[row["type"]].append(1e6 * float(row["time ms"]))
    ours = only(real(name).gpu_breakdown())
    filling = sum(fill["duration"] for fill in fills(real(name)))
    assert ours["compute"] - filling == close(sum(theirs["computation_time"]))
    assert ours["total"] == close(theirs["total_time"][0])
    assert (ours["communication"], ours["copies"]) == close(
        (theirs["total_comm_time"][0], theirs["total_memcpy_time"][0])
    )
    if len(theirs["idle_time"]) == 1:
        assert (ours["exposed_communication"], ours["exposed_copies"], ours["idle"]) == close(
            (*theirs["exposed_comm_time"], *theirs["exposed_memcpy_time"], *theirs["idle_time"])
        )
