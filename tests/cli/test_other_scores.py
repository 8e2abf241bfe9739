"""Another model's scores, from comparing them to acting on them."""

import numpy as np
import polars as pl
import pytest
from samples import binary_scores
from scipy.special import logit

import seuil

TRUTH, SCORES = binary_scores(1_500)
AMOUNTS = np.random.default_rng(1).lognormal(3, 1.5, len(TRUTH))
ROWS = pl.DataFrame({"y": TRUTH.astype(int), "p": SCORES, "z": logit(SCORES), "amount": AMOUNTS})
BY_ROW = {"score": "p", "costs": "fp=5,fn=amount", "rule": "bayes"}


def test_each_compared_model_has_its_own_scale(cli):
    ROWS.write_csv("s.csv")
    compare = ("compare", "s.csv", "--target", "y", "--score", "p", "--score", "z", "--json", "--scale")
    in_python = seuil.compare(TRUTH, {"p": SCORES, "z": logit(SCORES)}, scale={"z": "logit"}).to_dict()
    for result in (cli(*compare, "z=logit"), in_python):
        assert [result["differences"]["z"][name]["value"] for name in ("log_loss", "recall")] == pytest.approx([0, 0])
    assert "p: These logits all lie from 0 to 1" in str(cli(*compare, "logit")["warnings"])
    assert '"zz"' in cli(*compare, "zz=logit", code=2).stderr


def test_reviews_in_a_file_of_decisions_are_not_free_in_silence(cli):
    ROWS.write_csv("s.csv")
    seuil.tune(ROWS, "y", score="p", costs="fp=1,fn=5", review_cost=0.3).save("m.seuil")
    cli("predict", "m.seuil", "s.csv", "--out", "answers.csv")
    evaluate = ("evaluate", "answers.csv", "--target", "y", "--predicted", "decision", "--costs")
    free, paid = cli(*evaluate, "fp=1,fn=5"), cli(*evaluate, "fp=1,fn=5,review=0.3")
    assert ("costs nothing" in free.stderr, "costs nothing" in paid.stderr) == (True, False)
    assert "With no review" not in paid.stdout


def test_the_top_rows_under_costs_by_row_are_those_that_save_most():
    answers = seuil.tune(ROWS, "y", **BY_ROW).predict(ROWS, top=50)
    chances = answers["p_1"].to_numpy()
    best = np.argsort(-(chances * AMOUNTS - (1 - chances) * 5))[:50]
    assert set(np.flatnonzero(answers["decision"] == 1)) == set(best) != set(np.argsort(-chances)[:50])


def test_the_half_threshold_is_said_to_follow_the_calibration():
    for calibration, is_said in (("logistic", True), ("none", False)):
        model = seuil.tune(ROWS, "y", score="p", costs="fp=1,fn=9", calibration=calibration)
        assert ("0.5 threshold after calibration" in model.validation.to_text()) == is_said
