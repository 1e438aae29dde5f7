"""What the benchmarks of tracing share. They run on the GPU that is there: `make bench` gives them one."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WAVETAP = Path(sys.executable).parent / "wavetap"
RUN = [WAVETAP, "run", "--overwrite", "-o", "out"]
SOURCE = Path(__file__).resolve().parents[1] / "programs/costs.hip"


@contextlib.contextmanager
def workshop():
    """Work in a temporary directory that has ./costs."""
    target = [] if Path("/dev/kfd").exists() else ["--offload-arch=gfx90a"]
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        flags = ["-O2", "-std=c++17", *target, "-lhsa-runtime64", "-pthread"]
        subprocess.check_call(["hipcc", SOURCE, *flags, "-o", "costs"])
        yield


def run(*command):
    """The figures that a command prints as NAME VALUE, and when it began and ended."""
    began = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    ended = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    if done.returncode:
        sys.exit(done.stderr)
    words = done.stdout.split()
    return dict(zip(words[::2], map(float, words[1::2]), strict=True), began=began, ended=ended)


def clock_pair():
    return run("./costs", "clocks", 1_000_000)["median"]


def report(what, values, unit, *, at_most=None, at_least=None):
    """Print the median of some rounds, and whether it meets its target."""
    median, verdict = statistics.median(values), ""
    if at_most is not None:
        verdict = f"at most {at_most}: {'met' if median <= at_most else 'MISSED'}"
    elif at_least is not None:
        verdict = f"at least {at_least}: {'met' if median >= at_least else 'MISSED'}"
    spread = f"({min(values):.3g} to {max(values):.3g})" if len(values) > 1 else ""
    print(f"{what:52} {median:8.3g} {unit:14} {spread:20} {verdict}", flush=True)
