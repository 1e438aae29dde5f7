"""Measures a timeline: `PYTHONPATH=pytests python pytests/benchmarks/timeline.py [EVENTS]`.

The events are random, in rocprofv3's CSV: half are kernels on 4 queues, and half calls on 4 threads.
Times are of the CPU, so that other work on the machine matters little.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import wavetap
from harness import browser

TRACKS = 4


def write_events(folder, count):
    chance = np.random.default_rng(0)
    rows = np.arange(count // 2)

    def write(file, name, **columns):
        lengths, gaps = chance.lognormal(9, 1, (2, len(rows))).astype(np.int64)
        ends = 10**15 + np.cumsum((lengths + gaps).reshape(-1, TRACKS), axis=0).ravel()
        columns[name] = pa.array([f"{name}_{i}" for i in range(200)]).take(
            chance.integers(200, size=len(rows))
        )
        columns |= {"Thread_Id": rows % TRACKS + 1, "Correlation_Id": rows + 1}
        columns |= {"Start_Timestamp": ends - lengths, "End_Timestamp": ends}
        pyarrow.csv.write_csv(pa.table(columns), folder / file)

    same = np.ones_like(rows)
    write(
        "1_kernel_trace.csv", "Kernel_Name", Agent_Id=same, Queue_Id=rows % TRACKS + 1, Dispatch_Id=rows + 1
    )
    write("1_hip_api_trace.csv", "Function", Domain=pa.repeat("HIP_RUNTIME_API", len(rows)), Process_Id=same)


def measure(trace, path):
    began = time.process_time()
    trace.plot.timeline().save(path)
    print(f"written in {time.process_time() - began:.1f} s, {path.stat().st_size / 1e6:.1f} MB")
    with browser.chromium() as chromium:
        session = chromium.new_browser_cdp_session()

        def used():
            return sum(p["cpuTime"] for p in session.send("SystemInfo.getProcessInfo")["processInfo"])

        began = used()
        timeline = browser.Page(chromium, path).figure("timeline")
        print(f"opened in {used() - began:.1f} s")
        _, end = timeline.window()
        for share in (0.9, 1e-2, 1e-4):
            costs = []
            for step in range(1, 12):
                began, left = used(), end * (1 - share) * step / 12
                timeline.show(left, left + end * share)
                costs.append(used() - began)
            boxes = len(timeline.rows("boxes"))
            print(f"{share:.2%} of it redrawn in {statistics.median(costs) * 1000:.0f} ms, as {boxes} boxes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        folder = Path(directory)
        write_events(folder, int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
        measure(wavetap.open(folder), folder / "timeline.html")
