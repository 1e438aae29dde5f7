"""The look that the figures share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from bokeh.models import (
    BoxZoomTool,
    CustomJSTickFormatter,
    HoverTool,
    PanTool,
    Range1d,
    ResetTool,
    WheelZoomTool,
)
from bokeh.models.annotations import Title
from bokeh.models.renderers.glyph_renderer import GlyphRenderer
from bokeh.plotting import figure

from wavetap._pictures import markup

FONT = "system-ui, sans-serif"
INK, FAINT, RULE, BAND = "#1c2330", "#667085", "#e4e7ec", "#f6f7f9"

# Text in INK is legible on all of these. The GPU's work gets vivid colours, and the host's muted ones.
VIVID = (
    *("#6ea8fe", "#ffa552", "#5fd0a5", "#f7879a", "#b79cf7", "#f5d04e"),
    *("#58cbe3", "#e79be0", "#a9d468", "#d9a984", "#92a0e8", "#ff9a7b"),
)
COOL = ("#9db4d6", "#b3c1d9", "#8fbcd0", "#b1aedb", "#a0c7cf", "#b9bfcc")
GREEN = ("#bfe3c0", "#dbe9ae", "#a8dbc9", "#eee7b0")
WARM = ("#ffc078", "#ffa98a", "#ffd97a", "#f9b4a4", "#f2c994", "#ffb866")
ALARM = ("#f97066",)


def canvas(
    name: str,
    x: Range1d,
    y: Range1d,
    height: int,
    axis: Literal["above", "below"],
    scale: Literal["linear", "log"] = "linear",
) -> figure:
    """Return an empty figure, as wide as its place."""
    plot = figure(
        name=name,
        x_range=x,
        y_range=y,
        x_axis_type=scale,
        y_axis_type=scale,
        frame_height=height,
        sizing_mode="stretch_width",
        x_axis_location=axis,
        tools="",
        toolbar_location=None,
        outline_line_color=None,
    )
    plot.toolbar.logo = None
    for ruler in plot.axis:
        ruler.update(
            axis_line_color=None,
            major_tick_line_color=None,
            minor_tick_line_color=None,
            major_label_text_font=FONT,
            major_label_text_color=FAINT,
            major_label_standoff=2,
            axis_label_text_font=FONT,
            axis_label_text_font_size="11px",
            axis_label_text_font_style="normal",
            axis_label_text_color=FAINT,
        )
    plot.grid.grid_line_color = RULE
    return plot


def make_zoomable(plot: figure, pan: Literal["width", "both"] = "width") -> None:
    """Let the mouse move a figure. The wheel alone still scrolls the page."""
    wheel = WheelZoomTool(
        dimensions="width", modifiers="ctrl", maintain_focus=False, speed=1 / 300, visible=False
    )
    drag = PanTool(dimensions=pan)
    plot.add_tools(drag, wheel, BoxZoomTool(dimensions="width"), ResetTool())
    plot.toolbar.update(active_drag=drag, active_scroll=wheel)
    # A blank title keeps the toolbar off the frame, where the active tool's mark would look like an event.
    plot.add_layout(Title(text=" ", text_font_size="4px", standoff=4), "right")
    plot.update(toolbar_location="right", toolbar_sticky=False)


def time_ticks() -> CustomJSTickFormatter:
    """Return the formatter of an axis of nanoseconds."""
    return CustomJSTickFormatter(code=markup.asset("time.js") + "return tickText(tick, ticks)")


def hover(renderer: GlyphRenderer[Any], lines: Sequence[str]) -> HoverTool:
    """Return a tooltip with these columns of the renderer's data. Bokeh escapes their values."""
    first, *rest = (f"@{column}" for column in lines)
    style = f"max-width:min(640px,48vw);overflow-wrap:anywhere;font:12px/1.45 {FONT};color:{FAINT}"
    rows = f'<div style="color:{INK};font-weight:600">{first}</div>' + "".join(
        f"<div>{r}</div>" for r in rest
    )
    tooltip = f'<div class="wavetap-tip" style="{style}">{rows}</div>'
    return HoverTool(renderers=[renderer], tooltips=tooltip, point_policy="follow_mouse", visible=False)
