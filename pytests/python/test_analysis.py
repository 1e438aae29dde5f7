"""The questions, against pandas on the files of real runs, and on runs whose work is known."""

import contextlib
import gzip
import json
import re
import sqlite3
import sys

import numpy as np
import pandas as pd
import pytest
import wavetap
from harness.building import release
from harness.corpus import SMALL, corpus, matching
from harness.needs import ROOT
from harness.tables import by, only

CSV = "profiles/rocprofv3_csv"
GEMM = f"{CSV}/wave_gemm_gfx950/3785403_kernel_trace.csv"
TRAINING = "profiles/rocprofv3_json/training_gfx950/908_results.json.gz"
BMM = "profiles/rocpd/bmm_hip_and_kernels/15_results.db"
NAMES = {"Kernel_Name": "name", "Function": "name", "Start_Timestamp": "start", "End_Timestamp": "end"}


def read_csv(path):
    return pd.read_csv(corpus(path)).rename(columns=NAMES)


def read_sql(path, query):
    with contextlib.closing(sqlite3.connect(f"file:{corpus(path)}?immutable=1", uri=True)) as database:
        return pd.read_sql(query, database)


def read_json(path):
    (run,) = json.loads(gzip.decompress(corpus(path).read_bytes()))["rocprofiler-sdk-tool"]
    names = {symbol["kernel_id"]: symbol["formatted_kernel_name"] for symbol in run["kernel_symbols"]}
    return pd.DataFrame(
        (
            (names[record["dispatch_info"]["kernel_id"]], record["start_timestamp"], record["end_timestamp"])
            for record in run["buffer_records"]["kernel_dispatch"]
        ),
        columns=["name", "start", "end"],
    )


def statistics(values):
    """The count, total, minimum, percentiles and maximum, as the answers have them."""
    ranks = np.percentile(values, [50, 90, 99], method="inverted_cdf")
    return (len(values), values.sum(), values.min(), *ranks, values.max())


def assert_top(table, frame):
    columns = ["count", "total", "min", "p50", "p90", "p99", "max"]
    durations = frame["end"] - frame["start"]
    got = table.to_pandas()
    want = sorted(statistics(group) for _, group in durations.groupby(frame["name"]))
    assert sorted(got[columns].itertuples(index=False, name=None)) == want
    assert got["total"].is_monotonic_decreasing
    assert list(got["mean"]) == pytest.approx(list(got["total"] / got["count"]))
    assert list(got["share"]) == pytest.approx(list(got["total"] / durations.sum()))


def gaps_of(frame):
    frame = frame.sort_values("start")
    gaps = frame["start"].to_numpy()[1:] - frame["end"].cummax().to_numpy()[:-1]
    return np.sort(gaps[gaps > 0])[::-1]


def covered(frame):
    return frame["end"].max() - frame["start"].min() - gaps_of(frame).sum()


@pytest.mark.parametrize(
    ("path", "read"),
    [
        (GEMM, read_csv),
        (f"{CSV}/llama_decode/decode_kernel_trace.csv", read_csv),
        (TRAINING, read_json),
        (BMM, lambda path: read_sql(path, "select name, start, end from kernels")),
    ],
)
def test_kernels_of_real_runs(path, read):
    trace, frame = wavetap.open(corpus(path)), read(path)
    assert_top(trace.top_kernels(), frame)
    gaps = gaps_of(frame)
    busy = only(trace.gpu_busy())
    assert (busy["busy"], busy["idle"], busy["copy_time"]) == (covered(frame), gaps.sum(), None)
    assert trace.idle_gaps(7)["duration"].to_pylist() == list(gaps[:7])
    assert trace.idle_gaps(None).num_rows == len(gaps)
    assert trace.top_kernels().schema.metadata[b"emulated"] == b"false"
    assert wavetap.diff(trace, corpus(path), threshold=0).num_rows == 0


