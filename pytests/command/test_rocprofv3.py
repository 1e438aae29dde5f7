"""rocprofv3's command lines and input files, given to `wavetap run`."""

import csv
import json
import os
import re
import socket

import pytest
import wavetap
from harness.building import release
from harness.tables import rows


@pytest.fixture(scope="module")
def counted(builder):
    return release("system", builder).program("counted")


@pytest.fixture
def count(cli, counted, tmp_path):
    """Runs a scenario, and returns the counters in the CSV files of each directory."""

    def run(*options, scenario="colours", **more):
        done = cli("run", "--vgpu", "gfx90a", *options, "--", counted, scenario, **more)
        assert done.returncode == 0, done.stderr
        found = {}
        for path in sorted(tmp_path.rglob("*_counter_collection.csv")):
            table = csv.DictReader(path.read_text().splitlines())
            found[str(path.relative_to(tmp_path)).removesuffix("_counter_collection.csv")] = [
                (row["Kernel_Name"], row["Counter_Name"], float(row["Counter_Value"])) for row in table
            ]
        return found

    return run


def waves(found):
    return [value for _, counter, value in found if counter == "SQ_WAVES"]


def test_flags_as_rocprofv3_takes_them(count, tmp_path):
    found = count(
        *["--pmc", "SQ_WAVES,GRBM_COUNT", "SQ_CYCLES", "-Tf", "CSV", "json", "-M", "off"],
        *["--kernel-include-regex", "^blue$"],
        *["--kernel-iteration-range", "[1]", "[3-4]", "-d", "out", "-o", "sub/name"],
    )
    assert waves(found["out/sub/name"]) == [100, 300, 400]
    assert {row[:2] for row in found["out/sub/name"]} == {
        ("blue", name) for name in ("SQ_WAVES", "GRBM_COUNT", "SQ_CYCLES")
    }
    # Counters alone give no trace files, though the trace has its usual tables.
    names = ["name.wavetap", "name_agent_info.csv", "name_counter_collection.csv", "name_results.json"]
    assert sorted(path.name for path in (tmp_path / "out/sub").iterdir()) == names
    assert wavetap.open(tmp_path / "out/sub/name.wavetap").api.num_rows > 0


def test_a_text_file_as_people_type_it_with_rocprofs_older_lines(count, tmp_path):
    text = "\ufeff# passes\r\n\r\nPMC : sq_waves,\tGRBM_COUNT # both\r\npmc: SQ_WAVES\r\n"
    (tmp_path / "in.TXT").write_bytes((text + "gpu: 0\r\nrange: 3 : 9\r\nkernel: red green\r\n").encode())
    found = count("-i", "in.TXT", "-f", "csv", "-o", "x")
    assert {name: waves(values) for name, values in found.items()} == {
        "pmc_1/x": [2, 20, 3, 30],
        "pmc_2/x": [2, 20, 3, 30],
    }
    assert wavetap.open(tmp_path / "x.wavetap").counters_by_dispatch().num_rows == 4


def test_each_job_has_its_own_options(count, tmp_path):
    jobs = [
        {"pmc": ["SQ_WAVES"], "kernel_include_regex": "red", "output_file": "a", "output_format": ["csv"]},
        {"pmc": "SQ_WAVES", "kernel_iteration_range": "[5]", "output_file": "b", "mangled_kernels": True},
    ]
    (tmp_path / "in.json").write_text(json.dumps({"jobs": jobs}))
    found = count("-i", "in.json", "-f", "csv", "-d", "out")
    assert waves(found["out/pass_1/a"]) == [1, 2, 3, 4, 5]
    assert [(name, value) for name, _, value in found["out/pass_2/b"]] == [
        ("red.kd", 5),
        ("green.kd", 50),
        ("_ZN5paint4blueILi7EEEvi.kd", 500),
    ]


def test_a_job_keeps_its_directory_when_another_is_split_or_cannot_be_written(cli, counted, tmp_path):
    long = "SQ_WAVES " + " ".join(f"SQ_INSTS_{k}" for k in ("VALU", "SALU", "SMEM", "LDS", "FLAT", "BRANCH"))
    jobs = [
        {"pmc": long + " SQ_CYCLES SQ_BUSY_CYCLES"},
        {"output_directory": "/proc/x"},
        {"pmc": "GRBM_COUNT"},
    ]
    (tmp_path / "in.json").write_text(json.dumps({"jobs": jobs}))
    done = cli("run", "--vgpu", "gfx90a", "-i", "in.json", "-f", "csv", "-o", "x", "--", counted, "ranges")
    assert (done.returncode, "cannot export to /proc/x" in done.stderr) == (1, True)
    assert sorted(path.name for path in tmp_path.glob("pass_*")) == ["pass_1", "pass_1_2", "pass_3"]
    assert "GRBM_COUNT" in (tmp_path / "pass_3/x_counter_collection.csv").read_text()


