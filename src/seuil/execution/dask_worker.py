"""What a worker of a local cluster runs as it starts."""

import os


def dask_setup(_worker: object) -> None:
    """Keep what libraries print, as LightGBM does, out of the standard output, which it shares with the results."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
