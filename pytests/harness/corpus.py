"""The files from real GPUs, which are read in place."""

import json
import os

import pytest

from harness.needs import ROOT, missing

CORPUS = ROOT.parent / "shared/corpus"
SMALL = "gfx942/aster_load_t128_r1_x4_w4"  # A thread trace of one shader engine and one code object.


def corpus(name=""):
    if os.environ.get("WAVETAP_TEST_NO_CORPUS"):
        pytest.skip("needs the corpus")
    if not (CORPUS / name).exists():
        missing(CORPUS / name)
    return CORPUS / name


def matching(pattern):
    return sorted(corpus().glob(pattern)) or missing(CORPUS / pattern)


def inputs(name):
    """The arguments of `wavetap.decode` for a thread trace."""
    folder = corpus(f"sqtt/{name}")
    meta = json.loads((folder / "meta.json").read_text())
    return {
        "streams": {se: folder / f"se{se}.att" for se in meta["shader_engines"]},
        "code_objects": {o["id"]: folder / o["file"] for o in meta["code_objects"]},
        "load_bases": {o["id"]: o["load_base"] for o in meta["code_objects"] if "load_base" in o},
    }
