"""`wavetap view`, the one subcommand that is in Python, as the plots are."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import sys
import webbrowser
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from wavetap._errors import Error, UsageError
from wavetap._pictures import embed, plots
from wavetap._read.reader import TraceReader
from wavetap._text import printable

_HELP = """Draw a trace in one HTML file, and open it in a browser.

Usage:   wavetap view [options] TRACE...
Example: wavetap view first.wavetap"""
# Without one of these, webbrowser would start a text browser, which cannot draw.
_SCREENS = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `wavetap view --help`")


def _parse(words: Sequence[str]) -> argparse.Namespace:
    layout = argparse.RawDescriptionHelpFormatter
    parser = _Parser(usage=argparse.SUPPRESS, description=_HELP, formatter_class=layout, allow_abbrev=False)
    parser.add_argument("traces", metavar="TRACE", type=Path, nargs="+", help=argparse.SUPPRESS)
    add = parser.add_argument
    default = "(default: the trace's name, with .html)"
    add("-o", "--output-file", metavar="FILE", type=Path, help=f"write FILE {default}")
    add("--no-open", action="store_true", help="only write the file")
    start = "begin the timeline at TIME from the first event: seconds, or 250ms"
    add("--start", metavar="TIME", default=0, help=start)
    add("--end", metavar="TIME", help="end it there")
    return parser.parse_args(words)


def _destination(trace: Path, chosen: Path | None) -> Path:
    """Return where the page goes. Only an earlier page may be replaced."""
    name = Path(os.path.normpath(trace.absolute())).name.removesuffix(".wavetap") + ".html"
    path = (chosen / name if chosen.is_dir() else chosen) if chosen else Path(name)
    if not path.parent.is_dir():
        raise Error(f"there is no directory {path.parent}; make it, or choose another file with -o")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(embed.PREAMBLE)) not in (b"", embed.PREAMBLE.encode()):
                raise Error(f"{path} exists, and wavetap did not write it; choose another file with -o")
    return path.absolute()


@contextlib.contextmanager
def _status(doing: str) -> Iterator[None]:
    """Show a line of progress on a terminal during the block, as imports and decodes do."""
    shown = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    print(f"wavetap: {doing}\r" * shown, end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        print("\r\x1b[K" * shown, end="", file=sys.stderr, flush=True)


def _view(options: argparse.Namespace) -> None:
    plots.require_extra()
    plots.window(options.start, options.end)  # Refuse a wrong window before a long import.
    path = _destination(options.traces[0], options.output_file)
    trace = TraceReader(options.traces)
    with _status("drawing"):
        page = plots.page(trace, options.start, options.end)
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}; choose another file with -o") from None
    print(printable(str(path)), flush=True)
    if options.no_open:
        return
    if not any(map(os.environ.get, _SCREENS)):
        _say("there is no display here; copy that file to a machine with a browser. It needs nothing else")
        return
    opened = webbrowser.open(path.as_uri())
    if not opened:
        _say("no browser would start; open that file in one, or name one in $BROWSER")


def _say(message: object) -> None:
    print("wavetap:", printable(str(message)), file=sys.stderr)


def main(words: Sequence[str]) -> int:
    """Run the subcommand, and return its exit status."""
    try:
        _view(_parse(words))
    except (Error, OSError) as error:
        _say(error)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
