"""HTML in which a trace's names stay text."""

import html
from collections.abc import Iterable
from importlib import resources

from wavetap._text import printable


def asset(name: str) -> str:
    """Return a style sheet or script of this package."""
    return resources.files("wavetap._pictures").joinpath(name).read_text(encoding="utf-8")


def escape(text: object) -> str:
    """Return HTML that reads as the text, in an element or an attribute."""
    return html.escape(printable(str(text)))


def paragraphs(kind: str, lines: Iterable[str]) -> str:
    """Return a paragraph of the class `kind` for each line of text."""
    return "".join(f'<p class="{kind}">{escape(line)}</p>' for line in lines)


def styled(body: str) -> str:
    """Return HTML with its style sheet. The other classes keep a notebook from reading `$x$` as TeX."""
    classes = "wavetap tex2jax_ignore mathjax_ignore"
    return f'<style>{asset("style.css")}</style><div class="{classes}">{body}</div>'
