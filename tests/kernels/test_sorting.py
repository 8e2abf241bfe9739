import numpy as np
import pytest
import scipy.stats

import seuil
from seuil.metrics.tallies.sweep import Sweep, area_under_curve

ROWS = 150_000


@pytest.fixture(autouse=True)
def _compiled(monkeypatch):
    monkeypatch.setattr("seuil.metrics.tallies.sweep.COMPILED_FROM", 50_000)
    monkeypatch.setattr("seuil.kernels.sorting._BLOCK_ROWS", 40_000)


RNG = np.random.default_rng(0)
Z = RNG.normal(size=ROWS)
SHAPES = {
    "logits": Z,
    "saturated": 1 / (1 + np.exp(-60 * Z)),
    "rounded": Z.round(1),
    "constant": np.full(ROWS, 0.3),
    "zeros of both signs": np.where(Z > 0, 0.0, -0.0),
    "sorted": np.sort(Z),
    "falling, with ties": -np.sort(Z.round(4)),
    "sorted but for one": np.append(np.sort(Z)[1:], 0.0),
    "finely rounded": Z.round(4),
    "far outliers": np.concatenate([1 + Z[4:] * 1e-13, [1e300, -1e300, np.inf, -np.inf]]),
    "every magnitude": np.sign(Z) * 10.0 ** RNG.uniform(-320, 308, ROWS),
    "neighbours": 0.5 + RNG.integers(0, 40, ROWS) * 2.0**-53,
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_compiled_sweep_is_the_obvious_one(shape, weighted):
    scores, positive = SHAPES[shape], RNG.random(ROWS) < 0.3
    weights = RNG.random(ROWS) if weighted else np.ones(ROWS)
    sweep = Sweep.of(positive, scores, weights if weighted else None)
    distinct, cell = np.unique(-scores, return_inverse=True)
    assert np.array_equal(sweep.thresholds, -distinct)
    np.testing.assert_allclose(sweep.tp, np.bincount(cell, weights * positive).cumsum(), rtol=1e-11)
    np.testing.assert_allclose(sweep.neg, np.bincount(cell, weights * ~positive), rtol=1e-11)
    np.testing.assert_allclose(sweep.pos_squares, np.bincount(cell, weights**2 * positive), rtol=1e-11)


@pytest.mark.parametrize("share", [0.001, 0.3, 0.9])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_count_of_pairs_is_exact_on_any_number_of_threads(shape, share, monkeypatch):
    scores, positive = SHAPES[shape], RNG.random(ROWS) < share
    twice_ranks = 2 * scipy.stats.rankdata(scores)[positive].sum()
    count = int(positive.sum())
    expected = (int(twice_ranks) - count * (count + 1)) / (2 * count * (ROWS - count))
    assert seuil.metrics.roc_auc(positive, scores, scale="rank") == pytest.approx(expected, abs=1e-14)
    monkeypatch.setattr("seuil.metrics.tallies.sweep._tie_slots", lambda _: 0)
    for threads in "13":
        monkeypatch.setenv("SEUIL_THREADS", threads)
        assert area_under_curve(positive, scores) == expected


def test_ties_that_overflow_their_table_are_sorted_instead(monkeypatch):
    monkeypatch.setattr("seuil.metrics.tallies.sweep._tie_slots", lambda _: 64)
    assert len(Sweep.of(Z > 0, Z.round(2)).thresholds) == len(np.unique(Z.round(2)))


@pytest.mark.parametrize("weighted", [False, True])
def test_the_kernel_of_the_auc_alone_resamples_as_the_general_one(weighted, monkeypatch):
    truth, scores, weights = Z[:3_000] + RNG.normal(size=3_000) > 0, Z[:3_000].round(2), RNG.random(3_000)
    monkeypatch.setattr("seuil.metrics.intervals.bootstrap._COMPILED_FROM", 0)
    options = {"weights": weights if weighted else None, "scale": "rank", "intervals": "bootstrap"}
    general = seuil.evaluate(truth, scores, metrics=["roc_auc"], **options)["roc_auc"]
    monkeypatch.setattr("seuil.metrics.intervals.bootstrap._AREA_ALONE_FROM", 0)
    alone = seuil.evaluate(truth, scores, metrics=["roc_auc"], **options)["roc_auc"]
    assert (alone.low, alone.high) == pytest.approx((general.low, general.high), abs=1e-12)
