"""The cycles of the calendar, and where a moment falls in each."""

from typing import Literal, NamedTuple

import numpy as np

from seuil.arrays import Floats, Ints
from seuil.io.date_grammar import DAY

Cycle = Literal["month", "day_of_month", "weekday", "hour"]

# How many phases each cycle has. The days of a month go by threes.
PHASES: dict[Cycle, int] = {"month": 12, "day_of_month": 10, "weekday": 7, "hour": 24}

_HOUR = 3_600
_MONDAY_TO_EPOCH = 3  # days: 1 January 1970 was a Thursday
_THIN = 0.25  # of the median period's rows


class CyclePosition(NamedTuple):
    """For each moment, which turn of a cycle it is in, such as the year, and which phase of it, such as the month."""

    turn: Ints
    phase: Ints


def position_in(cycle: Cycle, moments: Floats) -> CyclePosition:
    """Where moments, in seconds since 1970, fall in a cycle. A missing moment gets an arbitrary position."""
    seconds = np.nan_to_num(moments)
    days = (seconds // DAY).astype(np.int64)
    if cycle == "hour":
        return CyclePosition(days, (seconds % DAY // _HOUR).astype(np.int64))
    if cycle == "weekday":
        return CyclePosition(*np.divmod(days + _MONDAY_TO_EPOCH, 7))
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    if cycle == "month":
        return CyclePosition(*np.divmod(months.astype(np.int64), 12))
    into_month = days - months.astype("datetime64[D]").astype(np.int64)
    return CyclePosition(months.astype(np.int64), np.minimum(into_month // 3, PHASES[cycle] - 1))


def repeated_periods(cycle: Cycle, moments: Floats) -> Ints:
    """The periods, such as March 2024, whose phase is seen in another turn too. Each is turn × phases + phase.

    A period with few of the moments, such as a month that had just begun, does not count as seen.
    """
    periods, counts = np.unique(period_numbers(cycle, moments[~np.isnan(moments)]), return_counts=True)
    if len(periods):
        periods = periods[counts >= _THIN * np.median(counts)]
    phases = periods % PHASES[cycle]
    return np.asarray(periods[np.bincount(phases)[phases] > 1])


def period_numbers(cycle: Cycle, moments: Floats) -> Ints:
    """Each moment's period, as turn × phases + phase."""
    turn, phase = position_in(cycle, moments)
    return turn * PHASES[cycle] + phase


def phase_shares(cycle: Cycle, moments: Floats) -> Floats:
    """How the moments are shared among the phases that are seen in several turns. Any other phase has no share."""
    counts = np.bincount(position_in(cycle, moments[~np.isnan(moments)]).phase, minlength=PHASES[cycle])
    counts *= np.isin(np.arange(PHASES[cycle]), repeated_periods(cycle, moments) % PHASES[cycle])
    return np.asarray(counts / max(counts.sum(), 1))


def phase_table(shares: Floats) -> Floats:
    """The features of each phase: a centred one-hot code; or zeros, the average, for a phase that has no share."""
    return np.asarray((np.eye(len(shares)) - shares) * (shares > 0)[:, None])
