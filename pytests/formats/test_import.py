"""Other profilers' files, against their facts and what general parsers make of them."""

import collections
import contextlib
import csv
import gzip
import json
import shutil
import sqlite3
from pathlib import Path

import pytest
import wavetap
from harness.checking import opened
from harness.corpus import CORPUS, corpus
from harness.tables import by, columns, counts, only, rows

PROFILES = CORPUS / "profiles"
CSV = PROFILES / "rocprofv3_csv"
RECORDS = ("kernels", "api", "markers", "copies", "allocations", "scratch")

# What each kind of file is refused as. All others are read.
REFUSED = {
    "*stats.csv": "statistics",
    "pc_sampling_*": "PC samples",
    "*.pftrace": "Perfetto",
    "*.proto": "Perfetto",
    "rocprof_sys/*/*": "rocprof-sys",
    "legacy_rocprof/*/*.json": "Chrome trace",
    "summary.txt": "statistics",
    "*.txt": "some other kind",
    "roofline.csv": "measured roofs, with no kernels",
    "vcopy_mi300x_a1/timestamps.csv": r'"8.1097E\+14", which has lost digits',
}


@pytest.fixture(autouse=True)
def _profiles():
    corpus("profiles")


def published():
    for facts in sorted(PROFILES.glob("*/*/facts.json")):
        for name, about in json.loads(facts.read_text())["files"].items():
            if facts.parents[1].name != "inputs":
                path = facts.parent / name
                yield pytest.param(path, about["facts"], id=str(path.relative_to(PROFILES)))


def total(table):
    return sum(filter(None, table["duration"].to_pylist()))


def sums(table, key, value):
    found = collections.Counter()
    for name, number in zip(table[key].to_pylist(), table[value].to_pylist(), strict=True):
        found[name] += number or 0
    return found


def bare(name):
    return name.removesuffix(" [clone .kd]").removesuffix(" (.kd)").removesuffix(".kd")


def facts_of(trace):
    """What facts.json may say of a file, from its tables."""
    kernels, api = trace.kernels, trace.api
    gpus = rows(trace.agents, type="GPU")
    return {
        "dispatches": len(kernels),
        "distinct_kernel_names": len(counts(kernels)),
        "total_kernel_ns": total(kernels),
        "total_ns": sum(total(trace.table(name)) for name in RECORDS),
        "total_op_ns": total(kernels) + total(trace.copies),
        "gpus": sorted({gpu["name"] or "" for gpu in gpus}),
        "code_objects": len(trace.code_objects) + 1,  # The JSON's arrays begin with a blank.
        "kernel_symbols": len(trace.symbols) + 1,
        "regions_by_name": counts(api),
        "rows_by_direction": {f"MEMORY_COPY_{k}": n for k, n in counts(trace.copies, "direction").items()},
    }


@pytest.mark.parametrize(("path", "facts"), list(published()))
def test_each_published_file_matches_its_facts_or_is_refused_by_name(path, facts):
    if refusal := next((cause for pattern, cause in REFUSED.items() if path.match(pattern)), None):
        with pytest.raises(wavetap.Error, match=refusal):
            wavetap.open(path)
        return
    trace = opened(path)
    found = facts_of(trace)
    assert {name: found[name] for name in facts if name in found} == {
        n: facts[n] for n in facts if n in found
    }
    assert not trace.emulated
    assert set(trace.kernels["agent"].to_pylist()) <= {gpu["agent"] for gpu in rows(trace.agents, type="GPU")}
    assert str(path) in trace.summary()
    if top := facts.get("top_kernel"):
        name = bare(top["name"])
        assert (counts(trace.kernels)[name], sums(trace.kernels, "name", "duration")[name]) == (
            top["calls"],
            top["total_ns"],
        )
    counted, expected = sums(trace.counters, "counter", "value"), facts.get("counter_sums", {})
    assert {name: value for name, value in counted.items() if name in expected} == pytest.approx(expected)
    if "most_called" in facts:
        name, calls = facts["most_called"]
        assert (counts(trace.api) + counts(trace.markers))[name] == calls
    if "agents" in facts:
        assert facts["agents"] in (len(trace.agents), counts(trace.agents, "type"))
    elif isinstance(facts.get("rows"), int) and path.name != "sysinfo.csv":
        long = "Counter_Name" in path.read_text()[:400]
        assert facts["rows"] == sum(len(trace.table(name)) for name in (["counters"] if long else RECORDS))


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_every_column_of_a_kernel_trace():
    path = CSV / "wave_gemm_gfx950/3785403_kernel_trace.csv"
    names = {
        "Queue_Id": "queue",
        "Stream_Id": "stream",
        "Thread_Id": "tid",
        "Dispatch_Id": "dispatch_id",
        "Kernel_Id": "kernel_id",
        "Kernel_Name": "name",
        "Start_Timestamp": "start",
        "End_Timestamp": "end",
        "LDS_Block_Size": "lds_bytes",
        "Scratch_Size": "scratch_bytes",
        "VGPR_Count": "vgprs",
        "SGPR_Count": "sgprs",
        **{
            f"{size}_Size_{axis}": f"{size}_{axis}".lower()
            for size in ("Grid", "Workgroup")
            for axis in "XYZ"
        },
    }
    trace = opened(path)
    assert [list(map(str, row)) for row in columns(trace.kernels, *names.values())] == [
        [row[name] for name in names] for row in read_rows(path)
    ]
    gpu = only(trace.agents, agent=trace.kernels["agent"][0].as_py())
    assert (gpu["node"], gpu["name"], gpu["gpu_index"], gpu["compute_units"]) == (2, "gfx950", 0, 256)
    assert only(trace.processes)["pid"] == 3785403


