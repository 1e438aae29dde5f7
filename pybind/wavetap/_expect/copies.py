"""The copies that a program asked for, whether an engine, a kernel of HIP's or the CPU made them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from wavetap._errors import UsageError
from wavetap._expect.calls import COPYING, Call, attribute, hip_calls
from wavetap._expect.case import HIPS_OWN, Case
from wavetap._expect.culprits import Culprit, each, listing, origin, total
from wavetap._text import in_bytes

H2D, D2H, D2D, H2H = "HOST_TO_DEVICE", "DEVICE_TO_HOST", "DEVICE_TO_DEVICE", "HOST_TO_HOST"
_ANY = frozenset({H2D, D2H, D2D, H2H})
_SHORT = {"H2D": H2D, "HTOD": H2D, "D2H": D2H, "DTOH": D2H, "D2D": D2D, "DTOD": D2D, "H2H": H2H, "HTOH": H2H}

# The directions that a function's name or its hipMemcpyKind leaves open. A is an array, which is on a device.
_IMPLIED = {
    "Hto[AD]|HostToDevice": {H2D},
    "[AD]toH|DeviceToHost": {D2H},
    "[AD]to[AD]|Peer|ArrayToArray|DeviceToDevice": {D2D},
    "HostToHost": {H2H},
    "To(Symbol|Array)": {H2D, D2D},
    "From(Symbol|Array)": {D2H, D2D},
}


class Copy(NamedTuple):
    """One copy. It has several `directions` if the trace does not tell which it took."""

    maker: str
    directions: frozenset[str]
    bytes: int | None
    where: str

    @property
    def direction(self) -> str:
        """Its direction, or UNKNOWN."""
        return min(self.directions) if len(self.directions) == 1 else "UNKNOWN"


def read_direction(text: str) -> str:
    """Return a direction as `copies` has it."""
    plain = re.sub(r"[-_\s]", "", str(text)).upper()
    if found := (_SHORT | {name.replace("_", ""): name for name in _ANY}).get(plain):
        return found
    choices = ", ".join(repr(name.lower()) for name in sorted(_ANY))
    raise UsageError(f"direction is {text!r}; choose from {choices}, or 'h2d' and the like")


def in_words(direction: str) -> str:
    """Return a direction as an adjective."""
    return direction.lower().replace("_", "-")


def copies(case: Case) -> list[Copy]:
    """Return one for each call that copies, and for each copy that none of those made, such as a graph's."""
    case.needs("copies")
    case.needs("kernels")
    calls = hip_calls(case, COPYING)
    engines = each(case.rows("copies"), "process", "correlation_id", "direction", "bytes")
    kernels = each(case.rows("kernels", f"^{HIPS_OWN}_copy"), "process", "correlation_id", "name")
    others = attribute(case, [*engines, *kernels], calls)
    return [copy for call in calls for copy in _of_call(call)] + [
        Copy(
            row.get("name", "copy engine"),
            _ANY & {row.get("direction")} or _ANY,
            row.get("bytes"),
            origin(row),
        )
        for row in others
    ]


def _of_call(call: Call) -> list[Copy]:
    """A call has several rows if it is staged in pieces, and two directions if it goes by way of the host."""
    seen = sorted(_ANY & {row.get("direction") for row in call.caused})
    found = []
    for direction in seen:
        moved = total(row["bytes"] for row in call.caused if row.get("direction") == direction)
        found.append(Copy(call.name, frozenset({direction}), call.size or moved, call.where))
    words = f"{call.name} {call.arguments.get('kind', '')}"
    implied = next((ways for pattern, ways in _IMPLIED.items() if re.search(pattern, words)), _ANY)
    return found or [Copy(call.name, frozenset(implied), call.size, call.where)]


def of_copies(found: Iterable[Copy]) -> list[str]:
    """List copies, with their sizes."""
    words = {"UNKNOWN": "direction unknown"}
    return listing(
        (
            Culprit(f"{c.maker}, {words.get(c.direction, in_words(c.direction))}", c.where, c.bytes)
            for c in found
        ),
        in_bytes,
    )
