"""The HIP graph scenario of rocprofiler-sdk, with its invariants T1 to T16 as far as tables can show them."""

import collections
import itertools

import pytest
from harness.tables import by, counts, only, own_kernels, rows

GPUS, STREAMS, KERNELS = 3, 4, 12
GRAPHS = GPUS * STREAMS


@pytest.fixture(scope="module", params=[None, "sys"], ids=["default", "sys"])
def trace(request, gpu):
    # HIP 5.2 hangs, on any GPU, when kernels of two queues call printf.
    command = ["graph", STREAMS, KERNELS, int(gpu.major > 5)]
    small = {"buffer_size": 8192, "buffer_watermark": 7936}
    return gpu.run(*command, vgpu=f"gfx90a:{GPUS}", trace=request.param, **small)


def test_each_call_has_one_row(trace):
    called = counts(trace.api)
    assert {name: n for name, n in called.items() if name.startswith("hip")} == {
        "hipGetDeviceCount": 1,
        "hipSetDevice": 2 * GPUS,
        "hipDeviceSynchronize": GPUS,
        "hipLaunchKernel": GRAPHS * KERNELS,
        "hipMemcpyAsync": 2 * GRAPHS,
        "hipStreamSynchronize": 3 * GRAPHS,
        "hipStreamCreate": GRAPHS,
        "hipMallocAsync": GRAPHS,
        "hipFreeAsync": GRAPHS,
        "hipStreamBeginCapture": GRAPHS,
        "hipStreamEndCapture": GRAPHS,
        "hipGraphInstantiate": GRAPHS,
        "hipGraphLaunch": GRAPHS,
        "hipGraphExecDestroy": GRAPHS,
        "hipGraphDestroy": GRAPHS,
    }


def test_nodes_carry_the_id_of_the_launch_that_ran_them(trace):
    calls = by(trace.api, "correlation_id")
    graphs = collections.defaultdict(list)
    for kernel in own_kernels(trace):
        graphs[kernel["correlation_id"]].append(kernel)
    assert graphs.keys() == {call["correlation_id"] for call in rows(trace.api, name="hipGraphLaunch")}
    for launch, nodes in graphs.items():
        assert [k["name"] for k in nodes] == ["double_it(int*, bool)", "add_one(int*, bool)"] * (KERNELS // 2)
        assert {k["tid"] for k in nodes} == {calls[launch]["tid"]}
        assert len({(k["agent"], k["stream"]) for k in nodes}) == 1
        assert all(a["end"] <= b["start"] + 1000 for a, b in itertools.pairwise(nodes))


def test_each_thread_used_its_own_gpu_and_streams(trace):
    kernels = own_kernels(trace)
    gpus = {agent["agent"] for agent in rows(trace.agents, type="GPU", name="gfx90a")}
    assert collections.Counter(k["agent"] for k in kernels) == dict.fromkeys(gpus, STREAMS * KERNELS)
    assert len(gpus) == len({(k["tid"], k["agent"]) for k in kernels}) == GPUS
    assert {k["stream"] for k in kernels} == set(range(1, GRAPHS + 1))
    assert [a["gpu_index"] for a in rows(trace.agents, "agent")] == [None, *range(GPUS)]


def test_t1_t2_nothing_is_empty(trace):
    process = only(trace.processes)
    assert process["start"] < process["end"]
    assert only(trace.threads, thread_index=0)["tid"] == process["pid"]
    for name in ("agents", "code_objects", "symbols", "host_functions", "api", "kernels"):
        assert trace.table(name).num_rows > 0, name


def test_t5_t9_calls_nest(trace):
    calls = by(trace.api, "correlation_id")
    for call in calls.values():
        if call["end"] is None:  # A runtime's own thread may be waiting when the process ends.
            assert call["domain"].startswith("HSA")
            continue
        assert call["start"] <= call["end"]
        if outer := calls.get(call["parent_id"]):
            assert outer["tid"] == call["tid"]
            assert outer["start"] <= call["start"] <= call["end"] <= outer["end"]


def test_t6_t7_t8_t12_work_follows_its_call_and_lies_within_the_run(trace):
    process, calls = only(trace.processes), by(trace.api, "correlation_id")
    for work in rows(trace.kernels) + rows(trace.copies):
        call = calls[work["correlation_id"]]
        assert process["start"] < call["start"] < work["start"] < work["end"] < process["end"]
        assert call["start"] <= work["enqueue"] <= call["end"]
        assert (call["tid"], call["domain"]) == (work["tid"], "HIP_RUNTIME_API")


def test_t10_t16_ids_have_no_gaps(trace):
    assert sorted(trace.api["correlation_id"].to_pylist()) == list(range(1, trace.api.num_rows + 1))
    assert sorted(trace.kernels["dispatch_id"].to_pylist()) == list(range(1, trace.kernels.num_rows + 1))


def test_t13_t14_dispatches_name_loaded_symbols(trace):
    symbols, objects = by(trace.symbols, "kernel_id"), by(trace.code_objects, "code_object_id")
    assert all(kernel_id > 0 and symbol["name"] for kernel_id, symbol in symbols.items())
    for kernel in rows(trace.kernels):
        symbol = symbols[kernel["kernel_id"]]
        loaded = objects[symbol["code_object_id"]]
        assert (symbol["name"], loaded["agent"]) == (kernel["name"], kernel["agent"])
        assert loaded["start"] < kernel["start"] < kernel["end"] < (loaded["end"] or float("inf"))
        assert 0 <= symbol["entry"] - loaded["load_base"] < loaded["load_size"]


def test_host_functions_lead_to_the_kernels_of_every_gpu(trace):
    tied = rows(trace.host_functions)
    assert {f["kernel_id"] for f in tied} == {k["kernel_id"] for k in own_kernels(trace)}
    assert len(tied) == 2 * GPUS
    assert len({(f["address"], f["name"]) for f in tied}) == 2


def test_device_printf_is_unchanged(rocm, profile, capfd):
    profile(rocm.program("graph"), 1, 4, 1)
    assert capfd.readouterr().out == "doubled to 2\nadded one: 3\ndoubled to 6\nadded one: 7\n"


def test_eight_gpus(rocm, profile):
    trace = profile(rocm.program("graph"), 1, 2, 0, vgpu="gfx90a:8")
    assert sorted(k["agent"] for k in own_kernels(trace)) == sorted([*range(1, 9)] * 2)
