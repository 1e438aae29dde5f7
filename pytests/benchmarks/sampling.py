"""Measures what sampling at 250 Hz takes from a running thread, and how much CPU the collector uses."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS, SECONDS = 5, 1
WAVETAP = Path(sys.executable).parent / "wavetap"
RUN = [WAVETAP, "run", "--no-summary", "--overwrite", "-o", "out"]
CASES = [(4, 0), (100, 0), (480, 0), (4, 64)]  # Frames of 1 KiB, and waiting threads.


def measure(options, case, directory):
    first, *_, last = sorted(os.sched_getaffinity(0))
    program = ["taskset", "-c", last, "./interrupted", SECONDS, *case]
    command = [str(word) for word in ("taskset", "-c", first, *RUN, *options, "--", *program)]
    printed = subprocess.check_output(command, cwd=directory, stderr=subprocess.DEVNULL)
    return [100 * float(word) for word in printed.split()]


def spread(values):
    return f"{statistics.median(values):5.2f}% ({min(values):.2f} to {max(values):.2f})"


def main():
    with tempfile.TemporaryDirectory() as directory:
        source = Path(__file__).resolve().parents[1] / "programs/interrupted.c"
        subprocess.check_call(["cc", "-O2", "-g", "-pthread", source, "-o", "interrupted"], cwd=directory)
        for case in CASES:
            thread, collector = [], []
            for _ in range(ROUNDS):
                plain, sampled = (measure(options, case, directory) for options in ([], ["--sample=250"]))
                thread.append(sampled[0] - plain[0])
                collector.append(sampled[1] - plain[1])
            name = f"{case[0]:3} KiB, {case[1]:2} waiting"
            print(f"{name}: thread {spread(thread)}, collector {spread(collector)}")


if __name__ == "__main__":
    main()
