import multiprocessing
import os
import socket
import sys
from copy import deepcopy
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client
from samples import assert_same, binary_scores, codes, letters, loans, multiclass_scores, multilabel_scores

import seuil
from seuil.calibration import fit
from seuil.execution import dask_cluster, dask_sweeps, tables

pytestmark = pytest.mark.slow

NAMES = ["ant", "bee", "cat", "dog"]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch, client):
    """So that a few thousand rows make many pieces and ranges."""
    monkeypatch.setattr(tables, "CHUNK_CELLS", 3_000)
    monkeypatch.setattr(dask_sweeps, "RANGE_ROWS", 700)
    client.run(exec, "from seuil.execution import dask_sweeps; dask_sweeps.RANGE_ROWS = 700", {})


def table(task, count=4_000):
    rng = np.random.default_rng(1)
    extra = {
        "w": rng.choice([0, 0.3, 1, 7.1], count),
        "zone": rng.choice(["n", "s"], count),
        "fee": rng.random(count) * 9,
    }
    if task == "binary":
        truth, scores = binary_scores(count)
        scores = np.where(rng.random(count) < 0.5, scores.round(1), scores)
        return pl.DataFrame({"y": np.where(truth, "bad", "good"), "p_bad": scores} | extra)
    truth, scores = (multiclass_scores if task == "multiclass" else multilabel_scores)(count)
    names = np.array(NAMES)
    y = names[truth] if task == "multiclass" else [";".join(names[row]) for row in truth]
    return pl.DataFrame(scores.round(3), [f"p_{name}" for name in NAMES]).with_columns(
        y=pl.Series(y), **{k: pl.Series(v) for k, v in extra.items()}
    )