def test_what_a_file_lacks_is_null_and_is_exported_as_unknown(cli, tmp_path):
    oldest = CSV / "manual_older_layouts/a39956_kernel_trace.csv"
    kernel = only(opened(oldest).kernels)
    lacking = {"tid", "correlation_id", "stream", "enqueue", "vgprs", "sgprs", "range", "source"}
    lacking |= {"operator", "operator_id", "graph", "graph_node", "graph_range"}
    assert {name for name, value in kernel.items() if value is None} == lacking
    assert (kernel["queue"], kernel["lds_bytes"], kernel["grid_y"]) == (1, 0, 1024)

    counted = rows(opened(CSV / "manual_samples/kernel_names.csv").kernels)[0]
    assert [counted[name] for name in ("grid_x", "grid_y", "start", "duration")] == [
        1048576,
        None,
        None,
        None,
    ]

    copies = CSV / "manual_older_layouts/49f7e4_memory_copy_trace.csv"
    assert set(columns(opened(copies).copies, "bytes", "tid", "enqueue")) == {(None, None, None)}
    for path in oldest, copies:
        done = cli("export", path, "-o", path.stem, "-f", "csv,json,sdk-json,rocpd,pftrace,chrome,parquet")
        assert done.returncode == 0, done.stderr
    (row,) = read_rows(tmp_path / f"{oldest.stem}_kernel_trace.csv")
    assert (row["Thread_Id"], row["VGPR_Count"], row["Kernel_Name"]) == ("", "", kernel["name"])
    (process,) = json.loads((tmp_path / f"{copies.stem}_results.json").read_text())["rocprofiler-sdk-tool"]
    assert {(c["bytes"], c["thread_id"]) for c in process["buffer_records"]["memory_copy"]} == {(None, None)}


@pytest.mark.parametrize("path", ["matmul_systrace_gfx1035", "matmul_systrace_gfx1035/output"])
def test_the_files_of_a_process_are_joined(path):
    trace = opened(CSV / path)
    calls = by(trace.api, "correlation_id")
    assert (len(trace.processes), len(calls), len(trace.copies), len(trace.allocations)) == (
        1,
        48 + 681,
        3,
        18,
    )
    assert only(trace.kernels)["correlation_id"] == 650
    assert {(calls[c["correlation_id"]]["name"][:25], c["tid"]) for c in rows(trace.copies)} == {
        ("hsa_amd_memory_async_copy", 11789)
    }
    sizes = {a["address"]: a["bytes"] for a in rows(trace.allocations, operation="ALLOCATE")}
    frees = rows(trace.allocations, operation="FREE")
    assert frees
    assert [f["bytes"] for f in frees] == [sizes[f["address"]] for f in frees]


