"""Reading a stored trace through Go."""

from __future__ import annotations

import functools
import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from wavetap import _go
from wavetap._errors import UsageError
from wavetap._read.query import Offset, Processes, query
from wavetap._read.questions import Questions
from wavetap._read.tables import DECODED, TABLES, Tables
from wavetap._scratch import Scratch, StrPath

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Self

Runs: TypeAlias = "StrPath | Sequence[StrPath | TraceReader]"


class TraceReader(Tables, Questions):
    """The part of a `Trace` that reads it. Plots, expectations, SQL and Dask are built on this."""

    def __init__(
        self, path: Runs, *, _scratch: Scratch | None = None, _open: Callable[..., object] | None = None
    ) -> None:
        """Open the trace at `path`, as `wavetap.open` does. `_open` stands in for the bridge's Trace.Open."""
        self._paths = paths_of(path)
        self._path = self._paths[0]
        self._runs = path  # A temporary trace among them must last as long as its path may be used.
        self._scratch = _scratch or Scratch()  # It holds the files of a temporary or converted trace.
        with _go.entered() as bridge:
            self._go = bridge.NewTrace()
            if _open:
                _go.finish(_open, self._go, self._path, self._scratch.path)
            else:
                _go.finish(self._go.Open, self._paths, self._scratch.path)
            self.returncode: int | None = self._go.Status() if self._go.HasStatus() else None
            self.emulated: bool = bool(self._go.Emulated())
            self.ranks: int | None = self._go.Ranks() or None
            self.notes: list[str] = [self._worded(note) for note in _go.texts(self._go.Notes())]
        self._tables: dict[str, pa.Table] = {}

    @property
    def path(self) -> Path:
        """The trace's directory, or the imported path. Of several runs, it is that of the first."""
        return self._path

    def _worded(self, note: str) -> str:
        """Return a note as its reader needs it. `wavetap view` keeps the command's flags."""
        return note

    def _partial(self, method: str, options: object) -> bytes:
        """Return what Dask's workers have read for a question, or nothing if this process is to read it."""
        return b""

    def _ask(self, method: str, options: object) -> pa.Table:
        return _go.table(self._go.Ask, method, options, self._partial(method, options))

    def _shift(self, process: int) -> int:
        """Return what to add to a process's times to have them on the parallel job's clock."""
        with _go.entered():
            return int(self._go.Shift(process))

    def _later_passes(self) -> list[int]:
        """Return the processes of every pass but the first."""
        return _go.table(self._go.Rows, "later_passes", query())["process"].to_pylist()

    def _short_names(self, others: Iterable[str] = ()) -> dict[str, str]:
        """Return the short name of each kernel by its name, and of some others that the trace may lack."""
        pairs = _go.texts(_go.finish(self._go.ShortNames, [n.encode(errors="replace") for n in others]))
        return dict(zip(pairs[::2], pairs[1::2], strict=True))

    def _schema(self, name: str) -> pa.Schema:
        """Return a table's schema, without decoding anything."""
        return _go.reader(self._go, name).schema

    def __repr__(self) -> str:
        return (
            f"<wavetap.Trace {' + '.join(repr(str(p)) for p in self._paths)}{' (emulated)' * self.emulated}>"
        )

    def __reduce__(self) -> tuple[type[Self], tuple[list[Path]]]:
        """Pickle a trace as its paths."""
        return type(self), (self._paths,)

    def __copy__(self) -> Self:
        """Return the trace itself, since nothing changes it."""
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @functools.cached_property
    def complete(self) -> bool:
        """Whether the trace was finished, and its files are whole.

        The first use reads every file. Records that never reached the files are in `losses`.
        """
        return not _go.finish(self._go.Damage, self._partial("summary", query()))

    def _keep(self) -> Path:
        """Keep the files even if the trace is temporary, and return its path."""
        if self.path.is_relative_to(self._scratch.path):
            self._scratch.keep()
        return self.path

    def table(self, name: str) -> pa.Table:
        """Return the table called `name`, as the attribute of that name does."""
        import pyarrow as pa

        if name not in self._tables:
            reader = self.batches(name)
            table = pa.Table.from_batches(_go.drain(reader), reader.schema)
            # pyarrow cannot group by a column whose chunks have different dictionaries.
            self._tables[name] = table.unify_dictionaries()
        return self._tables[name]

    def batches(self, name: str) -> pa.RecordBatchReader:
        """Read the table called `name` a batch at a time, in little memory."""
        if table_named(name) in DECODED:
            _go.finish(self._go.Decode)
        reader = _go.reader(self._go, name)
        weakref.finalize(reader, id, self._scratch)  # This keeps temporary files while the reader lives.
        return reader

    def counters_by_dispatch(self) -> pa.Table:
        """Return one row for each dispatch that was counted, with a column for each counter.

        The passes are joined by `launch`. The other columns are those of `kernels`, from the first pass
        that has the dispatch. A counter is null where it was not collected, or could not be read.
        A counter that has the name of a column of `kernels` gets the suffix `_counter`.
        """
        from wavetap._read.counters import by_dispatch

        return by_dispatch(self.kernels, self.counters, self.counter_definitions)

    def check(self) -> None:
        """Verify that keys are unique, references resolve, and nothing ends before it starts.

        It also checks that no chunk of a thread trace is missing, without decoding them.

        Raises:
            CheckError: Naming the rules that are broken, and their rows.
        """
        _go.finish(self._go.Check)

    def summary(self, *, start: Offset = None, end: Offset = None) -> str:
        """Return the overview that `wavetap show` prints. `start` and `end` are as for `top_kernels`."""
        window = query(start=start, end=end)
        return _go.texts(_go.finish(self._go.Summary, window, self._partial("summary", window)))[0]

    def explanation(
        self,
        *,
        target: str | None = None,
        range: str | None = None,
        any_thread: bool = False,
        start: Offset = None,
        end: Offset = None,
        processes: Processes = None,
    ) -> str:
        """Return the findings of `explain` as the page that `wavetap explain` prints."""
        options = query(
            target=target, range=range, any_thread=any_thread, start=start, end=end, processes=processes
        )
        return _go.texts(_go.finish(self._go.Explanation, options, self._partial("explain", options)))[0]


def paths_of(runs: Runs) -> list[Path]:
    """Return the absolute paths of one run or several, each of which may be a path or an open trace."""
    paths: list[Path] = []
    for run in [runs] if isinstance(runs, str | os.PathLike) else runs:
        paths += run._paths if isinstance(run, TraceReader) else [Path(run).absolute()]
    if not paths:
        raise UsageError("the list of traces is empty; give one path or more")
    return paths


def table_named(name: str) -> str:
    """Return the name, or raise if no table has it."""
    if name not in TABLES:
        raise UsageError(f"a trace has no table {name!r}; choose from {', '.join(TABLES)}")
    return name
