"""A snapshot of a trace's kernels and copies, in a file that people review."""

from __future__ import annotations

import json
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

from wavetap._errors import UsageError
from wavetap._expect import work
from wavetap._expect.check import Check
from wavetap._expect.copies import copies, direction_of, in_words, of_copies
from wavetap._expect.listing import Row, count, listing, short, total
from wavetap._text import duration

_HEADER = {"format": "wavetap-baseline", "version": 1}
_REFRESH = "run pytest with --wavetap-update, or give update=True"
_LEAST_CHANGE = 500  # As in `diff`: the shortest kernels differ by this many nanoseconds between runs.
_MOST_CHANGES = 40
_T = TypeVar("_T")


@dataclass
class Snapshot:
    """The content of a baseline."""

    kernels: dict[str, int]  # Launches, by name.
    copies: dict[str, dict[str, int | None]]  # Count and bytes, by direction.
    mean_ns: dict[str, dict[str, int]]  # By model of GPU, and kernel.
    work: dict[str, work.Work]  # By model of GPU, where a virtual one is a model of its own.


class Comparison:
    """A trace's kernels and copies, which can be compared with a baseline or saved as one."""

    def __init__(self, check: Check, path: Path) -> None:
        self._check, self._path = check, path
        self._kernels: dict[str, list[Row]] = {}
        for row in check.kernels():
            self._kernels.setdefault(row["name"], []).append(row)
        self._copies: dict[str, list[Row]] = {}
        for row in copies(check):
            self._copies.setdefault(direction_of(row), []).append(row)
        if self._kernels.pop(None, None):  # type: ignore[call-overload]
            check.inconclusive("some kernels have no name")
        self._gpu = _model(check)
        timed = {name: [r for r in rows if r["amount"] is not None] for name, rows in self._kernels.items()}
        means = {name: round((total(rows) or 0) / count(rows)) for name, rows in timed.items() if rows}
        self._counting_gpu = "virtual " * check.trace.emulated + self._gpu
        done = work.measure(check, [rows[0] for rows in self._kernels.values()])
        self._now = Snapshot(
            {name: count(rows) for name, rows in self._kernels.items()},
            {way: {"count": count(rows), "bytes": total(rows)} for way, rows in self._copies.items()},
            {} if check.trace.emulated else {self._gpu: means},
            {self._counting_gpu: done} if done else {},
        )

    def update(self) -> bool:
        """Save the trace as the baseline, and return whether the file changed. Other GPUs' figures stay."""
        saved, now = _read(self._path), self._now
        times, done = (self._of_kernels(saved.mean_ns), self._of_kernels(saved.work)) if saved else ({}, {})
        done.pop(self._counting_gpu, None)
        fresh = Snapshot(now.kernels, now.copies, times | now.mean_ns, done | now.work)
        if fresh != saved:
            _write(self._path, fresh)
        return fresh != saved

    def _of_kernels(self, by_gpu: dict[str, dict[str, _T]]) -> dict[str, dict[str, _T]]:
        """Return saved figures without those of the kernels that no longer run."""
        return {
            gpu: {name: figure for name, figure in figures.items() if name in self._now.kernels}
            for gpu, figures in by_gpu.items()
        }

    def judge(self, tolerance: float | None) -> None:
        """Compare counts, sizes and work, and times if there is a tolerance."""
        if (saved := _read(self._path)) is None:
            self._check.inconclusive(f"there is no such file; to make it, {_REFRESH}")
            return
        changes = (
            self._kernel_changes(saved) + self._copy_changes(saved) + self._work_changes(saved, tolerance)
        )
        if tolerance is not None and self._check.measured("times"):
            changes += self._slowdowns(saved, tolerance)
        if changes:
            lines = [line for change in changes[:_MOST_CHANGES] for line in change]
            lines += [f"and {len(changes) - _MOST_CHANGES} more"] * (len(changes) > _MOST_CHANGES)
            self._check.violated("it differs", [*lines, f"If that is intended, {_REFRESH}."])

    def _kernel_changes(self, saved: Snapshot) -> list[list[str]]:
        changes: list[list[str]] = []
        names = self._check.trace._short_names(saved.kernels)
        for name in sorted(saved.kernels.keys() | self._now.kernels.keys()):
            before, after = saved.kernels.get(name, 0), self._now.kernels.get(name, 0)
            if before != after:
                causes = listing(self._kernels[name]) if after > before else []
                text = f"kernel {short(names.get(name, name))}: {before} -> {after}"
                changes.append(_change(after > before, text, causes))
        return changes

    def _copy_changes(self, saved: Snapshot) -> list[list[str]]:
        changes = []
        nothing: dict[str, int | None] = {"count": 0, "bytes": 0}
        for way in sorted(saved.copies.keys() | self._now.copies.keys()):
            before, after = saved.copies.get(way, nothing), self._now.copies.get(way, nothing)
            if before != after:
                old, new = ((side["count"] or 0, side["bytes"] or 0) for side in (before, after))
                text = f"{in_words(way)} copies: {_traffic(before)} -> {_traffic(after)}"
                changes.append(_change(new > old, text, of_copies(self._copies.get(way, []))))
        return changes

    def _work_changes(self, saved: Snapshot, tolerance: float | None) -> list[list[str]]:
        gpu = self._counting_gpu
        before, after = saved.work.get(gpu, {}), self._now.work.get(gpu, {})
        if saved.work and after and not before:
            self._check.inconclusive(
                f"it lacks FLOPs and bytes from this GPU, {gpu}; to add them, {_REFRESH}"
            )
        names = sorted(before.keys() & self._kernels.keys())
        if lacking := [name for name in names if before[name].keys() - after.get(name, {}).keys()]:
            self._check.inconclusive(
                'it has FLOPs or bytes that the trace lacks; record with preset="roofline"',
                listing(row for name in lacking for row in self._kernels[name]),
            )
        return [
            _change(rose, f"kernel {short(name)}: {text}", listing(self._kernels[name]))
            for name in names
            for rose, text in work.changes(before[name], after.get(name, {}), tolerance or 0)
        ]

    def _slowdowns(self, saved: Snapshot, tolerance: float) -> list[list[str]]:
        if any(total(rows) is None for rows in self._kernels.values()):
            self._check.inconclusive("some kernels have no time")
        changes: list[list[str]] = []
        names = self._check.trace._short_names()
        means = saved.mean_ns.get(self._gpu, {})
        for name, after in sorted(self._now.mean_ns[self._gpu].items()):
            if (before := means.get(name)) is None:
                if name in saved.kernels:
                    self._check.inconclusive(
                        f"it lacks times from this GPU, {self._gpu}; to add them, {_REFRESH}"
                    )
            elif after - before > max(tolerance * before, _LEAST_CHANGE):
                text = f"kernel {short(names[name])}: mean time {duration(before)} -> {duration(after)}"
                causes = listing(self._kernels[name], unit=duration)
                changes.append(_change(True, f"{text} ({after / max(before, 1) - 1:+.0%})", causes))
        return changes


