"""The rows that a calibrator and a rule are chosen on: all of them in memory, or a bounded sample of a cluster's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import numpy as np

from seuil import progress
from seuil.arrays import Array, Floats, Ints
from seuil.calibration.fit import exceeds_sample, fitted_sample
from seuil.decisions.cost_matrix import BinaryCostMatrix, CostMatrix
from seuil.decisions.costs import Costs
from seuil.decisions.thresholds import Optimum, ThresholdProblem, best_of_all, best_of_range
from seuil.errors import WarningLog
from seuil.evaluation.decided_rows import GivenRows
from seuil.evaluation.summary import in_given_units
from seuil.execution.batches import Batches, InMemory, Position, SweepPlan
from seuil.execution.scored_rows import ScoredRows
from seuil.inputs.predictions import Predictions
from seuil.messages import merged, say
from seuil.metrics.ranking import SweepRows

_BOUNDING_SCORES = 200_000  # drawn to place the bounds of a distributed sweep's ranges


@dataclass(frozen=True)
class CostedRows:
    """Scores that the model did not learn from, beside the truth, with what each outcome would cost."""

    predictions: Predictions
    cost_matrix: CostMatrix | None = None
    outliers: Ints | None = None  # each row's outlier code, where the model has one
    population: "ScoredRows[CostedRows] | None" = None  # all the rows, when these are only a sample of them

    def __len__(self) -> int:
        return len(self.predictions)

    def take(self, rows: Array) -> "CostedRows":
        """Some of the rows, which stand for no others."""
        cost_matrix = None if self.cost_matrix is None else self.cost_matrix.take(rows)
        outliers = None if self.outliers is None else self.outliers[rows]
        return CostedRows(self.predictions.take(rows), cost_matrix, outliers)

    @property
    def batches(self) -> "Batches[CostedRows]":
        """All the rows that these stand for."""
        return InMemory(self) if self.population is None else self.population.batches

    @property
    def class_weights(self) -> Floats | None:
        """The weight of each class in the population; None if these rows are all there are."""
        return None if self.population is None else self.population.class_weights

    def exact_optima(self, problems_of: Callable[["CostedRows"], list[ThresholdProblem]]) -> list[Optimum]:
        """The best cut of each problem over the whole population. Empty if these rows are all there are."""
        problems = [] if self.population is None else problems_of(self)
        if self.population is None or not problems:
            return []
        from seuil.execution.dask_sweeps import sweep_batches

        # The sample holds more than its share of a rare class, so its scores are drawn again to place the bounds.
        truth, count = self.predictions.truth, self.population.count
        stands_for = (self.population.class_rows / np.maximum(np.bincount(truth, minlength=2), 1))[truth]
        drawn = np.random.default_rng(0).choice(
            len(self), min(len(self), _BOUNDING_SCORES), p=stands_for / stands_for.sum()
        )
        plans = {
            k: SweepPlan(count, problem.scores[drawn], partial(best_of_range, problem.criterion, count))
            for k, problem in enumerate(problems)
        }
        with progress.stage(say("stage_ranking")):
            ranges = sweep_batches(self.batches, plans, partial(_sweep_rows, problems_of), weighted=True)
        return [best_of_all(problem.criterion, ranges[k]) for k, problem in enumerate(problems)]


def costed_rows(given: ScoredRows[GivenRows], costs: Costs | None, seed: int, even: bool) -> CostedRows:
    """Given scores, in this process. Of too many, it is the sample that a calibrator would take on one machine.

    That sample keeps every row of a rare class. Promises need an `even` one, in which all rows have the same chance.
    """
    whole = given.batches.whole
    if whole is not None:
        return CostedRows(whole.predictions, whole.cost_matrix(costs))
    assert given.survey is not None
    rows = given.map(partial(_costed, costs))
    sampled = exceeds_sample(rows.count, rows.space)
    starts = batch_starts(given.survey.sizes)
    class_rows = None if even else rows.class_rows
    step = partial(_sample, seed, rows.count, class_rows, starts) if sampled else _all_rows
    with progress.stage(say("stage_sampling")):
        parts = rows.batches.reduce(step).state
    assert parts is not None, "the survey found rows"
    return replace(_joined(parts), population=rows if sampled else None)


def batch_starts(sizes: Mapping[Position, int]) -> dict[Position, int]:
    """How many rows come before each batch, given how many each has."""
    positions = sorted(sizes)
    return dict(zip(positions, accumulate((sizes[at] for at in positions), initial=0), strict=False))


def _costed(costs: Costs | None, rows: GivenRows, _: WarningLog) -> CostedRows:
    return CostedRows(replace(in_given_units(rows.predictions), rows=None), rows.cost_matrix(costs))


def _all_rows(rows: CostedRows, _: Position) -> list[CostedRows]:
    return [rows]


def _sample(
    seed: int, count: int, class_rows: Floats | None, starts: dict[Position, int], rows: CostedRows, at: Position
) -> list[CostedRows]:
    sample = fitted_sample(rows.predictions, seed, count, class_rows, starts[at])
    cost_matrix = None if rows.cost_matrix is None else rows.cost_matrix.take(sample.rows)
    return [CostedRows(replace(sample, rows=None), cost_matrix)]


def _joined(parts: Sequence[CostedRows]) -> CostedRows:
    """Batches, one after the other. As in memory, weights that are all equal are dropped."""
    batches = [part.predictions for part in parts]
    weights = np.concatenate([np.ones(len(own)) if own.weights is None else own.weights for own in batches])
    predictions = replace(
        batches[0],
        truth=np.concatenate([own.truth for own in batches]),
        scores=np.concatenate([own.given_scores for own in batches]),
        weights=weights if np.ptp(weights) else None,
        warnings=merged(warning for own in batches for warning in own.warnings),
    )
    by_row = [
        part.cost_matrix for part in parts if isinstance(part.cost_matrix, BinaryCostMatrix) and part.cost_matrix.by_row
    ]
    if by_row:
        return CostedRows(predictions, replace(by_row[0], amounts=np.concatenate([m.amounts for m in by_row], axis=-1)))
    return CostedRows(predictions, parts[0].cost_matrix)


def _sweep_rows(
    problems_of: Callable[[CostedRows], list[ThresholdProblem]], rows: CostedRows
) -> Iterator[tuple[int, SweepRows]]:
    for k, problem in enumerate(problems_of(rows)):
        yield k, (problem.positive, problem.scores, problem.weights)
