"""Samples of known stacks. The programs spin on CPU time and wait for the test, so load changes nothing."""

import contextlib
import itertools
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import wavetap
from harness.building import PROGRAMS, STRICT

BUILDS = {
    "gcc-O2": ["c++", "-O2", "-fomit-frame-pointer"],
    "gcc-O0": ["c++", "-O0", "-no-pie", "-gdwarf-4"],
    "clang-O2": ["clang++-19", "-O2", "-fomit-frame-pointer", "-fuse-ld=lld", "-gz"],
    "clang-frames": ["clang++-19", "-O2", "-fno-omit-frame-pointer", "-fcf-protection"],
}
# The calls in stacks.cpp. An ellipsis stands for the C library's own frames.
CHAINS = [
    ["inlines", "shapes::outer", "shapes::inner", "shapes::Box<int>::open"],
    ["littered", "allocates"],
    ["realigns"],
    ["large"],
    ["deep", *["recurses"] * 501],
    ["sorts", ..., "compares"],
    ["signals", "interrupt", ..., "[signal]", "handles"],
    ["signals_aside", "interrupt", ..., "[signal]", "handles"],
]


def has(stack, chain):
    """Whether the stack holds the calls of the chain, with nothing between them but at an ellipsis."""
    text, at = "\n" + "\n".join(stack) + "\n", 0
    for gap, calls in itertools.groupby(chain, lambda call: call is ...):
        if not gap and (at := text.find("\n" + "\n".join(calls) + "\n", at)) < 0:
            return False
    return True


def stacks(trace, state="RUNNING"):
    return [row["stack"] for row in trace.samples.to_pylist() if row["state"] == state]


def through(stacks, function):
    found = [stack for stack in stacks if function in stack]
    assert found, f"no sample in {function}"
    return found


def reasons(trace):
    return {row["reason"]: row["count"] for row in trace.losses.to_pylist() if row["table"] == "samples"}


def build_stacks(builder, name="gcc-O2"):
    compiler, *flags = BUILDS[name]
    source = PROGRAMS / "stacks.cpp"
    return builder.make(f"stacks-{name}", compiler, *STRICT, "-g", "-std=c++17", "-pthread", *flags, source)


@pytest.fixture
def sample(cli, tmp_path):
    def run(*words, options=("run", "--sample=250", "-o", "t"), **more):
        result = cli(*options, "-d", tmp_path, "--overwrite", "--", *words, **more)
        assert result.returncode == 0, result.stderr
        trace = wavetap.open(tmp_path / "t.wavetap")
        trace.check()
        run.printed = result.stdout
        return trace

    return run


@pytest.fixture
def sample_until(command, tmp_path):
    """Samples a program that waits for the end of its input, which comes once the trace is as wanted."""

    def run(wanted, *words, options=("run", "--sample=250", "-o", "t")):
        arguments = [command, *options, "-d", tmp_path, "--", *words]
        deadline = time.monotonic() + 100
        with subprocess.Popen(arguments, stdin=subprocess.PIPE) as process:
            while time.monotonic() < deadline and process.poll() is None:
                with contextlib.suppress(wavetap.Error):  # It is not there yet.
                    if wanted(wavetap.open(tmp_path / "t.wavetap")):
                        break
                time.sleep(0.1)
        assert process.returncode == 0
        trace = wavetap.open(tmp_path / "t.wavetap")
        trace.check()
        assert wanted(trace)
        return trace

    return run


def check_running(trace, chains=CHAINS):
    running = stacks(trace)
    for chain in chains:
        for stack in through(through(running, chain[0]), "run"):
            assert has(stack, ["_start", ..., "main", *chain, "run"]), stack
    for stack in through(running, "churn"):
        assert has(stack, ["_start", ..., "main", "churns", "churn"]), stack
        assert stack.count("churn") <= 13
    assert not any("wavetap" in function or "probe" in function for stack in running for function in stack)


@pytest.mark.parametrize("build", BUILDS)
def test_running_stacks(build, builder, sample):
    program = build_stacks(builder, build)
    trace = sample(program, "run")
    check_running(trace)
    spinning = [row for row in trace.samples.to_pylist() if row["stack"][-1:] == ["spin"]]
    assert {row["module"] for row in spinning} == {str(program)}
    assert {row["source"].rpartition(":")[0] for row in spinning if row["source"]} == {
        str(PROGRAMS / "spin.h")
    }


