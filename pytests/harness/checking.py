"""What must hold of nearly every run."""

import subprocess

import wavetap


def output(*command, **options):
    """Run a command, which must succeed, and return what it printed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


def whole(trace, lossless=True):
    trace.check()
    assert trace.complete, trace.summary()
    assert not lossless or not trace.losses, trace.losses.to_pylist()
    return trace


def opened(path, lossless=False):
    return whole(wavetap.open(path), lossless)
