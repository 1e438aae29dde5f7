"""The `wavetap` command, which is a Go program inside the package.

This is outside the package, and imports next to nothing, because every import delays the profiled program.
"""

import _signal as signal  # type: ignore[import-not-found]  # signal would import enum.
import os
import sys

PROGRAM = f"{__file__.rpartition('/')[0]}/wavetap/_native/wavetap"


def main() -> None:
    """Become the Go program, unless the subcommand is `view`."""
    if sys.argv[1:2] == ["view"]:
        from wavetap import _view

        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that an import's files are removed.
        sys.exit(_view.main(sys.argv[2:]))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that would be inherited.
        signal.signal(number, signal.SIG_DFL)
    # Not os.environ: Python adds LC_CTYPE to it in the C locale, and the profiled program would inherit that.
    with open("/proc/self/environ", "rb") as file:  # noqa: PTH123
        entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    os.execve(PROGRAM, ["wavetap", *sys.argv[1:]], {name: value for name, _, value in entries if name})
