import numpy as np
import polars as pl
import pytest
from samples import codes, letters, loans

import seuil
from seuil.persistence import model_file
from seuil.training import training_data

LOANS = {"target": "status", "positive": "bad", "algorithm": "linear"}


def spied_split(monkeypatch, data, **options):
    """The model, and the split that it was trained with."""
    splits, split_rows = [], training_data.split_rows
    with monkeypatch.context() as patch:
        patch.setattr(
            training_data, "split_rows", lambda *arguments: splits.append(split_rows(*arguments)) or splits[0]
        )
        return seuil.train(data, **options), splits[0]


@pytest.mark.parametrize("options", [{"target": "status", "positive": "bad", "costs": "fp=1,fn=5"}, {"target": "kind"}])
def test_sealed_rows_change_nothing(monkeypatch, options):
    data = loans(300).hstack(letters(300)[:, :2]) if options["target"] == "kind" else loans(300)
    data = data.with_columns(steady=pl.lit("a"), serial=pl.format("K{}", pl.int_range(300))).cast(pl.String)
    model, split = spied_split(monkeypatch, data, **options)
    sealed = pl.Series(np.isin(np.arange(300), split.sealed))
    corrupt = data.with_columns(
        pl.when(sealed).then(pl.lit("utter rubbish")).otherwise(c).alias(c) for c in data.columns
    )
    monkeypatch.setattr(training_data, "split_rows", lambda *_: split)
    other = seuil.train(corrupt, **options)
    assert len(split.sealed) == pytest.approx(60, abs=2)
    assert model_file.to_bytes(other._fitted.pipeline) == model_file.to_bytes(model._fitted.pipeline)
    assert other.validation.to_dict()["left_out"] == model.validation.to_dict()["left_out"]


def test_the_model_depends_on_the_seed_but_not_on_row_order_threads_or_file_format(tmp_path, monkeypatch):
    data, options = loans(200), {"target": "status", "positive": "bad", "algorithm": "mlp"}
    digest = seuil.train(data, **options).digest()
    data.reverse().write_csv(tmp_path / "loans.csv")
    data.write_parquet(tmp_path / "loans.parquet")
    monkeypatch.setenv("SEUIL_THREADS", "1")
    assert seuil.train(tmp_path / "loans.csv", **options).digest() == digest
    monkeypatch.setenv("SEUIL_THREADS", "5")
    assert seuil.train(tmp_path / "loans.parquet", **options).digest() == digest
    assert seuil.train(data, seed=1, **options).digest() != digest


def test_the_split_is_stratified_and_every_unsealed_row_is_validated_once(monkeypatch):
    _, split = spied_split(monkeypatch, data := loans(), **LOANS)
    bad = (data["status"] == "bad").to_numpy()
    assert bad[split.sealed].sum() == pytest.approx(0.2 * bad.sum(), abs=1)
    assert sorted(np.concatenate([held for _, held in split.folds])) == list(range(len(split.learnt)))
    assert sorted([*split.learnt, *split.sealed]) == list(range(400))


