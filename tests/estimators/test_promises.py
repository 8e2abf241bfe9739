import numpy as np
import pytest
from samples import fewest_hits
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import seuil
from seuil.estimators import DecisionClassifier


class Memoriser(KNeighborsClassifier):
    """Weighted by distance, it is sure and right on each row that it learnt. It lists those rows."""

    def fit(self, X, y):
        self.learnt_ = X
        return super().fit(X, y)


def clouds(rows, seed):
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < 0.5
    return rng.normal(size=(rows, 2)) + np.outer(truth, [2, 0]), truth


def promising(require, **options):
    return DecisionClassifier(Memoriser(25, weights="distance"), require=require, calibration="logistic", **options)


@pytest.mark.parametrize(
    ("metric", "level", "most"), [("recall", 0.9, 0.96), ("specificity", 0.9, 0.96), ("precision", 0.7, 0.8)]
)
def test_an_estimator_that_overfits_keeps_its_promise_on_fresh_rows(metric, level, most):
    (fresh, truth), seeds = clouds(3_000, 1_000), 40
    rates = []
    for seed in range(seeds):
        model = promising(f"{metric}>={level}", confidence=0.9, cv=2, random_state=seed).fit(*clouds(1_000, seed))
        rates.append(getattr(seuil.metrics, metric)(truth, model.predict(fresh)))
    assert (np.array(rates) < level).sum() <= binom.ppf(0.99, seeds, 0.1)
    assert np.median(rates) < most, "the rule should give up little more than the promise needs"


@pytest.mark.parametrize("seed", range(3))
def test_the_threshold_is_the_exact_order_statistic_of_the_quarter_that_was_not_learnt(seed):
    features, truth = clouds(800, seed)
    model = promising("recall>=0.7").fit(features, truth)
    kept = ~np.isin(features[:, 0], model.estimator_.learnt_[:, 0])
    assert kept.sum() == 200
    flagged = model.predict(features[kept & truth])
    assert flagged.sum() == fewest_hits(len(flagged), 0.7)


def test_a_refusal_counts_all_the_rows_that_were_given():
    with pytest.raises(seuil.SeuilError, match=r"^400 rows cannot support"):
        promising("recall>=0.999").fit(*clouds(400, 0))


@pytest.mark.parametrize(
    ("option", "given"),
    [("weights", {"sample_weight": 1 + np.arange(400) % 2}), ("groups", {"groups": np.arange(400) // 2})],
)
def test_a_promise_is_refused_on_unequal_or_dependent_rows(option, given):
    with pytest.raises(seuil.SeuilError, match=f"cannot go with {option}"):
        DecisionClassifier(LogisticRegression(), require="recall>=0.7").fit(*clouds(400, 0), **given)


def test_equal_weights_leave_a_promise_as_it_is():
    features, truth = clouds(400, 0)
    plain, weighted = (
        DecisionClassifier(LogisticRegression(), require="recall>=0.7").fit(features, truth, weights)
        for weights in (None, np.ones(400))
    )
    np.testing.assert_array_equal(weighted.predict(features), plain.predict(features))
