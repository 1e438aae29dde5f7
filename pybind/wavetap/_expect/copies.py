"""The copies that a program asked for, whether an engine, a kernel of HIP's or the CPU made them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from wavetap._errors import UsageError
from wavetap._expect.check import Check
from wavetap._expect.listing import Row, listing
from wavetap._text import in_bytes

H2D, D2H, D2D, H2H = "HOST_TO_DEVICE", "DEVICE_TO_HOST", "DEVICE_TO_DEVICE", "HOST_TO_HOST"
_ANY = {H2D, D2H, D2D, H2H}
_SHORT = {"H2D": H2D, "HTOD": H2D, "D2H": D2H, "DTOH": D2H, "D2D": D2D, "DTOD": D2D, "H2H": H2H, "HTOH": H2H}

# The directions that a function's name leaves open, if the trace does not record the direction.
_IMPLIED = {"To(Symbol|Array)": {H2D, D2D}, "From(Symbol|Array)": {D2H, D2D}}


def read_direction(text: str) -> str:
    """Return a direction as the table `copies` spells it."""
    plain = re.sub(r"[-_\s]", "", str(text)).upper()
    if found := (_SHORT | {name.replace("_", ""): name for name in _ANY}).get(plain):
        return found
    choices = ", ".join(repr(name.lower()) for name in sorted(_ANY))
    raise UsageError(f"direction is {text!r}; choose from {choices}, or 'h2d' and the like")


def in_words(direction: str) -> str:
    """Return a direction as an adjective."""
    return direction.lower().replace("_", "-")


def copies(check: Check) -> list[Row]:
    """Return the totals of the copies that were launched in the range."""
    check.needs("copies")
    if "copy_requests" in check.untraced:  # Then a copy may have left only its kernel, or its call.
        check.needs("kernels")
        check.needs_hip()
    return check.rows("copies")


def directions(copy: Row) -> set[str]:
    """Return a copy's direction, or several if the trace does not tell which it took."""
    implied = (ways for pattern, ways in _IMPLIED.items() if re.search(pattern, copy["name"] or ""))
    return _ANY & {copy["detail"]} or next(implied, _ANY)


def direction_of(copy: Row) -> str:
    """Return a copy's direction, or UNKNOWN."""
    return copy["detail"] if copy["detail"] in _ANY else "UNKNOWN"


def of_copies(found: Iterable[Row]) -> list[str]:
    """List copies, with their sizes."""

    def what(copy: Row) -> str:
        way = in_words(copy["detail"]) if copy["detail"] in _ANY else "direction unknown"
        return f"{copy['name'] or 'copy engine'}, {way}"

    return listing(found, what, in_bytes)
