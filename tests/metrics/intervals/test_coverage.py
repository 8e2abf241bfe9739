"""95% intervals hold the true value about 95 times in 100, on simulated rows whose true figures are known."""

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import norm

import seuil

pytestmark = pytest.mark.slow

# Scores are normal with unit variance in each class, GAP apart. The threshold lies halfway between the classes.
GAP, SHARE = 1.2, 0.35
FP_COST, FN_COST = 1, 3
FIGURES = ("accuracy", "precision", "recall", "f1", "mcc", "roc_auc", "average_precision", "log_loss", "brier", "cost")
FIGURES += ("flagged", "lift", "ks", "gini")
GROUPED_FIGURES = ("accuracy", "f1", "roc_auc", "log_loss", "cost", "lift", "ks")
WIDEST = {"ks": 1.3}  # its interval must also allow for a bias of unknown size


def probability(x):
    return expit(GAP * (x - GAP / 2) + logit(SHARE))


def true_value(name):
    x = np.linspace(-9, 9 + GAP, 40_001)
    pos, neg, p = SHARE * norm.pdf(x - GAP), (1 - SHARE) * norm.pdf(x), probability(x)
    pos_above, neg_above = SHARE * norm.sf(x - GAP), (1 - SHARE) * norm.sf(x)
    tp, fp = SHARE * norm.cdf(GAP / 2), (1 - SHARE) * norm.sf(GAP / 2)
    fn, tn = SHARE - tp, 1 - SHARE - fp
    return {
        "accuracy": tp + tn,
        "precision": tp / (tp + fp),
        "recall": tp / SHARE,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tn + fn) * SHARE * (1 - SHARE)),
        "roc_auc": norm.cdf(GAP / 2**0.5),
        "average_precision": np.trapezoid(pos * pos_above / (pos_above + neg_above), x) / SHARE,
        "log_loss": -np.trapezoid(pos * np.log(p) + neg * np.log1p(-p), x),
        "brier": np.trapezoid(pos * (1 - p) ** 2 + neg * p**2, x),
        "flagged": tp + fp,
        "lift": tp / (tp + fp) / SHARE,
        "ks": 2 * norm.cdf(GAP / 2) - 1,
        "gini": 2 * norm.cdf(GAP / 2**0.5) - 1,
        "cost": FP_COST * fp + FN_COST * fn,
    }[name]


def evaluated(truth, noise, figures, **options):
    costs = seuil.Costs(fp=FP_COST, fn=FN_COST)
    scores = probability(GAP * truth + noise)
    result = seuil.evaluate(truth, scores, threshold=SHARE, costs=costs, metrics=figures, **options)
    return {name: result[name] for name in figures}


def assert_covers(estimates, true, widest=1.2):
    """The width is checked too: it shows an interval that is too wide long before coverage does."""
    values, lows, highs = np.array([(found.value, found.low, found.high) for found in estimates]).T
    assert 0.92 <= np.mean((lows <= true) & (true <= highs)) <= 0.99
    assert 0.9 <= np.mean(highs - lows) / (2 * norm.ppf(0.975) * values.std()) <= widest


@pytest.fixture(scope="module")
def independent_samples():
    rng = np.random.default_rng(0)
    return [evaluated(rng.random(600) < SHARE, rng.normal(size=600), FIGURES) for _ in range(700)]


@pytest.fixture(scope="module")
def grouped_samples():
    """The four rows of a group share their class and most of their noise, which leaves the true figures as they are."""
    rng, groups = np.random.default_rng(0), np.arange(480) // 4
    samples = []
    for seed in range(400):
        truth = (rng.random(120) < SHARE)[groups]
        noise = 0.9**0.5 * rng.normal(size=120)[groups] + 0.1**0.5 * rng.normal(size=480)
        samples.append(evaluated(truth, noise, GROUPED_FIGURES, groups=groups, resamples=200, seed=seed))
    return samples


@pytest.mark.parametrize("name", FIGURES)
def test_an_interval_covers_the_true_value(independent_samples, name):
    assert_covers([sample[name] for sample in independent_samples], true_value(name), WIDEST.get(name, 1.2))


@pytest.mark.parametrize("name", GROUPED_FIGURES)
def test_an_interval_covers_the_true_value_when_rows_come_in_groups(grouped_samples, name):
    assert_covers([sample[name] for sample in grouped_samples], true_value(name), WIDEST.get(name, 1.2))


def test_the_interval_of_a_macro_average_covers_the_true_value():
    joint = np.array([[0.40, 0.06, 0.04], [0.06, 0.21, 0.03], [0.05, 0.04, 0.11]])  # true classes in rows
    true = np.mean(2 * joint.diagonal() / (joint.sum(axis=0) + joint.sum(axis=1)))
    rng, estimates = np.random.default_rng(0), []
    for seed in range(500):
        truth, decided = np.divmod(rng.choice(9, 400, p=joint.ravel()), 3)
        estimates.append(seuil.evaluate(truth, predicted=decided, metrics="f1_macro", seed=seed)["f1_macro"])
    assert_covers(estimates, true)
