"""The expectations that can be checked on a trace."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

from wavetap._errors import UsageError
from wavetap._expect import counters, findings, metrics, outcomes, times, units
from wavetap._expect.baseline import Comparison
from wavetap._expect.check import Check, Where
from wavetap._expect.copies import copies, direction_of, directions, in_words, of_copies, read_direction
from wavetap._expect.listing import Row, listing, named, total
from wavetap._expect.listing import count as count_of
from wavetap._text import counted, duration, in_bytes

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wavetap._read.reader import TraceReader
    from wavetap._scratch import StrPath

__tracebackhide__ = True


class Expect:
    """Assertions on a trace's first pass. Each returns nothing if it holds; docs/pytest.md defines them.

    - `pattern`: only the kernels in whose names this regular expression is found. One that finds none fails.
    - `range`: only what was launched in the marker ranges in whose names this one is found.
    - `any_thread`: a pushed range holds the launches of all its process's threads, not only its own.
    - `start`, `end`: only what starts in this window, in seconds from the first event or as in "250ms".

    Raises:
        ExpectationError: If it does not hold, or the trace cannot show that it does.
        EmulatedError: For a budget of time on the virtual GPU. Under pytest, the test goes on instead,
            and is skipped at its end.
    """

    def __init__(self, trace: TraceReader) -> None:
        self._trace = trace

    def kernels(
        self,
        pattern: str | None = None,
        *,
        count: int | None = None,
        max_count: int | None = None,
        max_time: units.Time | None = None,
        max_each: units.Time | None = None,
        **where: Unpack[Where],
    ) -> None:
        """Expect `count` dispatches or at most `max_count`, taking `max_time` in all and `max_each` each.

        Times are written as "2 ms". With no budget, expect at least one dispatch.
        """
        exact = None if count is None else units.whole("count", count)
        most = None if max_count is None else units.whole("max_count", max_count)
        in_all = None if max_time is None else units.nanoseconds("max_time", max_time)
        for_one = None if max_each is None else units.nanoseconds("max_each", max_each)
        amounts = [f"{words}{n:,}" for words, n in (("", exact), ("at most ", most)) if n is not None]
        spans = [
            f"{duration(ns)} {words}"
            for words, ns in (("in all", in_all), ("each", for_one))
            if ns is not None
        ]
        noun = "kernel" if amounts and {exact, most} <= {1, None} else "kernels"
        claim = f"{' and '.join(amounts)} {noun}{_matching(pattern)}".lstrip()
        claim += f" taking at most {' and '.join(spans)}" * bool(spans)
        with Check(self._trace, claim, **where) as check:
            none_wanted = (most if exact is None else exact) == 0
            found = check.kernels(pattern) if none_wanted else _some_kernels(check, pattern)
            n = count_of(found)
            if n and (exact not in (None, n) or (most is not None and n > most)):
                check.violated(f"found {n:,}", listing(found))
            if spans and check.measured("times"):
                times.judge_kernels(check, found, pattern, in_all, for_one)

    def no_copies(self, direction: str | None = None, **where: Unpack[Where]) -> None:
        """Expect no copy, or none in a direction such as "device_to_host", however HIP carries it out."""
        way = None if direction is None else read_direction(direction)
        with Check(self._trace, f"no {in_words(way)} copies" if way else "no copies", **where) as check:
            possible = [copy for copy in copies(check) if way is None or way in directions(copy)]
            if found := [copy for copy in possible if way in (None, direction_of(copy))]:
                check.violated(f"found {count_of(found):,}", of_copies(found))
            elif possible:
                remedy = (
                    "record them with wavetap from the start, and name a kind other than hipMemcpyDefault"
                )
                check.inconclusive(f"the direction of some copies is unknown; {remedy}", of_copies(possible))

    def no_sync(self, *, allow: str | None = None, **where: Unpack[Where]) -> None:
        """Expect no HIP call that waits for the GPU: to synchronize, or to copy or free without Async.

        `allow` is a regular expression for the functions that may.
        """
        try:
            allowed = re.compile(allow) if allow else None
        except (re.error, TypeError) as error:
            raise UsageError(f"allow is {allow!r}; give a regular expression ({error})") from None
        with Check(self._trace, "no waiting for the GPU", **where) as check:
            check.needs_hip()
            waiting = check.rows("api", "waiting_calls")
            if calls := [call for call in waiting if not (allowed and allowed.search(call["name"]))]:
                check.violated(
                    f"found {counted(count_of(calls), 'call that waits', 'calls that wait')}", listing(calls)
                )

    def no_scratch(self, pattern: str | None = None, **where: Unpack[Where]) -> None:
        """Expect no kernel to use scratch memory, as one does that spills registers."""
        with Check(self._trace, f"no scratch memory in kernels{_matching(pattern)}", **where) as check:
            kernels = _some_kernels(check, pattern)
            if any(row["number"] is None for row in kernels):
                check.inconclusive(
                    "the file does not give the kernels' scratch sizes; profile with wavetap or rocprofv3"
                )
            if found := [row for row in kernels if row["number"]]:
                causes = listing(found, lambda row: f"{named(row)} ({row['number']:,} B for each work-item)")
                check.violated(f"found it in {counted(count_of(found), 'dispatch', 'dispatches')}", causes)

    def no_leaks(self, *, allow: int | str = 0, **where: Unpack[Where]) -> None:
        """Expect all that the program allocated through HIP to be freed by the end of the trace.

        `allow` is how much may be left, such as "1 MiB".
        """
        most = units.size("allow", allow)
        claim = f"no leaks above {in_bytes(most)}" if most else "no leaks"
        with Check(self._trace, claim, **where) as check:
            check.needs_hip()
            found = check.rows("api", "leaks")
            leaked = total(found)
            if opaque := listing(call for call in found if call["detail"] == "opaque"):
                remedy = "trace 'memory-allocation' too, and give arguments=True"
                check.inconclusive(
                    f"the trace does not show what these calls allocated or freed; {remedy}", opaque
                )
            elif leaked is None or leaked > most:
                finding = f"found {counted(count_of(found), 'allocation')} not freed ({in_bytes(leaked)})"
                check.violated(finding, listing(found, unit=in_bytes))

    def counter(
        self,
        name: str,
        pattern: str | None = None,
        *,
        equals: float | None = None,
        at_least: float | None = None,
        at_most: float | None = None,
        total: bool = False,
        **where: Unpack[Where],
    ) -> None:
        """Expect a counter's value for each dispatch that was counted, or with `total` their sum."""
        given = {"equals": equals, "at_least": at_least, "at_most": at_most}
        bounds = {key: units.number(key, value) for key, value in given.items() if value is not None}
        if not bounds or not isinstance(name, str):
            raise UsageError(
                'give a counter and equals, at_least or at_most, as in counter("SQ_WAVES", at_most=64)'
            )
        low = max(bounds.get(key, -math.inf) for key in ("equals", "at_least"))
        high = min(bounds.get(key, math.inf) for key in ("equals", "at_most"))
        limits = " and ".join(f"{key.replace('_', ' ')} {value:.15g}" for key, value in bounds.items())
        claim = f"{name} of {'all kernels' if total else 'each kernel'}{_matching(pattern)}"
        with Check(self._trace, f"{claim} to be {limits.replace('equals ', '')}", **where) as check:
            _some_kernels(check, pattern)
            counters.judge(check, name, pattern, low, high, total)

    def metric(
        self,
        name: str,
        pattern: str | None = None,
        *,
        at_least: float | str | None = None,
        at_most: float | str | None = None,
        **where: Unpack[Where],
    ) -> None:
        """Expect a metric of `speed_of_light`, such as "l2_hit_rate", to be within bounds for each kernel.

        A bound is a number in the metric's unit, a text such as "1 TB/s", or a share of the peak, as "80%".
        """
        metric = metrics.find(self._trace, name)
        bounds = metrics.bounds(metric["unit"], {"at_least": at_least, "at_most": at_most})
        limits = " and ".join(bound.text for bound in bounds)
        claim = f"{metric['metric']} of each kernel{_matching(pattern)} to be {limits}"
        with Check(self._trace, claim, **where) as check:
            metrics.judge(check, metric, _some_kernels(check, pattern), pattern, bounds)

    def gpu_busy(self, at_least: float | str, **where: Unpack[Where]) -> None:
        """Expect each GPU to be busy for a share, such as "80%", of the time from first work to last."""
        least = units.share("at_least", at_least)
        if least > 1:
            raise UsageError(f"at_least is {at_least!r}; a GPU is busy for at most 100% of the time")
        with Check(self._trace, f"each GPU to be busy at least {least:.1%} of the time", **where) as check:
            check.needs("kernels")
            if not check.rows("kernels") and not self._trace.gpu_busy(**where):
                check.violated("found no work")
            if check.measured("times"):
                times.judge_busy(check, least)

    def no_findings(self, *kinds: str, **where: Unpack[Where]) -> None:
        """Expect `explain` to find nothing of some kinds, such as "synchronization", or nothing at all."""
        claim = f"no findings of kind {' or '.join(map(str, kinds))}" if kinds else "no findings"
        with Check(self._trace, claim, **where) as check:
            findings.judge(check, kinds)

    def baseline(
        self,
        path: StrPath | None = None,
        *,
        tolerance: float | str | None = None,
        update: bool = False,
        **where: Unpack[Where],
    ) -> None:
        """Expect the kernels, their counts and the copies that are saved in a JSON file.

        With the counters of the preset "roofline", the file has each kernel's FLOPs and bytes too.

        Args:
            path: The file. Under pytest it is named after the test by default.
            tolerance: How far a kernel's mean time may rise, such as "20%". Without it, any time will do.
            update: Whether to save the file instead, as pytest's `--wavetap-update` does.
            **where: Any of `range`, `any_thread`, `start` and `end`.
        """
        test = outcomes.current
        if path is None and not test:
            raise UsageError('outside pytest, a baseline needs a path, such as "step.json"')
        file = test.next_baseline() if test and path is None else Path(path or "")
        slack = None if tolerance is None else units.share("tolerance", tolerance)
        with Check(self._trace, f"the baseline {file}", **where) as check:
            comparison = Comparison(check, file)
            if (update or (test and test.update)) and not check.unknowns:
                changed = comparison.update()
                if changed and test:
                    test.updated.append(str(file))
            comparison.judge(slack)


def _matching(pattern: str | None) -> str:
    return f" matching {pattern!r}" if pattern else ""


def _some_kernels(check: Check, pattern: str | None) -> list[Row]:
    """Return the kernels that match. If none does, the check fails: its pattern is misspelt or stale."""
    kernels = check.kernels(pattern)
    if not kernels and not check.unknowns:
        others = listing(check.kernels())
        check.violated("found no such kernel" + ", only these" * bool(others), others)
    return kernels
