"""Kinds of fault that users of other tools have reported, with the right values."""

import json
from pathlib import Path

import numpy as np
import pytest
from samples import binary_scores, multiclass_scores

import seuil

NAN = float("nan")
LOGITS = {"truth": [0, 0, 1, 1, 0, 1], "scores": [0.2, 0.9, 1.1, 1.6, -0.7, 0.4]}
FRAUD = {"truth": ["fraud", "ok", "fraud", "ok", "ok", "fraud"], "scores": [0.9, 0.2, 0.55, 0.6, 0.1, 0.8]}
VALUES = {
    "tied scores": (
        {"truth": [1, 0, 1, 1, 0, 0, 1, 0], "scores": [0.8, 0.3, 0.8, 0.3, 0.8, 0.1, 0.6, 0.6]},
        {"roc_auc": 0.6875, "average_precision": 0.6261904761904762},
    ),
    "constant scores": ({"truth": [0, 0, 1, 0, 0], "scores": [0.35] * 5}, {"roc_auc": 0.5, "average_precision": 0.2}),
    "worse than chance": (
        {"truth": [1, 1, 1, 0, 0, 0], "scores": [0.1, 0.25, 0.65, 0.5, 0.7, 0.95]},
        {"roc_auc": 1 / 9, "average_precision": 0.4111111111111111},
    ),
    "logits": (
        LOGITS | {"scale": "logit"},
        {"roc_auc": 8 / 9, "log_loss": 0.57112168523381, "accuracy": 2 / 3, "recall": 1},
    ),
    "no positive row": (
        {"truth": [0, 0, 0, 0], "scores": [0.15, 0.6, 0.3, 0.45]},
        {"roc_auc": NAN, "average_precision": NAN, "specificity": 0.75},
    ),
    "huge counts": (
        {"truth": [1, 0, 1, 0], "predicted": [1, 1, 0, 0], "weights": [6 * 10**9, 10**9, 2 * 10**9, 9 * 10**9]},
        {"mcc": 0.6625413488689132},
    ),
    "one class": ({"truth": [0] * 5, "predicted": [0] * 5}, {"mcc": NAN, "accuracy": 1}),
    "fractional weights": (
        {
            "truth": [0, 1, 1, 1, 0, 1, 0, 1],
            "scores": [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2],
            "weights": [0.1, 0.7, 0.2, 0.3, 0.6, 0.1, 0.3, 0.9],
            "threshold": 0.55,
        },
        {"roc_auc": 0.5045454545454545, "average_precision": 0.7968968531468531, "mcc": 0.42040343769201144},
    ),
    "nothing flagged": ({"truth": [1, 0, 0, 1, 0, 1], "predicted": [0] * 6}, {"precision": NAN, "recall": 0, "f1": 0}),
    "a label only decided": (
        {"truth": list("aaabbb"), "predicted": ["a", "a", "memo", "b", "b", "a"]},
        {"balanced_accuracy": 2 / 3, "recall_macro": 4 / 9, "f1_macro": 0.4888888888888889},
    ),
    "classes with no rows": (
        {"truth": [0, 0, 3, 3, 3, 1], "predicted": [0, 3, 3, 3, 3, 1], "classes": [0, 1, 2, 3, 4]},
        {"f1_macro": 0.8412698412698413},
    ),
    "columns in the classes' order": (
        {
            "truth": ["low", "mid", "high", "low"],
            "scores": [[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8], [0.6, 0.3, 0.1]],
            "classes": ["low", "mid", "high"],
        },
        {"log_loss": 0.32844691758328565, "brier": 0.13125, "accuracy": 1},
    ),
    "a named positive": (FRAUD | {"positive": "fraud"}, {"roc_auc": 8 / 9}),
    "just above one": ({"truth": [1, 0, 1, 0], "scores": [1.00001, 0.25, 0.8, 1e-05]}, {"brier": 0.025625000025}),
    "sure and right": ({"truth": [1, 0, 1, 0], "scores": [1.0, 0.0, 0.75, 0.5]}, {"log_loss": 0.24520731325293155}),
    "sure and wrong": ({"truth": [1, 0, 1, 0], "scores": [1.0, 1.0, 0.75, 0.5]}, {"log_loss": np.inf}),
    "at the threshold": ({"truth": [1, 0, 1, 0, 1], "scores": [0.5, 0.5, 0.75, 0.25, 0.5]}, {"precision": 0.75}),
    "rightly empty rows": (
        {
            "truth": [[1, 0, 1], [0, 0, 0], [0, 1, 0], [0, 0, 0], [1, 0, 0]],
            "predicted": [[1, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0]],
        },
        {"f1_samples": 11 / 15, "f1_micro": 0.75, "f1_macro": 2 / 3, "accuracy": 0.6},
    ),
}


