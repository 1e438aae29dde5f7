"""CSV as AMD's releases write it, and as spreadsheets save it."""

import csv
import gzip

import pytest
import wavetap
from harness.checking import opened
from harness.tables import columns, only

TIMES = ["Start_Timestamp", "End_Timestamp"]
COUNTERS = [
    ["Dispatch_Id", "Agent_Id", "Kernel_Name", "Grid_Size", "Counter_Name", "Counter_Value", *TIMES],
    [
        "1",
        "Agent 2",
        "größe(int, float)",
        "1048576",
        "FETCH_SIZE",
        "10.625000",
        "1550151853029637",
        "1550151853042437",
    ],
    [
        "2",
        "Agent 2",
        "_Z4fillPf.kd",
        "64",
        "FETCH_SIZE",
        "2.50000000e-01",
        "1550151853064037",
        "1550151853075237",
    ],
]


def save(path, table, encoding="utf-8", before="", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        file.write(before)
        csv.writer(file, **dialect).writerows(table)
    return path


def changed(old, new):
    return [[cell.replace(old, new) for cell in row] for row in COUNTERS]


SAVED = {
    "as written": (COUNTERS, {"quoting": csv.QUOTE_ALL, "lineterminator": "\n"}),
    "byte order mark": (COUNTERS, {"encoding": "utf-8-sig"}),
    "UTF-16 with tabs": (COUNTERS, {"encoding": "utf-16", "delimiter": "\t"}),
    "semicolons": (COUNTERS, {"delimiter": ";", "before": "sep=;\r\n"}),
    "decimal commas": (
        [[*r[:5], r[5].replace("625000", "625").replace(".", ","), *r[6:]] for r in COUNTERS],
        {"delimiter": ";"},
    ),
    "Macintosh": (COUNTERS, {"lineterminator": "\r"}),
    "reordered": ([row[::-1] for row in COUNTERS], {}),
    "blank rows": (
        [[], COUNTERS[0], [""] * 8, COUNTERS[1], [], COUNTERS[2], [""] * 8],
        {"before": "My run\n"},
    ),
    "letter case": ([[name.upper().replace("_", " ") for name in COUNTERS[0]], *COUNTERS[1:]], {}),
    "more columns": ([[str(i), *row, ""] for i, row in enumerate(COUNTERS)], {}),
    "thousands": (changed("1048576", "1,048,576"), {}),
    "whole numbers as floats": (changed("29637", "29637.0"), {}),
    "all digits in scientific notation": (changed("1550151853029637", "1.550151853029637e+15"), {}),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_csv_that_went_through_a_spreadsheet(way, tmp_path):
    table, options = SAVED[way]
    trace = opened(save(tmp_path / "saved.csv", table, **options))
    assert columns(trace.kernels, "name", "grid_x", "start", "duration") == [
        ("größe(int, float)", 1048576, 1550151853029637, 12800),
        ("fill(float*)", 64, 1550151853064037, 11200),
    ]
    assert columns(trace.counters, "dispatch_id", "value") == [(1, 10.625), (2, 0.25)]
    assert trace.notes == []


BROKEN = {
    'line 2: Grid_Size is "1.05E\\+06", which has lost digits': changed("1048576", "1.05E+06"),
    'Counter_Value is "1.23457E\\+11", which has lost digits': changed("10.625000", "1.23457E+11"),
    'Counter_Value is "10,625", which is ambiguous': changed("10.625000", "10,625"),
    'Counter_Value is "10.625.000", which is ambiguous': changed("10.625000", "10.625.000"),
    'Grid_Size is "1.000", which is ambiguous': changed("1048576", "1.000"),
    'line 2: Grid_Size is "-64", which is not a whole number': changed("1048576", "-64"),
    'Agent_Id is "Agent", which names no agent': changed("Agent 2", "Agent"),
    "line 3: it has 6 of the header's 8 cells, so the file is cut short": [*COUNTERS[:2], COUNTERS[2][:6]],
    "line 3: its end has too few digits": changed("1550151853075237", "155015185"),
    "line 2: it has 9 cells and the header has 8": [COUNTERS[0], [*COUNTERS[1], "1"]],
    "no column Counter_Value": [row[:5] for row in COUNTERS],
    "columns 4 and 9 are both called": [[*row, row[3]] for row in COUNTERS],
    "no header": COUNTERS[1:],
    "empty": [],
    "the limit is 2\\^62": [COUNTERS[0], [2**63 - 1, *COUNTERS[1][1:]]],
    "longer than the limit of 16 MiB": changed("größe", "x" * (17 << 20)),
    "dispatch 1 ran at another time or another kernel": [
        COUNTERS[0][:6],
        COUNTERS[1][:6],
        ["1", *COUNTERS[2][1:6]],
    ],
    'line 3: Kind is "Total", so the row is no record': [
        ["Kind", "Dispatch_Id", "Kernel_Name"],
        ["KERNEL_DISPATCH", 1, "k"],
        ["Total", 1, ""],
    ],
    'line 2: Kernel_Name is "", so the row is no record': [["Kernel_Name", *TIMES], ["", 1, 2]],
    'line 2: Function is "", so the row is no record': [["Domain", "Function", *TIMES], ["Total", "", 1, 2]],
    'line 2: Node_Id is "Total", so the row is no record': [["Node_Id", "Agent_Type"], ["Total", ""]],
    "limit of 10000 processes": [
        ["Function", "Process_Id", *TIMES],
        *(["hipFree", pid, 1, 2] for pid in range(10_001)),
    ],
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_csv_that_cannot_be_trusted_says_why(message, tmp_path):
    with pytest.raises(wavetap.Error, match=f"saved.csv.*{message}"):
        wavetap.open(save(tmp_path / "saved.csv", BROKEN[message]))


def test_a_counter_without_a_value_and_a_kernel_that_ends_too_early_are_null(tmp_path):
    table = changed("10.625000", "")
    table[2][7] = "1550151853064036"
    trace = opened(save(tmp_path / "saved.csv", table))
    assert trace.counters["value"].to_pylist() == [None, 0.25]
    assert trace.kernels["duration"].to_pylist() == [12800, None]
    assert only(trace.losses, table="kernels")["count"] == 1


def test_ranges_nest_by_time_and_a_guid_tells_processes_apart(tmp_path):
    calls = [
        [
            "Guid",
            "Domain",
            "Function",
            "Process_Id",
            "Thread_Id",
            "Correlation_Id",
            "Start_Timestamp",
            "End_Timestamp",
        ]
    ]
    kernels = [["Guid", "Kind", "Kernel_Name", "Correlation_Id", "Start_Timestamp", "End_Timestamp"]]
    for guid in "ab":  # One pid, on two hosts.
        calls += [
            [guid, "MARKER_CORE_RANGE_API", "'=inner", 5, 5, 2, 120, 140],
            [guid, "MARKER_CORE_RANGE_API", "mark", 5, 5, 4, 135, 135],
            [guid, "MARKER_CORE_RANGE_API", f'outer "{guid}"', 5, 5, 1, 100, 200],
            [guid, "MARKER_CORE_RANGE_API", "elsewhere", 5, 6, 9, 1, 900],
            *([guid, "HIP_RUNTIME_API_EXT", "hipLaunchKernel", 5, 5, t, t, t + 1] for t in (130, 150, 250)),
        ]
        kernels += [[guid, "KERNEL_DISPATCH", "k", call, 500, 600] for call in (130, 150, 250, 999)]
    save(tmp_path / "out_regions_trace.csv", calls)
    save(tmp_path / "out_kernel_trace.csv", kernels)
    trace = opened(tmp_path)
    assert trace.kernels["range"].to_pylist() == [
        names for outer in ('outer "a"', 'outer "b"') for names in ([outer, "=inner"], [outer], [], None)
    ]
    assert columns(trace.markers, "depth", "kind") == [(1, None), (2, "MARK"), (0, None), (0, None)] * 2


def test_text_that_is_not_utf_8_is_noted(tmp_path):
    assert "UTF-8" in opened(save(tmp_path / "saved.csv", COUNTERS, encoding="cp1252")).notes[0]


@pytest.mark.parametrize("quote", ['"', '""'])
def test_quotes_in_a_marker_may_be_single_as_rocprofv3_leaves_them(quote, tmp_path):
    messages = ['say "hi"', '{"step":1,"phase":"a","b":2}', "plain"]
    lines = [f'"MARKER_CORE_API","{text.replace(chr(34), quote)}",5,5,1,10,20\n' for text in messages]
    header = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
    (tmp_path / "markers.csv").write_text(header + "".join(lines))
    assert opened(tmp_path / "markers.csv").markers["name"].to_pylist() == messages


def test_a_kernel_trace_of_rocm_6_2_is_joined_to_its_counters_by_correlation_id(tmp_path):
    launches = [(7, "a"), (7, "b"), (9, "a")]  # The first two are a graph's.
    traced = [[call, name, 10 * i + 10, 11 * i + 11] for i, (call, name) in enumerate(launches)]
    counted = [[call, i + 1, name, "SQ_WAVES", i] for i, (call, name) in enumerate(launches)]
    header = ["Correlation_Id", "Dispatch_Id", "Kernel_Name", "Counter_Name", "Counter_Value"]
    save(tmp_path / "1_kernel_trace.csv", [["Correlation_Id", "Kernel_Name", *TIMES], *traced])
    save(tmp_path / "1_counter_collection.csv", [header, *counted[::-1][:1], *counted[:2]])
    trace = opened(tmp_path)
    assert columns(trace.kernels, "dispatch_id", "name", "duration") == [
        (1, "a", 1),
        (2, "b", 2),
        (3, "a", 3),
    ]
    assert columns(trace.counters, "name", "value") == [("a", 0), ("b", 1), ("a", 2)]

    save(tmp_path / "1_counter_collection.csv", [header, [0, 1, "a", "SQ_WAVES", 1]])
    assert "listed twice" in only(wavetap.open(tmp_path).losses)["reason"]


def test_what_rocpd_convert_writes(tmp_path):
    counters = ["Pid", "Process_Id", "Dispatch_Id", "Kernel_Name", "Counter_Name", "Counter_Value"]
    scratch = ["SCRATCH_MEMORY", "SCRATCH_MEMORY_FREE", 0, 1, 2]
    files = {
        "kernel_trace": [
            ["Guid", "Dispatch_Id", "Kernel_Name", *TIMES],
            ["a", 1, "k", 1, 2],
            ["b", 1, "k", 1, 3],
        ],
        "counter_collection": [counters, ["b", 6, 1, "k", "SQ_WAVES", 4]],
        "spm_counter_collection": [[*counters, "Timestamp"], ["b", 6, 1, "k", "SQ_WAVES", 1, 2]],
        "graph_launch_trace": [["Kind", "Kernel_Dispatch_Count", *TIMES], ["Graph Launch", 1, 1, 2]],
        "scratch_memory_trace": [["Guid", "Kind", "Operation", "Alloc_Flags", *TIMES], ["a", *scratch]],
        "memory_allocation_trace": [
            ["Guid", "Kind", "Operation", "Allocation_Size", *TIMES],
            ["a", *scratch],
        ],
    }
    for name, table in files.items():
        save(tmp_path / f"out_{name}.csv", table)
    trace = opened(tmp_path)
    assert columns(trace.kernels, "process", "duration") == [(0, 1), (1, 2)]
    assert columns(trace.counters, "process", "value") == [(1, 4)]
    assert len(trace.scratch) == 1
    assert [note.split()[8] for note in trace.notes] == [
        "out_graph_launch_trace.csv,",
        "out_spm_counter_collection.csv,",
    ]


WIDE = ["Dispatch_ID", "GPU_ID", "Kernel_Name", *TIMES]


def test_rocprof_compute_writes_the_means_of_its_passes_times_as_floats(tmp_path):
    times = [(41551790928449.54, 41551790935219.08), (9.5e15 + 2, 9.5e15 + 12), (2.0**54, 2.0**54 + 400)]
    table = [
        [*WIDE, "SQ_WAVES", "Remarks"],
        *([i, 0, "k", *pair, 8.0, "slow"] for i, pair in enumerate(times)),
    ]
    trace = opened(save(tmp_path / "pmc_perf.csv", table))
    assert columns(trace.kernels, "start", "end") == [(round(start), round(end)) for start, end in times]
    assert columns(trace.counters, "counter", "value") == [("SQ_WAVES", 8)] * 3
    assert "means" in trace.notes[0]
    assert trace.notes[1].endswith("no counters: Remarks")


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_a_workload_whose_passes_were_not_merged(layout, tmp_path):
    save(tmp_path / "sysinfo.csv", [["workload_name", "gpu_arch"], ["mine", "gfx950"]])
    for i, (counter, names) in enumerate({"SQ_WAVES": "ab", "TCC_HIT_sum": "ac"}.items()):
        head = [
            [*WIDE, "GUID", "PID"],
            *([n, 0, name, 1e9 * i + 1, 1e9 * i + 5, i, i] for n, name in enumerate(names)),
        ]
        if layout == "wide":
            save(tmp_path / f"pmc_perf_{i}.csv", [[*head[0], counter], *([*row, 3] for row in head[1:])])
        else:
            table = [[*head[0], "Counter_Name", "Counter_Value"], *([*row, counter, 3] for row in head[1:])]
            with gzip.open(tmp_path / f"results_pmc_perf_{i}.csv.gz", "wt") as file:
                csv.writer(file).writerows(table)
    trace = wavetap.open(tmp_path)
    trace.check()
    assert columns(trace.kernels, "process", "name", "start") == [(0, "a", 1), (0, "b", 1)]
    assert columns(trace.counters, "name", "counter") == [
        ("a", "SQ_WAVES"),
        ("a", "TCC_HIT_sum"),
        ("b", "SQ_WAVES"),
    ]
    assert "another kernel's" in only(trace.losses)["reason"]
    assert only(trace.agents)["name"] == "gfx950"


def test_a_run_in_which_no_kernel_matched_is_empty(tmp_path):
    assert len(opened(save(tmp_path / "results.csv", [["Index", "KernelName"]])).kernels) == 0
