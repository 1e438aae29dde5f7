"""The program must not notice the Go runtime that the agent brings. programs/guards.c makes the checks."""

import pytest


@pytest.mark.parametrize(
    "name",
    [
        "lazy_agent",
        "sigprof_by_sigaction",
        "sigprof_by_signal",
        "sigwait_sigterm",
        "sigwait_sigchld",
        "sigwait_sigrtmin",
        "forks",
        "sigurg",
        "dispositions",
        "sigsegv",
        "large_handler",
        "file_limit",
    ],
)
def test_guard(rocm, profile, name):
    trace = profile(rocm.program("guards"), name, check=False)
    assert trace.returncode == 0
    assert trace.agents.num_rows == 2  # So the agent was there.


def test_the_agents_threads_take_no_signal_that_the_program_blocks_later(rocm, cli):
    command = ["--", rocm.program("guards"), "late_mask"]
    assert int(cli("run", "--vgpu=gfx90a", *command).stdout) == int(cli("vgpu", *command).stdout)
