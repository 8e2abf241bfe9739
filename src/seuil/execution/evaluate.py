"""The evaluation of batches. On Dask, one pass adds up their summaries, and a second one ranks their scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, Literal, NamedTuple

import numpy as np

from seuil import progress
from seuil.arrays import Floats
from seuil.decisions.cost_matrix import BinaryCostMatrix
from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.baselines import BaselineRequest, Baselines
from seuil.evaluation.comparison_result import ComparisonResult, compare_results
from seuil.evaluation.decided_rows import DecidedRows, GivenRows
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.evaluation.exact import evaluate_answers, evaluate_rows, with_conditions, with_figures_of_scores
from seuil.evaluation.options import EvaluationOptions
from seuil.evaluation.rule_curves import with_cost_curve
from seuil.evaluation.slices import MOST_SLICES, slice_order
from seuil.evaluation.summary import Summary, in_given_units
from seuil.execution.batches import Batches, Position, State, SweepPlan, add_by_key, add_present
from seuil.execution.scored_rows import ScoredRows
from seuil.inputs.predictions import Predictions
from seuil.messages import Message, merged, say
from seuil.metrics.ranking import (
    Ranking,
    SweepRequest,
    SweepRows,
    View,
    join_rankings,
    ordering_of,
    read_range,
    sweep_rows,
)
from seuil.metrics.tallies.sweep import Sweep


@dataclass(frozen=True)
class DecidedBatch(Generic[State]):
    """Rows to evaluate, and whatever else the workflow wants added up in the same pass."""

    rows: DecidedRows
    totals: State


@dataclass(frozen=True)
class Evaluated(Generic[State]):
    """A result, the sum of the batches' totals, and the warnings of the steps that made the batches."""

    result: EvaluationResult
    kind_of_rows: DecidedRows  # emptied
    totals: State
    warnings: list[Message]


def evaluate_given(rows: ScoredRows[GivenRows], options: EvaluationOptions) -> tuple[EvaluationResult, list[Message]]:
    """The figures of another model's answers, and the warnings from reading them."""
    baselines = BaselineRequest(shares=rows.class_shares) if options.shows_savings else None
    found = evaluate_batches(rows.batches.map(partial(_decided, options)), options, baselines, rows.grouped)
    return with_conditions(found.result, found.kind_of_rows, options), found.warnings


def compare_given(
    models: Mapping[str, GivenRows],
    options: EvaluationOptions,
    by: Sequence[str] = (),
    warnings: Sequence[Message] = (),
) -> ComparisonResult:
    """Other models' answers on the same rows, each against the first. Paired tests take the rows in memory."""
    decided = {name: rows.decided(options) for name, rows in models.items()}
    results = {
        name: evaluate_answers(rows, options).sliced_by(by).with_warnings(*warnings) for name, rows in decided.items()
    }
    return compare_results({name: rows.predictions for name, rows in decided.items()}, results, options)


def evaluate_batches(
    batches: Batches[DecidedBatch[State]], options: EvaluationOptions, baselines: BaselineRequest | None, grouped: bool
) -> Evaluated[State]:
    """The figures of decided rows. On Dask, a warning names whatever would take all the rows at once."""
    whole = batches.whole
    if whole is not None:
        result = evaluate_rows(whole.rows, options, baselines)
        return Evaluated(result, whole.rows.emptied(), whole.totals, list(batches.warnings))

    asked = options.intervals
    if grouped:
        options = replace(options, intervals=replace(asked, intervals="none"))
    with progress.stage(say("stage_counting")):
        counted = batches.reduce(partial(_tally, options, baselines))
    tallies = counted.state
    assert tallies is not None, "the survey found rows"
    if len(tallies.summaries) > MOST_SLICES + 2:
        raise SeuilError("too_many_slices", place="--by", count=len(tallies.summaries) - 1, most=MOST_SLICES)
    with progress.stage(say("stage_ranking")):
        rankings = _rankings(batches, tallies, options)
    results = {key: summary.evaluation(options, rankings[key]) for key, summary in tallies.summaries.items()}

    names = sorted((key.name for key in results if key.kind == "slice"), key=slice_order)
    result = replace(results[_ALL], slices={name: results[_Subset("slice", name)] for name in names})
    if tallies.baselines is not None:
        result = tallies.baselines.added_to(result, options.intervals)
        result = with_cost_curve(result, tallies.kind_of_rows.cost_matrix)
    notes = _left_out(result, tallies.kind_of_rows, grouped, asked.intervals)
    if _SCORED in results:
        result = with_figures_of_scores(result, results[_SCORED])
    warnings = merged([*counted.warnings, *tallies.warnings, *notes])
    return Evaluated(result, tallies.kind_of_rows, tallies.totals, warnings)


class _Subset(NamedTuple):
    """Rows that get figures of their own."""

    kind: Literal["all", "scored", "slice"]
    name: str = ""


