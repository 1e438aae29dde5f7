"""Where a trace lives when the user names no place."""

import os
import shutil
import tempfile
import uuid
import weakref
from pathlib import Path

StrPath = str | os.PathLike[str]

_SUFFIX = ".wavetap"


class Scratch:
    """A place for a temporary directory, which whoever needs it makes. It is removed with this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.gettempdir(), f"wavetap-{uuid.uuid4().hex}")
        self._removal = weakref.finalize(self, self._remove, self.path, os.getpid())

    def keep(self) -> None:
        """Leave the directory in place for good."""
        self._removal.detach()

    @staticmethod
    def _remove(path: Path, owner: int) -> None:
        if os.getpid() == owner:  # A forked child leaves its parent's alone.
            shutil.rmtree(path, ignore_errors=True)

    def trace_path(self, output: StrPath | None) -> Path:
        """Return where a new trace goes: where the user wants it, or else in here."""
        name = Path(output).absolute() if output else self.path / "trace"
        return Path(str(name).removesuffix(_SUFFIX) + _SUFFIX)
