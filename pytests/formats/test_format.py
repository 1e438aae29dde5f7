"""The trace directory: other readers, and damage."""

import shutil
import struct
import subprocess

import duckdb
import polars
import pyarrow as pa
import pytest
import wavetap
from harness.storing import as_stored, journal_entry, write_trace
from wavetap._read.tables import TABLES


@pytest.fixture(scope="module")
def whole(builder, profile):
    return profile(builder.markers(), "flood", 1, 100_000, vgpu=None)


@pytest.fixture
def path(whole, tmp_path):
    return shutil.copytree(whole.path, tmp_path / "copy.wavetap")


def test_others_read_the_files_without_wavetap(scenario):
    trace = scenario("basic", trace="sys", arguments=True)
    stored = {file.stem: file for file in trace.path.glob("part-*/*.arrows")}
    assert stored.keys() == {name for name in TABLES if trace.table(name).num_rows}
    for name, file in stored.items():
        assert pa.ipc.open_stream(file).read_all().to_pylist() == as_stored(trace.table(name)).to_pylist()
        assert polars.read_ipc_stream(file).height == trace.table(name).num_rows
    kernels = pa.ipc.open_stream(stored["kernels"])  # noqa: F841 - DuckDB finds it by name
    assert duckdb.sql("select range[2] from kernels where name like '%scale%'").fetchall() == [("step",)]


@pytest.mark.parametrize(("name", "first_added"), [("api", "parent_id"), ("kernels", "vgprs")])
def test_columns_that_were_added_later_are_null(rocm, profile, tmp_path, name, first_added):
    now = profile(rocm.program("scenarios"), "basic", arguments=True)
    table = as_stored(now.table(name)).combine_chunks()
    kept = table.column_names[: table.column_names.index(first_added)]
    old = wavetap.open(write_trace(tmp_path, {name: table.select(kept)})).table(name)
    old.validate(full=True)
    assert as_stored(old).to_pylist() == [
        dict.fromkeys(table.column_names) | row for row in table.select(kept).to_pylist()
    ]


def test_polars_reads_a_dictionary_that_keeps_changing(whole):
    frame = polars.read_ipc_stream(whole.path / "part-0/markers.arrows")
    assert frame["name"].to_list() == whole.markers["name"].to_pylist()


def plain(table):
    """Without dictionaries, which differ with the batches that were read."""
    fields = [f.with_type(pa.string()) if pa.types.is_dictionary(f.type) else f for f in table.schema]
    return table.cast(pa.schema(fields))


def cut(data, keep):
    return data[:keep]


def zeroed(data, keep):
    return data[:keep].ljust(len(data), b"\0")


@pytest.mark.parametrize("damage", [cut, zeroed])
@pytest.mark.parametrize(
    ("name", "share"), [("markers.arrows", s) for s in (0, 0.5, 0.9)] + [("journal", 0.3)]
)
def test_a_damaged_file_gives_what_was_committed(whole, path, damage, name, share):
    file = path / "part-0" / name
    data = file.read_bytes()
    file.write_bytes(damage(data, int(len(data) * share)))
    trace = wavetap.open(path)
    kept = trace.markers.num_rows
    assert not trace.complete
    assert kept < 100_000
    assert (kept > 0) == (share > 0)
    assert plain(trace.markers) == plain(whole.markers.slice(0, kept))
    assert "Incomplete: " in trace.summary()
    trace.check()


def commit(path, table, data):
    """Replace a table's file as if wavetap had written it."""
    (path / f"part-0/{table}.arrows").write_bytes(data)
    journal = path / "part-0/journal"
    others = [line for line in journal.read_text().splitlines(True) if not line.startswith(f"data {table} ")]
    journal.write_text("".join([journal_entry(table, data), *others]))


def test_check_names_the_rows_that_break_a_rule(whole, path):
    good = whole.markers.slice(0, 3).to_pylist()
    bad = [good[0], good[1] | {"tid": 1}, good[2] | {"start": good[2]["end"] + 1}]
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, whole.markers.schema) as writer:
        writer.write(pa.Table.from_pylist(bad, whole.markers.schema))
    commit(path, "markers", sink.getvalue().to_pybytes()[:-8])
    with pytest.raises(wavetap.CheckError) as raised:
        wavetap.open(path).check()
    assert "markers: tid is not in threads: row 1" in str(raised.value)
    assert "markers: start is after end: row 2" in str(raised.value)


def test_a_panic_in_go_becomes_an_exception(path, command):
    commit(path, "markers", struct.pack("<iii", -1, 4, 1 << 20))
    trace = wavetap.open(path)
    for attempt in (lambda: trace.markers, trace.check, trace.summary):
        with pytest.raises(wavetap.Error, match=r"markers\.arrows is malformed \(runtime error"):
            attempt()
    shown = subprocess.run([command, "show", path], capture_output=True, text=True)
    assert (shown.returncode, shown.stderr.count("\n")) == (1, 1)
