"""Extreme weights and costs give the figures of ordinary ones, or a clear error."""

import json

import numpy as np
import pytest
from samples import binary_scores, codes

import seuil

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore::seuil.SeuilWarning"),
]
TRUTH, SCORES = binary_scores(200)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 200)
COSTS = "fp=1,fn=5"


def table(weights):
    return {"y": TRUTH, "p": SCORES, "w": weights}


WORKFLOWS = {
    "evaluate": lambda w: seuil.evaluate(TRUTH, SCORES, weights=w),
    "function": lambda w: seuil.metrics.mcc(TRUTH, SCORES >= 0.5, weights=w),
    "compare": lambda w: seuil.compare(TRUTH, {"a": SCORES, "b": SCORES**2}, weights=w),
    "accumulator": lambda w: seuil.Accumulator().update(TRUTH, SCORES, weights=w).result(),
    "choose_rule": lambda w: seuil.choose_rule(TRUTH, SCORES, weights=w, maximize="mcc"),
    "tune": lambda w: seuil.tune(table(w), "y", score="p", weights="w", costs=COSTS),
    "train": lambda w: seuil.train(table(w), "y", weights="w", algorithm="linear"),
}
REFUSED = {
    "sum overflows": (WEIGHTS * 8e307, "weights_overflow"),
    "one vanishes": (np.r_[1e300, 1e-300, WEIGHTS[2:]], "weights_far_apart"),
    "one giant": (np.r_[1e300, WEIGHTS[1:]], "class_weighs_nothing"),
    "a light class": (np.where(TRUTH, 1e-300, 1) * WEIGHTS, "class_weighs_nothing"),
}


def numbers(result):
    """Each figure with the ends of its interval, if that is in closed form."""
    json.dumps(result.to_dict(), allow_nan=False)
    return [
        (own.value, own.low, own.high) for own in map(result.metrics.get, ("cost", "recall", "mcc", "roc_auc", "ks"))
    ]


@pytest.mark.parametrize("workflow", WORKFLOWS)
@pytest.mark.parametrize("case", REFUSED)
def test_weights_beyond_reach_are_refused(workflow, case):
    weights, code = REFUSED[case]
    with pytest.raises(seuil.SeuilError) as refusal:
        WORKFLOWS[workflow](weights)
    assert refusal.value.message.code == code


@pytest.mark.parametrize("workflow", ["evaluate", "function", "accumulator"])
def test_decisions_that_weigh_nothing_are_refused(workflow):
    with pytest.raises(seuil.SeuilError, match="too far apart"):
        WORKFLOWS[workflow](np.where(SCORES >= 0.5, 1e-300, 1) * WEIGHTS)


@pytest.mark.parametrize("unit", [1e300, 1e-300])
def test_the_unit_of_the_weights_changes_nothing(unit):
    found, expected = (seuil.evaluate(TRUTH, SCORES, weights=WEIGHTS * own, costs=COSTS) for own in (unit, 1))
    np.testing.assert_allclose(numbers(found), numbers(expected), rtol=1e-9)


def test_negligible_rows_count_as_absent_ones():
    missed = (TRUTH == 1) & (SCORES < 0.5)
    found, expected = (
        seuil.evaluate(TRUTH, SCORES, weights=np.where(missed, own, 1) * WEIGHTS, costs=COSTS) for own in (1e-300, 0)
    )
    np.testing.assert_allclose(np.array(numbers(found))[:, 0], np.array(numbers(expected))[:, 0], rtol=1e-9)


def test_a_slice_of_light_rows_has_its_own_figures():
    light = np.arange(200) >= 100
    found = seuil.evaluate(TRUTH, SCORES, weights=np.where(light, 1e-300, 1) * WEIGHTS, by=light, costs=COSTS)
    expected = seuil.evaluate(TRUTH[light], SCORES[light], weights=WEIGHTS[light], costs=COSTS)
    np.testing.assert_allclose(numbers(found.slices["True"]), numbers(expected), rtol=1e-9)


def test_an_integer_too_large_for_a_double_is_refused():
    with pytest.raises(seuil.SeuilError, match="cannot be a weight"):
        seuil.evaluate([0, 1], [0.2, 0.8], weights=[1, 10**400])
    with pytest.raises(seuil.SeuilError):
        seuil.Costs(fp=1, fn=10**400)


@pytest.mark.parametrize("unit", [1e90, 1e-20])
def test_the_unit_of_the_costs_changes_no_verdict(unit):
    models = {"a": SCORES, "b": 1 - SCORES}
    found, expected = (seuil.compare(TRUTH, models, costs=seuil.Costs(fp=own, fn=own)) for own in (unit, 1))
    assert found["cost"].p_value == pytest.approx(expected["cost"].p_value)
    assert found["cost"].value == pytest.approx(unit * expected["cost"].value, rel=1e-9, abs=0)
    assert codes(found.models["a"]) == codes(expected.models["a"])


def test_a_loss_whose_square_overflows_keeps_a_wide_interval():
    found = seuil.evaluate([0, 1, 1, 0], [1e300, 2, -1, -3], scale="logit", metrics="log_loss")["log_loss"]
    assert found.low < found.value / 5
