"""Dates and clocks: what recurs is kept, and a level reaches later rows only if it lasts."""

import numpy as np
import polars as pl
import pytest
from samples import letters

import seuil
from seuil.features.cycles import position_in
from seuil.links import sigmoid

START = np.datetime64("2023-01-01")
LINEAR = {"test_size": 0, "algorithm": "linear"}
# Ways to tell the time: the columns, from the day's number, and the options.
CLOCKS = {
    "date": (lambda day: {"date": START + day}, {}),
    "date, ordered": (lambda day: {"date": START + day}, {"ordered": True}),
    "date beside time": (lambda day: {"date": START + day, "when": START + day}, {"time": "when"}),
    "time alone": (lambda day: {"when": START + day}, {"time": "when"}),
    "unix time": (lambda day: {"v": 1.7e9 + 86_400.0 * day}, {}),
    "named number": (lambda day: {"orderDay": day}, {}),
    "counter beside date": (lambda day: {"v": day**1.2, "date": START + day}, {}),
    "countdown, ordered": (lambda day: {"v": 1_000 - day}, {"ordered": True}),
}


def history(effect, clock="date", days=270, rows=4_000, seed=0):
    """Past rows, rows of the next quarter with their true probabilities, and the options that go with the clock."""
    rng = np.random.default_rng(seed)
    day = np.concatenate([np.sort(rng.integers(0, days, rows)), rng.integers(days, days + 95, 1_000)])
    x = rng.normal(size=len(day))
    chance = sigmoid(x - 1.2 + effect(day))
    columns, options = CLOCKS[clock]
    frame = pl.DataFrame({**columns(day), "x": x, "y": (rng.random(len(day)) < chance) * 1})
    return frame[:rows], frame[rows:], chance[rows:], options


def future_ratio(effect, clock, algorithm="linear", **shape):
    """The mean probability that a model gives the next quarter, over the true one; and the model."""
    past, future, chance, options = history(effect, clock, **shape)
    model = seuil.train(past, "y", test_size=0, algorithm=algorithm, **options)
    return model.predict(future)["p_1"].mean() / chance.mean(), model


def uses(model):
    return {use["column"]: (use["level"], use["cycles"]) for use in model.validation.to_dict()["model"]["dates"]}


def quiet_fortnight(day):
    return -2.5 * ((day >= 256) & (day < 270))


def weekend(day):
    return 2.0 * (day % 7 == 0)


pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")]


@pytest.mark.parametrize(("seed", "clock"), list(enumerate(CLOCKS)))
def test_a_quiet_last_fortnight_is_not_the_level_of_the_future(clock, seed):
    assert 0.78 < future_ratio(quiet_fortnight, clock, seed=seed)[0] < 1.1


def test_nor_is_it_for_a_network():
    assert 0.75 < future_ratio(quiet_fortnight, "date", "mlp", rows=700)[0] < 1.15


@pytest.mark.parametrize("clock", ["date", "date beside time", "time alone", "unix time", "countdown, ordered"])
def test_a_trend_goes_on(clock):
    ratio, model = future_ratio(lambda day: day / 135 - 1, clock)
    assert ratio == pytest.approx(1, abs=0.1)
    assert [level for level, _ in uses(model).values()] == ["trend"]


@pytest.mark.parametrize("clock", ["date", "date, ordered", "countdown, ordered"])
@pytest.mark.parametrize("step", [90, 150, 200])
def test_a_lasting_step_is_kept_and_counted_once(clock, step):
    assert future_ratio(lambda day: 1.5 * (day > step), clock)[0] == pytest.approx(1, abs=0.17)


def test_an_odd_week_at_the_end_of_a_fold_does_not_reach_the_future_through_the_calibrator():
    def effect(day):
        return 1.5 * (day > 90) - 3.0 * ((day >= 208) & (day < 216))

    assert future_ratio(effect, "time alone", rows=12_500)[0] == pytest.approx(1, abs=0.12)


