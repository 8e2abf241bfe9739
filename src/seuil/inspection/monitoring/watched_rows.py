"""New rows with a model's decisions, and what can be said of any part of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from seuil.arrays import Array, Bools, Floats, Ints
from seuil.calibration.calibrator import by_class
from seuil.decisions.cost_matrix import BinaryCostMatrix, CostMatrix, Decisions
from seuil.decisions.rules import decided
from seuil.errors import WarningLog
from seuil.evaluation.estimates import Estimate
from seuil.inputs.gather import scaled_weights
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.inspection.monitoring.estimation import Assumptions, Questions, estimate_figures, estimate_shares
from seuil.io.table import Table
from seuil.pipeline.fitted_model import FittedModel, table_cost_matrix
from seuil.pipeline.pipeline import Outcome


@dataclass(frozen=True)
class WatchedRows:
    """The cost matrix is None if the model has no costs, or if the rows lack a column that they name."""

    space: LabelSpace
    outcome: Outcome
    weights: Floats | None
    groups: Ints | None
    cost_matrix: CostMatrix | None
    far: Bools  # whose text is far from all those of training

    @classmethod
    def of(cls, model: FittedModel, table: Table, warnings: WarningLog) -> Self:
        """Run the model."""
        costs, weights = model.objective.costs, model.target.row_weights(table)
        if costs is not None and (absent := [name for name in costs.columns if not table.has(name)]):
            warnings.add("cost_not_estimated", source=table.source, names=absent)
            costs = None
        outcome = model.run(table, warnings)
        return cls(
            model.space,
            outcome,
            None if weights is None else scaled_weights(weights)[0],
            model.target.row_groups(table),
            table_cost_matrix(costs, model.space, table),
            model.pipeline.scorer.far_texts(outcome.cells),
        )

    def __len__(self) -> int:
        return len(self.outcome.logits)

    def take(self, rows: Ints) -> Self:
        """Some of the rows."""
        own = self.outcome
        decisions = Decisions(*(None if part is None else part[rows] for part in vars(own.decisions).values()))  # type: ignore[arg-type]
        outcome = Outcome([cells[rows] for cells in own.cells], own.scores[rows], own.logits[rows], decisions, None)
        weights = None if self.weights is None else self.weights[rows]
        groups = None if self.groups is None else self.groups[rows]
        cost_matrix = self.cost_matrix and self.cost_matrix.take(rows)
        return type(self)(self.space, outcome, weights, groups, cost_matrix, self.far[rows])

    def beside(self, truth: Array) -> Predictions:
        """The rows with a truth, and what their decisions then cost."""
        plain = Predictions(
            self.space, truth, None, self.outcome.logits, "logit", None, self.weights, groups=self.groups
        )
        return decided(plain, self.outcome.decisions, self.cost_matrix)

    @cached_property
    def questions(self) -> Questions:
        """In multilabel, a question for each row and label, whose costs are scaled to give a mean by row."""
        space, decisions, weights = self.space, self.outcome.decisions, self._shares
        chances, review = by_class(self.outcome.logits, space), decisions.review
        if space.task != "multilabel":
            truths = (np.full(len(self), k) for k in range(space.size))
            costs = None if self.cost_matrix is None else np.array([self.beside(truth).costs for truth in truths]).T
            return Questions(chances, decisions.guess.astype(np.int64), weights, costs, review)
        guess, costs = decisions.guess.astype(np.int64), None
        if isinstance(self.cost_matrix, BinaryCostMatrix):
            amounts = self.cost_matrix.amounts[..., None] if self.cost_matrix.by_row else self.cost_matrix.amounts
            costs = np.stack([space.size * np.where(guess, own[1], own[0]) for own in amounts], axis=2)
            if review is not None:
                right = space.size * np.stack(np.broadcast_arrays(amounts[0, 0], amounts[1, 1], guess)[:2], axis=2)
                fees = np.asarray(self.beside(np.zeros_like(decisions.guess)).costs) - right[..., 0].mean(axis=1)
                costs[review] = (right + fees[:, None, None])[review]
            costs = costs.reshape(-1, 2)
        both = np.column_stack([1 - chances.ravel(), chances.ravel()])
        return Questions(both, guess.ravel(), weights.repeat(space.size) / space.size, costs, None)

    def figures(self, assumed: Assumptions, z: float) -> dict[str, Estimate]:
        """The figures to expect. A multilabel row is right if all its labels are, and they count as independent."""
        if self.space.task != "multilabel":
            return estimate_figures(self.questions, self.space, assumed, z)
        yes_no, decisions = LabelSpace("binary", (False, True)), self.outcome.decisions
        by_label = replace(assumed, calibrated_on=assumed.calibrated_on * self.space.size)
        found = estimate_figures(self.questions, replace(self.space, positive=1), by_label, z)
        chances = by_class(self.outcome.logits, self.space)
        whole = self._yes_no(np.where(decisions.guess, chances, 1 - chances).prod(axis=1))
        of_rows = estimate_figures(replace(whole, review=decisions.review), yes_no, assumed, z)
        return found | {name: figure for name, figure in of_rows.items() if name.startswith("accuracy")}

    def class_shares(self, assumed: Assumptions, z: float) -> list[Estimate]:
        """The share of the rows that can be expected to have each class."""
        if self.space.task != "multilabel":
            return estimate_shares(self.questions, assumed, z)
        return [
            estimate_shares(self._yes_no(own), assumed, z)[1] for own in by_class(self.outcome.logits, self.space).T
        ]

    @property
    def _shares(self) -> Floats:
        weights = np.ones(len(self)) if self.weights is None else self.weights
        return np.asarray(weights / weights.sum())

    def _yes_no(self, chances: Floats) -> Questions:
        return Questions(
            np.column_stack([1 - chances, chances]), np.ones(len(self), np.int64), self._shares, None, None
        )
