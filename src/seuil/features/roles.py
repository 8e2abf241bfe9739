"""The role that a person would give a column from its cells alone, and why it would be of no use to a model."""

import re

import numpy as np
import polars as pl

from seuil.features.columns import Column, Flaw, Role
from seuil.io.dates import DateFormat, date_share
from seuil.io.durations import DurationFormat, duration_share
from seuil.io.numbers import NumberFormat, are_numbers, filled_text, number_share, shared_unit
from seuil.io.table import Table

_SAMPLE = 1_000
_MOSTLY = 0.95
_FEW_VALUES = 12  # a scale or a list of choices seldom has more
_IDENTIFIER_NAME = re.compile(
    r"(?i:^|[\W_])(?i:id|uuid|guid|index|key|ref|n°|num[ée]ro|identifiant|matricule|sire[nt]|nir|ssn|phone"
    r"|t[ée]l(?:[ée]phone)?)(?:$|[\W_])|[a-z]I[dD]$"
)
_DATE_NAME = re.compile(r"(?i:^|[\W_])(?i:dates?|dob|datetime|timestamp|horodatage)(?:$|[\W_])|[a-z]Date$")
_SERIAL_DAYS = (3_654, 73_051)  # a spreadsheet's numbers for 1910 and 2100
_LETTERED_CODE = r"^[A-Z]+[-.]?\d[\dA-Z.]*$|^\d+[-.]?[A-Z][\dA-Z]*$"


def infer_column(table: Table, name: str, role: Role | None = None) -> tuple[Column, Flaw | None]:
    """A column with its role, unless that is given, and its format; and why it would be of no use to a model."""
    cells = table[name]
    if not _is_supported(cells):
        return Column(name, "category"), "unsupported"
    column = _fitted(table, name, role)
    values = column.read(table)
    filled = pl.Series(values).drop_nans() if column.is_quantity else values.filter(values != "")
    distinct = filled.n_unique()
    if distinct == 0 or (distinct == 1 and len(filled) == len(cells)):
        return column, "constant" if distinct else "empty"
    return column, "identifier" if role is None and _identifies(column, filled, distinct) else None


def _is_supported(cells: pl.Series) -> bool:
    """Whether each cell is one value, or a list of words or codes. Bytes must be text."""
    dtype = cells.dtype
    if isinstance(dtype, pl.List | pl.Array):
        return dtype.inner in (pl.String, pl.Categorical, pl.Enum) or dtype.inner.is_integer()
    if dtype == pl.Binary:
        try:
            cells.cast(pl.String)
        except pl.exceptions.PolarsError:
            return False
    return not dtype.is_nested() and dtype != pl.Object


def _fitted(table: Table, name: str, role: Role | None) -> Column:
    cells = table[name]
    if role in ("category", "text"):
        return Column(name, role)
    kind, unit = _kind(cells, asked=role is not None)
    if role == "date" or (role is None and kind == "date"):
        written, order = DateFormat.fit(table, name)
        return Column(name, "date", order, written)
    if kind == "duration":
        return Column(name, "number", format=DurationFormat.fit(table, name))
    if role == "number" or kind == "number":
        column = Column(name, "number", format=NumberFormat.fit(table, name, unit))
        return _fitted(table, name, "date") if role is None and _holds_serial_days(column, table) else column
    return Column(name, "text" if kind == "text" else "category")


