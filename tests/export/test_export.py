import json
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import binary_scores, letters, loans, multiclass_scores, multilabel_scores, shops

import seuil
from seuil.export import decision_blocks, predictor_blocks
from seuil.export.edge_rows import edge_rows
from seuil.export.inputs import Inputs
from seuil.export.runtimes import as_expected

pytestmark = pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")
FORMAT_1 = Path(__file__).parents[1] / "formats/1"
ODD = ['l\'été "x"', "a\\b%s;--", "?\nb"]
ACTIONS = {
    "0": {"pay": 0, "ask": 1, "review": 0.7},
    "1": {"pay": 5, "ask": 1, "review": 0.7},
    "2": {"pay": 1, "ask": 0, "review": 0.7},
}


def visits(rows, seed):
    """Their risk follows the hour, the weekday, the month and a trend."""
    rng = np.random.default_rng(seed)
    hours = np.sort(rng.integers(0, 24 * 1_100, rows)) + 5_000 * seed
    frame = pl.DataFrame(
        {"at": [datetime(2021, 1, 1) + timedelta(hours=int(h)) for h in hours], "size": rng.normal(size=rows)}
    )
    at = pl.col("at").dt
    risk = 3 * (at.hour() < 8) + 3 * (at.weekday() > 5) + 3 * (at.month() > 9) + pl.col("size") + hours / 9_000 - 4.5
    return frame.with_columns(y=(risk > rng.logistic(size=rows)).cast(int))


def scored(make, rows, seed, scale="probability"):
    truth, chances = make(rows, seed=seed)
    scores = chances.reshape(rows, -1) ** 1.5
    scores = scores / scores.sum(axis=1, keepdims=True) if make is multiclass_scores else scores
    scores = {"probability": scores, "logit": np.log(scores), "rank": 800 * scores}[scale]
    labels = (
        [[str(k) for k in np.flatnonzero(row)] for row in truth] if truth.ndim == 2 else truth.astype(int).astype(str)
    )
    return pl.DataFrame(
        {f"s_{k}": own for k, own in enumerate(scores.T)} | {"y": labels, "amount": np.arange(rows) % 9.0}
    )


def three(rows, seed):
    return multiclass_scores(rows, 3, seed)


def kinds(rows, seed):
    frame = shops(rows, seed)
    return frame.with_columns(status=(pl.col("status").eq("bad").cast(int) + (pl.col("price") > 55)).cast(str))


def odd_names(rows, seed):
    frame = loans(rows, seed).with_columns(
        pl.col("job").replace(["clerk", "farmer", "nurse"], ODD), pl.col("status").replace("bad", ODD[0])
    )
    return frame.rename({"amount": ODD[0], "age": "decision", "job": ODD[1], "opened": "v1"})


