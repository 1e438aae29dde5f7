"""ROCTx, threads and processes, in a program that uses no GPU."""

import functools

import pytest
from harness.tables import by, counts, only, rows


@pytest.fixture
def markers(builder, profile):
    return functools.partial(profile, builder.markers(), vgpu=None)


@pytest.mark.parametrize("soname", ["libroctx64.so.4", "librocprofiler-sdk-roctx.so.1"])
def test_ranges_and_marks(builder, profile, soname, capfd):
    trace = profile(builder.markers(soname), "nest", vgpu=None)
    before, after, forwarded = map(int, capfd.readouterr().out.split())
    assert [(m["name"], m["kind"], m["depth"]) for m in rows(trace.markers, "start")] == [
        ("outer", "PUSH", 0),
        ("across threads", "START", 1),
        ("inner", "PUSH", 1),
        ("mark", "MARK", 2),
        ("never closed", "PUSH", 0),
    ]
    m = by(trace.markers, "name")
    assert (
        before
        < m["outer"]["start"]
        < m["inner"]["end"]
        < m["outer"]["end"]
        < m["across threads"]["end"]
        < after
    )
    assert m["inner"]["duration"] >= 20e6
    assert (m["mark"]["duration"], m["never closed"]["end"]) == (0, None)
    assert only(trace.threads, thread_index=1)["name"] == "the stopper, with a long name"
    assert forwarded == 10
    assert not trace.emulated


def test_pause_applies_to_the_process_or_to_one_thread(markers):
    trace = markers("pauses")
    assert [m["name"] for m in rows(trace.markers, "start")] == [
        "seen: open across the pause",
        "seen: another thread",
        "seen: resumed",
    ]
    assert trace.markers["end"].null_count == 0


def test_awkward_names_stay_as_they_are(markers):
    names = ["", 'a,"b"\n\tc', "=1+1", "größe 步", "\x1b[2J", "x" * 100_000]
    trace = markers("say", *names, "bad \udcff byte")
    assert trace.markers["name"].to_pylist() == [*names, "bad \ufffd byte"]
    assert "\x1b" not in trace.summary()


def test_ended_threads_hand_their_rings_on(markers, capfd):
    trace = markers("short_threads")
    assert counts(trace.markers) == {"short": 500}
    assert counts(trace.threads)["marker"] == 500
    assert int(capfd.readouterr().out) == 2


def test_fork_and_exec_in_a_program_that_closes_its_descriptors(markers):
    trace = markers("forks")
    parent, child, after_exec = rows(trace.processes, "start")
    assert (child["parent"], after_exec["parent"]) == (parent["process"], child["process"])
    assert parent["pid"] != child["pid"] == after_exec["pid"]
    assert after_exec["command"] == ["markers", "say", "after exec"]
    assert [p["exit_code"] for p in (parent, child, after_exec)] == [0, None, 0]
    assert {m["name"]: m["process"] for m in rows(trace.markers)} == {
        "parent": parent["process"],
        "child": child["process"],
        "after exec": after_exec["process"],
    }
    assert trace.markers["end"].null_count == 0


def test_rank_comes_from_the_launchers_variables(markers):
    assert only(markers("say", env={"OMPI_COMM_WORLD_RANK": "5", "SLURM_PROCID": "0"}).processes)["rank"] == 5
    assert only(markers("say", env={}).processes)["rank"] is None
