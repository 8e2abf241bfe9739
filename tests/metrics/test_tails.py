import numpy as np
import pytest
from scipy.special import betainc, chdtrc

from seuil.metrics.intervals.tails import beta_below, chi_squared_above


def test_small_tails_are_scipys():
    rng = np.random.default_rng(0)
    a, b = np.exp(rng.uniform(-2, 6.9, 2_000)), np.exp(rng.uniform(0, 13, 2_000))
    x = np.append((a / (a + b) * np.exp(rng.normal(0, 0.4, 2_000)))[2:].clip(0, 1), [0, 1])
    np.testing.assert_allclose(beta_below(a, b, x), betainc(a, b, x), rtol=1e-7, atol=1e-250)
    for freedom in (1, 2, 7, 30):
        for statistic in (0, 0.1, 9, 400):
            assert chi_squared_above(freedom, statistic) == pytest.approx(chdtrc(freedom, statistic), rel=1e-11)
