"""Process trees as training scripts make them: `workers.py LIBRARY SCENARIO ARGUMENT...`. See mortal.hip."""

import ctypes
import multiprocessing
import signal
import subprocess
import sys


def launch(kernels):
    ctypes.CDLL(sys.argv[1]).launch(kernels)


def work_and_wait(kernels, worked):
    launch(kernels)
    worked.send(None)
    signal.pause()


def terminated(method):
    """Print the exit codes of four workers that are terminated, and of one that ends by itself."""
    context = multiprocessing.get_context(method)
    reader, writer = context.Pipe(duplex=False)
    workers = [context.Process(target=work_and_wait, args=(n, writer)) for n in (1, 2, 3, 4)]
    last = context.Process(target=launch, args=(5,))
    for worker in [*workers, last]:
        worker.start()
    for _ in workers:
        reader.recv()
    for worker in workers:
        worker.terminate()
    for worker in [*workers, last]:
        worker.join()
        print(worker.exitcode)


def stubborn():
    """On SIGINT, wait for a child that ignores it and lives until the end of its input."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    launch(3)
    child = subprocess.Popen(["sh", "-c", "trap '' INT; echo $PPID; cat; echo the child ends"])
    signal.sigwait([signal.SIGINT])
    print("interrupted", flush=True)
    child.wait()


def opens_traces(path):
    """Use a Go runtime of its own, before and after the agent's starts."""
    import wavetap

    before = wavetap.open(path).kernels.num_rows
    launch(2)
    print(before, wavetap.open(path).kernels.num_rows, wavetap.run(["true"]).returncode)


if __name__ == "__main__":
    globals()[sys.argv[2]](*sys.argv[3:])
