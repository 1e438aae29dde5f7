"""torch.profiler's traces: a run whose answers are known, and files from real GPUs."""

import collections
import decimal
import gzip
import json

import pytest
import wavetap
from harness.checking import opened
from harness.corpus import corpus
from harness.exporting import export
from harness.kineto import AUTOGRAD, BASE, MAIN, Run, at
from harness.pftrace import Timeline
from harness.tables import by, columns, counts, only, rows

REAL = ["bert_mi300", "gpu_only_mi210", "qwen_mi300", "resnet_ddp_mi300", "sglang_decode"]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return opened(Run().save(tmp_path_factory.mktemp("kineto") / "run.pt.trace.json"), lossless=True)


def test_work_has_its_operator_range_and_line(trace):
    gemm = rows(trace.kernels, "start", name="Cijk_gemm")[0]
    assert (gemm["start"], gemm["duration"], gemm["grid_x"], gemm["tid"]) == (at(50), 100_000, 2048, MAIN)
    assert (gemm["operator"], gemm["source"]) == ("aten::addmm", "model.py:30")
    assert gemm["range"] == ["ProfilerStep#0", "forward"]
    addmm = only(trace.operators, operator_id=gemm["operator_id"])
    assert json.loads(addmm["shapes"]) == [[512], [64, 256], [256, 512], [], []]
    assert only(trace.operators, operator_id=addmm["parent_id"])["name"] == "aten::linear"
    assert set(columns(trace.copies, "direction", "bytes", "operator", "source")) == {
        ("DEVICE_TO_HOST", 4, "aten::_local_scalar_dense", "train.py:20")
    }
    assert columns(trace.agents, "name", "compute_units") == [("gfx942", 304)]


@pytest.mark.parametrize("arrows", [True, False])
def test_a_backward_kernel_is_tied_to_its_forward_operator(tmp_path, arrows):
    run = Run()
    run.events = [e for e in run.events if arrows or e["cat"] != "fwdbwd"]
    trace = opened(run.save(tmp_path / "run.json"))
    gradient = rows(trace.kernels, "start", name="Cijk_gradient")[1]
    assert (gradient["tid"], gradient["source"]) == (AUTOGRAD, "model.py:30")
    assert gradient["range"] == ["ProfilerStep#1", "forward", "backward"]
    mm = only(trace.operators, operator_id=gradient["operator_id"])
    forward = only(trace.operators, operator_id=mm["forward_id"])
    assert (forward["name"], forward["sequence"], mm["caller_tid"]) == ("aten::addmm", 1, MAIN)
    assert set(counts(trace.top_kernels(range="^forward"))) == {
        "Cijk_gemm",
        "Cijk_gradient",
        "Memset (Device)",
    }
    trace.expect.kernels("nccl", count=3, range="^backward")
    assert trace.steps("ProfilerStep")["kernels"].to_pylist() == [4, 4, 4]


def test_collectives_have_their_sizes(trace):
    assert columns(trace.collectives, "name", "bytes", "ranks", "sequence") == [
        ("AllReduce", 4000, 2, n) for n in (1, 2, 3)
    ]
    kernels = by(trace.kernels, "dispatch_id")
    assert {kernels[c["dispatch_id"]]["name"] for c in rows(trace.collectives)} == {"ncclDevKernel_Generic"}


def test_python_frames_are_calls_and_a_tree(trace):
    assert counts(trace.host_calls)["train.py(20): log"] == 3
    assert columns(trace.call_tree, "name", "depth", "parent", "count", "self") == [
        ("train.py(5): main", 0, None, 1, 30_000_000 - 3 * 6_200_000),
        ("model.py(30): forward", 1, 0, 3, 150_000),
        ("torch/nn/modules/linear.py(124): forward", 2, 1, 3, 450_000),
        ("train.py(10): step", 1, 0, 3, 6_000_000),
        ("train.py(20): log", 1, 0, 3, 12_000_000),
    ]
    assert only(trace.top_functions("log"))["total"] == 12_000_000


def test_work_from_before_the_recording_is_in_no_range_and_not_in_the_gpus_time(trace, tmp_path):
    assert only(trace.kernels, name="left_over")["range"] == []
    assert only(trace.processes)["backlog"] == 1
    trace.expect.kernels(count=4, range="ProfilerStep#0")
    assert only(trace.gpu_busy())["start"] == at(50)
    run = Run()  # If a later call is missing, no launch is taken to be early.
    run.events.remove([e for e in run.events if e["cat"] == "cuda_runtime"][1])
    assert only(opened(run.save(tmp_path / "run.json")).processes)["backlog"] is None


def test_a_folder_of_ranks(tmp_path):
    Run(rank=1, gemm_time=400).save(tmp_path / "alpha_7.1.pt.trace.json")
    (tmp_path / "beta_9.2.pt.trace.json.gz").write_bytes(gzip.compress(Run(rank=0).text().encode()))
    job = opened(tmp_path)
    assert columns(job.processes, "process", "rank") == [(0, 0), (1, 1)]
    assert only(job.top_operators("addmm"))["kernel_time"] == 3 * (100_000 + 400_000)
    assert len(job.gpu_breakdown()) == 2
    assert only(job.kernel_skew("Cijk_gemm"))["slowest_rank"] == 1


def test_another_vendors_trace(tmp_path):
    trace = opened(Run(vendor="cuda").save(tmp_path / "run.json"), lossless=True)
    gemm = only(trace.top_operators("addmm", by_shape=True))
    assert (gemm["flops"], gemm["share_of_roof"]) == (3 * 64 * 512 * (2 * 256 + 1), None)
    assert len(trace.all_copies()) == 12
    with pytest.raises(wavetap.ExpectationError, match="12 x cudaStreamSynchronize from aten::item"):
        trace.expect.no_sync()


