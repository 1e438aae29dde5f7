"""Builds the test programs, and runs them on each ROCm release."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import wavetap

PROGRAMS = Path(__file__).parent / "programs"
STRICT = ["-O2", "-Wall", "-Wextra", "-Werror"]


def missing(what):
    """Skip for want of something, unless CI should have had it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


class Builder:
    sources = PROGRAMS

    def __init__(self, directory):
        self.directory = directory
        self._made = {}

    def make(self, name, compiler, *arguments):
        if name not in self._made:
            if not shutil.which(compiler):
                missing(compiler)
            subprocess.run([compiler, *arguments, "-o", self.directory / name], check=True)
            self._made[name] = self.directory / name
        return self._made[name]

    def roctx(self, soname="libroctx64.so.4"):
        """The arguments that link a stand-in for one of AMD's ROCTx libraries."""
        versions = self.directory / "roctx.map"
        versions.write_text("ROCTX_4.1 { global: roctx*; };")
        link = f"-Wl,-soname,{soname},--version-script,{versions}"
        library = self.make(soname, "cc", *STRICT, "-shared", "-fPIC", link, PROGRAMS / "roctx.c")
        return [library, f"-Wl,-rpath,{self.directory}"]

    def markers(self, soname="libroctx64.so.4"):
        return self.make(f"markers-{soname}", "cc", *STRICT, PROGRAMS / "markers.c", *self.roctx(soname))

    def hip(self, name, mode="-c"):
        flags = [mode, "-O2", "-std=c++17", "-fPIC", "--offload-arch=gfx90a"]
        return self.make(f"{name}.o", "hipcc", *flags, PROGRAMS / f"{name}.hip")


class ROCm:
    """One release of AMD's runtimes. All share objects that were compiled with the system's headers."""

    def __init__(self, name, builder, lib=None):
        self.name, self.builder = name, builder
        self.link = ["-lamdhip64", "-lhsa-runtime64", "-pthread"]
        self.include = [f"-I{lib.parent / 'include'}"] if lib else []  # For HSA's headers.
        if lib:
            self.link += [f"-L{lib}", f"-Wl,--disable-new-dtags,-rpath,{lib}"]

    def program(self, name):
        build = self.builder
        if (PROGRAMS / f"{name}.c").exists():
            return build.make(f"{name}-{self.name}", "cc", *STRICT, PROGRAMS / f"{name}.c", *self.link)
        return build.make(f"{name}-{self.name}", "c++", build.hip(name), *self.link, *build.roctx())

    @functools.cached_property
    def hip_library(self):
        listing = subprocess.check_output(["ldd", self.program("scenarios")], text=True)
        return next(Path(line.split()[2]) for line in listing.splitlines() if "libamdhip64" in line)

    @property
    def hsa_minor(self):
        """Of the HSA runtime's own version: 13 in ROCm 6.1, 15 in 6.4."""
        listing = subprocess.check_output(["ldd", self.hip_library], text=True)
        hsa = next(Path(line.split()[2]) for line in listing.splitlines() if "libhsa-runtime64" in line)
        return int(hsa.resolve().name.split(".")[3])

    @property
    def major(self):
        return int(self.hip_library.suffix[1:])


@pytest.fixture(scope="session")
def builder(tmp_path_factory):
    return Builder(tmp_path_factory.mktemp("programs"))


def release(name, builder):
    if name == "system":
        return ROCm("system", builder)
    prefix = os.environ.get("WAVETAP_TEST_ROCM63")
    if not prefix:
        missing("WAVETAP_TEST_ROCM63, the prefix of conda-forge's hip-runtime-amd=6.3.3")
    return ROCm("6.3", builder, Path(prefix, "lib"))


@pytest.fixture(scope="session", params=["system", "6.3"])
def rocm(request, builder):
    return release(request.param, builder)


DEVICES = {
    "system": {},
    "6.3": {},
    "6.3-private-vram": {"vgpu_private_vram": True},
    "system-chaos": {"vgpu_chaos": 1},
    "6.3-chaos": {"vgpu_chaos": 2},
}


@pytest.fixture(scope="session", params=DEVICES)
def gpu(request, builder, profile):
    """A release on a virtual GPU, strict ones too. `gpu.run(name, ...)` profiles one of the programs."""
    rocm = release(request.param.partition("-")[0], builder)
    rocm.run = lambda name, *words, **options: profile(
        rocm.program(name), *words, **DEVICES[request.param], **options
    )
    return rocm


@pytest.fixture(scope="session")
def profile():
    """wavetap.run on the virtual GPU, for a run that must succeed and give a whole, valid trace."""

    def run(*command, lossless=True, **options):
        options = {"vgpu": "gfx90a", "check": True, "timeout": 120} | options
        trace = wavetap.run([str(word) for word in command], **options)
        trace.check()
        assert trace.complete
        if lossless:
            assert trace.losses.to_pylist() == []
        return trace

    return run


@pytest.fixture
def scenario(gpu):
    return functools.partial(gpu.run, "scenarios")


@pytest.fixture(scope="session")
def command():
    """The installed `wavetap` command."""
    return Path(sys.executable).parent / "wavetap"


@pytest.fixture
def cli(command, tmp_path):
    def run(*arguments, **options):
        options = {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 120} | options
        return subprocess.run([command, *map(str, arguments)], **options)

    return run
