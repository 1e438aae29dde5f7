"""rocprofv3's three runs of tracing together with counters, and what must hold of each set of results."""

import csv
import json
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness.checking import opened
from harness.pftrace import Timeline
from harness.tables import by, rows

ELSEWHERE = ["SQ_CYCLES:device=16384", "SQ_BUSY_CYCLES:device=65536"]
PASSES = [["GRBM_COUNT"], ["GRBM_GUI_ACTIVE"], ["TA_BUSY_avr"], ["SQ_WAVES"]]
TRACED = ["--sys-trace", "--kernel-rename"]
RUNS = {
    "replay": (["--hsa-trace", "--kernel-trace", "-i", "input.txt"], "pmc", ["simple-transpose"]),
    "single": ([*TRACED, "--pmc", "GRBM_COUNT"], "cmdl/single", ["transpose", "2", "50", "5"]),
    "multiple": (
        [*TRACED, "--pmc", "SQ_WAVES", "GRBM_GUI_ACTIVE", *ELSEWHERE],
        "cmdl/multiple",
        ["transpose", "2", "50", "5"],
    ),
}
FAILURES = (
    "threw an exception|Permission denied|Could not create logging|failed with error code|Subprocess aborted"
)


@pytest.fixture(scope="module", params=RUNS)
def results(request, rocm, command, tmp_path_factory):
    """One for each pass: the trace, that pass's process, the counters that it should have, and its files."""
    options, name, (program, *arguments) = RUNS[request.param]
    here = tmp_path_factory.mktemp(request.param)
    (here / program).symlink_to(rocm.program("transposes"))
    (here / "input.txt").write_text(
        "\n".join("pmc: " + " ".join(p) for p in PASSES) + "  " + " ".join(ELSEWHERE)
    )
    output = ["-d", "OUT", "-o", name, "--output-format", "JSON", "PFTRACE", "CSV"]
    words = [command, "run", "--vgpu", "gfx90a:2", *options, *output, "--", here / program, *arguments]
    done = subprocess.run(words, cwd=here, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert not re.search(FAILURES, done.stdout + done.stderr)
    assert ("no GPU has index 16384" in done.stderr) == (request.param != "single")

    trace = opened(here / f"OUT/{name}.wavetap", lossless=True)
    expected = {"replay": PASSES, "single": [["GRBM_COUNT"]], "multiple": [["SQ_WAVES", "GRBM_GUI_ACTIVE"]]}
    found = []
    for process, counters in zip(rows(trace.processes, "pass_index"), expected[request.param], strict=True):
        prefix = (
            here / "OUT" / (f"pmc_{process['pass_index'] + 1}" if request.param == "replay" else "") / name
        )
        (data,) = json.loads(Path(f"{prefix}_results.json").read_text())["rocprofiler-sdk-tool"]
        found.append(
            SimpleNamespace(
                program=program,
                trace=trace,
                table=lambda table, key=process["process"]: rows(trace.table(table), process=key),
                counters=counters,
                json=data,
                csv=lambda name, at=prefix: list(
                    csv.DictReader(Path(f"{at}_{name}.csv").read_text().splitlines())
                ),
                timeline=Timeline(Path(f"{prefix}_results.pftrace")),
            )
        )
    return found


def test_the_tables(results):
    for r in results:
        kernels = {k["dispatch_id"]: k for k in r.table("kernels")}
        assert [(c["dispatch_id"], c["counter"]) for c in r.table("counters")] == [  # C3, C4
            (dispatch, counter) for dispatch in kernels for counter in r.counters
        ]
        assert all(c["value"] > 0 for c in r.table("counters"))  # C9
        assert all(min(k["tid"], k["start"], k["end"]) > 0 for k in kernels.values())  # C6
        defined = {(d["agent"], d["counter"]) for d in r.table("counter_definitions")}
        assert all(
            (kernels[c["dispatch_id"]]["agent"], c["counter"]) in defined for c in r.table("counters")
        )  # C10
        transposes = [k for k in kernels.values() if k["name"].startswith("transpose")]
        if r.program == "simple-transpose":  # C7
            assert [(k["stream"], k["launch"]) for k in kernels.values()] == [
                (0, 1)
            ]  # The paused copy is hidden.
        else:
            assert len(transposes) == 2 * 50
            assert len(kernels) >= len(transposes) + 4  # With the fills.
            assert all(k["stream"] > 0 for k in kernels.values())
        waves = {c["dispatch_id"]: c["value"] for c in r.table("counters") if c["counter"] == "SQ_WAVES"}
        expected = {"simple-transpose": 32 * 32, "transpose": 9 * 16}[r.program]
        assert not waves or {waves[k["dispatch_id"]] for k in transposes} == {expected}


def test_the_csv_files(results):
    for r in results:
        counted = r.csv("counter_collection")
        values = {(int(c["Dispatch_Id"]), c["Counter_Name"]): float(c["Counter_Value"]) for c in counted}
        assert len(values) == len(counted)
        assert values == pytest.approx(
            {(c["dispatch_id"], c["counter"]): c["value"] for c in r.table("counters")}
        )
        own = {c["Kernel_Name"] for c in counted if not c["Kernel_Name"].startswith("__amd_rocclr")}  # C1
        assert own == {"run/iteration" if r.program == "transpose" else "transpose(int*, int const*, int)"}
        calls = [c for c in r.table("api") if c["domain"].startswith("HSA")]
        assert len(r.csv("hsa_api_trace")) == len(r.json["buffer_records"]["hsa_api"]) == len(calls) > 0  # C2


def test_the_json_file(results):
    for r in results:
        traced, counted = (
            r.json["buffer_records"]["kernel_dispatch"],
            r.json["callback_records"]["counter_collection"],
        )
        assert Path(r.json["metadata"]["command"][0]).name == r.program
        assert len(traced) == len(counted) == len(r.table("kernels")) > 0  # C3, C4
        agents, names = ({a["id"]["handle"]: a for a in r.json[key]} for key in ("agents", "counters"))
        for kernel, entry in zip(traced, counted, strict=True):
            data = entry["dispatch_data"] | entry
            for field in (
                "dispatch_info",
                "thread_id",
                "stream_id",
                "start_timestamp",
                "end_timestamp",
            ):  # C5
                assert kernel[field] == data[field]
            for field in ("internal", "external"):
                assert kernel["correlation_id"][field] == data["correlation_id"][field]
            assert min(kernel["thread_id"], kernel["start_timestamp"], kernel["end_timestamp"]) > 0  # C6
            assert (kernel["stream_id"]["handle"] > 0) == (r.program == "transpose")  # C7
            assert {names[v["counter_id"]["handle"]]["name"] for v in entry["records"]} == set(
                r.counters
            )  # C10
            assert agents[kernel["dispatch_info"]["agent_id"]["handle"]]["node_id"] > 0


def test_the_perfetto_trace(results):
    for r in results:
        for category in ("hip_api", "hsa_api", "marker_api", "kernel_dispatch", "memory_copy"):  # C8
            assert len(r.timeline.of(category)) == len(r.json["buffer_records"][category])
        nodes = {agent: a["node"] for agent, a in by(r.trace.agents, "agent").items()}
        pairs = {f"Agent [{nodes[k['agent']]}] PMC {name}" for k in r.table("kernels") for name in r.counters}
        tracks = r.timeline.counters.items()
        assert {
            name for name, points in tracks if name.lower().startswith("agent") and any(v for _, v in points)
        } == pairs  # C9
