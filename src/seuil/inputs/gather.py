"""From the arguments that users pass to checked `Predictions`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from seuil.arrays import Floats, Ints, Label, Scale
from seuil.errors import Place, SeuilError, suggest
from seuil.inputs.columns import as_numbers, check_weights, column_names
from seuil.inputs.labels import Labels, LabelSets, plain, read_groups, read_labels, sorted_labels
from seuil.inputs.magnitudes import REACH, check_total_weights, weight_unit
from seuil.inputs.predictions import Predictions
from seuil.inputs.scores import check_sums, checked_scores, positive_score
from seuil.inputs.space import LabelSpace, given_classes, index_of, obvious_positive, with_implied
from seuil.inputs.spelling import alike_classes
from seuil.messages import Message, say

_DEFAULT_PLACES = {name: Place(name) for name in ("truth", "scores", "predicted", "weights", "groups")}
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
    places = argument_places(places)
    given = {"truth": truth, "scores": scores, "predicted": predicted, "weights": weights, "groups": groups}
    columns = {name: _READERS[name](values, places[name]) for name, values in given.items() if values is not None}
    _check_lengths(columns, places)
    all_truth_names = columns["truth"].names

    rows = None
    unit = 1.0
    if "weights" in columns:
        check_weights(columns["weights"], places["weights"])
        if columns["weights"].min() == 0:
            rows = np.flatnonzero(columns["weights"])
            columns = {name: _take(column, rows) for name, column in columns.items()}
            places = {name: _place_of_subset(place, rows) for name, place in places.items()}
        columns["weights"], unit = scaled_weights(columns["weights"])

    warnings: list[Message] = []
    score_values = None
    score_shape = None
    if "scores" in columns:
        score_values = checked_scores(columns["scores"], scale, places["scores"], warnings)
        score_shape = score_values.shape[1:]

    true_labels, predicted_labels = columns["truth"], columns.get("predicted")
    names = class_names(
        true_labels,
        predicted_labels,
        score_shape,
        all_truth_names=all_truth_names,
        classes=classes,
        headers=column_names(scores),
        places=places,
    )
    if classes is None and not isinstance(truth, Labels | LabelSets):  # a table's labels are spelt alike by now
        warnings += alike_classes(names)
    multilabel = isinstance(true_labels, LabelSets)
    space = space_of(
        names, score_shape, warnings, multilabel=multilabel, positive=positive, symmetric=symmetric, places=places
    )
    if score_values is not None:
        score_values = _scores_for_task(score_values, space, scale, places["scores"])
    predictions = Predictions(
        space,
        true_labels.under(space.classes, places["truth"]),
        None if predicted_labels is None else predicted_labels.under(space.classes, places["predicted"]),
        score_values,
        scale,
        weights=columns.get("weights"),
        unit=unit,
        groups=columns.get("groups"),
        rows=rows,
        warnings=warnings,
    )
    _check_class_weights(predictions)
    return predictions


def argument_places(places: Mapping[str, Place] | None) -> Mapping[str, Place]:
    """Where messages say that each argument came from: its place among those given, or else its own name."""
    return {**_DEFAULT_PLACES, **places} if places else _DEFAULT_PLACES


def scaled_weights(weights: Floats) -> tuple[Floats | None, float]:
    """Weights near 1, so that their products neither overflow nor vanish, and the unit taken out of them.

    Weights that are all equal become None.
    """
    most = float(weights.max())
    if weights.min() == most:
        return None, most
    unit = weight_unit(most)
    return weights / unit, unit


def _check_class_weights(predictions: Predictions) -> None:
    """Refuse weights under which a class, or all but a class, is next to nothing."""
    weights = predictions.weights
    if weights is not None and weights.min() < 1 / REACH:
        members = map(predictions.is_class, range(predictions.space.size))
        check_total_weights((np.bincount(is_member, weights).astype(np.float64) for is_member in members), 1.0)


def _check_lengths(columns: Mapping[str, Any], places: Mapping[str, Place]) -> None:
    expected = len(columns.get("truth", ()))
    if not expected:
        raise SeuilError("no_rows", place=places["truth"].whole())
    for name, column in columns.items():
        if len(column) != expected:
            raise SeuilError("lengths_differ", place=places[name].whole(), found=len(column), expected=expected)


def _take(column: Any, rows: Ints) -> Any:
    return column[rows] if isinstance(column, np.ndarray) else column.take(rows)


def _place_of_subset(place: Place, rows: Ints) -> Place:
    """The place of some of the rows, which keep their own numbers in messages."""
    return replace(place, locate=lambda index: place.at(rows[index]).values["row"])


def _scores_for_task(scores: Floats, space: LabelSpace, scale: Scale, place: Place) -> Floats:
    """Scores in the shape that the task has: one a row if it is binary, and otherwise one a class."""
    if space.task == "multilabel":
        return scores.reshape(len(scores), -1)
    if scores.ndim == 1:
        return scores
    if scale == "probability":
        check_sums(scores, place)
    return positive_score(scores, space.positive, scale) if space.task == "binary" else scores


def class_names(
    truth: Labels | LabelSets,
    predicted: Labels | LabelSets | None,
    score_shape: tuple[int, ...] | None,
    *,
    all_truth_names: list[Label],
    classes: Any,
    headers: list[Any] | None,
    places: Mapping[str, Place],
) -> list[Label]:
    """The classes, in order. Of `truth` and `predicted`, only the names count, so they need have no rows.

    `score_shape` is that of one row's scores, and `headers` are the names of their columns. `all_truth_names` also has
    the labels that only rows of no weight hold.
    """
    multilabel = isinstance(truth, LabelSets)
    if predicted is not None and isinstance(predicted, LabelSets) != multilabel:
        raise SeuilError("one_side_multilabel")
    width = score_shape[0] if score_shape is not None and len(score_shape) == 1 else None
    sides = [truth] if predicted is None else [truth, predicted]
    if classes is not None:
        names = given_classes(classes)
    elif width is None and not multilabel and truth.names == sides[-1].names == all_truth_names == [0, 1]:
        names = truth.names  # the commonest case needs no sorting
    elif width and headers and _headers_name_classes(headers, all_truth_names):
        # Score columns that bear the classes' names are believed, whatever their order.
        names = _classes_from_headers(headers, all_truth_names)
    elif multilabel:
        names = _multilabel_names(sides)
    else:
        names = sorted_labels(name for side in sides for name in side.names)
        if predicted is not None:
            _refuse_two_spellings(truth.names, predicted.names)
        if width:  # a class has its score column even if none of its rows has weight
            names = sorted_labels([*names, *all_truth_names])
        names = with_implied(names)
    if multilabel and score_shape is not None and not width:
        width = 1
    if width and width != len(names):
        raise SeuilError("score_columns", place=places["scores"].whole(), found=width, count=len(names), classes=names)
    return names


def _headers_name_classes(headers: list[Any], labels: list[Label]) -> bool:
    """Whether every label is the name of a score column."""
    header_labels = [plain(header) for header in headers]
    return all(index_of(label, header_labels) is not None for label in labels)


def _classes_from_headers(headers: list[Any], labels: list[Label]) -> list[Label]:
    """The names of score columns as classes, of the labels' own type: the column "1" is the class 1."""
    label_of_text = {str(label): label for label in labels}
    numeric = not any(isinstance(label, str) for label in labels)
    names = []
    for header in headers:
        name = int(header) if numeric and str(header).isdecimal() else header
        names.append(label_of_text.get(str(header), name))
    return given_classes(names)


