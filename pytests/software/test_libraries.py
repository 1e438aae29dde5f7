"""AMD's libraries, and one in OpenCL. Each program holds its results against the host's, one to a line."""

import math
import re
import sys
from pathlib import Path

import pytest
from harness.building import PROGRAMS
from harness.needs import library, missing

HERE = Path(__file__).parent / "programs"
on_each_target = pytest.mark.parametrize("target", ["gfx90a", "gfx942"])


def check(runs, results):
    lines = runs.output.splitlines()
    assert [line for line in lines if ": agrees" not in line] == []
    assert len(lines) == results
    assert runs.traced_kernels() == runs.logged_kernels()
    assert runs.traced_kernels().total() >= results


@on_each_target
def test_rocblas(both_ways, target):
    rocblas = library("rocblas", "librocblas5")
    check(both_ways(sys.executable, "-B", HERE / "blas.py", rocblas, target=target), results=28)


@on_each_target
def test_the_roofline_of_rocblas_counts_the_flops_of_a_gemm(profile, target):
    gemm = [sys.executable, "-B", HERE / "gemm.py", library("rocblas", "librocblas5"), "f2", "f4", "f8"]
    levels = profile(*gemm, vgpu=target, preset="roofline").roofline(pattern="Cijk").to_pylist()
    memory = {row["precision"].split()[-1]: row for row in levels if row["level"] == "hbm"}
    for precision, size in {"FP16": 2, "FP32": 4, "FP64": 8}.items():
        tile = re.search(r"_MT(\d+)x(\d+)x", memory[precision]["name"]).groups()
        m, n = (math.ceil(128 / int(side)) * int(side) for side in tile)  # A kernel computes whole tiles.
        assert 1 <= memory[precision]["flops"] / (2 * m * n * 128) < 1.05  # Scaling the result takes more.
        assert memory[precision]["bytes"] >= 3 * 128**2 * size


@on_each_target
def test_rocfft(both_ways, target, tmp_path):
    rocfft, cache = library("rocfft", "librocfft0"), {"ROCFFT_RTC_CACHE_PATH": str(tmp_path / "kernels.db")}
    check(both_ways(sys.executable, "-B", HERE / "fft.py", rocfft, target=target, env=cache), results=3)


@on_each_target
def test_rocprim(both_ways, target, builder):
    if not Path("/usr/include/rocprim").exists():
        missing("rocPRIM's headers, of Debian's librocprim-dev")
    flags = ["-O2", "-std=c++17", f"--offload-arch={target}", f"-I{PROGRAMS}"]
    program = builder.make(f"primitives-{target}", "hipcc", *flags, HERE / "primitives.hip")
    check(both_ways(program, target=target), results=6)


def test_clblast_on_opencl(both_ways, tmp_path):
    library("amdocl64", "rocm-opencl-icd")
    clblast, cache = library("clblast", "libclblast1"), {"AMD_COMGR_CACHE_DIR": str(tmp_path)}
    check(both_ways(sys.executable, "-B", HERE / "clblast.py", clblast, env=cache), results=2)
