"""rocprof-sys's scenarios, settings and files. None of these needs ROCm."""

import collections
import json
import os
import re
import subprocess

import pytest
import wavetap
from harness.building import PROGRAMS
from harness.checking import opened
from harness.exporting import export
from harness.pftrace import Timeline
from harness.tables import counts, only, rows

FAILURES = (
    "### ERROR ###|unknown-hash=|address of faulting memory reference|exiting with non-zero exit code"
    r"|terminate called after throwing an instance|calling abort.. in |Exit code: [1-9]"
)
USUAL = {
    "TRACE": "ON",
    "PROFILE": "ON",
    "USE_SAMPLING": "ON",
    "USE_PROCESS_SAMPLING": "ON",
    "COUT_OUTPUT": "ON",
    "FILE_OUTPUT": "ON",
    "TIME_OUTPUT": "OFF",
    "USE_PID": "OFF",
    "OUTPUT_PATH": "out",
}
METRICS = ["wall_clock", "peak_rss", "page_rss"]
THREADED = USUAL | {"SAMPLING_FREQ": "250", "VERBOSE": "2", "TIMEMORY_COMPONENTS": ",".join(METRICS)}


def environment(**settings):
    return os.environ | {f"ROCPROFSYS_{name}": value for name, value in settings.items()}


@pytest.fixture(scope="module")
def callers(builder):
    return builder.make("callers", "c++", "-O0", "-g", PROGRAMS / "callers.cpp")


@pytest.fixture(scope="module")
def batches(builder):
    return builder.make("batches", "c++", "-O3", "-g", "-pthread", PROGRAMS / "batches.cpp")


@pytest.fixture
def clean(cli):
    """Runs wavetap with settings, as rocprof-sys's tests do, and returns both its outputs."""

    def run(*arguments, **settings):
        done = cli(*arguments, env=environment(**settings))
        assert done.returncode == 0, done.stderr
        assert not re.search(FAILURES, done.stdout + done.stderr)
        return done.stdout + done.stderr

    return run


def stored(directory):
    (path,) = directory.glob("*.wavetap")
    return opened(path)


def graph(path, metric):
    return json.loads(path.read_text())["timemory"][metric]["ranks"][0]["graph"]


def names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_rewrite_caller_baseline(callers):
    assert "number of calls made = 17" in subprocess.check_output([callers, "17"], text=True)


def test_rewrite_caller_binary_rewrite(callers, clean, tmp_path):
    flags = ["-e", "-i", "256", "--caller-include", "^inner", "-v", "2"]
    flags += ["--print-instrumented", "functions"] * 2
    output = clean("instrument", "-o", "callers.inst", *flags, "--", callers, **USUAL)
    assert re.search(r"\[function\]\[Forcing\] caller-include-regex :: 'outer'", output)

    output = clean("run", "--", "./callers.inst", 17, **USUAL)
    assert "number of calls made = 17" in output
    assert re.search(r">>> ._outer ([ \|]+) 17", output)
    assert (tmp_path / "out/wall_clock.txt").read_text() in output

    trace = stored(tmp_path)
    tree = [(n["name"], n["depth"], n["count"]) for n in rows(trace.call_tree)]
    assert tree == [("callers.inst", 0, 1), ("outer", 1, 17)]
    assert counts(trace.host_calls) == {"outer": 17}
    root, outer = graph(tmp_path / "out/wall_clock.json", "wall_clock")
    assert (root["prefix"], outer["prefix"], outer["entry"]["laps"]) == (
        "|0>>> callers.inst",
        "|0>>> |_outer",
        17,
    )
    assert outer["entry"]["value"] == sum(trace.host_calls["duration"].to_pylist())

    program, *calls = Timeline(tmp_path / "out/perfetto-trace.proto").of("host")
    assert program.name == "callers.inst"
    assert all(call.parent is program for call in calls)
    assert [(c.name, c.start, c.end) for c in calls] == [
        (c["name"], c["start"], c["end"]) for c in rows(trace.host_calls, "start")
    ]


def test_rewrite_caller_plain_run(callers, clean, tmp_path):
    output = clean("run", "--", callers, 17, **USUAL)
    assert "number of calls made = 17" in output
    assert "|0>>> callers " in output
    trace = stored(tmp_path)
    assert counts(trace.call_tree) == {"callers": 1}
    assert not trace.host_calls


