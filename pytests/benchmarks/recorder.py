"""Measures the memory and the disk that a flight recorder takes as it goes over 100 million calls."""

import contextlib
import re
import subprocess
import time
from pathlib import Path

import wavetap
from measuring import RUN, report, workshop

CALLS = 100_000_000


def main():
    for keep in ("64MiB", "1s"):
        words = [*RUN, "--no-summary", "--keep-last", keep, "--", "./costs", "hip", str(CALLS)]
        memory, disk = [], []
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as run:
            while run.poll() is None:
                with contextlib.suppress(OSError, TypeError):  # A segment, or the process, has just gone.
                    disk.append(sum(file.stat().st_size for file in Path("out.wavetap").rglob("*.arrows")))
                    memory.append(
                        int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{run.pid}/status").read_text())[1])
                    )
                time.sleep(0.02)
        trace = wavetap.open("out.wavetap")
        assert trace.api["correlation_id"][-1].as_py() > CALLS
        assert not trace.losses
        report(f"{keep}: peak memory after a quarter of the run", [memory[len(memory) // 4] / 1024], "MiB")
        report(f"{keep}: peak memory at its end", [memory[-1] / 1024], "MiB")
        report(f"{keep}: most on disk", [max(disk) / 2**20], "MiB")
        report(f"{keep}: calls kept", [trace.api.num_rows / 1e6], "million")


if __name__ == "__main__":
    with workshop():
        main()
