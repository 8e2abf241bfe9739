"""Dask's arrays, series and frames as batches of scored rows, on whatever scheduler Dask is set to use."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from seuil.arrays import Scale
from seuil.errors import Place, SeuilError, WarningLog
from seuil.evaluation.decided_rows import GivenRows
from seuil.evaluation.slices import Slices
from seuil.execution.arrays import ScoreArrays
from seuil.execution.batches import OnDask, Position
from seuil.execution.scored_rows import LabelSurvey, ScoredRows
from seuil.inputs.columns import as_array, as_numbers, check_weights, column_names, is_dask
from seuil.inputs.gather import gather
from seuil.inputs.labels import LabelSets, plain, read_labels
from seuil.inputs.space import LabelSpace
from seuil.inputs.spelling import alike_classes
from seuil.messages import Message, say

_Piece = tuple[dict[str, Any], int]  # a block of each array by name, and the rows before it


@dataclass(frozen=True)
class _Block:
    """A block of each array by name, with its labels and weights checked."""

    values: dict[str, Any]
    places: dict[str, Place]


def dask_rows(given: ScoreArrays) -> ScoredRows[GivenRows]:
    """Cut the arrays alike, and settle their classes in one pass over the labels."""
    columns = given.columns()
    arrays = {name: _dask_array(values, name) for name, values in columns.items()}
    count = len(arrays["truth"])
    for name, array in arrays.items():
        if len(array) != count:
            raise SeuilError("lengths_differ", place=Place(name).whole(), found=len(array), expected=count)
    arrays.pop("groups", None)  # they serve only to resample, which takes all the rows
    leading = "scores" if is_dask(given.scores) else next(name for name in arrays if is_dask(columns[name]))
    headers = {name: column_names(columns[name]) if array.ndim == 2 else None for name, array in arrays.items()}
    blocks = OnDask.of(_pieces(arrays, arrays[leading].chunks[0])).map(partial(_read, headers))

    survey = blocks.reduce(_survey).state
    if survey is None:
        raise SeuilError("no_rows", place=Place("truth").whole())
    shape = arrays["scores"].shape[1:] if "scores" in arrays else None
    warnings = WarningLog()
    space = survey.counts.space(
        () if shape == (1,) else shape,
        warnings,
        classes=given.classes,
        positive=given.positive,
        headers=headers.get("scores"),
    )
    if given.classes is None:
        warnings.extend(alike_classes(space.classes))
    batches = blocks.warned_of(warnings).map(partial(_given_rows, space, given.scale))
    return ScoredRows.surveyed(batches, space, given.groups is not None, survey)


def _dask_array(values: Any, name: str) -> Any:
    """A Dask array whose blocks' sizes are known."""
    if not is_dask(values):
        return da.from_array(as_array(values, Place(name)), chunks=-1, name=False)
    if getattr(values, "ndim", 0) not in (1, 2):
        raise SeuilError("not_a_column", place=Place(name).whole(), kind=type(values).__name__)
    if isinstance(values, da.Array):
        return values.copy().compute_chunk_sizes() if np.isnan(values.shape).any() else values
    parts = _delayed(values)
    sizes = dask.compute(*map(dask.delayed(len), parts))
    width = () if values.ndim == 1 else (len(values.columns),)
    kind = np.asarray(values._meta).dtype
    sized = zip(parts, sizes, strict=True)
    return da.concatenate([da.from_delayed(dask.delayed(np.asarray)(part), (n, *width), kind) for part, n in sized])


def _delayed(collection: Any) -> Any:
    """Optimised apart, two columns of one frame would each repeat its shuffle, and get the rows in another order."""
    return collection.to_delayed(optimize_graph=False)


def _pieces(arrays: Mapping[str, Any], sizes: tuple[int, ...]) -> list[_Piece]:
    blocks = {name: _delayed(array.rechunk((sizes, *array.shape[1:]))).ravel() for name, array in arrays.items()}
    starts = np.cumsum([0, *sizes]).tolist()
    return [({name: own[k] for name, own in blocks.items()}, starts[k]) for k, size in enumerate(sizes) if size]


def _read(headers: Mapping[str, Any], piece: _Piece, _: WarningLog) -> _Block:
    blocks, start = piece
    places = {name: Place(name, (), partial(_locate, start)) for name in blocks}
    values = dict(blocks)
    for name in {"truth", "predicted"} & set(blocks):
        labels = read_labels(blocks[name], places[name])
        if isinstance(labels, LabelSets) and headers[name] not in (None, labels.names):
            labels = LabelSets(list(map(plain, headers[name])), labels.flags)
        values[name] = labels
    if "weights" in blocks:
        values["weights"] = as_numbers(blocks["weights"], places["weights"])
        if values["weights"].any():
            check_weights(values["weights"], places["weights"])
    return _Block(values, places)


def _locate(start: int, index: int) -> Message:
    return say("row_of_array", row=start + index + 1, index=start + index)


def _survey(block: _Block, at: Position) -> LabelSurvey:
    return LabelSurvey.of(block.values["truth"], block.values.get("predicted"), block.values.get("weights"), at)


def _given_rows(space: LabelSpace, scale: Scale, block: _Block, _: WarningLog) -> GivenRows | None:
    values = dict(block.values)
    if "weights" in values and not values["weights"].any():
        return None
    by, count = values.pop("by", None), len(values["truth"])
    predictions = gather(
        **values, classes=space.classes, positive=space.positive_class, scale=scale, places=block.places
    )
    return GivenRows(
        predictions, count, None if by is None else Slices.of_array(by, count, block.places["by"], whole=False)
    )
