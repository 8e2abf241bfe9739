import numpy as np
import pytest
from samples import binary_scores, multiclass_scores, multilabel_scores

import seuil
from seuil.links import logit, sigmoid, softmax
from seuil.metrics import log_loss

SAMPLES = {"binary": binary_scores, "multiclass": multiclass_scores, "multilabel": multilabel_scores}


def brash(scores, task):
    return softmax(3 * np.log(scores)) if task == "multiclass" else sigmoid(3 * logit(scores))


@pytest.mark.parametrize("method", ["auto", "temperature", "logistic", "spline", "isotonic", "vector", "matrix"])
@pytest.mark.parametrize("task", SAMPLES)
def test_an_overconfident_model_is_mended(task, method):
    (truth, scores), (new_truth, ideal) = SAMPLES[task](3000), SAMPLES[task](10_000, seed=1)
    mended = seuil.fit_calibrator(truth, brash(scores, task), method=method).apply(brash(ideal, task))
    assert log_loss(new_truth, mended) < 1.04 * log_loss(new_truth, ideal)


@pytest.mark.parametrize("method", ["logistic", "spline", "isotonic"])
def test_output_rises_and_stays_off_0_and_1(method):
    calibrator = seuil.fit_calibrator([0] * 30 + [1] * 30, np.linspace(0, 1, 60), method=method)
    chances = calibrator.apply(np.linspace(0, 1, 1001))
    assert 0 < chances[0] < chances[-1] < 1
    assert (np.diff(chances) >= 0).all()


@pytest.mark.parametrize("method", ["logistic", "spline", "isotonic", "auto"])
def test_the_scores_units_do_not_matter(method):
    truth, scores = [0, 0, 1, 0, 1, 0, 1, 1], np.array([-3, -2, -1, 0, 1, 2, 3, 5]) * 1e-9
    tiny, huge = (seuil.fit_calibrator(truth, s, scale="rank", method=method).apply(s) for s in (scores, scores * 1e18))
    np.testing.assert_allclose(tiny, huge, atol=1e-6)


def test_auto_leaves_a_calibrated_model_alone():
    assert seuil.fit_calibrator(*binary_scores(2000)).method == "none"


def test_backwards_scores_get_a_warning():
    truth, scores = binary_scores(300)
    with pytest.warns(seuil.SeuilWarning, match="wrong way"):
        seuil.fit_calibrator(truth, 1 - scores)


def test_prevalence_undoes_rebalancing():
    calibrator = seuil.fit_calibrator(*binary_scores(5000, share=0.5), prevalence=0.05)
    truth, scores = binary_scores(100_000, seed=1, share=0.05)
    assert calibrator.apply(sigmoid(logit(scores) - logit(0.05))).mean() == pytest.approx(truth.mean(), abs=0.003)
