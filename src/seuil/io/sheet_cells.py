"""What the cells of a sheet mean. A column keeps its type if all its cells share it, and is otherwise text."""

from collections.abc import Callable, Sequence
from decimal import Decimal

import polars as pl

from seuil.io.clock_text import clock_text

MOMENT = r"^\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d+)?)?$"
_CLOCK = r"^(-?)(\d{2,8}):([0-5]\d):([0-5]\d(?:\.\d{1,9})?)$"
_EXACT_INTEGERS = 2**53  # a double holds every integer below this
_LARGEST_INTEGER = 2**63
_DAY_MILLISECONDS = 86_400_000
LONGEST_DURATION_DAYS = 20_000  # beyond which a cell is taken for a date, without asking for its format


def typed_column(readings: Sequence[pl.Series], is_duration: Callable[[int], bool], *, spells_times: bool) -> pl.Series:
    """One column from its four readings: as texts, numbers, booleans and spans.

    Spans are the serial numbers, as durations, of the cells that have the format of a date, a time or a duration.
    `is_duration` says whether a row's cell has the last of these, and is slow. `spells_times` says that the workbook
    gives such cells as text; in any other, a text that looks like one stays text.
    """
    texts, numbers, booleans, spans = readings
    filled = texts.is_not_null()
    if not filled.any():
        return texts
    # Only a cell of a number or a boolean reads as a boolean, which tells it from a text that looks like one.
    is_boolean = (booleans.is_not_null() & texts.is_in(["true", "false"])).fill_null(False)
    is_number = booleans.is_not_null() & numbers.is_not_null() & ~is_boolean
    if (is_number == filled).all():
        return _as_numbers(numbers)
    if (is_boolean == filled).all():
        return booleans

    texts, has_durations = _with_clocks(texts, spans, is_duration)
    has_times = spells_times or spans.is_not_null().any()
    if has_times and texts.str.contains(MOMENT).all():
        moments = _as_moments(texts)
        if moments.null_count() == texts.null_count():
            return moments
    if has_times and texts.str.contains(_CLOCK).all():
        return _as_clocks(texts, has_durations)
    days = texts.str.strip_suffix(" 00:00:00")
    if not days.filter(spans.is_not_null()).str.contains(r"^\d{4}-.* ").any():
        texts = days.zip_with(spans.is_not_null(), texts)
    return _number_texts(numbers, texts).zip_with(is_number, texts)


def _as_numbers(numbers: pl.Series) -> pl.Series:
    """Numbers as integers if they all are."""
    present = numbers.drop_nulls()
    if not (present % 1 == 0).all() or not (present.abs() < _LARGEST_INTEGER).all():
        return numbers
    if (present.abs() < _EXACT_INTEGERS).all():
        return numbers.cast(pl.Int64)
    return pl.Series(numbers.name, [None if number is None else _shown(number) for number in numbers], pl.Int64)


def _shown(number: float) -> int:
    """A large integer as a spreadsheet shows it: with zeros after its significant digits."""
    return int(Decimal(repr(number)))


def _number_texts(numbers: pl.Series, texts: pl.Series) -> pl.Series:
    """Numbers as text for a column that also holds text. The reader's own has only nine decimals."""
    exact = numbers.cast(pl.String).str.strip_suffix(".0")
    large = numbers.abs().is_between(_EXACT_INTEGERS, _LARGEST_INTEGER).arg_true()
    if len(large):
        exact = exact.scatter(large, [str(_shown(number)) for number in numbers[large]])
    if texts.str.contains(r"\d,\d").any():  # beside typed decimal commas, 1.234 must not pass for a thousand
        exact = exact.str.replace(r"^(-?\d{1,3}\.\d{3})$", "${1}0")
    return exact


def _with_clocks(texts: pl.Series, spans: pl.Series, is_duration: Callable[[int], bool]) -> tuple[pl.Series, bool]:
    """The texts with HH:MM:SS for the times and durations, which the reader gives as days of 1900 or 1904.

    The second value says whether they are durations.
    """
    days = spans.dt.total_milliseconds() / _DAY_MILLISECONDS
    is_short = (days < LONGEST_DURATION_DAYS).fill_null(False)
    if not is_short.any():
        return texts, False
    has_durations = is_duration(int(days.set(~is_short, None).arg_max() or 0))
    # A sum of times keeps their format when it passes a day.
    is_sum_of_times = bool((days < 1).any() and (days.drop_nulls() < LONGEST_DURATION_DAYS / 100).all())
    is_clock = is_short if has_durations or is_sum_of_times else (days < 1).fill_null(False)
    clocks = pl.select(clock_text(pl.lit(spans), spans.dtype)).to_series()
    return clocks.zip_with(is_clock, texts).alias(texts.name), has_durations


def _as_moments(texts: pl.Series) -> pl.Series:
    """ISO dates as dates, or as datetimes if one has a time of day."""
    in_full = texts.str.replace("T", " ", literal=True).str.replace(r"^(.{10})$", "${1} 00:00:00")
    moments = in_full.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
    return moments.dt.date() if in_full.str.ends_with(" 00:00:00").all() else moments


def _as_clocks(texts: pl.Series, are_durations: bool) -> pl.Series:
    """HH:MM:SS as times of day, or as durations if they are known to be or if one is outside a day."""
    sign, hours, minutes, seconds = texts.str.extract_groups(_CLOCK).struct.unnest()
    in_seconds = hours.cast(pl.Int64) * 3600 + minutes.cast(pl.Int64) * 60 + seconds.cast(pl.Float64)
    milliseconds = ((in_seconds * 1000).round().cast(pl.Int64) * (1 - 2 * (sign == "-").cast(pl.Int64))).alias(
        texts.name
    )
    if are_durations or not milliseconds.is_between(0, _DAY_MILLISECONDS, closed="left").all():
        return milliseconds.cast(pl.Duration("ms"))
    return (milliseconds * 10**6).cast(pl.Time)
