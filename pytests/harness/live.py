"""Runs that a test interferes with."""

import contextlib
import os
import signal
import subprocess
import time

import wavetap


def until(condition):
    """Wait until the function returns something true, and return that."""
    while not (result := condition()):
        time.sleep(0.01)
    return result


def trace_with(path, condition):
    """Wait until a trace that is being written meets the condition, and return it."""

    def look():
        with contextlib.suppress(wavetap.NotATraceError):
            trace = wavetap.open(path)
            return condition(trace) and trace

    return until(look)


@contextlib.contextmanager
def job(*words, **options):
    """A process group, as a shell or a scheduler starts one. If the test fails, it is killed."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1} | options
    words = ["env", "--default-signal", *map(str, words)]
    with subprocess.Popen(words, preexec_fn=os.setpgrp, **options) as run:
        try:
            yield run
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
            raise


def tell(run, text):
    run.stdin.write(text)
    run.stdin.flush()
