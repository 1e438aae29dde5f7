"""Measures what being armed, and a capture, add to a HIP call and to a launch, on the virtual GPU.

With WAVETAP_TEST_ROCM63 set, it does so on that release too.
"""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import wavetap

ROUNDS = 5
WAVETAP = Path(sys.executable).parent / "wavetap"
STATES = {"unarmed": None, "armed and idle": None, "capturing": {"lines": False}, "with lines": {}}


def block(manager):
    statement = f"with {manager}('step'): pass"
    return (
        min(timeit.repeat(statement, timer=time.perf_counter_ns, number=1000, repeat=20, globals=globals()))
        / 1000
    )


def measure(state, path):
    if state != "unarmed":
        wavetap.arm()
    library, costs = ctypes.CDLL(path), {}
    with contextlib.nullcontext() if STATES[state] is None else wavetap.capture(**STATES[state]):
        for name in ("clock_pair", "call", "launch"):
            loop = library[name]
            loop.restype = ctypes.c_double
            costs[name] = loop()
        costs |= {"range": block("wavetap.range"), "nullcontext": block("contextlib.nullcontext")}
    if state == "armed and idle":
        empty = timeit.repeat(lambda: wavetap.capture().start().stop(), timer=time.perf_counter_ns, number=1)
        costs["empty capture"] = min(empty)
    return costs


def compare(library):
    results = {state: [] for state in STATES}
    for _ in range(ROUNDS):
        for state, runs in results.items():
            command = [WAVETAP, "vgpu", "--", sys.executable, "-Wignore", __file__, state, library]
            runs.append(json.loads(subprocess.check_output(command)))
    for state, runs in results.items():
        print(f"  {state:15}", *(f"{name} {min(run[name] for run in runs):.1f} ns " for name in runs[0]))


def main():
    releases = {"the system's ROCm": []}
    if prefix := os.environ.get("WAVETAP_TEST_ROCM63"):
        releases["ROCm 6.3"] = [f"-L{prefix}/lib", f"-Wl,--disable-new-dtags,-rpath,{prefix}/lib"]
    with tempfile.TemporaryDirectory() as directory:
        source, loops, library = Path(__file__).with_suffix(".hip"), f"{directory}/a.o", f"{directory}/a.so"
        subprocess.run(
            ["hipcc", "-c", "-O2", "-fPIC", "--offload-arch=gfx90a", source, "-o", loops], check=True
        )
        for name, flags in releases.items():
            subprocess.run(["c++", "-shared", loops, "-lamdhip64", *flags, "-o", library], check=True)
            print(name)
            compare(library)


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:]))) if sys.argv[1:] else main()
