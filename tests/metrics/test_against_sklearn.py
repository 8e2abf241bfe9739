import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import seuil

pytestmark = pytest.mark.filterwarnings("ignore")
DRAWS = {"seed": st.integers(0, 10**6), "rows": st.integers(12, 80), "weighted": st.booleans(), "tied": st.booleans()}


def draw(seed, rows, weighted, tied, columns):
    rng = np.random.default_rng(seed)
    scores = rng.integers(1, 5, (rows, columns)) / 5 if tied else rng.uniform(0.01, 0.99, (rows, columns))
    return rng, scores, rng.uniform(0.1, 5, rows) if weighted else None


def agree(result, expected):
    assert {name: result[name].value for name in expected} == pytest.approx(expected, abs=1e-12, rel=0)


def rates(truth, decided, weights, averages):
    peers = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score, "jaccard": sk.jaccard_score}
    peers["fbeta"] = lambda *sides, **options: sk.fbeta_score(*sides, beta=2, **options)
    return {
        name + ("" if average == "binary" else f"_{average}"): peer(
            truth, decided, average=average, sample_weight=weights
        )
        for name, peer in peers.items()
        for average in averages
    }


def whole_matrix(truth, decided, weights):
    peers = {"accuracy": sk.accuracy_score, "balanced_accuracy": sk.balanced_accuracy_score}
    peers |= {"mcc": sk.matthews_corrcoef, "kappa": sk.cohen_kappa_score, "error_rate": sk.zero_one_loss}
    return {name: peer(truth, decided, sample_weight=weights) for name, peer in peers.items()}


@given(**DRAWS)
def test_binary(seed, rows, weighted, tied):
    rng, scores, w = draw(seed, rows, weighted, tied, 1)
    y, p = np.append([0, 1], rng.integers(2, size=rows - 2)), np.append([0.2, 0.8], scores[2:])
    peers = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}
    peers |= {"log_loss": sk.log_loss, "brier": sk.brier_score_loss}
    expected = {name: peer(y, p, sample_weight=w) for name, peer in peers.items()}
    assert {name: getattr(seuil.metrics, name)(y, p, weights=w) for name in peers} == pytest.approx(expected, abs=1e-12)
    expected |= rates(y, p >= 0.5, w, ("binary", "macro", "weighted", "micro")) | whole_matrix(y, p >= 0.5, w)
    agree(seuil.evaluate(y, p, weights=w, intervals="none"), expected)


@given(**DRAWS)
def test_multiclass(seed, rows, weighted, tied):
    rng, scores, w = draw(seed, rows, weighted, tied, 4)
    y, p = np.append(np.arange(4), rng.integers(4, size=rows - 4)), scores / scores.sum(axis=1, keepdims=True)
    expected = rates(y, p.argmax(axis=1), w, ("macro", "weighted", "micro")) | whole_matrix(y, p.argmax(axis=1), w)
    for average in ("macro", "weighted", "micro"):
        options = {"average": average, "sample_weight": w}
        expected[f"roc_auc_{average}"] = sk.roc_auc_score(y, p, multi_class="ovr", **options)
        expected[f"average_precision_{average}"] = sk.average_precision_score(y, p, **options)
    expected |= {"log_loss": sk.log_loss(y, p, sample_weight=w), "brier": sk.brier_score_loss(y, p, sample_weight=w)}
    if not weighted:
        expected["roc_auc_ovo"] = sk.roc_auc_score(y, p, multi_class="ovo")
    if not tied:
        expected["top_k_accuracy"] = sk.top_k_accuracy_score(y, p, sample_weight=w)
    result = seuil.evaluate(y, p, weights=w, intervals="none")
    agree(result, expected)
    np.testing.assert_allclose(result.confusion, sk.confusion_matrix(y, p.argmax(axis=1), sample_weight=w), rtol=1e-12)


@given(**DRAWS)
def test_multilabel(seed, rows, weighted, tied):
    rng, p, w = draw(seed, rows, weighted, tied, 4)
    y = rng.permuted(np.column_stack([np.ones(rows), np.zeros(rows), rng.random((rows, 2)) < 0.4]), axis=1).astype(int)
    y[:4] = np.eye(4)
    averages = ("macro", "weighted", "micro", "samples")
    expected = rates(y, p >= 0.5, w, averages) | {"accuracy": sk.accuracy_score(y, p >= 0.5, sample_weight=w)}
    expected["hamming_loss"] = sk.hamming_loss(y, p >= 0.5, sample_weight=w)
    for name, peer in (("roc_auc", sk.roc_auc_score), ("average_precision", sk.average_precision_score)):
        expected |= {f"{name}_{average}": peer(y, p, average=average, sample_weight=w) for average in averages}
    agree(seuil.evaluate(y, p, weights=w, intervals="none"), expected)


@pytest.mark.parametrize("decimals", [2, 15])
def test_the_compiled_path_gives_the_same_figures(decimals):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(120_000, 5)).round(decimals)
    y, p = (z + rng.gumbel(size=z.shape)).argmax(axis=1), seuil.links.softmax(z)
    expected = {"roc_auc_macro": sk.roc_auc_score(y, p, multi_class="ovr"), "brier": sk.brier_score_loss(y, p)}
    expected["average_precision_macro"] = sk.average_precision_score(y, p)
    from sklearn.isotonic import IsotonicRegression

    fitted = np.column_stack([IsotonicRegression().fit_transform(p[:, k], y == k) for k in range(5)])
    expected["miscalibration"] = expected["brier"] - ((fitted - np.eye(5)[y]) ** 2).sum(axis=1).mean()
    with warnings.catch_warnings(action="ignore"):
        agree(seuil.evaluate(y, p), expected)
