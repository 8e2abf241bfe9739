"""Bins and crosses of `by`, the gaps between slices, and the search for weak ones."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from samples import binary_scores
from scipy.stats import fisher_exact

import seuil
from seuil.evaluation.gaps import fisher_p_value


def people(rows=3_000, seed=0, bias=0.0):
    """With a `bias`, group b's scores are too high."""
    rng = np.random.default_rng([seed, 1])
    (truth, scores), group = binary_scores(rows, seed), rng.choice(["a", "b"], rows, p=[0.8, 0.2])
    odds = scores / (1 - scores) * np.exp(bias * (group == "b"))
    days = [date(2024, 1, 1) + timedelta(int(day)) for day in rng.integers(300, size=rows)]
    columns = {"y": truth.astype(int), "p": odds / (1 + odds), "group": group, "age": rng.integers(18, 80, rows)}
    return pl.DataFrame(columns | {"day": days, "tier": rng.integers(1, 4, rows)})


@pytest.fixture
def sliced(cli):
    def run(rows, *by, flags=("--json",), code=0):
        rows.write_csv("s.csv")
        uses = (f"--by={use}" for use in by)
        return cli(
            "evaluate", "s.csv", "--target", "y", "--score", "p", "--costs", "fp=1,fn=3", *uses, *flags, code=code
        )

    return run


def sizes(result):
    return {name: part["rows"] for name, part in result["slices"].items()}


def test_numbers_and_dates_are_binned_unless_they_have_few_values(sliced):
    rows = people().with_columns(age=pl.when(pl.int_range(3_000) >= 7).then("age"))
    by_age = sizes(sliced(rows, "age"))
    assert len(by_age) == 6
    assert (by_age[""], by_age["< 30"], sum(by_age.values())) == (7, (rows["age"] < 30).sum(), 3_000)
    assert list(sizes(sliced(rows, "day"))) == [f"2024-{month:02}" for month in range(1, 11)]
    assert list(sizes(sliced(rows, "tier"))) == ["1", "2", "3"]
    from_arrays = seuil.evaluate(rows["y"], rows["p"], by=rows["age"]).slices
    assert {name: part.rows for name, part in from_arrays.items()} == by_age
    assert len(seuil.evaluate(rows["y"], rows["p"], by=rows["day"]).slices) == 10


def test_bins_can_be_given(sliced):
    rows = people()
    ages = rows["age"]
    expected = {"< 25": (ages < 25).sum(), "[25, 60)": ages.is_between(25, 59).sum(), "≥ 60": (ages >= 60).sum()}
    assert sizes(sliced(rows, "age:25,60")) == expected
    assert len(sizes(sliced(rows, "age:each"))) == 62
    assert list(sizes(sliced(rows, "day:quarter"))) == ["2024-Q1", "2024-Q2", "2024-Q3", "2024-Q4"]
    assert next(iter(sizes(sliced(rows, "day:week")))) == "2024-W01"
    for wrong in ("age:60,25", "age:old", "group:1,2", "group+nothing"):
        assert sliced(rows, wrong, code=2).stderr


def test_columns_cross_unless_one_has_that_name(sliced):
    rows = people()
    crossed = sliced(rows, "group+age:40", "tier")
    assert crossed["by"] == "group+age, tier"
    assert sizes(crossed)["group+age=b + ≥ 40"] == len(rows.filter(pl.col("group") == "b", pl.col("age") >= 40))
    assert {gap["by"] for gap in crossed["gaps"]} == {"group+age", "tier"}
    assert list(sizes(sliced(rows.with_columns(pl.lit("x").alias("group+tier")), "group+tier"))) == ["x"]


def test_a_real_gap_is_told_with_its_interval_and_a_caution(sliced):
    rows = people(bias=1.5)
    result, printed = sliced(rows, "group"), sliced(rows, "group", flags=()).stdout
    gaps = {gap["metric"]: gap for gap in result["gaps"]}
    assert gaps.keys() == {"flagged", "recall", "fpr", "precision", "overprediction", "cost"}
    rates = [(rows.filter(group=name, y=0)["p"] >= 0.5).mean() for name in "ba"]
    assert (gaps["fpr"]["higher"], gaps["fpr"]["real"], gaps["fpr"]["values"]) == ("b", True, pytest.approx(rates))
    assert gaps["fpr"]["ratio"]["low"] < rates[1] / rates[0] < gaps["fpr"]["ratio"]["high"] < 0.5
    own = rows.filter(group="b")
    assert result["slices"]["b"]["overprediction"]["value"] == pytest.approx(own["p"].mean() - own["y"].mean())
    assert f'{rates[0]:.1%} for "b", against {rates[1]:.1%} for "a"' in printed
    assert "no legal finding" in printed


