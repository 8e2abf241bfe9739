"""The tutor in a process of its own, at a low priority, so that the page never waits for it."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from seuil.errors import SeuilError
from seuil.labelling.tutor import Labelled, News, Tutor
from seuil.messages import say


class BackgroundTutor:
    """While the tutor works, only the latest labels wait for it."""

    def __init__(self, tutor: Tutor, hear: Callable[[News], None]) -> None:
        self._tutor, self._hear = tutor, hear
        self._waiting: Labelled | None = None
        self._wake, self._closed = threading.Condition(), False
        # In a session of its own, it is spared the terminal's Ctrl-C. It ends when its input does, even after a kill.
        command, paths = [sys.executable, "-P", "-m", __name__], os.pathsep.join(sys.path)
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env=os.environ | {"PYTHONPATH": paths},
        )
        self._thread = threading.Thread(target=self._converse, daemon=True)
        self._thread.start()

    def tell(self, labelled: Labelled) -> None:
        """Have it learn from these labels as soon as it is free."""
        with self._wake:
            self._waiting = labelled
            self._wake.notify()

    def close(self) -> None:
        """Stop it, whatever it is doing."""
        with self._wake:
            self._closed = True
            self._wake.notify()
        self._process.kill()
        self._thread.join()
        with suppress(OSError), self._process:  # which closes its pipes
            pass

    def _converse(self) -> None:
        to, of = self._process.stdin, self._process.stdout
        assert to is not None
        assert of is not None
        try:
            _send(self._tutor, to)
            while labelled := self._next():
                _send(labelled, to)
                while (news := pickle.load(of)) is not None:
                    self._hear(news)
        except (OSError, EOFError, pickle.UnpicklingError):
            if not self._closed:
                self._hear(say("tutor_stopped"))

    def _next(self) -> Labelled | None:
        with self._wake:
            self._wake.wait_for(lambda: self._closed or self._waiting is not None)
            labelled, self._waiting = self._waiting, None
            return None if self._closed else labelled


def _send(value: Any, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe)
    pipe.flush()


def _serve() -> None:
    """Answer each set of labels with some news, then None."""
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not fall among the replies
    if hasattr(os, "nice"):
        os.nice(15)
    with suppress(EOFError, BrokenPipeError):
        tutor: Tutor = pickle.load(requests)
        while True:
            labelled = pickle.load(requests)
            try:
                for news in tutor.study(labelled):
                    _send(news, replies)
            except SeuilError as error:
                _send(error.message, replies)
            _send(None, replies)
    os._exit(0)  # with nobody to read it, flushing the pipe would fail again


if __name__ == "__main__":
    _serve()
