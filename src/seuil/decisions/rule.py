"""What every rule does: it turns scores into decisions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from seuil.arrays import Array, Bools, Floats, Label, Scale
from seuil.decisions.cost_matrix import CostMatrix, Decisions
from seuil.errors import SeuilError, warn
from seuil.inputs.scores import look_like_probabilities, new_scores
from seuil.inputs.space import LabelSpace
from seuil.messages import Message, say


class Rule(ABC):
    """Turns scores into decisions: a class or another action for each row, or a review by a person.

    Get one from `seuil.choose_rule`, or as a classifier's `rule`. For yes/no questions it holds each score against a
    threshold. Among classes that compete, it takes the likeliest class or the action of least expected cost.

    `apply`, `review` and `to_dict` are for users. The other methods serve seuil itself, on arrays that it has checked.

    Attributes
    ----------
    threshold
        The probability from which a row is flagged, or the score if the scale is `rank`. In multilabel, a dict by
        label. None when classes compete.
    scale
        What `apply` and `review` take: `probability`, `logit` or `rank`. A classifier's rule takes calibrated logits,
        though its `threshold` reads as a probability: to decide rows, use the classifier's `predict`.

    Examples
    --------
    >>> import seuil
    >>> truth = ["good", "good", "bad", "good", "bad", "bad"]
    >>> scores = [0.1, 0.2, 0.4, 0.6, 0.7, 0.9]
    >>> rule = seuil.choose_rule(truth, scores, positive="bad", costs="fp=1,fn=5")
    >>> round(rule.threshold, 2)
    0.3
    >>> rule.apply([0.25, 0.35]).tolist()
    ['good', 'bad']
    """

    space: LabelSpace
    scale: Scale  # of the scores that it reads
    by_row: bool = False  # whether it needs each row's own costs to decide
    notes: dict[str, Any]  # how it was chosen, as strict JSON
    warnings: tuple[Message, ...]

    @property
    @abstractmethod
    def threshold(self) -> Any:
        """The cut as a probability, or a score if the scale is `rank`; by label in multilabel; None if it has none."""

    @property
    @abstractmethod
    def reviews(self) -> bool:
        """Whether it can send a row to review."""

    @property
    def actions(self) -> tuple[Label, ...]:
        """What it can decide: the classes, as the user's own labels, or the actions of a cost table."""
        return self.space.classes

    @abstractmethod
    def decide(self, scores: Floats, cost_matrix: CostMatrix | None = None) -> Decisions:
        """Decide on checked scores. Only a rule that decides `by_row` reads the rows' `cost_matrix`."""

    @abstractmethod
    def margin(self, scores: Floats, guess: Array) -> Floats:
        """How sure each row's guess is, from checked scores: the lower, the more doubtful."""

    def decision_codes(self, decisions: Decisions) -> Array:
        """Each row's index into `actions`, for decisions that this rule made. Multilabel rows have none."""
        return decisions.guess if decisions.action is None else decisions.action

    def with_warnings(self, *messages: Message) -> Self:
        """A copy of the rule, with these warnings after those that it has."""
        return replace(self, warnings=(*self.warnings, *messages))  # type: ignore[type-var]  # each kind is a dataclass

    def apply(self, scores: ArrayLike) -> Array:
        """Decide on each row.

        Parameters
        ----------
        scores
            Scores on the scale that the rule was chosen on: a column for each class, or in a binary task the positive
            class's score alone. Columns that bear the classes' names may come in any order.

        Returns
        -------
        decisions
            Each row's class or action, or None if it goes to review. In multilabel, a yes/no matrix of the best
            guesses.

        Examples
        --------
        >>> import seuil
        >>> truth, scores = [0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.4, 0.6, 0.8, 0.9]
        >>> rule = seuil.choose_rule(truth, scores, costs="fp=4,fn=4", review_cost=1)
        >>> rule.apply([0.05, 0.5, 0.95]).tolist()
        [0, None, 1]
        """
        decisions = self._check_and_decide(scores)
        if self.space.task == "multilabel":
            return decisions.guess
        # A typed array could not hold None, and would turn labels of several types into one.
        typed = decisions.review is None and len({type(name) for name in self.actions}) == 1
        labels: Array = np.array(self.actions, dtype=None if typed else object)[self.decision_codes(decisions)]
        if decisions.review is not None:
            labels[decisions.review] = None
        return labels

    def review(self, scores: ArrayLike) -> Bools:
        """Say which rows go to review.

        Parameters
        ----------
        scores
            Scores on the scale that the rule was chosen on: a column for each class, or in a binary task the positive
            class's score alone. Columns that bear the classes' names may come in any order.

        Returns
        -------
        review
            True for each row that the rule hands to a person.

        Examples
        --------
        >>> import seuil
        >>> truth, scores = [0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.4, 0.6, 0.8, 0.9]
        >>> rule = seuil.choose_rule(truth, scores, costs="fp=4,fn=4", review_cost=1)
        >>> rule.review([0.05, 0.5, 0.95]).tolist()
        [False, True, False]
        """
        decisions = self._check_and_decide(scores)
        return np.zeros(len(decisions.guess), np.bool_) if decisions.review is None else decisions.review

    def to_dict(self) -> dict[str, Any]:
        """Describe the rule, and how it was chosen, as strict JSON.

        Examples
        --------
        >>> import seuil
        >>> truth, scores = [0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.4, 0.6, 0.8, 0.9]
        >>> described = seuil.choose_rule(truth, scores, costs="fp=1,fn=4").to_dict()
        >>> described["chosen_for"], round(described["threshold"], 2), round(described["bayes_threshold"], 2)
        ('cost', 0.3, 0.2)
        """
        return self._describe() | self.notes

    @abstractmethod
    def _describe(self) -> dict[str, Any]:
        """What the rule does, as strict JSON."""

    def _check_and_decide(self, scores: ArrayLike) -> Decisions:
        if self.by_row:
            raise SeuilError("rule_needs_costs")
        warnings: list[Message] = []
        checked, _ = new_scores(scores, self.space, self.scale, warnings)
        if self.scale == "logit" and look_like_probabilities(checked):
            warnings.append(say("rule_takes_logits"))
        warn(warnings)
        return self.decide(checked)
