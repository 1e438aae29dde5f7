"""operators.py PYTHON: what --pytorch-trace costs for each operator, beside torch.profiler with shapes.

PYTHON has torch, and the version of this one. One process runs the same steps plainly, under
torch.profiler and in a capture. The figures are the CPU time of the thread that runs the steps.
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


def measure():
    import torch
    import wavetap

    torch.set_num_threads(1)
    for work in workloads(torch):
        work()
        costs = {"torch.profiler": [], "wavetap": [], "wavetap with lines": []}
        for _ in range(ROUNDS):
            plain = min(timed(work), timed(work))
            with torch.profiler.profile(record_shapes=True):
                times = [timed(work)]
            for lines in (False, True):
                with wavetap.capture(lines=lines) as capture:
                    times.append(timed(work))
            for cost, spent in zip(costs.values(), times, strict=True):
                cost.append((spent - plain) / capture.trace.operators.num_rows)
        peer = statistics.median(costs["torch.profiler"])
        for name, cost in costs.items():
            report(f"{work.__name__}: {name}", cost, "ns an operator")
            if name != "torch.profiler":
                report("  of torch.profiler's", [one / peer for one in cost], "times", at_most=0.5)


if len(sys.argv) > 1:
    environment = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib"), "PYTHONWARNINGS": "ignore"}
    os.execve(sys.argv[1], [sys.argv[1], __file__], environment)
measure()