def test_calls_latency_and_depth_of_a_real_run():
    trace, calls = wavetap.open(corpus(BMM)), read_sql(BMM, "select name, start, end, stack_id from regions")
    assert_top(trace.top_calls(), calls)
    kernels = read_sql(BMM, "select name, start, end, stack_id from kernels")
    kernels["launch"] = kernels["stack_id"].map(calls.set_index("stack_id")["start"])
    latencies = (kernels["start"] - kernels["launch"]).groupby(kernels["name"])
    got = trace.launch_latency().to_pandas()[["count", "min", "p50", "p90", "p99", "max"]]
    assert sorted(got.itertuples(index=False, name=None)) == sorted(
        (len(group), *statistics(group)[2:]) for _, group in latencies
    )
    depth = pd.concat([pd.Series(1, kernels["launch"]), pd.Series(-1, kernels["end"])]).sort_index().cumsum()
    queue = only(trace.queue_depth())
    assert queue["max_depth"] == depth.max()
    assert queue["mean_depth"] == pytest.approx(np.average(depth[:-1], weights=np.diff(depth.index)))

    gap = only(trace.idle_gaps(1))
    during = (calls["end"].clip(upper=gap["end"]) - calls["start"].clip(lower=gap["start"])).clip(lower=0)
    times = during.groupby(calls["name"]).sum()
    assert (gap["call"], gap["call_time"]) == (times.idxmax(), times.max())


def test_copies_and_memory_of_a_real_run():
    folder = f"{CSV}/matmul_systrace_gfx1035"
    trace = wavetap.open(corpus(folder))
    copies, kernels = (read_csv(f"{folder}/output_{name}_trace.csv") for name in ("memory_copy", "kernel"))
    assert_top(trace.top_copies(), copies.assign(name=copies["Direction"]))
    assert trace.top_copies()["bytes"].null_count == 2  # This rocprofv3 gave no sizes.
    overlap = only(trace.copy_overlap())
    assert overlap["copy_time"] == covered(copies)
    assert overlap["exposed"] == covered(pd.concat([copies, kernels])) - covered(kernels)

    events = read_csv(f"{folder}/output_memory_allocation_trace.csv").sort_values("start")
    frees = events["Operation"].str.endswith("FREE")
    made = events[["Agent_Id", "Allocation_Size"]].mask(frees).groupby(events["Address"]).ffill().dropna()
    in_use = (made["Allocation_Size"] * frees.map({True: -1, False: 1})).groupby(made["Agent_Id"]).cumsum()
    assert trace.memory_use()["in_use"].to_pylist() == list(in_use.dropna())
    peaks = {agent: row["peak"] for agent, row in by(trace.peak_memory(), "agent").items()}
    assert peaks == in_use.groupby(made["Agent_Id"]).max().to_dict()


def test_what_a_file_cannot_tell_is_null(cli):
    path = corpus(f"{CSV}/llama_decode/decode_kernel_trace.csv")
    trace = wavetap.open(path)
    for table, column in [(trace.kernel_occupancy(), "occupancy"), (trace.idle_gaps(), "range")]:
        assert table[column].null_count == table.num_rows > 0
    assert b"target" in trace.kernel_occupancy().schema.metadata[b"notes"]
    assert b'trace=["memory-allocation"]' in trace.memory_use().schema.metadata[b"notes"]
    assert trace.top_kernels("absent").schema.metadata[b"notes"] == b""
    assert trace.kernel_occupancy(target="gfx1151")["occupancy"].null_count == 0
    assert "100.0%" in cli("show", path, "--occupancy", "--target", "gfx1151", check=True).stdout


@pytest.fixture(scope="module")
def basic(builder, profile):
    return profile(release("system", builder).program("scenarios"), "basic", trace=["sys"])


