import json
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import binary_scores, multiclass_scores, multilabel_scores

import seuil
from seuil.messages import say

pytestmark = pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")
TABLE = {"0": {"0": 0, "1": 1, "2": 1}, "1": {"0": 9, "1": 0, "2": 2}, "2": {"0": 1, "1": 4, "2": 0}}


def tied_rows(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(4, 30)
    truth = np.append([False, True], rng.random(rows - 2) < 0.4)
    return rng, truth, rng.integers(0, 7, rows) / 6, rng.uniform(0.1, 3, rows) if seed % 2 else np.ones(rows)


@given(st.integers(0, 10**6), st.booleans())
def test_the_cheapest_threshold_is_that_of_brute_force(seed, by_row):
    rng, truth, scores, weights = tied_rows(seed)
    fp, fn = rng.uniform(0.5, 5), rng.uniform(0.5, 5, len(truth) if by_row else None)
    rule = seuil.choose_rule(truth, scores, costs=seuil.Costs(fp=fp, fn=fn, tp=0.2), weights=weights)

    def cost(flagged):
        return weights @ np.where(truth, np.where(flagged, 0.2, fn), flagged * fp)

    assert cost(rule.apply(scores)) == pytest.approx(min(cost(scores >= t) for t in [*scores, 2]))
    assert np.array_equal(rule.apply(scores), scores >= rule.threshold)


@given(st.integers(0, 10**6), st.sampled_from(["f1", "mcc", "accuracy", "balanced_accuracy", "kappa", "fbeta"]))
def test_the_best_threshold_is_that_of_brute_force(seed, name):
    _, truth, scores, weights = tied_rows(seed)

    def value(flagged):
        return np.nan_to_num(getattr(seuil.metrics, name)(truth, flagged, weights=weights), nan=-9)

    rule = seuil.choose_rule(truth, scores, maximize=name, weights=weights)
    assert value(rule.apply(scores)) == pytest.approx(max(value(scores >= t) for t in [*scores, 2]))


@given(st.integers(0, 10**6))
def test_the_review_band_is_that_of_brute_force(seed):
    _, truth, scores, weights = tied_rows(seed)
    rule = seuil.choose_rule(truth, scores, costs="fp=2,fn=3", review_cost=0.7, weights=weights)

    def cost(flagged, review):
        return weights @ np.where(review, 0.7, np.where(truth, 3 * ~flagged, 2 * flagged))

    bands = [(low, high) for low, high in product([*set(scores), 2], repeat=2) if low <= high]
    best = min(cost(scores >= high, (scores >= low) & (scores < high)) for low, high in bands)
    assert cost(scores >= rule.threshold, rule.review(scores)) == pytest.approx(best)


def test_a_tie_is_never_cut():
    scores = [0.9, 0.45, 0.45, 0.45, 0.3, 0.1]
    assert seuil.choose_rule([1, 1, 0, 0, 0, 0], scores, costs="fp=1,fn=3").apply(scores).tolist() == [1] * 4 + [0] * 2


def test_flagging_nothing_is_valid_json():
    scores = [1.0, 0.8, 0.7, 0.4, 0.2]
    rule = seuil.choose_rule([0, 1, 0, 1, 0], scores, costs={"fp": 10, "fn": 1})
    assert rule.apply(scores).tolist() == [0] * 5
    assert json.loads(json.dumps(rule.to_dict(), allow_nan=False))["flags"] == "none"


def test_theory_stands_beside_the_sweep():
    truth, scores = binary_scores(5000)
    described = seuil.choose_rule(truth, scores, costs="fp=1,fn=4").to_dict()
    assert described["threshold_range"][0] < described["bayes_threshold"] < described["threshold_range"][1]
    assert seuil.choose_rule(truth, scores, gains="fp=-1,fn=-4", rule="bayes").threshold == pytest.approx(0.2)


def test_each_row_takes_its_cheapest_action():
    truth, scores = multiclass_scores(500, 3)
    table = {name: row | {"review": 0.6} for name, row in TABLE.items()}
    cheapest = (scores @ np.array([list(row.values()) for row in table.values()])).argmin(axis=1)
    assert seuil.choose_rule(truth, scores, costs=table).apply(scores).tolist() == [
        [0, 1, 2, None][k] for k in cheapest
    ]


@pytest.mark.parametrize(
    ("costs", "actions"),
    [
        ("fp=1,fn=5", (False, True)),
        (
            {False: {"pass": 0, "check": 1, "stop": 3}, True: {"pass": 9, "check": 2, "stop": 0}},
            ("pass", "check", "stop"),
        ),
    ],
)
def test_each_kind_of_rule_has_the_same_interface(costs, actions):
    truth, scores = binary_scores(300)
    rule = seuil.choose_rule(truth, scores, costs=costs)
    assert isinstance(rule, seuil.Rule)
    assert (rule.actions, rule.by_row) == (actions, False)
    assert [actions[code] for code in rule.decision_codes(rule.decide(scores))] == rule.apply(scores).tolist()
    first, second = say("review_is_free"), say("try_tuning")
    assert rule.with_warnings(first).with_warnings(second).warnings == (first, second)
    assert rule.warnings == ()


def test_thresholds_by_label_beat_one_half_on_new_rows():
    (truth, scores), (new_truth, new_scores) = multilabel_scores(600, 8), multilabel_scores(20_000, 8, seed=1)
    for average in ("macro", "micro"):
        rule = seuil.choose_rule(truth, scores, maximize=f"f1_{average}")
        tuned, plain = (
            seuil.metrics.f1(new_truth, d, average=average) for d in (rule.apply(new_scores), new_scores >= 0.5)
        )
        assert tuned > plain + 0.01


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"costs": TABLE | {"7": TABLE["0"]}}, 'row for "7"'),
        ({"costs": {name: TABLE[name] for name in "01"}}, 'no row for "2"'),
        ({"costs": TABLE | {"1": {"0": "dear", "1": 0, "2": 2}}}, 'row "1" and column "0" holds "dear"'),
        ({"costs": pl.DataFrame({"class": list("012"), "0": list("01x"), "1": list("101")})}, 'column "0", row 3.*"x"'),
        ({"costs": TABLE, "maximize": "mcc"}, "costs and maximize"),
        ({"costs": "fp=1,fn=5"}, "table"),
        ({"require": "recall>=0.9"}, "accuracy_decided"),
    ],
)
def test_a_bad_objective_is_named(options, words):
    with pytest.raises(seuil.SeuilError, match=words):
        seuil.choose_rule(*multiclass_scores(50, 3), **options)


def test_probabilities_given_to_a_classifiers_rule_are_warned_of():
    truth, scores = binary_scores(300)
    model = seuil.tune({"y": truth, "p": scores}, "y", score="p", costs="fp=1,fn=3")
    with pytest.warns(seuil.SeuilWarning, match="takes logits"):
        model.rule.apply(scores)