def all_wait(chains):
    def wanted(trace):
        waiting = {tuple(stack) for stack in stacks(trace, "WAITING") if stack[0] != "[truncated]"}
        return all(any(has(stack, [*chain, "rest"]) for stack in waiting) for chain in chains) and any(
            has(stack, ["_start", ..., "main", "poll"]) for stack in waiting
        )

    return wanted


@pytest.mark.parametrize("build", BUILDS)
def test_waiting_stacks(build, builder, sample_until):
    trace = sample_until(all_wait(CHAINS), build_stacks(builder, build), "wait")
    for stack in through(stacks(trace, "WAITING"), "rest"):
        assert any(has(stack, [*chain, "rest"]) for chain in CHAINS), stack
    # A thread's waiting samples never stand for the same time twice.
    rows = sorted(
        (r["tid"], r["time"], r["period"]) for r in trace.samples.to_pylist() if r["state"] == "WAITING"
    )
    assert all(a[0] != b[0] or a[1] <= b[1] - b[2] for a, b in itertools.pairwise(rows))


@pytest.mark.parametrize("hertz", [100, 5000])
def test_periods_add_up_to_each_threads_cpu_time(hertz, builder, sample):
    trace = sample(build_stacks(builder), "share", options=("run", f"--sample={hertz}", "-o", "t"))
    index = {row["tid"]: row["thread_index"] for row in trace.threads.to_pylist()}
    spent = [0, 0]
    for row in trace.samples.to_pylist():
        if row["state"] == "RUNNING":
            spent[index[row["tid"]]] += row["period"] / 1e6
    assert spent[::-1] == pytest.approx([int(line) / 1e3 for line in sample.printed.split()], abs=50)


def test_libraries_that_come_and_go_at_one_address(builder, sample, tmp_path):
    flags = [*STRICT, "-shared", "-fPIC", PROGRAMS / "spinner.c"]
    for name in "first", "other":
        shutil.copy(builder.make(f"lib{name}.so", "cc", *flags, f"-DNAME={name}"), tmp_path)
    subprocess.run(["strip", "libother.so", "-o", "libbare.so"], cwd=tmp_path, check=True)
    words = ["./libfirst.so", "first", tmp_path / "libother.so", "other", "./libbare.so", "other"]
    trace = sample(build_stacks(builder), "load", *words)
    listing = subprocess.check_output(["nm", tmp_path / "libother.so"], text=True)
    spin = next(
        int(line.split()[0], 16) for line in listing.splitlines() if line.split()[-1].startswith("spin")
    )
    seen = set()
    for row in trace.samples.to_pylist():
        if (row["module"] or "").startswith(str(tmp_path)) and row["stack"][-2] in (
            "first",
            "other",
            "prepare",
        ):
            assert has(row["stack"], ["_start", ..., "main", "loads"])
            seen.add((Path(row["module"]).name, *row["stack"][-2:]))
    assert seen >= {
        ("libfirst.so", "prepare", "spin"),
        ("libfirst.so", "first", "spin"),
        ("libother.so", "prepare", "spin"),
        ("libother.so", "other", "spin"),
        ("libbare.so", "other", f"libbare.so+{spin:#x}"),
    }
    assert not {entry[:2] for entry in seen} & {("libfirst.so", "other"), ("libother.so", "first")}


def test_fork_and_exec(builder, sample):
    trace = sample(build_stacks(builder), "fork")
    _, child, replaced = sorted(trace.processes["process"].to_pylist())
    rows = trace.samples.to_pylist()
    for function, process in ("in_child", child), ("after_exec", replaced):
        assert {r["process"] for r in rows if has(r["stack"], ["main", function, "run", "spin"])} == {process}


def test_truncation_is_told(builder, sample):
    trace = sample(build_stacks(builder), "limits")
    running = through(stacks(trace), "run")
    assert {len(stack) for stack in through(running, "recurses") if stack[-1] == "spin"} == {1 + 2048}
    assert all(stack[:3] == ["[truncated]", "too_large", "run"] for stack in through(running, "too_large"))
    cut = [stack for stack in trace.samples["stack"].to_pylist() if stack[0] == "[truncated]"]
    told = reasons(trace)
    assert sum(told.values()) == len(cut)
    assert any("2048 frames" in reason for reason in told)
    assert any("512 KiB" in reason for reason in told)


