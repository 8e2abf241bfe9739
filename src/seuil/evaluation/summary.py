"""What is kept of rows that will not be seen again. Summaries add up; with the rankings, they give an evaluation."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import add

import numpy as np

from seuil.errors import SeuilError
from seuil.evaluation.assess import by_label, label_figures, summarise
from seuil.evaluation.evaluation_result import Evaluation
from seuil.evaluation.judge import Judge
from seuil.inputs.predictions import Predictions
from seuil.metrics.figures import Figure, choose_figures
from seuil.metrics.intervals.bootstrap import Draws, resampled_counts
from seuil.metrics.ranking import Ranking, SweepRequest, View
from seuil.metrics.tally import Tally, sweep_readings, tally_rows, with_rankings

_WEIGHT_REACH = 1e50  # products of four sums of weights must neither overflow nor vanish
_RESAMPLES = 400


@dataclass(frozen=True)
class Summary:
    """`like` has no rows, and tells what they held."""

    like: Predictions
    tally: Tally
    labels: tuple[Tally, ...]

    @classmethod
    def of(cls, p: Predictions, judge: Judge, turn: int) -> "Summary":
        """`turn` tells a batch from an equal one, so that they are not resampled alike."""
        figures, settings, options = choose_figures(p, judge.metrics), judge.settings, judge.options
        result = tally_rows(p, figures, settings, detailed=True)
        if p.space.task == "multilabel" and p.decided is not None and options.intervals != "none":
            seed = zlib.crc32(np.packbits([p.truth, p.decided]).tobytes(), (options.seed + turn) % 2**32)
            result.resampled = resampled_counts(p, Draws.of(p, options.resamples or _RESAMPLES, seed))
        losses = label_figures(p, figures)
        labels = tuple(tally_rows(p.label(k), losses, settings) for k in range(p.space.size if losses else 0))
        return cls(replace(p.take(np.arange(0)), warnings=[]), result, labels)

    def __add__(self, other: "Summary") -> "Summary":
        like = self.like if other.like.weights is None else other.like
        return Summary(like, self.tally + other.tally, tuple(map(add, self.labels, other.labels)))

    def figures(self, judge: Judge) -> list[Figure]:
        """Those that so many rows get."""
        return choose_figures(self.like, judge.metrics, self.tally.rows)

    def readings(self, judge: Judge) -> dict[View, SweepRequest]:
        """What they need from the sweeps."""
        return sweep_readings(self.like, self.tally.rows, self.figures(judge), detailed=True)

    def evaluation(self, judge: Judge, rankings: Mapping[View, list[Ranking]]) -> Evaluation:
        """The figures, given what `readings` asks for."""
        figures = self.figures(judge)
        result = summarise(
            with_rankings(self.tally, self.readings(judge), rankings), figures, judge.options, self.like, None
        )
        labels = ((tally, None) for tally in self.labels)
        result.by_class.update(by_label(labels, label_figures(self.like, figures), judge.options))
        return result


def in_given_units(p: Predictions) -> Predictions:
    """With the weights as the user gave them, which is the one unit that all batches share."""
    if p.unit == 1:
        return p
    if not 1 / _WEIGHT_REACH < p.unit < _WEIGHT_REACH:
        raise SeuilError("extreme_weights", value=p.unit)
    return replace(p, weights=np.full(len(p), p.unit) if p.weights is None else p.weights * p.unit, unit=1.0)
