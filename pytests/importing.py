"""What the tests of importing share."""

import wavetap


def opened(path):
    trace = wavetap.open(path)
    trace.check()
    assert trace.complete
    return trace


def columns(table, *names):
    return list(zip(*(table[name].to_pylist() for name in names), strict=True))
