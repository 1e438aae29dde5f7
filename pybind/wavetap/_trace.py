"""`Trace`, which brings together all that can be done with a trace, and `open`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wavetap import _go
from wavetap._errors import TraceWarning, UsageError
from wavetap._options.flags import flags_for, in_keywords
from wavetap._options.keywords import ExportOptions, documents
from wavetap._read.reader import Runs, TraceReader, paths_of, table_named
from wavetap._scratch import StrPath, trace_path

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pyarrow as pa
    from distributed import Client
    from typing_extensions import Unpack

    from wavetap._expect.expect import Expect
    from wavetap._pictures.plots import Plots


class Trace(TraceReader):
    """A trace, with one `pyarrow.Table` for each of its tables.

    The tables lie in mapped files or in memory, and stay valid after the `Trace` is gone. Captured
    thread traces are decoded, into a temporary directory, when a decoded table is first used.

    Attributes:
        returncode: The command's exit code, or minus the signal that killed it. None if wavetap did
            not see it end.
        emulated: Whether it was made on the virtual GPU, whose times are modelled.
        ranks: The number of ranks in the parallel job that wrote it, or None if none did.
        notes: The run's remarks, such as why it recorded no GPU work.
    """

    _client: Client | None = None

    def _worded(self, note: str) -> str:
        return in_keywords(note)

    def _partial(self, method: str, options: object) -> bytes:
        if self._client is None:
            return b""
        from wavetap._read import dask

        return dask.gather(self, self._client, method, options)

    def _repr_html_(self) -> str:
        from wavetap._pictures import overview

        return overview.notebook(self)

    @property
    def plot(self) -> Plots:
        """Its pictures, such as `trace.plot.timeline()`."""
        from wavetap._pictures.plots import Plots

        return Plots(self)

    @property
    def expect(self) -> Expect:
        """Assertions on it, such as `trace.expect.no_copies("device_to_host")`."""
        from wavetap._expect.expect import Expect

        return Expect(self)

    def to_dask(self, table: str) -> dd.DataFrame:
        """Return a table as a Dask DataFrame, with a partition for each rank. It needs `wavetap[dask]`.

        Its columns have pyarrow's types, with plain strings for names. Workers read the files themselves.
        """
        from wavetap._read import dask

        return dask.to_dask(self, table_named(table))

    def sql(self, query: str, parameters: Sequence[object] | Mapping[str, object] | None = None) -> pa.Table:
        """Run a query in DuckDB, where each of the trace's tables has its name. It needs `wavetap[sql]`.

        Only the tables that it scans are read or decoded. They hold the rows of all passes. `parameters`
        are the values of its `?` or `$name` placeholders.
        """
        from wavetap._read.sql import sql

        return sql(self, query, parameters)

    @documents(ExportOptions)
    def export(
        self,
        formats: str | Sequence[str],
        directory: StrPath = ".",
        *,
        name: str | None = None,
        **options: Unpack[ExportOptions],
    ) -> list[Path]:
        """Convert the trace for other tools, as `wavetap export` does, and return the files.

        What the files cannot say, such as a loss in the trace, is given as a `TraceWarning`.

        Args:
            formats: One or more of csv, json, sdk-json, pftrace, rocpd, chrome, rocprof-sys, pprof, folded,
                att, att-ui and parquet.
            directory: Where to write. It and `name` take rocprofv3's placeholders, such as `%pid%`.
            name: What the files' names begin with. The default is the trace's name.
            **options: Any of those below.
        """
        flags = flags_for({"output_format": formats or None}) + flags_for(options, ExportOptions)
        with _go.entered() as bridge:
            export = bridge.Export()
            files = _go.finish(export.Start, self._go, flags, Path(directory), os.fsencode(name or ""))
        for warning in _go.texts(export.Warnings):
            warnings.warn(in_keywords(warning, self._path, directory), TraceWarning, stacklevel=2)
        return [Path(os.fsdecode(file)) for file in files]


def open(
    path: Runs, *, client: Client | None = None, output: StrPath | None = None, overwrite: bool = False
) -> Trace:
    """Open a trace such as `out.wavetap`, or what one of AMD's profilers wrote.

    Args:
        path: A trace, or else a file, a folder, or what the paths of some files begin with: rocprofv3's CSV,
            JSON, rocpd or thread traces, the CSV of rocprof or rocprof-compute, or an `.rpd` file.
            A list of such paths, or of open traces, names several runs of one program. They become the
            passes of one trace, whose times are those of a run without counters.
        client: A `distributed.Client`, whose workers then work out the questions, `summary()` and
            `complete`. They need wavetap, and must see the trace at the same path.
        output: Where to keep another profiler's files, or several runs, as a trace, as `wavetap import` does.
        overwrite: Whether to replace a trace at `output`.

    Raises:
        NotATraceError: If the path is something else.
        NewerFormatError: If the trace needs a newer wavetap.
    """
    if client is not None and not hasattr(client, "submit"):
        raise UsageError(f"client is {client!r}; give a distributed.Client, such as Client(address)")
    if output:
        with _go.entered() as bridge:
            _go.finish(bridge.Import, paths_of(path), trace_path(output), bool(overwrite))
        path = trace_path(output)
    trace = Trace(path)
    trace._client = client
    return trace
