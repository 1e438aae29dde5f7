"""The `wavetap` command."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import wavetap
from harness.tables import counts, only, own_kernels
from wavetap._program import PROGRAM


def test_run_prints_what_show_begins_with(cli, rocm, tmp_path):
    ran = cli(
        "run", "--vgpu", "gfx90a", "-d", "out", "-o", "first", "--", rocm.program("scenarios"), "copies"
    )
    shown = cli("show", "out/first.wavetap")
    assert (ran.returncode, shown.returncode) == (0, 0)
    totals, _, findings = ran.stderr[ran.stderr.index("Trace out/") :].partition("\nFindings")
    assert shown.stdout.startswith(totals)
    assert shown.stdout.endswith(findings)
    assert shown.stdout.startswith(
        "Trace out/first.wavetap: 1 process, 1 x gfx90a, exit status 0\nEmulated: "
    )
    for line in (r"Kernels: 1,", r" 1 .*% +scale<float>", r" 2 .*HOST_TO_DEVICE \(288.00 KiB\)"):
        assert re.search(line, shown.stdout)


@pytest.mark.parametrize(
    ("flags", "domains", "kernels"),
    [
        (["--hip-trace"], {"HIP_RUNTIME_API", "HIP_COMPILER_API"}, 0),
        (["--hsa-core-trace", "--kernel-trace"], {"HSA_CORE_API"}, 2),
        (["-s", "--hsa-trace=false", "--hsa-amd-trace", "--hip-trace=false"], {"HSA_AMD_EXT_API"}, 2),
        (["--hip-trace", "True", "--hip-compiler-trace=off", "--"], {"HIP_RUNTIME_API"}, 0),
        (["--kernel-trace=false"], {"HIP_RUNTIME_API"}, 0),
        (["--trace", "HIP_Compiler, kernels"], {"HIP_COMPILER_API"}, 2),
    ],
)
def test_domain_flags(cli, rocm, tmp_path, flags, domains, kernels):
    cli("run", "--vgpu=gfx90a", "-o", "t", *flags, rocm.program("scenarios"), "basic", check=True)
    trace = wavetap.open(tmp_path / "t.wavetap")
    assert (set(counts(trace.api, "domain")), len(own_kernels(trace))) == (domains, kernels)


def test_vgpu_runs_a_program_unprofiled(cli, rocm, tmp_path):
    done = cli("vgpu", "--target", "gfx90a:2", "--", rocm.program("graph"), 2, 4, 0)
    assert (done.returncode, "Trace" in done.stderr, list(tmp_path.iterdir())) == (0, False, [])


def test_a_run_inside_vgpu_is_labelled_emulated(cli, command, rocm, tmp_path):
    cli("vgpu", command, "run", "-o", "t", rocm.program("scenarios"), "reset", check=True)
    assert wavetap.open(tmp_path / "t.wavetap").emulated


@pytest.mark.parametrize("subcommand", ["run", "vgpu"])
def test_the_commands_input_output_and_status_are_its_own(cli, subcommand):
    done = cli(
        subcommand, "/bin/sh", "-c", 'cat; echo "$1 $LC_CTYPE"; exit 7', "-", "-o", input="in\n", env={}
    )
    assert (done.returncode, done.stdout) == (7, "in\n-o \n")
    assert cli(subcommand, "sh", "-c", "kill -SEGV $$").returncode == 128 + signal.SIGSEGV


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signals_reach_the_command(command, tmp_path, number):
    words = [command, "run", "-o", tmp_path / "t", "sh", "-c", "echo; exec sleep 100"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, start_new_session=True) as run:
        run.stdout.readline()
        run.send_signal(number)
    assert run.returncode == 128 + number
    assert wavetap.open(tmp_path / "t.wavetap").returncode == -number


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("run -- no-such-program", 127, "no such command.*PATH"),
        ("run ./missing", 127, "does not exist"),
        ("run /etc/passwd", 126, "permission denied.*executable"),
        ("vgpu no-such-program", 127, "no such command"),
        ("run -d /proc/nowhere touch ran", 1, "cannot write the trace.*writable"),
        ("run -d /etc/passwd touch ran", 1, "cannot write the trace.*writable"),
        ("run --kernal-trace touch ran", 2, "unknown flag: --kernal-trace.*--help"),
        ("run --trace hip,kernal touch ran", 2, 'unknown domain "kernal".*kernel'),
        ("run --vgpu gfx1 touch ran", 2, "gfx1.*gfx90a"),
        ("run --vgpu gfx90a:9 touch ran", 2, "8"),
        ("run --buffer-size 100 touch ran", 2, "4KiB to 1GiB"),
        ("run --buffer-size lots touch ran", 2, "such as 8192"),
        ("run --buffer-size 8K --buffer-watermark 9K touch ran", 2, "at most 8192"),
        ("run --buffer-policy drop touch ran", 2, "lossless or discard"),
        ("run --vgpu-skip x touch ran", 2, "add --vgpu"),
        ("vgpu --vgpu-skip ( touch ran", 2, "missing closing"),
        ("run", 2, "needs COMMAND"),
        ("profile", 2, 'unknown command "profile"'),
        ("show missing", 1, "missing is not a wavetap trace: no such file"),
        ("show /etc/passwd", 1, "a file of some other kind; give rocprofv3"),
        ("show .", 1, "no manifest.json"),
        ("diff a b c", 2, "one operand too many"),
        ("export . -f att-ui", 1, "no raw thread trace"),
        ("export . -f xml", 2, "choose from csv, .*att-ui"),
    ],
)
def test_bad_input_gets_one_line_and_nothing_runs(cli, tmp_path, arguments, status, message):
    done = cli(*arguments.split())
    assert re.fullmatch(f"wavetap: .*{message}.*\n", done.stderr)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (status, "", [])


def test_a_file_that_cannot_be_executed_leaves_no_trace(cli, tmp_path):
    (tmp_path / "junk").write_bytes(b"\0")
    (tmp_path / "junk").chmod(0o755)
    assert cli("run", "./junk").returncode == 126
    assert not list(tmp_path.glob("*.wavetap"))


def test_overwrite_keeps_the_old_trace_if_the_command_does_not_start(cli, tmp_path):
    cli("run", "-o", "t", "false")
    (tmp_path / "junk").touch(0o755)
    assert cli("run", "-o", "t", "--overwrite", "./junk").returncode == 126
    assert wavetap.open(tmp_path / "t.wavetap").returncode == 1
    cli("run", "-o", "t", "--overwrite", "true")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["junk", "t.wavetap"]


def test_ignored_signals_are_inherited(command, tmp_path):
    show = "grep SigIgn /proc/self/status"
    script = f"trap '' TERM HUP USR1 QUIT; {show}; {command} run -d {tmp_path} --no-summary {show}"
    plain, profiled = subprocess.check_output(["sh", "-c", script], text=True).splitlines()
    assert plain == profiled


def test_a_program_built_with_addresssanitizer(cli, tmp_path):
    compile_ = ["cc", "-fsanitize=address", "-xc", "-", "-o", tmp_path / "asan"]
    subprocess.run(compile_, input=b"int main() { return 5; }", check=True)
    assert cli("run", "./asan").returncode == 5


def test_a_trace_is_replaced_only_on_request(cli, tmp_path):
    cli("run", "-o", "t", "false")
    refused = cli("run", "-o", "t.wavetap", "touch", "ran")
    assert (refused.returncode, "--overwrite" in refused.stderr) == (1, True)
    assert not (tmp_path / "ran").exists()
    assert wavetap.open(tmp_path / "t.wavetap").returncode == 1
    cli("run", "-o", "t", "--overwrite", "true")
    assert wavetap.open(tmp_path / "t.wavetap").returncode == 0


def test_overwrite_spares_what_is_no_trace(cli, tmp_path):
    (tmp_path / "t.wavetap").mkdir()
    (tmp_path / "t.wavetap/thesis").touch()
    assert "is not a trace" in cli("run", "-o", "t", "--overwrite", "true").stderr
    assert (tmp_path / "t.wavetap/thesis").exists()


def test_default_names_are_unique(cli, tmp_path):
    for _ in range(2):
        cli("run", "true")
    assert len(list(tmp_path.glob("true-*.wavetap"))) == 2


def test_a_newer_format_is_refused(cli, tmp_path):
    cli("run", "-o", "t", "true")
    (tmp_path / "t.wavetap/manifest.json").write_text('{"format": "wavetap", "version": 999}')
    done = cli("show", "t.wavetap")
    assert (done.returncode, "version 999" in done.stderr, "upgrade" in done.stderr) == (1, True, True)


@pytest.mark.skipif(Path("/dev/kfd").exists(), reason="this machine has an AMD GPU")
def test_no_gpu(cli, rocm):
    assert (
        "no AMD GPU (/dev/kfd is missing); add --vgpu"
        in cli("run", rocm.program("scenarios"), "basic").stderr
    )


def test_a_program_that_only_starts_hsa(cli, rocm):
    assert "nothing was launched" in cli("run", "--vgpu=gfx90a", rocm.program("guards"), "restart").stderr


def test_a_static_program(cli, tmp_path):
    subprocess.run(
        ["cc", "-static", "-xc", "-", "-o", tmp_path / "static"], input=b"int main(){}", check=True
    )
    assert "may be static" in cli("run", "-o", "t", "./static").stderr
    assert only(wavetap.open(tmp_path / "t.wavetap").processes)["command"] == ["./static"]


def test_an_installation_whose_path_has_a_blank(rocm, tmp_path):
    program = shutil.copytree(PROGRAM.parent, tmp_path / "my venv") / "wavetap"
    words = [program, "run", "--vgpu=gfx90a", "-o", tmp_path / "t", rocm.program("scenarios"), "reset"]
    assert "Kernels: 2," in subprocess.run(words, capture_output=True, text=True).stderr


@pytest.mark.parametrize("layout", ["usual", "unknown", "linked from PATH", "linked to a cache"])
def test_the_command_finds_its_package_and_passes_all_on(command, tmp_path, layout):
    """Only where pip has laid things out in the usual way can it do without Python."""
    for directory in ("env/bin", "other/bin"):
        (tmp_path / directory).mkdir(parents=True)
    called, other = tmp_path / "env/bin/wavetap", tmp_path / "other/bin/wavetap"
    shutil.copy(command, called)
    if layout == "linked from PATH":
        other.symlink_to(called)
        called = other
    elif layout == "linked to a cache":
        called.symlink_to(called.rename(other))
    known = "bin/wavetap-python" if layout == "unknown" else "lib"
    (tmp_path / "env" / known).symlink_to(command.parents[1] / known)

    def run(*words):
        return subprocess.run(words, env={"A": "b=c"}, cwd=tmp_path, capture_output=True, text=True)

    show = ["/bin/sh", "-c", 'grep SigIgn /proc/self/status; echo "$A$LC_CTYPE"']
    assert run(called, "run", *show).stdout == run(*show).stdout
    (tmp_path / "env" / known).unlink()
    broken = run(called, "run", *show)
    assert (broken.returncode, "python -m wavetap" in broken.stderr) == (1, True)


def test_each_command_has_help_with_an_example(cli):
    names = re.findall(r"^  ([a-z]+) ", cli("--help").stdout, re.MULTILINE)
    assert {"run", "show", "view"} <= set(names)
    for name in names:
        text = cli(name, "--help").stdout
        assert re.search(f"^Example: .*wavetap {name}", text, re.MULTILINE)
        assert name == "view" or cli("help", name).stdout == text


def test_rocprofiler_variables_are_not_read(cli, builder, tmp_path):
    env = os.environ | {"ROCPROFILER_TOOL_CONTEXTS": "nonsense", "ROCPROFILER_TOOL_OUTPUT_FILE": "out.json"}
    cli("run", "-o", "t", builder.markers(), "say", "hello", env=env, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["t.wavetap"]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("d", {"diff", "doctor"}),
        ("vi", {"view"}),
        ("run --vgpu-s", {"--vgpu-skip"}),
        ("run -s --output-f", {"--output-file", "--output-format"}),
        ("view --output", {"--output-file"}),
        ("run -- app --vgpu-s", set()),
    ],
)
def test_completion_in_bash(command, typed, offered):
    script = """source <(wavetap completion bash); COMP_WORDS=(wavetap "$@") COMP_CWORD=$#
    _wavetap; echo "${COMPREPLY[@]}" """
    env = os.environ | {"PATH": f"{command.parent}:{os.environ['PATH']}"}
    printed = subprocess.check_output(["bash", "-c", script, "-", *typed.split()], env=env, text=True)
    assert set(printed.split()) == offered
