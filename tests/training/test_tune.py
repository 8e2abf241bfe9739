import numpy as np
import polars as pl
import pytest
from samples import binary_scores, codes, multiclass_scores, multilabel_scores

import seuil


def scored(rows=1500, seed=0, gap=1.5):
    truth, scores = binary_scores(rows, seed, gap=gap)
    return pl.DataFrame({"y": np.where(truth, "fraud", "ok"), "s": 100 * seuil.links.logit(scores)})


OPTIONS = {"target": "y", "score": "s", "positive": "fraud", "scale": "rank"}


def test_a_tuned_model_is_tested_and_predicts_like_any_other(cli):
    scored().write_csv("old.csv")
    scored(seed=1).write_csv("new.csv")
    flags = [part for name, value in OPTIONS.items() for part in (f"--{name}", value)]
    shown = cli("tune", "old.csv", *flags, "--costs", "fp=1,fn=5", "--review-cost", "0.4", "--out", "m.seuil").stdout
    assert "Cross-validation: 1,500 rows" in shown
    tested = cli("test", "m.seuil", "new.csv", "--json")["metrics"]
    cli("predict", "m.seuil", "new.csv", "--out", "out.csv")
    assert (pl.read_csv("out.csv")["status"] == "decided").mean() == pytest.approx(tested["coverage"]["value"])
    assert "learnt from every row" in cli("test", "m.seuil", "old.csv", code=2).stderr


def test_the_figures_are_not_flattered_by_the_choice():
    noise = (scored(60, seed, gap=1e-6) for seed in range(25))
    found = [
        seuil.tune(rows, **OPTIONS, maximize="balanced_accuracy").validation["balanced_accuracy"] for rows in noise
    ]
    assert np.mean([figure.value for figure in found]) < 0.54  # on the rows that chose it: about 0.6


def test_columns_are_classes_whatever_their_order():
    truth, scores = multiclass_scores(600, 3)
    frame = pl.DataFrame({"y": truth, **{f"p_{k}": scores[:, k] for k in (2, 0, 1)}})
    model = seuil.tune(frame, "y", score_prefix="p_", review_class=2)
    answers = model.predict(frame)
    assert answers["decision"].to_list() == [None if k == 2 else k for k in scores.argmax(axis=1)]
    assert model.validation.curve("coverage")["coverage"].max() == 1


def test_doubt_is_by_label():
    truth, scores = multilabel_scores(800, 2)
    frame = pl.DataFrame({"a": truth[:, 0], "b": truth[:, 1], "p_a": scores[:, 0], "p_b": scores[:, 1]})
    model = seuil.tune(frame, ["a", "b"], score_prefix="p_", costs="fp=1,fn=1", review_cost=0.2)
    reasons = model.predict({"p_a": [0.5, 0.999, 0.5], "p_b": [0.001, 0.001, 0.5]})["reason"].to_list()
    assert reasons == ["doubtful labels: a", None, "doubtful labels: a|b"]


def test_a_test_says_whether_the_promise_holds():
    model = seuil.tune(scored(3000), **OPTIONS, require="recall>=0.9")
    samples = scored(30_000, 1), scored(60, 1), scored(3000, 1).with_columns(pl.col("s") - 150)
    results = [model.test(rows) for rows in samples]
    assert [r.to_dict()["promises"][0]["verdict"] for r in results] == ["confirmed", "consistent", "broken"]
    assert codes(results[2])[0] == "promise_broken"


def test_top_flags_the_best_rows():
    rows = scored()
    flagged = seuil.tune(rows, **OPTIONS).predict(rows, top="2%")["decision"] == "fraud"
    assert rows.filter(flagged)["s"].sort().equals(rows["s"].top_k(30).sort())


def test_prevalence_reaches_the_figures():
    result = seuil.tune(scored(), **OPTIONS, prevalence="5%").validation
    assert result["uncertainty"].value == pytest.approx(0.05 * 0.95)
