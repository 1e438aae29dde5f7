"""Measures what tracing adds to a call and to a launch, in pairs of clock readings."""

import subprocess

from measuring import RUN, SOURCE, WAVETAP, clock_pair, report, run, workshop

ROUNDS = 15
# Its name, the arguments of costs and of wavetap, and the target.
CASES = [
    ("HIP call", ["hip", 2_000_000], [], 1.25),
    ("HIP call, 2 threads", ["hip", 2_000_000, 2], [], 1.25),
    ("HSA call", ["hsa", 2_000_000], ["--hsa-trace"], 1.25),
    ("HSA call, 2 threads", ["hsa", 2_000_000, 2], ["--hsa-trace"], 1.25),
    ("launch, in bursts", ["bursts", 6400], [], 25),
    ("copy, in bursts", ["copies", 6400], [], None),
    ("graph node", ["graph", 6400], [], 25),
    ("launch, 1 ms apart", ["apart", 300], [], 25),
    ("launch, 1 ms apart on 4 threads", ["apart", 300, 4], [], 25),
    ("launch 1 ms apart by its HIP calls", ["apart", 300], ["--hip-runtime-trace"], None),
    # With this alone, packets pass through ROCr's intercept queue, and nothing of them is recorded.
    ("launch in bursts by ROCr's queue", ["bursts", 6400], ["--scratch-memory-trace"], None),
    ("launch 1 ms apart by ROCr's queue", ["apart", 300], ["--scratch-memory-trace"], None),
]


# The same work in a program that stands by.
STANDING_BY = [("HIP call", ["hip", 5_000_000], 2), ("launch, in bursts", ["bursts", 6400], None)]


def standing_by():
    subprocess.check_call(
        ["c++", "-O2", "-shared", "-fPIC", SOURCE.with_name("intercept_only.cpp"), "-o", "only.so"]
    )
    for name, work, target in STANDING_BY:
        befores = [[], [WAVETAP, "run", "--standby", "--"], ["env", "HSA_TOOLS_LIB=./only.so"]]
        rounds = [[run(*before, "./costs", *work)["median"] for before in befores] for _ in range(ROUNDS)]
        report(
            f"Standing by adds to a {name}", [ours - plain for plain, ours, _ in rounds], "ns", at_most=target
        )
        if not target:
            report("  and ROCr's queue alone", [queue - plain for plain, _, queue in rounds], "ns")


def main():
    report("A clock pair", [clock_pair() for _ in range(ROUNDS)], "ns")
    for name, work, options, target in CASES:
        added = []
        for _ in range(ROUNDS):
            plain, traced = (
                run(*before, "./costs", *work)["median"] for before in ([], [*RUN, *options, "--"])
            )
            added.append((traced - plain) / clock_pair())
        report(f"Added to a {name}", added, "clock pairs", at_most=target)
    standing_by()


if __name__ == "__main__":
    with workshop():
        main()
