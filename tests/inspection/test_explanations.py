import polars as pl
import pytest
from samples import TOPICS, letters, loans

import seuil


@pytest.fixture(scope="module")
def mail_model():
    rows = letters(noise=0)
    return seuil.train(
        rows.with_columns(rows["kind"].scatter(7, "invoice" if rows["kind"][7] != "invoice" else "report")),
        "kind",
        use="text",
        test_size=0,
    )


def test_the_telling_word_comes_first(mail_model):
    answers = mail_model.predict(["Hello team, the CLAUSE is attached", ""], explain=True)
    assert answers["explanation"][0].startswith("clause (+")
    assert answers["explanation"][1] == ""


def test_training_records_strong_words_and_suspect_labels(mail_model):
    described = mail_model.validation.to_dict()
    for name, words in described["model"]["strongest"].items():
        assert {word["feature"] for word in words[:3]} <= set(TOPICS[name])
    assert described["mistakes"][0]["row"] == 8


def test_a_table_is_explained_by_its_cells(loan_model):
    row = loans(1).with_columns(amount=pl.lit(90_000), age=pl.lit(45))
    assert loan_model.predict(row, explain=True)["explanation"][0].startswith("amount=90000 (+")


def test_one_row_gets_the_answer_of_a_batch(loan_model):
    rows = loans(40, seed=3)
    for form in (rows, rows.cast(pl.String)):
        for row, expected in zip(form.to_dicts(), loan_model.predict(rows).to_dicts(), strict=True):
            assert loan_model.predict_one(row) == pytest.approx(expected)
    with pytest.raises(seuil.SeuilError, match=r'"amount".*"lots"'):
        loan_model.predict_one(rows.row(0, named=True) | {"amount": "lots"})
