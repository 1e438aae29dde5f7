"""Spends known times at known lines: running, in a library that Python called, and waiting."""

import threading
import time
import zlib


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


class Worker:
    def compress(self):
        data, end = bytes(range(256)) * 4096, time.thread_time() + 0.2
        while time.thread_time() < end:
            zlib.compress(data)


def main():
    waiter = threading.Thread(target=lambda: time.sleep(0.5))
    waiter.start()
    sorted([0.2], key=spin)
    Worker().compress()
    waiter.join()


main()
