"""--pytorch-trace, with conda-forge's CPU build of PyTorch."""

import os
import subprocess

import nbclient
import nbformat
import pytest
import wavetap
from harness.checking import output
from harness.needs import COMMAND, ROOT
from harness.pytorch import TORCH_PROGRAMS, torch_python, torch_variables
from harness.tables import counts, only, own_kernels, rows
from jupyter_client import AsyncKernelManager

SCENARIOS = TORCH_PROGRAMS / "scenarios.py"
FORWARD = "GeneratedBackwardFor_demo_scale_default"  # torch runs a custom operator inside this one.


def described(trace):
    """The operators in the label `compared`, with positions in place of ids."""
    label = only(trace.markers, name="compared")
    inside = [r for r in rows(trace.operators, "operator_id") if label["start"] <= r["start"] <= label["end"]]
    position = {row["operator_id"]: i for i, row in enumerate(inside)}
    same = ["name", "shapes", "types", "strides", "values", "sequence", "caller_tid"]
    return [
        ([row[column] for column in same], position.get(row["parent_id"]), position.get(row["forward_id"]))
        for row in inside
    ]


def test_operators_are_those_of_a_torch_profiler_beside_it(profile, tmp_path):
    saved = tmp_path / "kineto.json"
    trace = profile(torch_python(), TORCH_PROGRAMS / "variety.py", saved, trace="pytorch")
    reference = wavetap.open(saved)
    assert described(trace) == described(reference)
    assert sum(forward is not None for *_, forward in described(trace)) > 500
    assert counts(trace.markers) == counts(reference.markers) == {"compared": 1, "forward": 2}


@pytest.fixture(scope="module")
def ran(builder, tmp_path_factory):
    """The trace of scenarios.py, what it printed, and what it prints unprofiled."""
    folder, env = tmp_path_factory.mktemp("torch"), os.environ | torch_variables(builder)
    program = ["--", torch_python(), SCENARIOS]
    with subprocess.Popen([COMMAND, "vgpu", *program], env=env, stdout=subprocess.PIPE, text=True) as plain:
        flags = ["--vgpu", "gfx90a", "--pytorch-trace", "--lines", "-d", folder, "-o", "out"]
        printed = output(COMMAND, "run", *flags, *program, env=env)
        unprofiled = plain.stdout.read()
    trace = wavetap.open(folder / "out.wavetap")
    trace.check()
    assert not trace.losses
    return trace, printed, unprofiled


def launched_in(trace, scenario):
    return [k for k in own_kernels(trace) if k["range"][:1] == [scenario]]


def line(comment):
    (number,) = (i for i, text in enumerate(SCENARIOS.read_text().splitlines(), 1) if text.endswith(comment))
    return f"{SCENARIOS}:{number}"


def test_results_and_graphs_are_unchanged(ran):
    _, printed, unprofiled = ran
    assert printed == unprofiled
    assert "torch.ops.demo.scale" in printed


def test_a_backward_kernel_has_the_range_and_line_of_its_forward_operator(ran):
    trace = ran[0]
    *kernels, outside = launched_in(trace, "forward_and_backward")
    assert [(k["operator"], k["range"][1:], k["source"]) for k in kernels] == [
        (FORWARD, ["first"], line("# first")),
        (FORWARD, ["second"], line("# second")),
        ("demo::scale", ["second", "backward"], line("# second")),
        ("demo::scale", ["first", "backward"], line("# first")),
    ]
    assert (outside["operator"], outside["operator_id"]) == (None, None)
    calls = [only(trace.operators, process=k["process"], operator_id=k["operator_id"]) for k in kernels]
    assert [call["values"] for call in calls[2:]] == [f'["", "{factor}."]' for factor in (3, 2)]
    assert {call["shapes"] for call in calls[2:]} == {"[[4, 5], []]"}
    assert all(call["start"] < k["enqueue"] < call["end"] for call, k in zip(calls, kernels, strict=True))


def test_a_copy_has_its_operator(ran):
    copy = only(ran[0].copies, bytes=1 << 20)
    assert (copy["operator"], copy["range"]) == ("demo::upload", ["forward_and_backward"])