def test_passes_that_an_interruption_skips_are_a_failure_and_are_told(cli, tmp_path):
    (tmp_path / "in.txt").write_text("pmc: SQ_WAVES\npmc: GRBM_COUNT")
    script = "trap 'exit 0' TERM; kill -TERM $PPID; while :; do sleep 0.05; done"
    done = cli("run", "--vgpu", "gfx90a", "--no-summary", "-i", "in.txt", "--", "sh", "-c", script)
    assert done.returncode == 128 + 15
    assert "only 1 of the 2 passes ran" in done.stderr


def test_groups_take_turns_within_one_run(count, tmp_path):
    groups = "jobs:\n  - pmc_groups: [[SQ_WAVES, GRBM_COUNT], [SQ_CYCLES]]\n    pmc_group_interval: 2\n"
    (tmp_path / "in.yml").write_text(groups)
    found = count("-i", "in.yml", "-f", "csv", "-o", "x")
    assert waves(found["x"]) == [1, 10, 20, 200, 300, 4, 5, 50]
    assert [counter for _, counter, _ in found["x"]].count("SQ_CYCLES") == 7


def test_default_names_and_placeholders(cli, builder, tmp_path):
    say = ["--marker-trace", "-f", "csv", "--", builder.markers(), "say", "a b"]
    assert cli("run", *say).returncode == 0
    (path,) = tmp_path.glob("*.wavetap")
    (pid,) = wavetap.open(path).processes["pid"].to_pylist()
    assert (tmp_path / socket.gethostname() / f"{pid}_marker_api_trace.csv").exists()

    env = os.environ | {"OMPI_COMM_WORLD_RANK": "3", "OMPI_COMM_WORLD_SIZE": "8", "SLURM_JOB_ID": "77"}
    name = "%rank%of%size%-%job%-%arg1%-%ppid%"
    assert cli("run", "-d", "%cwd%/out/%pid%", "-o", name, *say, env=env).returncode == 0
    (directory,) = (tmp_path / "out").iterdir()
    stem = f"3of8-77-say-{os.getpid()}"
    assert wavetap.open(directory / f"{stem}.wavetap").processes["pid"].to_pylist() == [int(directory.name)]
    assert (directory / f"{stem}_marker_api_trace.csv").exists()


def test_python_takes_its_output_literally(tmp_path):
    assert wavetap.run(["true"], output=tmp_path / "100%pid%").path == tmp_path / "100%pid%.wavetap"


def test_collection_periods(cli, builder, tmp_path):
    periods = ["-P", "100:100:2", "50.5:50:0", "--collection-period-unit", "msec"]
    done = cli("run", *periods, "-o", "t", "--", builder.markers(), "tick")
    trace = wavetap.open(tmp_path / "t.wavetap")
    recorded = {int(marker["name"]) for marker in rows(trace.markers)}
    marks = [[int(time) / 1e6 for time in line.split()] for line in done.stdout.splitlines()]

    def collecting(ms):
        return ms % 200 >= 100 if ms < 400 else (ms - 400) % 100.5 >= 50.5

    def explains(epoch):
        return all(
            (i in recorded) in (collecting(before - epoch), collecting(after - epoch))
            for i, (before, after) in enumerate(marks)
            if after - before < 50
        )

    # The periods count from the launch, which is a little before the process's start.
    start = trace.processes["start"][0].as_py() / 1e6
    assert 0 < len(recorded) < len(marks)
    # The epochs that explain the marks may span only microseconds. The first of them puts a mark on an edge.
    edges = [100, 200, 300, *(400 + 100.5 * cycle + wait for cycle in range(100) for wait in (0, 50.5))]
    changes = [i for i in range(1, len(marks)) if (i in recorded) != (i - 1 in recorded)]
    times = [time for i in changes for time in marks[i - 1] + marks[i]]
    epochs = [time - edge + 1e-5 for time in times for edge in edges]
    assert any(explains(epoch) for epoch in epochs if start - 1000 < epoch <= start)


def test_preload_comes_first(cli):
    done = cli("run", "--preload", "libm.so.6", "libz.so.1", "--", "printenv", "LD_PRELOAD")
    assert done.stdout.startswith("libm.so.6:libz.so.1:")
    done = cli("run", "--", "printenv", "LD_PRELOAD", env=os.environ | {"ROCPROF_PRELOAD": "libm.so.6"})
    assert done.stdout.startswith("libm.so.6:")


def test_log_levels(cli):
    assert cli("run", "--log-level", "error", "--readlink", "--", "true").stderr == ""
    done = cli("run", "--log-level", "INFO", "--vgpu", "gfx90a", "--pmc", "sq_waves", "--echo", "--", "false")
    assert (done.returncode, done.stdout) == (0, 'command: ["false"]\n')
    assert re.search("counting SQ_WAVES with .*aqlprofile", done.stderr)


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ("--perfetto-buffer-size 1024", "--perfetto-buffer-size has no effect"),
        ("--kernel-include-regex a", "--kernel-include-regex has no effect without counters"),
        ("--kernel-rename", "--kernel-rename has no effect without an export"),
        ("--kokkos-trace false", None),
    ],
)
def test_no_flag_is_ignored_in_silence(cli, options, warning):
    done = cli("run", "--no-summary", *options.split(), "--", "true")
    assert done.returncode == 0
    assert warning in done.stderr if warning else done.stderr == ""