def pairs(rows, seed):
    rng = np.random.default_rng(seed)
    boss, role, code = rng.integers(500, size=rows), rng.integers(3, size=rows), rng.integers(60, size=rows) * 37.5
    risk = 3 * ((boss + role) % 2) + 3 * (code // 37.5 * 7 % 11 > 5) - 3
    return pl.DataFrame(
        {"boss": [f"é{b}" for b in boss], "role": role.astype(str), "code": code, "y": risk > rng.logistic(size=rows)}
    )


def tags(rows, seed):
    return (
        loans(rows, seed)
        .with_columns(old=pl.col("age") > 50, bad=pl.col("status") == "bad", big=pl.col("amount") > 900)
        .drop("status")
    )


BINARY = {"target": "status", "positive": "bad"}
LINEAR, QUICK = {"algorithm": "linear"}, {"effort": "quick"}
TRAINED = {
    "linear with review": (loans, 400, BINARY | LINEAR | {"costs": "fp=1,fn=5", "review_cost": 0.5}),
    "costs by row": (loans, 400, BINARY | LINEAR | {"costs": "fp=900,fn=amount", "review_cost": 300, "rule": "bayes"}),
    "odd names": (odd_names, 400, LINEAR | {"target": "status"}),
    "calendar": (visits, 2_500, LINEAR | {"target": "y", "review_cost": 0.2}),
    "time": (visits, 2_500, QUICK | {"target": "y", "time": "at", "algorithm": "trees"}),
    "trees": (shops, 400, BINARY | QUICK | {"algorithm": "trees"}),
    "statistics": (pairs, 2_000, QUICK | {"target": "y", "algorithm": "trees", "type": "role=category"}),
    "network": (kinds, 400, QUICK | {"target": "status", "hidden": (8, 4), "costs": ACTIONS}),
    "multilabel": (tags, 400, LINEAR | {"target": ["old", "bad", "big"], "review_cost": 0.3}),
}
TUNED = {
    "rank": (binary_scores, "rank", {"calibration": "isotonic", "maximize": "f1"}),
    "spline": (
        binary_scores,
        "probability",
        {"calibration": "spline", "gains": "tp=amount,fp=-2", "positive": "0", "rule": "bayes"},
    ),
    "vector": (multiclass_scores, "logit", {"calibration": "vector", "maximize": "f1_macro", "review_class": "2"}),
    "matrix": (multiclass_scores, "probability", {"calibration": "matrix", "require": "accuracy_decided>=0.7"}),
    "against the rest": (multiclass_scores, "probability", {"calibration": "isotonic", "review_cost": 0.3}),
    "labels": (multilabel_scores, "probability", {"calibration": "logistic", "maximize": "f1_macro"}),
}


@cache
def job(name):
    if name in TRAINED:
        make, rows, options = TRAINED[name]
        return seuil.train(make(rows, 0), **options), make(300, 1)
    make, scale, options = TUNED[name]
    scores = {"score": "s_0"} if make is binary_scores else {"score_prefix": "s_"}
    return seuil.tune(scored(make, 1_500, 0, scale), "y", scale=scale, **scores, **options), scored(make, 300, 1, scale)


def assert_as_predict(found, model, rows):
    expected = model.predict(rows)
    decisions = expected["decision"]
    words = [
        None if own is None else "|".join(map(str, own if isinstance(own, list) else [own]))
        for own in decisions.to_list()
    ]
    assert found.columns[-len(model.classes) - 2 :] == expected.drop("reason").columns
    assert (found["decision"].to_list(), found["status"].to_list()) == (words, expected["status"].to_list())
    chances = [f"p_{name}" for name in model.classes]
    np.testing.assert_allclose(found[chances].to_numpy(), expected[chances].to_numpy(), atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", [*TRAINED, *TUNED])
@pytest.mark.slow
def test_it_answers_as_predict_does(exported, name):
    model, rows = job(name)
    rows = rows.select(name for name in rows.columns if not rows[name].dtype.is_nested())
    assert_as_predict(exported(model, rows), model, rows)


@pytest.mark.parametrize("engine", ["postgres"], indirect=True)
@pytest.mark.parametrize("name", ["calendar", "statistics", "network", "rank", "against the rest"])
@pytest.mark.slow
def test_postgres_which_checks_no_export_is_right_on_the_edges_too(exported, name):
    model, _ = job(name)
    inputs = Inputs(model._fitted, {})
    rows = pl.DataFrame(as_expected(inputs.all, edge_rows(model._fitted, inputs))).sample(500, seed=0)
    found, expected = exported(model, rows), model.predict(rows)
    np.testing.assert_allclose(
        found.select("^p_.*$").to_numpy(), expected.select("^p_.*$").to_numpy(), atol=1e-6, rtol=0
    )
    assert (found["status"] == expected["status"]).mean() > 0.99


@pytest.mark.parametrize("engine", ["onnx", "sqlite"], indirect=True)
def test_models_of_format_1_are_exported_too(engine, tmp_path):
    models = [seuil.load(path) for path in sorted(FORMAT_1.glob("*.seuil"))]
    tables = [own for own in models if "text" not in {column.role for column in own._fitted.pipeline.scorer.features}]
    assert len(tables) >= 4
    for model in tables:
        model.export(tmp_path / "m.onnx") if engine == "onnx" else model.export(tmp_path / "m.sql", dialect=engine)


def test_missing_unseen_and_far_cells_go_as_in_predict_and_a_misspelt_date_is_unreadable(exported):
    model, rows = job("linear with review")
    rows = rows[:6].with_columns(
        amount=pl.Series([None, 1e9, 500, 500, None, 500]),
        job=pl.Series(["CLERK", "nurse", "astronaut", None, None, "nurse"]),
        opened=pl.Series(["2024-02-29", "2024-01-01T10:30", "2031-05-01 01:02:03.5", "", None, "31/01/2024"]),
    )
    found = exported(model, rows)
    assert_as_predict(found[:5], model, rows[:5])
    assert found["status"][[1, 4, 5]].to_list() == ["review", "review", "unreadable"]
    assert found["p_bad"].fill_nan(None)[5] is None


@pytest.mark.parametrize("engine", ["onnx", "duckdb", "sqlite"], indirect=True)  # PostgreSQL refuses the whole query
def test_a_day_that_the_calendar_lacks_is_unreadable(exported):
    model, rows = job("linear with review")
    dates = ["2000-02-29", "2024-02-29 10:30", "2023-03-29", "2023-02-29", "2100-02-29", "2023-04-31"]
    found = exported(model, rows[:6].with_columns(opened=pl.Series(dates)))
    assert (found["status"] == "unreadable").to_list() == [False] * 3 + [True] * 3


@pytest.mark.parametrize("date", ["24/10/23", "2024-01-31 10:00:00+02:00", "2024-01-31T10:00:00-05:00", "45000"])
def test_no_engine_guesses_at_a_date(exported, date):
    model, rows = job("linear with review")
    assert exported(model, rows[:1].with_columns(opened=pl.lit(date)))["status"].to_list() == ["unreadable"]


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_sqlite_takes_a_text_for_a_number_only_if_all_of_it_is_one(exported):
    model, rows = job("linear with review")
    rows = rows[:8].with_columns(amount=pl.Series(["764.5", " 1e3 ", "", "6 764", "1,5", "12-15", "1.234.567", "abc"]))
    found = exported(model, rows)
    assert_as_predict(found[:3], model, rows[:3])
    assert set(found["status"][3:]) == {"unreadable"}


def test_a_code_is_known_without_its_leading_zeros(exported):
    rows = loans().with_columns(
        pl.col("job").replace({"clerk": "06", "farmer": "007", "nurse": "13", "ingénieur": "00"})
    )
    model = seuil.train(rows, **BINARY, **LINEAR, type="job=category")
    assert_as_predict(exported(model, rows.with_columns(pl.col("job").cast(int))), model, rows)


def test_a_row_that_predict_would_refuse_is_unreadable(exported):
    rows = pl.DataFrame({"s_0": [0.5, None, 1.7, 0.5, 0.0], "amount": [1.0, 1, 1, None, 1]})
    assert exported(job("spline")[0], rows)["status"].to_list() == ["decided", *["unreadable"] * 3, "decided"]


def test_the_checked_rows_bring_their_spellings(exported):
    model, rows = job("linear with review")
    for spelt in (
        {"clerk": "Clérk", "ingénieur": "ingenieur"},
        {"clerk": " clerk\xa0", "ingénieur": "inge\u0301nieur "},
    ):
        own = rows.with_columns(pl.col("job").replace(spelt))
        assert_as_predict(exported(model, own, check=own), model, own)


def test_a_kept_column_must_be_among_the_checked_ones(tmp_path):
    model, rows = job("linear with review")
    with pytest.raises(seuil.SeuilError, match="jobb"):
        model.export(tmp_path / "m.sql", keep="jobb", check=rows)


@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "postgres"], indirect=True)
@pytest.mark.slow
def test_a_query_reads_any_table_and_keeps_its_ids(exported):
    model, rows = job("trees")
    rows = rows.with_columns(pl.int_range(pl.len()).alias(ODD[0]))
    found = exported(model, rows, table='step "1', keep=ODD[0])
    assert_as_predict(found.sort(ODD[0]), model, rows)


