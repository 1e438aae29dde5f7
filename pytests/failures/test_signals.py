"""Signals, the terminal and job control are as they would be without wavetap."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from signal import SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGRTMAX, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1

import pytest
import wavetap
from harness.building import PROGRAMS, STRICT
from harness.live import job

# wavetap passes signals on in order, and Linux delivers the lowest first. So when this one has been
# through both, nothing else is on its way.
LAST = SIGRTMAX - 1


@pytest.fixture
def words(command, builder, tmp_path):
    """The command line that profiles programs/listener.c."""
    listener = builder.make("listener", "cc", *STRICT, PROGRAMS / "listener.c")
    return [str(word) for word in (command, "run", "--no-summary", "-o", tmp_path / "t", listener, LAST)]


@contextlib.contextmanager
def listening(words, *listened):
    with job(*words, *(f"{s}" for s in listened)) as run:
        run.program = int(run.stdout.readline().split()[1])
        yield run
    assert run.returncode == 7


def expect_once(run, number):
    assert run.stdout.readline() == f"signal {number}\n"
    os.kill(run.pid, LAST)
    assert run.stdout.readline() == f"signal {LAST}\n"


def children(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


def stop_signal(pid):
    _, status = os.waitpid(pid, os.WUNTRACED)
    assert os.WIFSTOPPED(status)
    return os.WSTOPSIG(status)


def test_a_signal_reaches_the_command_once_however_it_is_sent(words):
    numbers = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, signal.SIGALRM, signal.SIGABRT, signal.SIGRTMIN + 3]
    with listening(words, *numbers) as run:
        for number in numbers:
            for send in (os.kill, os.killpg):
                send(run.pid, number)
                expect_once(run, number)


def test_a_scheduler_that_signals_each_process(words):
    with listening(words, SIGTERM) as run:
        for pid in [*children(run.pid), run.pid]:
            os.kill(pid, SIGTERM)
        expect_once(run, SIGTERM)


def test_only_wavetap_itself_goes_by_its_name(words):
    with listening(words) as run:
        os.kill(run.pid, LAST)
        run.stdout.readline()
        (witness,) = {pid for pid in children(run.pid) if os.getpgid(pid) == run.pid} - {run.program}
        assert Path(f"/proc/{witness}/comm").read_text() == "signal-witness\n"
        assert Path(f"/proc/{witness}/cmdline").read_text().rstrip("\0") == "signal-witness"
    assert not Path(f"/proc/{witness}").exists()


def test_a_command_that_makes_itself_a_group_leader_still_gets_the_groups_signals(words):
    with listening(words, SIGTERM, "leave") as run:
        os.killpg(run.pid, SIGTERM)
        expect_once(run, SIGTERM)


@pytest.mark.parametrize("send", [os.killpg, os.kill])
def test_wavetap_stops_and_continues_with_the_command(words, send):
    with listening(words, SIGCONT) as run:
        for _ in range(2):
            send(run.pid, SIGTSTP)
            assert stop_signal(run.pid) == SIGTSTP
            assert ") T " in Path(f"/proc/{run.program}/stat").read_text()
            send(run.pid, SIGCONT)
            expect_once(run, SIGCONT)


def test_a_command_that_ends_as_it_is_continued_leaves_no_stopped_job(words):
    def last_change(n):
        with listening([*words[:4], f"{words[4]}{n}", *words[5:]]) as run:
            os.killpg(run.pid, SIGTSTP)
            assert stop_signal(run.pid) == SIGTSTP
            run.stdin.close()
            os.killpg(run.pid, SIGCONT)
            change = os.waitid(os.P_PID, run.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
            os.killpg(run.pid, SIGCONT)
            return change.si_code

    with ThreadPoolExecutor(12) as pool:  # The signals race only on a busy machine.
        assert set(pool.map(last_change, range(150))) == {os.CLD_EXITED}


def test_a_command_that_suspends_itself_and_is_continued_alone(words):
    with listening(words, SIGCONT) as run:
        run.stdin.write("suspend\n")
        assert stop_signal(run.pid) == SIGTSTP
        os.kill(run.program, SIGCONT)
        expect_once(run, SIGCONT)


def test_a_command_that_catches_sigtstp_decides_when_the_job_stops(words):
    with listening(words, SIGTSTP) as run:
        os.killpg(run.pid, SIGTSTP)
        expect_once(run, SIGTSTP)
        run.stdin.write("stop\n")
        assert stop_signal(run.pid) in (SIGTSTP, SIGSTOP)
        os.killpg(run.pid, SIGCONT)


def test_blocked_signals_are_inherited(cli):
    def block():
        signal.pthread_sigmask(signal.SIG_BLOCK, [SIGTERM, SIGUSR1, signal.SIGCHLD])

    show = ["grep", "SigBlk", "/proc/self/status"]
    assert cli("run", *show, preexec_fn=block).stdout == subprocess.check_output(
        show, preexec_fn=block, text=True
    )


def test_a_closed_stderr_pipe_does_not_change_the_status(command, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([command, "run", "sh", "-c", "exit 7"], stderr=writer, cwd=tmp_path).returncode == 7
    os.close(writer)


class Terminal:
    """An interactive bash on a pseudo-terminal."""

    def __init__(self):
        self.fd, theirs = pty.openpty()
        settings = termios.tcgetattr(theirs)
        settings[3] = settings[3] & ~termios.ECHO | termios.NOFLSH
        termios.tcsetattr(theirs, termios.TCSANOW, settings)
        words = ["setsid", "--ctty", "env", "--default-signal", "bash", "--norc", "--noediting", "-i"]
        env = os.environ | {"PS1": "prompt>", "HISTFILE": "", "LC_ALL": "C"}
        self.shell = subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs, env=env)
        os.close(theirs)
        self.unread = ""
        self.until("prompt>")

    def type(self, keys, answer):
        os.write(self.fd, keys.encode())
        return self.until(answer)

    def until(self, pattern):
        """Return what was printed, up to the end of the first match."""
        while not (found := re.search(pattern, self.unread)):
            self.unread += os.read(self.fd, 4096).decode().replace("\r", "")
        text, self.unread = self.unread[: found.end()], self.unread[found.end() :]
        return text


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    os.close(terminal.fd)  # Hangs up.
    terminal.shell.wait()


def test_the_keyboard_and_job_control_in_a_shell(terminal, words):
    assert terminal.type(f"{' '.join(words)} {SIGINT} {SIGQUIT}\n", "ready .*\n").endswith(" 1\n")
    leader = os.tcgetpgrp(terminal.fd)

    def expect_once(number):
        assert terminal.until("\n") == f"signal {number}\n"
        os.kill(leader, LAST)
        assert terminal.until("\n") == f"signal {LAST}\n"

    assert terminal.type("hello\n", "\n") == "read hello\n"
    for key, number in (("\x03", SIGINT), ("\x1c", SIGQUIT)):
        os.kill(leader, number)
        expect_once(number)
        terminal.type(key, "")
        expect_once(number)
    assert "Stopped" in terminal.type("\x1a", "prompt>")
    terminal.type("fg\n", "listener.*\n")
    assert terminal.type("again\n", "\n") == "read again\n"
    terminal.type("\x04", "prompt>")
    assert terminal.type("echo $?\n", "\n") == "7\n"


def test_a_background_job_that_reads_the_terminal_is_stopped(terminal, words):
    assert terminal.type(f"{' '.join(words[:5])} head -n1 & wait $!; echo got $?\n", "got .*\n").endswith(
        f"got {128 + signal.SIGTTIN}\n"
    )
    terminal.type("fg\n", "prompt>.*head.*\n")
    assert terminal.type("hello\n", "\n") == "hello\n"
    terminal.until("prompt>")


def test_ctrl_c_ends_a_loop_and_the_trace_is_whole(terminal, words, tmp_path):
    terminal.type(f"bash -c 'for i in 1 2; do {' '.join(words)}; echo went on; done'\n", "ready .*\n")
    assert "went on" not in terminal.type("\x03", "prompt>")
    assert terminal.type("echo $?\n", "\n") == f"{128 + SIGINT}\n"
    trace = wavetap.open(tmp_path / "t.wavetap")
    assert (trace.complete, trace.returncode) == (True, -SIGINT)