def test_ranges_hold_what_the_probe_saw_them_launch(basic):
    kernels, copies = (basic.table(name).to_pandas().explode("range") for name in ("kernels", "copies"))
    ranges = basic.range_times().to_pandas().set_index("name")
    assert ranges["kernels"].sum() > 0
    for frame, count, time in [(kernels, "kernels", "kernel_time"), (copies, "copies", "copy_time")]:
        want = frame.groupby("range")["duration"].agg(["count", "sum"]).reindex(ranges.index, fill_value=0)
        assert ranges[[count, time]].to_numpy().tolist() == want.to_numpy().tolist()
    for name, row in ranges.iterrows():
        pattern = f"^{re.escape(name)}$"
        assert sum(basic.top_kernels(range=pattern)["count"].to_pylist()) == row["kernels"]
        assert sum(basic.steps(pattern)["kernel_time"].to_pylist()) == row["kernel_time"]


def test_every_question_is_a_method_and_an_option(basic, cli):
    options = re.findall(r"(--\S+) +show in full", cli("show", "--help").stdout)
    methods = [name for name in vars(wavetap._read.questions.Questions) if not name.startswith("_")]
    assert len(options) == len(methods)
    shown = cli("show", basic.path, *options, check=True).stdout
    assert "\nEmulated: " in shown
    for name in methods:
        method = getattr(basic, name)
        table = method()
        assert table.schema.metadata[b"emulated"] == b"true"
        assert table.column_names[-1] in method.__doc__
        assert table.num_rows == 0 or table.column_names[2] in shown or name == "explain"  # It prints prose.
    assert "288.00 KiB" in shown
    assert all(
        f"({option})" in basic.summary() for option in ("--busy", "--ranges", "--memory", "--occupancy")
    )


def test_mistakes_name_their_remedy(basic, cli):
    for message, ask in {
        "put a backslash": lambda: basic.top_kernels("(scale|add"),
        "as a string": lambda: basic.top_kernels(re.compile("a")),
        "no marker range": lambda: basic.gpu_busy(range="absent"),
        "not pids": lambda: basic.top_calls(processes=[99999]),
        "list of keys": lambda: basic.top_calls(processes=1),
        "None for all": lambda: basic.idle_gaps(0),
        "fraction": lambda: wavetap.diff(basic, basic, threshold="5%"),
    }.items():
        with pytest.raises(wavetap.UsageError, match=message):
            ask()
    for message, words in {
        "such as --kernels": ["show", "--match", "a"],
        "does not take --range": ["show", "--gaps", "--range", "a"],
        "two traces": ["diff"],
        "0.1% or 10%": ["diff", "--threshold", "0.1", basic.path],
        "found in no name": ["diff", "--threshold", "10%", "--match", "misspelt", basic.path],
        "absent.wavetap": ["diff", "absent.wavetap"],
    }.items():
        done = cli(*words, basic.path)
        assert (done.returncode, done.stdout) == (2, "")
        assert message in done.stderr


def test_diff_finds_what_was_changed_in_a_real_run(cli, tmp_path):
    before = pd.read_csv(corpus(GEMM))
    counts = before["Kernel_Name"].value_counts()
    slowed, renamed = counts.index[0], counts.index[-1]
    after = before.copy()
    durations = after["End_Timestamp"] - after["Start_Timestamp"]
    after["End_Timestamp"] += durations // 2 * (after["Kernel_Name"] == slowed)
    after["Kernel_Name"] = after["Kernel_Name"].replace(renamed, "new\x1b[31m")
    paths = [tmp_path / f"{name}_kernel_trace.csv" for name in ("before", "after")]
    for frame, path in zip([before, after], paths, strict=True):
        frame.to_csv(path, index=False)

    differences = wavetap.diff(*paths).to_pylist()
    rows = {row["status"]: row for row in differences if row["kind"] == "kernel"}
    assert sorted(rows) == ["appeared", "slower", "vanished"]
    # HIP copies with the slowed kernel. The file gives no direction, so it is not reported again as a copy.
    assert slowed.startswith("__amd_rocclr_copy")
    assert len(differences) == 3
    assert (rows["slower"]["name"], rows["slower"]["regression"]) == (slowed, True)
    assert rows["slower"]["change"] == pytest.approx(0.5, abs=0.001)
    assert wavetap.diff(*paths, unchanged=True).num_rows == len(counts) + 1

    shown = cli("diff", *paths, check=True).stdout
    assert re.search(r"kernel +slower +yes +\+50.0%", shown)
    assert "\x1b" not in shown + cli("show", paths[1], "--kernels", "--gaps", "-n", 0, check=True).stdout
    for status, words in [
        (1, ["10%", *paths]),
        (0, ["60", *paths]),
        (0, ["10%", "-m", slowed, *paths[::-1]]),
    ]:
        assert cli("diff", "--threshold", *words).returncode == status


