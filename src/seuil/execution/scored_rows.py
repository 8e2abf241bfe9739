"""Batches of scored rows, with what is known of them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, Self

import numpy as np

from seuil.arrays import Floats
from seuil.errors import WarningLog
from seuil.execution.batches import Batch, Batches, InMemory, Other, Position
from seuil.inputs.label_counts import LabelCounts
from seuil.inputs.labels import Labels, LabelSets
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.messages import Message


@dataclass(frozen=True)
class LabelSurvey:
    """What a first pass over the labels of batches finds."""

    counts: LabelCounts
    sizes: dict[Position, int]  # the rows of each batch that have some weight
    weight_range: tuple[float, float]  # the least and the most that those rows weigh
    reviews: bool = False  # whether some rows came as sent to review
    separators: frozenset[str] = field(default_factory=frozenset)  # met between the labels of a cell

    @classmethod
    def of(
        cls, truth: Labels | LabelSets, predicted: Labels | LabelSets | None, weights: Floats | None, at: Position
    ) -> Self:
        """The survey of one batch."""
        counts = LabelCounts.of(truth, predicted, weights)
        weighed = np.ones(1) if weights is None else weights[weights > 0]
        weight_range = float(weighed.min(initial=np.inf)), float(weighed.max(initial=0.0))
        return cls(counts, {at: int(counts.total[1])}, weight_range)

    def __add__(self, other: "LabelSurvey") -> "LabelSurvey":
        least, most = zip(self.weight_range, other.weight_range, strict=True)
        return LabelSurvey(
            self.counts + other.counts,
            self.sizes | other.sizes,
            (min(least), max(most)),
            self.reviews or other.reviews,
            self.separators | other.separators,
        )


@dataclass(frozen=True)
class ScoredRows(Generic[Batch]):
    """Batches with their classes. Those on Dask have a `survey`, since no one of them can tell of the others."""

    batches: Batches[Batch]
    space: LabelSpace
    weighted: bool  # whether some rows weigh more than others
    grouped: bool
    survey: LabelSurvey | None = None

    @staticmethod
    def in_memory(batch: Other, predictions: Predictions, warnings: WarningLog | None = None) -> "ScoredRows[Other]":
        """One batch of all the rows, whose `predictions` tell what they are."""
        weighted, grouped = predictions.weights is not None, predictions.groups is not None
        return ScoredRows(InMemory(batch, warnings or ()), predictions.space, weighted, grouped)

    @staticmethod
    def surveyed(batches: Batches[Other], space: LabelSpace, grouped: bool, survey: LabelSurvey) -> "ScoredRows[Other]":
        """Batches whose labels have been surveyed."""
        least, most = survey.weight_range
        return ScoredRows(batches, space, least < most, grouped, survey)

    def map(self, step: Callable[[Batch, WarningLog], Other | None]) -> "ScoredRows[Other]":
        """The same rows, after a step."""
        return ScoredRows(self.batches.map(step), self.space, self.weighted, self.grouped, self.survey)

    def warned_of(self, warnings: Sequence[Message]) -> "ScoredRows[Batch]":
        """The same rows, with these as the warnings known so far."""
        return replace(self, batches=self.batches.warned_of(warnings))

    @property
    def count(self) -> int:
        """How many rows the survey found."""
        assert self.survey is not None
        return sum(self.survey.sizes.values())

    @property
    def class_rows(self) -> Floats:
        """How many rows of each class the survey found."""
        assert self.survey is not None
        return np.asarray(self.survey.counts.amounts(self.space)[1])

    @property
    def class_weights(self) -> Floats | None:
        """The weight of each class over all the batches; None in memory, where the one batch tells it."""
        return None if self.survey is None else np.asarray(self.survey.counts.amounts(self.space)[2])

    @property
    def class_shares(self) -> Floats | None:
        """Each class's share of the weight of all the batches; None in memory."""
        return None if self.survey is None else np.asarray(self.class_weights / self.survey.counts.total[2])
