"""Judging the findings of `explain`."""

from __future__ import annotations

from collections.abc import Sequence

from wavetap._errors import UsageError
from wavetap._expect.check import Check
from wavetap._expect.listing import first
from wavetap._text import counted

__tracebackhide__ = True


def judge(check: Check, kinds: Sequence[str]) -> None:
    """Check that there is no finding of the given kinds, or else of any kind that the trace can show."""
    rows = check.select("findings", **check.where)
    lacking = {row["kind"]: row["lacking"] for row in rows if row["finding"] is None}
    for kind in kinds:
        if not isinstance(kind, str) or kind not in lacking:
            raise UsageError(f"there is no kind of finding {kind!r}; choose from {', '.join(lacking)}")
    asked = kinds or [kind for kind, lack in lacking.items() if not lack] or list(lacking)[:1]
    for kind in asked:
        if lacking[kind]:
            check.inconclusive(f"findings of kind {kind} cannot be looked for: {lacking[kind]}")
    if found := [row["finding"] for row in rows if row["finding"] and row["kind"] in asked]:
        modelled = ", by the virtual GPU's modelled times" * check.trace.emulated
        check.violated(f"found {counted(len(found), 'finding')}{modelled}", first(found))
