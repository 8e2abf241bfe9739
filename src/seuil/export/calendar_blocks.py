"""The Gregorian calendar in plain arithmetic, which every runtime has. Its years start in March here, so that a leap
day comes last."""

from functools import cached_property

from seuil.export.blocks import Block
from seuil.features.cycles import PHASES, Cycle

_HOUR, _DAY = 3_600, 86_400
_DAYS_TO_1970 = 719_468  # from 1 March of the year 0
_DAYS_IN_400_YEARS = 146_097
_MONDAY_TO_1970 = 3


class Calendar:
    """Where moments, in seconds from 1970, fall in each cycle. Everything counts from 0."""

    def __init__(self, seconds: Block) -> None:
        self._seconds = seconds

    def phase(self, cycle: Cycle) -> Block:
        """As `position_in` gives it."""
        if cycle == "hour":
            return _whole(self._seconds - self.days * _DAY, _HOUR)
        if cycle == "weekday":
            return remainder(self.days + _MONDAY_TO_1970, 7)
        if cycle == "month":
            return remainder(self._month_from_march + 2, 12)
        return _whole(self.day_of_month, 3).at_most(PHASES[cycle] - 1)

    @cached_property
    def days(self) -> Block:
        """Whole days from 1970."""
        return _whole(self._seconds, _DAY)

    @cached_property
    def day_of_month(self) -> Block:
        """From 0 to 30."""
        return self._day_of_year - _days_before(self._month_from_march)

    @cached_property
    def _day_of_year(self) -> Block:
        day = remainder(self.days + _DAYS_TO_1970, _DAYS_IN_400_YEARS)
        year = _whole(day - _whole(day, 1_460) + _whole(day, 36_524) - _whole(day, _DAYS_IN_400_YEARS - 1), 365)
        return day - (365 * year + _whole(year, 4) - _whole(year, 100))

    @cached_property
    def _month_from_march(self) -> Block:
        return _whole(5 * self._day_of_year + 2, 153)


def remainder(values: Block, length: int) -> Block:
    """From 0, for negative values too."""
    return values - length * _whole(values, length)


def _whole(values: Block, length: int) -> Block:
    return (values / length).each("floor")


def _days_before(month_from_march: Block) -> Block:
    return _whole(153 * month_from_march + 2, 5)
