"""The roofline: each kernel's rate of FLOPs against its intensity at each level of memory."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from bokeh.models import ColumnDataSource, CustomJSTickFormatter, LogTicker, Range1d
from bokeh.models.annotations import Legend, LegendItem
from bokeh.plotting import figure

from wavetap._pictures import caveats, markup, theme
from wavetap._pictures.section import Section
from wavetap._read.reader import TraceReader
from wavetap._text import counted, duration, in_units, label

Row = dict[str, Any]
_Properties = dict[str, Any]  # Of one of Bokeh's models.

_TITLE = "Roofline"
_HINT = (
    "Each kernel has a mark for each level of memory, and cannot rise above that level's sloping roof or "
    "the flat roof of its arithmetic. The filled mark is the level that limits it. Hover for figures."
)
_HEIGHT, _LINE = 460, 15  # Pixels.
_LONGEST_LABEL = 64


class _Style(NamedTuple):
    shape: str
    size: int
    dashes: str
    colour: str


# Shape and dashes tell the levels apart, so colour is never needed. Marks at one place fit inside each other.
_LEVELS = {
    "hbm": _Style("circle", 18, "solid", "#0072b2"),
    "l2": _Style("square", 12, "dashed", "#c77700"),
    "l1": _Style("triangle", 9, "dotted", "#8a4fb0"),
    "lds": _Style("diamond", 11, "dashdot", "#475467"),
}
_ORIGINS = {"roofline.csv": "measured (roofline.csv)", "description": "peak of the GPU's description"}
_TICKS = """
const step = Math.max(0, Math.min(6, Math.floor(Math.log10(tick) / 3 + 1e-9)))
return `${Number((tick / 1000 ** step).toPrecision(3))} ${" kMGTPE"[step]}`.trim()"""
_TEXT: _Properties = {
    "text_font": {"value": theme.FONT},
    "text_font_size": "11px",
    "text_color": theme.INK,
    "background_fill_color": "white",
    "background_fill_alpha": 0.75,
}
# Where a text stands, from its point.
_ABOVE_LEFT: _Properties = {"text_align": "right", "text_baseline": "bottom", "x_offset": -4, "y_offset": -2}
_BELOW_RIGHT: _Properties = {"text_baseline": "top", "x_offset": 4, "y_offset": 2}
_RIGHT: _Properties = {"text_baseline": "middle", "x_offset": 3}
_LEGEND: _Properties = {
    "label_text_font": theme.FONT,
    "label_text_font_size": "11px",
    "label_text_color": theme.INK,
    "label_height": 16,
    "glyph_width": 44,
    "glyph_height": 16,
    "spacing": 0,
    "padding": 4,
    "margin": 4,
}


def section(trace: TraceReader, pattern: str | None, count: int) -> Section:
    """Draw the `count` kernels that took most time, in a figure for each kind of GPU."""
    table = trace.roofline(pattern=pattern)
    kernels: dict[tuple[str, str], list[Row]] = {}
    for row in table.slice(0, (count + 1) * len(_LEVELS)).to_pylist():
        kernels.setdefault((row["target"], row["name"]), []).append(row)
    shown = list(kernels.values())[:count]
    result = Section(_TITLE, notes=[note for levels in shown if (note := _unplaced(levels))])
    if not shown:
        nothing = "This trace has no counters. Record them with `wavetap run --preset roofline`."
        result.notes = ["No kernel that was counted matches." if pattern else nothing]
    elif len(kernels) > count:
        result.notes.append(f"These are the {counted(count, 'kernel')} that took most time.")
    roofs = trace.roofs().to_pylist() if shown else []
    for target in dict.fromkeys(levels[0]["target"] for levels in shown):
        own = {roof["roof"]: roof for roof in roofs if roof["target"] == target}
        drawn = [
            levels for levels in shown if levels[0]["target"] == target and levels[0]["bandwidth"] is not None
        ]
        if drawn and any(roof["kind"] == "memory" for roof in own.values()):
            result.hint = _HINT
            result.parts += [markup.paragraphs("hint", [target]), _figure(trace, drawn, own)]
    return result


def _unplaced(levels: list[Row]) -> str:
    """Say why a kernel has no mark, if it has none."""
    first = levels[0]
    if _marks(levels):
        return ""
    if first["flops"] == 0 and first["bandwidth"]:
        return f"{label(first['short_name'])} does no FLOPs, so a grey line shows its bandwidth to memory."
    return f"{label(first['short_name'])} has no mark: {first['reason'] or 'it moves no bytes'}."


def _marks(levels: list[Row]) -> list[Row]:
    return [row for row in levels if row["intensity"] and row["flop_rate"]]


def _decades(values: list[float], below: float, above: float) -> tuple[float, float]:
    """Return the ends of a logarithmic axis that has so many decades to spare."""
    return min(values) / 10**below, max(values) * 10**above


def _figure(trace: TraceReader, kernels: list[list[Row]], roofs: dict[str, Row]) -> figure:
    marks = [row for levels in kernels for row in _marks(levels)]
    memory = [roof for roof in roofs.values() if roof["kind"] == "memory"]
    precisions = {row["precision"] for row in marks} & roofs.keys() or {"vector FP32"} & roofs.keys()
    compute = sorted((roofs[name] for name in precisions), key=lambda roof: (roof["value"], roof["roof"]))
    streams = [levels[0] for levels in kernels if not _marks(levels) and levels[0]["bandwidth"]]

    ridges = [flat["value"] / slope["value"] for flat in compute for slope in memory]
    xs = [row["intensity"] for row in marks] + (ridges or [1])
    spread = math.log10(max(xs) / min(xs))
    left, right = _decades(xs, 1, 0.6 + spread / 3)  # The names need room at the right.
    top = compute[-1]["value"] if compute else right * max(roof["value"] for roof in memory)
    ys = [top, *(row["flop_rate"] for row in marks), *(left * row["bandwidth"] for row in streams)]
    low, high = _decades([*ys, left * min(roof["value"] for roof in memory)], 0.25, 0)
    high *= (high / low) ** 0.24  # The legend lies above the highest roof.

    plot = theme.canvas(
        "roofline", Range1d(start=left, end=right), Range1d(start=low, end=high), _HEIGHT, "below", "log"
    )
    for axis in plot.axis:
        axis.update(ticker=LogTicker(num_minor_ticks=0), formatter=CustomJSTickFormatter(code=_TICKS))
    plot.xaxis.axis_label = "Intensity, FLOP/byte"
    plot.yaxis.axis_label = caveats.axis_label(trace, "FLOP/s")
    line_height = (high / low) ** (_LINE / _HEIGHT)

    _draw_memory_roofs(plot, memory, left, top)
    for roof, y in zip(compute, _apart([roof["value"] for roof in compute], 1 / line_height), strict=True):
        start = roof["value"] / max(slope["value"] for slope in memory)
        plot.line([start, right], [roof["value"]] * 2, color=theme.INK, line_width=1.5)
        _write(plot, right, y, _describe(roof), _ABOVE_LEFT)
    _draw_streams(plot, streams, left, top, line_height)
    _draw_kernels(
        plot, [own for levels in kernels if (own := _marks(levels))], line_height, (right / left) ** 0.02
    )
    return plot


def _describe(roof: Row) -> str:
    name = roof["roof"].upper() if roof["kind"] == "memory" else roof["roof"]
    return f"{name}: {in_units(roof['value'], roof['unit'])}, {_ORIGINS[roof['origin']]}"


def _write(plot: figure, x: float, y: float, text: str, placing: _Properties) -> None:
    plot.text([x], [y], [text], **_TEXT, **placing)


def _apart(heights: list[float], ratio: float) -> list[float]:
    """Spread sorted heights, so that labels at them do not overlap: down for a ratio above 1, or else up."""
    moved: list[float] = []
    for height in heights:
        moved.append((min if ratio > 1 else max)(height, moved[-1] / ratio) if moved else height)
    return moved


def _draw_memory_roofs(plot: figure, roofs: list[Row], left: float, top: float) -> None:
    items = []
    for roof in roofs:
        shape, _, dashes, colour = _LEVELS[roof["roof"]]
        ends = [left, top / roof["value"]], [left * roof["value"], top]
        line: Any = plot.line(*ends, color=colour, line_dash=dashes, line_width=2)
        hidden = [left / 10], [top]  # The legend shows only a mark that has a place.
        sample: Any = plot.scatter(*hidden, marker=shape, size=9, line_color=colour, fill_color="white")
        items.append(LegendItem(label={"value": _describe(roof)}, renderers=[line, sample]))
    plot.add_layout(Legend(items=items, location="top_left", border_line_color=None, **_LEGEND))


def _draw_streams(plot: figure, streams: list[Row], left: float, top: float, line_height: float) -> None:
    """Draw the kernels that have no FLOPs. Each point of such a line has the kernel's bandwidth."""
    streams = sorted(streams, key=lambda row: -row["bandwidth"])
    x = left * 3
    for row, y in zip(streams, _apart([x * row["bandwidth"] for row in streams], line_height), strict=True):
        plot.line([left, top / row["bandwidth"]], [left * row["bandwidth"], top], color="#98a2b3")
        text = f"{label(row['short_name'], _LONGEST_LABEL)}: {in_units(row['bandwidth'], 'bytes/s')}"
        if row["memory_roof"]:
            text += f", {row['bandwidth'] / row['memory_roof']:.0%} of {row['level'].upper()}'s roof"
        _write(plot, x, y, text, _BELOW_RIGHT)


