"""Whether a cycle of the calendar is seen to recur: whether one year's months, say, look like another's."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc

from seuil.arrays import Floats
from seuil.features.cycles import (
    PHASES,
    Cycle,
    period_numbers,
    phase_shares,
    phase_table,
    position_in,
    repeated_periods,
)
from seuil.training.residuals import Residuals, weighted_fit

_OFTEN = 8  # turns, over which one odd day or hour is thinned out
_STRETCHES = 16  # of whole turns, each with a level of its own
_LEAST_FREEDOM = 4  # degrees, with which to measure how periods vary by chance
_LEAST_RATIO = 2.0  # under this F, the phases' means in some turns predict the others worse than no cycle does


def often_seen(cycle: Cycle, moments: Floats) -> bool:
    """Whether moments fall in several phases of a cycle, each of which comes round many times."""
    periods = repeated_periods(cycle, moments)
    phases = len(np.unique(periods % PHASES[cycle]))
    return phases > 1 and len(periods) >= _OFTEN * phases


def recurs(cycle: Cycle, moments: Floats, residuals: Residuals, false_alarms: float) -> bool:
    """An F test of the phases, beside a trend and steps in the level.

    Its observations are whole periods, such as March 2024, so that one odd month is no evidence, whatever its rows.
    """
    periods, own_periods = repeated_periods(cycle, moments), period_numbers(cycle, moments)
    if not len(periods):
        return False
    rows = np.flatnonzero(np.isin(own_periods, periods))
    membership = csr_array((residuals.weights[rows], (periods.searchsorted(own_periods[rows]), np.arange(len(rows)))))
    means = membership @ residuals.levels[rows] / membership.sum(axis=1)[:, None]
    weights = np.ones(len(periods))
    turns, phases = np.divmod(periods, PHASES[cycle])
    turn_ranks = np.unique(turns, return_inverse=True)[1]
    stretches = turn_ranks * _STRETCHES // (turn_ranks[-1] + 1)
    level = np.column_stack([np.eye(_STRETCHES)[stretches], (periods - periods[0]) / max(np.ptp(periods), 1)])
    _, error_without, rank_without = weighted_fit(level, means, weights)
    _, error, rank = weighted_fit(np.column_stack([level, np.eye(PHASES[cycle])[phases]]), means, weights)
    spent, left = rank - rank_without, len(periods) - rank
    if not spent or left < _LEAST_FREEDOM or error_without - error < 1e-9 * weights.sum():
        return False
    ratio = (error_without - error) / spent / max(error / left, 1e-300)
    # Classes' residuals move together, so they count as fewer outputs than they are.
    eigenvalues = np.linalg.eigvalsh(means.T @ means)
    outputs = eigenvalues.sum() ** 2 / (eigenvalues**2).sum()
    return bool(ratio >= _LEAST_RATIO and fdtrc(spent * outputs, left * outputs, ratio) < false_alarms)


def without_seasons(moments: Floats, residuals: Residuals) -> Residuals:
    """The residuals less what each month of the year adds to a linear trend."""
    months = phase_table(phase_shares("month", moments))[position_in("month", moments).phase]
    design = np.column_stack([np.ones(len(moments)), (moments - moments.mean()) / moments.std(), months])
    coefficients, _, _ = weighted_fit(design, residuals.levels, residuals.weights)
    return replace(residuals, levels=residuals.levels - months @ coefficients[2:])
