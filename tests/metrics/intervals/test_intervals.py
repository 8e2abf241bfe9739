import numpy as np
import pytest
from samples import binary_scores, codes, multiclass_scores, multilabel_scores
from scipy.stats import binomtest

import seuil

CALIBRATION = {"ece", "miscalibration", "discrimination", "uncertainty"}


def width(estimate):
    return estimate.high - estimate.low


@pytest.mark.parametrize("sample", [binary_scores, multiclass_scores, multilabel_scores])
def test_every_figure_has_an_interval_or_a_calibrated_range(sample):
    result = seuil.evaluate(*sample(300))
    for name in result:
        found = result[name]
        assert found.method
        assert found.calibrated_range if name in CALIBRATION else found.low <= found.value <= found.high, name


@pytest.mark.parametrize("intervals", ["auto", "bootstrap"])
def test_a_perfect_small_sample_is_not_certain(intervals):
    result = seuil.evaluate([0] * 6 + [1] * 6, np.linspace(0.05, 0.95, 12), intervals=intervals)
    assert min(width(result[name]) for name in result if name not in CALIBRATION) > 0.01


def test_a_rate_gets_wilsons_interval():
    found = seuil.evaluate([1] * 20 + [0], predicted=[1] * 17 + [0] * 4)["recall"]
    assert (found.low, found.high) == pytest.approx(tuple(binomtest(17, 20).proportion_ci(method="wilson")))


def test_copies_in_a_group_add_no_certainty():
    truth, scores = binary_scores(200)
    copied = truth.repeat(10), scores.repeat(10)
    alone, grouped = seuil.evaluate(truth, scores), seuil.evaluate(*copied, groups=np.arange(200).repeat(10))
    for name in ("roc_auc", "f1", "log_loss"):
        assert width(grouped[name]) == pytest.approx(width(alone[name]), rel=0.25)
        assert width(seuil.evaluate(*copied)[name]) < 0.5 * width(grouped[name])


def test_scaling_the_weights_changes_no_interval():
    weights = np.random.default_rng(0).random(300)
    one, other = (seuil.evaluate(*binary_scores(300), weights=weights * unit) for unit in (1, 3e7))
    assert [width(one[n]) for n in one] == pytest.approx([width(other[n]) for n in other], abs=1e-6, nan_ok=True)


def test_thin_classes_get_a_warning():
    assert "few_rows" in codes(seuil.evaluate(*multiclass_scores(60)))
    assert "few_rows" not in codes(seuil.evaluate(*multiclass_scores(600)))


def test_an_overconfident_model_falls_outside_the_calibrated_range():
    truth, scores = binary_scores(3000)
    fair, brash = (seuil.evaluate(truth, k * seuil.links.logit(scores), scale="logit") for k in (1, 3))
    for name in ("ece", "miscalibration"):
        assert fair[name].value < fair[name].calibrated_range[1]
        assert brash[name].value > brash[name].calibrated_range[1]