_ALL, _SCORED = _Subset("all"), _Subset("scored")
_SweepKey = tuple[_Subset, View, int]  # the last is the score column


@dataclass(frozen=True)
class _Tallies(Generic[State]):
    """What the first pass adds up."""

    summaries: dict[_Subset, Summary]
    samples: dict[_Subset, list[Predictions]]  # a few rows, to place the bounds of the ranges of scores
    baselines: Baselines | None
    kind_of_rows: DecidedRows
    totals: State
    warnings: list[Message]

    def __add__(self, other: "_Tallies[State]") -> "_Tallies[State]":
        return _Tallies(
            add_by_key(self.summaries, other.summaries),
            add_by_key(self.samples, other.samples),
            add_present(self.baselines, other.baselines),
            self.kind_of_rows,
            self.totals + other.totals,
            merged([*self.warnings, *other.warnings]),
        )


def _decided(options: EvaluationOptions, rows: GivenRows, _: WarningLog) -> DecidedBatch[int]:
    return DecidedBatch(rows.decided(options), 0)


def _subsets(rows: DecidedRows) -> Iterator[tuple[_Subset, Predictions]]:
    predictions = in_given_units(rows.predictions)
    yield _ALL, predictions
    if rows.scored:
        yield _SCORED, in_given_units(rows.scored)
    if rows.slices is not None:
        for name, part in rows.slices.split(predictions):
            yield _Subset("slice", name), part


def _tally(
    options: EvaluationOptions, request: BaselineRequest | None, batch: DecidedBatch[State], at: Position
) -> _Tallies[State]:
    from seuil.execution.dask_sweeps import sample_rows

    rows = batch.rows
    subsets = dict(_subsets(rows))
    summaries = {key: Summary.of(own, options, at.piece) for key, own in subsets.items()}
    samples = {key: [own.take(sample_rows(len(own), at.piece))] for key, own in subsets.items()}
    baselines = None if request is None else Baselines.of(subsets[_ALL], rows.cost_matrix, request, options.settings)
    return _Tallies(summaries, samples, baselines, rows.emptied(), batch.totals, rows.predictions.warnings)


def _rankings(
    batches: Batches[DecidedBatch[State]], tallies: _Tallies[State], options: EvaluationOptions
) -> dict[_Subset, dict[View, list[Ranking]]]:
    from seuil.execution.dask_sweeps import sweep_batches

    summaries = tallies.summaries
    requests = {key: summary.sweep_requests(options) for key, summary in summaries.items()}
    plans: dict[_SweepKey, SweepPlan] = {}
    for key, summary in summaries.items():
        width = summary.like.space.outputs
        for view, request in requests[key].items():
            sample = np.concatenate([ordering_of(rows, view) for rows in tallies.samples[key]]).reshape(-1, width)
            read = partial(_read_range, request)
            if view == "micro":
                plans[key, view, 0] = SweepPlan(summary.tally.rows * width, sample.ravel(), read)
            else:
                plans |= {(key, view, k): SweepPlan(summary.tally.rows, sample[:, k], read) for k in range(width)}
    views = {key: (list(own), summaries[key].tally.sums.support) for key, own in requests.items()}
    weighted = any(summaries[key].like.weights is not None or "ovo" in own for key, own in requests.items())
    found: dict[_Subset, dict[View, list[Ranking]]] = {key: {view: [] for view in own} for key, own in requests.items()}
    for (key, view, _), ranges in sweep_batches(batches, plans, partial(_sweep_rows, views), weighted).items():
        found[key][view].append(join_rankings(ranges, requests[key][view]))
    return found


def _read_range(request: SweepRequest, sweep: Sweep) -> Ranking:
    return read_range(sweep, request)


def _sweep_rows(
    views: Mapping[_Subset, tuple[list[View], Floats]], batch: DecidedBatch[State]
) -> Iterator[tuple[_SweepKey, SweepRows]]:
    """A batch's share of each sweep. `views` gives each subset's views, and the weight of its classes."""
    for key, predictions in _subsets(batch.rows):
        wanted, support = views[key]
        for view in wanted:
            for k, rows in enumerate(sweep_rows(predictions, view, support)):
                yield (key, view, k), rows


def _left_out(result: EvaluationResult, rows: DecidedRows, grouped: bool, intervals: str) -> list[Message]:
    """What a result lacks, because no process held all its rows."""
    notes = []
    if grouped:
        notes.append(say("cluster_groups"))
    if intervals == "bootstrap":
        notes.append(say("cluster_bootstrap"))
    bare = [name for name, figure in result.metrics.items() if figure.method is None and np.isfinite(figure.value)]
    if bare and not grouped and intervals != "none":
        notes.append(say("cluster_no_interval", names=bare))
    costs_by_row = isinstance(rows.cost_matrix, BinaryCostMatrix) and rows.cost_matrix.by_row
    if rows.predictions.review is not None or costs_by_row:
        notes.append(say("cluster_no_curve"))
    return notes
