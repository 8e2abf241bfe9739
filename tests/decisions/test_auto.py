"""`rule="auto"` leans on the probabilities where rows are few, and follows the rows where they give evidence."""

import numpy as np
import polars as pl
import pytest
from samples import codes, loans
from scipy.special import expit, logit

import seuil

LOANS = {"target": "status", "positive": "bad", "algorithm": "linear", "calibration": "none"}
GRID = 1.5 * np.random.default_rng(99).normal(size=20_000) - 2


def calibrated(rows, seed, shape=()):
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.normal(size=(rows, *shape)) - 2
    return rng.logistic(size=logits.shape) < logits, logits


def auto(truth, scores, **options):
    return seuil.choose_rule(truth, scores, **({"rule": "auto", "scale": "logit"} | options))


def true_cost(rule, logits=GRID, review_cost=0.0):
    """Of fp=1,fn=10, if the logits are right."""
    flagged, chances = rule.decide(logits).guess.astype(bool), expit(logits)
    costs = np.where(flagged, 1 - chances, 10 * chances)
    return np.where(rule.review(logits), review_cost, costs).mean() if review_cost else costs.mean()


@pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")
@pytest.mark.parametrize(("shape", "review"), [((), {}), ((), {"review_cost": 0.4}), ((3,), {})])
def test_on_few_calibrated_rows_it_costs_about_what_theory_does(shape, review):
    future = np.tile(GRID[:, None], shape) if shape else GRID
    samples = [calibrated(120, seed, shape) for seed in range(25)]
    cost = {
        rule: np.mean(
            [true_cost(auto(*rows, costs="fp=1,fn=10", rule=rule, **review), future, **review) for rows in samples]
        )
        for rule in ("auto", "sweep", "bayes")
    }
    assert cost["auto"] < 1.02 * cost["bayes"]
    assert cost["auto"] < 0.995 * cost["sweep"]


def test_on_some_rows_and_probabilities_that_are_somewhat_off_it_beats_both_others():
    def cost(rule, seed):
        truth, logits = calibrated(400, seed)
        flagged = auto(truth, logits + 0.8, costs="fp=1,fn=10", rule=rule).apply(GRID + 0.8)
        return np.where(flagged, expit(-GRID), 10 * expit(GRID)).mean()

    found, *others = (np.mean([cost(rule, seed) for seed in range(20)]) for rule in ("auto", "sweep", "bayes"))
    assert found < 0.985 * min(others)


@pytest.mark.parametrize("rows", [4_000, 60_000])
def test_many_rows_overrule_probabilities_that_are_wrong(rows):
    truth, logits = calibrated(rows, 0)
    rule = auto(truth, logits + 3, costs="fp=1,fn=10")
    assert logit(rule.threshold) - 3 == pytest.approx(-np.log(10), abs=0.3)
    assert rule.to_dict()["leans_on"] == "rows"
    assert auto(truth, logits, costs="fp=1,fn=10").to_dict()["leans_on"] == "probabilities"


def test_it_finds_a_pocket_of_positives_that_no_rising_calibrator_can_show():
    rng = np.random.default_rng(0)
    scores = rng.random(6_000)
    truth = rng.random(6_000) < np.where((scores > 0.8) | (abs(scores - 0.3) < 0.05), 0.9, 0.01)
    model = seuil.tune({"y": truth, "p": scores}, "y", score="p", costs="fp=1,fn=10", calibration="logistic")
    assert model.predict({"p": [0.2, 0.27]})["decision"].to_list() == [False, True]


def test_a_sharp_step_among_many_rows_is_found_exactly():
    scores = np.linspace(0.01, 0.99, 40_000)
    rule = auto(scores > 0.7, scores, scale="probability", costs="fp=1,fn=50")
    assert (rule.apply(scores) == (scores > 0.7)).all()


def test_in_a_gap_between_the_classes_the_costs_place_the_threshold():
    rule = auto([0] * 10 + [1] * 10, [0.002] * 10 + [0.998] * 10, scale="probability", costs="fp=1,fn=9")
    assert rule.threshold == pytest.approx(0.1, abs=0.02)


@pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")
@pytest.mark.parametrize(("zeros", "flagged"), [(10, True), (1_000, False)])
def test_a_score_rounded_to_zero_is_only_as_safe_as_its_rows_show(zeros, flagged):
    rows = {"y": [0] * zeros + [0, 1] * 10, "p": [0.0] * zeros + [0.5] * 20}
    model = seuil.tune(rows, "y", score="p", costs="fp=1,fn=100", calibration="none")
    assert model.predict_one({"p": 0.0})["decision"] == flagged


