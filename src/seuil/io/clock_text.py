"""Times of day and durations as text: HH:MM:SS, with a fraction only if there is one. Hours may exceed 24."""

import polars as pl

_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


def ticks_per_second(dtype: pl.DataType) -> int:
    """How many units of the integers behind a time, a duration or a datetime make a second."""
    return _TICKS_PER_SECOND[dtype.time_unit if isinstance(dtype, pl.Duration | pl.Datetime) else "ns"]


def clock_text(cells: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A column of times or of durations as text."""
    per_second = ticks_per_second(dtype)
    ticks = cells.to_physical().cast(pl.Int128)
    seconds = ticks.abs() // per_second
    fields = [field.cast(pl.String).str.zfill(2) for field in (seconds // 3600, seconds // 60 % 60, seconds % 60)]
    # One second more keeps the fraction's leading zeros. Its trailing ones go by threes.
    fraction = (ticks.abs() % per_second + per_second).cast(pl.String).str.replace("^1", ".")
    fraction = fraction.str.replace(r"^\.0+$|(?:000)+$", "")
    sign = pl.when(ticks < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    return pl.concat_str(sign, pl.concat_str(fields, separator=":"), fraction)
