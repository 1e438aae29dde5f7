"""Python's functions and lines in samples. WAVETAP_TEST_PYTHON may name another interpreter."""

import os
import sys

import pytest
from harness.building import PROGRAMS
from harness.tables import rows


@pytest.fixture(scope="module")
def samples(profile):
    python = os.environ.get("WAVETAP_TEST_PYTHON", sys.executable)
    return rows(profile(python, PROGRAMS / "sampled.py", sample=250, lossless=False).samples)


def seconds(samples, state, *frames):
    """The time in stacks whose frames of the program are these."""
    own = [(s, tuple(f for f in s["stack"] if "sampled.py" in f)) for s in samples if s["state"] == state]
    return sum(s["period"] for s, found in own if found == frames) / 1e9


def test_time_is_at_the_lines_that_spent_it(samples):
    top = "<module> (sampled.py:29)"
    spinning = [(top, "main (sampled.py:24)", f"spin (sampled.py:{line})") for line in (10, 11)]
    assert sum(seconds(samples, "RUNNING", *frames) for frames in spinning) == pytest.approx(0.2, rel=0.3)
    method = next(f for s in samples for f in s["stack"] if f.endswith("compress (sampled.py:18)"))
    assert seconds(samples, "RUNNING", top, "main (sampled.py:25)", method) == pytest.approx(0.2, rel=0.3)
    sleeping = [s for s in samples if any("<lambda> (sampled.py:22)" in frame for frame in s["stack"])]
    assert sum(s["period"] for s in sleeping if s["state"] == "WAITING") > 0.3e9


def test_native_frames_stay_but_the_interpreters_go(samples):
    in_python = [s["stack"] for s in samples if any("sampled.py" in frame for frame in s["stack"])]
    assert not [stack for stack in in_python if "_PyEval_EvalFrameDefault" in stack]
    assert any("deflate" in frame for stack in in_python for frame in stack)
