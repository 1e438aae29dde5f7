"""One picture with its words, before it is put in a notebook or a page."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

from wavetap._pictures import markup

if TYPE_CHECKING:
    from collections.abc import Callable

    from bokeh.models import Plot


@dataclasses.dataclass
class Section:
    """A picture. One with no parts has nothing to show, and its notes say why.

    Attributes:
        title: Its heading.
        hint: How to read and use it.
        notes: What it leaves out.
        parts: Figures, and HTML.
    """

    title: str
    hint: str = ""
    notes: list[str] = dataclasses.field(default_factory=list)
    parts: list[Plot | str] = dataclasses.field(default_factory=list)

    def html(self, embed: Callable[[Plot], str], banners: str = "") -> str:
        """Return its HTML, with each figure as `embed` gives it."""
        heading = (
            f"<h2>{markup.escape(self.title)}</h2>{markup.paragraphs('hint', filter(None, [self.hint]))}"
        )
        notes = markup.paragraphs("note" if self.parts else "empty", self.notes)
        parts = "".join(part if isinstance(part, str) else embed(part) for part in self.parts)
        return f"<section><header>{heading}</header>{banners}{notes}{parts}</section>"