def test_chance_seldom_makes_a_gap_and_the_intervals_hold_together():
    real, missed = 0, 0
    for seed in range(40):
        truth, scores = binary_scores(600, seed)
        zone = np.random.default_rng([seed, 2]).choice(list("abcde"), 600, p=[0.5, 0.3, 0.15, 0.04, 0.01])
        gaps = seuil.evaluate(truth, scores, by=zone, costs="fp=1,fn=9", resamples=20).gaps
        real += any(gap["real"] for gap in gaps)
        missed += any(gap["difference"]["low"] > 0 or (gap["ratio"] and gap["ratio"]["high"] < 1) for gap in gaps)
    assert real <= 2
    assert missed <= 4


def test_copies_of_rows_make_no_gap_when_they_are_grouped():
    truth, scores = binary_scores(80, 3)
    copies, zone = np.arange(4_000) % 80, np.array(["a", "b"])[np.arange(4_000) % 2]
    assert any(gap["real"] for gap in seuil.evaluate(truth[copies], scores[copies], by=zone).gaps)
    assert not any(gap["real"] for gap in seuil.evaluate(truth[copies], scores[copies], by=zone, groups=copies).gaps)


@pytest.mark.parametrize("counts", [((8, 10), (3, 12)), ((3, 5), (20, 2_000)), ((5_200, 10_000), (5_000, 10_000))])
def test_fishers_test_is_scipys(counts):
    expected = fisher_exact([[hits, trials - hits] for hits, trials in counts], "greater").pvalue
    assert fisher_p_value(*counts) == pytest.approx(2 * expected, rel=1e-6)


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.normal(size=rows), "size": rng.normal(size=rows), "town": rng.choice(list("abcdef"), rows)}
    return pl.DataFrame(columns | {"y": rng.logistic(size=rows) < 3 * columns["x"]})


@pytest.fixture(scope="module")
def model():
    return seuil.train(customers(3_000, 0), "y", algorithm="linear")


@pytest.mark.parametrize(
    ("where", "columns"),
    [(pl.col("town") == "c", {"town"}), ((pl.col("town") == "c") & (pl.col("size") > 0.45), {"town", "size"})],
)
def test_a_slice_whose_labels_no_longer_follow_the_model_is_named(model, where, columns):
    noise = pl.Series(np.random.default_rng(0).random(3_000) < 0.5)
    result = model.test(customers(3_000, 1).with_columns(y=pl.when(where).then(noise).otherwise("y")))
    [found] = result.to_dict()["weak_slices"]
    assert (set(found["conditions"]), found["conditions"]["town"]) == (columns, "c")
    assert found["mistakes"] > 0.4 > 0.2 > found["expected"]
    assert '"town" is "c"' in str(result)


def test_no_slice_is_named_by_chance_nor_when_all_are_as_bad(model):
    assert sum(bool(model.test(customers(1_000, seed)).to_dict()["weak_slices"]) for seed in range(1, 31)) <= 1
    turned = pl.col("y") ^ pl.Series(np.random.default_rng(0).random(3_000) < 0.5)
    everywhere = model.test(customers(3_000, 1).with_columns(turned)).to_dict()["weak_slices"]
    assert all("x" in found["conditions"] for found in everywhere), "only where it is surest is it worse than elsewhere"


def test_one_column_may_be_binned_twice_and_come_first_in_a_cross(sliced):
    rows = people()
    assert list(sizes(sliced(rows, "age:25", "age:60"))) == ["age:25=< 25", "age:25=≥ 25", "age:60=< 60", "age:60=≥ 60"]
    assert len(sizes(sliced(rows, "age:40+day:quarter"))) == 8


def test_with_costs_a_slice_of_few_but_dear_mistakes_is_named():
    model, rows = seuil.train(customers(3_000, 0), "y", costs="fp=1,fn=9", algorithm="linear"), customers(3_000, 1)
    all_positive = rows.with_columns(y=pl.col("y") | ((pl.col("town") == "c") & (pl.int_range(3_000) % 3 > 0)))
    result = model.test(all_positive)
    assert result.to_dict()["weak_slices"][0]["conditions"]["town"] == "c"
    assert "its mistakes cost" in str(result)


def test_a_few_serial_days_of_a_spreadsheet_are_named_as_dates(sliced):
    rows = people().with_columns(date=45_291 + pl.col("tier"), batch=45_291 + pl.col("tier"))
    by_date = sizes(sliced(rows, "date"))
    assert list(by_date) == ["2024-01-01", "2024-01-02", "2024-01-03"]
    assert sizes(sliced(rows, "batch")) == dict(zip(["45292", "45293", "45294"], by_date.values(), strict=True))
