"""The kernels that took most time, as bars."""

from __future__ import annotations

from typing import Any

from bokeh.models import ColumnDataSource, Range1d

from wavetap._pictures import caveats, theme
from wavetap._pictures.section import Section
from wavetap._read.reader import TraceReader
from wavetap._text import counted, duration, label

_TITLE = "Top kernels"
_ROW = 34  # Pixels.


def section(trace: TraceReader, count: int) -> Section:
    """Draw the `count` kernels that took most time."""
    table = trace.top_kernels()
    kernels = [kernel for kernel in table.slice(0, count).to_pylist() if kernel["total"] is not None]
    if not kernels:
        return Section(
            _TITLE, notes=[f"This trace has no {'timed ' * bool(table.num_rows)}kernel dispatches."]
        )
    rows = range(len(kernels))
    longest = max(kernels[0]["total"], 1)
    source = ColumnDataSource(
        {
            "row": list(rows),
            "bar": [row + 0.74 for row in rows],
            "middle": [row + 0.5 for row in rows],
            "total": [k["total"] for k in kernels],
            "colour": [theme.VIVID[row % len(theme.VIVID)] for row in rows],
            "name": [label(k["name"]) for k in kernels],
            "short": [label(k["short_name"]) for k in kernels],
            "figures": [f"{duration(k['total'])} · {k['share'] or 0:.1%}" for k in kernels],
            "calls": [
                f"{counted(k['count'], 'dispatch', 'dispatches')}, mean {duration(k['mean'])}"
                for k in kernels
            ],
            "spread": [
                ", ".join(f"{name} {duration(k[name])}" for name in ("min", "p50", "p90", "p99", "max"))
                for k in kernels
            ],
        },
        name="kernels",
    )
    x, y = Range1d(start=0, end=longest * 1.18), Range1d(start=len(kernels), end=0)
    plot = theme.canvas("top_kernels", x, y, _ROW * len(kernels), "below")
    plot.xaxis[0].update(
        formatter=theme.time_ticks(), axis_label=caveats.axis_label(trace, "Time on the GPU")
    )
    plot.yaxis.visible = plot.ygrid.visible = False
    plot.min_border_left = 20
    plot.hbar(source=source, y="bar", right="total", height=0.34, color="colour")
    text: dict[str, Any] = {"source": source, "text_font": {"value": theme.FONT}, "text_font_size": "12px"}
    plot.text(x=0, y="middle", text="short", text_baseline="bottom", text_color=theme.INK, **text)
    plot.text(
        x="total", y="bar", x_offset=6, text="figures", text_baseline="middle", text_color=theme.FAINT, **text
    )
    strips = plot.hbar(source=source, y="middle", right=x.end, height=1, alpha=0)
    plot.add_tools(theme.hover(strips, ["name", "calls", "spread"]))
    shown = f"{len(kernels):,} of {counted(table.num_rows, 'kernel')}"
    return Section(_TITLE, f"{shown}, by total time. Hover for percentiles.", parts=[plot])
