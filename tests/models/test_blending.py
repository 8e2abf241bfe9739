"""A blend takes the members that add something, and its held-out logits do not flatter it."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from models.table_examples import examples_from
from samples import shops

from seuil.models import algorithms
from seuil.models.blend import Blend, weighted_sum
from seuil.models.blending import HeldOutLogits, choose_members
from seuil.models.examples import Examples, Fold
from seuil.models.interface import Fit, ModelRequest, SearchSpace, Stage
from seuil.models.network import Network
from seuil.models.search import search

ROWS = np.arange(4_000)
FIRST, SECOND, NOISE = np.random.default_rng(0).normal(size=(3, 4_000, 1))
TRUTH = np.random.default_rng(1).logistic(size=(4_000, 1)) < 2 * FIRST + SECOND
EXAMPLES = Examples.of_matrix(np.hstack([FIRST, SECOND]), TRUTH, 1, np.ones(4_000))


def candidates(*logits, examples=EXAMPLES, rows=ROWS):
    return HeldOutLogits(examples, rows, np.array(logits)[:, rows])


def test_shares_follow_what_each_member_knows():
    assert candidates(3 * FIRST, 3 * SECOND, NOISE).shares() == pytest.approx([2 / 3, 1 / 3, 0], abs=0.04)


def test_members_that_add_nothing_or_have_diverged_are_dropped():
    assert choose_members(candidates(FIRST, NOISE, SECOND, FIRST * np.inf, -SECOND)) == [0, 2]


def test_the_simplest_stays_unless_it_is_beaten_by_more_than_chance():
    best = 2 * FIRST + SECOND
    simplest = best + 0.3 * NOISE
    few = [choose_members(candidates(simplest, best, rows=rows)) for rows in np.split(ROWS, 40)]
    assert few.count([0]) >= 25
    assert 1 in choose_members(candidates(simplest, best))


def test_copies_of_a_row_are_no_more_evidence_than_the_row():
    best, kept_as_rows, kept_as_units = 2 * FIRST + SECOND, 0, 0
    for first in range(0, 2_000, 100):
        copies = first + ROWS % 100
        logits, copied = ((best + 0.3 * NOISE)[copies], best[copies]), replace(EXAMPLES, targets=TRUTH[copies])
        kept_as_rows += choose_members(candidates(*logits, examples=copied)) == [0]
        kept_as_units += choose_members(candidates(*logits, examples=replace(copied, units=copies))) == [0]
    assert kept_as_rows < 10 < kept_as_units


def test_a_rows_label_does_not_choose_the_shares_that_score_it():
    turned = TRUTH.copy()
    turned[::5] = ~turned[::5]
    before, after = (
        candidates(FIRST, SECOND, examples=replace(EXAMPLES, targets=own)).cross_fitted() for own in (TRUTH, turned)
    )
    assert after[::5] == pytest.approx(before[::5], abs=2e-3)
    assert np.abs(after - before).max() > 0.01


def test_a_weighted_sum_has_the_weighted_logits_and_joins_what_it_can():
    rows = shops(300)
    examples = examples_from(rows.drop("status"), rows["status"] == "bad")
    spaces = algorithms.search_spaces(examples, "auto", ModelRequest(False, effort="quick"))
    learners = [spaces[name].start for name in ("linear", "mlp", "trees", "linear")]
    parts = [learner.fit(examples, ROWS[: 300 - 50 * (k == 3)], 0).predictor for k, learner in enumerate(learners)]
    blend, weights = weighted_sum(parts, [0.1, 0.2, 0.3, 0.4]), [0.1, 0.2, 0.3, 0.4]
    expected = sum(weight * part.logits(examples.inputs) for part, weight in zip(parts, weights, strict=True))
    assert blend.logits(examples.inputs) == pytest.approx(expected, abs=2e-3)
    assert isinstance(blend, Blend)
    assert len(blend.members) == 2


@dataclass(frozen=True)
class Counted:
    """A learner of fixed slopes whose held-out loss is lowest at its third stage. It lists the stages that it runs."""

    slopes: tuple[float, float]
    log: tuple[list[int]]
    patience = usual_stages = 4

    def __hash__(self):
        return hash(self.slopes)

    def fit(self, examples, rows, seed, start=None):
        return Fit(Network((np.array(self.slopes, float)[:, None],), (np.zeros(1),)), [])

    def stages(self, examples, fold, seed):
        self.log[0].append(0)
        for stage in range(1, 100):
            self.log[0][-1] = stage
            yield Stage(1 + abs(stage - 3), lambda: self.fit(examples, fold.train_rows, seed))

    def stopped_after(self, stages):
        return self


def test_fits_stop_early_and_a_loser_is_dropped_after_two_folds(monkeypatch):
    monkeypatch.setenv("SEUIL_THREADS", "1")
    rows = np.arange(12_000)
    examples = Examples.of_matrix(EXAMPLES.features[rows % 4_000], TRUTH[rows % 4_000], 1, np.ones(12_000))
    folds = [Fold(rows[rows % 5 != k], rows[rows % 5 == k]) for k in range(5)]
    loser, winner, reported = Counted((-1, 0), ([],)), Counted((2, 1), ([],)), []
    found = search(examples, folds, {"loser": SearchSpace(loser), "winner": SearchSpace(winner)}, 0, reported.append)
    assert (found.algorithm, loser.log[0], winner.log[0]) == ("winner", [7, 7], [7] * 5)
    assert reported[0] < 0.1
    assert reported[-1] == pytest.approx(1)
