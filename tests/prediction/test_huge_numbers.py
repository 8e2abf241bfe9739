"""A number that no double can hold is a stray cell: `predict_one` refuses it, and `predict` names it."""

from decimal import Decimal
from fractions import Fraction

import pytest
from samples import loans

import seuil

ROW = loans().row(0, named=True)
HUGE = [10**400, -(10**5000), Decimal("1e400"), Fraction(10**400, 3), "1e400", [10**5000]]
each_huge = pytest.mark.parametrize("huge", HUGE, ids=[type(value).__name__ for value in HUGE])


@each_huge
@pytest.mark.parametrize("column", ["amount", "opened"])
def test_one_row_is_refused_and_a_batch_is_warned(loan_model, column, huge):
    with pytest.raises(seuil.SeuilError, match=f'"{column}"'):
        loan_model.predict_one(ROW | {column: huge})
    columns = {name: [cell] * 3 for name, cell in ROW.items()}
    with pytest.warns(seuil.SeuilWarning, match=f'"{column}", row 3 .* counts as missing'):
        answers = loan_model.predict(columns | {column: [ROW[column], ROW[column], huge]})
    assert answers["p_bad"][2] == pytest.approx(loan_model.predict_one(ROW | {column: None})["p_bad"])


@each_huge
def test_as_a_category_it_is_one_that_was_never_seen(loan_model, huge):
    expected = pytest.approx(loan_model.predict_one(ROW | {"job": "unseen"})["p_bad"])
    assert loan_model.predict_one(ROW | {"job": huge})["p_bad"] == expected
    assert loan_model.predict([ROW | {"job": huge}])["p_bad"][0] == expected


@pytest.mark.parametrize("text", ["NaN", "sNaN", "Infinity", "1e60"])
def test_decimals_that_polars_cannot_hold_are_read_as_floats_are(loan_model, text):
    expected = pytest.approx(loan_model.predict_one(ROW | {"amount": float(text.lstrip("s"))})["p_bad"])
    assert loan_model.predict_one(ROW | {"amount": Decimal(text)})["p_bad"] == expected
    assert loan_model.predict([ROW | {"amount": Decimal(text)}])["p_bad"][0] == expected


@pytest.mark.parametrize("given", [{"weights": [1, 10**5000]}, {"costs": {"fp": 10**400}}])
def test_arrays_and_options_refuse_it(given):
    with pytest.raises(seuil.SeuilError, match=r"number|weight"):
        seuil.evaluate([0, 1], [0.1, 0.2], **given)
