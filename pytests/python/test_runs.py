"""Separate runs of one program, opened as one trace."""

import pickle

import pytest
import wavetap
from harness.building import release
from harness.corpus import corpus
from harness.tables import rows


@pytest.fixture(scope="module")
def runs(builder, profile):
    """A run with counters and a thread trace, and a plain one."""
    program = release("system", builder).program("counted")
    counted = profile(program, "work", counters=["SQ_WAVES"], thread_trace=wavetap.ThreadTrace())
    return counted, profile(program, "work")


def test_times_come_from_the_run_without_counters(runs):
    counted, plain = runs
    both = wavetap.open([counted.path, plain])
    both.check()
    assert (both.complete, both.emulated, both.notes) == (True, True, [])
    table = both.counters_by_dispatch()
    assert table["SQ_WAVES"].to_pylist() == [1024, 32, 32]
    assert table["start"].to_pylist() == [k["start"] for k in rows(plain.kernels, "dispatch_id")]
    assert both.gpu_busy().equals(plain.gpu_busy(), check_metadata=True)
    assert both.top_calls() == plain.top_calls()
    assert both.waves.num_rows == counted.waves.num_rows > 0
    assert pickle.loads(pickle.dumps(both)).counters == both.counters


def test_a_trace_is_joined_with_an_import_and_kept(runs, cli, tmp_path):
    counted, plain = runs
    counted.export("csv", tmp_path / "csv")
    assert cli("import", "csv", plain.path, "-o", "both").stdout == "both.wavetap\n"
    assert wavetap.open(tmp_path / "both.wavetap").counters_by_dispatch()["SQ_WAVES"].to_pylist() == [
        1024,
        32,
        32,
    ]
    assert "SQ_WAVES" in cli("show", plain.path, "csv").stdout


def test_passes_opened_one_by_one_equal_their_folder():
    folder = corpus("profiles/rocprofv3_csv/matmul_counters_12pass")
    passes = sorted(folder.glob("pmc_*"), key=lambda path: int(path.name[4:]))
    assert wavetap.open(passes).counters_by_dispatch() == wavetap.open(folder).counters_by_dispatch()


def test_two_kernels_of_one_trace_are_compared(runs, cli):
    changes = wavetap.diff(runs[0], pair=("copy", "red"))
    (waves,) = rows(changes, metric="SQ_WAVES")
    assert (waves["name_before"], waves["name"]) == ("copy", "red")
    assert (waves["value_before"], waves["value_after"]) == (1024, 32)
    assert "SQ_WAVES" in cli("diff", runs[0].path, "--pair", "copy=red").stdout
    with pytest.raises(wavetap.UsageError, match="names of two kernels"):
        wavetap.diff(runs[0], pair="copy")
