import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import binary_scores, loans, multiclass_scores
from scipy.stats import binomtest
from sklearn import metrics as sk

import seuil


def test_curves_hold_the_exact_points():
    truth, scores = binary_scores(200)
    result = seuil.evaluate(truth, scores := scores.round(2), costs="fp=1,fn=5")
    fpr, recall, _ = sk.roc_curve(truth, scores, drop_intermediate=False)
    np.testing.assert_allclose(result.curve("roc")[["fpr", "recall"]], np.column_stack([fpr, recall]))
    for threshold, cost in result.curve("cost").iter_rows():
        assert cost == pytest.approx(np.where(scores >= threshold, ~truth, 5 * truth).mean())
    bands = result.curve("reliability")
    assert (bands["observed"].diff().min() >= 0) and (bands["band_low"] <= bands["band_high"]).all()  # noqa: PT018


def test_a_slice_has_the_figures_of_its_rows():
    truth, scores = multiclass_scores(300)
    site = np.array(["north", "south", "south"] * 100)
    part = seuil.evaluate(truth, scores, by=site).slices["north"]
    assert part.to_dict()["metrics"] == seuil.evaluate(truth[::3], scores[::3]).to_dict()["metrics"]


def test_ten_thousand_classes_need_no_square_matrix():
    rng = np.random.default_rng(0)
    truth = rng.permutation(30_000) % 10_000
    decided = np.where(rng.random(30_000) < 0.8, truth, rng.integers(10_000, size=30_000))
    tracemalloc.start()
    result = seuil.evaluate(truth, predicted=decided, metrics=["f1_macro", "mcc"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 10_000**2 / 2
    assert result["mcc"].value == pytest.approx(0.8, abs=0.01)
    assert sum(count for _, _, count in result.to_dict()["confusion"]) == 30_000


def rivals(rows=1500):
    truth, scores = binary_scores(rows)
    noise = np.random.default_rng(1).normal(size=(2, rows)) * [[2], [0.01]]
    return truth, scores, *seuil.links.sigmoid(seuil.links.logit(scores) + noise)


def test_compare_tells_a_worse_model_from_a_twin():
    truth, base, worse, twin = rivals()
    result = seuil.compare(truth, {"base": base, "worse": worse, "twin": twin}, costs="fp=1,fn=1")
    for name in ("roc_auc", "cost", "f1", "log_loss"):
        assert (result["worse"][name].verdict, result["twin"][name].verdict) == ("worse", "undecided")
    assert result["worse"]["roc_auc"].p_value == pytest.approx(2 * result["worse"]["roc_auc"].p_unadjusted)
    assert "cannot tell" in str(result.verdicts["twin"])


def test_accuracy_gets_mcnemars_exact_test():
    truth, base, worse, _ = rivals(150)
    right, other = (base >= 0.5) == truth, (worse >= 0.5) == truth
    expected = binomtest(int((right & ~other).sum()), int((right != other).sum())).pvalue
    assert seuil.compare(truth, {"a": base, "b": worse})["accuracy"].p_value == pytest.approx(expected)


def test_the_commands_give_what_the_functions_give(cli):
    truth, base, worse, _ = rivals(300)
    pl.DataFrame({"y": truth.astype(int), "a": base, "b": worse, "site": ["x", "y"] * 150}).write_csv("s.csv")
    shown = cli("evaluate", "s.csv", "--target", "y", "--score", "a", "--by", "site", "--json")
    assert shown["metrics"] == seuil.evaluate(truth, base).to_dict()["metrics"]
    assert list(shown["slices"]) == ["x", "y"]
    arguments = ("compare", "s.csv", "--target", "y", "--score", "a", "--score", "b")
    assert cli(*arguments, "--json")["differences"]["b"]["roc_auc"]["high"] < 0
    assert cli(*arguments).stdout.startswith('"b" is worse than "a"')


def test_evaluate_reads_what_predict_writes(cli, loan_model):
    loan_model.save("m.seuil")
    loans(seed=1).rename({"status": "outcome"}).write_csv("new.csv")
    cli("predict", "m.seuil", "new.csv", "--out", "out.csv")
    options = ("--target", "outcome", "--positive", "bad", "--score-prefix", "p_", "--predicted", "decision", "--json")
    shown, tested = cli("evaluate", Path("out.csv"), *options)["metrics"], loan_model.test(loans(seed=1))
    assert [shown[name]["value"] for name in ("f1", "log_loss")] == pytest.approx(
        [tested["f1"].value, tested["log_loss"].value]
    )
