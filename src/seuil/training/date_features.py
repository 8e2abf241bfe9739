"""What a model may take from dates, and from numbers that run with time: what recurs, and a level that lasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from seuil.arrays import Floats, Ints
from seuil.evaluation.details import DateUse
from seuil.features.calendar import CalendarEncoder
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.columns import Column
from seuil.features.cycles import PHASES, Cycle
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder
from seuil.features.level import Forecast, LevelEncoder, training_period
from seuil.features.numeric import DateEncoder, NumberEncoder
from seuil.kernels.threads import serial_blas
from seuil.models.examples import Examples, Fold
from seuil.training.clocks import Clock, find_clocks, in_step
from seuil.training.level_forecast import AVERAGE, TREND, choose_forecast
from seuil.training.recurrence import often_seen, recurs, without_seasons
from seuil.training.residuals import Residuals

_SHORT_CYCLES: tuple[Cycle, ...] = ("weekday", "hour")
_FALSE_ALARMS = 0.02  # for each cycle of a date
_FALSE_ALARMS_OF_TIME = 0.002  # fewer for the time column, which predictions would do without
_SURVEYED_ROWS = 60_000
_SURVEYED_SCORES = 1_000_000
_LEAST_Z = 4.0  # of the correlation between the residuals and the time from one date to another


class Timeline(NamedTuple):
    """When the rows happened, and the folds that run forward through them."""

    times: Floats
    folds: Sequence[Fold]
    column: Column | None = None  # that holds the times, if the model may learn from it


def with_date_features(examples: Examples, timeline: Timeline | None) -> tuple[Examples, list[DateUse]]:
    """The examples with their dates and clocks encoded as the labels warrant, and what was done with each.

    The timeline's column comes last among the columns, if it tells something that the others do not.
    """
    encoder, cells = examples.inputs.encoder, list(examples.inputs.cells)
    columns, parts = list(encoder.columns), list(encoder.parts)
    clocks = find_clocks(columns, cells, None if timeline is None else timeline.times)
    clocks = {k: clock for k, clock in clocks.items() if k not in examples.monotone}  # a forecast may turn back
    survey = _Survey(examples, clocks, timeline)
    uses = {}
    with serial_blas():
        for k, column in enumerate(columns):
            if k in clocks or column.role == "date":
                uses[k] = survey.use_of_feature(k)
                parts[k] = uses[k].encoder(cells[k], parts[k])
        if timeline is not None and timeline.column is not None:
            use = survey.use_of_time(timeline.column, timeline.times, list(uses.values()))
            if use.cycles or use.forecast != AVERAGE:
                uses[len(columns)] = use
                columns.append(use.column)
                cells.append(timeline.times)
                parts.append(use.encoder(timeline.times, None))
    inputs = EncodedRows(Encoder(tuple(columns), tuple(parts)), cells)
    return replace(examples, inputs=inputs), [use.summary() for use in uses.values()]


@dataclass(frozen=True)
class _Use:
    """What is taken from one column."""

    column: Column
    clock: Clock | None  # None for a date that does not run with time
    cycles: Sequence[Cycle] = ()
    forecast: Forecast = AVERAGE

    def encoder(self, values: Floats, standard: ColumnEncoder | None) -> ColumnEncoder:
        """The column's encoder, in place of the `standard` one that was fitted without labels."""
        number = standard.moment if isinstance(standard, DateEncoder) else standard
        if self.clock is not None and self.clock.certain:
            number = self._coarse_number(values, self.clock.direction)
        assert isinstance(number, NumberEncoder)
        level: LevelEncoder | NumberEncoder = number
        if self.clock is not None:
            level = LevelEncoder.fit(
                values,
                number,
                self.forecast,
                direction=self.clock.direction,
                seasonal="month" in self.cycles,
                is_clock=self.clock.certain,
            )
        return CalendarEncoder.fit(values, level, self.cycles) if self.column.role == "date" else level

    def summary(self) -> DateUse:
        """The cycles and the level that are taken from the column, as a result tells them."""
        level: str = self.forecast.kind
        if self.clock is None:
            level = "feature"
        elif self.clock.certain and self.forecast == AVERAGE:
            level = "unused"
        return {"column": self.column.name, "cycles": list(self.cycles), "level": level}

    def _coarse_number(self, values: Floats, direction: int) -> NumberEncoder:
        """Every new row will be past the end, so a clock gets no detail that its forecast does not need."""
        if self.forecast.kind == "trend":
            return NumberEncoder.fit(values, pieces=2)
        times = training_period(direction * values)
        start = self.forecast.start(times)
        if start == times[0]:
            return _without_level(values)
        return NumberEncoder.of_step(values, *sorted((direction * float(times[times < start][-1]), direction * start)))


