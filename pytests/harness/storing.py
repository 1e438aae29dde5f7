"""Stores traces with pyarrow alone, as docs/internals/trace-format.md describes."""

import pyarrow as pa


def _crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def as_stored(table):
    """A table without the columns that `kernels` gains when it is read."""
    return table.drop_columns(["short_name", "category"]) if "short_name" in table.column_names else table


def journal_entry(table, data):
    """The line that commits a table's file."""
    return f"data {table} {len(data)} {_crc32c(data):08x}\n"


def write_trace(path, tables, journal="end\n"):
    """Store Arrow tables, by name, as a trace of one part. `journal` is what follows their entries."""
    part, entries = path / "part-0", ""
    part.mkdir(parents=True)
    for name, table in tables.items():
        file = part / f"{name}.arrows"
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write(table)
        entries += journal_entry(name, file.read_bytes())
    (part / "journal").write_text(entries + journal)
    (path / "manifest.json").write_text('{"format": "wavetap", "version": 1}')
    return path
