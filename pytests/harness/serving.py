"""A program that goes on running, and does what a test tells it to."""

import contextlib
import sys

from harness.building import PROGRAMS
from harness.live import job, tell
from harness.needs import COMMAND

STANDBY = ["run", "--vgpu", "gfx90a", "--standby", "--"]


def server_words(rocm):
    linked = [rocm.builder.hip("client"), *rocm.link, *rocm.builder.roctx()]
    client = rocm.builder.make(f"libclient-{rocm.name}.so", "c++", "-shared", *linked)
    return [sys.executable, PROGRAMS / "server.py", client]


class Server:
    """programs/server.py. `pid` is its own, and `run` is wavetap's process."""

    def __init__(self, run):
        self.run, self.pid = run, int(run.stdout.readline())

    def send(self, line):
        tell(self.run, line + "\n")

    def __call__(self, line):
        self.send(line)
        return self.run.stdout.readline().strip()


@contextlib.contextmanager
def serving(rocm, before=STANDBY, after=(), status=0, **options):
    """Start the server under `wavetap BEFORE`, and check how it ends."""
    with job(COMMAND, *before, *server_words(rocm), *after, **options) as run:
        yield Server(run)
    assert run.returncode == status
