"""A Python process that traces itself. The scenarios, and what they assert, are in programs/selftraced.py."""

import sys

import pytest


@pytest.fixture(scope="session")
def client(rocm, builder):
    linked = [builder.hip("client"), *rocm.link, *builder.roctx()]
    return builder.make(f"libclient-{rocm.name}.so", "c++", "-shared", *linked)


@pytest.fixture
def selftraced(rocm, builder, client, cli):
    def run(*scenarios, status=0):
        script = [
            builder.sources / "selftraced.py",
            client,
            rocm.hip_library,
            builder.hip("loaded", "--genco"),
        ]
        done = cli("vgpu", "--vgpu-private-vram", "--", sys.executable, *script, *scenarios)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.mark.parametrize(
    "order",
    ["loaded_inside", "loaded_after", "loaded_before", "loaded_before_and_global", "ctypes_before_and_after"],
)
def test_calls_are_caught_whenever_the_client_was_loaded(selftraced, order):
    selftraced(order)


def test_it_is_too_late_once_hsa_is_up(selftraced):
    selftraced("too_late")


def test_one_capture_after_another(selftraced):
    selftraced(
        "arm",
        "each_capture_has_its_own",
        "domains_change",
        "lines_are_the_users",
        "mistakes",
        "a_forked_child",
    )


def test_a_graph_from_before_the_capture_has_every_node_recorded(selftraced):
    selftraced("arm", "a_graph_from_before")


def test_counters_and_thread_traces(selftraced):
    selftraced("arm", "counters_and_thread_traces", "selections")


def test_hooks(selftraced):
    scenarios = ["see_what_the_trace_has", "run_a_thread_trace", "that_fail", "and_threads_that_keep_the_gil"]
    said = selftraced("arm", *(f"hooks_{name}" for name in scenarios)).stderr
    assert (said.count("the hook call_enter failed"), said.count("SystemExit: Call\n")) == (1, 1)


def test_a_capture_starts_while_queues_are_full(selftraced):
    selftraced("queues_are_full")


def test_collection_is_toggled_1000_times_while_8_threads_submit(selftraced):
    selftraced("toggled")
