"""Each kind of finding, on a program that has the fault and on its mended twin."""

import shlex

import pytest
import wavetap
from harness.building import recent
from harness.corpus import corpus
from harness.tables import rows

SUBJECTS = {
    "synchronization": "hipStreamSynchronize",
    "allocation": "hipFree",
    "host_work": "compute",
    "launch_bound": "kernels",
    "copies": "HOST_TO_DEVICE",
    "communication": "ncclDevKernel_Generic",
    "straggler": "GPU 1",
    "small_grid": "strided",
    "spills": "lookup",
    "low_occupancy": "tiled",
    "bank_conflicts": "column_sums",
    "memory_bound": "polynomial",
}
OPTIONS = {
    "straggler": {"vgpu": "gfx90a:2"},
    "bank_conflicts": {"preset": "lds"},
    "memory_bound": {"preset": "roofline"},
}


@pytest.fixture(scope="module")
def faults(builder):
    return recent(builder).program("faults")


def subjects(trace, kind):
    return [row["subject"] for row in rows(trace.explain(), kind=kind)]


@pytest.mark.parametrize("kind", SUBJECTS)
def test_a_fault_is_found_and_its_twin_is_silent(kind, faults, profile):
    options = OPTIONS.get(kind, {})
    [subject] = subjects(profile(faults, kind, **options), kind)
    assert SUBJECTS[kind] in subject
    profile(faults, kind, "mended", **options).expect.no_findings(kind)


def test_the_command_python_and_expect_say_the_same(faults, cli, tmp_path):
    summary = cli("run", "--vgpu", "gfx90a", "-o", "it's", "--", faults, "synchronization").stderr
    trace = wavetap.open(tmp_path / "it's.wavetap")
    [found] = rows(trace.explain(), kind="synchronization")
    assert "Steady state: " in summary
    assert "synchronization (could save " in summary.partition("\nFindings")[2]
    assert cli("explain", trace.path).stdout == trace.explanation()
    assert "hipStreamSynchronize" in cli(*shlex.split(found["command"])[1:], check=True).stdout
    with pytest.raises(
        wavetap.ExpectationError, match=r"modelled times:\n  synchronization .* hipStreamSync"
    ):
        trace.expect.no_findings("copies", "synchronization")
    with pytest.raises(wavetap.ExpectationError, match=r"cannot be looked for: .*preset"):
        trace.expect.no_findings("memory_bound")
    with pytest.raises(wavetap.UsageError, match=r"'sync'; choose from .*synchronization"):
        trace.expect.no_findings("sync")


def test_a_training_run_on_real_gpus_waits_for_communication():
    trace = wavetap.open(corpus("profiles/rocprofv3_json/training_gfx950"))
    [steady] = trace.steady_state().to_pylist()
    start = (steady["start"] - min(trace.kernels["start"].to_pylist())) / 1e9
    kernels = [row for row in trace.kernels.to_pylist() if steady["start"] <= row["start"] < steady["end"]]
    collectives = sum(row["duration"] for row in kernels if "nccl" in row["name"])
    first = trace.explain().to_pylist()[0]
    assert start > 10
    with pytest.raises(wavetap.ExpectationError, match="only one of their ranks"):
        trace.expect.no_findings("straggler")
    assert first["kind"] == "communication"
    assert 0.65 * steady["duration"] < first["saving"] <= collectives


@pytest.mark.parametrize(
    ("path", "kind", "not_kind"),
    [
        ("answers/counters/vcopy_mi300a", "memory_bound", "memory_latency"),  # It reaches 59% of the roof,
        ("profiles/rocprof_compute/vcopy_mi300x_a1_rocpd", "memory_latency", "memory_bound"),  # and this 43%.
        ("answers/kineto/gpu_only_mi210/trace.json.gz", "short_kernels", "launch_bound"),  # Gaps of 1 us.
    ],
)
def test_like_kinds_are_told_apart_on_real_gpus(path, kind, not_kind):
    kinds = wavetap.open(corpus(path)).explain()["kind"].to_pylist()
    assert (kind in kinds, not_kind in kinds) == (True, False)
