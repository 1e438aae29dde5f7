"""Counter values, which follow from each kernel and its grid. WAVETAP_AQLPROFILE selects AMD's library."""

import os
import sys
import textwrap

import pytest
import wavetap
from harness.building import release, tinygrad_variables
from harness.corpus import corpus
from harness.counters import TWO_PASSES
from harness.tables import by, own_kernels, rows


@pytest.fixture(scope="module")
def counted(builder, profile):
    """Profiles a scenario of counted.hip on the system's ROCm."""
    program = release("system", builder).program("counted")
    return lambda *words, counters=("SQ_WAVES",), **options: profile(
        program, *words, counters=counters, **options
    )


def waves(trace):
    return [row["value"] for row in rows(trace.counters, "dispatch_id", counter="SQ_WAVES")]


def grid_waves(kernel):
    size = kernel["workgroup_x"] * kernel["workgroup_y"] * kernel["workgroup_z"]
    return kernel["grid_x"] * kernel["grid_y"] * kernel["grid_z"] // size * -(-size // 64)


def test_racing_streams_take_turns_and_each_value_is_its_dispatchs(gpu):
    trace = gpu.run("counted", "crowd", counters=["SQ_WAVES"], vgpu="gfx90a:2")
    table = trace.counters_by_dispatch()
    assert sorted(table["SQ_WAVES"].to_pylist()) == list(range(1, 201))
    assert all(row["SQ_WAVES"] == grid_waves(row) for row in table.to_pylist())
    assert len(rows(trace.api, name="hipLaunchKernel")) == 200


def test_work_that_is_queued_at_exit_is_counted(rocm, profile):
    trace = profile(rocm.program("counted"), "hasty", counters="SQ_WAVES")
    assert waves(trace) == list(range(1, 101))


def test_a_graph_is_counted_through_the_smallest_buffer(rocm, profile):
    trace = profile(rocm.program("graph"), 2, 100, 0, counters=["SQ_WAVES", "TA_BUSY_avr"], buffer_size=4096)
    assert waves(trace) == [grid_waves(k) for k in rows(trace.kernels, "dispatch_id")] != []


@pytest.fixture(scope="module")
def work(counted):
    derived = ["FETCH_SIZE", "WRITE_SIZE", "VALUInsts", "TA_BUSY_avr", "CU_NUM"]
    return counted("work", counters=[*TWO_PASSES, "TA_TA_BUSY", *derived])


def test_values_follow_from_the_kernel(work):
    copy, arithmetic, empty = work.counters_by_dispatch().to_pylist()
    assert [k["SQ_WAVES"] for k in (copy, arithmetic, empty)] == [1024, 32, 32]
    assert arithmetic["SQ_INSTS_VALU"] - empty["SQ_INSTS_VALU"] == 32 * 100
    assert arithmetic["SQ_INSTS_SALU"] - empty["SQ_INSTS_SALU"] == 32 * 50
    assert arithmetic["VALUInsts"] - empty["VALUInsts"] == 100
    assert (copy["SQ_INSTS_VMEM_RD"], copy["SQ_INSTS_VMEM_WR"], copy["SQ_INSTS_LDS"]) == (1024, 1024, 0)
    assert (copy["FETCH_SIZE"], copy["WRITE_SIZE"]) == (256, 256)  # KiB
    assert copy["CU_NUM"] == rows(work.agents, type="GPU")[0]["compute_units"]


def test_a_long_list_takes_the_fewest_passes_in_one_trace(work):
    # Nine events of SQ, which has eight counters.
    assert sorted(work.processes["pass_index"].to_pylist()) == [0, 1]
    assert work.kernels["launch"].to_pylist() == [1, 2, 3] * 2
    assert work.notes == []
    assert "1 process in the first of 2 passes" in work.summary()
    assert "Kernels: 3," in work.summary()


