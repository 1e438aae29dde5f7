"""Budgets of time, on a real GPU."""

from __future__ import annotations

from bisect import bisect

import pyarrow as pa
import pyarrow.compute as pc

from wavetap._expect.case import Case
from wavetap._expect.culprits import Culprit, each, listing, of_kernels, origin, short
from wavetap._text import duration


def judge_kernels(case: Case, kernels: pa.Table, in_all: int | None, for_one: int | None) -> None:
    """Hold dispatches to a time for them all, and one for each."""
    if (untimed := kernels.filter(pc.field("duration").is_null())).num_rows:
        case.doubt("some kernels have no time", of_kernels(untimed))
    if in_all is not None and (spent := pc.sum(kernels["duration"]).as_py() or 0) > in_all:
        case.broken(f"they took {duration(spent)}", of_kernels(kernels, timed=True))
    if for_one is not None and (slow := kernels.filter(pc.field("duration") > for_one)).num_rows:
        longest = duration(pc.max(slow["duration"]).as_py())
        case.broken(f"{slow.num_rows:,} took longer, up to {longest}", of_kernels(slow, timed=True))


def judge_busy(case: Case, least: float) -> None:
    """Hold each GPU to a share of busy time."""
    trace = case.trace
    if trace.counters.num_rows or trace.captures["dispatch_id"].drop_null():
        case.doubt("counters and thread traces make kernels take turns; judge a trace without them")
        return
    for gpu in trace.gpu_busy(range=case.range, any_thread=case.any_thread).to_pylist():
        if gpu["untimed"] or gpu["utilization"] is None:
            case.doubt("some kernels or copies have no time")
        elif gpu["utilization"] < least:
            name = "the GPU" if gpu["gpu_index"] is None else f"GPU {gpu['gpu_index']}"
            case.broken(f"{name} was busy {gpu['utilization']:.1%} of it", _gaps(case, gpu))


def _gaps(case: Case, gpu: dict[str, object]) -> list[str]:
    """List what a GPU waited for in the range, the longest in all first."""
    gaps = case.trace.idle_gaps(None, any_thread=case.any_thread)
    for key in ("host", "gpu_index", "agent"):
        gaps = gaps.filter(pc.field(key).is_null() if gpu[key] is None else pc.field(key) == gpu[key])
    rows = gaps.select(["start", "end", "duration", "next", "call"]).to_pylist()
    if case.range:
        steps = case.trace.steps(case.range, any_thread=case.any_thread).to_pylist()
        timed = [step for step in steps if step["gpu_start"] is not None]
        starts, ends = (sorted(step[edge] for step in timed) for edge in ("gpu_start", "gpu_end"))
        # A step is under way where more have started than ended.
        rows = [gap for gap in rows if bisect(starts, gap["start"]) > bisect(ends, gap["start"])]
    origins = {
        row["start"]: origin(row)
        for table in ("copies", "kernels")
        for row in each(case.rows(table), "start")
    }
    culprits = []
    for gap in rows:
        call = f", with the host in {short(gap['call'])}," if gap["call"] else ""
        culprits.append(
            Culprit(f"idle{call} before {short(gap['next'])}", origins.get(gap["end"], ""), gap["duration"])
        )
    return listing(culprits, duration)