@pytest.mark.parametrize("suffix", [".onnx", ".sql"])
@pytest.mark.parametrize(
    ("name", "place", "function", "broken", "code"),
    [
        ("trees", predictor_blocks, "_in_singles", lambda values: values + 1e-5, "export_differs"),
        (
            "linear with review",
            decision_blocks,
            "_outliers",
            lambda _, inputs: inputs.values(["age"]) > 1e300,
            "export_decides_otherwise",
        ),
    ],
)
def test_an_export_that_differs_on_an_edge_is_not_written(
    tmp_path, monkeypatch, suffix, name, place, function, broken, code
):
    monkeypatch.setattr(place, function, broken)
    with pytest.raises(seuil.SeuilError) as error:
        job(name)[0].export(tmp_path / f"m{suffix}")
    assert (error.value.message.code, list(tmp_path.iterdir())) == (code, [])


@pytest.mark.parametrize("name", ["linear with review", "trees"])
@pytest.mark.slow
def test_no_row_gets_no_answer(exported, name):
    model, rows = job(name)
    assert exported(model, rows[:0]).is_empty()


def test_the_graph_is_standard_and_describes_itself(cli):
    onnx = pytest.importorskip("onnx")
    model, rows = job("odd names")
    model.save("m.seuil")
    rows.write_csv("rows.csv", separator=";", decimal_comma=True)
    told = cli("export", "m.seuil", "--out", "m.onnx", "--check", "rows.csv").stderr
    assert all(words in told for words in ("rows.csv (300 rows)", "2025-01-31", "Not carried over"))
    assert [line for line in told.splitlines() if "converted" in line and line.count('"') == 4 and "été" in line]
    graph = onnx.load("m.onnx")
    onnx.checker.check_model(graph, full_check=True)
    assert {node.domain for node in graph.graph.node} == {"", "ai.onnx.ml"}
    metadata = {own.key: own.value for own in graph.metadata_props}
    assert (metadata["digest"], json.loads(metadata["classes"])) == (model.digest(), model.classes)
    inputs = [(own["column"], own["name"]) for own in json.loads(metadata["inputs"])]
    assert inputs == list(zip(model.columns, [own.name for own in graph.graph.input], strict=True))


