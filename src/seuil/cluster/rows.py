"""Scored rows in pieces, wherever they come from: their evaluation, and their best rule."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from seuil import progress
from seuil.arrays import Floats
from seuil.calibration.calibrator import Calibrator
from seuil.calibration.fit import FITTED_SCORES, fitted_sample
from seuil.calibration.prevalence import reweighted
from seuil.cluster.assessing import Reader, assess_pieces
from seuil.cluster.folding import Sums, added, fold
from seuil.cluster.sweeping import Lane, sweep_lanes
from seuil.decisions.cost_matrix import BinaryCostMatrix, CostMatrix
from seuil.decisions.fit import choose, threshold_problems
from seuil.decisions.objective import Objective
from seuil.decisions.rules import Rule
from seuil.decisions.thresholds import best_of_all, best_of_range
from seuil.evaluation.evaluation_result import Evaluation
from seuil.evaluation.judge import Judge
from seuil.inputs.label_counts import LabelCounts
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.messages import Message, merged, say
from seuil.metrics.figures import Settings
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.metrics.ranking import SweepRows
from seuil.training.deciding import Priced


@dataclass(frozen=True)
class Rows:
    """With what a first look at their labels showed. `sizes` counts the rows of each piece."""

    read: Reader
    pieces: Sequence[Any]
    sizes: list[int]
    space: LabelSpace
    vocabulary: LabelCounts
    grouped: bool
    warnings: list[Message]

    @property
    def support(self) -> Floats:
        """The weight of each class."""
        return np.asarray(self.vocabulary.amounts(self.space)[2])

    @property
    def many(self) -> bool:
        """Whether they are more than a calibrator is fitted on."""
        return sum(self.sizes) * self.space.outputs > FITTED_SCORES


def evaluate_rows(rows: Rows, judge: Judge) -> Evaluation:
    """As `Judge.evaluate` gives it."""
    rivals = (None, rows.support / rows.vocabulary.total[2]) if judge.priced else None
    found = assess_pieces(rows.read, rows.pieces, judge, rows.grouped, rivals)
    warnings = merged([*rows.warnings, *found.result.warnings, *found.warnings])
    return judge.described(replace(found.result, warnings=tuple(warnings)), found.case)


def pricing(objective: Objective) -> Judge:
    """For reading rows that a rule has yet to be chosen for."""
    return Judge(Settings(), IntervalOptions(), costs=objective.costs, decides=False)


def sample_of(rows: Rows, seed: int, even: bool) -> Priced:
    """A bounded sample: the one that a calibrator takes on one machine, or an `even` one, which promises need."""
    class_rows = None if even else rows.vocabulary.amounts(rows.space)[1]
    work = partial(_sample, rows.read, np.cumsum([0, *rows.sizes]), rows.many, class_rows, seed)
    with progress.stage(say("stage_sampling")):
        parts, cost_matrix = zip(*fold(work, rows.pieces)["rows"], strict=True)
    weights = [np.ones(len(p)) if p.weights is None else p.weights for p in parts]
    p = replace(
        parts[0],
        truth=np.concatenate([p.truth for p in parts]),
        scores=np.concatenate([p.given_scores for p in parts]),
        weights=None if all(p.weights is None for p in parts) else np.concatenate(weights),
    )
    if isinstance(cost_matrix[0], BinaryCostMatrix) and cost_matrix[0].by_row:
        return p, replace(cost_matrix[0], amounts=np.concatenate([own.amounts for own in cost_matrix], axis=-1))
    return p, cost_matrix[0]


def best_rule(
    rows: Rows, sample: Priced, objective: Objective, shares: Floats | None, calibrator: Calibrator | None
) -> Rule:
    """A binary rule's cuts are swept over all the rows; any other rule comes from the sample, and says so."""
    shown = partial(_shown, calibrator, shares, rows.support)
    p, cost_matrix = shown(sample[0]), sample[1]
    contests = [] if objective.promises else threshold_problems(p, objective, cost_matrix)
    count = sum(rows.sizes)
    # The sample holds more than its share of a rare class, so its scores are drawn again to place the ranges' bounds.
    sizes = rows.vocabulary.amounts(rows.space)[1]
    odds = (sizes / np.maximum(np.bincount(p.truth, minlength=2), 1))[p.truth] if contests else np.ones(len(p))
    drawn = np.random.default_rng(0).choice(len(p), min(len(p), 200_000), p=odds / odds.sum())
    lanes = {k: Lane(count, c.scores[drawn], partial(best_of_range, c.merit, count)) for k, c in enumerate(contests)}
    with progress.stage(say("stage_ranking")):
        ranges = sweep_lanes(lanes, partial(_contests, rows.read, shown, objective), rows.pieces, weighted=True)
    rule = choose(p, objective, cost_matrix, optima=[best_of_all(c.merit, ranges[k]) for k, c in enumerate(contests)])
    swept = (
        objective.promises
        or objective.maximize
        or (cost_matrix and p.space.task == "multilabel" and not objective.bayes)
    )
    if rows.many and swept and not contests:
        rule = rule.with_warnings(say("cluster_sampled_rule", sample=len(p), rows=count))
    return rule


def _shown(calibrator: Calibrator | None, shares: Floats | None, support: Floats, p: Predictions) -> Predictions:
    calibrated = p if calibrator is None else replace(p, scores=calibrator.logits(p.given_scores), scale="logit")
    return reweighted(calibrated, shares, support)


def _sample(read: Reader, starts: Any, many: bool, class_rows: Floats | None, seed: int, piece: Any, turn: int) -> Sums:
    before, found = int(starts[turn]), []
    for case in (chunk.case for chunk in read(piece) if chunk.case):
        p = replace(case.p, decided=None, review=None, costs=None, rows=None, warnings=[])
        p = fitted_sample(p, seed, int(starts[-1]), class_rows, before) if many else p
        cost_matrix: CostMatrix | None = case.cost_matrix and case.cost_matrix.take(p.rows)
        found.append({"rows": [(replace(p, rows=None), cost_matrix)]})
        before += len(case.p)
    return added(found)


def _contests(read: Reader, shown: Any, objective: Objective, piece: Any) -> Iterator[tuple[Hashable, SweepRows]]:
    for case in (chunk.case for chunk in read(piece) if chunk.case):
        for k, problem in enumerate(threshold_problems(shown(case.p), objective, case.cost_matrix)):
            yield k, (problem.positive, problem.scores, problem.weights)
