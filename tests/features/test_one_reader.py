"""A value means the same to a model, whichever type or spelling it took on the way."""

import sqlite3
import warnings
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seuil
from seuil.api.predictions import write_predictions

pytestmark = pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")

ROWS = st.fixed_dictionaries(
    {
        "amount": st.none() | st.integers(0, 900_000).map(lambda cents: cents / 100),
        "ratio": st.integers(0, 2_000).map(lambda thousandths: thousandths / 1000),
        "shop": st.sampled_from([None, 1, 2, 3]),
        "zip": st.sampled_from(["01200", "06000", "75001"]),
        "job": st.sampled_from([None, "Clerk", "Élève"]),
        "owner": st.booleans(),
        "flag": st.booleans(),
        "day": st.none() | st.dates(date(2020, 1, 1), date(2024, 12, 31)),
        "at": st.integers(0, 500_000).map(lambda minutes: datetime(2024, 1, 1) + timedelta(minutes=minutes)),
        "opens": st.builds(time, st.integers(6, 20), st.integers(0, 59)),
        "stay": st.integers(2, 200).map(lambda hours: timedelta(hours=hours)),
    }
)


def as_typed_in_france(row):
    def amount(value, decimals):
        return "" if value is None else f"{value:,.{decimals}f}".translate(str.maketrans(",.", ".,"))

    return {
        "amount": amount(row["amount"], 2).removesuffix(",00"),
        "ratio": amount(row["ratio"], 3),
        "shop": "" if row["shop"] is None else f"{row['shop']}.0",
        "zip": row["zip"],
        "job": row["job"] or "NA",
        "owner": "oui" if row["owner"] else "non",
        "flag": str(int(row["flag"])),
        "day": "" if row["day"] is None else f"{row['day']:%d/%m/%Y}",
        "at": f"{row['at']:%d/%m/%Y %H:%M}",
        "opens": f"{row['opens']:%Hh%M}",
        "stay": f"{row['stay'].days} j {row['stay'].seconds // 3600} h",
    }


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng, rows = np.random.default_rng(0), []
    for _ in range(400):
        row = {
            "amount": int(rng.integers(900_000)) / 100,
            "ratio": int(rng.integers(2_000)) / 1000,
            "shop": [None, 1, 2, 3][rng.integers(4)],
            "zip": ["01200", "06000", "75001"][rng.integers(3)],
            "job": [None, "Clerk", "Élève"][rng.integers(3)],
            "owner": rng.random() < 0.5,
            "flag": rng.random() < 0.5,
            "day": date(2020, 1, 1) + timedelta(int(rng.integers(1_800))),
            "at": datetime(2024, 1, 1) + timedelta(minutes=int(rng.integers(500_000))),
            "opens": time(rng.integers(6, 21), rng.integers(60)),
            "stay": timedelta(hours=int(rng.integers(2, 201))),
        }
        score = row["amount"] / 4_000 + row["ratio"] + row["owner"] + row["stay"].days / 4 + rng.normal()
        rows.append(as_typed_in_france(row) | {"y": "bad" if score > 3.6 else "good"})
    path = tmp_path_factory.mktemp("one_reader") / "train.csv"
    pl.DataFrame(rows).write_csv(path, separator=";")
    seuil.train(path, "y", algorithm="linear", type={"shop": "category"}).save(path.with_suffix(".seuil"))
    return seuil.load(path.with_suffix(".seuil"))


def journeys(model, rows, folder):
    """The same rows, after each of the programs that they may come through."""
    typed = [as_typed_in_france(row) for row in rows]
    frame, pandas = pl.DataFrame(rows), pd.DataFrame(rows)
    yield "as in training", typed
    yield "in capitals", [row | {"job": row["job"].upper().replace("É", "E"), "zip": int(row["zip"])} for row in typed]
    yield "dicts", rows
    yield "polars", frame
    yield "pandas", pandas
    yield "pandas' own cells", pandas.to_dict("records")
    pl.DataFrame(typed).write_csv(folder / "typed.csv", separator=";")
    pandas.to_csv(folder / "pandas.csv", index=False)
    frame.write_parquet(folder / "polars.parquet")
    pandas.to_parquet(folder / "pandas.parquet")
    frame.write_ndjson(folder / "polars.jsonl")
    pandas.to_json(folder / "iso.json", orient="records", date_format="iso")
    with warnings.catch_warnings(action="ignore"):
        pandas.to_json(folder / "epoch.json", orient="records", date_format="epoch", date_unit="ms")
    pandas.to_excel(folder / "pandas.xlsx", index=False)
    for suffix in (".xlsx", ".csv", ".jsonl", ".parquet"):
        write_predictions(model, folder / "polars.parquet", folder / f"answered{suffix}")
    yield from ((path.name, path) for path in sorted(folder.iterdir()))
    yield "pandas' reading of the typed file", pd.read_csv(folder / "typed.csv", sep=";", dtype={"amount": str})
    with closing(sqlite3.connect(":memory:")) as database, warnings.catch_warnings(action="ignore"):
        pandas.assign(stay=[row["stay"].total_seconds() for row in rows]).to_sql("rows", database, index=False)
        database.row_factory = sqlite3.Row
        yield "sqlite", [dict(row) for row in database.execute("select * from rows")]


