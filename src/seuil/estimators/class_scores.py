"""Any fitted scikit-learn classifier's output, as a score for each class."""

from typing import Any

import numpy as np

from seuil.arrays import Array, Floats, Scale
from seuil.errors import SeuilError
from seuil.inputs.scores import new_scores
from seuil.inputs.space import LabelSpace

# Where a fitted meta-estimator keeps the estimator whose decision values it hands on.
_DELEGATES = ("best_estimator_", "final_estimator_", "estimator_")


def scale_of(model: Any) -> Scale:
    """Whether a fitted classifier gives probabilities, or only decision values."""
    if hasattr(model, "predict_proba"):
        return "probability"
    if hasattr(model, "decision_function"):
        return "rank"
    raise SeuilError("estimator_gives_no_scores", name=type(model).__name__)


def class_scores(model: Any, features: Any, classes: Array, space: LabelSpace, scale: Scale, by_pair: bool) -> Floats:
    """A model's scores, with a column for each of `classes` in order, though its fold may have lacked one.

    `by_pair` says that its decision values are those of one class against another.
    """
    given = model.predict_proba(features) if scale == "probability" else model.decision_function(features)
    if isinstance(given, list):  # a forest gives one array for each label
        given = np.column_stack([p[:, own == 1].sum(axis=1) for p, own in zip(given, model.classes_, strict=True)])
    elif space.task != "multilabel":
        if given.ndim == 1:
            given = np.column_stack([-given, given])
        elif by_pair and scale == "rank":
            given = _votes(given, len(model.classes_))
        if given.shape[1] != len(model.classes_):
            raise SeuilError("estimator_score_columns", found=given.shape[1], count=len(model.classes_))
        whole = np.full((len(given), space.size), 0.0 if scale == "probability" else -np.inf)
        whole[:, classes.searchsorted(model.classes_)] = given
        given = whole
    return new_scores(given, space, scale, [])[0]


def scores_by_pair(model: Any) -> bool:
    """Whether a fitted classifier's decision values are one-against-one. Their shape may not tell."""
    while not hasattr(model, "decision_function_shape"):
        if hasattr(model, "steps"):
            model = model.steps[-1][1]
        elif delegates := [name for name in _DELEGATES if hasattr(model, name)]:
            model = getattr(model, delegates[0])
        else:
            return False
    return bool(model.decision_function_shape == "ovo")


def _votes(by_pair: Floats, classes: int) -> Floats:
    """The pairs that each class wins, with its margins to break ties: what `decision_function_shape="ovr"` gives."""
    first, second = (np.eye(classes)[side] for side in np.triu_indices(classes, 1))
    margins = by_pair @ (first - second)
    return np.asarray((by_pair >= 0) @ first + (by_pair < 0) @ second + margins / (3 * (np.abs(margins) + 1)))
