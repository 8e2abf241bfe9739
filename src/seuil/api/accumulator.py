"""`seuil.Accumulator`: `evaluate`, a batch at a time."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, Self

from seuil.api.results import Evaluation
from seuil.arrays import ColumnLike, Label, Scale
from seuil.decisions.costs import CostsLike
from seuil.errors import SeuilError, check_choice
from seuil.evaluation.options import EvaluationOptions, Threshold
from seuil.evaluation.stream import Stream, StreamState
from seuil.inputs.scores import SCALES
from seuil.inputs.space import given_classes


class Accumulator:
    """Evaluate rows that come in batches. `result` equals `evaluate` on them all, whatever their order.

    Memory is constant, but for the distinct scores that ranking metrics need.

    Parameters
    ----------
    positive
        Of two classes, the one that a score, `fp` and `fn` speak of. Needed unless their names say it, as 0 and 1 do.
    classes
        The classes, in order. Without them, batches wait in memory until every class has been seen.
    scale
        What the scores are: `probability`, `logit`, or `rank` for any score where higher means likelier.
    threshold
        The probability from which a row is flagged, 0.5 by default; with the scale `rank`, a score.
    costs
        What each outcome costs: a `Costs`, "fp=1,fn=5", a dict, or a table of true classes by actions.
    gains
        Like `costs`, for what outcomes bring in.
    beta
        In `fbeta`, how many times recall outweighs precision.
    k
        In `top_k_accuracy`, how many classes are allowed.
    metrics
        Only these figures.
    confidence
        The level of the intervals.
    intervals
        Whether to give error bars. None is made by resampling rows, which are not kept.
    resamples
        How many the bootstrap takes; by default up to 1,000.
    seed
        Fixes the resampling.

    Examples
    --------
    >>> import seuil
    >>> total = seuil.Accumulator().update([0, 1], [0.1, 0.4]).update([0, 1], [0.6, 0.9])
    >>> total.result()["roc_auc"].value
    0.75
    """

    def __init__(
        self,
        *,
        positive: Label | None = None,
        classes: Iterable[Label] | None = None,
        scale: Scale = "probability",
        threshold: Threshold | None = None,
        costs: CostsLike | None = None,
        gains: CostsLike | None = None,
        beta: float = 2.0,
        k: int = 2,
        metrics: str | Iterable[str] | None = None,
        confidence: float = 0.95,
        intervals: Literal["auto", "none"] = "auto",
        resamples: int | None = None,
        seed: int = 0,
    ) -> None:
        check_choice("scale", scale, SCALES)
        check_choice("intervals", intervals, ("auto", "none"))
        options = EvaluationOptions.of(
            threshold=threshold,
            costs=costs,
            gains=gains,
            beta=beta,
            k=k,
            metrics=metrics,
            confidence=confidence,
            intervals=intervals,
            resamples=resamples,
            seed=seed,
        )
        if options.costs and options.costs.by_array:
            raise SeuilError("costs_in_batches")
        self._stream = Stream(options, scale, positive, None if classes is None else given_classes(classes))
        self._state = StreamState()

    def update(
        self,
        truth: ColumnLike,
        scores: ColumnLike | None = None,
        *,
        predicted: ColumnLike | None = None,
        weights: ColumnLike | None = None,
    ) -> Self:
        """Add a batch. One that is refused leaves the accumulator as it was.

        Parameters
        ----------
        truth
            Each row's label.
        scores
            One score a row for two classes, and else a column for each class.
        predicted
            Each row's decision.
        weights
            How much each row matters.
        """
        self._state = self._stream.joined(self._state, self._stream.state_of(truth, scores, predicted, weights))
        return self

    def merge(self, other: Accumulator) -> Self:
        """Add the rows of another accumulator.

        Parameters
        ----------
        other
            One of the same options, which is left as it is.
        """
        # Options may hold arrays, which `==` cannot compare.
        if not isinstance(other, Accumulator) or repr(other._stream) != repr(self._stream):
            raise SeuilError("accumulators_differ")
        self._state = self._stream.joined(self._state, other._state)
        return self

    def result(self) -> Evaluation:
        """The figures of the rows so far. More can be added afterwards."""
        return Evaluation(self._stream.result(self._state))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_judge" in state:  # format 1 held the stream's options apart
            stream = Stream(state["_judge"], state["_scale"], **state["_given"])
            state = {"_stream": stream, "_state": state["_state"]}
        vars(self).update(state)


Accumulator.__module__ = "seuil"  # pickles then call it by its public name