@pytest.mark.parametrize(
    ("options", "file", "message"),
    [
        ("--pc-sampling-unit time", None, "--pc-sampling-unit is not supported"),
        ("--kokkos-trace", None, "--kokkos-trace is not supported"),
        ("-p 1", None, "takes no command"),
        ("-f csv otf3", None, "otf3"),
        ("--pmc=SQ_WAVES GRBM_COUNT", None, "belongs to no option"),
        ("--pmc SQ_WAVES --rocm-root /no/such", None, "--rocm-root"),
        ("-P 1:2", None, "DELAY:DURATION:REPEAT"),
        ("-P 0:1:0 1:1:1", None, "repeats for ever"),
        ("--pmc SQ_WAVES --kernel-iteration-range 5-3", None, "rising range"),
        ("--pmc SQ_WAVES --kernel-include-regex (?!a)", None, "lookahead"),
        ("--stats --kernel-trace=false --trace kernel", None, "nothing is left to trace"),
        ("-i in.csv", "pmc: SQ_WAVES", r"\.txt"),
        ("-i in.txt", "pmc: SQ_WAVES\npcm: GRBM_COUNT", "line 2|:2:"),
        ("-i in.txt", "pmc: SQ_WAVES\npmc: GRBM_CONT", "did you mean GRBM_COUNT"),
        ("-i in.txt --pmc GRBM_COUNT", "pmc: SQ_WAVES", "give it in one place"),
        (
            "-i in.yaml",
            "jobs:\n- kernel_trace: true\n  kernal_rename: true",
            'line 3: unknown key "kernal_rename"',
        ),
        ("-i in.yaml -o b", "jobs:\n- output_file: a", "output_file is a here, but --output-file is b"),
        ("-i in.yaml", "jobs:\n- {pmc: [SQ_WAVES], pmc_groups: [[SQ_WAVES]]}", "pmc_groups"),
        ("-i in.yaml", "jobs:\n- pc_sampling_method: stochastic", "--pc-sampling-method is not supported"),
    ],
)
def test_mistakes_are_refused_before_launch(cli, tmp_path, options, file, message):
    if file:
        (tmp_path / options.split()[1]).write_text(file)
    done = cli("run", "--vgpu", "gfx90a", *options.split(), "--", "touch", "ran")
    assert done.returncode == 2
    assert re.search(message, done.stderr)
    assert len(list(tmp_path.iterdir())) == bool(file)


def test_a_library_that_is_missing_is_named(cli):
    env = os.environ | {"WAVETAP_AQLPROFILE": "/no/such.so"}
    done = cli("run", "--vgpu", "gfx90a", "--pmc", "SQ_WAVES", "--", "true", env=env)
    assert done.returncode == 1
    assert re.search("WAVETAP_AQLPROFILE: /no/such.so", done.stderr)


def test_listing(cli):
    listed = cli("run", "--vgpu", "gfx90a:2", "-L").stdout
    assert re.findall("^GPU:(.*)\nName:(.*)", listed, re.MULTILINE) == [("0", "gfx90a"), ("1", "gfx90a")]
    assert re.search(
        r"Counter_Name +:\tSQ_WAVES\n.*\nBlock +:\tSQ\nDimensions +:\t.*SHADER_ENGINE\[0:7\]", listed
    )
    assert re.search(
        r"\nTA_TA_BUSY\n.*\n +event 13 of TA, 8 x XCC", cli("counters", "--vgpu", "gfx942").stdout
    )
    names = re.findall(r"^\w+$", cli("counters", "--target", "gfx1100", "gl2c_hit").stdout, re.MULTILINE)
    assert {"GL2C_HIT", "GL2C_HIT_sum"} <= set(names)
    assert "SQ_WAVES" not in names
    assert (
        "\nVALUBusy\n" in cli("counters", "--target", "gfx90a", "valu").stdout
    )  # It needs the GPU's properties.
    assert cli("counters", "--target", "gfx1").returncode == 2


def test_a_template_runs_though_it_names_otf2_and_has_keys_outside_its_jobs(cli, tmp_path):
    (tmp_path / "in.yaml").write_text(
        "jobs:\n- {output_format: [OTF2, json], output_file: out, output_directory: d}\npmc: [A]"
    )
    done = cli("run", "--no-summary", "-i", "in.yaml", "--", "true")
    assert done.returncode == 0
    assert "otf2 is left out" in done.stderr
    assert 'in.yaml, line 3: "pmc" stands outside' in done.stderr
    assert [path.name for path in tmp_path.glob("d/**/out_*")] == ["out_results.json"]


def test_rocprofv2s_lines_choose_a_thread_trace(count, tmp_path):
    (tmp_path / "in.txt").write_text(
        "att: TARGET_CU=3\nSE_MASK=0x5 // Two engines\nDISPATCH=1\nBUFFER_SIZE=8\n"
    )
    count("-i", "in.txt", "-o", "out")
    captures = rows(wavetap.open(tmp_path / "out.wavetap").captures)
    assert [(c["target_cu"], c["shader_engine_mask"], c["dispatch_id"]) for c in captures] == [(3, 5, 2)]