class _Survey:
    """A sample of the rows, and what the columns that do not run with time leave unexplained in it."""

    def __init__(self, examples: Examples, clocks: dict[int, Clock], timeline: Timeline | None) -> None:
        self.examples = examples
        self.columns, self.cells = examples.inputs.encoder.columns, examples.inputs.cells
        self.clocks = clocks
        self.folds = () if timeline is None else timeline.folds
        most = min(_SURVEYED_ROWS, _SURVEYED_SCORES // examples.outputs)
        self.rows = np.flatnonzero(examples.weights > 1e-100)[:: 1 + len(examples) // most]

    def use_of_feature(self, position: int) -> _Use:
        """Weekday and hour are kept if often seen, since they may count only beside another column."""
        use = _Use(self.columns[position], self.clocks.get(position))
        values = self.cells[position]
        if use.column.role == "date":
            often = self._often_seen(values)
            cycles = [cycle for cycle in PHASES if cycle in often or self._recurs(cycle, values, _FALSE_ALARMS)]
            use = replace(use, cycles=cycles)
        if use.clock is None:
            return use
        return replace(use, forecast=TREND if self._bounds_a_delay(position) else self._forecast(use, values))

    def use_of_time(self, column: Column, times: Floats, others: Sequence[_Use]) -> _Use:
        """The time column gives only what is seen in it, and that no other clock gives already."""
        twins = [other for other in others if other.clock is not None and other.clock.certain]
        use = _Use(column, Clock(certain=True))
        if column.role == "date":
            given = {cycle for twin in twins for cycle in twin.cycles if cycle not in _SHORT_CYCLES}
            cycles = [cycle for cycle in PHASES if cycle not in given]
            use = replace(use, cycles=[cycle for cycle in cycles if self._recurs(cycle, times, _FALSE_ALARMS_OF_TIME)])
        return use if twins else replace(use, forecast=self._forecast(use, times))

    @cached_property
    def _residuals(self) -> Residuals:
        """Those of a model without texts, which are slow to encode, and without clocks' levels or long cycles."""
        parts, columns, cells = [], [], []
        for k, part in enumerate(self.examples.inputs.encoder.parts):
            own = self.cells[k]
            if isinstance(part, DateEncoder):
                level = _without_level(own) if k in self.clocks else part.moment
                part = CalendarEncoder.fit(own, level, self._often_seen(own))
            elif k in self.clocks:
                part = _without_level(own)
            if part.role != "text":
                parts.append(part)
                columns.append(self.columns[k])
                cells.append(own[self.rows])
        features = Encoder(tuple(columns), tuple(parts)).transform(cells) if parts else np.zeros((len(self.rows), 1))
        targets, weights = self.examples.targets[self.rows], self.examples.weights[self.rows]
        return Residuals.of(Examples.of_matrix(features, targets, self.examples.outputs, weights))

    def _often_seen(self, moments: Floats) -> list[Cycle]:
        return [cycle for cycle in _SHORT_CYCLES if often_seen(cycle, moments[~np.isnan(moments)])]

    def _recurs(self, cycle: Cycle, moments: Floats, false_alarms: float) -> bool:
        sample = moments[self.rows]
        known = ~np.isnan(sample)
        return bool(known.any()) and recurs(cycle, sample[known], self._residuals.take(known), false_alarms)

    def _forecast(self, use: _Use, values: Floats) -> Forecast:
        assert use.clock is not None
        times = use.clock.direction * values
        dated = np.flatnonzero(times[self.rows] <= training_period(times)[-1])
        rows, residuals = self.rows[dated], self._residuals.take(dated)
        if "month" in use.cycles:
            residuals = without_seasons(values[rows], residuals)
        return choose_forecast(times[rows], residuals, _among(self.folds, rows) if use.clock.certain else ())

    def _bounds_a_delay(self, position: int) -> bool:
        """Whether the time from a date to another counts, as from order to delivery. Both must then go on rising."""
        dates = [k for k in self.clocks if self.columns[k].role == "date"]
        if position not in dates:
            return False
        own = self.cells[position][self.rows]
        for other in (self.cells[k][self.rows] for k in dates if k != position):
            known = ~np.isnan(own - other)
            if in_step(own, other) and np.ptp(delays := (own - other)[known]):
                # The part of the delay that is not itself a matter of time.
                middle = (own + other)[known]
                middle = (middle - middle.mean()) / (middle.std() or 1.0)
                delays = delays - delays.mean() - middle * (delays * middle).mean()
                residuals = self._residuals.take(known)
                terms = residuals.levels * (delays * residuals.weights)[:, None]
                if (terms.sum(axis=0) ** 2 > _LEAST_Z**2 * (terms**2).sum(axis=0)).any():
                    return True
        return False


def _without_level(values: Floats) -> NumberEncoder:
    """An encoder that tells only whether a value is missing."""
    return NumberEncoder.fit(np.where(np.isnan(values), np.nan, 0.0), pieces=2)


def _among(folds: Sequence[Fold], rows: Ints) -> list[Fold]:
    """The folds as positions among some rows, without those that are left with an empty side."""
    narrowed = (Fold(*(np.flatnonzero(np.isin(rows, side)) for side in fold)) for fold in folds)
    return [fold for fold in narrowed if len(fold.train_rows) and len(fold.held_out)]
