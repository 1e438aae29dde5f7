"""Traces that earlier versions stored. They are never made anew: every later version must open them, whole.

Each is of programs/app.hip on the virtual GPU, with `solve` and `inner` probed, and
`-r --arguments --sample=20 --pmc SQ_WAVES`.
"""

import pyarrow as pa
import pytest
import wavetap
from harness.needs import ROOT

pytestmark = pytest.mark.parametrize("path", [ROOT / "pytests/traces/version-1.wavetap"])


def test_every_stored_value_is_there(path):
    trace, files = wavetap.open(path), list(path.glob("part-*/*.arrows"))
    trace.check()
    assert (trace.complete, trace.emulated, trace.returncode, len(files)) == (True, True, 0, 18)
    for file in files:
        stored = pa.ipc.open_stream(file).read_all()
        assert trace.table(file.stem).select(stored.column_names).to_pylist() == stored.to_pylist()


def test_it_answers_questions(path, cli):
    trace = wavetap.open(path)
    assert trace.top_kernels("gemm", range="step")["count"].to_pylist() == [3]
    assert trace.counters_by_dispatch()["SQ_WAVES"].to_pylist() == [32] * 3
    assert trace.top_functions("^(solve|inner)$")["count"].to_pylist() == [3, 3]
    assert cli("export", path, "-f", "csv", "json", "pftrace", "rocpd", "parquet", "pprof").returncode == 0