def test_a_quiet_last_fortnight_does_not_undo_a_lasting_step():
    assert future_ratio(lambda day: 1.5 * (day > 120) + quiet_fortnight(day), "date")[0] == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(
    ("clock", "days"), [("date", 380), ("date", 550), ("time alone", 580), ("date beside time", 930)]
)
def test_one_odd_month_does_not_come_back(clock, days):
    past, _, _, options = history(lambda day: 2.0 * ((day >= 212) & (day < 243)), clock, days, 2_500)
    model = seuil.train(past, "y", **LINEAR, **options)
    assert all("month" not in cycles for _, cycles in uses(model).values())
    august, october = (
        model.predict_one(dict.fromkeys(("date", "when"), day) | {"x": 0})["p_1"]
        for day in ("2026-08-12", "2026-10-14")
    )
    assert august == pytest.approx(october, abs=0.03)


@pytest.mark.parametrize("clock", ["date", "time alone"])
def test_a_season_that_recurred_comes_back(clock):
    ratio, model = future_ratio(lambda day: 1.5 * np.sin(day / 365 * 2 * np.pi), clock, days=780)
    assert ratio == pytest.approx(1, abs=0.15)
    assert all("month" in cycles for _, cycles in uses(model).values())


@pytest.mark.parametrize("timed", [False, True])
def test_a_birth_date_keeps_its_level_even_among_the_youngest(timed):
    rng = np.random.default_rng(0)
    age = rng.integers(0, 20_000, 5_000)
    chance = sigmoid(3.0 * ((age < 1_500) | (age > 15_000)) - 2)
    rows = pl.DataFrame({"d": np.datetime64("2005-01-01") - age, "y": (rng.random(5_000) < chance) * 1})
    model = seuil.train(rows[:4_000], "y", ordered=timed, **LINEAR)
    assert np.abs(model.predict(rows[4_000:])["p_1"].to_numpy() - chance[4_000:]).mean() < 0.06
    assert (uses(model)["d"][0] == "feature") == timed


def test_an_amount_keeps_its_level_past_its_range():
    rng = np.random.default_rng(0)
    amount = rng.exponential(size=3_000)
    rows = {"wait time": amount, "y": rng.random(3_000) < sigmoid(5.0 * (amount > 3) - 2)}
    model = seuil.train(rows, "y", **LINEAR)
    assert model.predict_one({"wait time": 15})["p_True"] > 0.7


def test_a_mistyped_year_does_not_hide_the_end_of_the_period():
    past, future, chance, _ = history(quiet_fortnight)
    past = past.with_columns(past["date"].clone().scatter(5, np.datetime64("2032-01-05").item()))
    assert seuil.train(past, "y", **LINEAR).predict(future)["p_1"].mean() > 0.78 * chance.mean()


def test_the_delay_between_two_dates_still_counts_later():
    rng = np.random.default_rng(0)
    day, delay = np.sort(rng.integers(0, 300, 4_000)), rng.integers(0, 40, 4_000)
    late = rng.random(4_000) < sigmoid((delay - 20) / 6)
    rows = pl.DataFrame({"ordered": START + day, "shipped": START + day + delay, "y": late})
    model = seuil.train(rows[:3_400], "y", ordered=True, **LINEAR)
    assert model.test(rows[3_400:])["roc_auc"].value > 0.8


