"""A model's answers beside the truth: the one form that every metric reads."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from seuil.arrays import Array, Bools, Floats, Ints, Scale
from seuil.inputs.space import LabelSpace
from seuil.links import class_log_odds, sigmoid, softmax
from seuil.messages import Message
from seuil.persistence.schema import stored

_BY_LABEL = ("truth", "decided", "scores", "ranks")  # the fields that have a column for each label, in multilabel
_BY_ROW = (*_BY_LABEL, "weights", "groups", "review", "costs")


@stored("predictions")
@dataclass(frozen=True)
class Predictions:
    """Rows of truth with scores, decisions, or both.

    `truth` and `decided` are class codes, or in multilabel a yes/no matrix. `scores` has one value a row in a binary
    task, and otherwise one a class.
    """

    space: LabelSpace
    truth: Array
    decided: Array | None = None
    scores: Floats | None = None
    scale: Scale = "probability"
    ranks: Floats | None = None  # the scores before calibration, when rows are to be ranked on those
    weights: Floats | None = None  # None when all are equal
    unit: float = 1.0  # what a weight of 1 here is in the user's units
    groups: Ints | None = None
    review: Bools | None = None
    costs: Floats | None = None  # what each row's outcome cost
    cost_range: tuple[float, float] = (0.0, 1.0)  # the least and the most that a row can cost
    costs_by_row: bool = False  # whether one outcome costs more on some rows than on others
    rows: Ints | None = None  # which of the rows given these are, when some were removed
    warnings: list[Message] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Any) -> Self:
        """The predictions of some rows."""
        return replace(self, rows=None, **self._indexed(_BY_ROW, rows))

    def label(self, k: int) -> Self:
        """One label of a multilabel task, as a binary task."""
        return replace(self, space=LabelSpace("binary", (False, True)), **self._indexed(_BY_LABEL, np.s_[:, k]))

    def _indexed(self, names: tuple[str, ...], index: Any) -> dict[str, Any]:
        """`values[index]` for each of these fields that is not None."""
        indexed = {}
        for name in names:
            values = getattr(self, name)
            if values is not None:
                indexed[name] = values[index]
        return indexed

    def is_class(self, k: int) -> Bools:
        """Whether each row truly has the k-th class."""
        flags: Bools = self.truth[:, k] if self.space.task == "multilabel" else self.truth == k
        return flags

    @cached_property
    def targets(self) -> Bools:
        """The truth as yes/no, in the shape of the scores."""
        if self.space.task == "multiclass":
            return np.asarray(self.truth[:, None] == np.arange(self.space.size))
        return self.is_class(self.space.positive) if self.space.task == "binary" else self.truth

    @property
    def given_scores(self) -> Floats:
        """The scores, for code that runs only when there are some."""
        assert self.scores is not None
        return self.scores

    @property
    def decisions(self) -> Array:
        """The decisions, for code that runs only when there are some."""
        assert self.decided is not None
        return self.decided

    @cached_property
    def probabilities(self) -> Floats:
        """The scores as probabilities."""
        if self.scale != "logit":
            return self.given_scores
        return softmax(self.given_scores) if self.space.task == "multiclass" else sigmoid(self.given_scores)

    @cached_property
    def ordering(self) -> Floats:
        """What each class ranks the rows by. A softmax's logits mean nothing alone, so they become log odds."""
        if self.ranks is not None:
            return self.ranks
        softmax_logits = self.space.task == "multiclass" and self.scale == "logit"
        return class_log_odds(self.given_scores) if softmax_logits else self.given_scores
