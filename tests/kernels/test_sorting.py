import numpy as np
import pytest

from seuil.metrics.tallies.sweep import Sweep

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
