"""Evaluations of rows that lie in pieces: one pass adds up their summaries, and a second one ranks their scores."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from seuil import progress
from seuil.arrays import Floats
from seuil.cluster.folding import First, Sums, added, fold
from seuil.cluster.sweeping import Lane, sample_rows, sweep_lanes
from seuil.errors import SeuilError
from seuil.evaluation.assess import slices
from seuil.evaluation.baselines import Baselines
from seuil.evaluation.decisions import with_cost_curve
from seuil.evaluation.evaluation_result import Evaluation
from seuil.evaluation.judge import MOST_SLICES, Case, Judge
from seuil.evaluation.summary import Summary
from seuil.inputs.labels import Labels
from seuil.inputs.predictions import Predictions
from seuil.messages import Message, merged, say
from seuil.metrics.figures import Figure
from seuil.metrics.ranking import Ranking, SweepRows, View, join_rankings, read_range, sweep_rows

ALL, SCORED = ("all",), ("scored",)  # the keys of sets of rows; a slice's is ("slice", its name)


@dataclass(frozen=True)
class Chunk:
    """Some rows, decided and priced. `scored` is given when the scores are to be judged apart from the decisions."""

    case: Case | None
    warnings: list[Message]
    by: Labels | None = None
    scored: Predictions | None = None
    sums: Sums = field(default_factory=dict)  # anything else to add up

    def sets(self) -> Iterator[tuple[Hashable, Predictions]]:
        """Each set of rows that gets its own figures."""
        if self.case is not None:
            yield ALL, self.case.p
            yield from [(SCORED, self.scored)] if self.scored else []
            yield from ((("slice", name), p) for name, p in (slices(self.case.p, self.by) if self.by else ()))


Reader = Callable[[Any], Iterable[Chunk]]


@dataclass(frozen=True)
class Assessed:
    """`result` has the slices and the baselines; `case` has no rows."""

    result: Evaluation
    scored: Evaluation | None
    case: Case
    sums: Sums
    warnings: list[Message]


def assess_pieces(
    read: Reader, pieces: Sequence[Any], judge: Judge, grouped: bool, rivals: tuple[Figure | None, Floats] | None
) -> Assessed:
    """`rivals` asks for baselines: it holds the rule's aim, and each class's share of the rows."""
    notes = [say("cluster_groups")] * grouped + [say("cluster_bootstrap")] * (judge.options.intervals == "bootstrap")
    judge = replace(judge, options=replace(judge.options, intervals="none")) if grouped else judge
    with progress.stage(say("stage_counting")):
        total = fold(partial(_summarise, read, judge, rivals), pieces)
    summaries: dict[Any, Summary] = total["sets"]
    if len(summaries) > MOST_SLICES + 2:
        raise SeuilError("too_many_slices", place="--by", count=len(summaries) - 1, most=MOST_SLICES)
    with progress.stage(say("stage_ranking")):
        rankings = _rankings(read, pieces, judge, summaries, total["samples"])
    results = {key: summary.evaluation(judge, rankings[key]) for key, summary in summaries.items()}
    names = sorted(key[1] for key in results if key[0] == "slice")
    result, case = replace(results[ALL], slices={name: results["slice", name] for name in names}), total["cases"].value
    if rivals:
        result = with_cost_curve(total["baselines"].onto(result, judge.options), case.cost_matrix)
    bare = [name for name, e in result.metrics.items() if e.method is None and np.isfinite(e.value)]
    if bare and judge.options.intervals != "none":
        notes.append(say("cluster_no_interval", names=bare))
    if case.p.review is not None or getattr(case.cost_matrix, "by_row", False):
        notes.append(say("cluster_no_curve"))
    return Assessed(result, results.get(SCORED), case, total["sums"], merged([*total["warnings"], *notes]))


def _summarise(read: Reader, judge: Judge, rivals: tuple[Figure | None, Floats] | None, piece: Any, turn: int) -> Sums:
    def of(chunk: Chunk) -> Sums:
        found: Sums = {"warnings": chunk.warnings, "sums": chunk.sums, "sets": {}, "samples": {}}
        for key, p in chunk.sets():
            found["sets"][key] = Summary.of(p, judge, turn)
            if p.scores is not None:
                sample = p.take(sample_rows(len(p), turn))
                found["samples"][key] = {"ranks": [sample.ordering], "scores": [sample.given_scores]}
        if case := chunk.case:
            found["warnings"], found["cases"] = [*case.p.warnings, *chunk.warnings], First(case.emptied())
            if rivals:
                found["baselines"] = Baselines.of(case.p, case.cost_matrix, rivals[0], judge.settings, rivals[1])
        return found

    return added(map(of, read(piece)))


def _rankings(
    read: Reader, pieces: Sequence[Any], judge: Judge, summaries: dict[Any, Summary], samples: Sums
) -> dict[Any, dict[View, list[Ranking]]]:
    readings, lanes = {key: summary.readings(judge) for key, summary in summaries.items()}, {}
    for key, summary in summaries.items():
        width = summary.like.space.outputs
        for view, reading in readings[key].items():
            sample = np.concatenate(samples[key]["scores" if view == "scores" else "ranks"]).reshape(-1, width)
            rows, reader = summary.tally.rows * (width if view == "micro" else 1), partial(read_range, reading=reading)
            for k, column in enumerate([sample.ravel()] if view == "micro" else sample.T):
                lanes[key, view, k] = Lane(rows, column, reader)
    wanted = {key: (list(own), summaries[key].tally.sums.support) for key, own in readings.items()}
    weighted = any(summaries[key].like.weights is not None or "ovo" in own for key, own in readings.items())
    found: dict[Any, dict[View, list[Ranking]]] = {key: {view: [] for view in own} for key, own in readings.items()}
    for (key, view, _), ranges in sweep_lanes(lanes, partial(_contests, read, wanted), pieces, weighted).items():
        found[key][view].append(join_rankings(ranges, readings[key][view]))
    return found


def _contests(
    read: Reader, wanted: dict[Any, tuple[list[View], Floats]], piece: Any
) -> Iterator[tuple[Hashable, SweepRows]]:
    for chunk in read(piece):
        for key, p in chunk.sets():
            views, support = wanted[key]
            yield from (((key, view, k), rows) for view in views for k, rows in enumerate(sweep_rows(p, view, support)))