def _multilabel_names(sides: list[Labels | LabelSets]) -> list[Label]:
    """The labels of the truth and the decisions, in the order of the first that names them, if it has them all."""
    named = [side.names for side in sides if not (isinstance(side, LabelSets) and side.positional)]
    if not named:
        return sides[0].names
    first, last = named[0], named[-1]
    return first if set(last) <= set(first) else sorted_labels(first + last)


def _refuse_two_spellings(true_names: list[Label], decided_names: list[Label]) -> None:
    """Refuse `1.0` in the truth beside `1` in the decisions: they are probably one class, spelt by two programs."""
    if true_names == decided_names:
        return
    truth, decided = set(true_names), set(decided_names)
    true_name_of_value = {_numeric_value(name): name for name in truth - decided}
    for name in sorted(decided - truth, key=str):
        value = _numeric_value(name)
        if value is not None and value in true_name_of_value:
            raise SeuilError("twin_labels", truth=true_name_of_value[value], decided=name)


def _numeric_value(name: Label) -> float | None:
    try:
        return float(str(name).replace(",", "."))
    except ValueError:
        return None


def space_of(
    names: list[Label],
    score_shape: tuple[int, ...] | None,
    warnings: list[Message],
    *,
    multilabel: bool,
    positive: Any,
    symmetric: bool,
    places: Mapping[str, Place],
) -> LabelSpace:
    """The task that these classes make, and its positive class. `score_shape` is that of one row's scores."""
    if not names:
        raise SeuilError("no_labels", place=places["truth"].whole())
    one_score = score_shape == ()
    if multilabel or len(names) > 2:
        if one_score and len(names) > 2:
            raise SeuilError("one_score_many_classes", place=places["truth"].whole(), count=len(names), classes=names)
        if positive is not None and not symmetric:
            raise SeuilError("positive_needs_binary", count=len(names), classes=names)
        return LabelSpace("multilabel" if multilabel else "multiclass", tuple(names))
    if positive is not None:
        return _binary_space(names, positive, warnings)
    index = obvious_positive(names)
    if index is not None:
        return LabelSpace("binary", tuple(names), index)
    if score_shape is None:
        if len(names) == 2 and not symmetric:
            warnings.append(say("no_positive_named", classes=names))
        return LabelSpace("multiclass", tuple(names))
    if symmetric and not one_score:
        return LabelSpace("binary", tuple(names))
    raise SeuilError("which_positive", classes=names, example=names[0])


def _binary_space(names: list[Label], positive: Any, warnings: list[Message]) -> LabelSpace:
    """The binary task of a named positive class. If the rows hold only one class, the other is supplied."""
    if len(names) == 1:
        seen = names[0]
        if index_of(positive, names) is None:
            warnings.append(say("positive_absent", positive=positive, seen=seen))
            other = plain(positive)
        elif isinstance(seen, str):
            other = f"not {seen}"
        else:
            other = 1 if seen == 0 else 0
        names = sorted_labels([seen, other])
    index = index_of(positive, names)
    if index is None:
        raise SeuilError("unknown_class", option="positive", value=positive, hint=suggest(positive, names))
    return LabelSpace("binary", tuple(names), index)
