import numpy as np
import polars as pl
import pytest
from samples import binary_scores, codes, letters, loans

import seuil
from seuil.errors import WarningLog
from seuil.io.reader import read_table
from seuil.persistence import model_file
from seuil.pipeline.recognition import recognise

GROWN = pl.concat([loans(), loans(300, seed=1)]).sample(fraction=1, shuffle=True, seed=0)


def parts(model, rows):
    table = read_table(rows, WarningLog())
    return recognise(model._fitted, table, model._fitted.target.usable(table, WarningLog())[1])[0]


def test_like_on_the_same_rows_gives_the_same_model(loan_model, tmp_path):
    loan_model.save(tmp_path / "old.seuil")
    again = seuil.train(loans(), like=tmp_path / "old.seuil")
    assert again.digest() == loan_model.digest()
    assert again.options == {"target": "status", "positive": "bad", "costs": {"fp": 1, "fn": 5}, "algorithm": "linear"}


@pytest.mark.parametrize("options", [{}, {"seed": 5, "test_size": 0.4}, {"ignore": "age"}, {"require": "recall>=0.6"}])
def test_like_keeps_learnt_rows_out_of_the_test_and_sealed_rows_in_it(loan_model, options):
    old, new = parts(loan_model, GROWN), parts(seuil.train(GROWN, like=loan_model, **options), GROWN)
    assert (old.learnt.sum(), old.sealed.sum()) == (320, 80)
    assert new.learnt[old.learnt].all()
    assert new.sealed[old.sealed].all()
    assert new.sealed.sum() - 80 == pytest.approx(300 * options.get("test_size", 0.2), abs=2)


def test_like_recognises_rows_that_repeat_by_chance():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({name: rng.choice(["x", "y", "z"], 900) for name in "aby"})
    old = seuil.train(rows[:600], "y", algorithm="linear")
    new = seuil.train(rows, like=old, seed=3)
    assert set(old._fitted.known_rows.learnt) <= set(new._fitted.known_rows.learnt)
    assert new.test(rows).rows == pytest.approx(180, abs=3)


def test_new_options_replace_those_that_they_contradict(loan_model):
    assert "costs" not in seuil.train(loans(), like=loan_model, maximize="f1").options
    assert seuil.train(loans(), like=loan_model, gains="tp=3,fp=-1")._fitted.objective.costs.negated
    assert seuil.train(loans(), like=loan_model, without="costs")._fitted.objective.costs is None
    with pytest.raises(seuil.SeuilError, match="costs"):
        seuil.train(loans(), like=loan_model, without="cost")


def test_like_names_a_missing_column(loan_model):
    with pytest.raises(seuil.SeuilError, match='lacks "job"'):
        seuil.train(GROWN.drop("job"), like=loan_model)


def test_like_over_time_says_that_old_sealed_rows_lie_in_the_past():
    rows = loans(600).sort("opened")
    old = seuil.train(rows[:400], "status", time="opened", algorithm="linear")
    assert "sealed_in_the_past" in codes(seuil.train(rows, like=old).validation)


