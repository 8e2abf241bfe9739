"""The options of an evaluation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

from seuil.arrays import Floats, Label
from seuil.decisions.costs import Costs, CostsLike, stated_costs
from seuil.inputs.options import listed
from seuil.metrics.figures import Settings
from seuil.metrics.intervals.methods import IntervalMethod, IntervalOptions
from seuil.persistence.schema import stored

# One threshold, or in multilabel one for each label.
Threshold: TypeAlias = float | str | Sequence[float] | Floats | Mapping[Label, float]


@stored("evaluation_options")
@dataclass(frozen=True)
class EvaluationOptions:
    """Which figures to give and how, and how to decide and charge rows that come undecided."""

    settings: Settings
    intervals: IntervalOptions
    metrics: list[str] | None = None  # None for all that the rows allow
    threshold: Threshold | None = None
    costs: Costs | None = None

    @classmethod
    def of(
        cls,
        *,
        threshold: Threshold | None = None,
        costs: CostsLike | None,
        gains: CostsLike | None,
        beta: float,
        k: int,
        metrics: str | Iterable[str] | None,
        confidence: float,
        intervals: IntervalMethod,
        resamples: int | None,
        seed: int,
    ) -> Self:
        """Check the keywords of `evaluate`. Metrics are listed, or separated by commas."""
        names = (
            None if metrics is None else [name.strip() for given in listed(metrics) for name in str(given).split(",")]
        )
        interval_options = IntervalOptions(confidence, intervals, resamples, seed)
        return cls(Settings(beta, k), interval_options, names, threshold, stated_costs(costs, gains))

    @property
    def shows_savings(self) -> bool:
        """Whether results tell what the rule saves."""
        return self.costs is not None and self.metrics is None