def test_diff_finds_registers_and_counters_that_were_changed_in_a_real_run(cli, tmp_path):
    path = matching(f"{CSV}/matmul_counters_12pass/pmc_1/*/*counter_collection.csv")[0]
    frame = pd.read_csv(path)
    kernel, counter = frame.loc[frame["Counter_Value"].idxmax(), ["Kernel_Name", "Counter_Name"]]
    of_kernel = frame["Kernel_Name"] == kernel
    changed = of_kernel & (frame["Counter_Name"] == counter)
    mean, sgprs = frame[changed]["Counter_Value"].mean(), frame[of_kernel]["SGPR_Count"].max()
    paths = [tmp_path / f"{name}_counter_collection.csv" for name in ("before", "after")]
    frame.to_csv(paths[0], index=False)
    frame.loc[changed, "Counter_Value"] *= 9
    frame.loc[of_kernel, "SGPR_Count"] += 16
    frame.to_csv(paths[1], index=False)

    values = {r["metric"]: (r["value_before"], r["value_after"]) for r in wavetap.diff(*paths).to_pylist()}
    assert values == {"sgprs": (sgprs, sgprs + 16), counter: pytest.approx((mean, 9 * mean))}
    shown = cli("diff", *paths, check=True).stdout
    assert re.search(rf"counter +higher +\+800.0% +{counter} ", shown)
    assert "(none)" not in shown


def test_diff_decodes_thread_traces_for_their_stalls(cli):
    path = ROOT / "pytests/traces/version-1-threads.wavetap"
    hotspots = wavetap.open(path).hotspots.to_pandas()
    stall = by(wavetap.diff(path, path, unchanged=True), "kind")["stall"]
    assert stall["value_after"] == pytest.approx(hotspots["stall"].sum() / hotspots["hits"].sum())
    assert re.search(r"stall +same", cli("diff", "--unchanged", path, path, check=True).stdout)


def test_sql(monkeypatch, tmp_path):
    trace, frame = wavetap.open(corpus(GEMM)), read_csv(GEMM)
    name = frame["name"].mode()[0]
    query = """select sum(a."end" - b.start)::bigint t
        from kernels a join kernels b using (dispatch_id) where a.name = ?"""
    assert only(trace.sql(query, [name]))["t"] == (frame["end"] - frame["start"])[frame["name"] == name].sum()
    for message, wrong in {
        "kernls": "from kernls",
        "source": "from source",
        '"end"': "select end from api",
    }.items():
        with pytest.raises(wavetap.UsageError, match=message):
            trace.sql(wrong)
    trace.sql(f"copy (select name from kernels) to '{tmp_path}/names.csv'")
    assert len(pd.read_csv(tmp_path / "names.csv")) == len(frame)
    monkeypatch.setitem(sys.modules, "duckdb", None)
    with pytest.raises(wavetap.MissingExtraError, match=r"wavetap\[sql\]"):
        trace.sql("select 1")


def test_sql_reads_only_what_it_scans(monkeypatch):
    folder = corpus(f"sqtt/{SMALL}")
    trace, read = wavetap.decode({0: folder / "se0.att"}), []
    batches = wavetap.Trace.batches
    monkeypatch.setattr(wavetap.Trace, "batches", lambda self, name: read.append(name) or batches(self, name))
    assert only(trace.sql("select count(*) as waves from captures as instructions"))["waves"] == 1
    assert "begin" in trace.sql("describe waves")["column_name"].to_pylist()
    assert read == ["captures"]
    assert only(trace.sql("select count(*) n from waves"))["n"] == trace.waves.num_rows > 0