def test_groups_that_span_the_seal_in_time_are_warned_of():
    rows = loans(600).sort("opened").with_row_index("n")
    for client, spans in ((pl.col("n") % 150, True), (pl.col("n") // 4, False)):
        grouped = rows.with_columns(client=client).drop("n")
        model = seuil.train(grouped, "status", time="opened", groups="client", algorithm="linear")
        assert ("groups_span_the_seal" in codes(model.validation)) == spans


def test_tune_from_keeps_the_network_and_uses_new_rows_alone(loan_model, tmp_path):
    seuil.tune(GROWN, from_=loan_model, costs="fp=5,fn=1").save(tmp_path / "new.seuil")
    tuned = seuil.load(tmp_path / "new.seuil")
    assert model_file.to_bytes(tuned._fitted.pipeline.scorer) == model_file.to_bytes(loan_model._fitted.pipeline.scorer)
    assert tuned.validation.rows == 300
    assert tuned.rule.threshold > 0.5 > loan_model.rule.threshold
    assert tuned.test(GROWN).rows == tuned.test(loans()).rows == 80
    assert tuned.digest() == seuil.tune(loans(300, seed=1), from_=loan_model, costs="fp=5,fn=1").digest()
    assert tuned.options["algorithm"] == "linear"
    with pytest.raises(seuil.SeuilError, match="learnt from every row"):
        tuned.test(loans(300, seed=1))


def test_tune_from_points_to_like_when_no_row_is_new(loan_model):
    with pytest.raises(seuil.SeuilError, match="train again with like"):
        seuil.tune(loans(), from_=loan_model, costs="fp=1,fn=2")


@pytest.mark.parametrize(
    ("made", "objective"),
    [
        ({"target": "kind", "use": "text"}, {"require": "accuracy_decided>=0.95"}),
        ({"target": "tags", "multilabel": True, "use": "text"}, {"costs": "fp=1,fn=3", "review_cost": 0.3}),
    ],
)
def test_every_task_can_be_tuned_and_compared(made, objective):
    old = seuil.train(letters(), algorithm="linear", **made)
    new = seuil.tune(letters(900, seed=1), from_=old, **objective)
    rows = pl.concat([letters(), letters(900, seed=1), letters(200, seed=2)])
    result = seuil.compare_models(rows, {"old": old, "new": new})
    assert result.models["new"].rows == 260
    assert result.models["old"]["coverage"].value == 1
    assert result["accuracy"].value == pytest.approx(
        new.test(rows)["accuracy"].value - result.models["old"]["accuracy"].value
    )


def test_the_commands(cli):
    loans().write_csv("old.csv"), GROWN.write_csv("new.csv"), loans(500, seed=9).write_csv("more.csv")
    cli("train", "old.csv", "--target", "status", "--positive", "bad", "--costs", "fp=1,fn=5", "--out", "old.seuil")
    assert "--costs fp=1,fn=5" in cli("train", "new.csv", "--like", "old.seuil", "--out", "new.seuil").stdout
    compared = cli("compare", "new.csv", "--model", "old.seuil", "--model", "new.seuil", "--json")
    assert (compared["rows"], compared["decisive"]) == (140, "cost")
    assert "new.seuil" in compared["verdicts"]["new.seuil"]
    cli("tune", "more.csv", "--from", "new.seuil", "--require", "recall>=0.9", "--out", "promised.seuil")
    info = cli("info", "promised.seuil", "--json", "--report", "info.html")
    assert info["needs"] == ["amount", "age", "job", "opened"]
    assert (info["version"], info["rule"]["promises"], info["costs"]["fn"]) == (seuil.__version__, ["recall>=0.9"], 5)
    assert info["model"]["algorithm"] in ("linear", "mlp", "trees", "blend")
    assert "--require 'recall>=0.9'" in cli("info", "promised.seuil", "--lang", "fr").stdout
    assert "--like" in cli("tune", "new.csv", "--from", "new.seuil", "--out", "x.seuil", code=2).stderr


def test_a_column_that_comes_back_is_named():
    old = seuil.train(loans(), "status", ignore="job", algorithm="linear")
    for options in ({"ignore": "age"}, {"type": "job=category"}):
        warnings = seuil.train(loans(), like=old, **options).validation.warnings
        assert [w.values["names"] for w in warnings if w.code == "new_features"] == [["job"]]


def test_a_new_review_cost_replaces_that_of_a_table():
    table = {"bad": {"bad": 0, "good": 5, "review": 1}, "good": {"bad": 1, "good": 0, "review": 1}}
    old = seuil.train(loans(), "status", costs=table, algorithm="linear")
    assert seuil.train(loans(), like=old, review_cost=0.2)._fitted.objective.costs.review == 0.2


def test_a_new_review_cost_leaves_the_costs_of_a_class_named_review():
    rows = loans().with_columns(pl.col("status").replace("bad", "review"))
    table = {"review": {"review": 0, "good": 5}, "good": {"review": 1, "good": 0}}
    old = seuil.train(rows, "status", positive="review", costs=table, algorithm="linear")
    assert seuil.train(rows, like=old, review_cost=0.2).options["costs"] == table


def test_part_of_the_tuning_rows_is_noticed_even_if_scores_repeat():
    def rows(seed):
        truth, scores = binary_scores(1_500, seed)
        return pl.DataFrame({"y": truth, "p": scores.round(3)})

    model = seuil.tune(rows(0), "y", score="p")
    assert model._fitted.known_rows.counted
    (warning,) = (w for w in model.test(rows(0)[:1_000]).warnings if w.code == "overlap_suspected")
    assert warning.values["count"] == 1_000
    assert not any("overlap_suspected" in codes(model.test(rows(seed)[:300])) for seed in range(1, 20))
