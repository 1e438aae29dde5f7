"""Where a trace lives when the user names no place."""

import functools
import os
import shutil
import subprocess
import tempfile
import uuid
import weakref
from pathlib import Path

StrPath = str | os.PathLike[str]

_SUFFIX = ".wavetap"
_KEPT = "kept"  # The janitor spares a directory that has this file.

# It goes into the background, so that it is no child of this process, and sweeps at the end of its input.
_JANITOR = f"""
trap "" HUP INT TERM; exec 3<&0
{{ read _ <&3; for path in "$0"-*; do [ -e "$path/{_KEPT}" ] || rm -rf -- "$path"; done; }} &
"""


@functools.cache
def _janitor(directory: str, _owner: int) -> tuple[Path, int]:
    """Return a prefix of paths, and a descriptor. When its last copy is closed, those paths are removed."""
    prefix = Path(directory, f"wavetap-{uuid.uuid4().hex[:16]}")
    theirs, lifeline = os.pipe()
    with os.fdopen(theirs) as pipe:
        subprocess.run(
            ["/bin/sh", "-c", _JANITOR, prefix],
            stdin=pipe,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": os.environ.get("PATH", os.defpath)},
            start_new_session=True,
        )
    return prefix, lifeline


class Scratch:
    """A place for a temporary directory, which whoever needs it makes. It is removed with this object.

    If this process is killed, it is removed once nobody else has `lifeline` open.
    """

    def __init__(self) -> None:
        prefix, self.lifeline = _janitor(tempfile.gettempdir(), os.getpid())
        self.path = Path(f"{prefix}-{uuid.uuid4().hex[:16]}")
        self._removal = weakref.finalize(self, self._remove, self.path, os.getpid())

    def keep(self) -> None:
        """Leave the directory in place for good."""
        (self.path / _KEPT).touch()
        self._removal.detach()

    @staticmethod
    def _remove(path: Path, owner: int) -> None:
        if os.getpid() == owner:  # A forked child leaves its parent's alone.
            shutil.rmtree(path, ignore_errors=True)

    def trace_path(self, output: StrPath | None) -> Path:
        """Return where a new trace goes: where the user wants it, or else in here."""
        name = Path(output).absolute() if output else self.path / "trace"
        return Path(str(name).removesuffix(_SUFFIX) + _SUFFIX)
