"""`wavetap instrument`: its selection, its labels, the files that it writes, and what it refuses."""

import collections
import os
import re
import shutil
import struct
import subprocess

import pytest
import wavetap
from harness.building import PROGRAMS, STRICT
from harness.checking import output

OWN = {"main", "inner", "outer", "twice<int>", "through", "parse", "large", "shapes::Box::larger"}
LIBRARY = {"library_work", "library_helper"}
CHOSEN = PROGRAMS / "chosen.cpp"


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def listed(text, kind="instrumented"):
    """The functions of a --print-KIND list, each with what follows its count."""
    return dict(re.findall(rf"^\[{kind}\]    \[(.*)\]\[\d+\] ?(.*)$", text, re.MULTILINE))


def counts(path):
    """How often each probed function was called."""
    trace = wavetap.open(path)
    trace.check()
    found = collections.Counter()
    for node in trace.call_tree.to_pylist():
        if node["depth"] > 0:
            found[node["name"]] += node["count"]
    return dict(found)


@pytest.fixture(scope="module")
def library(builder):
    return builder.make("libchosen.so", "cc", "-g", "-shared", "-fPIC", PROGRAMS / "chosen_library.c")


@pytest.fixture(scope="module")
def link(library):
    return [f"-L{library.parent}", "-lchosen", f"-Wl,--enable-new-dtags,-rpath,{library.parent}"]


@pytest.fixture(scope="module")
def app(builder, link):
    return builder.make("chosen", "c++", "-g", CHOSEN, *link)


@pytest.fixture
def choose(cli, app):
    def run(*flags, program=app):
        result = cli("instrument", "--simulate", "--print-instrumented", "functions", *flags, "--", program)
        return set(listed(succeeded(result)))

    return run


def test_rewrite_caller(cli, app, tmp_path):
    before = app.read_bytes(), app.stat().st_mtime_ns
    flags = (
        "-e -i 256 --caller-include ^inner -v 2 --print-instrumented functions --print-instrumented functions"
    )
    text = succeeded(cli("instrument", "-o", "app.inst", *flags.split(), "-E", "large", "--", app, 17))
    assert "[rocprof-sys][exe] [function][Forcing] caller-include-regex :: 'outer'...\n" in text
    assert "[rocprof-sys][exe] [function][Skipping] min-instructions :: 'inner'...\n" in text
    assert f"\n[instrumented] {CHOSEN}:\n[instrumented]    [outer][" in text
    assert "number of calls" not in text
    assert (app.read_bytes(), app.stat().st_mtime_ns) == before

    assert output(tmp_path / "app.inst", "17") == "[chosen] number of calls made = 17\n"
    settings = os.environ | {"ROCPROFSYS_COUT_OUTPUT": "ON"}
    assert re.search(
        r">>> ._outer ([ \|]+) 17", succeeded(cli("run", "-o", "t", "--", "./app.inst", 17, env=settings))
    )
    assert counts(tmp_path / "t.wavetap") == {"outer": 17}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {"large"}),
        ("-i 0", OWN | LIBRARY),
        ("-r 0", OWN | LIBRARY),
        ("-i 0 -r 4096", {"large"}),
        ("-e -i 100000", set()),
        ("-I ^inner$ twice", {"large", "inner", "twice<int>"}),
        ("-I inner -I outer -E inner", {"large", "outer"}),
        ("-R ^(inn|out)er$ -I parse", {"inner", "outer"}),
        ("-R ^(inn|out)er$ -E ^o", {"inner"}),
        ("-R outer --dynamic-callsites", {"outer", "through"}),
        ("-E through --dynamic-callsites", {"large"}),
        ("-R outer -m parse", {"outer", "parse"}),
        (r"-R \(", set()),
        (r"-R \(char.const --label args", {"parse", "library_work"}),
        ("--caller-include ^atoi$ helper", {"large", "parse", "library_work"}),
        (r"-R ^in++er$ ^\w+ter$", {"inner", "outer"}),
        ("-MI libchosen", {"large"} | LIBRARY),
        (r"-MR=^chosen\.cpp$", OWN),
        (r"-MR library\.c -R work|main", {"library_work"}),
        ("-i 0 -ME libchosen -I library", OWN),
        ("-i 0 --linkage weak", {"twice<int>", "shapes::Box::larger"}),
        ("-i 0 --linkage global --visibility default", {"main", "inner", "outer", "large", "library_work"}),
        ("-R inner --linkage weak --traps false", {"inner"}),
    ],
)
def test_selection(choose, flags, expected):
    assert choose(*flags.split()) == expected


