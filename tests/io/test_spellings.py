"""Each way of writing a number, a date or a duration has one value, in a column of any size and on its own."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seuil.errors import SeuilError, WarningLog
from seuil.features.spellings import category_key, category_keys
from seuil.io.date_grammar import date_readings
from seuil.io.dates import DateFormat
from seuil.io.durations import DurationFormat, duration_readings
from seuil.io.number_grammar import number_readings
from seuil.io.numbers import NumberFormat
from seuil.io.reader import read_table
from seuil.io.shapes import read_text, read_texts
from seuil.io.table import ReadOptions

NAN = float("nan")


def at(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


def readings(written, cell):
    """A cell's value alone, and in a column."""
    table = read_table({"x": [cell]}, WarningLog())
    return [written.parse_one(cell, ReadOptions()), written.parse(table, "x").values[0]]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("$1,098.50", 1098.5),
        ("1.098,50 €", 1098.5),
        ("1\u202f098,5", 1098.5),
        ("CHF 1'098.50", 1098.5),
        ("1,23,456.5", 123456.5),
        ("(40)", -40),
        ("($40.5)", -40.5),
        ("40-", -40),
        ("−4,5", -4.5),
        ("-€3", -3),
        ("85.3 %", 0.853),
        ("(5%)", -0.05),
        ("1,5E-05", 1.5e-5),
        ("0,125", 0.125),
        (",5", 0.5),
        ("５．５", 5.5),
        ("1.234.567", 1234567),
        *((cell, NAN) for cell in ("1e400", "1.2.3", "12 34", "1,2,3", "--4", "(4", "4-5", "10²", "1_000", "€", "e5")),
    ],
)
def test_numbers(cell, value):
    np.testing.assert_array_equal(readings(NumberFormat(), cell), [value] * 2)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *(
            (cell, at(2024, 2, 15))
            for cell in (
                *("2024-02-15", "15/02/2024", "2/15/24", "15-Feb-2024", "15 févr. 2024", "jeudi 15 février 2024"),
                *("February 15th, 2024", "Thu, 15 Feb 2024", "15FEB2024", "20240215", "2024年2月15日", "2024/2/15"),
                *("45337", "2460355.5", "1707955200", "1707955200000", "1707955200000000000"),
            )
        ),
        *(
            (cell, at(2024, 2, 15, 14, 30))
            for cell in (
                *("2024-02-15T14:30:00Z", "2024-02-15 20:00:00+05:30", "2/15/2024 2:30 PM", "15/02/2024 à 14h30"),
                *("Thu, 15 Feb 2024 15:30:00 +0100", "Thu Feb 15 14:30:00 2024", "15/Feb/2024:14:30:00 +0000"),
                *("20240215T143000", "2024-02-15 15:30 CET", "45337,604166667", "2024-02-15T14:30:00.000000000"),
            )
        ),
        *((cell, at(2024, 4, 1)) for cell in ("2024-04", "04/2024", "avril 2024", "Apr-24", "2024Q2", "T2 2024")),
        ("2/15/2024 14:30 PM", at(2024, 2, 15, 14, 30)),
        ("2/15/2024 14:30 AM", NAN),
        ("2/15/2024 25:00 PM", NAN),
        ("1er août 2024", at(2024, 8, 1)),
        ("2021-W01", at(2021, 1, 4)),
        ("9999-12-31", at(9999, 12, 31)),
        *(
            (cell, NAN)
            for cell in ("2023-02-29", "2024-13-01", "2024-02-15 25:00", "Market 2024", "2023-24", "12", "0", "2024-Q5")
        ),
    ],
)
def test_dates(cell, value):
    np.testing.assert_array_equal(readings(DateFormat(first=at(2020, 1, 1), last=at(2025, 1, 1)), cell), [value] * 2)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *(
            (cell, 9_000)
            for cell in (
                *("02:30", "2:30:00", "2h30", "2 h 30 min", "2.5 hours", "2,5 h", "150 min", "2:30 AM", "PT2H30M"),
                *("0 days 02:30:00", "P0DT2H30M0S", "PT9000S", "9000", "9000000", "9000000000000", "0.104166666666667"),
            )
        ),
        ("2:30 pm", 52_200),
        ("12 AM", 0),
        ("1 day, 2:00:00", 93_600),
        ("26:00:00", 93_600),
        ("-1 day, 23:00:00", -3_600),
        ("-0:30", -1_800),
        ("3 jours et 2 heures", 266_400),
        *((cell, NAN) for cell in ("3D", "2:75", "13 pm", "5 apples", "P", "-", "150")),
    ],
)
def test_durations(cell, value):
    np.testing.assert_array_equal(readings(DurationFormat(None, 3_600.0, 86_400.0), cell), [value] * 2)


@pytest.mark.parametrize(
    "pattern",
    ["${:d},{:03d}.50", "({:d}.{:03d},5)", "{:d} {:03d} %", "0,{:d}{:03d}", "{:d}/{:d}/2024 3:07 pm", "{:d}h{:d}min"],
)
def test_many_cells_of_one_shape_read_as_each_does_alone(pattern):
    cells = [pattern.format(*pair) for pair in np.random.default_rng(0).integers(0, 32, (600, 2))]
    understood = 0
    for grammar, count in ((number_readings, 2), (date_readings, 3), (duration_readings, 2)):
        together = read_texts(pl.Series(cells), grammar, count)
        np.testing.assert_array_equal(together, np.hstack([read_text(cell, grammar, count) for cell in cells]))
        understood += (~np.isnan(together[:2]).all(axis=0)).sum()
    assert understood > 250


def test_a_short_year_is_in_the_century_of_training():
    born, _ = DateFormat.fit(read_table({"x": ["1940-03-01", "2004-03-01"]}, WarningLog()), "x")
    assert readings(born, "15/03/65") == [at(1965, 3, 15)] * 2
    assert readings(born, "15/03/02") == [at(2002, 3, 15)] * 2
    assert readings(born, "950400000") == [at(2000, 2, 13)] * 2
    assert readings(born, "-8640000000") == [at(1969, 9, 23)] * 2


@given(st.lists(st.text("aZÉ019 .,-:e/", max_size=7), max_size=6))
def test_a_column_of_categories_has_the_keys_of_its_cells(cells):
    assert category_keys(pl.Series(cells, dtype=pl.String)).to_list() == [category_key(cell) for cell in cells]


@given(st.lists(st.from_regex(r"-?[0-9]{1,5}(,[0-9]{1,4})?", fullmatch=True), min_size=1, max_size=3))
def test_bare_numbers_with_commas_read_as_they_do_beside_a_missing_one(cells):
    def read(column):
        try:
            parsed = NumberFormat().parse(read_table({"x": column}, WarningLog()), "x")
        except SeuilError as error:
            return str(error)
        return parsed.values[: len(cells)].tolist(), parsed.notation

    assert read(cells) == read([*cells, "n/a"])
