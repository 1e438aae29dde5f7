"""`trace.plot`: pictures of a trace."""

from __future__ import annotations

import importlib.util
import numbers
from pathlib import Path

from wavetap._errors import MissingExtraError, UsageError
from wavetap._pictures import caveats, embed, markup, overview
from wavetap._pictures.section import Section
from wavetap._read.query import Offset, query
from wavetap._read.reader import TraceReader
from wavetap._scratch import StrPath
from wavetap._text import parse_time

_MOST_KERNELS = 200


def require_extra() -> None:
    """Raise unless the plotting library is there."""
    if importlib.util.find_spec("bokeh") is None:
        raise MissingExtraError("plots need Bokeh, which is an extra: pip install 'wavetap[plot]'")


def window(start: Offset, end: Offset) -> tuple[int, int | None]:
    """Return a timeline's window in nanoseconds."""
    query(start=start, end=end)  # This refuses what is not a time, in the words of the questions.
    left, right = parse_time(start) or 0, parse_time(end)
    if right is not None and right <= left:
        raise UsageError(f"the end, {end}, is not after the start, {start}; give a later one")
    return left, right


def _check_count(count: int) -> None:
    if not isinstance(count, numbers.Integral) or not 1 <= count <= _MOST_KERNELS:
        raise UsageError(f"cannot draw {count!r} kernels; give a count from 1 to {_MOST_KERNELS}")


class Plot:
    """A picture. A notebook shows it as a cell's value, or through `display`."""

    def __init__(self, trace: TraceReader, *sections: Section) -> None:
        self._name = trace._path.name
        self._banners = caveats.banners(trace)
        self._sections = sections

    def __repr__(self) -> str:
        return f"<wavetap plot: {self._sections[0].title}; show it in a notebook, or call .save('plot.html')>"

    def _repr_html_(self) -> str:
        return "".join(embed.notebook(section, self._banners) for section in self._sections)

    def save(self, path: StrPath) -> None:
        """Write it as one HTML file, which needs no network."""
        heading = f'<div class="heading"><h1>{markup.escape(self._name)}</h1></div>{self._banners}'
        _html_file(path).write_text(embed.page(self._name, self._sections, heading), encoding="utf-8")


def _html_file(path: StrPath) -> Path:
    if Path(path).suffix.lower() in (".png", ".jpg", ".jpeg", ".svg", ".pdf"):
        raise UsageError(f"a plot is saved as a web page, not as an image; end {str(path)!r} with .html")
    return Path(path)


class Plots:
    """The pictures of one trace. All but `listing` need the extra `wavetap[plot]`."""

    def __init__(self, trace: TraceReader) -> None:
        self._trace = trace

    def __repr__(self) -> str:
        methods = ".timeline(), .top_kernels(), .roofline(), .flame_graph(), .occupancy() or .listing()"
        return f"<wavetap plots: call {methods}>"

    def timeline(self, *, start: Offset = 0, end: Offset = None) -> Plot:
        """Draw the kernels, copies, API calls, markers and probed calls against time.

        It holds two million events. Past that it stops early, and says where.

        Args:
            start: Where to begin, in seconds from the first event, as on its axis, or as in "250ms".
            end: Where to stop. The default is the trace's end.
        """
        require_extra()
        from wavetap._pictures import timeline

        return Plot(self._trace, timeline.section(self._trace, *window(start, end)))

    def top_kernels(self, count: int = 12) -> Plot:
        """Draw the `count` kernels that took most time, at most 200."""
        _check_count(count)
        require_extra()
        from wavetap._pictures import kernels

        return Plot(self._trace, kernels.section(self._trace, count))

    def roofline(self, pattern: str | None = None, *, count: int = 8) -> Plot:
        """Draw kernels under the GPU's roofs: the `count` that took most time, of those that match."""
        _check_count(count)
        require_extra()
        from wavetap._pictures import roofline

        return Plot(self._trace, roofline.section(self._trace, pattern, count))

    def flame_graph(self) -> Plot:
        """Draw where the host's time went: a graph of the stack samples, and one of the probed calls."""
        require_extra()
        from wavetap._pictures import flame

        return Plot(self._trace, *flame.sections(self._trace))

    def occupancy(self, capture: int | None = None) -> Plot:
        """Draw the waves in flight during a thread trace: that key of `captures`, or else the first six."""
        require_extra()
        from wavetap._pictures import occupancy

        return Plot(self._trace, occupancy.section(self._trace, capture))

    def listing(self, capture: int | None = None) -> Plot:
        """List a thread trace's instructions, shaded by stall. `capture` is as in `occupancy`."""
        from wavetap._pictures import listing

        return Plot(self._trace, listing.section(self._trace, capture))

    def save(self, path: StrPath, *, start: Offset = 0, end: Offset = None) -> None:
        """Write the page of `wavetap view`, with every picture. `start` and `end` are as in `timeline`."""
        _html_file(path).write_text(page(self._trace, start, end), encoding="utf-8")


def page(trace: TraceReader, start: Offset, end: Offset) -> str:
    """Return the HTML file with every picture. Those with nothing to show come last."""
    summary = f"<section>{overview.text(trace)}</section>"  # First, while no picture takes memory.
    plots = Plots(trace)
    timeline = plots.timeline(start=start, end=end)
    drawn = (
        timeline,
        plots.top_kernels(),
        plots.roofline(),
        plots.flame_graph(),
        plots.occupancy(),
        plots.listing(),
    )
    sections = sorted((s for plot in drawn for s in plot._sections), key=lambda section: not section.parts)
    return embed.page(trace._path.name, sections, overview.heading(trace), summary)