def test_autograds_own_thread_has_the_ranges_of_the_thread_that_waits(ran):
    trace = ran[0]
    main, kernels = only(trace.markers, name="device_thread"), launched_in(trace, "device_thread")
    assert [k["range"][1:] for k in kernels] == [["step 1", "layer"], ["step 2", "layer"]]
    for k in kernels:
        operators = {row["operator_id"]: row for row in rows(trace.operators, process=k["process"])}
        call = operators[k["operator_id"]]
        assert k["tid"] != call["caller_tid"] == main["tid"]
        assert (operators[call["forward_id"]]["name"], k["source"]) == ("OnDevice", line("# on the device"))


def test_labels_end_in_any_order_and_on_any_thread(ran):
    trace, printed, _ = ran
    assert [k["range"][1:] for k in launched_in(trace, "out_of_turn")] == [
        ["one", "roctx", "two"],
        ["roctx", "two"],
        ["two", "three"],
        ["two"],
        [],
    ]
    ends = [only(trace.markers, name=name)["end"] for name in ["one", "roctx", "three", "two"]]
    assert ends == sorted(ends)
    assert "[0, 0]" in printed  # ROCTx's depths leave the labels out.


def test_compiled_code_has_the_line_of_its_function(ran):
    kernels = launched_in(ran[0], "compiled")
    expected = ("demo::scale", ["compiled", "call"], line("dynamic=True)"))
    assert [(k["operator"], k["range"], k["source"]) for k in kernels] == [expected] * 4


def test_a_graphs_kernels_have_the_operator_range_and_line_of_their_capture(ran):
    found = [
        (k["graph_node"], k["operator"], k["range"][1:], k["source"]) for k in launched_in(ran[0], "graphed")
    ]
    assert (
        found
        == [(node, "demo::scale", ["replay", f"layer {node}"], line("# captured")) for node in (0, 1)] * 2
    )
    top = only(ran[0].top_operators("demo::scale", range="^graphed", by_shape=True))
    assert (top["count"], top["kernels"], top["shapes"]) == (4, 4, "[[1], []]")


def test_a_replayed_gemm_has_the_flops_of_each_replay(profile, builder):
    program = """import torch, launching
launching.like_a_gpu()
a, b = torch.ones(3, 5), torch.ones(5, 7)
launching.client.client_begin_graph()
torch.matmul(a, b)
launching.client.client_end_graph()
for label in ["first"] * 5 + ["last"]:
    with torch.profiler.record_function(label):
        launching.client.client_replay()"""
    trace = profile(torch_python(), "-c", program, trace="pytorch", env=torch_variables(builder))
    top = {row["name"]: row for row in rows(trace.top_operators(by_shape=True))}
    assert top["aten::mm"]["flops"] == 6 * 2 * 3 * 5 * 7
    assert top["aten::mm"]["count"] == top["aten::matmul"]["count"] == 6
    assert top["aten::matmul"]["inclusive_time"] == sum(
        k["duration"] for k in own_kernels(trace) if k["graph"]
    )
    assert only(trace.top_operators("aten::mm", range="last"))["count"] == 1


def test_forked_and_spawned_workers_are_recorded(ran):
    trace = ran[0]
    loads = rows(trace.markers, name="load")
    workers = {load["process"] for load in loads}
    assert (len(loads), len(workers)) == (6, 2)
    assert {load["depth"] for load in loads} == {0}
    for worker in workers:
        squares = rows(trace.operators, process=worker, name="aten::square")
        assert [(row["shapes"], row["parent_id"]) for row in squares] == [("[[7]]", None)] * 3


@pytest.mark.parametrize("first", ["torch_is_imported_in_a_capture", "torch_has_a_mode_on"])
def test_a_capture_records_operators_by_default(builder, first):
    program = [torch_python(), TORCH_PROGRAMS / "captured.py", first, "each_capture_has_its_own"]
    output(COMMAND, "vgpu", "--", *program, env=os.environ | torch_variables(builder, with_packages=True))


