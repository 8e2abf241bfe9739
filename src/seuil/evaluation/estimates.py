"""A figure with its error bar."""

import math
from dataclasses import dataclass
from typing import Any

from seuil.arrays import Floats
from seuil.messages import Message, say
from seuil.persistence.schema import stored


@stored("estimate")
@dataclass(frozen=True)
class Estimate:
    """A figure with its error bar. `float(estimate)` is its value.

    Attributes
    ----------
    value, low, high
        The figure and the ends of its interval; NaN where there is none.
    method
        How the interval was made.
    reason
        Why the value is missing, if it is.
    calibrated_range
        For a figure of calibration, which has no interval: where it would fall if the probabilities were exactly right.
    """

    value: float
    low: float = math.nan
    high: float = math.nan
    method: str | None = None
    reason: Message | None = None
    calibrated_range: tuple[float, float] | None = None

    def __float__(self) -> float:
        return self.value

    def __eq__(self, other: object) -> bool:
        """A number that is missing equals another, although NaN does not equal itself."""
        return self._compared() == other._compared() if isinstance(other, Estimate) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._compared())

    def _compared(self) -> tuple[object, ...]:
        numbers = (None if math.isnan(own) else own for own in (self.value, self.low, self.high))
        return (*numbers, self.method, self.reason, self.calibrated_range)

    def to_dict(self, lang: str = "en") -> dict[str, Any]:
        """The estimate as strict JSON."""
        if not math.isfinite(self.value):
            return {"value": None, "reason": (self.reason or say("undefined")).text(lang)}
        if self.calibrated_range is not None:
            return {"value": self.value, "calibrated_range": list(self.calibrated_range), "method": self.method}
        if math.isfinite(self.low) and math.isfinite(self.high):
            return {"value": self.value, "low": self.low, "high": self.high, "method": self.method}
        return {"value": self.value}


@stored("class_estimates")
@dataclass(frozen=True)
class ClassEstimates:
    """One metric for every class."""

    values: Floats
    lows: Floats
    highs: Floats
    method: str | None
    reason: Message

    def __getitem__(self, k: int) -> Estimate:
        value = float(self.values[k])
        reason = None if math.isfinite(value) else self.reason
        return Estimate(value, float(self.lows[k]), float(self.highs[k]), self.method, reason)
