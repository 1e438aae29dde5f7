"""Runs the programs of programs/pytorch in conda-forge's CPU build of PyTorch."""

import os
import sysconfig
from pathlib import Path

from harness.building import PROGRAMS, release
from harness.needs import missing

TORCH_PROGRAMS = PROGRAMS / "pytorch"


def torch_python():
    prefix = os.environ.get("WAVETAP_TEST_TORCH")
    return Path(prefix or missing("WAVETAP_TEST_TORCH, the prefix of conda-forge's pytorch"), "bin/python")


def torch_variables(builder, *, with_packages=False):
    """What programs/pytorch needs. `with_packages` lets it import wavetap and all else that the tests can."""
    linked = [builder.hip("client"), *release("system", builder).link, *builder.roctx()]
    packages = [sysconfig.get_path("purelib"), PROGRAMS.parent] if with_packages else []
    return {
        "TORCH_CLIENT": str(builder.make("libclient-system.so", "c++", "-shared", *linked)),
        "PYTHONPATH": os.pathsep.join(map(str, [TORCH_PROGRAMS, TORCH_PROGRAMS / "startup", *packages])),
        "OMP_NUM_THREADS": "1",
    }