def test_system_libraries_are_probed_only_if_named(choose, builder, link):
    program = builder.make("chosen-with-libm", "c++", CHOSEN, *link, "-Wl,--no-as-needed", "-lm")
    assert choose("-R", "^(frexp|qsort)$", program=program) == set()
    assert choose("-R", "^(frexp|qsort)$", "-MR", r"^lib[mc]\.so", program=program) == {"frexp"}


def test_lists(cli, app):
    flags = (
        "--print-available modules --print-instrumented pair --print-excluded functions -v -R outer -E parse"
    )
    text = succeeded(cli("instrument", "--simulate", *flags.split(), "--", app))
    instructions = len(
        re.findall(
            r"^ +\w+:\t", output("objdump", "--no-show-raw-insn", "--disassemble=_Z5outerv", app), re.M
        )
    )
    assert f"[instrumented]    [{CHOSEN}] --> [outer][{instructions}]\n" in text
    assert f"[available]    [{PROGRAMS / 'chosen_library.c'}]\n" in text
    reasons = listed(text, "excluded")
    assert (OWN | LIBRARY) - set(reasons) == {"outer"}
    assert [reasons[name] for name in ("parse", "inner", "_start")] == [
        "function-exclude-regex",
        "function-restrict-regex",
        "start-up-code",
    ]
    assert "[Skipping] start-up-code :: '_start'" in text
    assert "[Forcing]" not in text


def line_of(path, text):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)


@pytest.mark.parametrize("compiler", ["c++ -gdwarf-4", "c++ -g", "clang++-19 -g"])
def test_signatures(cli, builder, link, compiler):
    program = builder.make("chosen-" + compiler.replace(" ", ""), *compiler.split(), CHOSEN, *link)
    text = succeeded(cli("instrument", "--simulate", "--print-available", "functions+", "--", program))
    box = "shapes::Box const&"
    helper = line_of(PROGRAMS / "chosen_library.c", "static long")
    assert set(listed(text, "available")) >= {
        f"void outer() [chosen.cpp:{line_of(CHOSEN, 'void outer')}]",
        f"int twice<int>(int) [chosen.cpp:{line_of(CHOSEN, 'T twice')}]",
        f"int through(int (*)(int)) [chosen.cpp:{line_of(CHOSEN, 'int through')}]",
        f"int main(int, char**) [chosen.cpp:{line_of(CHOSEN, 'int main')}]",
        f"{box} shapes::Box::larger({box}) const [chosen.cpp:{line_of(CHOSEN, '&larger')}]",
        f"long int library_helper(long int (*)(int, ...), long unsigned int) [chosen_library.c:{helper}]",
    }


def test_launch_patches_the_program_and_its_library(cli, app, tmp_path):
    flags = ["-R", "inner|helper", "--label", "return", "file", "-d", "traces", "--name", "first"]
    assert succeeded(cli("instrument", *flags, "--", app, 5)) == "[chosen] number of calls made = 5\n"
    expected = {"void inner [chosen.cpp]": 5, "long int library_helper [chosen_library.c]": 1}
    assert counts(tmp_path / "traces/first.wavetap") == expected


def test_launch_needs_no_dashes_and_passes_on_the_status(cli, app, tmp_path):
    succeeded(cli("instrument", "-v", "-MR", "chosen.cpp", "-R", "outer", "--name", "t", app, 2, "-v"))
    assert counts(tmp_path / "t.wavetap") == {"outer": 2}
    assert cli("instrument", "-M", "sampling", "--", "sh", "-c", "exit 7").returncode == 7


def test_a_rewritten_library_keeps_its_name_and_its_probes(cli, app, library, tmp_path):
    shutil.copy(library, tmp_path)
    succeeded(cli("instrument", "-R", "helper", "-o", "--", library.name))
    settings = os.environ | {"LD_LIBRARY_PATH": str(tmp_path / "instrumented")}
    succeeded(cli("instrument", "-e", "-R", "outer|library", "--name", "t", "--", app, 3, env=settings))
    assert counts(tmp_path / "t.wavetap") == {"outer": 3, "library_helper": 1}


