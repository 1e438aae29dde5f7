"""Text for people, and HTML in which a trace's names stay text."""

import html
from collections.abc import Iterable
from importlib import resources

_LONGEST_NAME = 600


def asset(name: str) -> str:
    """Return a style sheet or script of this package."""
    return resources.files("wavetap._pictures").joinpath(name).read_text(encoding="utf-8")


def printable(text: str) -> str:
    """Spell out control characters, which would hide or reorder what is around them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def label(name: str | None, longest: int = _LONGEST_NAME) -> str:
    """Return a name as it is shown. It is plain text, not HTML."""
    if name is None:
        return "(unknown)"
    return printable(name[:longest]) + "…" * (len(name) > longest)


def escape(text: object) -> str:
    """Return HTML that reads as the text, in an element or an attribute."""
    return html.escape(printable(str(text)))


def duration(nanoseconds: float | None) -> str:
    """Return a time as `wavetap show` prints it."""
    if nanoseconds is None:
        return "-"
    for unit, size in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if nanoseconds >= size:
            return f"{nanoseconds / size:.2f} {unit}"
    return f"{nanoseconds:.0f} ns"


def counted(count: int, one: str, many: str = "") -> str:
    """Return a count with its noun."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def paragraphs(kind: str, lines: Iterable[str]) -> str:
    """Return a paragraph of the class `kind` for each line of text."""
    return "".join(f'<p class="{kind}">{escape(line)}</p>' for line in lines)


def styled(body: str) -> str:
    """Return HTML with its style sheet. The other classes keep a notebook from reading `$x$` as TeX."""
    classes = "wavetap tex2jax_ignore mathjax_ignore"
    return f'<style>{asset("style.css")}</style><div class="{classes}">{body}</div>'
