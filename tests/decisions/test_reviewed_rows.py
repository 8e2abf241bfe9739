"""A person gives the right answer, so gains and the costs that mirror them choose the same review."""

import numpy as np
import polars as pl
import pytest
from samples import binary_scores, multiclass_scores, multilabel_scores

import seuil


def binary():
    truth, scores = binary_scores(600)
    return pl.DataFrame({"y": truth, "p": scores, "amount": 20.0 + np.arange(600) % 40}), {"target": "y", "score": "p"}


def multiclass():
    truth, scores = multiclass_scores(600, 3)
    rows = pl.DataFrame(scores, ["p_a", "p_b", "p_c"]).with_columns(y=pl.Series(list("abc")).gather(truth))
    return rows, {"target": "y", "score_prefix": "p_"}


def multilabel():
    truth, scores = multilabel_scores(600, 2)
    rows = pl.DataFrame({"a": truth[:, 0], "b": truth[:, 1], "p_a": scores[:, 0], "p_b": scores[:, 1]})
    return rows, {"target": ["a", "b"], "score_prefix": "p_"}


@pytest.mark.parametrize(
    ("job", "gains", "costs", "at_best"),
    [
        (binary, "tp=40,fp=-5", "fn=40,fp=5", 40 * pl.col("y")),
        (binary, "tp=amount,fp=-5", "fn=amount,fp=5", pl.col("amount") * pl.col("y")),
        (multiclass, "tp=10,tn=10", "fn=10,fp=10", pl.lit(10)),
        (multilabel, "tp=40,fp=-5", "fn=40,fp=5", 40 * (pl.col("a").cast(int) + pl.col("b"))),
    ],
)
def test_a_reviewed_row_brings_the_gain_of_its_right_answer(job, gains, costs, at_best):
    rows, options = job()
    by_gains, by_costs = (
        seuil.tune(rows, **options, **stated, review_cost=2, rule="bayes")
        for stated in ({"gains": gains}, {"costs": costs})
    )
    statuses = by_gains.predict(rows)["status"]
    assert statuses.equals(by_costs.predict(rows)["status"])
    assert 0.05 < (statuses == "review").mean() < 0.95
    gain, cost = (model.test(rows, all_rows=True) for model in (by_gains, by_costs))
    assert gain["gain"].value == pytest.approx(rows.select(at_best.mean()).item() - cost["cost"].value)
    expected = by_gains.monitor(rows).estimated["cost"].value
    assert expected == pytest.approx(-gain["gain"].value, rel=0.15)


@pytest.mark.parametrize("name", ["review", "Review"])
def test_the_column_of_a_class_named_review_is_no_review_cost(name):
    truth, scores = multiclass_scores(600, 3)

    def reviewed(classes):
        table = {true: {action: 3 * (true != action) for action in classes} for true in classes}
        rule = seuil.choose_rule(np.array(classes)[truth], scores, classes=classes, costs=table, review_cost=1)
        return rule.review(scores)

    expected = reviewed(["news", "opinion", "sport"])
    assert expected.any()
    assert (reviewed(["news", name, "sport"]) == expected).all()


def test_gains_that_reward_every_wrong_class_are_refused():
    with pytest.raises(seuil.SeuilError, match="swapped"):
        seuil.choose_rule(*multiclass_scores(60, 3), gains="fp=1,fn=1")
