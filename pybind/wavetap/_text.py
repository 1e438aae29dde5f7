"""Names, times and sizes as people read and write them. Go has the rules, which the command follows too."""

from wavetap import _go
from wavetap._options.flags import spelt

_LONGEST_NAME = 600


def printable(text: str) -> str:
    """Replace control characters, which would hide or reorder what is around them."""
    if text.isprintable():  # A timeline may have millions of names.
        return text
    with _go.entered() as bridge:
        return str(bridge.Printable(_go.string(text)))


def label(name: str | None, longest: int = _LONGEST_NAME) -> str:
    """Return a name as it is shown. It is plain text, not HTML."""
    if name is None:
        return "(unknown)"
    return printable(name[:longest]) + "…" * (len(name) > longest)


def duration(nanoseconds: float | None) -> str:
    """Return a time as `wavetap show` prints it."""
    return "-" if nanoseconds is None else in_units(nanoseconds, "ns")


def parse_time(time: object) -> int | None:
    """Return the nanoseconds in some seconds, a timedelta or a text such as "2 ms"; None if it is no time."""
    with _go.entered() as bridge:
        nanoseconds = int(bridge.ParseTime(_go.string(spelt(time))))
    return nanoseconds if nanoseconds >= 0 else None


def counted(count: int, one: str, many: str = "") -> str:
    """Return a count with its noun."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def in_bytes(amount: int | None) -> str:
    """Return a size as `wavetap show` prints it."""
    return "size unknown" if amount is None else in_units(amount, "bytes")


def in_units(value: float, unit: str) -> str:
    """Return a value with its unit, as `wavetap show` prints it."""
    with _go.entered() as bridge:
        return str(bridge.Quantity(float(value), _go.string(unit)))
