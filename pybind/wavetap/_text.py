"""Names, times and sizes as people read them."""

_LONGEST_NAME = 600


def printable(text: str) -> str:
    """Spell out control characters, which would hide or reorder what is around them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def label(name: str | None, longest: int = _LONGEST_NAME) -> str:
    """Return a name as it is shown. It is plain text, not HTML."""
    if name is None:
        return "(unknown)"
    return printable(name[:longest]) + "…" * (len(name) > longest)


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


def in_bytes(amount: int | None) -> str:
    """Return a size for people."""
    if amount is None:
        return "size unknown"
    for unit, step in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if amount >= step:
            return f"{amount / step:.2f} {unit}"
    return f"{amount} B"


def in_units(value: float, unit: str) -> str:
    """Return a metric's value for people. Rates and counts of operations get a prefix for a power of 1000."""
    if unit == "fraction":
        return f"{value:.1%}"
    if unit == "bytes":
        return in_bytes(round(value))
    if not unit.endswith(("OP", "/s")):
        return f"{value:,.6g} {unit}".removesuffix(" count")
    steps = sum(abs(value) >= 999.5 * 1000**power for power in range(6))
    return f"{value / 1000**steps:.3g} {' kMGTPE'[steps].strip()}{unit.replace('bytes', 'B')}"
