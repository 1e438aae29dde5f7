"""Budgets of time, on a real GPU."""

from __future__ import annotations

from bisect import bisect

from wavetap._expect.check import Check
from wavetap._expect.listing import Row, count, listing, short
from wavetap._text import duration


def judge_kernels(
    check: Check, kernels: list[Row], pattern: str | None, in_all: int | None, for_one: int | None
) -> None:
    """Check the total time of the dispatches that match a pattern, and the time of each."""
    if untimed := [row for row in kernels if row["amount"] is None]:
        check.inconclusive("some kernels have no time", listing(untimed))
    if in_all is not None and (spent := sum(row["amount"] or 0 for row in kernels)) > in_all:
        check.violated(f"they took {duration(spent)}", listing(kernels, unit=duration))
    if for_one is not None and (slow := check.rows("kernels", f"slower {for_one}", pattern)):
        longest = duration(max(row["largest"] for row in slow))
        check.violated(f"{count(slow):,} took longer, up to {longest}", listing(slow, unit=duration))


def judge_busy(check: Check, least: float) -> None:
    """Check that each GPU was busy for at least a share of its time."""
    trace = check.trace
    if trace.counters.num_rows or trace.captures["dispatch_id"].drop_null():
        check.inconclusive("counters and thread traces make kernels take turns; judge a trace without them")
        return
    for gpu in trace.gpu_busy(**check.where).to_pylist():
        if gpu["untimed"] or gpu["utilization"] is None:
            check.inconclusive("some kernels or copies have no time")
        elif gpu["utilization"] < least:
            name = "the GPU" if gpu["gpu_index"] is None else f"GPU {gpu['gpu_index']}"
            check.violated(f"{name} was busy {gpu['utilization']:.1%} of it", _gaps(check, gpu))


def _gaps(check: Check, gpu: dict[str, object]) -> list[str]:
    """List a GPU's idle gaps in the range by what ended them, the greatest total first."""
    any_thread = check.where.get("any_thread", False)
    start, end = check.where.get("start"), check.where.get("end")
    gaps = check.trace.idle_gaps(None, any_thread=any_thread, start=start, end=end).to_pylist()
    gaps = [gap for gap in gaps if all(gap[key] == gpu[key] for key in ("host", "gpu_index", "agent"))]
    if check.range:
        steps = check.trace.steps(check.range, any_thread=any_thread).to_pylist()
        timed = [step for step in steps if step["gpu_start"] is not None]
        starts, ends = (sorted(step[edge] for step in timed) for edge in ("gpu_start", "gpu_end"))
        # A step is under way where more have started than ended.
        gaps = [gap for gap in gaps if bisect(starts, gap["start"]) > bisect(ends, gap["start"])]
    work = {row["number"]: row for row in check.rows("kernels", "starts")}

    def what(gap: Row) -> str:
        call = f", with the host in {short(gap['call'])}," if gap["call"] else ""
        return f"idle{call} before {short(gap['short_next'])}"

    causes = (
        {**gap, "range": None, **work.get(gap["end"], {}), "count": 1, "amount": gap["duration"]}
        for gap in gaps
    )
    return listing(causes, what, duration)