def test_a_linear_query_reads_as_a_scorecard(tmp_path):
    job("linear with review")[0].export(tmp_path / "m.sql")
    query = (tmp_path / "m.sql").read_text("utf-8")
    assert all(
        words in query
        for words in ('AS "points: amount"', 'AS "points: job"', "WHEN \"job\" IN ('clerk'", 'AS "score"')
    )


@pytest.mark.slow
def test_what_cannot_be_exported_is_refused_with_a_way_out(cli, monkeypatch):
    seuil.train(letters().select("text", "kind"), "kind").save("text.seuil")
    assert "seuil serve" in cli("export", "text.seuil", "--out", "m.onnx", code=2).stderr
    job("trees")[0].save("m.seuil")
    assert "untested" in cli("export", "m.seuil", "--out", "my.sql", "--dialect", "snowflake").stderr
    assert "untested" in Path("my.sql").read_text()
    for wrong in (
        ["--out", "m.pmml"],
        ["--out", "m.onnx", "--table", "t"],
        ["--out", "m.sql", "--dialect", "x"],
        ["--out", "m.sql", "--keep", "Status"],
    ):
        cli("export", "m.seuil", *wrong, code=2)
    seuil.train(shops(), **BINARY, **QUICK, hidden=(700, 700)).save("large.seuil")
    assert "--algorithm linear" in cli("export", "large.seuil", "--out", "m.sql", code=2).stderr
    assert not list(Path().glob("m.[so][qn]*"))
