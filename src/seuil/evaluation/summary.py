"""What is kept of rows that will not be seen again. Summaries add up; with the rankings, they give an evaluation."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import add

import numpy as np

from seuil.errors import SeuilError
from seuil.evaluation.assess import by_label, label_figures, summarise
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.evaluation.options import EvaluationOptions
from seuil.inputs.predictions import Predictions
from seuil.metrics.figures import Figure, choose_figures
from seuil.metrics.intervals.bootstrap import Draws, resampled_counts
from seuil.metrics.ranking import Ranking, SweepRequest, View
from seuil.metrics.tally import Tally, sweep_readings, tally_rows, with_rankings
from seuil.persistence.schema import stored

_WEIGHT_REACH = 1e50  # products of four sums of weights must neither overflow nor vanish
_RESAMPLES = 400


@stored("summary")
@dataclass(frozen=True)
class Summary:
    """The tallies of some rows, all but their rankings."""

    like: Predictions  # with no rows: it tells what they held
    tally: Tally
    labels: tuple[Tally, ...]  # in multilabel, for the losses of each label

    @classmethod
    def of(cls, predictions: Predictions, options: EvaluationOptions, number: int) -> "Summary":
        """Summarise a batch. Its `number` tells it from an equal one, so that they are not resampled alike."""
        figures, intervals = choose_figures(predictions, options.metrics), options.intervals
        result = tally_rows(predictions, figures, options.settings, detailed=True)
        if predictions.space.task == "multilabel" and predictions.decided is not None and intervals.intervals != "none":
            content = np.packbits([predictions.truth, predictions.decided]).tobytes()
            seed = zlib.crc32(content, (intervals.seed + number) % 2**32)
            draws = Draws.of(predictions, intervals.resamples or _RESAMPLES, seed)
            result.resampled = resampled_counts(predictions, draws)
        labels = []
        if losses := label_figures(predictions, figures):
            labels = [tally_rows(predictions.label(k), losses, options.settings) for k in range(predictions.space.size)]
        return cls(replace(predictions.take(np.arange(0)), warnings=[]), result, tuple(labels))

    def __add__(self, other: "Summary") -> "Summary":
        like = self.like if other.like.weights is None else other.like
        return Summary(like, self.tally + other.tally, tuple(map(add, self.labels, other.labels)))

    def sweep_requests(self, options: EvaluationOptions) -> dict[View, SweepRequest]:
        """What the figures need from each view's sweeps."""
        return sweep_readings(self.like, self.tally.rows, self._figures(options), detailed=True)

    def evaluation(self, options: EvaluationOptions, rankings: Mapping[View, list[Ranking]]) -> EvaluationResult:
        """The figures, given what `sweep_requests` asks for."""
        self.tally.check_weights()
        figures = self._figures(options)
        whole = with_rankings(self.tally, self.sweep_requests(options), rankings)
        result = summarise(whole, figures, options, self.like, None)
        labels = ((tally, None) for tally in self.labels)
        losses = by_label(labels, label_figures(self.like, figures), options.intervals)
        return replace(result, by_class=result.by_class | losses)

    def _figures(self, options: EvaluationOptions) -> list[Figure]:
        return choose_figures(self.like, options.metrics, self.tally.rows)


def in_given_units(predictions: Predictions) -> Predictions:
    """The predictions with their weights as the user gave them, which is the one unit that all batches share."""
    if predictions.unit == 1:
        return predictions
    if not 1 / _WEIGHT_REACH < predictions.unit < _WEIGHT_REACH:
        raise SeuilError("extreme_weights", value=predictions.unit)
    return replace(
        predictions,
        weights=np.full(len(predictions), predictions.unit)
        if predictions.weights is None
        else predictions.weights * predictions.unit,
        unit=1.0,
    )