def test_passes_are_joined_by_launch():
    folder = CSV / "matmul_counters_12pass"
    trace = opened(folder)
    passes = {p["pid"]: p["pass_index"] + 1 for p in rows(trace.processes)}
    files = list(folder.glob("pmc_*/*/*_counter_collection.csv"))
    assert passes == {int(f.name.split("_")[0]): int(f.parents[1].name[4:]) for f in files}
    assert trace.kernels["launch"].to_pylist() == [1] * 12
    gpu = only(trace.agents, process=0, agent=only(trace.kernels, process=0)["agent"])
    assert (gpu["node"], gpu["name"]) == (
        8,
        "gfx90a",
    )  # The files call it 4: the job saw one of the node's GPUs.
    values = {row["Counter_Name"]: float(row["Counter_Value"]) for f in files for row in read_rows(f)}
    joined = only(trace.counters_by_dispatch())
    assert {name: joined[name] for name in values} == values
    assert trace.notes == []


def test_a_folder_of_several_runs_names_them():
    with pytest.raises(
        wavetap.NotATraceError, match=r"ambiguous.* 3 runs.*attn_hit_rate, .*/hit_rate, .*lds_conflict$"
    ):
        wavetap.open(CSV / "hipkittens_counters")
    assert len(opened(CSV / "hipkittens_counters/hit_rate").counters) == 241
    decode = opened(CSV / "llama_decode/decode")
    assert (len(decode.kernels), len(decode.api), len(decode.counters)) == (144, 920, 0)


def test_files_of_two_runs_under_one_name_are_not_joined(tmp_path):
    shutil.copy(CSV / "manual_samples/kernel_trace.csv", tmp_path / "out_kernel_trace.csv")
    shutil.copy(CSV / "manual_samples/counter_collection.csv", tmp_path / "out_counter_collection.csv")
    with pytest.raises(wavetap.Error, match=r"line 2: dispatch 1 ran at another time.*different runs"):
        wavetap.open(tmp_path)


def test_workloads_of_rocprof_compute():
    whole = opened(PROFILES / "rocprof_compute/vcopy_mi200")
    times = read_rows(PROFILES / "rocprof_compute/vcopy_mi200/timestamps.csv")
    assert columns(whole.kernels, "tid", "enqueue") == [(int(t["tid"]), int(t["DispatchNs"])) for t in times]
    assert columns(whole.agents, "name", "compute_units") == [("gfx90a", 104)]
    assert not [name for name in counts(whole.counters, "counter") if not name[:2].isupper()]

    rounded = opened(PROFILES / "rocprof_compute/vcopy_mi300x_a1")
    assert rounded.kernels["start"].to_pylist() == [None] * 3
    assert "8.1097E+14" in rounded.notes[0]


def test_rpd_has_grids_in_work_items_and_none_of_the_tracers_own_calls():
    trace = opened(PROFILES / "rpd/matmul/matmul_result.rpd")
    first, second = rows(trace.kernels, "start")[:2]
    assert (first["grid_x"], first["grid_y"], first["workgroup_x"]) == (
        1792,
        782,
        256,
    )  # By hipExtModuleLaunchKernel.
    assert (second["grid_x"], second["grid_y"], second["workgroup_x"]) == (128, 2, 128)  # 1 by 2 workgroups.
    assert all(name.startswith("hip") for name in counts(trace.api))
    assert rows(trace.copies, "start")[0]["bytes"] == 2_000_000_000


