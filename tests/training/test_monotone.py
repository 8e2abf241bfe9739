"""With `monotone`, no probability goes the wrong way, whatever the data say."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import codes, letters, loans, shops

import seuil

DIRECTIONS = {"price": "up", "age": "down"}
VARIANTS = {
    "auto": {},
    "thorough": {"effort": "thorough"},
    "linear": {"algorithm": "linear"},
    "spline": {"algorithm": "trees", "calibration": "spline"},
    "isotonic": {"algorithm": "trees", "calibration": "isotonic"},
    "other class": {"positive": "good"},
    "text": {"ignore": "day"},
    "text and trees": {"ignore": "day", "algorithm": "trees"},
    "time": {"ignore": "text", "time": "day"},
}
NUMBERS = st.floats(-1e300, 1e300) | st.floats(0, 100) | st.integers(0, 100).map(float)


def table():
    """The risk rises and falls with both columns, and `age` also runs with time."""
    rows = shops(500).with_columns(letters(500)["text"], day=pl.col("age").fill_null(45).rank("ordinal"))
    price, age, bad = (own.to_numpy() for own in (rows["price"], rows["age"].fill_null(45), rows["status"] == "bad"))
    turned = np.random.default_rng(0).logistic(size=500) < 3 * np.sin(price / 3) + (price - age) / 5 + 2 * bad - 2
    return rows.with_columns(status=pl.Series(np.where(turned, "bad", "good")))


@cache
def model(variant, monotone=True):
    options = {"positive": "bad", "ignore": ["text", "day"]} | VARIANTS[variant]
    return seuil.train(table(), "status", monotone=DIRECTIONS if monotone else None, **options)


def steps(fitted, row, column, values):
    """How the positive class's probability moves from value to value, in the direction that the column was given."""
    rows = pl.concat([row] * len(values)).with_columns(pl.Series(column, sorted(values), pl.Float64))
    moves = np.diff(fitted.predict(rows)[f"p_{fitted.validation.to_dict()['positive']}"])
    return moves if DIRECTIONS[column] == "up" else -moves


pytestmark = pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")
ROWS = table()


@pytest.mark.parametrize("variant", VARIANTS)
@given(row=st.integers(0, 499), column=st.sampled_from(list(DIRECTIONS)), values=st.lists(NUMBERS, max_size=30))
@pytest.mark.slow
def test_the_probability_never_goes_the_other_way(variant, row, column, values):
    assert steps(model(variant), ROWS[row], column, [*values, *np.linspace(10, 90, 161)]).min() >= 0


@pytest.mark.parametrize("variant", ["auto", "linear", "text and trees"])
def test_without_the_option_it_does_and_with_it_the_column_still_counts(variant):
    prices = np.linspace(20, 80, 121)
    assert min(steps(model(variant, False), ROWS[k], "price", prices).clip(max=0).sum() for k in range(5)) < -0.002
    assert max(steps(model(variant), ROWS[row], "price", prices).sum() for row in range(5)) > 0.5


@pytest.mark.parametrize("calibration", ["auto", "none", "temperature", "logistic", "isotonic", "spline"])
def test_a_calibrator_fitted_on_contrary_rows_does_not_turn_it_round(calibration):
    contrary = shops(400, seed=1).with_columns(status=pl.when(pl.col("price") < 50).then(pl.lit("bad")))
    contrary = contrary.with_columns(pl.col("status").fill_null("good"))
    tuned = seuil.tune(contrary, from_=model("auto"), calibration=calibration)
    assert steps(tuned, ROWS[1], "price", np.linspace(10, 90, 161)).min() >= 0


def test_the_result_states_it_and_a_retrained_model_keeps_it(cli):
    ROWS.drop("text", "day").write_csv("shops.csv")
    flags = ("--monotone", "Price=UP,age=down", "--effort", "quick")
    printed = cli("train", "shops.csv", "--target", "status", "--positive", "bad", *flags, "--out", "m.seuil").stdout
    assert 'of "bad" never falls as "price" rises' in printed
    assert 'never rises as "age" rises' in printed
    again = ("train", "shops.csv", "--like", "m.seuil", "--out", "n.seuil", "--json")
    assert cli(*again)["model"]["monotone"] == DIRECTIONS
    assert cli(*again, "--ignore", "age")["model"]["monotone"] == {"price": "up"}
    assert cli(*again, "--monotone", "price=down")["model"]["monotone"] == {"age": "down", "price": "down"}
    assert cli(*again, "--positive", "good")["model"]["monotone"] == {"price": "down", "age": "up"}
    assert cli(*again, "--without", "monotone")["model"]["monotone"] == {}


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"monotone": "price"}, "bad_monotone"),
        ({"monotone": "price=sideways"}, "bad_monotone"),
        ({"monotone": "price=up", "positive": None}, "which_positive"),
        ({"monotone": "channel=up"}, "monotone_needs_numbers"),
        ({"monotone": "price=up", "target": "channel", "positive": None}, "monotone_needs_two_classes"),
        ({"monotone": "price=up", "ignore": "price"}, "monotone_left_out"),
        ({"monotone": "price=up", "use": "age"}, "monotone_left_out"),
        ({"monotone": ["price=up", "price=down"]}, "name_repeated"),
        ({"monotone": "price=up", "algorithm": "mlp"}, "network_not_monotone"),
    ],
)
def test_a_direction_that_cannot_be_kept_is_refused(options, code):
    with pytest.raises(seuil.SeuilError) as refused:
        seuil.train(shops(100), **{"target": "status", "positive": "bad"} | options)
    assert refused.value.message.code == code


@pytest.mark.parametrize("algorithm", ["linear", "trees"])
def test_a_direction_that_the_rows_contradict_gets_a_warning(algorithm):
    options = {"positive": "bad", "algorithm": algorithm, "effort": "quick"}
    right, wrong = (seuil.train(loans(), "status", monotone=f"amount={way}", **options) for way in ("up", "down"))
    assert "monotone_flat" in set(codes(wrong.validation)) - set(codes(right.validation))
