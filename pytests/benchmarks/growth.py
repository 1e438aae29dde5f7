"""Measures the collector, start and exit, the files and reading them, at one size and at ten times that."""

import importlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import wavetap
from measuring import RUN, WAVETAP, report, run, workshop

ROUNDS = 5
CALLS, DISPATCHES = (10**7, 10**8), (10**5, 10**6)
# wavetap is the shell's parent.
THEN_ITS_USAGE = """
./costs "$@"
awk '{ printf "cpu %f user %f\\n", ($14 + $15) / 100, $14 / 100 }' /proc/$PPID/stat
awk '/VmHWM/ { printf "memory %f\\n", $2 * 1024 / 1e6 }' /proc/$PPID/status
"""


def size(*paths):
    return sum(path.stat().st_size for path in paths)


def export(kind):
    subprocess.run(
        [WAVETAP, "export", "out.wavetap", "-f", kind, "-d", kind], check=True, capture_output=True
    )


def report_files(table, rows, limit):
    stored = size(*Path("out.wavetap").glob(f"*/{table}.arrows")) / rows
    report("  on disk", [stored], "bytes each", at_most=limit)
    export("parquet")
    exported = size(*Path("parquet").rglob(f"*{table}.parquet")) / rows
    report("  as Parquet", [exported], "bytes each", at_most=limit / 4)
    shutil.rmtree("parquet")


def report_runs(work, rounds):
    """Return what the traced runs printed, and leave the last one's trace."""
    starts, exits, runs = [], [], []
    for _ in range(rounds):
        shutil.rmtree("out.wavetap", ignore_errors=True)
        os.sync()
        for _ in range(2):  # The first start after a large file is freed is slow.
            plain = run("sh", "-c", THEN_ITS_USAGE, "sh", "hip", 1)
        runs.append(traced := run(*RUN, "--", "sh", "-c", THEN_ITS_USAGE, "sh", *work))
        starts.append((traced["ready"] - traced["began"] - plain["ready"] + plain["began"]) / 1e6)
        exits.append((traced["ended"] - traced["leaving"] - plain["ended"] + plain["leaving"]) / 1e6)
    report("  added to the start", starts, "ms", at_most=50)
    report("  added to the exit", exits, "ms", at_most=200)
    report("  collector's peak memory", [used["memory"] for used in runs], "MB", at_most=200)
    return runs


def report_speed(runs, calls):
    """Only calls come fast enough to keep the collector busy. BenchmarkRecords measures dispatches."""
    report("  collector's speed", [calls / used["cpu"] / 1e6 for used in runs], "M/CPU second", at_least=10)
    report("    without the kernel's time", [calls / used["user"] / 1e6 for used in runs], "M/CPU second")


def report_reading(target):
    export("json")
    times = [(timed("wavetap"), timed("json")) for _ in range(3)]
    report("  open, and sum by kernel", [ours * 1e3 for ours, _ in times], "ms")
    report("  against json.load", [theirs / ours for ours, theirs in times], "times as fast", at_least=target)
    shutil.rmtree("json")


def timed(reader):
    """In a process of its own, so that nothing is at hand from an earlier time."""
    return run(sys.executable, __file__, reader)["seconds"]


def read(reader):
    importlib.import_module("pyarrow")  # Like json's import, that is not the reading.
    start = time.perf_counter()
    if reader == "json":
        with next(Path("json").rglob("*.json")).open() as file:
            json.load(file)
    else:
        wavetap.open("out.wavetap").top_kernels()
    print("seconds", time.perf_counter() - start)


def main():
    print("1 call")
    report_runs(["hip", 1], 3 * ROUNDS)
    for count in CALLS:
        print(f"{count:,} calls")
        report_speed(report_runs(["hip", count], ROUNDS), count)
        report_files("api", count, 64)
    for count in DISPATCHES:
        print(f"{count:,} dispatches")
        report_runs(["graph", count], 3)
        report_files("kernels", count, 128)
        report_reading(100 if count >= 10**6 else None)


if __name__ == "__main__":
    if sys.argv[1:]:
        read(sys.argv[1])
    else:
        with workshop():
            main()
