"""The keywords that stand for the command's flags, and messages that name them."""

import inspect
import re
import subprocess

import pytest
import wavetap
from harness.building import PROGRAMS
from harness.tables import counts, only, rows
from wavetap._options.flags import in_keywords
from wavetap._options.keywords import ExportOptions, Options

# These flags have no keyword of their own name. Each says what Python has in its place.
ELSEWHERE = {
    "pmc": "counters=",
    "att": "thread_trace=",
    "output-directory": "output=, directory=",
    "output-file": "output=, name=",
    "output-format": "Trace.export",
    "list-avail": "list_counters",
    "no-summary": "Python prints no summary",
    "version": "importlib.metadata",
    "echo": "nothing",
    "standby": "wavetap.arm",
    "pid": "wavetap.attach",
    "attach-duration-msec": "duration=",
}


@pytest.mark.parametrize("subcommand", ["run", "export"])
def test_every_flag_of_the_command_has_a_keyword(subcommand, cli):
    flags = re.findall(r"^ +(?:-\w, )?--([\w-]+)", cli(subcommand, "--help").stdout, re.MULTILINE)
    assert len(flags) > 10
    assert {flag for flag in flags if "--" in in_keywords(f"--{flag}")} <= ELSEWHERE.keys()


def test_help_lists_every_keyword():
    for function, options in ((wavetap.run, Options), (wavetap.Trace.export, ExportOptions)):
        listed = re.findall(r"^    (\w+): \S", inspect.getdoc(function).partition("Keyword Args:")[2], re.M)
        assert listed == list(options.__annotations__)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("add --pmc or --att", "add counters= or thread_trace="),
        ("add --vgpu gfx90a to run", 'add vgpu="gfx90a" to run'),
        ("use --buffer-policy lossless", 'use buffer_policy="lossless"'),
        ("--att-mode device, or --att-buffers 1", 'ThreadTrace(mode="device"), or ThreadTrace(buffers=1)'),
        ("--att-mode is wrong", "ThreadTrace(mode=) is wrong"),
        ("give an --att-buffer-size from 1MiB", "give a value of ThreadTrace(buffer_size=) from 1MiB"),
        ("Record them with --hip-trace.", 'Record them with trace=["hip"].'),
        ("use `wavetap run --sample`", "use wavetap.run(sample=True)"),
        ("or add --unnamed to probe", "or add Instrument(unnamed=True) to probe"),
        ("a folder that `rocprofv3 --att` wrote", None),
        ("in a container, pass --device /dev/dri", None),
        ('unknown domain "a \\" --pmc b"', None),
        ("cannot open /tmp/--pmc, --range/x or --range.csv", None),
    ],
)
def test_the_rule_that_rewords_messages(message, expected):
    assert in_keywords(message) == (expected or message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trace": []}, 'such as trace=["kernel"]'),
        ({"buffer_size": "big"}, 'invalid argument "big" for buffer_size=: '),
        ({"lines": "maybe"}, "for lines=: "),
        ({"max_threads": 0}, "max_threads= is 0"),
        ({"vgpu_chaos": 1}, 'add vgpu="gfx90a"'),
        ({"counters": "SQ_WAVES", "dispatch_range": "x"}, "dispatch_range=: "),
        ({"counters": "SQ_WAVE", "vgpu": "gfx90a"}, "extra_counters= adds definitions"),
        ({"rocm_root": "/no/such", "counters": "SQ_WAVES"}, "rocm_root=: "),
        ({"thread_trace": wavetap.ThreadTrace(mode="dispatch", buffers=3)}, 'ThreadTrace(mode="device")'),
        ({"instrument": wavetap.Instrument(label="x")}, 'Instrument(label=) does not take "x"'),
        ({"instrument": True}, "such as wavetap.Instrument()"),
        ({"instrument": wavetap.Instrument(), "input": "a.txt"}, "cannot go with input="),
    ],
)
def test_errors_name_keywords(options, message):
    with pytest.raises(wavetap.UsageError, match=re.escape(message)) as refused:
        wavetap.run(["true"], **options)
    assert "--" not in str(refused.value)


def test_warnings_and_notes_name_keywords(capfd):
    wavetap.run(["true"], gpu_index=1)
    assert (
        capfd.readouterr().err
        == "wavetap: warning: gpu_index= has no effect without counters; add counters=\n"
    )
    wavetap.run(["true"], gpu_index=1, log_level="error")
    assert capfd.readouterr().err == ""


def test_users_text_that_looks_like_a_flag_is_left_alone(tmp_path):
    path = tmp_path / "with --overwrite and --pmc x.wavetap"
    wavetap.run(["true"], output=path)
    with pytest.raises(wavetap.LaunchError, match=re.escape(f"{path} already exists") + ".*overwrite=True"):
        wavetap.run(["true"], output=path)
    with pytest.raises(wavetap.NotATraceError, match="a --range b"):
        wavetap.open(tmp_path / "a --range b")
    with pytest.raises(wavetap.UsageError, match='"a --pmc b"'):
        wavetap.run(["true"], trace="a --pmc b")


def test_preload(builder, capfd):
    library = builder.make("libpreloaded.so", "cc", "-shared", "-fPIC", PROGRAMS / "chosen_library.c")
    wavetap.run(["cat", "/proc/self/maps"], preload=library)
    assert str(library) in capfd.readouterr().out


def test_an_input_file_runs_each_of_its_jobs(builder, profile, tmp_path):
    (tmp_path / "jobs.yaml").write_text("jobs:\n  - marker_trace: true\n  - kernel_trace: true\n")
    trace = profile(builder.markers(), "say", "once", vgpu=None, input=tmp_path / "jobs.yaml")
    first, _ = rows(trace.processes, "pass_index")
    assert only(trace.markers)["process"] == first["process"]


def test_instrument_probes_the_chosen_functions(builder, profile, capfd):
    sources = [PROGRAMS / "chosen.cpp", "-x", "c", PROGRAMS / "chosen_library.c"]
    app = builder.make("chosen-alone", "c++", *sources)
    chosen = wavetap.Instrument(function_restrict=["^inner$", "^outer$"], function_exclude="^inner$")
    assert counts(profile(app, 17, vgpu=None, instrument=chosen).host_calls)["outer"] == 17
    assert re.search(r"wavetap: chosen-alone: 1 of \d+ functions chosen", capfd.readouterr().err)
    profile(app, 1, vgpu=None, instrument=wavetap.Instrument(min_instructions=10**6))
    assert "lower Instrument(min_instructions=)" in capfd.readouterr().err


def test_list_counters_has_what_the_command_lists(command):
    table = wavetap.list_counters("^sq_waves", target="gfx942")
    listing = subprocess.check_output([command, "counters", "--target=gfx942", "^sq_waves"], text=True)
    assert table["name"].to_pylist() == re.findall(r"^SQ_\w+$", listing, re.MULTILINE)
    waves, derived = only(table, name="SQ_WAVES"), only(table, name="SQ_WAVES_sum")
    assert (waves["target"], waves["block"], waves["event"], waves["expression"]) == ("gfx942", "SQ", 4, None)
    assert (derived["block"], derived["expression"]) == (None, "reduce(SQ_WAVES, sum)")
    assert wavetap.list_counters("no such counter", vgpu="gfx90a").schema == table.schema
    with pytest.raises(wavetap.UsageError, match="or definitions with extra_counters="):
        wavetap.list_counters(target="gfx1")
