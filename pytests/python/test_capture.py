"""A Python process that traces itself. The scenarios, and what they assert, are in programs/selftraced.py."""

import os
import sys

import pytest
import wavetap
from harness.building import PROGRAMS

on_one_release = pytest.mark.parametrize("rocm", ["system"], indirect=True)


@pytest.fixture
def selftraced(rocm, builder, cli):
    linked = [builder.hip("client"), *rocm.link, *builder.roctx()]
    client = builder.make(f"libclient-{rocm.name}.so", "c++", "-shared", *linked)
    script = [PROGRAMS / "selftraced.py", client, rocm.hip_library, builder.hip("loaded", "--genco")]

    def run(*scenarios, status=0, large_bar=False):
        words = ["vgpu", f"--vgpu-private-vram={not large_bar}", "--", sys.executable, *script, *scenarios]
        done = cli(*words, env=os.environ | {"PYTHONPATH": str(PROGRAMS.parent)}, timeout=250)
        assert done.returncode == status, done.stderr
        return done

    return run


@on_one_release
@pytest.mark.parametrize("when", ["inside", "before", "before_and_global", "by_ctypes"])
def test_calls_are_caught_whenever_the_client_was_loaded(selftraced, when):
    selftraced(f"loaded_{when}")


def test_it_is_too_late_once_hsa_is_up(selftraced):
    selftraced("too_late")


def test_one_capture_after_another(selftraced):
    selftraced(
        "loaded_after", "each_capture_has_its_own", "a_graph_from_before", "domains_change", "selections"
    )


@on_one_release
def test_lines_mistakes_and_fork(selftraced):
    selftraced("arm", "lines_are_the_users", "mistakes", "a_forked_child")


def test_counters_thread_traces_and_hooks(selftraced):
    hooks = ["see_what_the_trace_has", "run_a_thread_trace", "that_fail", "and_threads_that_keep_the_gil"]
    said = selftraced("arm", "counters_and_thread_traces", *(f"hooks_{name}" for name in hooks)).stderr
    assert (said.count("the hook call_enter failed"), said.count("SystemExit: Call\n")) == (1, 1)


def test_kernels_are_replayed_among_other_work(selftraced):
    selftraced("arm", "replays_among_other_work")


@on_one_release
def test_kernels_are_replayed_if_a_trace_was_read_before_arming(selftraced):
    done = selftraced("reads", "arm", "replays_among_other_work", "crashes", status=128 + 11, large_bar=True)
    assert done.stdout == "crashing\n"


@pytest.mark.usefixtures("streaming")
def test_a_streamed_thread_trace(selftraced):
    selftraced("arm", "a_stream_among_other_captures")


def test_a_capture_starts_while_queues_are_full(selftraced):
    selftraced("queues_are_full")


def test_collection_is_toggled_1000_times_while_8_threads_submit(selftraced):
    selftraced("toggled")


@on_one_release
def test_the_trace_outlives_a_process_that_is_killed(selftraced, tmp_path):
    selftraced("killed", status=128 + 9)  # This also waits for the collector, which shares its stderr.
    trace = wavetap.open(tmp_path / "killed.wavetap")
    assert (trace.complete, trace.notes) == (True, ["the process ended during the capture"])
    assert trace.kernels["name"].to_pylist().count("add(int*)") == 3
