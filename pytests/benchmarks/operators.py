"""operators.py PYTHON: what --pytorch-trace costs for each operator, beside torch.profiler with shapes.

PYTHON has torch, and the version of this one. One process runs the same steps plainly, under
torch.profiler and in a capture. The figures are the CPU time of the thread that runs the steps, while
they run. A capture that is paused shows what torch's own hook costs. The last figures are the time
that passes until the block has ended, when each profiler has its result.
"""

import os
import statistics
import sys
import sysconfig
import time

from measuring import report

ROUNDS = 15


def workloads(torch):
    x, nn = torch.ones(4, 8), torch.nn
    layers = [nn.TransformerEncoderLayer(8, 2, 8, dropout=0) for _ in range(2)]
    model = nn.Sequential(*layers)

    def views():
        for _ in range(5000):
            x.t()

    def training():
        for _ in range(20):
            model(x).sum().backward()

    return [views, training]


def timed(work):
    began = time.thread_time_ns()
    work()
    return time.thread_time_ns() - began


def profiled(profiler, work):
    """Return the CPU time of the work under a profiler, and the time that the whole block takes."""
    began = time.perf_counter_ns()
    with profiler:
        spent = timed(work)
    return spent, time.perf_counter_ns() - began


def measure():
    import torch
    import wavetap

    torch.set_num_threads(1)
    profilers = {
        "torch.profiler": lambda: torch.profiler.profile(record_shapes=True),
        "wavetap": lambda: wavetap.capture(lines=False),
        "wavetap with lines": wavetap.capture,
        "torch's hook alone": lambda: wavetap.capture(lines=False, selected_regions=True),
    }
    for work in workloads(torch):
        with wavetap.capture() as capture:
            work()
        operators, costs = capture.trace.operators.num_rows, {name: [] for name in profilers}
        for _ in range(ROUNDS):
            plain = min(timed(work), timed(work))
            for name, profiler in profilers.items():
                costs[name].append([(spent - plain) / operators for spent in profiled(profiler(), work)])
        for column, span in enumerate(["in the steps", "to the block's end"]):
            peer = statistics.median(cost[column] for cost in costs["torch.profiler"])
            for name, rounds in costs.items():
                report(
                    f"{work.__name__}, {span}: {name}", [cost[column] for cost in rounds], "ns an operator"
                )
                if name.startswith("wavetap"):
                    report("  of torch.profiler's", [c[column] / peer for c in rounds], "times", at_most=0.5)


if len(sys.argv) > 1:
    environment = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib"), "PYTHONWARNINGS": "ignore"}
    os.execve(sys.argv[1], [sys.argv[1], __file__], environment)
measure()