@pytest.mark.parametrize("metric", ["f1", "mcc", "balanced_accuracy"])
def test_the_threshold_for_a_metric_varies_less_than_a_sweeps(metric):
    spread = {
        rule: np.std([auto(*calibrated(150, seed), maximize=metric, rule=rule).cuts[0] for seed in range(20)])
        for rule in ("auto", "sweep")
    }
    assert spread["auto"] < 0.6 * spread["sweep"]


def test_among_several_classes_it_does_better_than_a_sweep_on_few_rows():
    def draw(rows, seed):
        rng = np.random.default_rng(seed)
        logits = 1.5 * rng.normal(size=(rows, 3)) - np.arange(3) / 2
        return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), logits

    truth, logits = draw(20_000, 99)
    accuracy = {
        rule: np.mean([auto(*draw(200, s), maximize="accuracy", rule=rule).apply(logits) == truth for s in range(8)])
        for rule in ("auto", "sweep")
    }
    assert accuracy["auto"] > accuracy["sweep"] + 0.003


def test_the_unit_of_the_weights_and_the_order_of_the_rows_change_nothing():
    truth, logits = calibrated(300, 0)
    weights = 1.0 + np.arange(300) % 4
    one = auto(truth, logits, costs="fp=1,fn=5", weights=weights)
    other = auto(truth[::-1], logits[::-1], costs="fp=1000,fn=5000", weights=1e6 * weights[::-1])
    assert one.threshold == pytest.approx(other.threshold, rel=1e-5)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::seuil.SeuilWarning")
def test_classes_of_vastly_unequal_weight_still_get_a_threshold():
    truth, logits = calibrated(100, 0)
    assert auto(truth, logits, costs="fp=1,fn=5", weights=np.where(truth, 1e-20, 1.0)).threshold > 0.5


def test_ranks_are_smoothed_by_their_order_alone():
    truth, logits = calibrated(500, 0)
    one, other = (auto(truth, scores, scale="rank", costs="fp=1,fn=5") for scores in (logits, np.exp(logits)))
    assert (one.apply(logits) == other.apply(np.exp(logits))).all()
    assert one.threshold == pytest.approx(-np.log(5), abs=0.6)


def test_with_costs_by_row_there_is_one_threshold_and_predict_needs_no_more_columns():
    truth, logits = calibrated(3_000, 0)
    rows = {"y": truth, "z": logits, "amount": np.random.default_rng(1).uniform(0, 20, 3_000)}
    model = seuil.tune(rows, "y", score="z", scale="logit", costs="fp=1,fn=amount")
    assert model.columns == ["z"]
    assert model.rule.threshold == pytest.approx(1 / 11, abs=0.03)


def test_a_rule_that_no_row_reaches_is_warned_of():
    rows = pl.DataFrame({"y": np.arange(200) % 20 == 0, "p": np.linspace(0.03, 0.07, 200)})
    assert "flags_no_row" in codes(seuil.tune(rows, "y", score="p", costs="fp=5,fn=1").validation)


def test_it_is_the_default_of_train_alone_and_says_what_it_did(tmp_path):
    model = seuil.train(loans(), costs="fp=1,fn=5", **LOANS)
    assert model.rule.to_dict()["method"] == "auto"
    model.validation.to_html(tmp_path / "page.html")
    assert "leans on the calibrated probabilities" in (tmp_path / "page.html").read_text("utf-8")
    assert seuil.choose_rule(*calibrated(200, 0), scale="logit", costs="fp=1,fn=5").to_dict()["method"] == "sweep"


@pytest.mark.parametrize("change", [{}, {"maximize": "f1"}, {"require": "recall>=0.5"}])
def test_a_model_made_like_one_that_swept_sweeps(change):
    old = seuil.train(loans(), costs="fp=1,fn=5", rule="sweep", **LOANS)
    assert seuil.train(loans(), like=old, **change).rule.to_dict()["method"] == "sweep"
    del old.options["rule"]  # as in a model made when that was the default
    assert seuil.train(loans(), like=old, **change).rule.to_dict()["method"] == "sweep"
    assert seuil.train(loans(), like=old, without="rule", **change).rule.to_dict()["method"] == "auto"