def test_default_names_of_the_output(cli, app, tmp_path):
    succeeded(cli("instrument", "-o", "--", app))
    shutil.copy(app, tmp_path / "local")
    succeeded(cli("instrument", "-o", "-i", "5", "--", "local"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["chosen", "local", "local.inst"]


def test_settings_travel_with_the_file(cli, app):
    succeeded(cli("instrument", "-o", "loud", "-R", "outer", "--env", "ROCPROFSYS_COUT_OUTPUT=ON", "--", app))
    assert "|_outer" in succeeded(cli("run", "--", "./loud", 1))
    quiet = os.environ | {"ROCPROFSYS_COUT_OUTPUT": "OFF"}
    assert "|_outer" not in succeeded(cli("run", "--", "./loud", 1, env=quiet))
    assert "|_outer" in succeeded(
        cli("instrument", "-R", "outer", "--env", "ROCPROFSYS_COUT_OUTPUT=ON", "--", app, 1)
    )


def test_sampling_mode_probes_nothing(cli, app, tmp_path):
    succeeded(cli("instrument", "-o", "sampled", "-M", "sampling", "-i", "0", "--", app))
    assert b"ROCPROFSYS_USE_SAMPLING=ON\0" in (tmp_path / "sampled").read_bytes()
    succeeded(cli("run", "-o", "t", "--", "./sampled", 1))
    assert wavetap.open(tmp_path / "t.wavetap").call_tree["name"].to_pylist() == ["sampled"]


LEFT_ALONE = {
    "branch-into-patch": "entered_from_outside in_jump_table label_in_data label_by_arithmetic "
    "with_landing_pad with_inner_label",
    "loop-at-entry": "entry_in_jump_table cramped_loop",
    "uses-its-return-address": "reads_return pops_return reads_return_undescribed jumps_to_reader "
    "jumps_to_that jumps_to_dlsym jumps_to_vfork",
    "too-small": "cramped before_used_padding",
    "return-into-patch": "cramped_call",
    "unmovable-instruction": "counted_branch",
    "undecodable": "with_data",
    "not-entered-by-a-call": "red_zone.cold",
    "entered-by-falling-through": "fallen_into",
    "overlapping": "around within",
    "no-size": "unsized",
    "switches-stacks": "loads_stack",
    "split-stack": "splits_stack",
    "ifunc-resolver": "resolved",
}


@pytest.mark.parametrize("linking", ["-pie", "-no-pie", "-Wl,-z,pack-relative-relocs", "-fuse-ld=gold"])
def test_hard_entries(cli, builder, tmp_path, linking):
    sources = [PROGRAMS / "entries.c", PROGRAMS / "entries.S"]
    program = builder.make(f"entries{linking}", "cc", *STRICT, *sources, linking)
    expected = output(program)
    flags = ["-i", "0", "-E", "^(main|twice)$"]
    text = succeeded(cli("instrument", "-o", "inst", *flags, "--print-excluded", "functions", "--", program))
    reasons = {name: why for name, why in listed(text, "excluded").items() if why != "start-up-code"}
    reasons = {name: why for name, why in reasons.items() if name not in ("main", "twice")}
    assert reasons == {name: why for why, names in LEFT_ALONE.items() for name in names.split()}

    assert output(tmp_path / "inst") == expected
    assert succeeded(cli("run", "-o", "rewritten", "--", "./inst")) == expected
    assert succeeded(cli("instrument", "--name", "launched", *flags, "--", program)) == expected
    calls = dict.fromkeys(re.findall(r"^end (probed_\w+)", sources[1].read_text(), re.MULTILINE), 3)
    assert counts(tmp_path / "rewritten.wavetap") == counts(tmp_path / "launched.wavetap") == calls


def test_text_relocations(cli, builder):
    flags = ["-shared", "-fno-pic", "-mcmodel=large", "-Wl,-z,notext"]
    relocated = builder.make("librelocated.so", "cc", *flags, PROGRAMS / "chosen_library.c")
    text = succeeded(
        cli("instrument", "--simulate", "-i", "0", "--print-excluded", "functions", "--", relocated)
    )
    reasons = listed(text, "excluded")
    assert reasons["library_work"] == "text-relocation"
    assert "library_helper" not in reasons


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_tools_accept_rewritten_files(cli, builder, link, tmp_path, linker):
    flags = [f"-fuse-ld={linker}", "-Wl,--build-id"]
    library = builder.make(
        f"lib-{linker}.so", "clang-19", *flags, "-shared", "-fPIC", PROGRAMS / "chosen_library.c"
    )
    program = builder.make(f"chosen-{linker}", "clang++-19", *flags, CHOSEN, *link)
    settings = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    for original, copy in (library, tmp_path / "libchosen.so"), (program, tmp_path / "app"):
        succeeded(cli("instrument", "-R", "outer|helper", "-o", copy, "--", original))
        assert subprocess.run(["readelf", "-aW", copy], capture_output=True, check=True).stderr == b""
        assert output("readelf", "-n", copy) == output("readelf", "-n", original)
        assert ".note.gnu.build-id" in output("readelf", "-lW", copy)
        output("strip", copy)
    assert f"{tmp_path}/libchosen.so" in output("ldd", tmp_path / "app", env=settings)
    succeeded(cli("run", "-o", "t", "--", "./app", 4, env=settings))
    assert counts(tmp_path / "t.wavetap") == {"outer": 4, "library_helper": 1}


def test_a_library_whose_code_follows_its_headers(cli, app, tmp_path):
    layout = "SECTIONS { . = SIZEOF_HEADERS; .text : { *(.text*) } } INSERT BEFORE .dynsym;"
    (tmp_path / "layout").write_text(layout)
    flags = [
        "-fuse-ld=lld",
        "-shared",
        "-fPIC",
        "-Wl,--build-id=none,--no-rosegment,-T,layout",
        PROGRAMS / "chosen_library.c",
    ]
    output("clang-19", *flags, "-o", "tight.so", cwd=tmp_path)
    succeeded(cli("instrument", "-R", "helper", "-o", "libchosen.so", "--", "tight.so"))
    assert "starting at offset 64\n" not in output("readelf", "-lW", tmp_path / "libchosen.so")
    succeeded(cli("run", "-o", "t", "--", app, 1, env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}))
    assert counts(tmp_path / "t.wavetap") == {"library_helper": 1}


def test_huge_arrays_leave_launch_mode(cli, builder, link, tmp_path):
    (tmp_path / "huge.cpp").write_text("char huge[2ul << 30];")
    program = builder.make("chosen-huge", "c++", "-mcmodel=medium", CHOSEN, tmp_path / "huge.cpp", *link)
    assert "leave out -o" in cli("instrument", "-R", "inner", "-o", "inst", "--", program).stderr
    succeeded(cli("instrument", "-R", "inner", "--name", "t", "--", program, 3))
    assert counts(tmp_path / "t.wavetap") == {"inner": 3}


def test_copies_and_parts_are_named_after_their_function(choose, tmp_path):
    names = ["plain.constprop.0.isra.0", "_ZN5space4workEi.lto_priv.0", "split.part.0"]
    source = "".join(
        f'int f{i}(int x) asm("{name}"); int f{i}(int x) {{ return x; }}' for i, name in enumerate(names)
    )
    output("cc", "-shared", "-x", "c", "-", "-o", tmp_path / "copies.so", input=source)
    assert choose("-i", "0", program="copies.so") == {"plain", "space::work", "split.part"}


def test_a_rewritten_file_claims_no_shadow_stack(cli, builder, link, tmp_path):
    program = builder.make("chosen-cet", "c++", "-fcf-protection", "-Wl,-z,ibt,-z,shstk", CHOSEN, *link)
    assert "x86 feature: IBT, SHSTK\n" in output("readelf", "-n", program)
    succeeded(cli("instrument", "-i", "0", "-o", "inst", "--", program))
    assert "x86 feature: IBT\n" in output("readelf", "-n", tmp_path / "inst")
    assert re.search(r"<_Z5outerv>:\n.*endbr64\n.*jmp", output("objdump", "-d", tmp_path / "inst"))


def test_stripped_files(cli, choose, app, library, tmp_path):
    output("strip", library, "-o", tmp_path / "exported.so")
    assert choose("-i", "0", program="exported.so") == {"library_work"}

    output("strip", app, "-o", tmp_path / "bare")
    result = cli("instrument", "-o", "inst", "--", "./bare")
    assert result.returncode == 1
    assert "is stripped" in result.stderr
    assert "--unnamed" in result.stderr
    address = int(re.search(r"(\w+) T _Z5outerv", output("nm", app))[1], 16)
    succeeded(cli("instrument", "--unnamed", "-i", "0", "--name", "t", "--", "./bare", 6))
    assert counts(tmp_path / "t.wavetap")[f"bare+{address:#x}"] == 6

    output("objcopy", "--only-keep-debug", app, "bare.debug", cwd=tmp_path)
    output("objcopy", "--add-gnu-debuglink=bare.debug", "bare", cwd=tmp_path)
    assert choose("-MR", "chosen.cpp", program="./bare") == OWN


def test_a_function_that_was_asked_for_in_vain_is_named(cli, builder):
    program = builder.make(
        "entries-pie", "cc", *STRICT, PROGRAMS / "entries.c", PROGRAMS / "entries.S", "-pie"
    )
    result = cli("instrument", "-e", "--simulate", "-R", "^(cramped|_start|main)$", "--", program)
    assert result.returncode == 0
    assert re.fullmatch(r".*: 1 of \d+ functions chosen; cannot probe cramped \(too-small\)\n", result.stderr)


def test_warnings_are_errors_on_request(cli, app, tmp_path):
    result = cli("instrument", "-o", "first", "--name", "t", "--", app)
    assert result.returncode == 0
    assert "--name has no effect with -o" in result.stderr
    assert cli("instrument", "-e", "-o", "second", "--name", "t", "--", app).returncode == 1
    assert [path.name for path in tmp_path.iterdir()] == ["first"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-I (", "--function-include: error parsing regexp: missing closing ): `(`"),
        ("-MR *.cpp", "--module-restrict: error parsing regexp"),
        ("-E", "--function-exclude needs a pattern"),
        ("-i -5", "--min-instructions"),
        ("--label values", "choose from args, file, line, return"),
        ("--print-excluded all", "choose from functions, functions+"),
        ("--env QUIET", "write NAME=VALUE"),
        ("--env ROCPROFSYS_SAMPLING_FREQ=fast", "ROCPROFSYS_SAMPLING_FREQ"),
        ("-M coverage", "--mode coverage is not supported"),
        ("-l", "--instrument-loops (-l) is not supported"),
        ("-p 1", "--pid (-p) is not supported"),
        ("--allow-overlapping", "--allow-overlapping is not supported"),
        ("--dyninst-options TypeChecking SaveFPR", "--dyninst-options is not supported"),
        ("--frobnicate", "unknown flag: --frobnicate"),
    ],
)
def test_bad_flags(cli, app, tmp_path, flags, message):
    result = cli("instrument", "-o", "inst", *flags.split(), "--", app)
    assert result.returncode == 2
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == []


def changed(data, offset, layout, value):
    return data[:offset] + struct.pack(layout, value) + data[offset + struct.calcsize(layout) :]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda _: b"#!/bin/sh\n", "is a script"),
        (lambda _: b"", "is not an ELF file"),
        (lambda data: changed(data, 18, "<H", 183), "is for another architecture (AARCH64"),
        (lambda data: changed(data, 16, "<H", 1), "is not an executable or a shared library"),
        (lambda data: data[: len(data) // 2], "is a damaged ELF file"),
        (lambda data: changed(data, 64 + 2 * 56 + 32, "<Q", 1 << 40), "is a damaged ELF file"),
    ],
    ids=["script", "empty", "foreign", "object", "cut", "segment"],
)
def test_bad_files(cli, app, tmp_path, make, message):
    (tmp_path / "bad").write_bytes(make(app.read_bytes()))
    (tmp_path / "bad").chmod(0o755)
    for mode in ["-o", "inst"], []:
        result = cli("instrument", *mode, "--", "./bad")
        assert result.returncode == 1
        assert f"wavetap: ./bad {message}" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bad"]


def test_other_refusals(cli, builder, app, library, tmp_path):
    def refusal(*arguments):
        result = cli("instrument", *arguments)
        assert result.returncode != 0
        return result.stderr

    (tmp_path / "start.c").write_text("void _start(void) { __builtin_trap(); }")
    for linking in "-static", "-static-pie":
        static = builder.make(f"start{linking}", "cc", linking, "-nostdlib", tmp_path / "start.c")
        assert "is statically linked" in refusal("--", static)
    assert "is a library" in refusal("--", library)
    assert "does not exist" in refusal("-o", "inst", "--", "./absent")
    assert "has no function" in refusal("-m", "absent", "--", app)
    assert "is not a regular file" in refusal("-o", tmp_path, "--", app)

    before = app.read_bytes()
    (tmp_path / "link").symlink_to(app)
    assert "is the input file" in refusal("-o", "link", "--", app)
    assert app.read_bytes() == before
    (tmp_path / "archive").write_bytes(before + b"payload")
    assert "has data appended" in refusal("-o", "inst", "--", "archive")
    succeeded(cli("instrument", "-o", "inst", "--", app))
    assert "is already instrumented" in refusal("--", "./inst")