def test_instances_keep_the_dimensions(work):
    engines = rows(work.agents, type="GPU")[0]["shader_engines"]
    for total in work.counters.to_pylist():
        key = {name: total[name] for name in ("process", "dispatch_id", "counter")}
        terms = rows(work.counter_instances, **key)
        assert sum(term["value"] for term in terms) == pytest.approx(total["value"])
        if total["counter"] == "SQ_WAVES":
            assert [(t["xcc"], t["shader_engine"]) for t in terms] == [(None, se) for se in range(engines)]
            assert {t["value"] for t in terms} == {total["value"] / engines}
    busy, copy = (
        by(work.counter_definitions, "counter")["TA_TA_BUSY"],
        work.counters_by_dispatch().to_pylist()[0],
    )
    assert (busy["block"], busy["event"], busy["shader_engines"]) == ("TA", 15, engines)
    assert copy["TA_BUSY_avr"] == pytest.approx(copy["TA_TA_BUSY"] / engines / busy["instances"])


def test_gfx942_counts_for_each_xcc(profile):
    env = os.environ | tinygrad_variables()
    script = "from tinygrad import Tensor; (Tensor.empty(1 << 16) + 1).tolist()"
    trace = profile(sys.executable, "-c", script, env=env, vgpu="gfx942", counters=["SQ_WAVES"])
    kernel = max(own_kernels(trace), key=grid_waves)
    terms = rows(trace.counter_instances, dispatch_id=kernel["dispatch_id"])
    assert [(t["xcc"], t["shader_engine"]) for t in terms] == [(x, se) for x in range(8) for se in range(4)]
    assert [sum(t["value"] for t in terms if t["xcc"] == x) for x in range(8)] == [grid_waves(kernel) / 8] * 8


@pytest.mark.parametrize(
    ("runs", "second", "warning"),
    [
        ("rRgr,grRr", [3, 1, 2, 4], "in another order"),
        ("rg,Rrgg", [None, 1, 2, None], "2 of its dispatches"),
        ("r(r),(r)r", [2, 1], "in another order"),
        ("rgr,rg", [1, 2], "1 of the first's dispatches did not recur"),
    ],
)
def test_passes_are_joined_by_kernel_and_not_by_position(counted, tmp_path, runs, second, warning):
    with pytest.warns(wavetap.TraceWarning, match=f"pass 2 differs from the first: .*{warning}"):
        trace = counted("changing", runs, counters=TWO_PASSES, cwd=tmp_path)
    (process,) = [p["process"] for p in rows(trace.processes, pass_index=1)]
    assert [k["launch"] for k in rows(trace.kernels, "dispatch_id", process=process)] == second
    table = trace.counters_by_dispatch().to_pylist()
    assert len(table) == sum(c.isalpha() for c in runs.split(",")[0]) + second.count(None)
    assert all(row["SQ_WAVES"] in (None, grid_waves(row)) for row in table)
    assert sum(None not in (row["SQ_WAVES"], row["SQ_INSTS_BRANCH"]) for row in table) == len(
        [launch for launch in second if launch]
    )


def test_processes_are_joined_by_their_arguments(builder, profile, tmp_path):
    program = release("system", builder).program("counted")
    script = 'if test -e ran; then set -- b a; else set -- a b; fi; touch ran; for w; do "$0" hasty $w; done'
    trace = profile("sh", "-c", script, program, counters=TWO_PASSES, cwd=tmp_path)
    words = {p["process"]: p["command"][-1] for p in trace.processes.to_pylist()}
    assert len({(words[k["process"]], k["launch"]) for k in trace.kernels.to_pylist()}) == 200
    assert trace.notes == []


def test_a_stream_may_wait_for_another(rocm, profile):
    trace = profile(rocm.program("counted"), "wait_value", counters="SQ_WAVES")
    found = by(trace.counters_by_dispatch(), "name")
    assert (found["red"]["SQ_WAVES"], found["green"]["SQ_WAVES"]) == (1, 2)


