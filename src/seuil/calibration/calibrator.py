"""The one form of every calibrator: read the scores as logits, bend them along a rising line, then mix and shift."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seuil.arrays import Floats, Label, Scale
from seuil.errors import warn
from seuil.inputs.scores import new_scores
from seuil.inputs.space import LabelSpace
from seuil.links import class_log_odds, logit, sigmoid, softmax
from seuil.messages import Message
from seuil.persistence.schema import stored

_SMALLEST_PROBABILITY = 1e-300
LARGEST_PROBABILITY = 1 - 2.0**-53  # the last float under 1


@stored("bend")
@dataclass(frozen=True)
class Bend:
    """A rising piecewise-linear function, which goes on straight beyond its knots."""

    x: Floats
    y: Floats

    def __post_init__(self) -> None:
        if self.x.ndim != 1 or self.x.shape != self.y.shape or len(self.x) < 2 or not (np.diff(self.x) > 0).all():
            raise ValueError("the knots do not make a line")

    def __call__(self, values: Floats) -> Floats:
        x, y = self.x, self.y
        first_slope = (y[1] - y[0]) / (x[1] - x[0])
        if len(x) == 2:
            return np.asarray(y[0] + (values - x[0]) * first_slope)
        last_slope = (y[-1] - y[-2]) / (x[-1] - x[-2])
        return np.asarray(
            np.interp(values, x, y)
            + first_slope * np.minimum(values - x[0], 0)
            + last_slope * np.maximum(values - x[-1], 0)
        )


@stored("calibrator")
@dataclass(frozen=True)
class Calibrator:
    """Turns scores like those that it was fitted on into probabilities, which are never exactly 0 or 1.

    Get one from `seuil.fit_calibrator`, or as a classifier's `calibrator`.

    Attributes
    ----------
    method
        The method that it was fitted by. With `method="auto"`, the one that cross-validation picked.
    classes
        The classes, in the order of the columns.

    Examples
    --------
    Of the rows that score 0.9 here, only three in four are positive.

    >>> import seuil
    >>> truth = [0, 0, 0, 1] * 50 + [0, 1, 1, 1] * 50
    >>> scores = [0.1] * 200 + [0.9] * 200
    >>> calibrator = seuil.fit_calibrator(truth, scores, method="logistic")
    >>> calibrator.method, calibrator.classes
    ('logistic', [0, 1])
    >>> calibrator.apply([0.9]).round(2).tolist()
    [0.75]
    """

    method: str
    space: LabelSpace
    scale: Scale
    limits: tuple[float, float]  # what infinite logits count as
    offsets: Floats
    bends: tuple[Bend, ...] = ()  # one for each score column, or one that they share
    mixing: Floats | None = None  # classes × classes, or only its diagonal
    one_against_rest: bool = False  # each of several classes is bent as a yes/no question of its own
    losses: dict[str, float] | None = None  # the cross-validated log loss of each method that was tried
    warnings: tuple[Message, ...] = ()

    def __post_init__(self) -> None:
        columns = self.space.outputs
        mixing_fits = self.mixing is None or self.mixing.shape in ((columns,), (columns, columns))
        if self.offsets.shape != (columns,) or len(self.bends) not in (0, 1, columns) or not mixing_fits:
            raise ValueError("the calibrator does not fit the classes")

    @property
    def classes(self) -> list[Label]:
        """The classes, in the order of the columns."""
        return list(self.space.classes)

    def apply(self, scores: ArrayLike) -> Floats:
        """Turn scores into calibrated probabilities.

        Parameters
        ----------
        scores
            Scores on the scale that the calibrator was fitted on: a column for each class, or in a binary task
            the positive class's score alone. Columns that bear the classes' names may come in any order.

        Returns
        -------
        probabilities
            Those of the positive class if there is one score a row, and else a column for each class.

        Examples
        --------
        >>> import seuil
        >>> truth = [0, 0, 0, 1] * 50 + [0, 1, 1, 1] * 50
        >>> calibrator = seuil.fit_calibrator(truth, [0.1] * 200 + [0.9] * 200, method="logistic")
        >>> calibrator.apply([0.1, 0.5, 0.9]).round(2).tolist()
        [0.25, 0.5, 0.75]
        >>> calibrator.apply([[0.1, 0.9]]).round(2).tolist()
        [[0.25, 0.75]]
        """
        warnings: list[Message] = []
        checked, column_per_class = new_scores(scores, self.space, self.scale, warnings)
        warn(warnings)
        logits = self.logits(checked)
        return by_class(logits, self.space) if column_per_class else probabilities(logits, self.space)

    def logits(self, scores: Floats) -> Floats:
        """Calibrated logits, from checked scores."""
        z = as_logits(scores, self.space, self.scale).clip(*self.limits)
        if self.one_against_rest:
            z = class_log_odds(z)
        if len(self.bends) == 1:
            z = self.bends[0](z)
        elif self.bends:
            z = np.column_stack([bend(column) for bend, column in zip(self.bends, z.T, strict=True)])
        if self.one_against_rest:
            z = -np.logaddexp(0, -z)  # log probabilities, which the softmax then makes sum to 1
        if self.mixing is not None:
            z = z * self.mixing if self.mixing.ndim == 1 else z @ self.mixing
        return np.asarray(z + self.offsets)


def as_logits(scores: Floats, space: LabelSpace, scale: Scale) -> Floats:
    """Scores on an unbounded scale. A softmax ignores what its logits share, so a row's best is made 0."""
    if space.task != "multiclass":
        return logit(scores) if scale == "probability" else scores
    with np.errstate(divide="ignore"):
        z = np.log(scores) if scale == "probability" else scores
    best = z.max(axis=1, keepdims=True)
    return np.asarray(np.subtract(z, best, out=np.zeros(z.shape), where=z != best))


def probabilities(logits: Floats, space: LabelSpace) -> Floats:
    """The softmax of multiclass logits, or the sigmoid of any others, held off 0 and 1."""
    link = softmax if space.task == "multiclass" else sigmoid
    return link(logits).clip(_SMALLEST_PROBABILITY, LARGEST_PROBABILITY)


def by_class(logits: Floats, space: LabelSpace) -> Floats:
    """Probabilities with a column for each class, even in a binary task."""
    if space.task == "binary":
        signs = [-1.0, 1.0] if space.positive == 1 else [1.0, -1.0]
        logits = logits[:, None] * np.array(signs)
    return probabilities(logits, space)