def write_parts(frame, folder, suffix="parquet", by="y"):
    """The first part lacks classes, and the second is empty."""
    Path(folder).mkdir()
    frame = frame.sort(by, maintain_order=True)
    for k, part in enumerate((frame[:30], frame[:0], frame[30 : len(frame) // 3], frame[len(frame) // 3 :])):
        path = Path(folder, f"part-{k}.{suffix}")
        part.write_parquet(path, row_group_size=250) if suffix == "parquet" else part.write_csv(path)


def assert_alike(far, near):
    """But for what the cluster says that it leaves out, and the wording of warnings."""
    for result in (far, near):
        result["warnings"] = sorted(w["code"] for w in result["warnings"] if not w["code"].startswith("cluster"))
        for key in ("mistakes", "explained", "weak_slices"):
            result.pop(key, None)
    assert_same(far, near)


@pytest.mark.parametrize(
    ("task", "suffix", "options"),
    [
        ("binary", "parquet", ["--costs", "fp=1,fn=4", "--by", "zone"]),
        ("binary", "csv", ["--weights", "w", "--costs", "fp=1,fn=fee"]),
        ("multiclass", "csv", ["--costs", "fp=2,fn=2"]),
        ("multiclass", "parquet", ["--weights", "w"]),
        ("multilabel", "parquet", ["--multilabel", "--costs", "fp=1,fn=2"]),
        ("multilabel", "csv", ["--multilabel", "--weights", "w"]),
    ],
)
def test_evaluate_equals_one_machine(cli, client, task, suffix, options):
    write_parts(table(task), "parts", suffix)
    command = ["evaluate", "parts", "--target", "y", "--score-prefix", "p_", *options, "--json"]
    assert_alike(cli(*command, "--cluster", client.scheduler.address, "--report", "far.html"), cli(*command))


def test_labels_are_spelt_and_counted_over_all_the_parts(cli, client):
    Path("parts").mkdir()
    Path("parts/a.csv").write_text("y,guess\nCat,cat\ndog,dog\n,dog\n")
    Path("parts/b.csv").write_text("guess,y\ncat,cat\nfox,cat\ndog,\n")
    Path("parts/c.csv").write_text("y,guess\n,cat\n")
    command = ["evaluate", "parts", "--target", "y", "--predicted", "guess", "--json"]
    far = cli(*command, "--cluster", client.scheduler.address)
    assert far["classes"] == ["cat", "dog", "fox"]
    assert any("Left out 3 rows" in warning["message"] for warning in far["warnings"])
    assert_alike(far, cli(*command))


def test_groups_leave_out_the_intervals_and_say_so(cli, client):
    write_parts(table("binary"), "parts")
    far = cli(
        "evaluate",
        "parts",
        "--target",
        "y",
        "--score-prefix",
        "p_",
        "--groups",
        "zone",
        "--json",
        "--cluster",
        client.scheduler.address,
    )
    assert set(far["metrics"]["roc_auc"]) == {"value"}
    assert "cluster_groups" in [warning["code"] for warning in far["warnings"]]


def test_dask_arrays_and_series(client):
    frame = table("binary").to_pandas()
    lazy = dd.from_pandas(frame, npartitions=3)
    scores = da.from_array(frame["p_bad"].to_numpy(), chunks=900)
    with client.as_current():
        far = seuil.evaluate(lazy["y"], scores, positive="bad", weights=frame["w"])
    assert_alike(
        far.to_dict(), seuil.evaluate(frame["y"], frame["p_bad"], positive="bad", weights=frame["w"]).to_dict()
    )
    truth, chances = multiclass_scores(1_500)
    named = pd.DataFrame(chances, columns=NAMES)[NAMES[::-1]]
    far = seuil.evaluate(da.from_array(np.array(NAMES)[truth], chunks=400), dd.from_pandas(named, npartitions=2))
    assert_alike(far.to_dict(), seuil.evaluate(np.array(NAMES)[truth], named).to_dict())


@pytest.mark.parametrize(
    "objective", [{"costs": "fp=1,fn=4", "review_cost": 0.4}, {"maximize": "mcc", "prevalence": 0.1}]
)
@pytest.mark.parametrize("sample", [500, 10_000])
def test_the_best_threshold_is_exact(objective, sample, monkeypatch):
    monkeypatch.setattr(fit, "FITTED_SCORES", sample)
    frame = table("binary")
    arrays = {
        "truth": (frame["y"] == "bad").to_numpy(),
        "scores": frame["p_bad"].to_numpy(),
        "weights": frame["w"].to_numpy(),
    }
    far = seuil.choose_rule(
        **{name: da.from_array(values, chunks=1_100) for name, values in arrays.items()}, **objective
    )
    assert_same(far.to_dict(), seuil.choose_rule(**arrays, **objective).to_dict())


@pytest.mark.parametrize("weights", [[1.0], [2.5], [0.0, 3.0]])
def test_equal_weights_allow_a_promise_as_in_memory_and_unequal_ones_do_not(weights):
    truth, scores = binary_scores(3_000)
    arrays = {"truth": truth, "scores": scores, "weights": np.resize(weights, 3_000)}
    lazy = {name: da.from_array(values, chunks=1_000) for name, values in arrays.items()}
    far, near = (seuil.choose_rule(**given, require="recall>=0.8") for given in (lazy, arrays))
    assert far.to_dict() == near.to_dict()
    lazy["weights"] = da.from_array(np.repeat([1.0, 1.0, 2.0], 1_000), chunks=1_000)  # equal within each block
    with pytest.raises(seuil.SeuilError, match="weights"):
        seuil.choose_rule(**lazy, require="recall>=0.8")


@pytest.mark.parametrize(
    ("task", "objective"),
    [
        ("binary", {"costs": "fp=1,fn=fee", "weights": "w"}),
        ("binary", {"maximize": "f1", "prevalence": 0.05}),
        ("multiclass", {"review_cost": 0.3}),
    ],
)
def test_tune_equals_one_machine_past_the_calibrators_sample(client, tmp_path, monkeypatch, task, objective):
    write_parts(table(task), tmp_path / "parts")
    monkeypatch.setattr(fit, "FITTED_SCORES", 2_000)
    client.run(exec, "from seuil.calibration import fit; fit.FITTED_SCORES = 2_000", {})
    options = {"score_prefix": "p_", "calibration": "temperature", **objective}
    far, near = (seuil.tune(tmp_path / "parts", "y", cluster=cluster, **options) for cluster in (client, None))
    assert "cluster_not_crossed" in codes(far.validation)
    assert far.rule.threshold == (near.rule.threshold and pytest.approx(near.rule.threshold, rel=1e-7))
    assert far.calibrator.bends[0].y == pytest.approx(near.calibrator.bends[0].y, rel=1e-7)
    assert far.validation["log_loss"].value == pytest.approx(
        near.test(tmp_path / "parts", all_rows=True)["log_loss"].value
    )


def test_a_promise_from_a_sample_says_so(client, tmp_path, monkeypatch):
    write_parts(table("binary"), tmp_path / "parts")
    monkeypatch.setattr(fit, "FITTED_SCORES", 2_000)
    client.run(exec, "from seuil.calibration import fit; fit.FITTED_SCORES = 2_000", {})
    model = seuil.tune(tmp_path / "parts", "y", score_prefix="p_", require="recall>=0.9", cluster=client)
    assert "cluster_sampled_rule" in codes(model.validation)
    assert model.validation["recall"].value > 0.9


def test_test_leaves_out_learnt_rows_as_one_machine_does(cli, client, loan_model):
    seuil.train(loans(), like=loan_model, require="recall>=0.5").save("loans.seuil")
    write_parts(pl.concat([loans(), loans(2_600, seed=1)]), "parts", by="status")
    command = ["test", "loans.seuil", "parts", "--by", "job", "--json"]
    far = cli(*command, "--cluster", client.scheduler.address, "--report", "far.html")
    assert (far["rows"], far["learnt_rows_left_out"]) == (2_680, 320)
    assert_alike(far, cli(*command))


@pytest.mark.parametrize("made", [{"target": "kind", "review_cost": 0.2}, {"target": "tags", "multilabel": True}])
def test_test_with_new_classes(client, tmp_path, made):
    model = seuil.train(letters(), use="text", algorithm="linear", **made)
    extra = pl.DataFrame({"text": ["tax due", ""], "kind": "a memo", "tags": "archived"})
    write_parts(pl.concat([letters(1_500, seed=1), extra]), tmp_path / "parts", "csv", by="kind")
    assert_alike(model.test(tmp_path / "parts", cluster=client).to_dict(), model.test(tmp_path / "parts").to_dict())


def test_predict_writes_each_part_once_for_a_model_and_an_input(cli, client, loan_model):
    loan_model.save("loans.seuil")
    write_parts(loans(900, seed=1), "parts", by="opened")
    command = ["predict", "loans.seuil", "parts", "--out", "out", "--cluster", client.scheduler.address]
    assert "900 rows in 4 parts" in cli(*command).stderr
    cli("predict", "loans.seuil", "parts", "--out", "whole.parquet")
    assert pl.read_parquet("out").equals(pl.read_parquet("whole.parquet"))
    Path("out/part-2.parquet").unlink()
    Path("out/.part-2.parquet.0123abcd.tmp").touch()
    loans(7, seed=2).write_parquet("parts/part-0.parquet")
    assert "277 rows in 2 parts" in cli(*command).stderr
    assert sorted(path.name for path in Path("out").iterdir()) == ["_seuil", *(f"part-{k}.parquet" for k in range(4))]
    assert "in 0 parts" in cli(*command).stderr
    seuil.train(loans(), like=loan_model, costs="fp=1,fn=1").save("loans.seuil")
    assert "in 4 parts" in cli(*command).stderr
    assert "among the input" in cli(*command[:3], "--out", "parts", *command[5:], code=2).stderr


def test_a_cluster_replaces_no_input(cli, client, loan_model):
    options = ("--out", "out", "--cluster", client.scheduler.address)
    for folder in ("parts", "out"):
        Path(folder).mkdir()
    for name in "ab":
        loans(30).write_csv(f"parts/{name}.csv")
    seuil.Classifier(loan_model._fitted).save("out/b.csv")
    assert "would be lost" in cli("predict", "out/b.csv", "parts", *options, code=2).stderr
    Path("out/b.csv").rename("m.seuil")
    Path("out/b.csv").hardlink_to("parts/a.csv")
    assert "would be lost" in cli("predict", "m.seuil", "parts", *options, code=2).stderr
    assert list(Path("out").iterdir()) == [Path("out/b.csv")]


def test_a_local_cluster_leaves_its_caller_as_it_was(client, monkeypatch):
    def state():
        default = Client.current()
        return dict(os.environ), deepcopy(dask.config.config), default, multiprocessing.get_start_method(True)

    def fail_after_a_restart():
        with dask_cluster.connected("local"):
            assert dict(os.environ) == before[0]
            Client.current().restart()
            assert dask.delayed(os.getenv)("OMP_NUM_THREADS").compute() == "1"
            raise ZeroDivisionError

    monkeypatch.setenv("SEUIL_THREADS", "1")
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    with Client(client.scheduler.address):
        before = state()
        with pytest.raises(ZeroDivisionError):
            fail_after_a_restart()
        assert state() == before


def test_a_worker_killed_while_ranking_changes_nothing(client, tmp_path):
    truth, scores = binary_scores(6_000)

    def deadly(block, block_id=None):
        """The fourth block is read once for each pass; its last reading kills the worker."""
        if block_id == (3,) and len(list(tmp_path.iterdir())) < 3:
            (tmp_path / str(len(list(tmp_path.iterdir())))).touch()
            if len(list(tmp_path.iterdir())) == 3:
                os._exit(1)
        return block

    lazy = da.from_array(scores, chunks=1_000).map_blocks(deadly, dtype=float)
    with client.as_current():
        far = seuil.evaluate(da.from_array(truth, chunks=1_000), lazy)
    assert len(list(tmp_path.iterdir())) == 3
    assert_alike(far.to_dict(), seuil.evaluate(truth, scores).to_dict())
    client.wait_for_workers(2, timeout=60)


def test_a_bad_part_is_named(cli, client):
    write_parts(table("binary"), "parts")
    command = ["evaluate", "parts", "--target", "y", "--score-prefix", "p_", "--cluster", client.scheduler.address]
    whole = Path("parts/part-3.parquet").read_bytes()
    for damaged in (whole[:5_000], whole[:4] + bytes(5_000) + whole[5_004:]):
        Path("parts/part-3.parquet").write_bytes(damaged)
        assert "part-3.parquet" in cli(*command, code=2).stderr
    table("binary").with_columns(pl.col("p_bad").cast(float).shift(-1, fill_value=7)).write_parquet(
        "parts/part-3.parquet", row_group_size=250
    )
    assert 'part-3.parquet, column "p_bad", row 4000: 7' in cli(*command, code=2).stderr


def test_an_absent_scheduler_or_extra_is_explained(cli, monkeypatch):
    table("binary", 50).write_csv("rows.csv")
    command = ["evaluate", "rows.csv", "--target", "y", "--score-prefix", "p_", "--cluster"]
    monkeypatch.setattr(dask_cluster, "_PATIENCE", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "No Dask scheduler answers" in cli(*command, f"tcp://127.0.0.1:{closed.getsockname()[1]}", code=2).stderr
    monkeypatch.setattr(Client, "start", lambda *_, **__: pytest.fail("a number was taken for an address"))
    assert "is no address" in cli(*command, "4", code=2).stderr
    for name in [name for name in sys.modules if name.startswith("seuil.execution.dask_")]:
        monkeypatch.delitem(sys.modules, name)
    for name in ("dask", "distributed"):
        monkeypatch.setitem(sys.modules, name, None)
    assert "[cluster]" in cli(*command, "local", code=2).stderr


def test_columns_of_a_shuffled_or_merged_frame_stay_aligned():
    truth, scores = binary_scores(6_000)
    rows = pd.DataFrame({"id": np.random.default_rng(0).permutation(6_000), "y": truth, "p": scores})
    labels, scored = (dd.from_pandas(rows[["id", name]], npartitions=count) for name, count in (("y", 8), ("p", 5)))
    for lazy in (
        labels.merge(scored, on="id"),
        dd.from_pandas(rows.assign(id=rows["id"] % 50), npartitions=8).shuffle("id"),
    ):
        found = seuil.evaluate(lazy["y"], lazy["p"], metrics=["roc_auc", "log_loss"])
        assert found["roc_auc"].value == pytest.approx(seuil.metrics.roc_auc(truth, scores), rel=1e-12)
        assert found["log_loss"].value == pytest.approx(seuil.metrics.log_loss(truth, scores), rel=1e-12)


def test_booleans_in_one_part_and_numbers_in_another_are_one_type_or_refused(cli, client):
    for k, labels in enumerate(([0, 1], [False, True])):
        pl.DataFrame({"y": labels, "d": [0, 1]}).write_parquet(f"{k}.parquet")
        pl.DataFrame({"y": labels, "d": [0, 1]}).write_ndjson(f"{k}.jsonl")
    options = ["--target", "y", "--predicted", "d", "--cluster", client.scheduler.address]
    assert cli("evaluate", "*.parquet", *options, "--json")["metrics"]["accuracy"]["value"] == 1
    assert "Write them alike" in cli("evaluate", "*.jsonl", *options, code=2).stderr


def test_tuning_rows_that_repeat_are_recognised(client, tmp_path):
    write_parts(table("binary", 300).with_columns(pl.col("p_bad").round(2)), tmp_path / "parts")
    with pytest.raises(seuil.SeuilError, match="every row"):
        seuil.tune(tmp_path / "parts", "y", score_prefix="p_").test(tmp_path / "parts", cluster=client)


def test_bins_and_gaps_are_those_of_one_machine(cli, client):
    write_parts(table("binary"), "parts", by="fee")
    command = [
        "evaluate",
        "parts",
        "--target",
        "y",
        "--score",
        "p_bad",
        "--positive",
        "bad",
        "--by",
        "zone+fee",
        "--json",
    ]
    far, near = cli(*command, "--cluster", client.scheduler.address), cli(*command)
    assert list(far["slices"]) == list(near["slices"])
    assert len(far["slices"]) == 10
    assert_alike(far, near)
