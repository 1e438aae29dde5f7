"""The node of each kernel in a graph. programs/nodes.hip shows the true node by the size of its LDS."""

import pytest
from harness.tables import own_kernels, rows

# The nodes that each of the program's graphs runs.
GRAPHS = {
    "chain": range(300),
    "fork": range(7),
    "mixed": [0, 2, 4],
    "reordered": range(3),
    "clone": range(4),
    "child": range(4),
    "edited child": range(4),
    "edited": range(4),
    "before": range(3),
    "after": range(3),
    "disabled": [1, 2],
    "module": range(3),
}
SINCE_6 = ["disabled", "module"]


@pytest.fixture(scope="module")
def trace(gpu):
    return gpu.run("nodes")


def launched_in(trace, name):
    return [k for k in own_kernels(trace) if k["range"][0] == name]


def test_each_kernel_has_its_node_and_its_range(trace, gpu):
    for name in GRAPHS.keys() - (SINCE_6 if gpu.major < 6 else []):
        kernels = launched_in(trace, name)
        assert [k["graph_node"] for k in kernels].count(None) == 0, name
        assert sorted(k["graph_node"] for k in kernels) == sorted([*GRAPHS[name]] * 2), name
        for k in kernels:
            assert k["lds_bytes"] == 256 * (k["graph_node"] % 200 + 1), name
            assert k["range"][-1] == k["graph_range"][-1] == f"n{k['graph_node']}", name


def test_graphs_count_from_1_and_keep_their_number(trace):
    numbers = {name: {k["graph"] for k in launched_in(trace, name)} for name in ["n0", *GRAPHS]}
    assert [numbers[name] for name in ["n0", "chain", "fork", "mixed"]] == [{None}, {1}, {2}, {3}]
    assert numbers["edited child"] == numbers["edited"] == {7}
    assert numbers["before"] == numbers["after"] == {8}


def test_ranges_around_the_capture_are_not_those_of_a_launch(trace):
    def ranges(name, node):
        return {
            (*k["range"], "|", *k["graph_range"]) for k in launched_in(trace, name) if k["graph_node"] == node
        }

    assert ranges("chain", 7) == {("chain", "n7", "|", "setup", "n7")}
    assert ranges("child", 1) == {("child", "inner", "n1", "|", "setup", "n1")}
    assert ranges("before", 2) == {("before", "old", "n2", "|", "setup", "old", "n2")}
    assert ranges("after", 2) == {("after", "new", "n2", "|", "setup", "new", "n2")}


def test_twins_on_parallel_branches_have_only_what_they_share(trace, gpu):
    if gpu.major < 6:
        pytest.skip("HIP 5.2 crashes on this graph, even unprofiled")
    found = {
        (k["lds_bytes"] // 256 - 1, k["graph"], k["graph_node"], *k["range"])
        for k in launched_in(trace, "twins")
    }
    assert found == {
        (0, 10, 0, "twins", "n0"),
        (1, 10, None, "twins", "both"),
        (2, 10, None, "twins", "both"),
        (3, 10, 3, "twins", "n3"),
    }


def test_fills_and_copies(trace):
    hips = [k for k in rows(trace.kernels, graph=3) if k["name"].startswith("__amd_rocclr_")]
    assert {(k["name"][13:17], k["graph_node"], *k["range"]) for k in hips} == {
        ("fill", 1, "mixed", "n1"),
        ("copy", 3, "mixed", "n3"),
    }
    asked = [(c["graph"], c["graph_node"], c["range"], c["bytes"]) for c in rows(trace.copy_requests)]
    assert asked == [(3, 3, ["mixed", "n3"], 1024)] * 2


def test_with_no_calls_or_markers_and_the_smallest_buffers(gpu, trace):
    def nodes(trace):
        return sorted(
            repr((k["graph"], k["graph_node"], k["range"], k["lds_bytes"])) for k in own_kernels(trace)
        )

    assert nodes(gpu.run("nodes", trace="kernel", buffer_size=4096)) == nodes(trace)