@pytest.mark.parametrize("kind", VALUES)
def test_the_right_value(kind):
    arguments, expected = VALUES[kind]
    result = seuil.evaluate(**arguments)
    assert {name: result[name].value for name in expected} == pytest.approx(expected, abs=1e-9, nan_ok=True)
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))["metrics"]
    assert all(plain[name]["reason"] for name, value in expected.items() if not np.isfinite(value))


@pytest.mark.parametrize(("kind", "word"), [("a label only decided", "memo"), ("just above one", "1.00001")])
def test_the_warning_names_its_cause(kind, word):
    assert any(word in str(warning) for warning in seuil.evaluate(**VALUES[kind][0]).warnings)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (LOGITS, r"row 3 .*1\.1.*scale"),
        (FRAUD, "positive"),
        ({"truth": [0, 1, 0], "scores": [0.2, NAN, 0.4]}, "row 2 .*NaN"),
        ({"truth": [3, 5, 3], "predicted": ["3", "5", "3"]}, "text"),
        ({"truth": ["1.0", "2"], "predicted": ["1", "2"]}, '"1.0".*"1"'),
        ({"truth": [0, 1, 0], "scores": [0.2, 0.4]}, "length of 2.* of 3"),
        ({"truth": [0, 1], "scores": [0.2, 0.4], "weights": [1, -2]}, r"row 2 .*-2\.0"),
        ({"truth": [0, 1, 2], "scores": [[0.5, 0.3, 0.2], [0.5, 0.3, 0.1], [1, 0, 0]]}, r"row 2 .*0\.9"),
        ({"truth": list("abd"), "scores": np.eye(3), "classes": list("abc")}, 'row 3 .*"d"'),
    ],
)
def test_the_error_names_its_cause(arguments, words):
    with pytest.raises(seuil.SeuilError, match=words):
        seuil.evaluate(**arguments)


def test_one_class_keeps_the_whole_matrix():
    assert seuil.evaluate([0] * 5, predicted=[0] * 5).to_dict()["confusion"] == [[5, 0], [0, 0]]


def test_labels_that_look_missing_are_labels(cli):
    Path("a.csv").write_text("truth,pred\nNone,None\nMild,Mild\nNA,None\nNone,NA\nMild,Mild\n")
    result = cli("evaluate", "a.csv", "--target", "truth", "--predicted", "pred", "--json")
    assert (result["classes"], result["metrics"]["accuracy"]["value"]) == (["Mild", "NA", "None"], 0.6)


def test_a_french_export_is_read(cli):
    Path("a.csv").write_bytes("\ufeffclasse;proba\r\n1;0,85\r\n0;0,4\r\n1;0,35\r\n0;0,1\r\n".encode())
    result = cli("evaluate", "a.csv", "--target", "classe", "--score", "proba", "--json")["metrics"]
    assert (result["roc_auc"]["value"], result["brier"]["value"]) == pytest.approx((0.75, 0.15375))


def values(result):
    return {name: result[name].value for name in result}


def test_order_names_and_the_scale_of_weights_change_nothing():
    truth, scores = multiclass_scores(200)
    weights, order = np.random.default_rng(0).integers(0, 4, 200), np.random.default_rng(1).permutation(200)
    names = np.array(["z", "01", "NA", "é"])
    expected = pytest.approx(values(seuil.evaluate(truth.repeat(weights), scores.repeat(weights, axis=0))), abs=1e-12)
    assert values(seuil.evaluate(truth, scores, weights=weights * 1e-200)) == expected
    assert values(seuil.evaluate(names[truth][order], scores[order], classes=names, weights=weights[order])) == expected


def test_saturated_logits_still_rank():
    truth, scores = binary_scores(300)
    logits = 50 + seuil.links.logit(scores)
    assert seuil.metrics.roc_auc(truth, logits, scale="logit") == seuil.metrics.roc_auc(truth, scores)
