"""From the arguments that users pass to checked `Predictions`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from seuil.arrays import Array, Floats, Ints, Label, Scale
from seuil.errors import Place, SeuilError, suggest
from seuil.inputs.columns import as_numbers, check_weights, column_names
from seuil.inputs.labels import Labels, LabelSets, plain, read_groups, read_labels, sorted_labels
from seuil.inputs.predictions import Predictions
from seuil.inputs.scores import check_sums, checked_scores, positive_score
from seuil.inputs.space import LabelSpace, given_classes, index_of, obvious_positive, with_implied
from seuil.messages import Message, say

ARGUMENTS = {name: Place(name) for name in ("truth", "scores", "predicted", "weights", "groups")}
_READERS: dict[str, Any] = {
    "truth": read_labels,
    "scores": as_numbers,
    "predicted": read_labels,
    "weights": as_numbers,
    "groups": read_groups,
}


def gather(
    truth: Any,
    scores: Any = None,
    predicted: Any = None,
    *,
    positive: Any = None,
    classes: Any = None,
    scale: Scale = "probability",
    weights: Any = None,
    groups: Any = None,
    places: Mapping[str, Place] | None = None,
    symmetric: bool = False,
) -> Predictions:
    """Check and convert everything once. `symmetric` callers do not care which of two classes is positive."""
    at = {**ARGUMENTS, **places} if places else ARGUMENTS
    given = {"truth": truth, "scores": scores, "predicted": predicted, "weights": weights, "groups": groups}
    read = {name: _READERS[name](values, at[name]) for name, values in given.items() if values is not None}
    _check_lengths(read, at)
    every_name = read["truth"].names
    rows, unit = None, 1.0
    if "weights" in read:
        check_weights(read["weights"], at["weights"])
        if read["weights"].min() == 0:
            rows = np.flatnonzero(read["weights"])
            read = {
                name: part[rows] if isinstance(part, np.ndarray) else part.take(rows) for name, part in read.items()
            }
            at = {name: _narrowed(place, rows) for name, place in at.items()}
        read["weights"], unit = scaled_weights(read["weights"])
    warnings: list[Message] = []
    numbers = checked_scores(read["scores"], scale, at["scores"], warnings) if "scores" in read else None
    names = class_names(read, every_name, classes, column_names(scores), at)
    space = space_of(read, names, positive, symmetric, at, warnings)
    if numbers is not None and numbers.ndim == 2 and space.task != "multilabel":
        if scale == "probability":
            check_sums(numbers, at["scores"])
        if space.task == "binary":
            numbers = positive_score(numbers, space.positive, scale)
    elif numbers is not None and space.task == "multilabel":
        numbers = numbers.reshape(len(numbers), -1)
    return Predictions(
        space,
        read["truth"].under(space.classes, at["truth"]),
        read["predicted"].under(space.classes, at["predicted"]) if "predicted" in read else None,
        numbers,
        scale,
        weights=read.get("weights"),
        unit=unit,
        groups=read.get("groups"),
        rows=rows,
        warnings=warnings,
    )


def scaled_weights(weights: Floats) -> tuple[Floats | None, float]:
    """Weights near 1, so that their products neither overflow nor vanish, and the unit taken out of them."""
    most = float(weights.max())
    if weights.min() == most:
        return None, most
    unit = 2.0 ** (int(np.frexp(most)[1]) - 1)  # a power of two changes no digit
    return weights / unit, unit


def _check_lengths(read: Mapping[str, Any], at: Mapping[str, Place]) -> None:
    if "truth" not in read or not len(read["truth"]):
        raise SeuilError("no_rows", place=at["truth"].whole())
    for name, part in read.items():
        if len(part) != len(read["truth"]):
            raise SeuilError("lengths_differ", place=at[name].whole(), found=len(part), expected=len(read["truth"]))


def _narrowed(place: Place, rows: Ints) -> Place:
    return replace(place, locate=lambda index: place.at(rows[index]).values["row"])


def class_names(
    read: Mapping[str, Any], every_name: list[Label], classes: Any, headers: list[Any] | None, at: Mapping[str, Place]
) -> list[Label]:
    """The classes, in order. Of the arguments that were read, only the names and the shapes count."""
    truth, predicted, scores = read["truth"], read.get("predicted"), read.get("scores")
    if predicted is not None and isinstance(truth, LabelSets) != isinstance(predicted, LabelSets):
        raise SeuilError("one_side_multilabel")
    width = scores.shape[1] if scores is not None and scores.ndim == 2 else None
    sides: list[Labels | LabelSets] = [truth] if predicted is None else [truth, predicted]
    if classes is not None:
        names = given_classes(classes)
    elif width is None and isinstance(truth, Labels) and truth.names == sides[-1].names == every_name == [0, 1]:
        names = truth.names
    elif width and headers and all(index_of(name, [plain(h) for h in headers]) is not None for name in every_name):
        # Score columns that bear the classes' names are believed, whatever their order.
        spelt = {str(name): name for name in every_name}
        numeric = not any(isinstance(name, str) for name in every_name)
        names = given_classes(spelt.get(str(h), int(h) if numeric and str(h).isdecimal() else h) for h in headers)
    elif isinstance(truth, LabelSets):
        named = [side.names for side in sides if not getattr(side, "positional", False)] or [truth.names]
        names = named[0] if set(named[-1]) <= set(named[0]) else sorted_labels(named[0] + named[-1])
    else:
        names = sorted_labels(name for side in sides for name in side.names)
        _refuse_twins(sides)
        names = with_implied(sorted_labels([*names, *every_name]) if width else names)
    if isinstance(truth, LabelSets) and scores is not None:
        width = width or 1
    if width and width != len(names):
        raise SeuilError("score_columns", place=at["scores"].whole(), found=width, count=len(names), classes=names)
    return names


def _refuse_twins(sides: list[Labels | LabelSets]) -> None:
    """`1.0` in the truth and `1` in the decisions are probably one class, spelt by two programs."""
    if len(sides) < 2 or sides[0].names == sides[1].names:
        return
    truth, decided = (set(side.names) for side in sides)
    by_value = {_numeric_value(name): name for name in truth - decided}
    for name in sorted(decided - truth, key=str):
        if (value := _numeric_value(name)) is not None and value in by_value:
            raise SeuilError("twin_labels", truth=by_value[value], decided=name)


def _numeric_value(name: Label) -> float | None:
    try:
        return float(str(name).replace(",", "."))
    except ValueError:
        return None


def space_of(
    read: Mapping[str, Any],
    names: list[Label],
    positive: Any,
    symmetric: bool,
    at: Mapping[str, Place],
    warnings: list[Message],
) -> LabelSpace:
    """The task that these classes make, and its positive class."""
    scores: Array | None = read.get("scores")
    one_score = scores is not None and scores.ndim == 1
    if not names:
        raise SeuilError("no_labels", place=at["truth"].whole())
    if isinstance(read["truth"], LabelSets) or len(names) > 2:
        if one_score and len(names) > 2:
            raise SeuilError("one_score_many_classes", place=at["truth"].whole(), count=len(names), classes=names)
        if positive is not None and not symmetric:
            raise SeuilError("positive_needs_binary", count=len(names), classes=names)
        return LabelSpace("multilabel" if isinstance(read["truth"], LabelSets) else "multiclass", tuple(names))
    if positive is not None:
        if len(names) == 1:
            absent = index_of(positive, names) is None
            if absent:
                warnings.append(say("positive_absent", positive=positive, seen=names[0]))
            other = plain(positive) if absent else f"not {names[0]}" if isinstance(names[0], str) else int(not names[0])
            names = sorted_labels([names[0], other])
        index = index_of(positive, names)
        if index is None:
            raise SeuilError("unknown_class", option="positive", value=positive, hint=suggest(positive, names))
        return LabelSpace("binary", tuple(names), index)
    if (index := obvious_positive(names)) is not None:
        return LabelSpace("binary", tuple(names), index)
    if scores is None:
        if len(names) == 2 and not symmetric:
            warnings.append(say("no_positive_named", classes=names))
        return LabelSpace("multiclass", tuple(names))
    if symmetric and not one_score:
        return LabelSpace("binary", tuple(names))
    raise SeuilError("which_positive", classes=names, example=names[0])
