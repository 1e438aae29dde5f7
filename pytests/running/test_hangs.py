"""--hang-after, `wavetap status PID`, and what `explain` says of a job that was killed."""

import contextlib
import os
import re
import signal
import subprocess

import pytest
import wavetap
from harness.building import PROGRAMS, release
from harness.live import until
from harness.serving import serving
from harness.tables import only, rows

SERVER = PROGRAMS / "server.py"
LINE = next(i for i, text in enumerate(SERVER.read_text().splitlines(), 1) if "# waits here" in text)
WAITS = f"{SERVER}:{LINE}"
HANG = "roctx.roctxRangePushA(b'step 7'), client.client_block({}), client.client_launch(2, 1), wait_for_all()"


def watched(rocm, tmp_path, *flags, **options):
    before = ["run", "--vgpu", "gfx90a", "--no-summary", "-o", tmp_path / "t", *flags, "--"]
    return serving(rocm, before, stderr=subprocess.PIPE, **options)


def report_of(server):
    """What is printed, up to a stack after a dispatch. On a slow machine, HIP's start is reported too."""
    text = ""
    while not re.search(r"(?s) dispatch .* stack: ", text):
        text += server.run.stderr.readline()
    return text


def test_a_hang_is_reported_and_the_job_goes_on(rocm, cli, tmp_path):
    with watched(rocm, tmp_path, "--hang-after", "1s") as server:
        server("client.client_total()")
        server.send(
            "threading.Thread(target=lambda: (sys.stdin.readline(), client.client_release())).start(), "
            + HANG.format(0)
        )
        for text in (report_of(server), cli("status", server.pid).stdout):
            assert all(part in text for part in ["await", "step 7", "hipDeviceSynchronize", WAITS])
        server("")
        assert server("client.client_total()") == "128"
    trace = wavetap.open(tmp_path / "t.wavetap")
    assert (trace.hangs().num_rows, rows(trace.explain(), kind="hang")) == (0, [])


@pytest.mark.parametrize("victim", ["program", "both"])
def test_explain_tells_where_a_killed_job_stood(builder, tmp_path, victim):
    flags = ["--hang-after", "2s", "--keep-last", "1s"]
    with watched(
        release("system", builder), tmp_path, *flags, status=137 if victim == "program" else -9
    ) as server:
        server("client.client_total()")
        server.send(HANG.format(0))
        report_of(server)
        os.kill(server.pid, signal.SIGKILL) if victim == "program" else os.killpg(
            server.run.pid, signal.SIGKILL
        )
    trace = wavetap.open(tmp_path / "t.wavetap")
    kernel, thread = only(trace.hangs(), kind="dispatch"), only(trace.hangs(), kind="thread", tid=server.pid)
    assert (kernel["name"], kernel["range"], kernel["waiting"], kernel["source"]) == (
        "await(int*)",
        ["step 7"],
        2,
        "<string>:1",
    )
    assert (thread["name"], thread["range"], thread["source"]) == ("hipDeviceSynchronize", ["step 7"], WAITS)
    assert any("wait_for_all" in frame for frame in thread["stack"])
    assert 2e9 <= kernel["stalled"] < 60e9
    first = rows(trace.explain())[0]
    assert (first["kind"], first["subject"]) == ("hang", "await")
    assert "has been in hipDeviceSynchronize" in first["evidence"]


def test_a_job_that_gets_on_is_not_reported(builder, tmp_path):
    with watched(release("system", builder), tmp_path, "--hang-after", "2s", status=137) as server:
        mark = "os.write(2, b'|')"
        server(
            f"time.sleep(2.5), {mark}, client.client_spawn(2, 0), time.sleep(0.5), {mark}, time.sleep(2.5)"
        )
        os.kill(server.pid, signal.SIGKILL)
        before_gpu, _, busy = server.run.stderr.read().split("|", 2)
    assert "no progress" not in before_gpu + busy
    assert not rows(wavetap.open(tmp_path / "t.wavetap").explain(), kind="hang")


@pytest.mark.parametrize(
    "work",
    [
        "[(client.client_read(), time.sleep(0.05)) for _ in range(60)]",
        "roctx.roctxProfilerPause(0), time.sleep(3)",
    ],
)
def test_copies_and_pauses_are_no_standstill(builder, tmp_path, work):
    with watched(release("system", builder), tmp_path, "--hang-after", "2s", status=137) as server:
        server("client.client_launch(1, 1), client.client_total(), os.write(2, b'|')")
        server(work)
        os.kill(server.pid, signal.SIGKILL)
        assert "no progress" not in server.run.stderr.read().split("|")[1]


def test_the_rank_that_the_others_wait_for_is_named(builder, tmp_path):
    rocm = release("system", builder)
    with contextlib.ExitStack() as stack:
        envs = [os.environ | {"RANK": str(rank), "WORLD_SIZE": "3", "MASTER_PORT": "1"} for rank in range(3)]
        ranks = [
            stack.enter_context(watched(rocm, tmp_path, "--hang-after", "2s", env=env, status=137))
            for env in envs
        ]
        for server in ranks:
            server("client.client_total()")
        ranks[2].send(HANG.format(1))
        ranks[1]("client.client_launch(9, 1)")
        ranks[0].send(HANG.format(1))
        assert "Rank 1 is behind: the others wait in a collective." in report_of(ranks[0])
        for server in ranks:
            os.kill(server.pid, signal.SIGKILL)
    trace = wavetap.open(tmp_path / "t.wavetap")
    assert {(row["rank"], row["behind"]) for row in rows(trace.hangs())} == {
        (0, False),
        (1, True),
        (2, False),
    }
    assert rows(trace.explain())[0]["subject"] == "rank 1"


def test_a_program_that_stands_by_shows_its_threads(builder, cli):
    with serving(release("system", builder), status=137) as server:
        server("client.client_total()")
        server.send(HANG.format(0))
        text = until(lambda: "wait_for_all" in (text := cli("status", server.pid).stdout) and text)
        os.kill(server.pid, signal.SIGKILL)
    assert all(
        part in text for part in ["step 7", "hipDeviceSynchronize", "did not finish the work that it had"]
    )
