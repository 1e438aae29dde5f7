"""Builds the wheel's native parts: the command, the probe, the agent, the virtual GPU and the extension."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

GO_BUILD = ["build", "-trimpath", "-buildvcs=false"]
CC = os.environ.get("CC", "cc")
C_FLAGS = ["-O2", "-Wall", "-Wextra", "-fPIC", "-fvisibility=hidden"]
# A guest is a Go runtime inside a process that is not wavetap's. It must not preempt with SIGURG, which
# the program or another Go runtime may use, nor keep the files of its cgroup open.
GUEST_SETTINGS = "-X runtime.godebugDefault=asyncpreemptoff=1,containermaxprocs=0"
# Each edit is a file of Go's runtime, a pattern in that file, and its replacement.
THREAD_EDITS = [
    (
        "proc.go",
        r"^func newm\(fn func\(\), pp \*p, id int64\) {",
        r"\g<0> if awaitThread(fn, pp, id) { return }",
    ),
    ("proc.go", r"^func mput\(mp \*m\) {", r"\g<0> if takeWaitingP(mp) { return }"),
    ("proc.go", r"if (notetsleep\(&sched\.(stopnote|safePointNote),)", r"if serveWaitingPs(); \1"),
    ("cgo/gcc_libinit.c", r"tries < 20; tries\+\+", "tries < 20; tries += tries < 19 || !runtime_init_done"),
]
GUEST_EDITS = [
    ("sigtab_linux_generic.go", r"(/\* (?:16|17|27|34) \*/ \{\w+) \+ _SigUnblock", r"\1"),
    ("signal_unix.go", r"^\t+setsigstack\(i\)$", ""),
]
STABLE_ABI = "-DPy_LIMITED_API=0x030A0000"  # That of Python 3.10.


def run(*command: str | Path, cwd: Path, **env: str) -> None:
    """Run one step of the build."""
    subprocess.run(command, cwd=cwd, env={**os.environ, "CGO_ENABLED": "1", **env}, check=True)


def patch(path: Path, pattern: str, replacement: str = "") -> None:
    """Replace a pattern in a file of Go's or gopy's, and fail if the pattern is not there."""
    text, count = re.subn(pattern, replacement, path.read_text(), flags=re.MULTILINE)
    if not count:
        raise RuntimeError(f"{path.name} is not as this build expects: it lacks {pattern!r}")
    path.write_text(text)


def build_go(package: str, output: Path, cwd: Path, *flags: str, guest: bool = False) -> None:
    """Build with a Go runtime that goes on when it can start no more threads; cmd/_runtime says how.

    A guest's runtime also leaves the signals of the process that loads it alone. Go's threads unblock
    SIGCHLD, SIGPROF and SIGRTMIN whatever mask they inherit, and would swallow those that the program
    waits for; and Go adds SA_ONSTACK to the program's handlers. Files in the package's `_runtime` folder
    replace those of the runtime that have their names.
    """
    goroot = subprocess.check_output(["go", "env", "GOROOT"], cwd=cwd, text=True).strip()
    with tempfile.TemporaryDirectory() as directory:
        # Go refuses an overlay on a toolchain in the module cache, unless it is reached by another path.
        link, overlay = Path(directory, "go"), Path(directory, "overlay.json")
        link.symlink_to(goroot)
        runtime = link / "src/runtime"
        added = [*Path(__file__).parent.parent.glob("cmd/_runtime/*"), *(cwd / package).glob("_runtime/*")]
        files = {runtime / path.name: path for path in added}
        for name, pattern, replacement in [*THREAD_EDITS, *(GUEST_EDITS if guest else [])]:
            if runtime / name not in files:
                files[runtime / name] = shutil.copyfile(runtime / name, Path(directory, Path(name).name))
            patch(files[runtime / name], pattern, replacement)
        overlay.write_text(json.dumps({"Replace": {str(old): str(new) for old, new in files.items()}}))
        flags = (f"-overlay={overlay}", *flags)
        run(link / "bin/go", *GO_BUILD, *flags, "-o", output, package, cwd=cwd, GOROOT=str(link))


def build_program(package: str, output: Path, root: Path, link_flags: str = "") -> None:
    """Build a Go program."""
    build_go(package, output, root, f"-ldflags=-s -w {link_flags}")


def build_guest(package: str, output: Path, cwd: Path, mode: str = "c-shared", link_flags: str = "") -> None:
    """Build a Go library, for a process that is not wavetap's."""
    flags = [f"-buildmode={mode}", f"-ldflags=-s -w {GUEST_SETTINGS} {link_flags}"]
    build_go(package, output, cwd, *flags, guest=True)


