"""What only a program may do, and a library may not: handle signals, and look after the standard streams."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_GRACE = 10  # seconds, for the clean-up after a signal; Dask waits 4 for a busy worker


def unwind_on_termination() -> None:
    """Make SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that temporary files go and workers are stopped.

    The process still dies of the signal. One that is ignored, as under `nohup`, stays ignored.
    """
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        if received:  # `timeout` and a closing terminal both send two, and the second must not cut the clean-up short
            return
        received.append(number)
        deadline = threading.Timer(_GRACE, os._exit, [128 + number])
        deadline.daemon = True
        deadline.start()
        raise SystemExit(128 + number)

    @atexit.register  # before the libraries register theirs, so it runs after them
    def die() -> None:
        if received:
            signal.signal(received[0], signal.SIG_DFL)
            signal.raise_signal(received[0])

    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, unwind)


@contextmanager
def standard_streams() -> Iterator[None]:
    """Stand in for streams that are closed. At the end, drop what could not be written, or Python would try again."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
    try:
        yield
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
