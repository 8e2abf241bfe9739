"""The final evaluation, on rows that played no part in any choice. It is one workflow, in memory or on Dask."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seuil import progress
from seuil.arrays import Bools, ColumnNames, Floats, Hashes, Label
from seuil.calibration.prevalence import reweighted
from seuil.decisions.cost_matrix import BinaryCostMatrix, CostMatrix
from seuil.decisions.promises import Promise, promise_counts, verdicts
from seuil.decisions.rules import decided
from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.baselines import BaselineRequest
from seuil.evaluation.decided_rows import DecidedRows
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.evaluation.options import EvaluationOptions
from seuil.execution.batches import add_by_key
from seuil.execution.evaluate import DecidedBatch, evaluate_batches
from seuil.execution.tables import Cluster, Tables, tables_on_cluster
from seuil.inputs.labels import Labels
from seuil.inputs.options import mentioned_columns
from seuil.inputs.predictions import Predictions
from seuil.inspection.boundary import boundary_plane
from seuil.inspection.explaining.column_summaries import ExplainedRows, explain_columns
from seuil.inspection.explaining.points import REPORTED_VALUES, points_table
from seuil.inspection.mistakes import with_mistakes
from seuil.inspection.table_slices import Slicing
from seuil.inspection.test_log import TestedRows, TestLog, sketch_of
from seuil.inspection.test_rows import TestRows, new_classes, scored_against_truth, warn_of_seal
from seuil.inspection.test_survey import Survey
from seuil.inspection.weak_slices import feature_bins, weak_slices
from seuil.io.frames import Data
from seuil.io.reader import only
from seuil.io.selection import CHOSEN
from seuil.io.table import ReadOptions, Table
from seuil.messages import say
from seuil.metrics.tallies.confusion import Counts
from seuil.pipeline.fitted_model import FittedModel, table_cost_matrix
from seuil.pipeline.known_rows import KnownRows
from seuil.pipeline.new_rows import documents_in, labelled_table
from seuil.pipeline.pipeline import Outcome
from seuil.pipeline.scorers import Cells, ModelScorer

_HELD_ROWS = 2_000_000  # that one process takes over from a cluster


@dataclass(frozen=True)
class TestOptions:
    """The options of a final test."""

    figures: EvaluationOptions
    reading: ReadOptions
    all_rows: bool = False
    by: ColumnNames | None = None
    boundary: ColumnNames | None = None
    cluster: Cluster | None = None
    log: TestLog | None = None


def final_test(model: FittedModel, data: Data, options: TestOptions) -> EvaluationResult:
    """Survey the rows, leave out those that made the model, decide and evaluate the others, and log the test."""
    with _tables(model, data, options) as tables:
        warnings = WarningLog()
        with progress.stage(say("stage_labels")):
            knowing = model
            if tables.on_dask and model.known_rows.counted:  # such rows are told apart by their order in the table
                knowing = replace(model, known_rows=KnownRows.none())
            survey = Survey.of(knowing, tables)
        if knowing is model:
            warn_of_seal(model, survey.seal, tables.head, tables.source, warnings)
        elif survey.labels.total[0] <= _HELD_ROWS:
            return final_test(model, data, replace(options, cluster=None))
        else:
            warnings.add("cluster_overlap")
        plan = _plan(model, tables, survey, options, warnings)
        answered = survey.rows(plan.spellings).map(plan.tested_rows).map(plan.answer)
        decided_rows = answered.map(plan.decide)
        found = evaluate_batches(decided_rows, options.figures, plan.baselines, model.target.groups is not None)

    result = found.result.sliced_by(plan.slicing.names)
    whole, whole_decided = answered.whole, decided_rows.whole
    if whole is None or whole_decided is None:
        warnings.add("cluster_no_examples")
    elif not plan.new_classes:
        result = _with_examples(result, model, whole.rows.table, whole_decided.rows.predictions, options.boundary)
        result = _with_causes(result, model, whole.outcome.cells, whole_decided.rows)
    result = as_test_result(
        result, model, plan.left_out, survey.seal.holds and survey.seal.training_file, found.totals.promises
    )
    if options.log is not None:
        # A cluster's cells are never at hand together, so its rows are logged by their fingerprints alone.
        cells = pl.DataFrame({"sketch": found.totals.sketch}) if whole is None else whole.rows.table.frame
        logged = TestedRows(tables.source, cells, found.totals.sketch)
        result = replace(result, other_models_tested=options.log.record(model, logged, result, warnings))
    return result.with_warnings(*tables.restated(found.warnings), *warnings)


def promise_tallies(model: FittedModel, predictions: Predictions) -> dict[Promise, Counts]:
    """The counts that each of a model's promises is checked on."""
    return {promise: promise_counts(promise, predictions) for promise in model.objective.promises}


