"""A small training run as torch.profiler writes it on ROCm, in which every time and size is known."""

import json

BASE = 1_751_410_836_000_000_000
ORIGIN = 2_241_346_140_490_057  # A float of microseconds cannot hold times such as these.
MAIN, AUTOGRAD = 10, 11
STEP = 10_000_000
BF16 = "c10::BFloat16"


def microseconds(ns):
    return f"<{ns // 1000}.{ns % 1000:03}>"  # `text` takes the quotes and brackets off.


def at(offset):
    """The trace's time for some microseconds into the first step."""
    return BASE + ORIGIN + offset * 1000


class Run:
    """Times are given in microseconds from the start of the step."""

    def __init__(self, steps=3, gemm="Cijk_gemm", gemm_time=100, rank=0, vendor="hip"):
        self.events, self.correlation, self.rank, self.vendor, self.origin = [], 100, rank, vendor, ORIGIN
        self.work("kernel", "left_over", 5, 20, correlation=99)
        self.span("python_function", "train.py(5): main", 0, steps * STEP // 1000)
        for step in range(steps):
            self.origin = ORIGIN + step * STEP
            self.span("user_annotation", f"ProfilerStep#{step}", 1, 9000)
            self.forward(step, gemm, gemm_time)
            self.backward(step)
            self.log()

    def span(self, category, name, start, duration, tid=MAIN, pid=MAIN, **arguments):
        times = {"ts": microseconds(self.origin + start * 1000), "dur": microseconds(duration * 1000)}
        event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid}
        self.events.append(event | times | {"args": arguments})

    def operator(self, name, start, duration, tid=MAIN, shapes=None, **arguments):
        if shapes:
            arguments |= {"Input Dims": shapes, "Input type": [BF16 if s else "Scalar" for s in shapes]}
        self.span("cpu_op", name, start, duration, tid, **arguments)

    def call(self, name, start, duration=5, tid=MAIN):
        self.correlation += 1
        self.span("cuda_runtime", self.vendor + name, start, duration, tid, correlation=self.correlation)

    def work(self, category, name, start, duration, **arguments):
        arguments = {"device": 2, "stream": 0, "correlation": self.correlation} | arguments
        self.span(category, name, start, duration, tid=0, pid=2, **arguments)

    def arrow(self, phase, step, time, tid):
        event = {"ph": phase, "cat": "fwdbwd", "name": "fwdbwd", "id": step + 1, "pid": MAIN, "tid": tid}
        self.events.append(event | {"ts": microseconds(self.origin + time * 1000)})

    def forward(self, step, gemm, gemm_time):
        self.span("python_function", "model.py(30): forward", 10, 200)
        self.span("user_annotation", "forward", 11, 190)
        self.span("python_function", "torch/nn/modules/linear.py(124): forward", 12, 150)
        self.operator("aten::linear", 20, 100, **{"Sequence number": step})
        shapes = [[512], [64, 256], [256, 512], [], []]
        self.operator("aten::addmm", 30, 80, shapes=shapes, **{"Sequence number": step})
        self.arrow("s", step, 30, MAIN)
        self.call("LaunchKernel", 40)
        self.work("kernel", gemm, 50, gemm_time, grid=[8, 1, 1], block=[256, 1, 1])

    def backward(self, step):
        numbered = {"Sequence number": step, "Fwd thread id": 1}
        self.span("python_function", "train.py(10): step", 1000, 2000)
        self.span("user_annotation", "backward", 1001, 1900)
        self.operator("autograd::engine::evaluate_function: AddmmBackward0", 1100, 400, AUTOGRAD, **numbered)
        self.operator("AddmmBackward0", 1110, 200, AUTOGRAD, **numbered)
        self.arrow("f", step, 1110, AUTOGRAD)
        self.operator("aten::mm", 1120, 100, AUTOGRAD, shapes=[[64, 512], [512, 256]])
        self.call("MemsetAsync", 1125, tid=AUTOGRAD)
        self.work("gpu_memset", "Memset (Device)", 1135, 5)
        self.call("LaunchKernel", 1130, tid=AUTOGRAD)
        self.work("kernel", "Cijk_gradient", 1140, 200)
        sizes = {"In msg nelems": 1000, "Out msg nelems": 1000, "Group size": 2, "dtype": "Float"}
        names = {"Collective name": "allreduce", "Process Group Name": "0"}
        self.operator("record_param_comms", 1600, 50, AUTOGRAD, **sizes, **names)
        self.call("LaunchKernel", 1610, tid=AUTOGRAD)
        self.work("kernel", "ncclDevKernel_Generic", 1620, 300)

    def log(self):
        self.span("python_function", "train.py(20): log", 4000, 4000)
        for start in range(4010, 8000, 1000):
            self.operator("aten::item", start, 60)
            self.operator("aten::_local_scalar_dense", start + 1, 58)
            self.call("MemcpyWithStream" if self.vendor == "hip" else "MemcpyAsync", start + 2, 30)
            self.work("gpu_memcpy", "Memcpy DtoH (Device -> Host)", start + 10, 2, bytes=4)
            if self.vendor == "cuda":
                self.call("StreamSynchronize", start + 40)

    def text(self, **layout):
        amd = {
            "name": "AMD Instinct MI300X",
            "computeMajor": 9,
            "computeMinor": 4,
            "numSms": 304,
            "warpSize": 64,
        }
        other = {"name": "NVIDIA H100", "computeMajor": 9, "computeMinor": 0, "numSms": 132, "warpSize": 32}
        document = {
            "schemaVersion": 1,
            "deviceProperties": [{"id": 0} | (amd if self.vendor == "hip" else other)],
            "distributedInfo": {"backend": "nccl", "rank": self.rank, "world_size": 2},
            "traceEvents": self.events,
            "baseTimeNanoseconds": BASE,
        }
        return json.dumps(document, **layout).replace('"<', "").replace('>"', "")

    def save(self, path):
        path.write_text(self.text())
        return path
