"""Ways to look into a trace's tables."""

import collections


def rows(table, order=None, /, **equal):
    """The rows whose columns have these values, as dictionaries."""
    found = [row for row in table.to_pylist() if all(row[name] == value for name, value in equal.items())]
    return sorted(found, key=lambda row: row[order]) if order else found


def only(table, /, **equal):
    (row,) = rows(table, **equal)
    return row


def by(table, key):
    return {row[key]: row for row in table.to_pylist()}


def columns(table, *names):
    return list(zip(*(table[name].to_pylist() for name in names), strict=True))


def counts(table, column="name"):
    return collections.Counter(table[column].to_pylist())


def own_kernels(trace, *needed):
    """The program's dispatches in order, without those that HIP adds to copy and fill.

    With many, it is much quicker to name the columns that are needed.
    """
    table = trace.kernels.select(["dispatch_id", "name", *needed]) if needed else trace.kernels
    return [k for k in rows(table, "dispatch_id") if not k["name"].startswith("__amd_rocclr")]