def test_a_failing_pass_stops_the_job(counted, tmp_path):
    trace = counted("changing", "r!,r", counters=TWO_PASSES, cwd=tmp_path, check=False)
    assert (trace.returncode, (tmp_path / "runs").read_text()) == (3, ".")
    assert trace.notes == ["only 1 of the 2 passes ran, since the command failed or was interrupted"]


def test_a_timeout_kills_a_later_pass(tmp_path):
    script = "test -e ran && exec sleep 100; touch ran"
    with pytest.raises(wavetap.TimeoutExpired) as raised:
        wavetap.run(["sh", "-c", script], counters=TWO_PASSES, vgpu="gfx90a", cwd=tmp_path, timeout=3)
    assert [p["signal"] for p in rows(raised.value.trace.processes, pass_index=1)][-1] == 9


@pytest.mark.parametrize(
    ("scenario", "options", "expected"),
    [
        ("colours", {"kernel_include_regex": "e[de]", "kernel_exclude_regex": "^g"}, [1, 2, 3, 4, 5]),
        (
            "colours",
            {"kernel_include_regex": r"blue<7>\(", "kernel_iteration_range": "[1, 4-]"},
            [100, 400, 500],
        ),
        ("colours", {"kernel_include_regex": "void paint::blue<7>(int)"}, [100, 200, 300, 400, 500]),
        ("colours", {"kernel_iteration_range": range(2, 3)}, [2, 20, 200]),
        ("ranges", {"range": "solve"}, [2, 3, 5]),
        ("ranges", {"range": ["warmup", "inner"], "kernel_iteration_range": 2}, [3]),
    ],
)
def test_filters_choose_what_is_counted_and_not_what_is_traced(counted, scenario, options, expected):
    trace = counted(scenario, **options)
    assert waves(trace) == expected
    assert trace.kernels.num_rows == {"colours": 15, "ranges": 6}[scenario]


def test_a_filter_that_lets_nothing_through_says_so(counted):
    with pytest.warns(wavetap.TraceWarning, match="no dispatch was counted"):
        assert counted("ranges", range="solv").counters_by_dispatch()["SQ_WAVES"].to_pylist() == []


def test_a_range_is_chosen_by_its_name_as_it_was_printed(counted):
    [line] = [line for line in counted("ranges").summary().splitlines() if "solver" in line][:1]
    shown = line[line.index("solver") :]
    assert shown.endswith("...")
    assert "\ufffd" in shown
    escaped = r"solver\tof the pressure\u200b, by conj…"
    for name in shown, escaped:
        assert waves(counted("ranges", range=name)) == [4]


def test_selected_regions(counted):
    trace = counted("regions", selected_regions=True)
    assert waves(trace) == [grid_waves(k) for k in own_kernels(trace)] == [2, 4]
    assert len(rows(trace.api, name="hipLaunchKernel")) == 2


def test_nested_regions_and_selected_ranges(counted):
    assert waves(counted("nested_regions", selected_regions_ref_count=True)) == [1]
    trace = counted("nested_regions", selected_ranges="wanted")
    assert waves(trace) == [1, 3]
    assert sorted(trace.markers["name"].to_pylist()) == ["other", "wanted", "wanted"]
    assert trace.pauses.num_rows == 3


def test_a_counter_for_one_gpu(counted):
    trace = counted(
        "crowd", counters=["SQ_WAVES:device=1", "grbm_count", "SQ_CYCLES:device=2"], vgpu="gfx90a:2"
    )
    index = {a["agent"]: a["gpu_index"] for a in trace.agents.to_pylist()}
    table = trace.counters_by_dispatch()
    assert table.column_names[-2:] in (["SQ_WAVES", "GRBM_COUNT"], ["GRBM_COUNT", "SQ_WAVES"])
    for row in table.to_pylist():
        assert row["SQ_WAVES"] == (grid_waves(row) if index[row["agent"]] == 1 else None)
        assert row["GRBM_COUNT"] > 0
    assert trace.notes == ["SQ_CYCLES:device=2 is not collected: no GPU has index 2"]