def test_json_against_json_load_in_any_order(tmp_path):
    (path,) = PROFILES.glob("rocprofv3_json/training_gfx950/*.json.gz")
    (process,) = json.loads(gzip.decompress(path.read_bytes()))["rocprofiler-sdk-tool"]
    expected = [
        (
            r["start_timestamp"],
            r["end_timestamp"],
            process["kernel_symbols"][r["dispatch_info"]["kernel_id"]]["formatted_kernel_name"],
            r["dispatch_info"]["grid_size"]["y"],
            r["dispatch_info"]["group_segment_size"],
            r["stream_id"]["handle"],
        )
        for r in process["buffer_records"]["kernel_dispatch"]
    ]
    names = ("start", "end", "name", "grid_y", "lds_bytes", "stream")
    assert columns(opened(path).kernels, *names) == expected

    del process["buffer_records"]["kernel_dispatch"][300:], process["agents"][0]["caches"][:]
    used = {r["dispatch_info"]["kernel_id"] for r in process["buffer_records"]["kernel_dispatch"]}
    process["kernel_symbols"] = [s for s in process["kernel_symbols"] if s["kernel_id"] in used]
    text = json.dumps(
        {"rocprofiler-sdk-tool": [process]}, sort_keys=True, indent=1
    )  # Records before their names.
    (tmp_path / "sorted.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert columns(opened(tmp_path / "sorted.json").kernels, *names) == expected[:300]
    for name, data in {"cut.json": text.encode()[:-900], "cut.json.gz": path.read_bytes()[:900_000]}.items():
        (tmp_path / name).write_bytes(data)
        with pytest.raises(wavetap.Error, match="cut short; copy it again"):
            wavetap.open(tmp_path / name)


ROCPD = PROFILES / "rocpd/bmm_hip_and_kernels/15_results.db"


def test_rocpd_against_its_own_views():
    trace = opened(ROCPD)
    with sqlite3.connect(f"file:{ROCPD}?immutable=1", uri=True) as db:
        assert columns(
            trace.kernels, "name", "start", "end", "tid", "correlation_id", "grid_z", "lds_bytes", "agent"
        ) == list(
            db.execute(
                "SELECT name, start, end, tid, stack_id, grid_z, lds_size, agent_abs_index "
                "FROM kernels ORDER BY id"
            )
        )
        arguments = collections.defaultdict(list)
        for call, *argument in db.execute("SELECT stack_id, arg_name, arg_value FROM events_args"):
            arguments[call].append(tuple(argument))
    assert {
        call: found for call, found in columns(trace.api, "correlation_id", "arguments") if found
    } == arguments


def test_version_4_of_rocpd_keeps_times_and_places_in_tables_of_their_own(tmp_path):
    path = Path(shutil.copy(ROCPD, tmp_path))
    path.chmod(0o600)
    with sqlite3.connect(path) as db:
        ((uuid,),) = db.execute("SELECT value FROM rocpd_metadata WHERE tag = 'uuid'")
        for (view,) in list(db.execute("SELECT name FROM sqlite_schema WHERE type = 'view'")):
            db.execute(f"DROP VIEW `{view}`")
        db.executescript(f"""
            CREATE TABLE rocpd_timestamp{uuid} (id INTEGER PRIMARY KEY, value);
            CREATE TABLE rocpd_info_category{uuid} AS
                SELECT id + 5000 AS id, string AS name FROM rocpd_string{uuid};
            UPDATE rocpd_event{uuid} SET category_id = category_id + 5000;
            DROP TABLE rocpd_track{uuid};
            CREATE TABLE rocpd_track{uuid} (id INTEGER PRIMARY KEY, pid, tid, agent_id, queue_id, stream_id);
        """)
        shape = ", ".join(f"{size}_size_{axis}" for size in ("grid", "workgroup") for axis in "xyz")
        for table, place, kept in (
            ("region", "NULL, NULL, NULL", "name_id"),
            ("kernel_dispatch", "agent_id, queue_id, stream_id", f"kernel_id, dispatch_id, {shape}"),
        ):
            db.executescript(f"""
                ALTER TABLE rocpd_{table}{uuid} RENAME TO old;
                INSERT INTO rocpd_track{uuid} SELECT event_id, pid, tid, {place} FROM old;
                INSERT INTO rocpd_timestamp{uuid}
                    SELECT 2 * event_id, start FROM old UNION SELECT 2 * event_id + 1, end FROM old;
                CREATE TABLE rocpd_{table}{uuid} AS SELECT id, event_id, event_id AS track_id,
                    2 * event_id AS start_id, 2 * event_id + 1 AS end_id, {kept} FROM old;
                DROP TABLE old;
            """)
    new, old = opened(path), opened(ROCPD)
    assert rows(new.api) == rows(old.api)
    assert rows(new.kernels) == [k | {"lds_bytes": None, "scratch_bytes": None} for k in rows(old.kernels)]

    path.write_bytes(ROCPD.read_bytes()[:800_000])
    with pytest.raises(wavetap.Error, match="cut short"):
        wavetap.open(path)


def test_json_of_rocm_6_2(tmp_path):
    """Its counters have no times, are numbered from 0, and carry the registers that its symbols lack."""
    info = {
        "agent_id": {"handle": 7},
        "queue_id": {"handle": 139690710949888},
        "kernel_id": 1,
        "dispatch_id": 1,
    }
    values = [{"counter_id": {"handle": 0}, "value": x} for x in (1.5, 2.0)]
    counted = {
        "dispatch_data": {"dispatch_info": info},
        "records": values,
        "arch_vgpr_count": 8,
        "sgpr_count": 16,
    }
    process = {
        "agents": [{"id": {"handle": 7}, "type": 2, "name": "gfx90a", "node_id": 4}],
        "counters": [{"agent_id": {"handle": 7}, "id": {"handle": 0}, "name": "SQ_WAVES"}],
        "code_objects": [{"code_object_id": 1, "rocp_agent": {"handle": 7}}],
        "kernel_symbols": [{"kernel_id": 1, "code_object_id": 1, "kernel_name": "fill.kd"}],
        "callback_records": {"counter_collection": [counted]},
        "buffer_records": {"kernel_dispatches": [], "page_migration": [{"kind": 12}]},
    }
    (tmp_path / "old.json").write_text(json.dumps({"rocprofiler-sdk-tool": [process, process]}))
    trace = opened(tmp_path / "old.json")
    assert columns(trace.kernels, "process", "name", "queue", "vgprs", "start") == [
        (process, "fill", 1, 8, None) for process in (0, 1)
    ]
    assert columns(trace.counters, "counter", "value") == [("SQ_WAVES", 3.5)] * 2
    assert trace.code_objects["agent"].to_pylist() == [0, 0]
    assert "page_migration" in trace.notes[0]


def test_version_3_of_rpd_has_messages_in_a_table_of_their_own(tmp_path):
    path = Path(shutil.copy(PROFILES / "rpd/matmul/matmul_result.rpd", tmp_path))
    path.chmod(0o600)
    with sqlite3.connect(path) as db:
        db.executescript("""
            CREATE TABLE rocpd_ustring AS SELECT 1 AS id, 'first launch' AS string;
            INSERT INTO rocpd_string VALUES (900, 'UserMarker');
            INSERT INTO rocpd_api SELECT 900, pid, tid, start - 1, end + 1, 900, 1
                FROM rocpd_api WHERE id = 29;
        """)
    trace = opened(path)
    assert columns(trace.markers, "name", "kind") == [("first launch", "PUSH")]
    assert trace.kernels["range"].to_pylist() == [["first launch"]] + [[]] * 29


def test_rpd_gives_a_calls_shape_to_no_graph_and_keeps_the_tracers_ranges(tmp_path):
    path = Path(shutil.copy(PROFILES / "rpd/matmul/matmul_result.rpd", tmp_path))
    path.chmod(0o600)
    with sqlite3.connect(path) as db:
        db.executescript("""
            INSERT INTO rocpd_string VALUES (900, 'aten::mm'), (901, 'rpdflush');
            INSERT INTO rocpd_api SELECT s.id, pid, tid, start - 1, end + 1, s.id, 1
                FROM rocpd_api a, rocpd_string s WHERE a.id = 29 AND s.id >= 900;
            UPDATE rocpd_api_ops SET api_id = 29 WHERE api_id = (SELECT max(api_ptr_id) FROM rocpd_kernelapi);
        """)
    trace = opened(path)
    graph = rows(trace.kernels, correlation_id=29)
    assert [(k["grid_x"], k["range"]) for k in graph] == [(None, ["aten::mm"])] * 2
    assert trace.kernels["grid_x"].null_count == 3  # The third is a FillBuffer.
    with contextlib.closing(sqlite3.connect(path)) as database:
        monitor = database.execute(
            "SELECT deviceId, [end], [end] - start, 1.0 * value FROM rocpd_monitor"
        ).fetchall()
    assert (columns(trace.sensors, "gpu_index", "time", "period", "clock"), trace.notes) == (monitor, [])


@pytest.mark.parametrize(
    "path",
    [
        "rocprofv3_csv/matmul_systrace_gfx1035/output",
        "rocpd/bmm_hip_and_kernels/15_results.db",
        "legacy_rocprof/matmul_trace",
        "rocprof_compute/vcopy_mi200",
        "rpd/matmul/matmul_result.rpd",
    ],
)
def test_every_command_takes_every_format(cli, path):
    path = PROFILES / path
    for arguments in (
        ("diff", path, path),
        ("export", path, "-f", "csv,json,rocpd,pftrace,parquet"),
        *([("view", path, "--no-open")] if path.suffix == ".rpd" else []),  # It takes seconds.
    ):
        done = cli(*arguments)
        assert done.returncode == 0, done.stderr
    assert opened(path).kernels["short_name"][0].as_py() in cli("show", path).stdout
