"""Where the tests find what they need, and what happens if it is not there."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).parent / "wavetap"


def missing(what):
    """Skip for want of something, unless CI should have had it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