def _kind(cells: pl.Series, asked: bool) -> tuple[str, str | None]:
    """A role, or `duration`; and the unit of measure of numbers. If `asked` for, a quantity needs fewer signs."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return "date", None
    if cells.dtype in (pl.Duration, pl.Time):
        return "duration", None
    if cells.dtype.is_numeric():
        return "date" if _holds_compact_dates(cells) else "number", None
    if cells.dtype.is_nested():
        return "text", None
    text = filled_text(cells).drop_nulls()
    if not len(text):
        return "category", None
    # Evenly spaced in sorted order: the sample does not depend on the order of the rows.
    sample = text.sort().gather_every(max(1, len(text) // _SAMPLE))
    if not sample.str.contains(r"\d").any():
        return "text" if _holds_prose(text, sample) else "category", None
    share, varied = number_share(sample), sample.n_unique() > _FEW_VALUES
    # A word or two among numbers is a slip; but 1, 2, 3, "more" is a scale.
    few_slips = (1 - share) * len(text) < min(2.5, len(text) / 8)
    if share == 1 or (share >= _MOSTLY and varied) or few_slips:
        if _holds_compact_dates(sample.cast(pl.Int64, strict=False)):
            return "date", None
        return "category" if _holds_codes(text, sample) else "number", None
    enough = 0.5 if asked else min(_MOSTLY, max(0.75, 1 - 2 / len(text)))
    if date_share(sample) >= enough:
        return "date", None
    if duration_share(sample) >= enough:
        return "duration", None
    unit = shared_unit(sample) if varied or asked else None
    if unit and are_numbers(sample, unit).mean() >= enough:
        return "number", unit
    return "text" if _holds_prose(text, sample) else "category", None


def _holds_codes(text: pl.Series, sample: pl.Series) -> bool:
    """Whether cells that are mostly numbers name things: some have leading zeros, or capitals as `2A` and `V45` do."""
    same_length = sample.str.len_chars().n_unique() == 1
    padded = text.str.contains(r"^0\d+$").sum()
    if padded and (
        same_length or (padded >= max(2, len(text) / 100) and not sample.str.contains(r"[.,]\d*[1-9]").any())
    ):
        return True
    lettered = text.filter(text.str.contains(_LETTERED_CODE))
    lettered = lettered.filter(pl.Series(~are_numbers(lettered)))
    if len(lettered) < 2:
        return False
    # Codes come back again and again, and slips of the finger do not.
    return same_length or (len(lettered) > max(2, lettered.n_unique()) and 2 * text.n_unique() < len(text))


def _holds_compact_dates(cells: pl.Series) -> bool:
    """Whether numbers are dates such as 20240131. A numbering that starts with a year soon leaves the calendar."""
    known = cells.drop_nulls().cast(pl.Float64)  # a small integer type cannot hold the bounds
    if not len(known) or not known.is_between(1900_01_01, 9999_12_31).all() or (known % 1 != 0).any():
        return False
    distinct = known.cast(pl.Int64).unique()
    return (distinct // 100).n_unique() > 1 and date_share(distinct.cast(pl.String)) == 1


def _holds_serial_days(column: Column, table: Table) -> bool:
    """Whether a column that is named as dates holds the numbers that a spreadsheet keeps for them."""
    if not _DATE_NAME.search(column.name):
        return False
    values = column.read(table)
    return bool(_SERIAL_DAYS[0] <= np.fmin.reduce(values) and np.fmax.reduce(values) <= _SERIAL_DAYS[1])


def _holds_prose(text: pl.Series, sample: pl.Series) -> bool:
    """Whether cells are best learnt from by their words. `Client 17`, `Client 18` and so on are names."""
    words = sample.str.count_matches(r"\s+|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]").to_numpy().mean() + 1
    if words >= 6:
        return True
    wordings = sample.str.to_lowercase().str.replace_all(r"\S*\d\S*", "#")
    numbered = wordings.filter(wordings.str.contains("#", literal=True))
    if len(numbered) and numbered.unique_counts().max() >= _MOSTLY * len(sample):  # type: ignore[operator]
        return False
    distinct = text.n_unique()
    varied = distinct > min(100, len(text) / 2)
    mostly_distinct = distinct > len(text) / 2
    return bool((words >= 2.5 and varied) or (words >= 1.5 and mostly_distinct))


def _identifies(column: Column, filled: pl.Series, distinct: int) -> bool:
    """Nearly every row has its own value, and the values are codes or a numbering rather than measures."""
    named = bool(_IDENTIFIER_NAME.search(column.name))
    if distinct < 0.9 * len(filled) or distinct < (8 if named else 30):
        return False
    if not isinstance(column.format, NumberFormat):
        return column.role == "category"
    values = filled.to_numpy()
    if column.format.unit or not (values == values.round()).all():
        return False
    return named or bool(distinct == len(values) and np.ptp(values) < 2 * distinct)
