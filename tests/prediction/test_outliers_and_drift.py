import multiprocessing
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import polars as pl
import pytest
from samples import letters, loans

import seuil


@pytest.fixture(scope="module")
def large_model():
    return seuil.train(loans(3_000), "status", positive="bad", costs="fp=1,fn=2", review_cost=0.3, algorithm="linear")


@pytest.fixture(scope="module")
def mail_model():
    return seuil.train(letters(600), "kind", use="text", review_cost=0.2, algorithm="linear")


def drift(model, rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(rows)
    return {warning.message.args[0].code: str(warning.message) for warning in caught}


def test_batches_from_the_same_source_seldom_warn(large_model, mail_model):
    assert sum(bool(drift(large_model, loans(500, seed))) for seed in range(1, 61)) <= 3
    assert sum(bool(drift(mail_model, letters(500, seed))) for seed in range(1, 21)) <= 1


@pytest.mark.parametrize(
    ("change", "code", "named"),
    [
        (pl.lit(None, pl.Int64).alias("age"), "drift_empty", '"age" is empty in 100%'),
        (pl.col("amount") * 100, "drift_over", '"amount"'),
        (pl.col("amount") / 2.2, "drift_under", '"amount"'),
        (pl.col("job").str.reverse(), "drift_category", '"job"'),
    ],
)
def test_a_column_that_moves_is_named(large_model, change, code, named):
    assert named in drift(large_model, loans(500, 1).with_columns(change))[code]


def test_a_new_mix_of_classes_is_named(large_model):
    rows = loans(4_000, 1)
    moved = pl.concat([rows.filter(status="bad")[:1_000], rows.filter(status="good")[:1_000]])
    assert '"bad" from' in drift(large_model, moved)["drift_decisions"]


def test_a_large_batch_does_not_warn_of_a_trifle(large_model):
    assert not drift(large_model, loans(100_000, 1).with_columns(pl.col("amount") * 1.02))


def test_odd_rows_go_to_review_with_the_reason(mail_model, large_model):
    texts = ["", " ?! ", "tax payment total ist fällig bis nächsten Montag, vielen Dank", "payment due total tax"]
    answers = mail_model.predict(texts)
    assert answers["status"].to_list() == ["review"] * 3 + ["decided"]
    assert ["has no word" in answers["reason"][1], "unseen words" in answers["reason"][2]] == [True, True]
    assert [mail_model.predict_one(text)["reason"] for text in texts] == answers["reason"].to_list()
    far = large_model.predict_one(loans().row(1, named=True) | {"amount": 1e9})
    assert '"amount" is far out' in far["reason"]


def test_without_review_every_row_is_decided():
    assert seuil.train(letters(), "kind", use="text").predict_one("")["status"] == "decided"


def test_a_new_class_is_an_error_unless_it_goes_to_review(mail_model):
    extra = pl.DataFrame({"text": ["", "payment due total tax"], "kind": "memo", "tags": ""})
    rows = letters(98, seed=3)
    plain, result = mail_model.test(rows), mail_model.test(pl.concat([rows, extra]))
    assert result["cost"].value * 100 == pytest.approx(plain["cost"].value * 98 + 0.2 + 1)
    assert any('"memo" (2 rows, 1 sent to review)' in str(warning) for warning in result.warnings)


def test_one_row_at_a_time_in_threads_forks_and_pickles(mail_model, large_model):
    for model, rows in ((mail_model, letters(40, 5).to_dicts()), (large_model, loans(40, 5).to_dicts())):
        expected = [model.predict_one(row) for row in rows]
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(model.predict_one, rows * 5)) == expected * 5
        assert [pickle.loads(pickle.dumps(model)).predict_one(row) for row in rows[:3]] == expected[:3]
        if "fork" in multiprocessing.get_all_start_methods():
            with multiprocessing.get_context("fork").Pool(2) as pool:
                assert pool.map_async(model.predict_one, rows).get(timeout=60) == expected
    assert joblib.Parallel(2)(joblib.delayed(model.predict_one)(row) for row in rows[:2]) == expected[:2]
    assert np.isfinite(expected[0]["p_bad"])
