"""Profiling a command."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING

from wavetap import _go
from wavetap._errors import UsageError
from wavetap._options.keywords import Options, documents
from wavetap._record.launch import Launch
from wavetap._scratch import StrPath
from wavetap._trace import Trace

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Unpack

_POLL_SECONDS = 0.05


@documents(Options)
def run(command: Sequence[StrPath], **options: Unpack[Options]) -> Trace:
    """Profile a command and its descendants, and return the trace.

    The command shares this process's standard input, output and error.

    Args:
        command: The program and its arguments.
        **options: Any of those below.

    Raises:
        UsageError: If an option is wrong.
        LaunchError: If the command cannot be run, or the trace cannot be written.
        TimeoutExpired: At the timeout.
        CalledProcessError: With `check=True`, if the command fails.
    """
    launch = Launch(command, options)
    try:
        launch.wait()
    finally:
        launch.kill()
    return launch.result()


class Stream:
    """An iterator of `(table name, pyarrow.RecordBatch)` from a command that is running.

    Each row comes once, when it is final. Leaving early, by `close`, a `with` block or dropping the
    iterator, kills the command.
    """

    def __init__(self, command: Sequence[StrPath], options: Options) -> None:
        """Start the command. Only `wavetap.stream` calls this."""
        if options.get("keep_last"):
            raise UsageError("a stream gives every row, so it cannot take keep_last; use wavetap.run")
        self._result: list[Trace] = []
        self._batches = _follow(Launch(command, options), self._result)
        next(self._batches)  # Enter the generator's try block, so that closing it kills the command.

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> tuple[str, pa.RecordBatch]:
        return next(filter(None, self._batches))

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Kill the command, if it still runs."""
        self._batches.close()

    @property
    def trace(self) -> Trace:
        """The whole trace, once the iteration has ended."""
        if not self._result:
            raise UsageError("the stream has not ended; iterate to its end before asking for its trace")
        return self._result[0]


def _follow(launch: Launch, result: list[Trace]) -> Generator[tuple[str, pa.RecordBatch] | None]:
    follower = None
    try:
        with _go.entered(launch.path) as bridge:
            follower = bridge.Follow(_go.argument(launch.path))
        yield None
        ended = False
        while not ended:
            ended = launch.wait(_POLL_SECONDS)
            with _go.entered():
                tables = _go.texts(follower.Poll())
            for table in tables:
                for batch in _go.drain(_go.reader(follower, table)):
                    yield table, batch
    finally:
        if _go.usable():  # A forked child must leave its parent's run alone.
            launch.kill()
            if follower is not None:
                follower.Close()
    result.append(launch.result())


def stream(command: Sequence[StrPath], **options: Unpack[Options]) -> Stream:
    """Profile a command, and give its rows while it runs, about four times a second.

        for table, batch in wavetap.stream(["./app"]):
            print(table, batch.num_rows)

    It takes the options of `run`, and raises what `run` raises.
    """
    with _go.entered():  # In a forked child this raises, before the command has started.
        return Stream(command, options)