def test_groups_and_identical_texts_stay_on_one_side(monkeypatch):
    data = pl.concat([letters(150)] * 2).with_columns(sender=pl.int_range(300) // 2, size=pl.int_range(300) % 7)
    _, split = spied_split(monkeypatch, data, target="kind", groups="sender", ignore="tags")
    sides = [(split.learnt, split.sealed), *((split.learnt[a], split.learnt[b]) for a, b in split.folds)]
    for column in ("text", "sender"):
        assert all(not set(data[column][one]) & set(data[column][other]) for one, other in sides)


@pytest.mark.parametrize("option", [{"time": "opened"}, {"ordered": True}])
def test_validation_and_test_run_forward_in_time(monkeypatch, option):
    model, split = spied_split(monkeypatch, data := loans(), **LOANS, **option)
    when = data["opened"].to_numpy() if "time" in option else np.arange(400)
    assert when[split.learnt].max() < when[split.sealed].min()
    assert all(when[split.learnt[fit]].max() < when[split.learnt[held]].min() for fit, held in split.folds)
    assert ("opened" in model.columns) == ("ordered" in option)
    assert model.test(data).rows == len(split.sealed)


def test_large_data_is_validated_on_a_held_out_part():
    split = seuil.train(loans(16_000), **LOANS).validation.to_dict()["split"]
    assert (split["method"], split["learnt"], split["validation"]) == ("held out", 12_800, 2_560)


def test_a_validation_file_is_the_validation():
    model = seuil.train(loans(), validation=loans(90, seed=1).reverse(), test_size=0, **LOANS)
    assert (model.validation.rows, len(model._fitted.known_rows.learnt)) == (90, 490)


def test_auto_leaves_out_the_linear_model_when_a_line_cannot_do():
    x = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    model = seuil.train(data := {"a": x[:, 0], "b": x[:, 1], "y": x[:, 0] * x[:, 1] > 0}, target="y")
    assert {member["algorithm"] for member in model.validation.to_dict()["model"]["members"]} <= {"mlp", "trees"}
    assert model.test(data)["accuracy"].value > 0.9
    assert model.predict_one({"a": 0.5, "b": 0.5})["decision"] is True


def test_costs_move_the_threshold_and_save(loan_model):
    baselines = loan_model.validation.to_dict()["baselines"]
    assert loan_model.rule.threshold < 0.4
    assert baselines["default"]["saving"]["value"] > 0
    assert baselines["constant"]["action"] == "bad"


@pytest.mark.parametrize("algorithm", ["linear", "mlp"])
def test_multiclass_and_multilabel_text(algorithm):
    data = letters()
    kinds = seuil.train(data, target="kind", use="text", algorithm=algorithm)
    assert kinds.test(data)["accuracy"].value > 0.85
    assert kinds.predict_one("payment due: total amount")["decision"] == "invoice"
    tags = seuil.train(data, target="tags", multilabel=True, use="text", maximize="f1_macro", algorithm=algorithm)
    assert tags.test(data)["f1_macro"].value > 0.9
    assert tags.predict(["private clause immediately", "hello team"])["decision"].to_list() == [
        ["secret", "urgent"],
        [],
    ]
    assert all(0.01 < threshold < 0.99 for threshold in tags.rule.threshold.values())


def test_repeated_targets_are_labels():
    data = letters().select("text", **{tag: pl.col("tags").str.contains(tag).cast(int) for tag in ("urgent", "secret")})
    model = seuil.train(data, target=["urgent", "secret"])
    assert model.classes == ["urgent", "secret"]
    assert model.test(data)["f1_micro"].value > 0.9


@pytest.mark.parametrize(
    ("change", "options", "code"),
    [
        ({"ref": pl.format("K{}", pl.int_range(400))}, {}, "identifier"),
        ({"closed": pl.col("status").str.to_uppercase()}, {}, "giveaway"),
        ({"loss": (pl.col("status") == "bad") * pl.col("amount")}, {}, "giveaway"),
        (
            {"status": pl.when(pl.int_range(400) < 90).then(pl.lit("bad")).otherwise("status")},
            {"ordered": True},
            "class_drift",
        ),
        ({"status": pl.when(pl.int_range(400) == 7).then(pl.lit("odd")).otherwise("status")}, {}, "rare_classes"),
        ({"status": pl.when(pl.int_range(400) > 4).then("status")}, {}, "unlabelled_rows"),
    ],
)
def test_warnings(loan_model, change, options, code):
    model = seuil.train(loans().with_columns(**change), target="status", algorithm="linear", **options)
    assert code in codes(model.validation)
    assert code not in codes(loan_model.validation)


def test_a_useless_model_is_the_first_thing_said():
    model = seuil.train(loans().with_columns(pl.col("status").shuffle(0)), **LOANS)
    assert codes(model.validation)[0] in ("loses_to_constant", "no_better_than_constant")
    assert "always answering" in repr(model.validation).splitlines()[0]


def test_the_positive_class_is_guessed_only_without_an_aim():
    model = seuil.train(loans(), target="status", algorithm="linear")
    assert (model.positive, model.rule.threshold) == ("bad", 0.5)
    assert "positive_is_rarer" in codes(model.validation)
    with pytest.raises(seuil.SeuilError, match="positive"):
        seuil.train(loans(), target="status", costs="fp=1,fn=5")


def test_the_scale_of_weights_does_not_matter_and_zero_removes_a_row():
    data = loans().with_columns(w=pl.int_range(400) % 3)
    one = seuil.train(data, weights="w", **LOANS)
    other = seuil.train(data.filter(pl.col("w") > 0).with_columns(pl.col("w") * 1024), weights="w", **LOANS)
    assert one.digest() == other.digest()


def test_a_capacity_goes_with_a_time_column_that_the_model_reads():
    rng, step = np.random.default_rng(0), np.arange(2_000)
    x = rng.normal(size=len(step))
    data = pl.DataFrame({"step": step, "x": x, "y": (rng.logistic(size=len(step)) < 2 * x + step / 500 - 3) * 1})
    model = seuil.train(data, "y", positive=1, time="step", capacity=0.1, algorithm="linear")
    assert "step" in model.validation.to_dict()["columns"]
    assert 0 < model.predict(data)["decision"].mean() < 0.15


def test_a_validation_file_that_repeats_training_rows_is_warned_of():
    for validation, expected in ((loans()[:200], True), (loans(200, seed=1), False)):
        model = seuil.train(loans(), "status", algorithm="linear", validation=validation)
        assert ("validation_overlaps" in [warning.code for warning in model.validation.warnings]) is expected