@pytest.mark.parametrize("threads", [152, 4097])
@pytest.mark.parametrize("mode", ["sampling", "rewrite", "launch"])
def test_thread_limit(batches, clean, tmp_path, mode, threads):
    flags, arguments = ["-e", "-i", "1024", "--label", "return", "args"], [15, 2, threads]
    if mode == "sampling":
        output = clean("run", "--sample", "--", batches, *arguments, **THREADED)
    elif mode == "rewrite":
        clean("instrument", "-o", "batches.inst", "-v", "2", *flags, "--", batches, **THREADED)
        output = clean("run", "--", "./batches.inst", *arguments, **THREADED)
    else:
        output = clean("instrument", "-v", "1", *flags, "--", batches, *arguments, **THREADED)
    last = min(threads, 4095)
    assert f"sum = {610 * threads}\n" in output
    assert f"|{last}>>>" in output
    assert f"|{last + 1}>>>" not in output
    assert "|4097>>>" not in output
    assert output.count("Maximum allowed thread limit") == (threads > last)

    trace = stored(tmp_path)
    assert sorted(trace.threads["thread_index"].to_pylist()) == list(range(last + 1))
    starts, create = rows(trace.call_tree, name="start_thread"), only(trace.call_tree, name="pthread_create")
    assert sorted(n["thread_index"] for n in starts) == list(range(1, last + 1))
    assert {(n["parent"], n["count"]) for n in starts} == {(create["node"], 1)}
    assert [loss["count"] for loss in rows(trace.losses, table="threads")] == [threads - last] * (
        threads > last
    )
    for metric in METRICS:
        labels = [row["prefix"] for row in graph(tmp_path / f"out/{metric}.json", metric)]
        assert len(labels) == trace.call_tree.num_rows
        assert f"|{1:0{len(str(last))}}>>>   |_start_thread" in labels
    assert [s.name for s in Timeline(tmp_path / "out/perfetto-trace.proto").of("host")].count(
        "start_thread"
    ) == last


def test_only_settings_bring_rocprof_syss_files(callers, clean, tmp_path):
    clean("run", "-o", "plain", "--sample", "--", callers, ROOT="/opt/rocm")
    assert names(tmp_path) == ["plain.wavetap"]

    output = clean("run", "-o", "set", "--", callers, PROFILE="yes", USE_OMPT="ON")
    assert "ROCPROFSYS_USE_OMPT" in output
    assert ">>>" not in output
    (dated,) = (tmp_path / "rocprofsys-callers-output").iterdir()
    assert re.fullmatch(r"\d{4}-\d\d-\d\d_\d\d\.\d\d", dated.name)
    pid = only(wavetap.open(tmp_path / "set.wavetap").processes)["pid"]
    assert names(dated) == [f"perfetto-trace-{pid}.proto", f"wall_clock-{pid}.json", f"wall_clock-{pid}.txt"]
    assert re.search(r"Outputting .*perfetto-trace.*\n.*Outputting .*wall_clock.*\.txt", output)


def test_settings_in_a_rewritten_file_are_defaults(callers, clean, tmp_path):
    baked = [f"ROCPROFSYS_{s}" for s in ("TRACE=OFF", "OUTPUT_PATH=baked", "TIME_OUTPUT=OFF", "USE_PID=OFF")]
    clean("instrument", "-o", "callers.inst", "-I", "^inner", "--env", *baked, "--", callers)
    clean("run", "--", "./callers.inst", 3, JSON_OUTPUT="OFF", OUTPUT_PATH="given")
    assert names(tmp_path / "given") == ["wall_clock.txt"]
    assert not (tmp_path / "baked").exists()

    clean("instrument", "-I", "^inner", "--env", *baked, "--", callers, 3, TIMELINE_PROFILE="ON")
    assert (tmp_path / "baked/wall_clock.txt").read_text().count("|_inner") == 3


def test_other_defaults_reach_the_program(cli):
    words = ["--env", "FIRST=default", "SECOND=default", "--", "printenv", "FIRST", "SECOND"]
    done = cli("instrument", "--unnamed", *words, env=os.environ | {"SECOND": "given"})
    assert done.stdout.split() == ["default", "given"]


