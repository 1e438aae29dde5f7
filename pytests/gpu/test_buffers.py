"""The rings between the program and the collector."""

import contextlib
import os
import signal
import subprocess

import pytest
import wavetap
from harness.tables import only


def expected(threads, ranges):
    return sorted(f"{t} {i} {'-' * (i % 23)}" for t in range(threads) for i in range(ranges))


@pytest.mark.parametrize("watermark", [1, 7936, 8192])
def test_small_rings_lose_and_repeat_nothing(builder, profile, watermark):
    trace = profile(
        builder.markers(), "flood", 32, 5000, vgpu=None, buffer_size=8192, buffer_watermark=watermark
    )
    assert sorted(trace.markers["name"].to_pylist()) == expected(32, 5000)
    assert trace.markers["end"].null_count == 0


@contextlib.contextmanager
def flood(command, builder, path, *flags):
    """A run whose program is ready to write far more than its rings hold."""
    words = [
        command,
        "run",
        "-o",
        path,
        "--buffer-size=8K",
        *flags,
        builder.markers(),
        "flood",
        "16",
        "5000",
        "wait",
    ]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as run:
        assert run.stdout.readline() == "ready\n"
        try:
            yield run
        finally:
            run.send_signal(signal.SIGCONT)


def test_discard_never_waits_and_counts_what_it_drops(command, builder, tmp_path):
    with flood(command, builder, tmp_path / "t", "--buffer-policy=discard") as run:
        run.send_signal(signal.SIGSTOP)
        run.stdin.write("\n")
        assert run.stdout.readline() == "done\n"
    trace = wavetap.open(tmp_path / "t.wavetap")
    trace.check()
    loss = only(trace.losses)
    assert (loss["table"], loss["count"] + trace.markers.num_rows) == ("markers", 16 * 5000)
    assert "--buffer-size" in loss["reason"]
    assert set(trace.markers["name"].to_pylist()) < set(expected(16, 5000))
    assert trace.markers["end"].null_count == 0
    assert f"Loss: {loss['count']} of markers" in trace.summary()


def test_lossless_waits_for_a_slow_collector(command, builder, tmp_path):
    with flood(command, builder, tmp_path / "t") as run:
        run.send_signal(signal.SIGSTOP)
        run.stdin.write("\n")
        with pytest.raises(subprocess.TimeoutExpired):
            run.wait(0.5)
        run.send_signal(signal.SIGCONT)
        assert run.stdout.readline() == "done\n"
    assert sorted(wavetap.open(tmp_path / "t.wavetap").markers["name"].to_pylist()) == expected(16, 5000)


def test_nobody_waits_for_a_dead_collector(command, builder, tmp_path):
    with flood(command, builder, tmp_path / "t") as run:
        run.send_signal(signal.SIGSTOP)
        run.stdin.write("\n")
        with pytest.raises(subprocess.TimeoutExpired):
            run.wait(0.2)
        os.kill(run.pid, signal.SIGKILL)
        assert run.stdout.readline() == "done\n"
    trace = wavetap.open(tmp_path / "t.wavetap")
    assert (trace.complete, trace.returncode) == (False, None)
    trace.check()


def test_a_record_larger_than_its_ring_is_counted(builder, profile):
    trace = profile(
        builder.markers(), "say", "x" * 9000, "fits", vgpu=None, buffer_size="8KiB", lossless=False
    )
    assert only(trace.markers)["name"] == "fits"
    assert (only(trace.losses)["count"], only(trace.losses)["table"]) == (1, "markers")
    assert "larger than the buffer" in only(trace.losses)["reason"]
