"""`evaluate` and `choose_rule` for Dask arrays and series, on whatever scheduler Dask is set to use."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from seuil.calibration.prevalence import class_shares
from seuil.cluster.assessing import Chunk
from seuil.cluster.folding import Sums, fold
from seuil.cluster.rows import Rows, best_rule, evaluate_rows, pricing, sample_of
from seuil.decisions.objective import Objective
from seuil.decisions.rules import Rule
from seuil.errors import Place, SeuilError, warn
from seuil.evaluation.evaluation_result import Evaluation
from seuil.evaluation.judge import Judge, slice_column
from seuil.evaluation.summary import in_given_units
from seuil.inputs.columns import as_array, as_numbers, check_weights, column_names, is_dask
from seuil.inputs.gather import gather
from seuil.inputs.label_counts import LabelCounts
from seuil.inputs.labels import Labels, LabelSets, plain, read_labels
from seuil.inputs.space import LabelSpace
from seuil.messages import Message, say

_BY_ROW = ("truth", "scores", "predicted", "weights", "by")


def evaluate_arrays(given: Mapping[str, Any], judge: Judge) -> Evaluation:
    """`given` holds the arguments of `gather`, and `by`."""
    return evaluate_rows(_rows(given, judge), judge)


def rule_of_arrays(given: Mapping[str, Any], objective: Objective, prevalence: Any) -> Rule:
    """As `choose_rule` gives it."""
    rows = _rows(given, pricing(objective))
    objective.check(
        rows.space, weighted=given["weights"] is not None, grouped=rows.grouped, reweighted=prevalence is not None
    )
    shares = None if prevalence is None else class_shares(prevalence, rows.space)
    rule = best_rule(rows, sample_of(rows, 0, bool(objective.promises)), objective, shares, None)
    warn([*rows.warnings, *rule.warnings])
    return rule


def _rows(given: Mapping[str, Any], judge: Judge) -> Rows:
    if judge.costs and judge.costs.by_array:
        raise SeuilError("costs_in_batches")
    arrays = {name: _array(given[name], name) for name in _BY_ROW if given.get(name) is not None}
    grouping = {} if given["groups"] is None else {"groups": _array(given["groups"], "groups")}
    for name, array in (arrays | grouping).items():
        if len(array) != len(arrays["truth"]):
            raise SeuilError(
                "lengths_differ", place=Place(name).whole(), found=len(array), expected=len(arrays["truth"])
            )
    sizes = next(arrays[name] for name in ("scores", *_BY_ROW) if is_dask(given.get(name))).chunks[0]
    blocks = {name: _blocks(array.rechunk((sizes, *array.shape[1:]))).ravel() for name, array in arrays.items()}
    starts = np.cumsum([0, *sizes]).tolist()
    pieces = [({name: own[k] for name, own in blocks.items()}, starts[k]) for k, size in enumerate(sizes) if size]
    headers = {name: column_names(given[name]) if arrays[name].ndim == 2 else None for name in arrays}
    total = fold(partial(_labels, headers), pieces) if pieces else {}
    if not total:
        raise SeuilError("no_rows", place=Place("truth").whole())
    warnings: list[Message] = []
    shape = None if "scores" not in arrays else () if arrays["scores"].shape[1:] == (1,) else arrays["scores"].shape[1:]
    space = total["labels"].space(
        shape, warnings, classes=given.get("classes"), positive=given.get("positive"), headers=headers.get("scores")
    )
    read = partial(_chunks, headers, space, given["scale"], judge)
    return Rows(read, pieces, total["sizes"], space, total["labels"], given["groups"] is not None, warnings)


def _blocks(collection: Any) -> Any:
    """Optimised apart, two columns of one frame would each repeat its shuffle, and get the rows in another order."""
    return collection.to_delayed(optimize_graph=False)


def _array(values: Any, name: str) -> Any:
    """A Dask array whose blocks' sizes are known."""
    if not is_dask(values):
        return da.from_array(as_array(values, Place(name)), chunks=-1, name=False)
    if getattr(values, "ndim", 0) not in (1, 2):
        raise SeuilError("not_a_column", place=Place(name).whole(), kind=type(values).__name__)
    if isinstance(values, da.Array):
        return values.copy().compute_chunk_sizes() if np.isnan(values.shape).any() else values
    parts, width = _blocks(values), () if values.ndim == 1 else (len(values.columns),)
    sizes, kind = dask.compute(*map(dask.delayed(len), parts)), np.asarray(values._meta).dtype
    return da.concatenate(
        [
            da.from_delayed(dask.delayed(np.asarray)(part), (size, *width), kind)
            for part, size in zip(parts, sizes, strict=True)
        ]
    )


def _read(headers: Mapping[str, Any], piece: Any) -> tuple[dict[str, Any], dict[str, Place]]:
    blocks, start = piece
    places = {name: Place(name, (), partial(_locate, start)) for name in blocks}
    read: dict[str, Any] = dict(blocks)
    for name in {"truth", "predicted"} & set(blocks):
        labels: Labels | LabelSets = read_labels(blocks[name], places[name])
        if isinstance(labels, LabelSets) and headers[name] not in (None, labels.names):
            labels = LabelSets(list(map(plain, headers[name])), labels.flags)
        read[name] = labels
    if "weights" in blocks and (weights := as_numbers(blocks["weights"], places["weights"])).any():
        check_weights(weights, places["weights"])
    return read | ({"weights": weights} if "weights" in blocks else {}), places


def _locate(start: int, index: int) -> Message:
    return say("row_of_array", row=start + index + 1, index=start + index)


def _labels(headers: Mapping[str, Any], piece: Any, _turn: int) -> Sums:
    read = _read(headers, piece)[0]
    labels = LabelCounts.of(read["truth"], read.get("predicted"), read.get("weights"))
    return {"labels": labels, "sizes": [int(labels.total[1])]}


def _chunks(headers: Mapping[str, Any], space: LabelSpace, scale: Any, judge: Judge, piece: Any) -> Iterator[Chunk]:
    read, places = _read(headers, piece)
    if "weights" not in read or read["weights"].any():
        by = read.pop("by", None)
        p = gather(**read, classes=space.classes, positive=space.positive_class, scale=scale, places=places)
        case = judge.case(in_given_units(p), len(read["truth"]))
        yield Chunk(case, [], None if by is None else slice_column(by, case, places["by"]))
