"""The memory that a program allocated and did not free. The runtime's own blocks are not the program's."""

from __future__ import annotations

import re

from wavetap._expect.calls import Call, attribute, hip_calls
from wavetap._expect.case import Case
from wavetap._expect.culprits import Culprit, each, listing

_ALLOCATING = r"^hip(Malloc|ExtMalloc|HostMalloc|HostAlloc|MemAlloc|MemCreate|(Mipmapped)?Array(3D)?Create)"
_FREEING = r"^hip(Free|HostFree|MemRelease|(Mipmapped)?ArrayDestroy)"


def leaks(case: Case) -> list[Culprit]:
    """Return what was allocated in the range, and not freed by the end of the trace."""
    allocating, freeing = hip_calls(case, _ALLOCATING), hip_calls(case, _FREEING, anywhere=True)
    rows = each(case.trace.allocations, "process", "correlation_id", "operation", "address", "bytes", "start")
    others = attribute(case, rows, allocating + freeing)

    # HIP may free a block later than it is told to, in another call.
    frees = [
        row for row in others + [row for call in freeing for row in call.caused] if "FREE" in row["operation"]
    ]
    frees += [{**call.row, "address": _pointer(call, "^")} for call in freeing]
    frees.sort(key=lambda row: row["start"])
    last_freed = {(row["process"], row["address"]): row["start"] for row in frees}

    leaked, unknown = [], []
    for call in allocating:
        address, size = _block(call)
        if address is None:
            unknown.append(call)
        elif last_freed.get((call.row["process"], address), -1) < call.row["start"]:
            leaked.append(Culprit(call.name, call.where, size))
    if leaked:
        unknown += [call for call in freeing if _pointer(call, "^") is None and not call.caused]
    if unknown:
        remedy = "trace 'memory-allocation' too, and give arguments=True"
        culprits = listing(Culprit(call.name, call.where) for call in unknown)
        case.doubt(f"the trace does not show what these calls allocated or freed; {remedy}", culprits)
    return [] if unknown else leaked


def _pointer(call: Call, after: str) -> int | None:
    """Return an address in a call's first argument: the one given, or after " -> " the one stored."""
    found = re.search(f"{after}(0x[0-9a-f]+)", next(iter(call.arguments.values()), ""))
    return int(found[1], 16) if found else None


def _block(call: Call) -> tuple[int | None, int | None]:
    """Return the address and size that a call allocated."""
    # A call that starts the runtime allocates for that first.
    last = max(
        (row for row in call.caused if "FREE" not in row["operation"]),
        key=lambda row: row["start"],
        default={},
    )
    size = call.size or last.get("bytes")
    if (address := _pointer(call, " -> ")) is not None:
        return address, size
    # A pool's blocks are not the program's either: it keeps them, and hands them out again.
    return None if call.name.endswith("Async") else last.get("address"), size
