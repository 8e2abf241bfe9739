"""`monitor`: drift with its cause, figures without labels, and what labels then say."""

import json
import pickle
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import TOPICS, codes, letters, loans, multiclass_scores

import seuil
from seuil.inspection import row_sample

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"
COSTS = "fp=1,fn=3"


def table(rows, seed):
    rng = np.random.default_rng(seed)
    income, debt = rng.normal(size=(2, rows))
    marital = rng.choice(["single", "married", "widow"], rows, p=[0.5, 0.4, 0.1])
    risk = 1.5 * debt - income + (marital == "single") - 1.8
    columns = {"marital": marital, "income": (2_000 + 400 * income).round(), "debt": debt.round(3)}
    return pl.DataFrame(columns | {"y": np.where(rng.logistic(size=rows) < risk, "bad", "good")})


def drawn(seed, weights):
    """A thousand fresh rows, each as likely as an expression of its cells says."""
    pool = table(20_000, seed)
    chances = pool.select(weights).to_series().cast(float).to_numpy()
    return pool[np.random.default_rng(seed).choice(20_000, 1_000, p=chances / chances.sum())]


@pytest.fixture(scope="module")
def model():
    return seuil.train(table(5_000, 0), "y", positive="bad", costs=COSTS, algorithm="linear")


def test_rows_of_the_same_source_seldom_raise_anything(model):
    results = [model.monitor(table(rows, seed)) for seed in range(1, 21) for rows in (30, 1_500)]
    assert sum(not result.ok for result in results) <= 1
    assert list(results[-1].to_dict()["columns"]) == ["debt", "income", "marital"], (
        "by how much the model leans on them"
    )


@pytest.mark.parametrize(
    ("change", "column", "code", "speaks_of_unit"),
    [
        (pl.lit("single"), "marital", "drift_stuck", False),
        (pl.lit(0.0), "income", "drift_stuck", False),
        (pl.col("income") * 100, "income", "drift_over", True),
        (pl.col("income") + 300, "income", "drift_over", False),
        (pl.col("marital").replace("married", "widow"), "marital", "drift_value", False),
        (pl.col("marital").replace("married", "wed"), "marital", "drift_category", False),
        (pl.when(pl.int_range(800) % 2 == 0).then("debt"), "debt", "drift_empty", False),
        ((pl.col("debt") / 3).round(3), "debt", "drift_range", False),
        (pl.when(pl.int_range(800) % 16 > 0).then("income").otherwise(-999), "income", "drift_beyond", False),
    ],
)
def test_a_column_that_moved_is_named_with_its_cause(model, change, column, code, speaks_of_unit):
    rows = table(800, 1).drop("y").with_columns(change.alias(column))
    result = model.monitor(rows)
    [cause] = result.to_dict()["columns"][column]["causes"]
    assert (result.ok, result.drifted, cause["code"]) == (False, [column], code)
    assert ("unit" in cause["message"]) == speaks_of_unit
    with pytest.warns(seuil.SeuilWarning) as said:
        model.predict(rows)
    assert any(cause["message"] in str(warning.message) for warning in said)


def test_psi_is_the_textbooks(model):
    column = model.monitor(table(800, 1).with_columns(pl.col("income") + 200)).to_dict()["columns"]["income"]
    now, before = np.array([(own["share"], own["before"]) for own in column["bins"]]).T
    assert before == pytest.approx([0.1] * 10, abs=0.005)
    assert column["psi"] == pytest.approx(((now - before) * np.log(now / before)).sum())
    assert 0.15 < column["psi"] < 0.4


def test_a_value_that_was_nearly_constant_in_training_is_not_stuck_in_a_small_batch():
    rows = table(1_000, 0).with_columns(flag=pl.Series(["yes"] * 10 + ["no"] * 990))
    assert seuil.train(rows, "y", algorithm="linear").monitor(table(100, 1).with_columns(flag=pl.lit("no"))).ok