EXTRA = """\
rocprofiler-sdk:
  counters-schema-version: 1
  counters:
""" + "".join(
    textwrap.indent(f"- {{name: {name}, definitions: [{{architectures: [gfx90a], {definition}}}]}}\n", "    ")
    for name, definition in {
        "HALF": "expression: '0.5 * reduce(SQ_WAVES, sum)'",
        "FIRST_ENGINE": "expression: 'select(SQ_WAVES, [DIMENSION_SHADER_ENGINE=[0]])'",
        "MISSPELT": "expression: 'SQ_WAVS + 1'",
        "OBSCURE": "block: SQ, event: 250",
        "NOWHERE": "block: NO_SUCH_BLOCK, event: 1",
    }.items()
)


def test_extra_counters_and_those_that_cannot_be_read(counted, tmp_path):
    (tmp_path / "extra.yaml").write_text(EXTRA)
    with pytest.raises(wavetap.UsageError, match="SQ_WAVS"):
        counted("work", counters="MISSPELT", extra_counters=tmp_path / "extra.yaml")
    names = ["HALF", "FIRST_ENGINE", "OBSCURE", "NOWHERE", "GL2C_HIT"]
    trace = counted("work", counters=names, extra_counters=tmp_path / "extra.yaml", lossless=False)
    copy = by(trace.counters.slice(0, len(names)), "counter")
    assert [copy[name]["value"] for name in names] == [512, 1024 / 8, None, None, None]
    reasons = [copy[name]["reason"] for name in names]
    assert reasons[:2] == [None, None]
    for reason, cause in zip(
        reasons[2:], ["not model event 250", "no block", "gfx90a has no GL2C_HIT"], strict=True
    ):
        assert cause in reason
    assert {(loss["reason"], loss["count"]) for loss in trace.losses.to_pylist()} == {
        (r, 3) for r in reasons[2:]
    }


def test_a_skipped_kernel_has_waves_but_no_instructions(counted):
    trace = counted("work", counters=["SQ_WAVES", "SQ_INSTS_VALU"], vgpu_skip="copy", lossless=False)
    copy, arithmetic, _ = trace.counters_by_dispatch().to_pylist()
    assert (copy["SQ_WAVES"], copy["SQ_INSTS_VALU"]) == (1024, None)
    assert arithmetic["SQ_INSTS_VALU"] >= 3200


def test_the_installations_definitions_are_preferred(counted, tmp_path):
    definitions = corpus("counter_defs")
    (tmp_path / "share").mkdir()
    (tmp_path / "share/rocprofiler-sdk").symlink_to(definitions)
    names = ["SQ_WAVES_sum", "SQ_WAVES_EQ_64", "FETCH_SIZE"]
    trace = counted("work", counters=names, env=os.environ | {"ROCM_PATH": str(tmp_path)})
    assert [trace.counters_by_dispatch()[name][0].as_py() for name in names] == [1024, 1024, 256]
    text = " ".join((definitions / "counter_defs.yaml").read_text().split())
    assert all(d["description"][:30] in text for d in trace.counter_definitions.to_pylist())


@pytest.mark.parametrize(
    ("counters", "message"),
    [
        (["SQ_WAVES", "SQ_INST_VALU"], 'unknown counter "SQ_INST_VALU"; did you mean SQ_INSTS_VALU'),
        (["SQ_WAVES:device="], "does not name a GPU"),
        (["SQ_WAVES:device=1x"], "does not name a GPU"),
        (["SQ_WAVES:device=-1"], "does not name a GPU"),
        (["SQ_WAVES"] * 1025, "limit of 1024"),
    ],
)
def test_a_bad_counter_is_refused_before_launch(tmp_path, counters, message):
    with pytest.raises(wavetap.UsageError, match=message):
        wavetap.run(["touch", "ran"], counters=counters, vgpu="gfx90a", cwd=tmp_path, output=tmp_path / "t")
    assert list(tmp_path.iterdir()) == []
