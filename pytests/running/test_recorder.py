"""--keep-last and `wavetap snapshot`."""

import os
import signal
import time

import pytest
import wavetap
from harness.building import release
from harness.checking import whole
from harness.live import until
from harness.serving import serving
from harness.tables import counts, only, rows

STEP = (
    "[(roctx.roctxRangePushA(b'%d' % i), client.client_launch(2, 1), client.client_sync(), "
    "roctx.roctxRangePop(), time.sleep(0.02)) for i in range({})] and 0"
)


def recorder(builder, path, keep, **options):
    before = ["run", "--vgpu", "gfx90a", "--no-summary", "--keep-last", keep, "-o", path, "--"]
    return serving(release("system", builder), before, **options)


def check_last_steps(trace, last):
    """The trace has every step from some moment on, and says which."""
    trace.check()
    since = only(trace.pauses, cause="DISCARDED")["end"]
    steps = [m for m in rows(trace.markers, "start") if m["start"] >= since and m["name"] != "all"]
    assert [int(m["name"]) for m in steps] == list(range(last + 1 - len(steps), last + 1))
    assert 0.9e9 < steps[-1]["end"] - since + 0.5e9 < 2.5e9
    kernels = [tuple(k["range"]) for k in rows(trace.kernels, "enqueue") if k["enqueue"] >= steps[0]["start"]]
    assert kernels == [("all", m["name"]) for m in steps for _ in range(2)]
    assert trace.markers.num_rows < last
    assert only(trace.markers, name="all")["start"] < since
    assert any("keeps the last 1s: this trace covers the time from" in note for note in trace.notes)
    assert only(trace.top_kernels())["name"] == "add(int*)"
    assert len(rows(trace.api, name="hipLaunchKernel")) == pytest.approx(trace.kernels.num_rows, abs=8)
    assert "Start-up" not in trace.summary()


@pytest.mark.parametrize("ending", ["exit", "snapshot", "program killed", "both killed"])
def test_the_trace_is_the_last_stretch(builder, cli, tmp_path, ending):
    status = {"program killed": 137, "both killed": -9}.get(ending, 0)
    with recorder(builder, tmp_path / "t", "1s", status=status) as server:
        server("roctx.roctxRangePushA(b'all'), client.client_total()")
        server(STEP.format(130))
        if ending in ("snapshot", "both killed"):  # It also has the recorder write all that it has.
            time.sleep(0.05)
            assert cli("snapshot", server.pid, "-o", "now").stdout == "now.wavetap\n"
        if ending == "program killed":
            time.sleep(0.05)
            os.kill(server.pid, signal.SIGKILL)
        elif ending == "both killed":
            os.killpg(server.run.pid, signal.SIGKILL)
    trace = wavetap.open(tmp_path / ("now.wavetap" if ending == "snapshot" else "t.wavetap"))
    assert trace.complete == (ending != "both killed")
    check_last_steps(trace, 129)


def bytes_in(path):
    return sum(file.stat().st_size for file in path.rglob("*.arrows"))


def test_a_size_bounds_the_disk_and_snapshots_are_whole_meanwhile(builder, cli, tmp_path):
    with recorder(builder, tmp_path / "t", "16MiB") as server:
        server("client.client_total()")
        server.send("[client.client_calls(100_000) for _ in range(100)] and 0")
        until(lambda: not list(tmp_path.glob("t.wavetap/*/segment-0000000001")))
        for _ in range(3):
            assert cli("snapshot", server.pid, "-o", "now", "--overwrite").returncode == 0
            ids = (
                whole(wavetap.open(tmp_path / "now.wavetap"), True).api["correlation_id"].to_numpy()[:-1]
            )  # The last may be open.
            assert (ids[1:] - ids[:-1] == 1).all()
        server.run.stdout.readline()
    assert 8 << 20 < bytes_in(tmp_path / "t.wavetap") < 19 << 20
    assert wavetap.open(tmp_path / "t.wavetap").api["correlation_id"][-1].as_py() > 10_000_000


def test_a_short_run_is_kept_whole(profile, builder):
    program = release("system", builder).program("scenarios")
    kept, plain = profile(program, "basic", keep_last="1min"), profile(program, "basic")
    assert (counts(kept.kernels), counts(kept.api), kept.notes) == (
        counts(plain.kernels),
        counts(plain.api),
        [],
    )
    assert not kept.pauses


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("30", "30s, 30min or 30MiB"),
        ("30m", "30s, 30min or 30MiB"),
        ("1MiB", "at least 1s or 16"),
        ("soon", "such as 30s"),
    ],
)
def test_a_stretch_that_is_unclear_or_too_small_is_refused(cli, value, cause):
    done = cli("run", "--keep-last", value, "--", "true")
    assert (done.returncode, cause in done.stderr) == (2, True)