@pytest.mark.parametrize(
    ("weights", "assumes"),
    [((0.9 * pl.col("debt")).exp(), "assumes_inputs"), (1 + 2 * (pl.col("y") == "bad"), "assumes_shares")],
    ids=["inputs", "class shares"],
)
def test_estimates_follow_a_shift_and_their_intervals_cover_it(model, weights, assumes):
    covered, errors, stale, assumed = [], [], [], []
    for seed in range(1, 13):
        rows = drawn(seed, weights)
        result, real = model.monitor(rows.drop("y")), model.test(rows, all_rows=True)
        figures = result.estimated | {"share": seuil.Estimate(**result.to_dict()["shares"]["bad"])}
        truths = {name: real[name].value for name in result.estimated} | {"share": (rows["y"] == "bad").mean()}
        covered += [figure.low <= truths[name] <= figure.high for name, figure in figures.items()]
        errors += [abs(figure.value - truths[name]) for name, figure in result.estimated.items()]
        stale += [abs(model.validation[name].value - truths[name]) for name in result.estimated]
        assumed.append(result.to_dict()["assumes"]["code"])
    assert list(result.estimated) == ["cost", "accuracy", "precision", "recall"]
    assert np.mean(covered) >= 0.9
    assert np.mean(errors) < 0.4 * np.mean(stale)
    assert max(figure.high - figure.low for figure in figures.values()) < 0.35
    assert assumed.count(assumes) >= 10


def test_labels_give_the_real_figures_even_if_only_flagged_rows_have_them(model):
    rows = table(2_000, 1)
    flagged = model.predict(rows)["decision"] == "bad"
    result = model.monitor(rows.with_columns(y=pl.when(flagged).then("y")))
    actual = result.to_dict()["actual"]
    assert (result.ok, actual["rows"]) == (True, flagged.sum())
    assert actual["metrics"]["precision"]["value"] == pytest.approx((rows["y"].filter(flagged) == "bad").mean())


def test_labels_contradict_the_estimate_when_the_link_has_changed(model):
    rows = table(2_000, 1)
    result = model.monitor(rows.with_columns(y=pl.when(pl.int_range(2_000) < 300).then(pl.col("y").shuffle(0))))
    assert (result.ok, result.drifted, codes(result)[0]) == (False, [], "contradicted")


def test_labels_give_the_real_share_of_each_class(model):
    rows = table(2_000, 1).with_columns(y=pl.when(pl.int_range(2_000) < 1_000).then(pl.lit("bad")).otherwise("y"))
    result, share = model.monitor(rows), (rows["y"] == "bad").mean()
    assert result.to_dict()["actual"]["shares"]["bad"]["value"] == pytest.approx(share)
    assert f'a share of "bad" of {share:.1%}' in result.warnings[0].text()
    assert f"{share:.3f}" in next(line for line in result.to_text().splitlines() if line.startswith("  share of"))


def test_learnt_rows_give_no_real_figure(model):
    result = model.monitor(table(5_000, 0))
    assert (result.to_dict()["actual"]["rows"], codes(result)) == (1_000, ["used_labels_left_out"])


