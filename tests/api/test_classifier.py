import json
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from samples import codes, letters, loans

import seuil
from seuil.persistence import model_file


def test_another_process_predicts_the_same_bits(tmp_path):
    data = letters().hstack(loans(300))
    model = seuil.train(data, target="kind")
    model.save(tmp_path / "m.seuil")
    data.write_parquet(tmp_path / "new.parquet")
    command = [
        sys.executable,
        "-m",
        "seuil",
        "predict",
        "m.seuil",
        "new.parquet",
        "--out",
        "out.parquet",
        "--prefix",
        "_",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert pl.read_parquet(tmp_path / "out.parquet")[:, data.width :].rows() == model.predict(data).rows()
    assert seuil.load(tmp_path / "m.seuil").validation.to_dict() == model.validation.to_dict()


def test_new_data_may_reorder_and_add_columns_and_bring_new_categories(loan_model):
    data = loans(20, seed=1)
    assert loan_model.predict(data[:, ::-1].with_columns(more=1).to_pandas()).equals(loan_model.predict(data))
    with pytest.warns(seuil.SeuilWarning, match="is empty|are unseen"):
        assert loan_model.predict(data.with_columns(job=pl.lit("pilot"), age=None))["p_bad"].is_between(0, 1).all()
    assert loan_model.predict(data.clear()).columns == ["decision", "status", "reason", "p_bad", "p_good"]
    with pytest.raises(seuil.SeuilError, match='no column "age"'):
        loan_model.predict(data.drop("age"))


def test_decisions_follow_the_threshold(loan_model):
    answers = loan_model.predict(loans())
    assert ((answers["decision"] == "bad") == (answers["p_bad"] >= loan_model.rule.threshold)).all()


def test_learnt_rows_are_left_out_of_the_training_file_and_named_elsewhere(loan_model):
    assert loan_model.test(loans().reverse()).rows == 80
    assert loan_model.test(pl.concat([loans(), loans(50, seed=1)])).rows == 130
    assert loan_model.test(loans(), all_rows=True).rows == 400
    other = loan_model.test(pl.concat([loans()[:30], loans(50, seed=1)]))
    assert other.rows == 80
    assert "learnt_rows_scored" in codes(other)
    assert "learnt_rows_scored" not in codes(loan_model.test(loans(50, seed=1)))


def test_rows_that_repeat_by_chance_are_not_taken_for_learnt_ones():
    def coarse(seed):
        return loans(seed=seed).select("job", "status", large=pl.col("amount") > 1000)

    model = seuil.train(coarse(0), target="status", algorithm="linear")
    assert model.test(coarse(0)).rows == 80
    assert model.test(coarse(1)).rows == 400


def test_the_log_counts_other_models_on_the_same_rows(tmp_path, loan_model):
    loan_model.save(tmp_path / "a.seuil")
    seuil.train(loans(), target="status", algorithm="linear").save(tmp_path / "b.seuil")
    tested = [seuil.load(tmp_path / name).test(loans()).to_dict() for name in ("a.seuil", "a.seuil", "b.seuil")]
    assert [result["other_models_tested"] for result in tested] == [0, 0, 1]
    assert len((tmp_path / "seuil-tests.log").read_text().splitlines()) == 3
    loan_model.path = None


@pytest.mark.parametrize("target", ["status", "job"])
def test_new_classes_count_as_errors(target):
    model, data = seuil.train(loans(), target=target, algorithm="linear"), loans(100, seed=1)
    right = (model.predict(data)["decision"] == data[target])[10:].sum()
    result = model.test(data.with_columns(data[target].scatter(range(10), "novel")))
    assert result["accuracy"].value == pytest.approx(right / 100)
    assert result["log_loss"].value == pytest.approx(model.test(data[10:])["log_loss"].value)
    assert "new_classes" in codes(result)
    with pytest.raises(seuil.SeuilError, match="none of the labels"):
        model.test(data.with_columns(pl.col(target) + " payer"))
    respelt = model.test(data.with_columns(pl.col(target) + "."))
    assert (respelt["accuracy"].value, "labels_merged" in codes(respelt)) == (model.test(data)["accuracy"].value, True)


def rewritten(path, **changes):
    with safe_open(path, "numpy") as stored:
        header, arrays = json.loads(stored.metadata()["seuil"]), {n: stored.get_tensor(n) for n in stored.keys()}  # noqa: SIM118
    save_file(arrays, path, {"seuil": json.dumps(header | changes)})


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9] + b"123456789"), "damaged"),
        (lambda path: path.write_bytes(pickle.dumps({})), "not a seuil model"),
        (lambda path: save_file({"a": np.zeros(2)}, path), "not a seuil model"),
        (lambda path: rewritten(path, format=99), "newer"),
        (lambda path: path.write_bytes(model_file.to_bytes(seuil.Costs(1, 1))), "damaged"),
    ],
)
def test_a_bad_model_file_is_named_for_what_it_is(tmp_path, loan_model, spoil, words):
    (path := tmp_path / "m.seuil").write_bytes(model_file.to_bytes(loan_model._fitted))
    spoil(path)
    with pytest.raises(seuil.SeuilError, match=words):
        seuil.load(path)


def test_a_forged_file_cannot_send_a_kernel_out_of_bounds(tmp_path):
    model = seuil.train(letters(), target="kind", use="text")
    part = model._fitted.pipeline.scorer.encoder.parts[0]
    object.__setattr__(part, "slots", part.slots + np.int32(1 << 23))
    model.save(tmp_path / "m.seuil")
    with pytest.raises(seuil.SeuilError, match="damaged"):
        seuil.load(tmp_path / "m.seuil")
