"""What a worker of a local cluster runs as it starts."""

import ctypes
import os
import sys
from typing import Any

from tornado.ioloop import PeriodicCallback

_CROWDED = 0.6  # of a worker's memory; Dask pauses it at 0.8
_CHECK_MILLISECONDS = 100


def dask_setup(worker: Any) -> None:
    """Keep what libraries print, as LightGBM does, out of the standard output, which it shares with the results."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    _trim_when_crowded(worker)


def _trim_when_crowded(worker: Any) -> None:
    """glibc keeps freed blocks for later arrays. They count as used, and could leave a worker paused for ever."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
    limit = worker.memory_manager.memory_limit

    def check() -> None:
        if trim and limit and worker.monitor.get_process_memory() > _CROWDED * limit:
            trim(0)

    worker.periodic_callbacks["trim"] = PeriodicCallback(check, _CHECK_MILLISECONDS)
