"""Intervals and paired tests where a few rows or groups count for far more than the others."""

import numpy as np
import pytest
from samples import codes
from scipy.special import expit
from scipy.stats import t

import seuil

FIGURES = ("cost", "log_loss", "brier", "accuracy", "recall", "mcc")


def draw(rng, rows):
    """Lognormal weights, ten times as heavy on three misses in ten."""
    scores = expit(2 * rng.normal(size=rows) - 1)
    truth = rng.random(rows) < scores
    heavy = truth & (scores < 0.5) & (rng.random(rows) < 0.3)
    return truth, scores, rng.lognormal(size=rows) * np.where(heavy, 10, 1)


def evaluated(truth, scores, weights, metrics=FIGURES, **options):
    return seuil.evaluate(truth, scores, weights=weights, costs="fp=1,fn=5", metrics=metrics, **options)


def widths(result):
    return np.array([result[name].high - result[name].low for name in FIGURES])


def test_intervals_cover_when_the_heavy_weights_are_on_the_mistakes():
    rng = np.random.default_rng(0)
    truths = evaluated(*draw(rng, 2_000_000), intervals="none")
    samples = [evaluated(*draw(rng, 300)) for _ in range(800)]
    for name in FIGURES:
        covered = np.mean([own[name].low <= truths[name].value <= own[name].high for own in samples])
        assert 0.92 <= covered <= 0.985, name


def test_mild_weights_widen_intervals_only_as_their_effective_size_does():
    rng = np.random.default_rng(0)
    truth, scores, _ = draw(rng, 2_000)
    weights = rng.uniform(0.5, 2, 2_000)
    expected = np.sqrt(np.mean(weights**2)) / weights.mean()
    assert widths(evaluated(truth, scores, weights)) / widths(evaluated(truth, scores, None)) == pytest.approx(
        expected, rel=0.05
    )


def test_a_cost_that_is_a_count_of_mistakes_has_the_error_rates_interval():
    truth, scores, weights = draw(np.random.default_rng(0), 5_000)
    result = seuil.evaluate(truth, scores, weights=weights, costs="fp=1,fn=1", metrics=["cost", "error_rate"])
    cost, errors = result["cost"], result["error_rate"]
    assert (cost.low, cost.high) == pytest.approx((errors.low, errors.high), abs=1e-3)


def test_a_few_groups_that_hold_the_mistakes_leave_room_for_more():
    groups = np.arange(800) // 20
    truth = groups % 2 == 0
    found = seuil.evaluate(truth, predicted=truth ^ (groups < 2), groups=groups, metrics="error_rate")["error_rate"]
    of_groups = seuil.evaluate(truth[::20], predicted=(truth ^ (groups < 2))[::20])["error_rate"]
    assert found.high == pytest.approx(of_groups.high, rel=0.12)


@pytest.mark.parametrize(
    ("metrics", "code"),
    [("cost", "few_rows_carry"), ("recall", "few_rows_carry_class"), ("ks", "few_rows_carry_class")],
)
def test_a_figure_that_a_few_rows_carry_gets_a_warning(metrics, code):
    rng = np.random.default_rng(0)
    truth, scores, _ = draw(rng, 1_000)
    weights = rng.uniform(0.5, 2, 1_000)
    assert codes(evaluated(truth, scores, weights, metrics)) == []
    weights[np.flatnonzero(truth & (scores < 0.5))[:2]] = 500
    in_batches = seuil.Accumulator(costs="fp=1,fn=5", metrics=metrics)
    for rows in np.array_split(np.arange(1_000), 3):
        in_batches.update(truth[rows], scores[rows], weights=weights[rows])
    assert codes(evaluated(truth, scores, weights, metrics)) == codes(in_batches.result()) == [code]


def test_batches_without_weights_count_towards_the_warning():
    truth, scores, _ = draw(np.random.default_rng(0), 1_000)
    total = (
        seuil.Accumulator(metrics="accuracy").update(truth, scores).update([True, False], [0.1, 0.1], weights=[90, 1])
    )
    whole = seuil.evaluate(
        [*truth, True, False], [*scores, 0.1, 0.1], weights=[1] * 1_000 + [90, 1], metrics="accuracy"
    )
    assert codes(whole) == ["few_rows_carry"]
    assert total.result().warnings == whole.warnings


def test_a_costly_row_gets_the_warning_and_a_small_sample_does_not():
    truth, scores, _ = draw(np.random.default_rng(0), 1_000)
    amounts = np.ones(1_000)
    amounts[np.flatnonzero(truth & (scores < 0.5))[0]] = 1_000
    assert codes(seuil.evaluate(truth, scores, costs=seuil.Costs(fp=1, fn=amounts), metrics="cost")) == [
        "few_rows_carry"
    ]
    assert codes(evaluated(truth[:20], scores[:20], None)) == []


def test_the_few_mistakes_of_a_good_model_get_no_warning():
    rng = np.random.default_rng(0)
    truth = rng.random(1_000) < 0.5
    scores = np.where(truth ^ (np.arange(1_000) < 3), 0.999, 0.001)
    assert codes(evaluated(truth, scores, rng.uniform(0.5, 2, 1_000))) == []


def test_a_weighted_gap_that_rests_on_eight_rows_has_students_width():
    rows = np.arange(1_000)
    truth, weights = rows % 2 == 0, np.random.default_rng(0).uniform(0.8, 1.2, 1_000)
    decisions = {"a": truth ^ (rows < 4), "b": truth ^ ((rows >= 4) & (rows < 8))}
    gap = seuil.compare(truth, predicted=decisions, weights=weights, metrics="accuracy")["accuracy"]
    error = np.sqrt((weights[:8] ** 2).sum() * 8 / 7) / weights.sum()
    assert (gap.high - gap.low) / 2 == pytest.approx(t.ppf(0.975, 7) * error, rel=0.1)