@pytest.fixture(scope="module")
def undisturbed(builder):
    return builder.make("undisturbed", "cc", *STRICT, "-pthread", PROGRAMS / "undisturbed.c")


@pytest.mark.parametrize(
    "case",
    [
        "sleeps",
        "blocks",
        "resets",
        "profiles_itself",
        "keeps_errno",
        "cancels",
        "execs",
        "bad_stacks",
        "small_stacks",
        "alternate_stacks",
        "outlives_threads",
    ],
)
def test_the_program_is_undisturbed(case, undisturbed, sample):
    trace = sample(undisturbed, case, options=("run", "--sample=1000", "-o", "t"))
    assert any(has(stack, ["main", "still_sampled"]) for stack in stacks(trace))


def test_dropped_samples_are_counted(undisturbed, sample):
    trace = sample(undisturbed, "floods")
    assert any("fell behind" in reason and count > 0 for reason, count in reasons(trace).items())
    # The copies of the stack are still in step.
    assert all(has(stack, ["_start", ..., "main"]) for stack in through(stacks(trace), "floods"))


@pytest.mark.parametrize("option", [["--selected-regions"], ["--collection-period", "1000:1:1"]])
def test_nothing_is_sampled_while_collection_is_off(option, sample):
    script = "import time; time.sleep(0.1); sum(range(3_000_000))"
    trace = sample(sys.executable, "-c", script, options=("run", "--sample", *option, "-o", "t"))
    assert trace.samples.num_rows == 0


def test_usage(sample_until):
    size = 200 << 20
    script = f"""
import sys, time
memory = b"x" * {size}
del memory
while time.process_time() < 0.3: pass
sys.stdin.read()
"""

    def wanted(trace):
        rows = trace.usage.to_pylist()
        return any(
            r["peak_rss"] > size > r["rss"] and r["user_time"] + r["system_time"] >= 0.28e9 for r in rows
        )

    trace = sample_until(wanted, sys.executable, "-c", script)
    (process,) = trace.processes.to_pylist()
    for row in trace.usage.to_pylist():
        assert row["rss"] <= row["virtual"]
        assert row["peak_rss"] < 2 * size
        assert row["user_time"] + row["system_time"] <= process["end"] - process["start"]


EVERY_FUNCTION = ("instrument", "-i", "0", "--sample=250", "--name", "t")


@pytest.mark.parametrize("mode", ["launch", "rewrite"])
def test_running_among_probes(mode, builder, cli, sample, tmp_path):
    program = build_stacks(builder)
    if mode == "launch":
        trace = sample(program, "run", options=EVERY_FUNCTION)
    else:
        assert cli("instrument", "-i", "0", "-o", "probed", "--", program).returncode == 0
        trace = sample(tmp_path / "probed", "run")
    assert {"churn", "recurses", "handles"} <= set(trace.call_tree["name"].to_pylist())
    check_running(trace)


def test_waiting_among_probes(builder, sample_until):
    program = build_stacks(builder, "gcc-O0")
    trace = sample_until(all_wait(CHAINS), program, "wait", options=EVERY_FUNCTION)
    assert "rest" in trace.call_tree["name"].to_pylist()


def test_with_gpu_tracing(rocm, sample):
    options = ("run", "--vgpu", "gfx90a", "--sys-trace", "--sample=1000", "-o", "t")
    trace = sample(rocm.program("transposes"), "2", "10", "5", options=options)
    assert sum("transpose" in name for name in trace.kernels["name"].to_pylist()) == 2 * 10
    assert any(has(stack, ["_start", ..., "main"]) for stack in trace.samples["stack"].to_pylist())
    # The agent's threads are not sampled, and its frames and the probe's are not shown.
    assert not [
        path
        for path in trace.samples["module"].to_pylist()
        if path and path.endswith(("probe.so", "agent.so"))
    ]
    functions = {function for stack in trace.samples["stack"].to_pylist() for function in stack}
    assert not [f for f in functions if f.startswith(("libwavetap-agent", "traced_call", "enter_agent"))]