def build_tools(root: Path, out: Path, version: str) -> None:
    """Build all that `wavetap run` needs."""
    build_program("./cmd/wavetap", out / "wavetap", root, f"-X main.version={version}")
    build_program("./cmd/wavetap-vgpu", out / "wavetap-vgpu", root)
    build_guest("./cmd/wavetap-agent", out / "libwavetap-agent.so", root)
    libraries = {"probe": "core/probe", "vgpu": "vgpu/shim", "aqlprofile": "vgpu/aqlprofile"}
    for name, directory in libraries.items():
        sources = sorted(root.glob(f"{directory}/**/*.[cS]"))
        library = out / f"libwavetap-{name}.so"
        run(CC, *C_FLAGS, "-shared", *sources, "-o", library, "-ldl", "-lpthread", cwd=root)


def build_extension(root: Path, out: Path) -> None:
    """Bind pybind/bridge with gopy, for Python's stable ABI and without libpython.

    `gopy build` can do neither, so this runs its steps one by one.
    """
    gen = root / "pybind" / "_gen"  # It must be inside the Go module.
    shutil.rmtree(gen, ignore_errors=True)
    options = ["-no-make", "-name=gopy", f"-output={gen}", f"-vm={sys.executable}"]
    run("go", "tool", "gopy", "gen", *options, "./pybind/bridge", cwd=root)

    for name in ("capsule.c", "entries.c", "stable_abi.h"):
        shutil.copy(root / "pybind" / name, gen)
    # gopy's own flags link libpython, and its modules change the working directory while they are imported.
    c_flags = f'"-I{sysconfig.get_path("include")}" -std=gnu11 -include stable_abi.h {STABLE_ABI}'
    patch(gen / "gopy.go", r"^#cgo CFLAGS:.*\n#cgo LDFLAGS:.*", f"#cgo CFLAGS: {c_flags}")
    for module in ("bridge.py", "go.py"):
        patch(gen / module, r"^(cwd = os\.getcwd|currentdir = |os\.chdir).*\n")

    run("go", "tool", "goimports", "-w", "gopy.go", cwd=gen)
    # The C half, which pybindgen writes, includes the header that this first build of the Go half makes.
    build_guest(".", gen / "gopy_go.a", gen, "c-archive")
    run(sys.executable, "build.py", cwd=gen)
    build_guest(".", out / "_gopy.abi3.so", gen, link_flags="-extldflags=-Wl,--wrap=crosscall2")
    for module in ("bridge.py", "go.py"):
        shutil.copy(gen / module, out)
    shutil.rmtree(gen)


def platform_tag(paths: list[Path]) -> str:
    """Name the oldest glibc with every symbol version that the native parts need. They link nothing else."""
    files = [path for path in paths if path.suffix != ".py"]
    needed = subprocess.check_output(["readelf", "--version-info", *files], text=True)
    minor = max(int(number) for number in re.findall(r"GLIBC_2\.(\d+)", needed))
    return f"manylinux_2_{minor}_x86_64"


class NativeHook(BuildHookInterface[Any]):
    """Puts the native parts in the package, as `wavetap/_native`, and `wavetap` among its scripts."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Build the native parts, and tell hatchling where they go."""
        if (sys.platform, platform.machine()) != ("linux", "x86_64"):
            raise RuntimeError("wavetap builds only on x86-64 Linux, as ROCm runs only there")
        for tool, remedy in {"go": "Go 1.26 or later", CC: "gcc"}.items():
            if not shutil.which(tool):
                raise RuntimeError(f"building wavetap needs `{tool}`: install {remedy}, and put it on PATH")
        root = Path(self.root)
        # An editable install reads the package from the source tree.
        editable = version == "editable"
        out = root / ("pybind/wavetap/_native" if editable else "build/native")
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        build_tools(root, out, self.metadata.version)
        build_extension(root, out)
        for header in out.glob("*.h"):
            header.unlink()
        (out / "__init__.py").touch()
        if not editable:
            build_data["force_include"][str(out)] = "wavetap/_native"
        command = root / "build/command"
        command.parent.mkdir(exist_ok=True)
        run(CC, *C_FLAGS, "pybind/command.c", "-o", command, cwd=root)
        build_data["shared_scripts"][str(command)] = "wavetap"
        build_data.update(pure_python=False, tag=f"cp310-abi3-{platform_tag([command, *out.iterdir()])}")