def as_test_result(
    result: EvaluationResult, model: FittedModel, left_out: int, sealed: bool, promises: Mapping[Promise, Counts]
) -> EvaluationResult:
    """Add to figures the rows that they are of, the model's rule and costs, and the verdict on its promises.

    `sealed` says that rows which made the model were found, and that none of the others is in doubt.
    """
    checked = verdicts(promises, result.confidence)
    broken = [say("promise_broken", **verdict) for verdict in checked if verdict["verdict"] == "broken"]
    warnings = [*broken, *result.warnings]
    if model.prevalence is not None:
        warnings.append(say("figures_reweighted"))
    own_costs = None if model.objective.costs is None else model.objective.costs.to_dict()
    return replace(
        result,
        sample="sealed test" if sealed and left_out and model.known_rows.seals else "test",
        learnt_rows_left_out=left_out,
        rule=model.pipeline.rule.to_dict(),
        costs=result.costs or own_costs,
        promises=checked or None,
        warnings=tuple(warnings),
    )


@contextmanager
def _tables(model: FittedModel, data: Data, options: TestOptions) -> Iterator[Tables]:
    if options.cluster is None:
        warnings = WarningLog()
        yield Tables.in_memory(labelled_table(model, data, options.reading, warnings), warnings)
        return
    target, costs = model.target, model.objective.costs
    needed = [*model.columns, *model.inputs, *target.columns, target.weights, target.groups]
    needed += mentioned_columns(options.by)
    needed += model.known_rows.column_names
    needed += [column.name for column in model.pipeline.scorer.features]
    needed += costs.columns if costs else []
    with tables_on_cluster(data, options.reading, only(needed), options.cluster) as tables:
        if documents_in(model, tables.head):
            raise SeuilError("cluster_needs_files")
        yield tables


@dataclass(frozen=True)
class _Answered:
    """A batch of tested rows, and what the model made of them."""

    rows: TestRows
    outcome: Outcome


@dataclass(frozen=True)
class _Totals:
    """What the second pass adds up beside the figures."""

    promises: dict[Promise, Counts]
    sketch: Hashes

    def __add__(self, other: "_Totals") -> "_Totals":
        return _Totals(add_by_key(self.promises, other.promises), sketch_of(np.append(self.sketch, other.sketch)))


@dataclass(frozen=True)
class _Plan:
    """What the survey has settled, and the steps that follow from it."""

    model: FittedModel
    slicing: Slicing
    spellings: list[Label]
    left_out: int  # rows that made the model; 0 when they are scored like the others
    new_classes: list[str]
    class_weights: Floats | None  # of all the tested rows; None in memory, where the one batch tells them
    baselines: BaselineRequest | None

    def tested_rows(self, rows: TestRows, warnings: WarningLog) -> TestRows | None:
        """Leave out the rows that made the model, or warn that they are scored."""
        if self.left_out:
            return None if rows.known.seen.all() else rows.unseen()
        if count := rows.known.counts.used:
            warnings.add("learnt_rows_scored", source=rows.table.source, count=count)
        return rows

    def answer(self, rows: TestRows, warnings: WarningLog) -> _Answered:
        """Run the model on a batch."""
        return _Answered(rows, self.model.run(rows.table, warnings))

    def decide(self, answered: _Answered, warnings: WarningLog) -> DecidedBatch[_Totals]:
        """Set the model's decisions on a batch beside the truth."""
        rows, outcome = answered.rows, answered.outcome
        model, table = self.model, rows.table
        scored = scored_against_truth(model, table, rows.truth, outcome, self.new_classes, warnings)
        cost_matrix = table_cost_matrix(model.objective.costs, model.space, table)
        plain = decided(scored.predictions, scored.decisions, _padded(cost_matrix, scored.predictions.space.size))
        predictions = reweighted(plain, model.prevalence, self.class_weights)
        found = DecidedRows(predictions, model.pipeline.rule, cost_matrix, self.slicing.slices(table))
        calibrator = model.pipeline.calibrator
        if self.new_classes:
            decisions_alone = replace(predictions, scores=None, ranks=None)
            found = replace(found, predictions=decisions_alone, scored=_known_part(model, predictions, scored.known))
        elif calibrator.method != "none":
            found = replace(found, uncalibrated=replace(predictions, scores=outcome.scores, scale=calibrator.scale))
        return DecidedBatch(found, _Totals(promise_tallies(model, plain), sketch_of(rows.known.fingerprints)))


