"""The one decorator that compiles kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from seuil import progress
from seuil.messages import say

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(*, reorder: bool = False) -> Callable[[Function], Function]:
    """Compile a serial loop that releases the interpreter lock; `reorder` lets sums be vectorised."""

    def compiled(function: Function) -> Function:
        fastmath = {"reassoc", "contract", "nsz", "arcp"} if reorder else False
        dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
        # Numba raises when no cache folder is writable; the kernel then compiles in each process.
        with suppress(RuntimeError):
            dispatcher.enable_caching()
        return cast(Function, dispatcher)

    return compiled


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    """Tells the user, once, that the wait is for a compilation."""

    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            progress.notice(say("compiling"))

    def on_end(self, _: object) -> None:
        """Nothing follows a compilation."""


event.register("numba:compile", _FirstCompilation())
