"""The one decorator that compiles kernels, and the choice between a kernel and its plain twin."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from typing import Any, NamedTuple, TypeVar, cast

from seuil import progress
from seuil.messages import say

Function = TypeVar("Function", bound=Callable[..., Any])

LOADING_MICROSECONDS = 400_000  # about what it takes to load Numba and a kernel that was compiled before


class Twin(NamedTuple):
    """A function of Python or NumPy that gives the same bits as a kernel, and a guess at its time, in microseconds.

    It runs in the kernel's place until its calls have cost as much as loading Numba would. So a small job never loads
    Numba, and a long one loses little.
    """

    function: Callable[..., Any]
    microseconds: Callable[..., float]


class Kernel:
    """A function that is compiled when it is first called, from Python or from another kernel."""

    eager = False  # whether twins are passed over, as by a service that must not pause later

    def __init__(self, function: Callable[..., Any], reorder: bool, inner: bool, twin: Twin | None) -> None:
        self._function, self._reorder, self._inner, self.twin = function, reorder, inner, twin
        self._spent = 0.0
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        if self.twin is not None and self._spent < LOADING_MICROSECONDS and not Kernel.eager:
            self._spent += self.twin.microseconds(*arguments)
            if self._spent < LOADING_MICROSECONDS:
                return self.twin.function(*arguments)
        return self.compiled(*arguments)

    @cached_property
    def compiled(self) -> Any:
        """Numba's dispatcher."""
        dispatcher = _numba().njit(
            nogil=True,
            error_model="numpy",
            fastmath={"reassoc", "contract", "nsz", "arcp"} if self._reorder else False,
            no_cfunc_wrapper=True,
            no_cpython_wrapper=self._inner,
        )(self._function)
        # Numba raises when no cache folder is writable; the kernel then compiles in each process.
        with suppress(RuntimeError):
            dispatcher.enable_caching()
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """Numba asks an object for this when another kernel names it."""
        return _numba().typeof(self.compiled)


def kernel(*, reorder: bool = False, inner: bool = False, twin: Twin | None = None) -> Callable[[Function], Function]:
    """Compile a serial loop that releases the interpreter lock.

    `reorder` lets sums be vectorised. An `inner` kernel compiles sooner, and only other kernels may call it.
    """

    def declared(function: Function) -> Function:
        return cast(Function, Kernel(function, reorder, inner, twin))

    return declared


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class FirstCompilation(event.Listener):  # type: ignore[misc]
        """Tells the user, once, that the wait is for a compilation."""

        announced = False

        def on_start(self, _: object) -> None:
            if not self.announced:
                self.announced = True
                progress.notice(say("compiling"))

        def on_end(self, _: object) -> None:
            """Nothing follows a compilation."""

    event.register("numba:compile", FirstCompilation())
    return numba
