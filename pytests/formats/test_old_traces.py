"""Traces that earlier versions stored. They are never made anew: every later version must open them, whole.

Both are from the virtual GPU. version-1 is of programs/app.hip, with `solve` and `inner` probed, and
`-r --arguments --sample=20 --pmc SQ_WAVES`. version-1-threads is of programs/direct.c, with a kernel
of two moves, and `--att-mode dispatch --att-target-cu 0`.
"""

import pyarrow as pa
import pytest
import wavetap
from harness.needs import ROOT

TRACES = ROOT / "pytests/traces"


@pytest.mark.parametrize(("name", "tables"), [("version-1", 18), ("version-1-threads", 9)])
def test_every_stored_value_is_there(name, tables):
    path = TRACES / f"{name}.wavetap"
    trace, files = wavetap.open(path), list(path.glob("part-*/*.arrows"))
    trace.check()
    assert (trace.complete, trace.emulated, trace.returncode, len(files)) == (True, True, 0, tables)
    for file in files:
        stored = pa.ipc.open_stream(file).read_all()
        assert trace.table(file.stem).select(stored.column_names).to_pylist() == stored.to_pylist()


def test_it_answers_questions(cli):
    path = TRACES / "version-1.wavetap"
    trace = wavetap.open(path)
    assert trace.top_kernels("gemm", range="step")["count"].to_pylist() == [3]
    assert trace.counters_by_dispatch()["SQ_WAVES"].to_pylist() == [32] * 3
    assert trace.top_functions("^(solve|inner)$")["count"].to_pylist() == [3, 3]
    assert cli("export", path, "-f", "csv", "json", "pftrace", "rocpd", "parquet", "pprof").returncode == 0


def test_its_thread_trace_decodes():
    trace = wavetap.open(TRACES / "version-1-threads.wavetap")
    hotspots = trace.hotspots.sort_by("pc")
    assert (trace.waves.num_rows, hotspots["hits"].to_pylist()) == (1, [1, 1, 1])
    assert hotspots["text"].to_pylist() == ["s_mov_b32 s0, 1", "v_mov_b32_e32 v0, s0", "s_endpgm"]
