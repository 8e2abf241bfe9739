import polars as pl
import pytest
from samples import codes, letters, loans, multiclass_scores

import seuil


def test_each_model_keeps_its_rule_and_pays_the_newer_costs(loan_model):
    new, rows = seuil.train(loans(), like=loan_model, costs="fp=5,fn=1"), loans(2_000, seed=4)
    result = seuil.compare_models(rows, {"old": loan_model, "new": new})
    (_, fn), (fp, _) = loan_model.test(rows).confusion
    assert result.models["old"]["cost"].value == pytest.approx((5 * fp + fn) / 2_000)
    assert result.models["new"]["cost"].value == new.test(rows)["cost"].value
    assert (result.decisive, result["cost"].verdict, result["roc_auc"].value) == ("cost", "better", 0)


def test_rows_that_either_model_learnt_are_left_out(loan_model):
    other = seuil.train(loans(), "status", positive="bad", algorithm="linear", seed=1)
    result = seuil.compare_models(loans(), [loan_model, other])
    assert result.models["model 1"].rows == len(
        set(loan_model._fitted.known_rows.sealed) & set(other._fitted.known_rows.sealed)
    )


def test_the_order_of_score_columns_changes_nothing():
    truth, scores = multiclass_scores(900, 3)
    rows = pl.DataFrame(scores, ["a", "b", "c"]).with_columns(y=pl.Series(["a", "b", "c"]).gather(truth))
    one, other = (seuil.tune(rows[:400], "y", score=list(order), calibration="none") for order in ("abc", "cab"))
    result = seuil.compare_models(rows[400:], [one, other])
    assert [result[name].value for name in ("accuracy", "log_loss", "roc_auc_macro")] == pytest.approx([0, 0, 0])


def test_differences_in_target_or_classes_are_named(loan_model):
    rows = letters()
    other, part = (seuil.train(rows.filter(pl.col("kind") != out), "kind", use="text") for out in ("invoice", "report"))
    with pytest.raises(seuil.SeuilError, match='only "new" has "report"'):
        seuil.compare_models(rows, {"old": part, "new": other})
    with pytest.raises(seuil.SeuilError, match=r'predicts "status", and .* predicts "kind"'):
        seuil.compare_models(rows, [loan_model, other])
    assert "new_classes_left_out" in codes(seuil.compare_models(letters(seed=1), [part, part]))


def test_the_order_of_the_models_does_not_choose_the_prevalence(loan_model):
    models = {"plain": loan_model, "rare": seuil.train(loans(), like=loan_model, prevalence=0.05)}
    one, other = (
        seuil.compare_models(loans(seed=4), dict(order)) for order in (models.items(), reversed(models.items()))
    )
    assert one["cost"].value == pytest.approx(-other["cost"].value)
    assert "compared_at_prevalence" in codes(other)