def test_the_time_column_gives_its_weekday_and_hour():
    rng = np.random.default_rng(0)
    hours = np.sort(rng.integers(0, 24 * 120, 4_000))
    chance = sigmoid(weekend(hours // 24) + 2.0 * (hours % 24 < 6) - 2)
    when = (START + hours.astype("timedelta64[h]")).astype("datetime64[ms]")
    rows = pl.DataFrame({"when": when, "x": rng.normal(size=4_000), "y": rng.random(4_000) < chance})
    model = seuil.train(rows, "y", time="when", algorithm="linear")
    result = model.test(rows)
    assert (result.rows, result["roc_auc"].value > 0.7) == (pytest.approx(800, abs=3), True)
    assert uses(model) == {"when": ("unused", ["weekday", "hour"])}
    told = model.validation.to_dict()
    assert (told["columns"]["when"], "when" in told["left_out"]) == ("date", False)
    assert '"when", the model takes the weekday, hour; its level is not used' in model.info().to_text(verbose=True)


@pytest.mark.parametrize("options", [{"ignore": "when"}, {"use": "x"}, {"effect": np.zeros_like}])
def test_the_time_column_is_no_feature_if_it_is_ruled_out_or_tells_nothing(options):
    options = dict(options)
    past, *_ = history(options.pop("effect", weekend), "time alone", rows=1_500)
    model = seuil.train(past, "y", time="when", **LINEAR, **options)
    assert (uses(model), model.validation.to_dict()["left_out"]["when"]) == ({}, "time")


def test_rows_without_the_time_column_get_the_latest_level_and_a_warning(tmp_path):
    past, future, *_ = history(lambda day: weekend(day) + day / 135 - 1, "time alone")
    seuil.train(past, "y", time="when", review_cost=0.4, **LINEAR).save(tmp_path / "m.seuil")
    model = seuil.load(tmp_path / "m.seuil")
    assert (model.columns, uses(model)) == (["x"], {"when": ("trend", ["weekday"])})
    for rows in (future.drop("when"), future.with_columns(when=pl.lit("soon"))):
        with pytest.warns(seuil.SeuilWarning, match='time column "when" is absent'):
            answers = model.predict(rows, explain=True)
        with pytest.warns(seuil.SeuilWarning, match='time column "when" is absent'):
            assert model.predict_one(rows.row(0, named=True))["p_1"] == pytest.approx(answers["p_1"][0])
    last_week = future.with_columns(when=pl.Series(START + 266 + np.arange(1_000) % 7))
    assert answers["p_1"].mean() == pytest.approx(model.predict(last_week)["p_1"].mean(), abs=0.03)
    assert model.test(future.drop("when")).rows == 1_000


def test_a_model_of_one_text_and_its_time_still_takes_bare_texts():
    rows = letters(600, noise=0.9).select("text", "kind", when=pl.Series(START + np.arange(600) // 4))
    rows = rows.with_columns(kind=pl.when(pl.col("when").dt.weekday() > 5).then(pl.lit("report")).otherwise("kind"))
    model = seuil.train(rows, "kind", time="when", **LINEAR)
    assert "weekday" in uses(model)["when"][1]
    assert model.predict(["total amount"])["p_invoice"][0] == pytest.approx(
        model.predict_one("total amount")["p_invoice"]
    )


def test_a_clock_that_has_moved_on_is_no_outlier():
    past, future, _, options = history(np.zeros_like, "countdown, ordered", rows=600)
    model = seuil.train(past, "y", review_cost=0.45, **LINEAR, **options)
    far = future.with_columns(pl.col("v") - 5_000)
    assert model.predict(far)["status"].equals(model.predict(future)["status"])


def test_moments_fall_where_the_calendar_has_them():
    moments = pl.Series(np.random.default_rng(0).integers(-2e9, 4e9, 500))
    dates = pl.from_epoch(moments).dt
    expected = {
        "month": dates.month() - 1,
        "weekday": dates.weekday() - 1,
        "hour": dates.hour(),
        "day_of_month": ((dates.day() - 1) // 3).clip(0, 9),
    }
    for cycle, phases in expected.items():
        assert position_in(cycle, moments.to_numpy().astype(float)).phase.tolist() == phases.to_list()


@pytest.mark.parametrize("written", ["20/01/2024", "01/20/2024"])
def test_one_row_reads_a_date_that_has_only_one_reading(written):
    rows = {"day": [f"2024-01-{1 + k % 28:02d}" for k in range(280)], "y": [k % 7 == 5 for k in range(280)]}
    model = seuil.train(rows, "y", algorithm="linear")
    assert model.predict_one({"day": written}) == model.predict_one({"day": "2024-01-20"})
    with pytest.raises(seuil.SeuilError, match="date"):
        model.predict_one({"day": "02/01/2024"})
