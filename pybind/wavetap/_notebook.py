"""Shows answers as formatted tables in IPython and Jupyter."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from wavetap import _go
from wavetap._errors import Error

if TYPE_CHECKING:
    import pyarrow as pa

_ALL_ROWS, _FIRST_ROWS = 60, 20  # A table with more than the first number of rows shows the second.


def show_answers() -> None:
    """Have IPython format answers, if it is running. Other tables are shown as they were before."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return

    def formats(table: pa.Table) -> object:
        return _formats(table) or (earlier(table) if earlier else None)

    earlier = shell.display_formatter.mimebundle_formatter.for_type("pyarrow.lib.Table", formats)


def _formats(table: pa.Table) -> dict[str, str] | None:
    """Return an answer as text and as HTML. An answer is known by its metadata, which outlasts a filter."""
    import pyarrow as pa

    from wavetap._pictures import markup

    if not {b"emulated", b"notes"} <= (table.schema.metadata or {}).keys() or not table.num_columns:
        return None
    head = table.slice(0, _FIRST_ROWS if table.num_rows > _ALL_ROWS else _ALL_ROWS)
    stream = pa.BufferOutputStream()
    try:
        columns = [column.combine_chunks() for column in head.columns]
        with pa.ipc.new_stream(stream, head.schema) as writer:
            writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=head.schema))
        with _go.entered() as bridge:
            shown = _go.finish(bridge.Display, stream.getvalue().to_pybytes(), table.num_rows - head.num_rows)
    except (Error, pa.ArrowException):  # The user has added a column of a type that Go cannot read.
        return None
    text, html = _go.texts(shown)
    return {"text/plain": text, "text/html": markup.styled(html)}