def _draw_kernels(plot: figure, kernels: list[list[Row]], line_height: float, gap: float) -> None:
    kernels = sorted(kernels, key=lambda marks: -marks[0]["flop_rate"])
    heights = _apart([marks[0]["flop_rate"] for marks in kernels], line_height)
    for marks, y in zip(kernels, heights, strict=True):
        xs, rate = sorted(row["intensity"] for row in marks), marks[0]["flop_rate"]
        plot.line([xs[0], xs[-1], xs[-1] * gap], [rate, rate, y], color=theme.FAINT)
        _write(plot, xs[-1] * gap, y, label(marks[0]["short_name"], _LONGEST_LABEL), _RIGHT)
    rows = [row for marks in kernels for row in marks]
    source = ColumnDataSource(
        {
            "intensity": [row["intensity"] for row in rows],
            "rate": [row["flop_rate"] for row in rows],
            "shape": [_LEVELS[row["level"]].shape for row in rows],
            "colour": [_LEVELS[row["level"]].colour for row in rows],
            "size": [_LEVELS[row["level"]].size for row in rows],
            "filled": [0.6 * row["limiting"] for row in rows],
            "name": [label(row["name"]) for row in rows],
            "calls": [
                f"{counted(row['count'], 'dispatch', 'dispatches')} in {duration(row['total'])}"
                for row in rows
            ],
            "figures": [_figures(row) for row in rows],
        },
        name="marks",
    )
    drawn = plot.scatter(
        "intensity", "rate", "size", marker="shape", color="colour", fill_alpha="filled", source=source
    )
    plot.add_tools(theme.hover(drawn, ["name", "calls", "figures"]))


def _figures(row: Row) -> str:
    rates = f"{in_units(row['flop_rate'], 'FLOP/s')} and {in_units(row['bandwidth'], 'bytes/s')}"
    text = f"{row['level'].upper()}: {rates}, {row['intensity']:.3g} FLOP/byte"
    if row["share_of_roof"] is not None:
        text += f"; {row['share_of_roof']:.1%} of the {row['bound']} roof"
    return text
