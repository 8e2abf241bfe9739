"""About how many items drawn at random it will take to certify a promise."""

import math
from dataclasses import dataclass, replace

import numpy as np

from seuil.arrays import Array, Floats
from seuil.calibration.fit import CalibrationMethod
from seuil.errors import SeuilError
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace, obvious_positive
from seuil.messages import Message, say
from seuil.training.costed_rows import CostedRows
from seuil.training.decision_stage import DecisionOptions, DecisionStage

_LEAST_ITEMS = 20
_MARGIN = 1.15  # since texts that are far from all others go to review, and certify nothing


@dataclass(frozen=True)
class Outlook:
    """The rows that would usually certify some promises, with a model as good as the present one."""

    promise: str
    rows: int
    is_likely: bool  # false if the model may well not be good enough


def promise_outlook(
    options: DecisionOptions, classes: list[str], positive: object, truth: Array, logits: Floats
) -> Outlook | Message:
    """From held-out logits of items that were drawn at random; or else why there is no number."""
    promise = ", ".join(map(str, options.objective.promises))
    if len(truth) < _LEAST_ITEMS:
        return say("page_promise_early", promise=promise)
    try:
        predictions = _predictions(classes, positive, truth, logits)
        method: CalibrationMethod = "logistic" if predictions.space.task == "binary" else "temperature"
        stage = DecisionStage.of(replace(options, calibration=method), predictions.space, weighted=False, grouped=False)
        rows = CostedRows(predictions, None, None)
        stage.fit(rows, rows)
    except SeuilError as error:
        if error.message.code != "promise_impossible":
            return error.message
        advice = error.message.values["needed"]
        if not advice.values:
            return say("page_promise_far", promise=promise)
        return Outlook(
            promise, math.ceil(_MARGIN * len(truth) * advice.values["growth"]), advice.code == "promise_rows"
        )
    return Outlook(promise, math.ceil(_MARGIN * len(truth)), True)


def _predictions(classes: list[str], positive: object, truth: Array, logits: Floats) -> Predictions:
    if truth.ndim == 2 or len(classes) > 2:
        space = LabelSpace("multilabel" if truth.ndim == 2 else "multiclass", tuple(classes))
        return Predictions(space, truth, scores=logits, scale="logit")
    space = LabelSpace("binary", tuple(classes))
    index = obvious_positive(classes) if positive is None else space.find(str(positive), "positive")
    if index is None:
        raise SeuilError("which_positive", classes=classes, example=classes[0])
    scores = np.asarray(logits[:, index] - logits[:, 1 - index])
    return Predictions(replace(space, positive=index), truth, scores=scores, scale="logit")
