"""`start` and `end`, against pyarrow's filters on the files of real runs."""

import datetime
import itertools

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import wavetap
from harness.corpus import corpus
from harness.exporting import export
from harness.needs import ROOT
from wavetap._read.questions import Questions

RUNS = {
    "training": "rocprofv3_json/training_gfx950/908_results.json.gz",
    "bmm": "rocpd/bmm_hip_and_kernels/15_results.db",
    "llama": "rocprofv3_csv/llama_decode/decode",
}


@pytest.fixture(scope="module", params=RUNS)
def real(request):
    folder, _, name = RUNS[request.param].rpartition("/")  # The name may be only what some files begin with.
    return wavetap.open(corpus(f"profiles/{folder}") / name)


@pytest.fixture(scope="module")
def bmm():
    return wavetap.open(corpus(f"profiles/{RUNS['bmm']}"))


def zero(trace):
    tables = (trace.kernels, trace.copies, trace.api, trace.markers, trace.host_calls)
    return min(pc.min(table["start"]).as_py() for table in tables if table.num_rows)


def thirds(trace):
    """Three windows, as keywords and as a filter. Their edges are inside a kernel and at a start."""
    kernels = trace.kernels.sort_by("start")
    first, second = (kernels.slice(kernels.num_rows * n // 3, 1).to_pylist()[0] for n in (1, 2))
    edges = [zero(trace), (first["start"] + first["end"]) // 2, second["start"], 2**62]
    return [
        (
            {"start": (start - edges[0]) / 1e9, "end": f"{end - edges[0]}ns"},
            (pc.field("start") >= start) & (pc.field("start") < end),
        )
        for start, end in itertools.pairwise(edges)
    ]


def totals(rows):
    groups = rows.group_by("name").aggregate([([], "count_all"), ("duration", "sum")]).to_pylist()
    return {group["name"]: (group["count_all"], group["duration_sum"]) for group in groups}


def test_totals_are_those_of_the_rows_that_start_inside(real):
    for window, inside in thirds(real):
        for answer, rows in ((real.top_kernels, real.kernels), (real.top_calls, real.api)):
            found = {row["name"]: (row["count"], row["total"]) for row in answer(**window).to_pylist()}
            assert found == totals(rows.filter(inside))


@pytest.mark.parametrize(
    ("question", "columns"),
    [("gpu_busy", "busy idle kernel_time"), ("top_copies", "count total"), ("queue_depth", "count")],
)
def test_adjacent_windows_add_up_to_the_whole(real, question, columns):
    ask = getattr(real, question)
    parts, whole = pa.concat_tables(ask(**window) for window, _ in thirds(real)), ask()
    for column in columns.split():
        assert pc.sum(parts[column]) == pc.sum(whole[column]), column


def test_every_question_takes_a_window_and_one_around_the_trace_changes_nothing(bmm):
    for name in (name for name in vars(Questions) if not name.startswith("_")):
        ask = getattr(bmm, name)
        whole = ask(start=0, end=datetime.timedelta(hours=1))
        assert name == "explain" or whole.equals(ask()), name  # A window replaces explain's steady state.
        with pytest.raises(wavetap.UsageError, match=r"starts after the last event.*lasts from 0 s to"):
            ask(start="5 min")


def test_counters_of_other_runs_follow_their_dispatch():
    folder = corpus("profiles/rocprofv3_csv/llama_decode")
    trace = wavetap.open([folder / "decode", folder / "decode_fetch"])
    first = trace.kernels.filter(pc.field("process") == trace.processes["process"][0])
    start = pc.min(trace.api["start"]).as_py()
    middle = sorted(first["start"].to_pylist())[first.num_rows // 6]  # Only the early kernels were counted.
    launches = first.filter(pc.field("start") >= middle)["launch"].combine_chunks()
    wanted = trace.counters.filter(pc.field("launch").isin(launches))
    assert 0 < wanted.num_rows < trace.counters.num_rows
    answer = trace.kernel_counters(start=f"{middle - start}ns")
    assert pc.sum(pc.multiply(answer["mean"], answer["count"])).as_py() == pytest.approx(
        pc.sum(wanted["value"]).as_py()
    )


def test_the_summary_diff_and_expectations(bmm, cli):
    window, inside = thirds(bmm)[1]
    count = bmm.kernels.filter(inside).num_rows
    assert f"\nKernels: {count}, " in bmm.summary(**window)
    shown = cli("show", bmm.path, "--start", str(window["start"]), "--end", window["end"]).stdout
    assert shown == bmm.summary(**window)
    assert shown.splitlines()[1].startswith(f"Window: from {window['start']} s to ")
    same = wavetap.diff(bmm, bmm, unchanged=True, **window).filter(pc.field("kind") == "kernel")
    assert pc.sum(same["count_after"]).as_py() == count

    bmm.expect.kernels("matrix|rocclr", count=count, **window)
    bmm.expect.no_sync(end=1e-6)
    with pytest.raises(wavetap.ExpectationError, match=rf"1 kernel .* from .* s to .* s, but found {count}:"):
        bmm.expect.kernels("matrix|rocclr", count=1, **window)
    with pytest.raises(wavetap.UsageError, match="ends before it starts"):
        bmm.expect.no_copies(start=2e-3, end="1ms")
    with pytest.raises(wavetap.UsageError, match=r"start is \"-1\"; give the seconds"):
        bmm.top_kernels(start=-1)
    with pytest.raises(TypeError, match="'begin'"):
        bmm.expect.no_copies(begin=1)


@pytest.mark.parametrize("kind", ["csv", "json", "rocpd"])
def test_an_exported_window_opens_as_a_valid_trace_of_its_kernels(bmm, kind, tmp_path):
    window, inside = thirds(bmm)[1]
    bmm.export(kind, tmp_path, **window)
    part, kernels = wavetap.open(tmp_path), bmm.kernels.filter(inside)
    part.check()
    assert sorted(part.kernels["start"].to_pylist()) == sorted(kernels["start"].to_pylist())
    launching = pc.field("correlation_id").isin(kernels["correlation_id"].combine_chunks())
    calls = bmm.api.filter(inside | launching)
    assert sorted(part.api["start"].to_pylist()) == sorted(calls["start"].to_pylist())


def test_every_format_takes_a_window(command, tmp_path):
    trace = wavetap.open(ROOT / "pytests/traces/version-1.wavetap")
    start = trace.kernels["start"][1].as_py()
    end = trace.kernels["start"][2].as_py()
    formats = "csv,json,sdk-json,pftrace,rocpd,chrome,rocprof-sys,pprof,folded,parquet"
    window = [f"--start={start - zero(trace)}ns", f"--end={end - zero(trace)}ns"]
    export(command, trace, tmp_path, "-f", formats, *window)
    for table in ("kernels", "counters", "counter_instances"):
        rows = pq.read_table(tmp_path / f"out_{table}.parquet")
        assert rows.to_pylist() == trace.table(table).filter(pc.field("dispatch_id") == 2).to_pylist()
    tree = pq.read_table(tmp_path / "out_call_tree.parquet").filter(pc.field("thread_index") == 0)
    assert tree["total"][0].as_py() == pc.sum(tree["self"]).as_py() == end - start

    middle = sorted(trace.samples["time"].to_pylist())[10]
    export(command, trace, tmp_path / "early", "-f", "parquet", f"--end={middle - zero(trace)}ns")
    assert pq.read_table(tmp_path / "early/out_samples.parquet").num_rows == 10


def test_a_thread_trace_goes_with_its_dispatch(command, tmp_path):
    trace = wavetap.open(ROOT / "pytests/traces/version-1-threads.wavetap")
    traced = trace.kernels.filter(pc.field("dispatch_id") == trace.captures["dispatch_id"][0])
    after = traced["start"][0].as_py() - zero(trace) + 1
    for flag, captures in (("--end", 1), ("--start", 0)):
        export(command, trace, tmp_path / flag, "-f", "att,parquet", f"{flag}={after}ns")
        assert len(list((tmp_path / flag).glob("*.att"))) == captures
        assert len(list((tmp_path / flag).glob("out_hotspots.parquet"))) == captures
