"""`wavetap attach` and `wavetap.attach`, on programs that stand by."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
import wavetap
from harness.building import recent, release
from harness.checking import whole
from harness.live import job, until
from harness.needs import COMMAND
from harness.serving import STANDBY, serving
from harness.tables import counts, only, own_kernels, rows

ADD = "add(int*)"


@pytest.fixture
def system(builder):
    return release("system", builder)


def window(server, line, **options):
    with wavetap.attach(server.pid, **options) as attached:
        server(line)
    return whole(attached.trace, True)


def test_each_window_has_its_own_launches_and_options(rocm, tmp_path):
    with serving(rocm, cwd=tmp_path) as server:
        server("client.client_launch(5, 1)")
        first = window(server, "client.client_launch(3, 1)")
        server("client.client_launch(7, 1)")
        second = window(server, "client.client_launch(2, 1)", trace="kernel")
        assert server("client.client_total()") == str(17 * 64)
    assert counts(first.kernels) == {ADD: 3}
    assert counts(first.api)["hipLaunchKernel"] == 3
    assert (counts(second.kernels), second.api.num_rows) == ({ADD: 2}, 0)
    assert first.emulated
    assert (only(first.processes)["pid"], only(first.processes)["exit_code"]) == (server.pid, None)
    assert not list(tmp_path.iterdir())


def test_a_window_knows_what_was_there_before_it(rocm):
    with serving(rocm) as server:
        server("roctx.roctxRangePushA(b'build'), client.client_make_graph(3), roctx.roctxRangePop()")
        server(
            "roctx.roctxRangePushA(b'epoch'), roctx.roctxRangePushA(b'step'), roctx.roctxRangeStartA(b'load')"
        )
        server(
            "threading.Thread(daemon=True, "
            "target=lambda: (roctx.roctxRangePushA(b'asleep'), threading.Event().wait())).start()"
        )
        server("time.sleep(0.1)")
        for _ in range(2):
            trace = window(
                server, "client.client_replay(), roctx.roctxRangePop(), roctx.roctxRangePushA(b'step')"
            )
            found = [
                (k["name"], k["graph"], k["graph_node"], k["range"], k["graph_range"])
                for k in own_kernels(trace)
            ]
            assert found == [(ADD, 1, node, ["epoch", "step"], ["build"]) for node in range(3)]
            ranges = sorted((m["name"], m["depth"], m["end"] is None) for m in rows(trace.markers))
            assert ranges == [
                ("asleep", 0, True),
                ("epoch", 0, True),
                ("load", 0, True),
                ("step", 1, False),
                ("step", 1, True),
            ]


@pytest.mark.filterwarnings("ignore:queue")
@pytest.mark.parametrize(("begin", "end"), [("PushA", "Pop()"), ("StartA", "Stop(1)")])
def test_a_selected_range_may_be_open_before_the_window(system, begin, end):
    with serving(system) as server:
        server(f"client.client_total(), roctx.roctxRange{begin}(b'epoch')")
        work = f"client.client_launch(3, 1), roctx.roctxRange{end}, client.client_launch(5, 1)"
        assert len(own_kernels(window(server, work, selected_ranges=["epoch"]))) == 3


def test_a_rank_that_does_not_stand_by_is_named_soon(system, cli, tmp_path):
    env = os.environ | {"RANK": "0", "WORLD_SIZE": "2", "MASTER_PORT": "1"}
    with serving(system, env=env, cwd=tmp_path) as server:
        server("client.client_total()")
        done = cli("attach", server.pid, "--all-ranks", "--for", "100ms")
    assert (done.returncode, "rank 1 did not answer" in done.stderr) == (1, True)


def test_earlier_work_on_another_queue_is_not_idle_time(rocm):
    pause = "client.client_launch(1, 1), time.sleep(0.1), client.client_launch(1, 1), client.client_read()"
    with serving(rocm) as server:
        server("client.client_total()")
        free = only(window(server, pause).gpu_busy())
        server("client.client_spawn(1, 1)")
        until(lambda: server("client.client_submitted()") == "1")
        held = window(server, pause)
        server("client.client_release(), client.client_join()")
    assert (free["idle"] > 0.09e9, free["unrecorded"]) == (True, 0)
    assert (only(held.gpu_busy())["idle"], only(held.gpu_busy())["unrecorded"] > 0.09e9) == (0, True)
    assert "did not finish the work that it had before the window" in held.notes[0]


def test_counters_thread_traces_and_samples(builder):
    with serving(recent(builder)) as server:
        server("client.client_total()")
        for _ in range(2):
            counted = window(server, "client.client_launch(2, 5)", counters="SQ_WAVES")
            assert counted.counters["value"].to_pylist() == [5, 5]
            traced = window(server, "client.client_launch(1, 256)", thread_trace=wavetap.ThreadTrace())
            assert traced.waves.num_rows > 0
            sampled = window(server, "spin_in_python(0.3), client.client_launch(1, 1)", sample=True)
            running = [
                s
                for s in rows(sampled.samples, tid=server.pid, state="RUNNING")
                if "spin_in_python" in str(s["stack"])
            ]
            assert 0.2e9 < sum(s["period"] for s in running) < 0.5e9
            assert rows(sampled.samples, state="WAITING")


def resources(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    return len(list(Path(f"/proc/{pid}/fd").iterdir())), maps.count("memfd:wavetap ")


def test_many_windows_while_threads_launch(rocm):
    with serving(rocm) as server:
        server("client.client_spawn(8, 0)")
        before = None
        for i in range(25):
            trace = whole(wavetap.attach(server.pid, duration=0.03, sample=i % 3 == 0 or None), False)
            assert {loss["table"] for loss in rows(trace.losses)} <= {"samples"}
            assert set(counts(trace.kernels)) <= {ADD}
            before = before or resources(server.pid)
        assert resources(server.pid) == before
        server("client.client_join()")
        assert server("client.client_total()") == server("client.client_submitted()")


def test_the_command_takes_any_process_of_the_tree_and_exports(system, cli, tmp_path):
    shell = ["sh", "-c", '"$@"; exit', "sh"]
    with serving(system, [*STANDBY, *shell]) as server:
        server("client.client_spawn(1, 0)")
        middle = int(re.search(r"PPid:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])
        assert re.search(rf"\n{server.run.pid} +standing by +{server.pid} +sh -c", cli("status").stdout)
        done = cli("attach", middle, "--for", "200ms", "-o", "a", "-f", "csv")
        assert (done.returncode, "Kernels" in done.stderr) == (0, True)
        assert (
            cli(
                "run", "-p", server.run.pid, "--attach-duration-msec", 200, "--kernel-trace", "-o", "b"
            ).returncode
            == 0
        )
        server("client.client_join()")
    a, b = (wavetap.open(tmp_path / f"{name}.wavetap") for name in "ab")
    assert len((tmp_path / "a_kernel_trace.csv").read_text().splitlines()) == 1 + a.kernels.num_rows > 1
    assert (b.kernels.num_rows > 0, b.api.num_rows) == (True, 0)


def attaching(server, tmp_path, *words):
    return job(
        COMMAND, "attach", server.pid, "-o", tmp_path / "t", "--overwrite", *words, stderr=subprocess.PIPE
    )


def test_ctrl_c_ends_a_window_and_a_second_is_refused(system, cli, tmp_path):
    with serving(system) as server:
        server("client.client_total()")
        with attaching(server, tmp_path) as first:
            assert "Ctrl-C ends the window" in first.stderr.readline()
            server("client.client_launch(4, 1)")
            second = cli("attach", server.pid, "--for", 1)
            assert (second.returncode, "another `wavetap attach` is recording" in second.stderr) == (1, True)
            assert "in a window" in cli("status").stdout
            first.send_signal(signal.SIGINT)
            assert first.wait() == 0
    assert counts(whole(wavetap.open(tmp_path / "t.wavetap"), True).kernels) == {ADD: 4}


def test_a_killed_attacher_leaves_the_program_ready(rocm, tmp_path):
    with serving(rocm) as server:
        server("client.client_spawn(2, 0)")
        for _ in range(3):
            with attaching(server, tmp_path, "--sample") as attacher:
                attacher.stderr.readline()
                attacher.kill()
        server("client.client_join()")
        assert counts(window(server, "client.client_launch(2, 1)").kernels) == {ADD: 2}


def test_a_stopped_attacher_does_not_stop_the_program(system, tmp_path):
    with serving(system) as server:
        server("client.client_total()")
        with attaching(server, tmp_path, "--buffer-size", "4KiB", "--hip-trace") as attacher:
            attacher.stderr.readline()
            attacher.send_signal(signal.SIGSTOP)
            server("[client.client_sync() for _ in range(1000)] and 0")
            attacher.send_signal(signal.SIGCONT)
            attacher.send_signal(signal.SIGINT)
            attacher.wait()
    trace = wavetap.open(tmp_path / "t.wavetap")
    assert trace.api.num_rows + only(trace.losses, table="api")["count"] == 1000


def test_a_process_that_starts_or_ends_in_the_window_is_recorded(system):
    with serving(system) as server:
        child = (
            f"subprocess.run({[str(system.program('scenarios')), 'basic']!r}, capture_output=True).returncode"
        )
        trace = window(server, f"{child}, client.client_launch(2, 1)")
        with wavetap.attach(server.pid) as last:
            server("client.client_launch(1, 1)")
            server.run.stdin.close()
            server.run.wait()
    assert {row["exit_code"] for row in rows(trace.processes)} == {0, None}
    assert counts(trace.kernels)[ADD] == 2
    assert (counts(whole(last.trace, True).kernels), only(last.trace.processes)["exit_code"]) == ({ADD: 1}, 0)


def test_an_armed_python_takes_windows_and_captures_in_turn(system):
    with serving(system, ["vgpu", "--"], ["--armed"]) as server:
        server("wavetap.range('serving').__enter__(), client.client_total()")
        trace = window(server, "client.client_launch(2, 1)")
        assert [k["range"] for k in own_kernels(trace)] == [["serving"]] * 2
        server("(capture := wavetap.capture().start()), client.client_launch(3, 1)")
        with pytest.raises(wavetap.LaunchError, match=r"in a wavetap.capture\(\) of its own"):
            wavetap.attach(server.pid, duration=0.1)
        assert server("capture.stop().kernels.num_rows") == "3"


def test_a_python_that_stands_by_can_capture_itself(system):
    with serving(system, after=["--armed"]) as server:
        server("(capture := wavetap.capture().start()), client.client_launch(3, 1)")
        assert server("capture.stop().top_kernels('add')['count'][0]") == "3"


def test_what_cannot_be_attached_to_is_refused(cli, tmp_path):
    with job("cat") as plain:
        done = cli("attach", plain.pid, "--for", 1)
        assert (done.returncode, "wavetap run --standby -- COMMAND" in done.stderr) == (1, True)
        with pytest.raises(wavetap.LaunchError, match="was not prepared"):
            wavetap.attach(plain.pid, duration=1)
    assert "there is no process" in cli("attach", plain.pid).stderr
    assert (
        "give --pmc to `wavetap attach`" in cli("run", "--standby", "--pmc", "SQ_WAVES", "--", "true").stderr
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_is_refused(system, tmp_path_factory):
    program = os.open(
        wavetap._program.PROGRAM, os.O_RDONLY
    )  # That user may be unable to reach its directory.
    with serving(system) as server:
        server("client.client_total()")
        options = {"user": 65533, "pass_fds": [program], "capture_output": True, "text": True, "cwd": "/"}
        done = subprocess.run([f"/proc/self/fd/{program}", "attach", str(server.pid)], **options)
        listed = subprocess.run([f"/proc/self/fd/{program}", "status"], **options)
    os.close(program)
    assert (done.returncode, "only that user, or root, may attach" in done.stderr) == (1, True)
    assert "Nothing of yours" in listed.stdout


@pytest.mark.parametrize("timed", [True, False])
def test_one_command_takes_the_same_window_from_all_ranks(system, tmp_path, timed):
    def rank(number):
        env = os.environ | {"RANK": str(number), "WORLD_SIZE": "2", "MASTER_PORT": "1"}
        return serving(system, env=env, cwd=tmp_path)

    with rank(0) as zero, rank(1) as one:
        zero("client.client_spawn(1, 0)"), one("client.client_spawn(1, 0)")
        words = [
            "attach",
            one.pid,
            "--all-ranks",
            "-o",
            "both",
            "--kernel-trace",
            *["--for", "300ms"] * timed,
        ]
        with job(COMMAND, *words, cwd=tmp_path, stderr=subprocess.PIPE) as attacher:
            if not timed:
                until(lambda: len(list(tmp_path.glob("both.wavetap/*/kernels.arrows"))) == 2)
                attacher.send_signal(signal.SIGINT)
            assert "2 ranks" in attacher.stderr.read()
        zero("client.client_join()"), one("client.client_join()")
    assert attacher.returncode == 0
    trace = whole(wavetap.open(tmp_path / "both.wavetap"), True)
    first, second = rows(trace.processes, "rank")
    assert (first["pid"], second["pid"]) == (zero.pid, one.pid)
    assert len(set(trace.kernels["process"].to_pylist())) == 2
    assert max(first["start"], second["start"]) < min(first["end"], second["end"])
    assert [path.name for path in tmp_path.iterdir()] == ["both.wavetap"]