@settings(max_examples=12)
@given(st.lists(ROWS, min_size=1, max_size=5))
@pytest.mark.slow
def test_rows_get_the_same_probabilities_whichever_way_they_come(model, tmp_path_factory, rows):
    expected = [model.predict_one(row)["p_bad"] for row in rows]
    for name, data in journeys(model, rows, tmp_path_factory.mktemp("journeys")):
        answers = model.predict(data).to_dicts()
        if isinstance(data, list):
            answers += [model.predict_one(row) for row in data]
        assert [answer["p_bad"] for answer in answers] == pytest.approx(
            expected * (len(answers) // len(rows)), abs=1e-5
        ), name
        assert not any(answer["reason"] for answer in answers), name


def test_every_column_of_that_model_counts(model):
    assert model.info().to_dict()["columns"] == {
        **dict.fromkeys(("amount", "ratio", "flag", "opens", "stay"), "number"),
        **dict.fromkeys(("shop", "zip", "job", "owner"), "category"),
        **dict.fromkeys(("day", "at"), "date"),
    }
    others = {"amount": Decimal("8000"), "ratio": 2, "shop": 2, "zip": "06000", "job": "Élève", "owner": True}
    others |= {"flag": "TRUE", "day": 45_000, "at": np.datetime64("2024-06-02T15:00", "ns"), "opens": "7 pm"}
    for name, cell in (others | {"stay": np.timedelta64(100, "h")}).items():
        assert model.predict_one(ROW | {name: cell})["p_bad"] != model.predict_one(ROW)["p_bad"], name


ROW = {"amount": 10.0, "ratio": 1, "shop": 1, "zip": "01200", "job": "Clerk", "owner": "non", "flag": 0}
ROW |= {"day": "2021-01-05", "at": "2024-03-01 09:00", "opens": "09:00", "stay": "5 h"}


def test_an_unknown_value_is_named_on_its_own_row(model):
    rows = [ROW, ROW | {"job": "pilot", "amount": "inf"}, ROW | {"amount": None, "zip": None}, ROW | {"day": "soon"}]
    answers = model.predict(rows)
    assert answers["status"].to_list() == ["decided"] * 4
    assert answers["reason"].to_list() == [
        None,
        '"amount": "inf" is not a number, and counted as missing; '
        '"job": "pilot" is no value that the model learnt, and played no part',
        None,
        '"day": "soon" is not a date, and counted as missing',
    ]
    assert [model.predict_one(row)["reason"] for row in rows[:3]] == answers["reason"].to_list()[:3]
    with pytest.raises(seuil.SeuilError, match='"soon" is not a date'):
        model.predict_one(rows[3])


def test_a_row_in_review_keeps_its_reason_before_that_of_an_unknown_value():
    rng = np.random.default_rng(0)
    rows = {"x": rng.normal(size=300), "job": ["a", "b", "c"] * 100}
    model = seuil.train(rows | {"y": rows["x"] + rng.normal(size=300) > 0}, "y", algorithm="linear", review_cost=0.1)
    row = {"x": 0.0, "job": "z"}
    answer = model.predict_one(row)
    assert (answer["status"], answer["reason"].count("; "), '"z"' in answer["reason"]) == ("review", 1, True)
    assert model.predict([row])["reason"][0] == answer["reason"]


def test_a_file_that_proves_another_decimal_mark_is_followed_with_a_warning(model):
    with pytest.warns(seuil.SeuilWarning, match='decimal mark is "." here'):
        answers = model.predict([ROW | {"amount": "4.500"}, ROW | {"amount": "12.5"}])
    assert answers["p_bad"][0] == pytest.approx(model.predict_one(ROW | {"amount": 4.5})["p_bad"], abs=1e-6)


def test_a_column_that_differed_from_its_file_in_training_does_not_follow_the_file_later():
    amounts = [f"{i * 45.25:,.2f}".translate(str.maketrans(",.", ".,")) for i in range(200)]
    rows = {"amount": amounts, "latitude": [f"48.{i % 7}5" for i in range(200)], "big": [i > 44 for i in range(200)]}
    model = seuil.train(rows, "big", algorithm="linear")
    assert model.predict({"amount": ["4.500"], "latitude": ["48.25"]})["decision"].to_list() == [True]


def test_a_column_of_costs_is_read_with_the_mark_of_training():
    rng = np.random.default_rng(0)
    scores = rng.random(400)
    rows = {"p": scores, "y": rng.random(400) < scores, "amount": ["1.200,50", "3,25"] * 200}
    model = seuil.tune(rows, "y", score="p", costs="fp=100,fn=amount", rule="bayes")
    row = {"p": 0.3, "amount": "4.500"}
    assert [model.predict_one(row)["decision"], model.predict([row])["decision"][0]] == [True, True]
    assert model.predict_one(row | {"amount": 4.5})["decision"] is False


def opening_hours(offset):
    cells = [f"2024-{i % 11 + 1:02}-{i % 25 + 1:02}T{i % 24:02}:30:00{offset}" for i in range(960)]
    return seuil.train({"at": cells, "open": [9 <= i % 24 < 11 for i in range(960)]}, "open", algorithm="linear")


@pytest.mark.parametrize(
    ("offset", "cells"),
    [
        (
            "",
            [
                "2024-07-03T09:30:00+05:30",
                datetime(2024, 7, 3, 9, 30, tzinfo=timezone(timedelta(hours=-4))),
                datetime(2024, 7, 3, 9, 30, tzinfo=ZoneInfo("Europe/Paris")),
            ],
        ),
        ("+02:00", ["2024-07-03T09:30:00", datetime(2024, 7, 3, 7, 30, tzinfo=UTC), "2024-07-03T13:00:00+05:30"]),
    ],
)
def test_times_keep_their_clock_if_training_had_no_offset_and_else_their_instant(offset, cells):
    model = opening_hours(offset)
    expected = model.predict_one({"at": f"2024-07-03T09:30:00{offset}"})
    assert expected["decision"] is True
    for cell in cells:
        answers = [model.predict_one({"at": cell}), *model.predict(pd.DataFrame({"at": [cell]})).to_dicts()]
        assert [answer["p_True"] for answer in answers] == pytest.approx([expected["p_True"]] * 2, abs=1e-6), cell
    with pytest.warns(seuil.SeuilWarning, match="offset from UTC"):
        model.predict({"at": cells[:1]})


def trained_on(cells, **options):
    return seuil.train({"x": cells, "y": [k < 100 for k in range(len(cells))]}, "y", algorithm="linear", **options)


def warning_codes(model):
    return {warning["code"] for warning in model.info().to_dict()["warnings"]}


def test_another_currency_is_named_and_never_taken_for_that_of_training():
    model = trained_on([f"{k * 11},50 €" for k in range(300)])
    answers = model.predict({"x": ["1500 €", "1500 EUR", "1500", "1500 ¥", "$1,500", None]})
    assert answers["p_True"][:3].n_unique() == answers["p_True"][3:].n_unique() == 1
    assert ["another currency" in (reason or "") for reason in answers["reason"]] == [0, 0, 0, 1, 1, 0]
    with pytest.raises(seuil.SeuilError, match="another currency"):
        model.predict_one({"x": "1500 CHF"})


@pytest.mark.parametrize(("signs", "mixed"), [(("€", "¥"), True), (("%", ""), True), (("€", "EUR", ""), False)])
def test_a_column_in_several_units_gets_a_warning(signs, mixed):
    model = trained_on([f"{k % 150}.5 {signs[k % len(signs)]}" for k in range(300)])
    assert ("mixed_signs" in warning_codes(model)) == mixed


@pytest.mark.parametrize("first", [1935, 1962, 1985])
def test_years_of_two_digits_that_run_across_1969_stay_in_one_stretch(first):
    days = [date(first, 1, 20) + timedelta(70 * k) for k in range(300)]
    model = trained_on([f"{day:%d/%m/%y}" for day in days])
    expected = trained_on(days).predict({"x": days})["p_True"].to_list()
    assert model.predict({"x": days})["p_True"].to_list() == pytest.approx(expected, abs=1e-5)


def test_dates_that_start_with_a_short_year_are_doubted_until_the_option_says_so():
    days = [date(2023, 1, 1) + timedelta(2 * k) for k in range(300)]
    short, model = [f"{day:%y-%m-%d}" for day in days], trained_on(days)
    expected = pytest.approx(model.predict({"x": days})["p_True"].to_list(), abs=1e-5)
    with pytest.warns(seuil.SeuilWarning, match="year-first"):
        model.predict({"x": short})
    with pytest.raises(seuil.SeuilError, match="could be two"):
        model.predict_one({"x": "23-05-12"})
    assert model.predict({"x": short}, dates="year-first")["p_True"].to_list() == expected
    told = trained_on(short, dates="year-first")
    assert told.predict({"x": short})["p_True"].to_list() == expected
    assert [told.predict_one({"x": cell})["p_True"] for cell in short] == expected
    assert "maybe_year_first" in warning_codes(trained_on(short))
    assert "maybe_year_first" not in warning_codes(trained_on([f"{day:%d-%m-%y}" for day in days]))


def test_bare_numbers_in_a_unit_of_their_own_are_not_taken_for_seconds():
    clock = trained_on([time(k // 13, k % 13 * 4) for k in range(300)])
    assert clock.predict_one({"x": 55_800}) == clock.predict_one({"x": "15:30"})
    with pytest.raises(seuil.SeuilError, match="not a duration or a time"):
        clock.predict_one({"x": "1530"})
    spans = trained_on([timedelta(minutes=10 + 2 * k) for k in range(300)])
    assert spans.predict({"x": [90, 600]})["reason"].null_count() == 0


def test_a_code_that_an_export_protects_and_a_french_initial_are_known(model):
    expected = model.predict_one(ROW | {"owner": "oui"})
    assert model.predict_one(ROW | {"zip": '="01200"', "owner": "O"}) == expected