@pytest.mark.parametrize(
    ("flags", "cause"), [([], "RecordFunctionCallback"), (["-DWITHOUT_HOOK"], "addGlobal")]
)
def test_an_unknown_torch_is_left_alone(builder, profile, flags, cause):
    source = TORCH_PROGRAMS / "unknown.c"
    library = builder.make(
        f"{cause}.so", "cc", "-shared", "-fPIC", "-Wl,-soname,libtorch_cpu.so", *flags, source
    )
    trace = profile("true", trace="pytorch", preload=[library], lossless=False)
    (loss,) = rows(trace.losses)
    assert loss["table"] == "operators"
    assert cause in loss["reason"]
    assert "not recorded; upgrade wavetap" in loss["reason"]


def test_the_example_notebook_finds_the_line_and_mends_it(builder, tmp_path_factory):
    notebook = nbformat.read(ROOT / "examples/pytorch.ipynb", 4)
    arming = [cell.cell_type for cell in notebook.cells].index("code")
    notebook.cells.insert(arming + 1, nbformat.v4.new_code_cell("import launching; launching.like_a_gpu()"))
    manager = AsyncKernelManager(transport="ipc", ip=str(tmp_path_factory.mktemp("k") / "s"))
    manager.kernel_spec.argv[:1] = map(str, [COMMAND, "vgpu", "--", torch_python(), "-B"])
    client = nbclient.NotebookClient(notebook, km=manager, startup_timeout=240)
    env = os.environ | torch_variables(builder, with_packages=True)
    client.execute(cwd=ROOT / "examples", env=env, cleanup_kc=True)
    printed = "".join(shown.get("text", "") for cell in notebook.cells for shown in cell.get("outputs", []))
    blamed = f"from aten::item (aten::_local_scalar_dense) at {ROOT}/examples/train.py:27"
    assert " ".join(printed.split()).count(blamed) >= 2  # By explain, and by the expectation.


def run_torch(profile, builder, program, **options):
    return profile(torch_python(), "-c", program, env=torch_variables(builder, with_packages=True), **options)


def test_a_checkpointed_layers_gradient_has_its_labels(profile, builder):
    program = """import torch, launching
from torch.utils.checkpoint import checkpoint
label = torch.profiler.record_function
def layer(x):
    with label("inside"):
        return launching.scale(x, 2.0).sin()
for reentrant in True, False:
    with label("outside"):
        y = checkpoint(layer, torch.ones(3, requires_grad=True), use_reentrant=reentrant)
    y.sum().backward()"""
    trace = run_torch(profile, builder, program, trace="pytorch")
    assert [k["range"] for k in own_kernels(trace)] == [["outside", "inside"]] * 6


def test_pytest_records_operators_also_of_a_graph_from_before(builder, tmp_path):
    (tmp_path / "test_model.py").write_text("""import torch, launching
def test_model(gpu_trace):
    launching.client.client_begin_graph()
    with torch.profiler.record_function("layer"):
        launching.scale(torch.ones(1), 1.0)
    launching.client.client_end_graph()
    with gpu_trace.capture(), torch.profiler.record_function("step"):
        launching.client.client_replay()
        launching.scale(torch.ones(2), 1.0)
    found = gpu_trace.trace.kernels.sort_by("dispatch_id").select(["operator", "range", "graph"]).to_pylist()
    assert [list(row.values()) for row in found] == [
        ["demo::scale", ["step", "layer"], 1], ["demo::scale", ["step"], None]
    ]
    assert gpu_trace.trace.top_operators("demo::scale")["kernels"].to_pylist() == [2]
""")
    env = os.environ | torch_variables(builder, with_packages=True)
    flags = ["-m", "pytest", "--wavetap-arm", "-p", "no:cacheprovider"]
    assert "1 passed" in output(COMMAND, "vgpu", "--", torch_python(), *flags, env=env, cwd=tmp_path)


def test_a_range_that_never_opens_is_named(profile, rocm):
    with pytest.warns(wavetap.TraceWarning, match='a range called "stepp" was open.*add trace='):
        profile(rocm.program("scenarios"), "basic", selected_ranges="stepp")