def test_the_command_checks_each_period_and_exits_for_a_scheduler(model, cli):
    model.save("m.seuil")
    rows = table(2_400, 1).with_columns(day=pl.Series([date(2025, 1, 1) + timedelta(k // 20) for k in range(2_400)]))
    rows.drop("y").write_csv("fine.csv")
    found = cli("monitor", "m.seuil", "fine.csv", "--time", "day", "--by", "marital", "--json")
    assert (found["ok"], list(found["periods"])) == (True, ["2025-01", "2025-02", "2025-03", "2025-04"])
    assert found["slices"]["single"]["rows"] == (rows["marital"] == "single").sum()
    assert any(gap["real"] and gap["higher"] == "single" for gap in found["gaps"])
    stuck = pl.when(pl.col("day") >= date(2025, 4, 21)).then(pl.lit("widow")).otherwise("marital")
    rows.with_columns(marital=stuck).write_csv("stuck.csv")
    flags = ("monitor", "m.seuil", "stuck.csv", "--time", "day", "--period", "week")
    run = cli(*flags, "--report", "r.html", "--lang", "fr", code=1)
    assert "bloquée" in run.stdout
    assert "bloquée" not in run.stderr
    assert all(
        f'data-chart="{name}"' in Path("r.html").read_text("utf-8") for name in ("period:cost", "psi", "drift:marital")
    )
    periods = json.loads(cli(*flags, "--json", code=1).stdout)["periods"]
    assert [name for name, own in periods.items() if not own["ok"]] == ["2025-W17", "2025-W18"]
    for wrong in (("--time", "marital"), ("--period", "week"), ("--time", "debt", "--period", "day"), ("--by", "no")):
        cli("monitor", "m.seuil", "fine.csv", *wrong, code=2)


def test_a_long_stream_is_sampled_and_keeps_its_few_labels(model, tmp_path, monkeypatch):
    rows = table(9_000, 1).with_columns(y=pl.when(pl.int_range(9_000) % 100 == 0).then("y"))
    for k, part in enumerate(rows.iter_slices(600)):
        part.write_csv(tmp_path / f"{k:02}.csv")
    whole = model.monitor(tmp_path)
    monkeypatch.setattr(row_sample, "_MOST_ROWS", 1_000)
    result = model.monitor(tmp_path)
    found = result.to_dict()
    assert (found["rows"], found["sampled"], found["actual"]["rows"]) == (9_000, 1_000, 90)
    assert found["actual"]["metrics"] == whole.to_dict()["actual"]["metrics"]
    assert result.estimated["accuracy"].value == pytest.approx(whole.estimated["accuracy"].value, abs=0.03)
    assert "sample of 1,000" in str(result)


def test_a_stated_prevalence_is_the_mix_to_expect():
    model = seuil.train(table(5_000, 0), "y", positive="bad", prevalence=0.6, algorithm="linear")
    assert model.monitor(drawn(1, 1 + 3.3 * (pl.col("y") == "bad")).drop("y")).ok
    assert not model.monitor(table(1_000, 1).drop("y")).ok


def test_costs_by_row_are_estimated_where_their_column_is_given():
    rows = table(2_000, 0).with_columns(stake=pl.col("income") / 400)
    model = seuil.train(
        rows, "y", positive="bad", costs="fp=1,fn=stake", ignore="stake", algorithm="linear", rule="sweep"
    )
    new = table(2_000, 1).with_columns(stake=pl.col("income") / 400)
    cost = model.monitor(new.drop("y")).estimated["cost"]
    assert cost.low < model.test(new)["cost"].value < cost.high < 1.6 * cost.low
    assert "cost_not_estimated" in codes(model.monitor(new.drop("y", "stake")))


@pytest.mark.parametrize(
    "options",
    [
        {"target": "kind", "review_cost": 0.2},
        {"target": "tags", "multilabel": True, "costs": "fp=1,fn=2", "review_cost": 0.4},
    ],
    ids=["multiclass", "multilabel"],
)
def test_texts_of_several_classes_are_estimated_too(options):
    def mail(rows, seed):
        """A fifth of the tags are another row's."""
        mixed = pl.when(pl.int_range(rows) % 5 == 4).then(pl.col("tags").shift()).otherwise("tags")
        return letters(rows, seed, noise=0.5).with_columns(tags=mixed)

    model, new = seuil.train(mail(1_500, 0), use="text", **options), mail(1_000, 1)
    result, real = pickle.loads(pickle.dumps(model.monitor(new["text"].to_list()))), model.test(new)
    assert result.ok
    assert len(result.estimated) == 5
    for name, figure in result.estimated.items():
        assert figure.low <= real[name].value <= figure.high < figure.low + 0.25, name
    assert model.monitor(new).to_dict()["actual"]["rows"] > 900
    assert "<svg" in result.to_html()
    assert result.to_frame()["metric"].to_list() == list(result.estimated)


def test_another_models_scores_are_watched_by_their_decisions():
    def scores(seed):
        truth, chances = multiclass_scores(2_000, 3, seed)
        return pl.DataFrame(chances, ["a", "b", "c"]).with_columns(y=pl.Series(["a", "b", "c"]).gather(truth))

    model = seuil.tune(scores(0), "y", score=["a", "b", "c"])
    assert model.monitor(scores(1)).ok
    result = model.monitor(scores(1).filter((pl.col("y") == "a") | (pl.int_range(2_000) % 3 == 0)).drop("y"))
    assert codes(result) == ["drift_decisions"]
    assert result.to_dict()["shares"]["a"]["low"] < 0.6 < result.to_dict()["shares"]["a"]["high"]


def test_a_model_of_format_1_gets_what_its_file_allows():
    model, rows = seuil.load(FORMAT_1 / "binary.seuil"), loans(400, seed=4)
    result = model.monitor(rows)
    assert (result.ok, codes(result)) == (True, ["no_distributions"])
    assert result.to_dict()["columns"]["amount"]["psi"] is None
    assert "cost" in result.estimated
    assert set(model.monitor(rows.with_columns(age=40, amount=pl.col("amount") * 100)).drifted) == {"amount", "age"}


def test_a_single_row_is_too_few_and_none_is_refused(model):
    assert codes(model.monitor(table(1, 1).drop("y"))) == ["too_few_to_monitor"]
    with pytest.raises(seuil.SeuilError, match="no rows"):
        model.monitor(table(1, 1).clear())


def test_single_precision_is_no_drift():
    def rated(rows, seed):
        return table(rows, seed).with_columns(rate=np.random.default_rng([seed, 1]).choice([0.1, 0.2, 0.3, 0.7], rows))

    model = seuil.train(rated(1_000, 0), "y", algorithm="linear")
    assert model.monitor(rated(1_000, 1).cast({pl.Float64: pl.Float32}).cast({pl.Float32: pl.Float64})).ok


def test_a_class_that_is_never_decided_counts_in_a_macro_average_as_it_does_in_a_test():
    def graded(rows, seed):
        rare = np.random.default_rng([seed, 1]).random(rows) < 0.01
        return table(rows, seed).with_columns(y=pl.when(pl.Series(rare)).then(pl.lit("odd")).otherwise("y"))

    model, batches = (
        seuil.train(graded(3_000, 0), "y", algorithm="linear"),
        [graded(300, seed) for seed in range(1, 13)],
    )
    results = [model.monitor(batch).to_dict() for batch in batches]
    assert all(result["ok"] for result in results)
    for name in ("precision_macro", "recall_macro"):
        pairs = [(result["estimated"][name], result["actual"]["metrics"][name]["value"]) for result in results]
        assert sum(own["low"] <= real <= own["high"] for own, real in pairs) >= 10
        assert np.median([abs(own["value"] - real) for own, real in pairs]) < 0.04


def test_a_date_of_the_model_gives_the_same_periods_when_it_is_saved_as_serial_days(loan_model):
    rows = loans(200, seed=3)
    serial = rows.with_columns(pl.col("opened").cast(pl.Int32) + 25_569)
    as_dates, as_serials = (loan_model.monitor(own, time="opened").to_dict()["periods"] for own in (rows, serial))
    assert list(as_serials) == list(as_dates) == ["2023", "2024"]


@pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")
def test_a_model_that_has_seen_no_row_is_monitored_by_period():
    model = seuil.train(None, classes={name: " ".join(words) for name, words in TOPICS.items()})
    found = model.monitor(letters(200).with_columns(week=pl.int_range(200) % 2), time="week")
    assert [(own["rows"], own["columns"]) for own in found.to_dict()["periods"].values()] == [(100, {})] * 2
    assert str(found)
    assert found.to_html()