def _plan(model: FittedModel, tables: Tables, survey: Survey, options: TestOptions, warnings: WarningLog) -> _Plan:
    own, followers = [str(name) for name in model.space.classes], survey.counts.of_used_groups
    all_labels = tested = tables.respelt(survey.labels, own, warnings)
    is_of_label = tables.head.has(CHOSEN) and survey.counts.used > 0  # so rows that it shares are no coincidence
    if not options.all_rows and (
        survey.seal.same_file or is_of_label or (followers and survey.unseen_labels is not None)
    ):
        if survey.unseen_labels is None:
            if survey.seal.doubtful_ids:
                raise SeuilError("only_learnt_ids", source=tables.source, names=list(survey.seal.doubtful_ids))
            raise SeuilError("nothing_sealed", source=tables.source)
        tested = tables.respelt(survey.unseen_labels, own, warnings)
        if followers:
            warnings.add("learnt_groups_left_out", source=tables.source, count=followers)
    elif followers:
        warnings.add("learnt_groups_scored", source=tables.source, count=followers)
    new = new_classes(model, tested.sides[0].names, tables.place(*model.target.columns))
    space = model.space if model.space.task == "binary" else replace(model.space, classes=(*own, *new))
    weights = tested.amounts(space)[2]
    shares = weights / tested.total[2] if model.prevalence is None else model.prevalence
    return _Plan(
        replace(model, target=replace(model.target, groups=None)) if tables.on_dask else model,
        Slicing.of(tables.head, options.by, tables.batches),
        spellings=[*own, *all_labels.truth],
        left_out=int(all_labels.total[0] - tested.total[0]),
        new_classes=new,
        class_weights=weights if tables.on_dask else None,
        baselines=None if new else BaselineRequest.of(model.objective, model.space, shares),
    )


def _with_examples(
    result: EvaluationResult, model: FittedModel, table: Table, predictions: Predictions, axes: ColumnNames | None
) -> EvaluationResult:
    """Add the most confident mistakes, and the plane on which the boundary is drawn."""
    shown = [name for name in dict.fromkeys([*model.columns, *model.inputs]) if table.has(name)]
    plane = boundary_plane(model.pipeline, table, predictions.truth, axes, model.validation.number_effects)
    return replace(with_mistakes(result, predictions, table, shown, model.documents is not None), plane=plane)


def _with_causes(result: EvaluationResult, model: FittedModel, cells: Cells, rows: DecidedRows) -> EvaluationResult:
    """Add what the model goes by on these rows, and the slices on which it does worse than it expects."""
    scorer, predictions, bins = model.pipeline.scorer, rows.predictions, dict[str, list[Labels]]()
    if rows.slices is not None:
        named = zip(result.by_columns, rows.slices.by_prefix.values(), strict=True)
        bins = {name: [own] for name, own in named if not set(name.split("+")) & set(model.target.columns)}
    if isinstance(scorer, ModelScorer):
        explained_rows = ExplainedRows(cells, predictions.truth, predictions.weights, predictions.groups)
        explained = explain_columns(model.pipeline, explained_rows, result.confidence)
        of_features = feature_bins(scorer, cells)
        bins |= {name: of_features[name] for name in explained["columns"] if name in of_features and name not in bins}
        result = replace(result, explained=explained, points=points_table(model, REPORTED_VALUES))
    if not bins:
        return result
    weak = weak_slices(predictions, rows.cost_matrix, bins, model.validation.rows, result.confidence)
    return replace(result, weak_slices=weak)


def _padded(cost_matrix: CostMatrix | None, labels: int) -> CostMatrix | None:
    """New labels, which a table of costs lacks, pay its worst amounts."""
    if not isinstance(cost_matrix, BinaryCostMatrix) or cost_matrix.by_row:
        return cost_matrix
    stated = cost_matrix.amounts.shape[2]
    if stated in (1, labels):
        return cost_matrix
    return BinaryCostMatrix(np.pad(cost_matrix.amounts, ((0, 0), (0, 0), (0, labels - stated)), "maximum"))


def _known_part(model: FittedModel, predictions: Predictions, known: Bools) -> Predictions:
    """The scores alone, of the rows and the classes that the model knows."""
    part = replace(predictions.take(known), space=model.space, decided=None, review=None, costs=None)
    return replace(part, truth=part.truth[:, : model.space.size]) if part.truth.ndim == 2 else part
