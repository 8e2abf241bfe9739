"""The share flagged, lift, KS and Gini."""

import numpy as np
import pytest
from samples import binary_scores, multiclass_scores, multilabel_scores
from scipy.stats import ks_2samp
from sklearn import metrics as sk

import seuil
from seuil.inputs.gather import gather
from seuil.metrics.figures import Settings, figures_of, find_aim
from seuil.metrics.intervals import bootstrap

NAMES = ("flagged", "lift", "ks", "gini")


def by_peers(truth, scores, decided, weights=None):
    fpr, tpr, _ = sk.roc_curve(truth, scores, sample_weight=weights)
    return {
        "flagged": np.average(decided, weights=weights),
        "lift": sk.precision_score(truth, decided, sample_weight=weights) / np.average(truth, weights=weights),
        "ks": np.abs(tpr - fpr).max(),
        "gini": 2 * sk.roc_auc_score(truth, scores, sample_weight=weights) - 1,
    }


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("rows", "decimals"), [(300, 1), (300, 15), (150_000, 15)])
def test_binary_values_agree_with_scikit_learn_and_scipy(rows, decimals, reverse, weighted):
    rng = np.random.default_rng(0)
    truth = rng.random(rows) < 0.15
    scores = seuil.links.sigmoid((rng.normal(truth) - 0.5) * (-1 if reverse else 1)).round(decimals)
    weights = rng.lognormal(size=rows) if weighted else None
    expected = by_peers(truth, scores, scores >= 0.5, weights)
    found = seuil.evaluate(truth, scores, weights=weights).to_dict()["metrics"]
    assert {name: found[name]["value"] for name in NAMES} == pytest.approx(expected, abs=1e-11)
    for name in NAMES:
        answers = scores if name in ("ks", "gini") else scores >= 0.5
        assert getattr(seuil.metrics, name)(truth, answers, weights=weights) == pytest.approx(expected[name], abs=1e-11)
    if not weighted:
        assert found["ks"]["value"] == pytest.approx(ks_2samp(scores[truth], scores[~truth], method="asymp").statistic)


@pytest.mark.parametrize("sample", [multiclass_scores, multilabel_scores])
def test_each_class_is_measured_against_the_rest_and_averaged(sample):
    truth, scores = sample(400)
    result = seuil.evaluate(truth, scores, intervals="none")
    one_hot = np.eye(scores.shape[1], dtype=bool)
    targets, decided = (one_hot[truth], one_hot[scores.argmax(axis=1)]) if truth.ndim == 1 else (truth, scores >= 0.5)
    expected = [by_peers(*columns) for columns in zip(targets.T, scores.T, decided.T, strict=True)]
    for name in NAMES:
        values = [own[name] for own in expected]
        assert [own[name].value for own in result.per_class.values()] == pytest.approx(values)
        if name != "flagged":
            assert result[f"{name}_macro"].value == pytest.approx(np.mean(values))
            assert result[f"{name}_weighted"].value == pytest.approx(np.average(values, weights=targets.sum(axis=0)))
    if truth.ndim == 2:
        assert result["flagged_micro"].value == pytest.approx(decided.mean())


def test_classes_that_compete_have_no_average_share_flagged():
    assert seuil.metrics.flagged(list("abcc"), list("aaac"), positive="a") == 0.75
    with pytest.raises(seuil.SeuilError, match="a value for each class"):
        seuil.evaluate(*multiclass_scores(60), metrics="flagged")


def test_the_compiled_bootstrap_agrees_with_the_formulas(monkeypatch):
    truth, scores = binary_scores(400)
    predictions = gather(truth, scores.round(2), weights=np.random.default_rng(0).random(400))
    figures = [figure for figure in figures_of("binary").values() if figure.reads_sweep]
    draws = bootstrap.Draws.of(predictions, 100, seed=0)
    plain = bootstrap.resample(predictions, figures, Settings(), draws)
    monkeypatch.setattr(bootstrap, "_COMPILED_FROM", 0)
    compiled = bootstrap.resample(predictions, figures, Settings(), draws)
    for figure in figures:
        np.testing.assert_allclose(compiled.value(figure), plain.value(figure), atol=1e-12)


def test_the_interval_of_ks_reaches_zero_for_scores_that_are_noise():
    rng = np.random.default_rng(0)
    found = [seuil.evaluate(rng.random(400) < 0.3, rng.random(400), metrics="ks")["ks"] for _ in range(300)]
    assert np.mean([own.low == 0 for own in found]) >= 0.92


def test_a_comparison_tests_all_four_and_does_not_judge_the_share_flagged():
    truth, scores = binary_scores(2_000)
    blurred = seuil.links.sigmoid(seuil.links.logit(scores) + np.random.default_rng(1).normal(1, 2, 2_000))
    result = seuil.compare(truth, {"sharp": scores, "blurred": blurred}, metrics=[*NAMES, "roc_auc"])
    assert [result[name].verdict for name in NAMES] == ["higher", "worse", "worse", "worse"]
    assert "neither better nor worse" in result.verdicts["blurred"].text("en")
    gini, auc = result["gini"], result["roc_auc"]
    assert (gini.low, gini.high, gini.p_value) == pytest.approx((2 * auc.low, 2 * auc.high, auc.p_value))


def test_the_terminal_shows_lift_ks_and_gini_in_a_short_list_only():
    def shown(**options):
        lines = seuil.evaluate(*binary_scores(200), **options).to_text(verbose=True).splitlines()
        return tuple(line.split()[0] for line in lines if line.strip().startswith(NAMES))

    assert (shown(), shown(metrics=NAMES), shown(scale="rank")) == (("flagged",), NAMES, ("ks", "gini"))


@pytest.mark.parametrize(
    ("name", "task"), [("flagged", "binary"), ("lift", "binary"), ("lift_macro", "multiclass"), ("lift", "multilabel")]
)
def test_figures_that_a_useless_rule_makes_best_are_no_aim(name, task):
    with pytest.raises(seuil.SeuilError, match="capacity"):
        find_aim(name, task)
