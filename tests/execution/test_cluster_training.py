import os
import signal
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import codes, letters, loans

import seuil
from seuil.errors import WarningLog
from seuil.execution import dask_graphs, tables
from seuil.io.reader import read_table
from seuil.models.linear import SgdLearner
from seuil.pipeline import hash_split
from seuil.pipeline.recognition import recognise
from seuil.training.cluster import fit, train, trees

pytestmark = pytest.mark.slow

ROWS = 12_000
LOANS = {"target": "status", "positive": "bad", "ignore": "opened"}


@pytest.fixture(autouse=True)
def small_sample(monkeypatch, tmp_path):
    """So that a few thousand rows are more than one process takes, and make many pieces."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(train, "SAMPLE_ROWS", (1_000, 1_000))
    monkeypatch.setattr(fit, "PARTITION_ROWS", 2_500)
    monkeypatch.setattr(tables, "CHUNK_CELLS", 15_000)
    monkeypatch.setattr(tables, "SPAN_BYTES", 120_000)


def written(frame, name="rows.parquet"):
    frame.write_parquet(name, row_group_size=1_000) if name.endswith("parquet") else frame.write_csv(name)
    return name


def distinct_loans(rows=ROWS, seed=0):
    return loans(rows, seed).with_columns(income=np.random.default_rng(seed + 50).normal(size=rows).round(6))


def loss(model, rows):
    return model.test(rows, log=False)["log_loss"].value


def kill_a_worker(client):
    gone, pid = next(iter(client.run(os.getpid).items()))
    os.kill(pid, signal.SIGKILL)
    while gone in client.nthreads():
        time.sleep(0.05)


@pytest.mark.parametrize("algorithm", ["linear", "trees"])
def test_a_table_sorted_by_label_is_learnt_from_all_its_rows(client, algorithm):
    path, new = written(distinct_loans().sort("status")), distinct_loans(20_000, 1)
    far = seuil.train(path, **LOANS, algorithm=algorithm, cluster=client)
    alone = seuil.train(path, **LOANS, algorithm=algorithm, effort="quick")
    sampled = seuil.train(distinct_loans(1_000), **LOANS, algorithm=algorithm, effort="quick")
    assert loss(far, new) < min(1.015 * loss(alone, new), loss(sampled, new))
    split = far.validation.to_dict()["split"]
    assert (split["method"], split["learnt"] + split["sealed"]) == ("by hash", ROWS)
    assert sum(far.validation.to_dict()["class_counts"].values()) == split["learnt"]


def test_texts_are_learnt_as_well_as_in_one_process(client):
    rows = letters(9_000, noise=0.5).select("text", "kind")
    path = written(rows[:6_000].sort("kind"), "rows.csv")
    far, alone = (seuil.train(path, "kind", algorithm="linear", cluster=where) for where in (client, None))
    assert loss(far, rows[6_000:]) < 1.02 * loss(alone, rows[6_000:])


def test_several_classes_and_labels_with_weights(client):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6_000, 3))
    flags = x * 3 + rng.logistic(size=x.shape) > 0
    rows = pl.DataFrame(x, ["a", "b", "c"]).with_columns(
        best=pl.Series(["a", "b", "c"]).gather((2 * x + rng.gumbel(size=x.shape)).argmax(axis=1)),
        all=pl.Series(["|".join(np.array(["u", "v", "w"])[own]) for own in flags]),
        weight=rng.choice([0, 1, 3], len(x)),
    )
    options = {"use": ["a", "b", "c"], "weights": "weight", "cluster": client}
    assert seuil.train(written(rows), "best", **options).test("rows.parquet")["accuracy"].value > 0.7
    model = seuil.train("rows.parquet", "all", multilabel=True, **options)
    assert model.classes == ["u", "v", "w"]
    assert "cluster_linear_alone" in codes(model.validation)
    assert model.test("rows.parquet")["f1_micro"].value > 0.8


def test_neither_order_nor_format_changes_the_model(client):
    rows, options = distinct_loans(), {**LOANS, "algorithm": "linear", "cluster": client}
    one = seuil.train(written(rows), **options)
    other = seuil.train(written(rows.reverse(), "rows.csv"), **options)
    assert one.validation.to_dict()["split"] == other.validation.to_dict()["split"]
    np.testing.assert_allclose(one.predict(rows)["p_bad"], other.predict(rows)["p_bad"], atol=1e-3)


def test_the_sealed_rows_play_no_part(client):
    rows, options = distinct_loans().with_row_index("id"), {**LOANS, "algorithm": "linear", "id": "id"}
    model = seuil.train(written(rows), **options, cluster=client)
    table = read_table(rows, WarningLog())
    known, _ = recognise(model._fitted, table, model._fitted.target.read(table, WarningLog())[0])
    assert known.sealed.sum() == model.validation.to_dict()["split"]["sealed"]
    spoilt = rows.with_columns(pl.when(known.sealed).then(pl.lit("bad")).otherwise("status").alias("status"))
    assert seuil.train(written(spoilt), **options, cluster=client).digest() == model.digest()


@pytest.fixture
def sealed(client, monkeypatch):
    """A saved model whose sketch holds only a few of its rows, and those rows."""
    rows = distinct_loans()
    monkeypatch.setattr(hash_split, "SKETCH_SIZE", 500)
    client.run(exec, "from seuil.pipeline import hash_split; hash_split.SKETCH_SIZE = 500", {})
    seuil.train(written(rows), **LOANS, algorithm="linear", cluster=client).save("m.seuil")
    return seuil.load("m.seuil"), rows


def test_the_seal_holds_on_the_files_on_a_part_of_them_and_on_a_cluster(client, sealed):
    model, rows = sealed
    count = model.validation.to_dict()["split"]["sealed"]
    assert len(model._fitted.known_rows.hash_split.sketch) == 500
    for data, where in ((rows.reverse(), None), (written(rows, "rows.csv"), client)):
        result = model.test(data, cluster=where).to_dict()
        assert (result["sample"], result["rows"]) == ("sealed test", count)
    part = model.test(rows[:3_000]).to_dict()
    assert (part["sample"], part["rows"]) == ("sealed test", pytest.approx(600, abs=70))
    new = model.test(distinct_loans(3_000, 1))
    assert (new.rows, [code for code in codes(new) if "overlap" in code or "seal" in code]) == (3_000, [])


def test_what_the_seal_cannot_tell_is_said(sealed):
    model, rows = sealed
    new = distinct_loans(6_000, 1)
    half_edited = pl.concat([rows[:6_000], rows[6_000:].with_columns(pl.col("income").round(2))])
    cases = {
        "hashed_overlap": pl.concat([new, rows[:600]]),
        "hashed_new_rows": pl.concat([rows, new]),
        "hashed_overlap_unchecked": new[:12],
    }
    for code, data in cases.items():
        assert code in codes(model.test(data))
    for edited in (half_edited, rows.with_columns(pl.col("income").round(2))):
        result = model.test(edited)
        assert "seal_lost" in codes(result)
        assert result.to_dict()["sample"] == "test"


def test_a_grown_file_keeps_the_split_of_the_older_model(client, sealed):
    old, rows = sealed
    new = seuil.train(written(pl.concat([rows, distinct_loans(3_000, 1)])), like=old, seed=5, cluster=client)
    assert new.test(rows).rows == old.test(rows).rows
    assert seuil.compare_models(rows, {"old": old, "new": new}).to_dict()["rows"] == old.test(rows).rows


def test_groups_stay_on_one_side(client):
    rows = distinct_loans().with_columns(shop=pl.int_range(ROWS) // 40)
    model = seuil.train(written(rows), **LOANS, groups="shop", algorithm="linear", cluster=client)
    assert model.test(rows).rows % 40 == 0
    assert model.test(distinct_loans(seed=1).with_columns(rows["shop"])).rows == model.test(rows).rows


def test_equal_rows_are_split_by_their_lines(client):
    rows = loans(30_000).select("job", "status", old=pl.col("age") > 45)
    Path("rows.csv").write_text(rows.write_csv().replace("\nnurse,bad", "\n\nnurse,bad"))
    model = seuil.train("rows.csv", "status", positive="bad", algorithm="linear", cluster=client)
    assert "cluster_split_by_line" in codes(model.validation)
    assert model.test("rows.csv").rows == model.validation.to_dict()["split"]["sealed"] == pytest.approx(6_000, abs=250)


def test_a_promise_is_certified_on_rows_that_are_never_learnt(client):
    model = seuil.train(written(distinct_loans()), **LOANS, require="recall>=0.9", algorithm="linear", cluster=client)
    split = model.validation.to_dict()["split"]
    assert split["learnt"] + split["promise"] + split["sealed"] == ROWS
    assert model.test("rows.parquet").to_dict()["promises"][0]["verdict"] != "broken"


def test_rare_classes_spellings_and_strays_are_counted_over_all_the_rows(client):
    rows = distinct_loans().cast({"amount": pl.String})
    rows[list(range(0, ROWS, 600)), "status"] = "lost"
    rows[[5, 7_001], "status"], rows[[11, 11_001], "status"], rows[[3, 9_001], "amount"] = "BAD", None, "ask Bob"
    model = seuil.train(written(rows, "rows.csv"), "status", ignore="opened", algorithm="linear", cluster=client)
    assert model.classes == ["bad", "good", "lost"]
    counts = {warning.code: warning.values.get("count") for warning in model.validation.warnings}
    assert (counts["unlabelled_rows"], counts["stray_in_numbers"]) == (2, 2)


def test_a_killed_worker_changes_no_linear_model(client, monkeypatch):
    path, add_up, calls = written(letters(4_000).select("text", "kind")), dask_graphs.add_up, []
    monkeypatch.setattr(fit, "default_sgd", lambda *_: SgdLearner(epochs=2))
    expected = seuil.train(path, "kind", algorithm="linear", cluster=client).digest()

    def deadly(work, pieces):
        calls.append(work)
        if len(calls) == 5:  # between two waves, when the workers hold the shuffled rows
            kill_a_worker(client)
        return add_up(work, pieces)

    monkeypatch.setattr(dask_graphs, "add_up", deadly)
    assert seuil.train(path, "kind", algorithm="linear", cluster=client).digest() == expected
    assert len(calls) > 5
    client.wait_for_workers(2, timeout=60)


def test_a_worker_lost_under_the_trees_is_an_error_that_writes_nothing(cli, client, monkeypatch):
    def waits_for_ever(*_, **__):
        kill_a_worker(client)
        time.sleep(30)

    monkeypatch.setattr("lightgbm.DaskLGBMRegressor.fit", waits_for_ever)
    command = ["train", written(distinct_loans()), "--target", "status", "--algorithm", "trees", "--out", "m.seuil"]
    assert "worker was lost" in cli(*command, "--cluster", client.scheduler.address, code=2).stderr
    assert [path.name for path in Path().iterdir()] == ["rows.parquet"]
    client.wait_for_workers(2, timeout=60)


def test_trees_that_would_not_fit_in_memory_are_refused_or_left_out(client, monkeypatch):
    monkeypatch.setattr(trees, "bytes_needed", lambda *_: 1e15)
    with pytest.raises(seuil.SeuilError, match="in memory"):
        seuil.train(written(distinct_loans()), **LOANS, algorithm="trees", cluster=client)
    assert "cluster_linear_alone" in codes(seuil.train("rows.parquet", **LOANS, cluster=client).validation)


@pytest.mark.parametrize("option", [{"time": "opened"}, {"algorithm": "mlp"}, {"embeddings": "auto"}])
def test_what_is_not_offered_is_refused_before_any_work(option):
    with pytest.raises(seuil.SeuilError, match="cluster"):
        seuil.train("absent.csv", "status", **option, cluster="local")


def test_few_rows_are_trained_on_in_one_process(client):
    far, alone = (seuil.train(written(loans()), **LOANS, algorithm="linear", cluster=own) for own in (client, None))
    assert far.digest() == alone.digest()
    assert "cluster_not_needed" in codes(far.validation)


def test_monitor_finds_on_a_cluster_what_one_process_finds(cli, client, loan_model, monkeypatch):
    path = written(loans(ROWS, 3).with_columns(pl.col("amount") * 100), "rows.csv")
    assert loan_model.monitor(path, cluster=client).to_dict() == loan_model.monitor(path).to_dict()
    monkeypatch.setattr("seuil.inspection.row_sample._MOST_ROWS", 800)
    client.run(exec, "from seuil.inspection import row_sample; row_sample._MOST_ROWS = 800", {})
    far = loan_model.monitor(path, cluster=client).to_dict()
    assert (far["rows"], far["sampled"], far["columns"]["amount"]["drifted"]) == (ROWS, 800, True)
