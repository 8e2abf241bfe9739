"""Start or join a Dask cluster, and tell its failures in the user's terms."""

import logging
import math
import multiprocessing
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Future, wait
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any, TypeVar

import dask
from distributed import Client, KilledWorker, LocalCluster

from seuil.errors import SeuilError
from seuil.kernels.threads import thread_count
from seuil.version import __version__

Result = TypeVar("Result")

_PATIENCE = 5  # seconds, for a scheduler to answer, and again for a worker to join it


@contextmanager
def local_cluster(workers: int | None = None, memory: str = "auto") -> Iterator[Any]:
    """Processes of one thread each, which listen on this machine's loopback address alone.

    To start a worker, Dask sets variables such as `OMP_NUM_THREADS` in this process, and `multiprocessing` settles on a
    start method. Both are undone once the workers run, and again at the end, since a dead worker is started anew.
    """
    environment, start_method = dict(os.environ), multiprocessing.get_start_method(allow_none=True)
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.nanny.pre-spawn-environ": _spawning_environment()}))
        try:
            cluster = LocalCluster(
                n_workers=workers or thread_count(),
                threads_per_worker=1,
                memory_limit=memory,
                env={"POLARS_MAX_THREADS": "1", "SEUIL_THREADS": "1"},
                preload=["seuil.execution.dask_worker"],
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        finally:
            changed = {name: environment.get(name) for name, _ in os.environ.items() - environment.items()}
            _restore(changed, start_method)
        stack.callback(_restore, changed, start_method)
        yield stack.enter_context(cluster)


@contextmanager
def connected(cluster: Any) -> Iterator[None]:
    """Inside, Dask computes on `local`, on the scheduler at an address, or through a client that the caller keeps."""
    with ExitStack() as stack:
        # A model travels in the graph, where no worker's death can lose it.
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")
        client = cluster if isinstance(cluster, Client) else stack.enter_context(_client(cluster, stack))
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise SeuilError("no_workers", address=client.scheduler.address) from None
        for worker, theirs in client.run(version, "seuil", on_error="return").items():
            if theirs != __version__ and not isinstance(theirs, OSError):  # one that has just died does not matter
                raise SeuilError("worker_version", worker=worker, version=__version__)
        stack.enter_context(client.as_current())
        try:
            yield
        except KilledWorker:
            raise SeuilError("workers_died") from None
        except CancelledError:
            raise SeuilError("scheduler_lost") from None


def workers_memory() -> float:
    """The sum of the memory limits of the current cluster's workers, in bytes; infinite if one has none."""
    limits = Client.current().run(_memory_limit, on_error="ignore")
    return float(sum(limit or math.inf for limit in limits.values()))


def while_workers_last(work: Callable[[], Result]) -> Result:
    """The result of work that is tied to the current workers. It would wait for ever for one that has died."""
    client, outcome = Client.current(), Future[Result]()
    workers = set(client.nthreads())

    def run() -> None:
        try:
            with client.as_current():
                outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([outcome], timeout=1).done or outcome.exception() is not None:
        if not workers <= set(client.nthreads()):
            raise SeuilError("worker_lost")
        if outcome.done():
            break
    return outcome.result()


def _spawning_environment() -> dict[str, Any]:
    """Dask has glibc hand back each block that it frees. Every new array then starts with page faults."""
    own = {"MALLOC_TRIM_THRESHOLD_": 1 << 27, "MALLOC_MMAP_THRESHOLD_": 1 << 25}
    return {**dask.config.get("distributed.nanny.pre-spawn-environ"), **own}


def _memory_limit(dask_worker: Any) -> int | None:
    limit: int | None = dask_worker.memory_manager.memory_limit
    return limit


def _restore(variables: Mapping[str, str | None], start_method: str | None) -> None:
    """Put back environment variables, None for one that was not set, and the start method of `multiprocessing`."""
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    multiprocessing.set_start_method(start_method, force=True)


def _client(cluster: Any, stack: ExitStack) -> Any:
    if cluster == "local":
        return Client(stack.enter_context(local_cluster()), set_as_default=False)
    if str(cluster).isdecimal():  # a count of workers, which Dask would take for the address of a host
        raise SeuilError("cluster_is_a_number", address=str(cluster))
    try:
        return Client(cluster, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError):
        raise SeuilError("no_scheduler", address=str(cluster)) from None
