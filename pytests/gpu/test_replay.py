"""Kernel replay. replayed.hip fails if a kernel's effects show twice, or a write is undone."""

import functools
import json

import pytest
from harness.building import recent
from harness.checking import opened
from harness.counters import TWO_PASSES
from harness.tables import own_kernels, rows

THREE_PASSES = [
    *TWO_PASSES,
    *(f"SQ_INSTS_VALU_{op}_F{bits}" for op in ("ADD", "MUL", "FMA") for bits in (16, 32, 64)),
]
CHANGED = "pinned, registered or managed host memory changed while the kernel ran"
OPTIONS = {"counters": THREE_PASSES, "kernel_exclude_regex": "__amd_rocclr"}


@pytest.fixture
def replayed(gpu):
    return functools.partial(gpu.run, "replayed", replay_mode="kernel", **OPTIONS)


@pytest.fixture
def replayed_once(builder, profile):
    return functools.partial(profile, recent(builder).program("replayed"), replay_mode="kernel", **OPTIONS)


def values(trace):
    return [
        [row[name] for name in ("name", *THREE_PASSES)] for row in trace.counters_by_dispatch().to_pylist()
    ]


def causes(trace):
    """Each of the program's kernels, and why it was not replayed."""
    found = []
    for kernel in own_kernels(trace):
        counters = rows(trace.counters, dispatch_id=kernel["dispatch_id"])
        assert {row["counter"] for row in counters} == set(THREE_PASSES)
        assert sum(row["value"] is not None for row in counters) >= 8, "the first pass is always collected"
        (reason,) = {row["reason"] for row in counters} - {None} or {None}
        found.append((kernel["name"], reason and reason.split(": ")[1].split(";")[0]))
    return found


def test_one_run_gives_the_values_of_three(gpu, replayed):
    once, thrice = replayed("own"), gpu.run("replayed", "own", **OPTIONS)
    assert (once.processes.num_rows, thrice.processes.num_rows) == (1, 3)
    assert len(own_kernels(once)) == 13
    assert values(once) == values(thrice)
    assert once.notes == []


def test_the_staging_of_copies_keeps_no_kernel_from_being_replayed(replayed):
    assert causes(replayed("staged")) == [("bump_in_scratch", None)] * 24


@pytest.mark.rocm7
def test_mapped_memory_is_restored(replayed):
    assert causes(replayed("mapped")) == [("bump", None)] * 2


def test_what_cannot_be_undone_runs_once_and_says_why(replayed, capfd):
    trace = replayed("shared", vgpu="gfx90a:2", lossless=False)
    assert capfd.readouterr().out == "said once\n"
    host = "the kernel can reach pinned, registered or managed host memory"
    expected = [
        *[("bump_shared", host)] * 3,
        ("bump_shared", "the kernel can reach fine-grained or uncached device memory"),
        ("bump_shared", "the kernel can reach memory that is shared with another process or device"),
        ("bump_shared_through", host),
        ("speak", "the kernel called the host, for printf or malloc"),
        ("speak", None),
        ("bump_shared", "it is a cooperative launch"),
        *[("bump_at", CHANGED)] * 2,
        ("bump_shared", "the kernel can reach memory that another GPU can access"),
        ("bump_shared_by_constant", host),
    ]
    assert causes(trace) == expected
    for loss in trace.losses.to_pylist():
        assert loss["count"] == sum(cause in loss["reason"] for _, cause in expected if cause)
    assert sum(trace.losses["count"].to_pylist()) == len(expected) - 1


def test_the_writes_of_other_threads_are_not_undone(replayed):
    found = causes(replayed("disturbed", lossless=False))  # One thread also writes pinned memory.
    assert found.count(("bump", None)) + found.count(("bump", CHANGED)) == 30
    assert ("bump", None) in found


def test_a_kernel_that_waits_for_a_copy_does_not_hang(replayed_once):
    (waiter, cause), after = causes(replayed_once("waiting", lossless=False))
    assert (waiter, after) == ("await_flag", ("bump", None))
    assert cause is None or "other work waited for it" in cause  # On a slow machine, the copy comes first.


@pytest.mark.parametrize(("scenario", "launches"), [("greedy", 2), ("crowded", 1), ("hasty", 10)])
def test_little_memory_and_an_early_exit(replayed_once, scenario, launches):
    trace = replayed_once(scenario, kernel_include_regex="^bump$")
    assert [row[1:].count(None) for row in values(trace)] == [0] * launches


def test_rocprofv3s_flags_and_groups(builder, cli, tmp_path):
    groups = [["SQ_WAVES", *THREE_PASSES[1:8]], ["SQ_WAVES", *THREE_PASSES[8:12]]]
    job = {
        "pmc_groups": groups,
        "replay_mode": "kernel",
        "kernel_iteration_range": "[2-3]",
        "kernel_include_regex": "bump",
    }
    (tmp_path / "input.json").write_text(json.dumps({"jobs": [job]}))
    program = recent(builder).program("replayed")
    done = cli(
        "run",
        "--vgpu",
        "gfx90a",
        "-i",
        "input.json",
        "--kernel-replay-beta-enabled",
        "-o",
        "t",
        "--",
        program,
        "hasty",
    )
    assert done.returncode == 0, done.stderr
    trace = opened(tmp_path / "t.wavetap", lossless=True)
    assert trace.counters.num_rows == 2 * 12
    assert [row["value"] for row in rows(trace.counters, counter="SQ_WAVES")] == [4, 4]

    refused = cli("run", "--pmc", "SQ_WAVES", "--replay-mode", "range", "--", program)
    assert refused.returncode != 0
    assert "choose application or kernel" in refused.stderr
