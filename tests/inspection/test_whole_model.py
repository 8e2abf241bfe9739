"""What `describe` and the command `explain` tell of a model."""

import pickle
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import codes, letters, loans
from scipy.special import logit

import seuil

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"


def table(rows, seed):
    """`tag` has so many values that a model learns them by heart, and they mean nothing."""
    rng = np.random.default_rng(seed)
    strong, weak = rng.normal(size=(2, rows))
    columns = {"tag": np.char.add("t", rng.integers(150, size=rows).astype(str)), "weak": weak, "strong": strong}
    frame = pl.DataFrame(columns | {"y": rng.logistic(size=rows) < 2 * strong - 0.8 * weak - 1})
    return frame.with_columns(weak=pl.when(pl.int_range(rows) % 10 > 0).then("weak"))


@pytest.fixture(scope="module")
def model():
    return seuil.train(table(1_000, 0), "y", algorithm="linear")


def test_importance_comes_from_rows_that_were_not_learnt(model):
    for described in (model.describe(), model.describe(table(1_000, 0)), model.describe(table(1_000, 1))):
        found = described.importance
        assert list(found) == ["strong", "weak", "tag"]
        assert found["weak"].value < found["strong"].low
        assert found["tag"].low < 0.001 < found["weak"].value
    assert model.describe(table(1_000, 0)).to_dict()["explained"]["rows"] == 200


def test_the_interval_of_an_importance_covers_that_of_many_rows(model):
    truth = np.mean([model.describe(table(2_000, seed)).importance["strong"].value for seed in range(100, 110)])
    found = [model.describe(table(200, seed)).importance["strong"] for seed in range(1, 61)]
    assert np.mean([own.low <= truth <= own.high for own in found]) >= 0.85
    assert np.mean([own.high - own.low for own in found]) < 6 * np.std([own.value for own in found])


def test_effects_follow_the_law_over_the_distribution(model):
    columns = model.describe().to_dict()["explained"]["columns"]
    bins = columns["strong"]["bins"]
    assert [own["share"] for own in bins] == pytest.approx([0.1] * 10, abs=0.005)
    assert [own["effects"]["True"] for own in bins] == pytest.approx([2 * own["median"] for own in bins], abs=0.9)
    assert columns["weak"]["missing"] == pytest.approx(0.1, abs=0.02)
    assert columns["weak"]["bins"][-1]["kind"] == "empty"
    assert columns["strong"]["range"] == [bins[0]["low"], bins[-1]["high"]]


def test_without_labels_columns_are_ranked_by_effect(model):
    described = model.describe(table(300, 1).drop("y"))
    assert codes(described) == ["importance_needs_labels"]
    assert next(iter(described.importance)) == "strong"
    assert described.to_frame()["importance"].null_count() == 3


def test_points_add_up_to_the_logit():
    rows = loans().with_columns(pl.col("opened").dt.offset_by("-30y"))
    model = seuil.train(rows, "status", positive="bad", algorithm="linear", calibration="none")
    points = model.describe().to_dict()["points"]
    amount, job, opened = points["columns"]["amount"][2], points["columns"]["job"][1], points["columns"]["opened"]
    day = datetime.fromisoformat(opened[0]["value"])
    phases = {"month": day.month, "weekday": day.isoweekday(), "day_of_month": min(28, (day.day - 1) // 3 * 3 + 1)}
    of_day = [line for line in opened if phases.get(line["kind"], -1) == line.get("value")]
    lines = [amount, job, points["columns"]["age"][-1], opened[0], *of_day]
    answer = model.predict_one({"amount": amount["value"], "job": job["value"], "age": None, "opened": day})
    assert points["base"][0] + sum(line["points"][0] for line in lines) == pytest.approx(
        logit(answer["p_bad"]), abs=1e-4
    )
    assert seuil.train(rows, "status", algorithm="trees", effort="quick").describe().to_dict()["points"] is None


def test_each_report_has_the_section(model):
    reloaded = pickle.loads(pickle.dumps(model))
    for result in (
        model.validation,
        reloaded.info(),
        model.test(table(1_000, 0)),
        pickle.loads(pickle.dumps(model.describe())),
    ):
        page = result.to_html()
        assert all(part in page for part in ('data-chart="importance"', 'data-chart="effect:strong"', ">Points</h2>"))
    assert model.describe().plot("effect:tag").to_dict()["layer"]


def test_the_command_speaks_french_and_keeps_names_as_text(cli):
    letters(150).with_columns(pl.Series("<b>[red]", ["<i>", "\x1b[2J", "c"] * 50)).drop("tags").write_csv("mail.csv")
    cli("train", "mail.csv", "--target", "kind", "--algorithm", "linear", "--out", "m.seuil")
    printed = cli("explain", "m.seuil", "mail.csv", "--lang", "fr", "--report", "r.html").stdout
    assert "effet moyen" in printed
    assert "<b>[red]" in printed
    assert "\x1b[2J" not in printed
    assert "<i>" not in Path("r.html").read_text("utf-8").replace("<i style", "")
    assert "payment" in str(cli("explain", "m.seuil", "--json")["model"]["strongest"]["invoice"])


def test_info_names_the_data_and_the_time_and_the_digest_ignores_them(tmp_path, monkeypatch):
    rows, before = loans(120), datetime.now(UTC).replace(microsecond=0)
    first = seuil.train(rows, "status", algorithm="linear").info().to_dict()
    assert before <= datetime.fromisoformat(first["created"]) <= datetime.now(UTC)
    monkeypatch.setattr("seuil.training.assembly.now", lambda: "2001-01-01T00:00:00Z")
    rows.reverse().write_csv(tmp_path / "again.csv")
    again = seuil.train(tmp_path / "again.csv", "status", algorithm="linear").info()
    assert [again.to_dict()[key] for key in ("digest", "data_digest")] == [first["digest"], first["data_digest"]]
    assert "2001-01-01" in str(again)
    corrected = rows.with_columns(rows["status"].clone().scatter(0, "bad" if rows["status"][0] == "good" else "good"))
    assert seuil.train(corrected, "status", algorithm="linear").info().to_dict()["data_digest"] != first["data_digest"]


def test_a_model_of_format_1_gives_what_it_has_and_the_rest_from_rows():
    model = seuil.load(FORMAT_1 / "binary.seuil")
    alone = model.describe()
    assert codes(alone) == ["importance_needs_rows", "not_centred"]
    assert alone.to_dict()["points"]["columns"]["job"]
    assert "Points" in alone.to_text(verbose=True)
    assert ">Points</h2>" in alone.to_html()
    assert next(iter(model.describe(loans(300, seed=3)).importance)) == "amount"
    assert "created" not in model.info().to_dict()


def test_a_number_has_no_two_knots_so_close_that_they_make_a_cliff():
    rng = np.random.default_rng(0)
    income = rng.normal(2_000, 400, 2_000).round(1)
    model = seuil.train({"income": income, "y": rng.logistic(size=2_000) < income / 400 - 5}, "y", algorithm="linear")
    knots = [line["value"] for line in model.describe().to_dict()["points"]["columns"]["income"][:-1]]
    assert np.diff(knots).min() > 20
