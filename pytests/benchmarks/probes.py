"""Compares the cost of a probed call with that under `uftrace record -P`, both keeping every call."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS, SMALL, LARGE = 11, 1, 32
WAVETAP = Path(sys.executable).parent / "wavetap"
COMMANDS = {
    "unprofiled": ["./fib"],
    "wavetap": [WAVETAP, "run", "--no-summary", "-d", "out", "--", "./fib.inst"],
    "uftrace": ["uftrace", "record", "--no-libcall", "--no-event", "-P", "fib", "-d", "out", "./fib"],
}


def measure(command, n, directory):
    """The nanoseconds until the tool has stored its trace and exited, and the calls made."""
    shutil.rmtree(Path(directory, "out"), ignore_errors=True)
    start = time.perf_counter_ns()
    printed = subprocess.check_output([*command, str(n)], cwd=directory)
    return time.perf_counter_ns() - start, int(printed.split()[1])


def main():
    costs = {name: [] for name in COMMANDS}
    with tempfile.TemporaryDirectory() as directory:
        source = Path(__file__).resolve().parents[1] / "programs/fib.c"
        subprocess.check_output(["cc", "-O1", source, "-o", "fib"], cwd=directory)
        subprocess.check_output(
            [WAVETAP, "instrument", "-R", "^fib$", "-o", "fib.inst", "--", "./fib"], cwd=directory
        )
        for _ in range(ROUNDS):
            for name, command in COMMANDS.items():
                (fixed, _), (total, calls) = (measure(command, n, directory) for n in (SMALL, LARGE))
                costs[name].append((total - fixed) / calls)
    for name, values in costs.items():
        print(
            f"{name:10} {statistics.median(values):6.1f} ns a call ({min(values):.1f} to {max(values):.1f})"
        )
    print(
        f"wavetap / uftrace: {statistics.median(costs['wavetap']) / statistics.median(costs['uftrace']):.2f}"
    )


if __name__ == "__main__":
    main()
