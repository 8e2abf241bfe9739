"""`seuil.Accumulator`: `evaluate`, a batch at a time."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from seuil.arrays import Scale
from seuil.decisions.cost_matrix import BinaryCostMatrix
from seuil.errors import Place, SeuilError, check_choice
from seuil.evaluation.baselines import Baselines
from seuil.evaluation.decisions import with_cost_curve
from seuil.evaluation.evaluation_result import Evaluation
from seuil.evaluation.judge import Case, Judge
from seuil.evaluation.relabelling import relabelled
from seuil.evaluation.summary import Summary, in_given_units
from seuil.inputs.columns import as_numbers, check_weights, column_names
from seuil.inputs.gather import gather
from seuil.inputs.label_counts import LabelCounts
from seuil.inputs.labels import read_labels
from seuil.inputs.scores import SCALES, checked_scores
from seuil.inputs.space import LabelSpace, given_classes
from seuil.messages import Message, merged, say
from seuil.metrics.score_store import ScoreStore

_MOST_WAITING = 100_000  # rows of one class, after which two classes are taken to be the obvious pair


@dataclass
class _State:
    """Batches wait until the classes are known."""

    vocabulary: LabelCounts | None = None
    shape: tuple[int, ...] | None = None  # of a row's scores
    headers: list[Any] | None = None
    waiting: list[dict[str, Any]] = field(default_factory=list)
    case: Case | None = None
    summary: Summary | None = None
    baselines: Baselines | None = None
    scores: ScoreStore = field(default_factory=ScoreStore)
    warnings: list[Message] = field(default_factory=list)


class Accumulator:
    """Judge rows that come in batches. `result` equals `evaluate` on them all, whatever their order.

    The options are those of `evaluate`. Memory is constant, but for the distinct scores that ranking metrics need.
    """

    def __init__(
        self,
        *,
        positive: Any = None,
        classes: Any = None,
        scale: Scale = "probability",
        threshold: Any = None,
        costs: Any = None,
        gains: Any = None,
        beta: float = 2.0,
        k: int = 2,
        metrics: Iterable[str] | None = None,
        confidence: float = 0.95,
        intervals: str = "auto",
        resamples: int | None = None,
        seed: int = 0,
    ) -> None:
        check_choice("scale", scale, SCALES)
        check_choice("intervals", intervals, ("auto", "none"))
        self._judge = Judge.among(locals())
        if self._judge.costs and self._judge.costs.by_array:
            raise SeuilError("costs_in_batches")
        self._given = {"positive": positive, "classes": None if classes is None else given_classes(classes)}
        self._scale, self._state = scale, _State()

    def update(self, truth: Any, scores: Any = None, *, predicted: Any = None, weights: Any = None) -> Self:
        """Add a batch. One that is refused leaves the accumulator as it was."""
        batch = {"truth": read_labels(truth, Place("truth"))}
        batch |= {} if predicted is None else {"predicted": read_labels(predicted, Place("predicted"))}
        numbers = {
            n: np.array(as_numbers(v, Place(n))) for n, v in (("scores", scores), ("weights", weights)) if v is not None
        }
        rows = len(batch["truth"])
        for name, values in (batch | numbers).items():
            if len(values) != rows:
                raise SeuilError("lengths_differ", place=Place(name).whole(), found=len(values), expected=rows)
        if not rows:
            return self
        if scores is None and predicted is None:
            raise SeuilError("nothing_to_judge")
        if weights is not None and numbers["weights"].any():
            check_weights(numbers["weights"], Place("weights"))
        vocabulary = LabelCounts.of(batch["truth"], batch.get("predicted"), numbers.get("weights"))
        state = _State(
            vocabulary, None, column_names(scores), [copy.deepcopy(batch) | numbers] * bool(vocabulary.total[1])
        )
        if scores is not None:
            state.shape = checked_scores(numbers["scores"], self._scale, Place("scores"), []).shape[1:]
        self._state = self._joined(self._state, state)
        return self

    def merge(self, other: "Accumulator") -> Self:
        """Add the rows of another accumulator of the same options, which is left as it is."""
        if not isinstance(other, Accumulator) or other._options() != self._options():
            raise SeuilError("accumulators_differ")
        self._state = self._joined(self._state, other._state)
        return self

    def result(self) -> Evaluation:
        """The figures of the rows so far. More can be added afterwards."""
        if self._state.vocabulary is None:
            raise SeuilError("no_rows", place=Place("Accumulator").whole())
        warnings: list[Message] = []
        state, judge = self._settled(self._state, self._space(self._state, warnings), [self._state]), self._judge
        assert state.summary is not None
        assert state.case is not None
        support, readings = state.summary.tally.sums.support, state.summary.readings(judge)
        rankings = {view: state.scores.rankings(view, reading, support) for view, reading in readings.items()}
        result = state.summary.evaluation(judge, rankings)
        result = replace(result, warnings=(*merged([*state.warnings, *warnings]), *result.warnings))
        if state.baselines:
            result = with_cost_curve(state.baselines.onto(result, judge.options), state.case.cost_matrix)
        elif judge.priced:
            result = replace(result, warnings=(*result.warnings, say("baselines_left_out")))
        return judge.described(result, state.case)

    def _options(self) -> str:
        return repr((self._judge, self._given, self._scale))

    def _space(self, state: _State, warnings: list[Message]) -> LabelSpace:
        assert state.vocabulary is not None
        return state.vocabulary.space(state.shape, warnings, headers=state.headers, **self._given)

    def _knows_classes(self, state: _State) -> bool:
        vocabulary, costs = state.vocabulary, self._judge.costs
        if vocabulary is None or not vocabulary.total[1]:
            return False
        names = {name for side in vocabulary.sides for name in side.names}
        if self._given["classes"] or vocabulary.positional[0]:
            return True
        if state.headers and {str(name) for name in names} <= set(map(str, state.headers)):
            return True
        least = max([*(state.shape or ()), len(costs.table) if costs and costs.table else 2 - vocabulary.multilabel])
        return len(names) >= least or (least == 2 and not state.shape and vocabulary.total[0] > _MOST_WAITING)

    def _joined(self, one: _State, other: _State) -> _State:
        """Neither is changed."""
        if other.vocabulary is None:
            return one
        if one.vocabulary is not None and (one.shape, one.headers) != (other.shape, other.headers):
            raise SeuilError("batches_differ")
        vocabulary = other.vocabulary if one.vocabulary is None else one.vocabulary + other.vocabulary
        state = _State(vocabulary, other.shape, other.headers, one.waiting + other.waiting)
        state.warnings = merged([*one.warnings, *other.warnings])
        if not (one.summary or other.summary or self._knows_classes(state)):
            return state
        return self._settled(state, self._space(state, []), (one, other))

    def _settled(self, state: _State, space: LabelSpace, tallied: Iterable[_State]) -> _State:
        """What those have `tallied`, with the state's waiting batches tallied too."""
        settled = _State(state.vocabulary, state.shape, state.headers, warnings=state.warnings)
        for earlier in tallied:
            self._absorb(settled, earlier, space)
        for batch in state.waiting:
            p = gather(**batch, classes=space.classes, positive=space.positive_class, scale=self._scale)
            case = self._judge.case(in_given_units(p), len(batch["truth"]))
            part = _State(case=case.emptied())
            part.summary = Summary.of(case.p, self._judge, settled.summary.tally.rows if settled.summary else 0)
            part.scores = ScoreStore.of(
                case.p, (part.summary + settled.summary if settled.summary else part.summary).readings(self._judge)
            )
            if self._judge.priced and space.task == "binary" and isinstance(case.cost_matrix, BinaryCostMatrix):
                part.baselines = Baselines.of(case.p, case.cost_matrix, None, self._judge.settings, np.ones(2))
            settled.warnings = merged([*settled.warnings, *(w for w in p.warnings if w.code == "clamped")])
            self._absorb(settled, part, space)
        return settled

    def _absorb(self, state: _State, part: _State, space: LabelSpace) -> None:
        """Add what a part has tallied to a state that is being built."""
        if (summary := part.summary) is None:
            return
        if summary.like.space != space:
            if summary.like.scores is not None or self._judge.costs:
                raise SeuilError("classes_grew", before=summary.like.space.classes, now=space.classes)
            summary = relabelled(summary, space)
        state.case, state.summary = part.case, state.summary + summary if state.summary else summary
        state.baselines = state.baselines + part.baselines if state.baselines and part.baselines else part.baselines
        state.scores.add(part.scores, state.summary.readings(self._judge))
