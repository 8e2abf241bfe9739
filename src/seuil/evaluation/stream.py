"""The evaluation of rows that come in batches, whose classes are not known beforehand."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from seuil.arrays import ColumnLike, Label, Scale
from seuil.decisions.cost_matrix import BinaryCostMatrix
from seuil.errors import Place, SeuilError
from seuil.evaluation.baselines import BaselineRequest, Baselines
from seuil.evaluation.decided_rows import DecidedRows, GivenRows
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.evaluation.exact import with_conditions
from seuil.evaluation.options import EvaluationOptions
from seuil.evaluation.relabelling import relabelled
from seuil.evaluation.rule_curves import with_cost_curve
from seuil.evaluation.summary import Summary, in_given_units
from seuil.inputs.columns import as_numbers, check_weights, column_names
from seuil.inputs.gather import gather
from seuil.inputs.label_counts import LabelCounts
from seuil.inputs.labels import read_labels
from seuil.inputs.scores import checked_scores
from seuil.inputs.space import LabelSpace
from seuil.messages import Message, merged, say
from seuil.metrics.score_store import ScoreStore
from seuil.persistence.schema import stored

_MOST_WAITING = 100_000  # rows of one class, after which two classes are taken to be the obvious pair


@stored("stream_state")
@dataclass
class StreamState:
    """What is kept of the batches so far. They wait, whole, until the classes are known; then they are tallied."""

    label_counts: LabelCounts | None = None
    shape: tuple[int, ...] | None = None  # of a row's scores
    headers: list[Any] | None = None  # of the score columns
    waiting: list[dict[str, Any]] = field(default_factory=list)  # each batch's arguments of `gather`
    kind_of_rows: DecidedRows | None = None  # emptied
    summary: Summary | None = None
    baselines: Baselines | None = None
    scores: ScoreStore = field(default_factory=ScoreStore)
    warnings: list[Message] = field(default_factory=list)


@stored("stream")
@dataclass(frozen=True)
class Stream:
    """The options of an evaluation by batches, and its steps. No step changes a state that it is given."""

    options: EvaluationOptions
    scale: Scale
    positive: Label | None
    classes: list[Label] | None

    def state_of(
        self, truth: ColumnLike, scores: ColumnLike | None, predicted: ColumnLike | None, weights: ColumnLike | None
    ) -> StreamState:
        """The state of one batch, which is checked and copied."""
        batch: dict[str, Any] = {"truth": copy.deepcopy(read_labels(truth, Place("truth")))}
        if predicted is not None:
            batch["predicted"] = copy.deepcopy(read_labels(predicted, Place("predicted")))
        for name, values in (("scores", scores), ("weights", weights)):
            if values is not None:
                batch[name] = np.array(as_numbers(values, Place(name)))
        rows = len(batch["truth"])
        for name, column in batch.items():
            if len(column) != rows:
                raise SeuilError("lengths_differ", place=Place(name).whole(), found=len(column), expected=rows)
        if not rows:
            return StreamState()
        if scores is None and predicted is None:
            raise SeuilError("nothing_to_judge")
        if weights is not None and batch["weights"].any():
            check_weights(batch["weights"], Place("weights"))
        counts = LabelCounts.of(batch["truth"], batch.get("predicted"), batch.get("weights"))
        shape = None if scores is None else checked_scores(batch["scores"], self.scale, Place("scores"), []).shape[1:]
        return StreamState(counts, shape, column_names(scores), [batch] if counts.total[1] else [])

    def joined(self, one: StreamState, other: StreamState) -> StreamState:
        """The state of the rows of two states."""
        if other.label_counts is None:
            return one
        counts = other.label_counts
        if one.label_counts is not None:
            if (one.shape, one.headers) != (other.shape, other.headers):
                raise SeuilError("batches_differ")
            counts = one.label_counts + counts
        warnings = merged([*one.warnings, *other.warnings])
        state = StreamState(counts, other.shape, other.headers, one.waiting + other.waiting, warnings=warnings)
        if one.summary is None and other.summary is None and not self._knows_classes(state):
            return state
        return self._tallied(state, self._space(state, []), (one, other))

    def result(self, state: StreamState) -> EvaluationResult:
        """The figures of a state's rows."""
        if state.label_counts is None:
            raise SeuilError("no_rows", place=Place("Accumulator").whole())
        warnings: list[Message] = []
        state = self._tallied(state, self._space(state, warnings), [state])
        assert state.summary is not None
        assert state.kind_of_rows is not None
        support, requests = state.summary.tally.sums.support, state.summary.sweep_requests(self.options)
        rankings = {view: state.scores.rankings(view, request, support) for view, request in requests.items()}
        result = state.summary.evaluation(self.options, rankings)
        result = replace(result, warnings=(*merged([*state.warnings, *warnings]), *result.warnings))
        if state.baselines is not None:
            result = state.baselines.added_to(result, self.options.intervals)
            result = with_cost_curve(result, state.kind_of_rows.cost_matrix)
        elif self.options.shows_savings:
            result = result.with_warnings(say("baselines_left_out"))
        return with_conditions(result, state.kind_of_rows, self.options)

    def _space(self, state: StreamState, warnings: list[Message]) -> LabelSpace:
        assert state.label_counts is not None
        return state.label_counts.space(
            state.shape, warnings, classes=self.classes, positive=self.positive, headers=state.headers
        )

    def _knows_classes(self, state: StreamState) -> bool:
        counts, costs = state.label_counts, self.options.costs
        if counts is None or not counts.total[1]:
            return False
        if self.classes or counts.positional[0]:
            return True
        names = {name for side in counts.sides for name in side.names}
        if state.headers and set(map(str, names)) <= set(map(str, state.headers)):
            return True
        expected = 1 if counts.multilabel else 2
        if costs and costs.table:
            expected = len(costs.table)
        expected = max([expected, *(state.shape or ())])
        return len(names) >= expected or (expected == 2 and not state.shape and counts.total[0] > _MOST_WAITING)

    def _tallied(self, state: StreamState, space: LabelSpace, earlier: Iterable[StreamState]) -> StreamState:
        """A state that holds the tallies of `earlier` states, and those of the batches that wait in `state`."""
        total = StreamState(state.label_counts, state.shape, state.headers, warnings=state.warnings)
        for part in earlier:
            self._absorb(total, part, space)
        for batch in state.waiting:
            predictions = gather(**batch, classes=space.classes, positive=space.positive_class, scale=self.scale)
            rows = GivenRows(in_given_units(predictions), len(batch["truth"])).decided(self.options)
            total.warnings = merged([*total.warnings, *(w for w in predictions.warnings if w.code == "clamped")])
            self._absorb(total, self._tallies_of(rows, total.summary), space)
        return total

    def _tallies_of(self, rows: DecidedRows, before: Summary | None) -> StreamState:
        summary = Summary.of(rows.predictions, self.options, 0 if before is None else before.tally.rows)
        so_far = summary if before is None else summary + before
        scores = ScoreStore.of(rows.predictions, so_far.sweep_requests(self.options))
        baselines = None
        binary_costs = rows.predictions.space.task == "binary" and isinstance(rows.cost_matrix, BinaryCostMatrix)
        if self.options.shows_savings and binary_costs:
            request = BaselineRequest(shares=np.ones(2))  # both classes are tried, so their shares do not matter
            baselines = Baselines.of(rows.predictions, rows.cost_matrix, request, self.options.settings)
        return StreamState(kind_of_rows=rows.emptied(), summary=summary, baselines=baselines, scores=scores)

    def _absorb(self, total: StreamState, part: StreamState, space: LabelSpace) -> None:
        """Add what a part has tallied to a state that is being built."""
        summary, baselines = part.summary, part.baselines
        if summary is None:
            return
        if summary.like.space != space:
            if summary.like.scores is not None or self.options.costs:
                raise SeuilError("classes_grew", before=summary.like.space.classes, now=space.classes)
            summary = relabelled(summary, space)
        if total.baselines is not None and baselines is not None:
            baselines = total.baselines + baselines
        total.kind_of_rows, total.baselines = part.kind_of_rows, baselines
        total.summary = summary if total.summary is None else total.summary + summary
        total.scores.add(part.scores, total.summary.sweep_requests(self.options))
