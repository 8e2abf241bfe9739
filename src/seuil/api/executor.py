"""Where the rows of arrays are worked on: in this process, or by Dask if the arrays are Dask's."""

from seuil.decisions.costs import Costs
from seuil.errors import SeuilError, needing
from seuil.evaluation.decided_rows import GivenRows
from seuil.execution.arrays import ScoreArrays
from seuil.execution.scored_rows import ScoredRows


def scored_rows(arrays: ScoreArrays, costs: Costs | None) -> ScoredRows[GivenRows]:
    """A user's arrays as batches. Costs in an array of their own cannot follow Dask's."""
    if not arrays.on_dask:
        rows = arrays.gathered()
        return ScoredRows.in_memory(rows, rows.predictions)
    with needing("cluster"):
        from seuil.execution.dask_arrays import dask_rows
    if costs is not None and costs.by_array:
        raise SeuilError("costs_in_batches")
    return dask_rows(arrays)