def same_rows(one, other):
    left_out = {
        "operators": (),
        "collectives": (),
        "kernels": ("source", "range", "correlation_id", "kernel_id"),
        "copies": ("source", "range", "correlation_id"),
    }
    for table, names in left_out.items():
        assert rows(one.table(table).drop_columns(list(names)), "start") == rows(
            other.table(table).drop_columns(list(names)), "start"
        ), table


def test_the_chrome_export_reads_back(command, trace, tmp_path):
    export(command, trace, tmp_path, "-f", "chrome")
    back = opened(tmp_path, lossless=True)
    same_rows(back, trace)
    assert columns(back.kernels, "source", "range")[1:] == columns(trace.kernels, "source", "range")[1:]


def test_a_recorded_traces_chrome_export_reads_back(command, rocm, profile, tmp_path):
    recorded = profile(rocm.program("scenarios"), "basic", trace="sys")
    export(command, recorded, tmp_path, "-f", "chrome")
    back = opened(tmp_path, lossless=True)
    assert back.emulated
    for table, names in {
        "kernels": ("name", "duration", "grid_x", "workgroup_x", "lds_bytes", "tid", "range"),
        "copies": ("direction", "bytes", "duration"),
        "api": ("name", "domain", "tid", "duration"),
        "markers": ("name", "kind", "duration"),
    }.items():
        ours, theirs = (columns(t.table(table), "start", *names) for t in (recorded, back))
        assert sorted(theirs, key=repr) == sorted(ours, key=repr) != [], table


def test_every_export_and_picture(command, trace, tmp_path):
    export(command, trace, tmp_path, "-f", "csv,json,sdk-json,pftrace,rocpd,parquet,pprof,folded,rocprof-sys")
    operators = Timeline(tmp_path / "out_results.pftrace").of("cpu_op")
    assert collections.Counter(s.name for s in operators) == counts(trace.operators)
    assert {s.parent.name for s in operators if s.name == "aten::addmm"} == {"aten::linear"}
    assert "train.py(20): log" in (tmp_path / "out.folded").read_text()
    trace.plot.save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Host flame graph of probed calls" in page


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda run: run.text(indent="\t", sort_keys=True).replace("\n", "\r\n").encode(),
        lambda run: run.text(separators=(",", ":")).encode("utf-8-sig"),
        lambda run: run.text().replace("}], ", "},], ").encode(),
    ],
    ids=["indented", "compact", "stray comma"],
)
def test_the_layout_makes_no_difference(trace, tmp_path, rewrite):
    (tmp_path / "run.json").write_bytes(rewrite(Run()))
    same_rows(opened(tmp_path / "run.json"), trace)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text[:-1], "cut short"),
        (lambda text: gzip.compress(text)[:-100], "cut short"),
        (lambda text: text + text, "more follows the end"),
        (lambda text: text[:3000].rpartition(b"},")[0] + b"} ?" + text[3200:], r"at byte \d+"),
        (lambda text: b'{"schemaVersion": 1, "traceEvents": []}', "the profiler was never active"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, message):
    (tmp_path / "run.json").write_bytes(damage(Run().text().encode()))
    with pytest.raises(wavetap.Error, match=rf"run\.json.*{message}"):
        wavetap.open(tmp_path / "run.json")


@pytest.mark.parametrize("name", REAL)
def test_real_traces_keep_every_event_and_nanosecond(name):
    path = corpus(f"answers/kineto/{name}/trace.json.gz")
    document = json.loads(gzip.decompress(path.read_bytes()), parse_float=decimal.Decimal)
    trace, base = opened(path, lossless=True), document.get("baseTimeNanoseconds", 0)
    for table, categories in {
        "kernels": {"kernel", "gpu_memset"},
        "copies": {"gpu_memcpy"},
        "api": {"cuda_runtime"},
        "operators": {"cpu_op"},
        "markers": {"user_annotation"},
        "host_calls": {"python_function"},
    }.items():
        events = [e for e in document["traceEvents"] if e.get("cat") in categories]
        if table == "host_calls":  # Kineto has no id for a thread that only waited while it recorded.
            events = [e for e in events if e["tid"]]
        written = [(base + int(e["ts"] * 1000), int(e["dur"] * 1000)) for e in events]
        assert sorted(columns(trace.table(table), "start", "duration")) == sorted(written), table


def test_the_time_between_two_windows_of_a_process_is_not_idle(tmp_path):
    (tmp_path / "logs").mkdir()
    one = only(wavetap.open(Run().save(tmp_path / "alone.json")).gpu_breakdown())
    for name, later in ("10", 10**10), ("9", 0):
        (tmp_path / f"logs/node.{name}.pt.trace.json").write_text(
            Run().text().replace(str(BASE), str(BASE + later))
        )
    trace = wavetap.open(tmp_path / "logs")
    both = only(trace.gpu_breakdown())
    assert both["compute"] == 2 * one["compute"]
    assert 0 <= both["idle"] - 2 * one["idle"] < 2_000_000  # The first window goes on after its last kernel.
    assert 9.9e9 < both["unrecorded"] < 10e9
    assert not any("separate runs" in note for note in trace.notes)


def test_a_quote_in_a_label_of_an_indented_file(tmp_path):
    (tmp_path / "t.json").write_text(Run().text(indent=2).replace('"name": "forward"', '"name": "for"ward"'))
    assert 'for"ward' in wavetap.open(tmp_path / "t.json").markers["name"].to_pylist()


def test_work_from_before_the_recording_stays_left_out_in_the_export(trace, tmp_path):
    (path,) = trace.export("chrome", tmp_path / "out")
    assert only(wavetap.open(path).gpu_breakdown())["compute"] == only(trace.gpu_breakdown())["compute"]
