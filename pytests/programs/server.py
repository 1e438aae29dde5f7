"""Runs each line of its input as Python, and answers with the value. `client` is the library given to it."""

import ctypes
import os
import subprocess  # noqa: F401 - these three are for the lines
import sys
import threading  # noqa: F401
import time  # noqa: F401

if "--armed" in sys.argv:
    import wavetap

    wavetap.arm()
client, roctx = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(None)


def spin_in_python(seconds):
    end = os.times().user + seconds
    while os.times().user < end:
        sum(range(1000))


def wait_for_all():
    client.client_sync()  # waits here


print(os.getpid(), flush=True)
for line in sys.stdin:
    print(eval(line), flush=True)
