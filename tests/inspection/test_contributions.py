"""A row's contributions: centred on the training rows, and adding up to its calibrated logit."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import letters, loans, shops
from scipy.special import logit, softmax

import seuil

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"
NEW = loans(60, seed=5).drop("status")


def applicants(rows=1_200):
    """Most applicants have no record, and that is a little in their favour. A record is very much against them."""
    rng = np.random.default_rng(0)
    records, income = rng.random(rows) < 0.17, rng.normal(size=rows)
    status = np.where(rng.logistic(size=rows) < 2 * records - income - 1, "bad", "good")
    return pl.DataFrame({"records": np.where(records, "yes", "no"), "income": income.round(2), "status": status})


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "linear", "calibration": "none"},
        {"algorithm": "linear", "calibration": "isotonic", "prevalence": 0.05},
        {"algorithm": "trees", "calibration": "spline"},
        {"algorithm": "mlp", "calibration": "logistic", "positive": "good"},
        {"algorithm": "auto", "time": "opened"},
    ],
    ids=str,
)
def test_a_binary_row_adds_up_to_the_logit_of_the_positive_class(options):
    model = seuil.train(loans(), "status", effort="quick", **{"positive": "bad"} | options)
    frame = model.explain(NEW)
    assert frame.columns[:4] == ["base", "amount", "age", "job"]
    assert frame["base"].n_unique() == 1
    expected = logit(model.predict(NEW)[f"p_{model.positive}"].to_numpy())
    assert frame.sum_horizontal().to_numpy() == pytest.approx(expected, abs=1e-4)
    other = next(name for name in model.classes if name != model.positive)
    assert model.explain(NEW, label=other).to_numpy() == pytest.approx(-frame.to_numpy())


@pytest.mark.parametrize(
    "options", [{"calibration": "vector"}, {"calibration": "spline"}, {"algorithm": "mlp"}], ids=str
)
def test_among_several_classes_the_sums_give_the_probabilities(options):
    rows = letters(150).drop("tags").hstack(loans(150)[:, :3])
    model = seuil.train(rows, "kind", **{"algorithm": "linear"} | options)
    sums = np.column_stack([model.explain(rows, label=name).sum_horizontal() for name in model.classes])
    answers = model.predict(rows)
    assert softmax(sums, axis=1) == pytest.approx(answers.select("^p_.*$").to_numpy(), abs=1e-4)
    assert model.explain(rows).sum_horizontal().to_numpy() == pytest.approx(sums.max(axis=1), abs=1e-4)


def test_a_label_adds_up_to_its_own_logit():
    model, rows = (
        seuil.train(letters(150), "tags", multilabel=True, use="text", calibration="none"),
        letters(20, seed=1),
    )
    expected = logit(model.predict(rows)["p_secret"].to_numpy()).clip(max=20)  # a probability has few digits near 1
    assert model.explain(rows, label="secret").sum_horizontal().to_numpy().clip(max=20) == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize(("algorithm", "slack"), [("linear", 1e-6), ("mlp", 1e-6), ("trees", 0.05)])
def test_a_common_value_gets_little_and_is_seldom_the_first_reason(algorithm, slack):
    rows = applicants()
    model = seuil.train(rows, "status", positive="bad", algorithm=algorithm, calibration="none", test_size=0)
    frame, usual = model.explain(rows), rows["records"] == "no"
    assert frame.drop("base").mean().row(0) == pytest.approx((0, 0), abs=slack)
    assert -0.5 < frame["records"].filter(usual).mean() < 0 < 1 < frame["records"].filter(~usual).mean()
    answers = model.predict(rows.filter(usual), reasons=1)
    assert (answers["reason_1"] == "income").sum() > (answers["reason_1"] == "records").sum()


def test_reasons_are_the_largest_contributions_that_back_the_decision(loan_model):
    answers, frame = loan_model.predict(NEW, reasons=3, explain=True), loan_model.explain(NEW).drop("base")
    assert set(answers["decision"]) == {"bad", "good"}
    for answer, amounts, cells in zip(answers.to_dicts(), frame.to_dicts(), NEW.to_dicts(), strict=True):
        sign = 1 if answer["decision"] == "bad" else -1
        backing = sorted((name for name in amounts if sign * amounts[name] >= 0.005), key=lambda n: -sign * amounts[n])
        assert [answer[f"reason_{k}"] for k in (1, 2, 3)] == [*backing, None, None, None][:3]
        for k, name in enumerate(backing[:3], 1):
            assert answer[f"reason_{k}_amount"] == pytest.approx(amounts[name])
            assert answer[f"reason_{k}_value"] == (None if cells[name] is None else str(cells[name]))
        largest = max(amounts, key=lambda name: abs(amounts[name]))
        assert answer["explanation"].split(";")[0].endswith(f"({amounts[largest]:+.2f})"), (
            "toward bad, whatever the decision"
        )


@pytest.mark.parametrize("target", ["status", "kind", "tags"])
def test_one_row_gets_the_reasons_of_a_batch(target):
    rows = shops(200).hstack(letters(200))
    model = seuil.train(rows, target, multilabel=target == "tags", use=["price", "age", "shop", "text"], effort="quick")
    for cells, answer in zip(
        rows[:25].to_dicts(), model.predict(rows[:25], explain=True, reasons=3).to_dicts(), strict=True
    ):
        one = model.predict_one(cells, explain=True)
        assert list(one) == list(answer)
        assert one == {key: pytest.approx(v, abs=1e-4) if isinstance(v, float) else v for key, v in answer.items()}
    assert "explanation" not in model.predict_one(cells, reasons=1)


def test_a_word_is_a_reason():
    model = seuil.train(letters(noise=0), "kind", use="text")
    answer = model.predict_one("Hello team, the CLAUSE is attached", reasons=1)
    assert (answer["reason_1"], answer["reason_1_value"]) == ("text", "clause")


def test_the_command_writes_reasons_and_keeps_formulas_as_text(cli):
    rows = applicants(400).with_columns(pl.col("records").replace("yes", "=1+1"))
    seuil.train(rows, "status", positive="bad", algorithm="linear").save("m.seuil")
    rows.drop("status").write_csv("new.csv")
    cli("predict", "m.seuil", "new.csv", "--reasons", 2, "--out", "out.csv")
    written = pl.read_csv("out.csv", infer_schema=False)
    assert written.columns[-3:] == ["reason_2", "reason_2_value", "reason_2_amount"]
    assert "'=1+1" in set(written["reason_1_value"])
    for count in (-1, 21):
        assert "--reasons" in cli("predict", "m.seuil", "new.csv", "--reasons", count, code=2).stderr


def test_a_column_named_base_keeps_its_name():
    rows = applicants(200).rename({"income": "base"})
    assert seuil.train(rows, "status", algorithm="linear").explain(rows).columns == ["base_", "records", "base"]


def test_a_document_that_cannot_be_read_gets_an_empty_row(tmp_path):
    model = seuil.train(letters(90), "kind", use="text")
    (tmp_path / "a.txt").write_text("payment due")
    (tmp_path / "b.pdf").write_bytes(b"%PDF-1.4 cut short")
    with pytest.warns(seuil.SeuilWarning, match=r"b\.pdf"):
        assert model.explain(tmp_path)["text"].is_null().to_list() == [False, True]
    assert model.predict_one(tmp_path / "b.pdf", explain=True)["reason_1"] is None


def test_a_model_of_format_1_adds_up_too_and_says_that_it_is_not_centred():
    model = seuil.load(FORMAT_1 / "network.seuil")
    with pytest.warns(seuil.SeuilWarning, match="Train it again"):
        sums = model.explain(NEW).sum_horizontal().to_numpy()
    assert sums == pytest.approx(logit(model.predict(NEW)[f"p_{model.positive}"].to_numpy()), abs=1e-4)


def test_a_reference_of_another_shape_is_refused(loan_model):
    reference = loan_model._fitted.reference
    shorter = replace(
        reference, mean_contributions=reference.mean_contributions[1:], distributions=reference.distributions[1:]
    )
    with pytest.raises(ValueError, match="reference"):
        replace(loan_model._fitted, reference=shorter)


def test_tuned_scores_cannot_be_explained():
    model = seuil.tune({"y": [0, 1] * 20, "p": [0.2, 0.7] * 20}, "y", score="p")
    for call in (
        lambda: model.explain({"p": [0.5]}),
        model.describe,
        lambda: model.predict_one({"p": 0.5}, explain=True),
    ):
        with pytest.raises(seuil.SeuilError, match="seuil trained"):
            call()


def test_the_words_of_a_text_add_up_to_what_it_brings_over_an_empty_one():
    model = seuil.train(letters(150), "kind", use="text", calibration="none")
    texts = pl.Series(["Tax, tax and the TAX due!", "", "clause 契約 é—party  signed", "...", "growth " * 60 + "chart"])
    scorer, toward = model._fitted.pipeline.scorer, np.tile([1.0, 0, -1], (5, 1))
    found = scorer.word_contributions([texts], toward)
    expected = scorer.contributions([texts], toward)[:, 0]
    assert np.bincount(found.rows, found.amounts) == pytest.approx(expected, abs=1e-6)
    assert found.words[found.rows == 0].tolist() == ["tax", "and", "the", "due"]
    long = " ".join([*(f"filler{k}" for k in range(80)), "clause"])
    assert model.predict_one(long, reasons=1)["reason_1_value"] == "clause"
