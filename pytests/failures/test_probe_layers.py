"""The probe's files and folders do not depend on each other in a circle."""

import graphlib
from pathlib import Path

from harness.checking import output

PROBE = Path(__file__).resolve().parents[2] / "core/probe"
LAYERS = ["base", "output", "thread", "agent", "calls", "torch", "gpu", "host", "linker", "."]

# What the headers and the assembly mark as upcalls.
UPCALLS = {"configure_process", "host_thread_start", "own_load", "own_unload", "own_handover"}
UPCALLS |= {"call_enter", "call_exit", "probe_enter", "probe_leave", "probe_unwound"}
UPCALLS |= {"torch_update", "enter_earlier_regions", "begin_window", "end_window"}


def test_each_file_uses_only_what_lies_below_it(tmp_path):
    definers, needs = {}, {}
    for path in PROBE.rglob("*.[cS]"):
        file = path.relative_to(PROBE)
        output("cc", "-c", "-fPIC", "-fvisibility=hidden", path, "-o", tmp_path / "file.o")
        symbols = [line.split() for line in output("readelf", "-sW", tmp_path / "file.o").splitlines()]
        hidden = [s[6:] for s in symbols if s[4:6] == ["GLOBAL", "HIDDEN"] and s[7] not in UPCALLS]
        definers |= {name: file for section, name in hidden if section != "UND"}
        needs[file] = [name for section, name in hidden if section == "UND"]
    graph = {file: {definers[name] for name in names} for file, names in needs.items()}
    assert Path("output/ring.c") in graph[Path("calls/calls.c")]
    graphlib.TopologicalSorter(graph).prepare()  # A CycleError names the circle.
    for file, used in graph.items():
        layer = LAYERS.index(str(file.parent))
        assert not [other for other in used if LAYERS.index(str(other.parent)) > layer], file
