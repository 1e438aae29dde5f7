"""Measures what must not grow with a program's size: python pytests/benchmarks/sizes.py [calls | graphs]."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

QUERY_MIB = 512  # Of private address space, which includes each thread's whole stack.


def output(*words, **options):
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True, **options).stdout


def record_calls(command, program, path, calls):
    peak, end = map(int, output(command, "run", "--vgpu=gfx90a", "-o", path, program, "calls", calls).split())
    delay = time.clock_gettime_ns(time.CLOCK_BOOTTIME) - end
    size = sum(file.stat().st_size for file in path.glob("*/*"))
    return SimpleNamespace(exit_ms=delay / 1e6, peak_mib=peak / 2**10, file_mib=size / 2**20)


def find_needle(command, path, calls):
    """Whether one kernel is found, and every call is counted, with no more than QUERY_MIB of memory."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (QUERY_MIB << 20, QUERY_MIB << 20))

    words = [command, "show", path, "--kernels", "--calls", "--match", "^(needle|hipGetDevice)$"]
    shown = output(*words, preexec_fn=cap, env=os.environ | {"GOMAXPROCS": "2"})
    lines = [line.split() for line in shown.splitlines()]
    counts = {line[-1]: line[0] for line in lines if line}
    return (counts["needle"], counts["hipGetDevice"]) == ("1", str(calls))


def main(what):
    sys.path.append(str(Path(__file__).parents[1]))
    from conftest import Builder, release

    command = Path(sys.executable).parent / "wavetap"
    with tempfile.TemporaryDirectory() as directory:
        program, path = (
            release("system", Builder(Path(directory))).program("demanding"),
            Path(directory, "t.wavetap"),
        )
        for calls in (10**6, 10**7, 10**8) if what == "calls" else ():
            run, start = record_calls(command, program, path, calls), time.monotonic()
            print(
                calls,
                run,
                "found:",
                find_needle(command, path, calls),
                f"in {time.monotonic() - start:.2f} s",
            )
            shutil.rmtree(path)
        for nodes in (256, 2000, 8192) if what == "graphs" else ():
            graph = [program, "graph", nodes, 15]
            run = [command, "run", "--vgpu=gfx90a", "--overwrite", "-o", path]
            plain, traced = (
                min(int(output(*how, *graph)) for _ in range(3)) for how in ([command, "vgpu"], run)
            )
            print(f"{nodes} nodes: {plain} ns each unprofiled, {traced} traced")


if __name__ == "__main__":
    main(sys.argv[-1])