def test_a_bad_setting_is_refused_before_the_command_runs(callers, cli, tmp_path):
    done = cli("run", "--", callers, env=environment(SAMPLING_FREQ="fast"))
    assert (done.returncode, done.stdout, names(tmp_path)) == (2, "", [])
    assert 'ROCPROFSYS_SAMPLING_FREQ is "fast"; give a rate' in done.stderr


def test_files_that_cannot_be_written_fail_the_run_and_leave_the_trace(callers, cli, tmp_path):
    done = cli("run", "--", callers, env=environment(OUTPUT_PATH=f"{callers}/below"))
    assert done.returncode == 1
    assert "choose another directory" in done.stderr
    assert counts(stored(tmp_path).call_tree) == {"callers": 1}


def test_python_limits_threads_and_export_shapes_the_tables(batches, cli, tmp_path):
    trace = wavetap.run([batches, "1", "2", "9"], max_threads=4, sample=False, check=True)
    assert (trace.threads.num_rows, only(trace.losses)["count"], trace.samples.num_rows) == (4, 6, 0)
    cli(
        "export",
        trace.path,
        "-f",
        "rocprof-sys",
        "-o",
        "out",
        env=environment(COLLAPSE_THREADS="ON"),
        check=True,
    )
    last = graph(tmp_path / "out_wall_clock.json", "wall_clock")[-1]
    assert (last["prefix"], last["entry"]["laps"]) == (">>>   |_start_thread", 3)
    with pytest.raises(wavetap.UsageError, match="give a rate"):
        wavetap.run([batches], sample=-1)


@pytest.fixture(scope="module")
def sampled(batches):
    return wavetap.run([batches, "40", "2", "2"], sample=500, check=True)


def test_a_streams_options_beat_settings(batches, tmp_path):
    env = environment(MAX_THREADS="1", USE_SAMPLING="OFF")
    options = {"sample": True, "max_threads": 2, "env": env, "cwd": tmp_path}
    with wavetap.stream([batches, "40", "1", "1"], **options) as stream:
        assert "samples" in {table for table, _ in stream}
    assert stream.trace.threads.num_rows == 2
    assert (tmp_path / "rocprofsys-batches-output").is_dir()


def test_stack_exports_hold_every_sample(sampled, command, tmp_path):
    export(command, sampled, tmp_path, "-f", "folded", "pprof", "rocprof-sys", "pftrace")
    times = collections.Counter()
    for sample in rows(sampled.samples):
        times[";".join(sample["stack"]) or "[unknown]"] += sample["period"]
    lines = [line.rsplit(" ", 1) for line in (tmp_path / "out.folded").read_text().splitlines()]
    assert {stack: int(time) for stack, time in lines} == times
    assert any("fib" in stack for stack in times)

    table = graph(tmp_path / "out_sampling_wall_clock.json", "sampling_wall_clock")
    assert sum(row["entry"]["value"] for row in table if row["depth"] == 0) == pytest.approx(
        times.total() / 1e9
    )

    timeline = Timeline(tmp_path / "out_results.pftrace")
    frames = sum(len(stack) or 1 for stack in sampled.samples["stack"].to_pylist())
    assert sum(s.notes["samples"] for s in timeline.of("timer_sampling")) == frames
    assert timeline.counters["Resident memory"] == [(u["time"], u["rss"]) for u in rows(sampled.usage)]


def test_stack_exports_cut_deep_recursion_short_and_keep_its_time(builder, cli, tmp_path):
    deep = builder.make("deep", "cc", "-O1", PROGRAMS / "deep.c")
    assert cli("instrument", "-R", "^dive$", "-i", "0", "--name", "d", "--", deep, 5000).returncode == 0
    assert cli("export", "d.wavetap", "-f", "folded", "pprof").returncode == 0
    lines = dict(line.rsplit(" ", 1) for line in (tmp_path / "d.folded").read_text().splitlines())
    assert len(lines) == 2049
    assert max(lines, key=len).split(";") == ["deep", *["dive"] * 2047, "[truncated]"]
    (root,) = rows(wavetap.open(tmp_path / "d.wavetap").call_tree, name="deep")
    assert sum(map(int, lines.values())) == root["total"]
