"""Move rows between workers, so that each partition gets its share of every piece."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from seuil.execution.dask_graphs import tasks

Deal = Callable[[Any], Iterable[tuple[int, Any]]]  # from a piece to its parcels, each with the partition that it is for


def shuffled(pieces: Sequence[Any], deal: Deal, partitions: int) -> list[Any]:
    """A delayed list of parcels for each partition, in the order of the pieces.

    Dask's shuffle moves frames, through disk. A parcel travels as one cell of bytes, so its rows cost that nothing.
    """
    frames = dd.from_delayed(tasks(partial(_packed, deal), pieces), meta=_frame([], [], 0), verify_meta=False)
    moved = frames.set_index("partition", divisions=list(range(partitions + 1)))
    return list(map(dask.delayed(_unpacked), moved.to_delayed()))


def _packed(deal: Deal, piece: Any, number: int) -> Any:
    partitions, parcels = [], []
    for partition, parcel in deal(piece):
        partitions.append(partition)
        parcels.append(pickle.dumps(parcel, pickle.HIGHEST_PROTOCOL))
    return _frame(partitions, parcels, number)


def _frame(partitions: list[int], parcels: list[bytes], piece: int) -> Any:
    order, cells = (piece << 32) + np.arange(len(parcels)), pd.Series(parcels, dtype="large_binary[pyarrow]")
    return pd.DataFrame({"partition": np.array(partitions, np.int64), "order": order, "parcel": cells})


def _unpacked(frame: Any) -> list[Any]:
    return [pickle.loads(parcel) for parcel in frame.sort_values("order")["parcel"]]
