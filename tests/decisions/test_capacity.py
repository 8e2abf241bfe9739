"""A rule with a capacity flags at most that share of the rows."""

import numpy as np
import pytest
from samples import binary_scores, codes, loans, multiclass_scores

import seuil

TRUTH, SCORES = binary_scores(2_000)


def share(**options):
    return seuil.choose_rule(TRUTH, SCORES, **options).apply(SCORES).astype(bool).mean()


@pytest.mark.parametrize("capacity", [0.05, "5%", "5 %", "0,05"])
def test_alone_it_is_filled(capacity):
    assert share(capacity=capacity) == 0.05


@pytest.mark.parametrize("rule", ["auto", "sweep", "bayes"])
def test_with_costs_it_binds_only_when_they_would_flag_more(rule):
    assert share(capacity=0.05, costs="fp=1,fn=5", rule=rule) == 0.05
    assert share(capacity=0.9, costs="fp=5,fn=1", rule=rule) == share(costs="fp=5,fn=1", rule=rule) < 0.5


def test_future_rows_are_flagged_at_that_share_on_average():
    future = binary_scores(50_000, 99)[1]
    shares = [seuil.choose_rule(*binary_scores(200, seed), capacity=0.1).apply(future).mean() for seed in range(100)]
    assert np.mean(shares) == pytest.approx(0.1, abs=0.005)


def test_a_tie_is_never_split_or_let_through():
    rule = seuil.choose_rule([1, 1, 0, 1] + [0] * 6, [0.9, 0.8, 0.8, 0.8] + [0.1] * 6, capacity=0.3)
    assert rule.apply([0.9, 0.8]).tolist() == [1, 0]
    with pytest.warns(seuil.SeuilWarning, match="already more than"):
        rule = seuil.choose_rule([1, 0] * 5, [0.9] * 5 + [0.1] * 5, capacity=0.3)
    assert not rule.apply([0.9]).any()


@pytest.mark.parametrize("heavy_on_top", [True, False])
def test_it_holds_by_weight_and_by_count(heavy_on_top):
    weights = np.where((np.median(SCORES) < SCORES) == heavy_on_top, 5.0, 1.0)
    flagged = seuil.choose_rule(TRUTH, SCORES, capacity=0.1, weights=weights).apply(SCORES)
    assert 0.099 < max(flagged.mean(), np.average(flagged, weights=weights)) <= 0.1


def test_it_is_a_share_of_the_rows_in_use_when_the_sample_was_rebalanced():
    flagged = seuil.choose_rule(TRUTH, SCORES, capacity=0.05, prevalence=0.01).apply(SCORES)
    assert 0.049 < 0.01 * flagged[TRUTH == 1].mean() + 0.99 * flagged[TRUTH == 0].mean() <= 0.05


def test_a_review_band_reaches_up_to_it():
    rule = seuil.choose_rule(TRUTH, SCORES, capacity=0.02, costs="fp=1,fn=5", review_cost=0.5)
    assert np.mean([decision is not None and bool(decision) for decision in rule.apply(SCORES)]) == 0.02
    assert rule.review(SCORES).any()


def test_a_promise_is_kept_within_it_or_refused():
    assert share(capacity=0.1, require="fpr<=0.2") <= 0.1 < share(require="fpr<=0.2")
    with pytest.raises(seuil.SeuilError, match=r"keeps recall>=0\.9 flags more than the 10\.0%"):
        share(capacity=0.1, require="recall>=0.9")


def test_a_trained_model_saves_it_and_hands_it_on(tmp_path):
    options = {"positive": "bad", "algorithm": "linear", "costs": "fp=1,fn=9", "capacity": "10%"}
    seuil.train(loans(1_500), "status", **options).save(tmp_path / "model.seuil")
    model = seuil.load(tmp_path / "model.seuil")
    flagged = np.array(model.validation.to_dict()["confusion"])[:, model.classes.index("bad")].sum()
    assert 0.098 < flagged / model.validation.rows <= 0.1
    assert (model.predict(loans(5_000, 1))["decision"] == "bad").mean() == pytest.approx(0.1, abs=0.02)
    assert "flags_none" not in codes(model.validation)
    assert seuil.train(loans(1_600), like=model).rule.to_dict()["capacity"] == 0.1


@pytest.mark.parametrize(
    ("rows", "options", "said"),
    [
        ((TRUTH, SCORES), {"capacity": 5}, "above 0 and under 1"),
        (multiclass_scores(300, 3), {"capacity": 0.1}, "two classes"),
        ((TRUTH, SCORES), {"capacity": 0.1, "rule": "bayes", "costs": {"fp": 1, "fn": SCORES}}, "one threshold"),
    ],
)
def test_what_it_cannot_mean_is_refused(rows, options, said):
    with pytest.raises(seuil.SeuilError, match=said):
        seuil.choose_rule(*rows, **options)


@pytest.mark.parametrize("costs", [None, "fp=1,fn=20"])
def test_the_rule_is_not_held_against_flagging_every_row(costs):
    result = seuil.tune({"y": TRUTH, "p": SCORES}, "y", score="p", capacity=0.05, costs=costs).validation
    baselines = result.to_dict()["baselines"]
    assert not baselines["constant"]["action"]
    assert "default" not in baselines
    assert not {"loses_to_constant", "no_better_than_constant"} & set(codes(result))


def test_it_holds_for_the_final_model_though_that_is_bolder_than_those_of_the_folds():
    for seed in range(6):
        rows = loans(250, seed)
        options = {"positive": "bad", "algorithm": "linear", "calibration": "none", "test_size": 0}
        model = seuil.train(rows, "status", capacity=0.2, **options)
        assert 0.14 <= (model.predict(rows)["decision"] == "bad").mean() <= 0.2