def _change(more: bool, text: str, causes: list[str]) -> list[str]:
    return [f"{'+' if more else '-'} {text}", *(f"    {line}" for line in causes)]


def _traffic(side: dict[str, int | None]) -> str:
    size = "size unknown" if side["bytes"] is None else f"{side['bytes']:,} B"
    return f"{side['count']} ({size})" if side["count"] else "0"


def _model(check: Check) -> str:
    """Name the GPUs that ran kernels, since times from different models cannot be compared."""
    used = check.trace.kernels.group_by(["process", "agent"]).aggregate([]).to_pylist()
    keys = {(row["process"], row["agent"]) for row in used}
    gpus = [gpu for gpu in check.trace.agents.to_pylist() if (gpu["process"], gpu["agent"]) in keys]
    models = {" ".join(filter(None, (gpu["name"], gpu["product"]))) for gpu in gpus}
    return ", ".join(sorted(models)) or "unnamed GPU"


def _read(path: Path) -> Snapshot | None:
    try:
        content = json.loads(path.read_bytes())
        if content["format"] == _HEADER["format"] and int(content["version"]) != _HEADER["version"]:
            raise UsageError(f"{path} is a baseline of version {content['version']}; upgrade wavetap")
        return Snapshot(
            {name: int(count) for name, count in content["kernels"].items()},
            {
                way: {"count": int(side["count"]), "bytes": side["bytes"] and int(side["bytes"])}
                for way, side in content["copies"].items()
            },
            {gpu: {name: int(ns) for name, ns in means.items()} for gpu, means in content["mean_ns"].items()},
            {gpu: work.parse(kernels) for gpu, kernels in content.get("work", {}).items()},
        )
    except FileNotFoundError:
        return None
    except UsageError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise UsageError(
            f"{path} is not a baseline ({error!r}); repair it, or delete it and {_REFRESH}"
        ) from None


def _write(path: Path, snapshot: Snapshot) -> None:
    """Replace the file in one step, since other tests may be reading it."""
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}")
    content = _HEADER | asdict(snapshot)
    if not snapshot.work:
        del content["work"]
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(content, indent=2, sort_keys=True) + "\n")
        draft.replace(target)
    except OSError as error:
        raise UsageError(f"cannot write the baseline {path}: {error.strerror}; give another path") from None
