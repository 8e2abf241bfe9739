"""`evaluate` and `compare` on a table: from the columns of other models' answers to their results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from seuil import progress
from seuil.arrays import Bools, ColumnNames, Floats, Label, Scale
from seuil.decisions.costs import Costs
from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.comparison_result import ComparisonResult, shared_classes
from seuil.evaluation.decided_rows import GivenRows
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.evaluation.options import EvaluationOptions
from seuil.execution.batches import Position
from seuil.execution.evaluate import compare_given, evaluate_given
from seuil.execution.scored_rows import LabelSurvey, ScoredRows
from seuil.execution.tables import Cluster, Tables, tables_on_cluster
from seuil.inputs.gather import gather
from seuil.inputs.labels import Labels, LabelSets
from seuil.inputs.options import listed, mentioned_columns
from seuil.inputs.scores import scale_by_model
from seuil.inputs.space import LabelSpace
from seuil.inspection.answer_columns import (
    AnswerOptions,
    ScoreColumns,
    answered_rows,
    gives_one_class,
    predicted_twins,
    rows_of_status,
    with_best_guesses,
)
from seuil.inspection.table_slices import Slicing
from seuil.io.frames import Data
from seuil.io.labels import label_lists
from seuil.io.numbers import strict_numbers
from seuil.io.reader import only, read_table
from seuil.io.table import ReadOptions, Table
from seuil.messages import Message, say
from seuil.pipeline.target import LabelOptions, Target


@dataclass(frozen=True)
class AnswerTableOptions:
    """How to read a table of answers, and where."""

    labels: LabelOptions
    reading: ReadOptions
    scale: Scale = "probability"
    by: ColumnNames | None = None
    cluster: Cluster | None = None


def evaluate_table(
    data: Data, answers: AnswerOptions, options: AnswerTableOptions, figures: EvaluationOptions
) -> EvaluationResult:
    """One model's figures."""
    with answer_tables(data, [answers], options, figures.costs) as tables:
        slicing = Slicing.of(tables.head, options.by, tables.batches)
        rows, _ = given_rows(tables, answers, options, slicing)
        result, warnings = evaluate_given(rows, figures)
    return result.sliced_by(slicing.names).with_warnings(*told_warnings(tables, warnings))


def compare_table(
    data: Data, models: Mapping[str, AnswerOptions], options: AnswerTableOptions, figures: EvaluationOptions
) -> ComparisonResult:
    """Several models' figures and differences."""
    if len(models) < 2:
        raise SeuilError("compare_needs_two")
    with answer_tables(data, list(models.values()), options, figures.costs) as tables:
        table, warnings = tables.head, WarningLog(tables.batches.warnings)
    slicing = Slicing.of(table, options.by)
    reader = _AnswerReader.of(table, list(models.values()), options, slicing, warnings)
    reader = replace(reader, scales=list(scale_by_model(options.scale, list(models)).values()))
    rows = dict(zip(models, reader.read(table, warnings), strict=True))
    return compare_given(rows, figures, slicing.names, warnings)


@contextmanager
def answer_tables(
    data: Data, models: Sequence[AnswerOptions], options: AnswerTableOptions, costs: Costs | None
) -> Iterator[Tables]:
    """The columns that the options name, in memory or on a cluster."""
    labels = options.labels
    names = [
        *listed(labels.target),
        labels.weights,
        labels.groups,
        labels.id,
        *mentioned_columns(options.by),
        *(costs.columns if costs else ()),
    ]
    names += [name for answers in models for name in (*listed(answers.score), answers.predicted)]
    wanted = only(names, [answers.score_prefix for answers in models if answers.score_prefix is not None])
    if options.cluster is None:
        warnings = WarningLog()
        yield Tables.in_memory(read_table(data, warnings, options.reading, wanted), warnings)
    else:
        with tables_on_cluster(data, options.reading, wanted, options.cluster) as tables:
            yield tables


def given_rows(
    tables: Tables, answers: AnswerOptions, options: AnswerTableOptions, slicing: Slicing | None = None
) -> tuple[ScoredRows[GivenRows], Target]:
    """One model's rows, and where their truth is. On Dask, a first pass settles the classes and their spelling."""
    warnings = WarningLog(tables.batches.warnings)
    reader = _AnswerReader.of(tables.head, [answers], options, slicing, warnings)
    if not tables.on_dask:
        (rows,) = reader.read(tables.head, warnings)
        return ScoredRows.in_memory(rows, rows.predictions, warnings), reader.target

    # The first row cannot tell what separates the labels of the others.
    reader = replace(reader, target=replace(reader.target, separator=options.labels.label_separator))
    with progress.stage(say("stage_labels")):
        survey = _survey(tables, reader)
        if survey is not None and survey.separators == {"#"} and reader.target.separator is None:
            # Some parts may have had too few cells to tell that this sign joins labels.
            survey = _survey(tables, replace(reader, target=replace(reader.target, separator="#")))
    place = tables.place(*reader.target.columns)
    if survey is None:
        raise SeuilError("no_labels", place=place.whole())
    if len(survey.separators) > 1:
        raise SeuilError("which_label_separator", place=place.whole(), marks=sorted(survey.separators))
    target = replace(reader.target, separator=reader.target.separator or next(iter(survey.separators), None))
    counts = tables.respelt(survey.counts, reader.twins, warnings)
    places, shape, classes, positive = {"truth": place}, None, None, options.labels.positive
    if (columns := reader.scores[0]) is not None:
        shape = () if len(columns.names) == 1 else (len(columns.names),)
        classes, positive = columns.classes_and_positive(counts.sides[0], positive)
        places["scores"] = tables.place(*columns.names)
    space = counts.space(shape, warnings, classes=classes, positive=positive, places=places)
    whole = _Whole(space, [*counts.truth, *(counts.predicted or ())], survey.reviews)
    reader = replace(reader, target=replace(target, groups=None), whole=whole)
    batches = tables.map_labelled(target, reader.read_part)
    rows_on_dask = ScoredRows.surveyed(batches, space, target.groups is not None, replace(survey, counts=counts))
    return rows_on_dask.warned_of(warnings), target


def _survey(tables: Tables, reader: "_AnswerReader") -> LabelSurvey | None:
    return tables.map_labelled(reader.target, reader.labelled_part, as_written=True).reduce(reader.survey).state


def find_target(table: Table, models: Sequence[AnswerOptions], labels: LabelOptions, warnings: WarningLog) -> Target:
    """The truth beside some models' answers. Lists of one label are single labels if the models pick one class."""

    def picks_one() -> bool:
        return all(gives_one_class(table, answers, labels.target) for answers in models)

    return Target.find(table, labels, warnings, may_be_single=picks_one)


def told_warnings(tables: Tables, warnings: list[Message]) -> list[Message]:
    """The warnings of a pass over given rows. Those of weight 0 are left out in silence, even a whole part of them."""
    return [warning for warning in tables.restated(warnings) if warning.code != "weightless_rows"]


@dataclass(frozen=True)
class _Whole:
    """What one part of a table cannot tell of them all."""

    space: LabelSpace
    spellings: list[Label]
    reviews: bool


@dataclass(frozen=True)
class _Labelled:
    """The rows of a table that can be evaluated, with their labels."""

    table: Table
    truth: Labels | LabelSets
    decisions: list[Labels | LabelSets | None]  # of each model
    reviews: list[Bools | None]  # the rows that each model sent to review


@dataclass(frozen=True)
class _AnswerReader:
    """Reads the truth and some models' answers from a table, or from any part of one."""

    target: Target
    scores: list[ScoreColumns | None]  # of each model
    predicted: list[str | None]
    positive: Label | None
    scales: list[Scale]
    slicing: Slicing | None
    twins: list[str]  # the classes that the models keep apart, although they differ only in spelling
    whole: _Whole | None = None

    @classmethod
    def of(
        cls,
        table: Table,
        models: Sequence[AnswerOptions],
        options: AnswerTableOptions,
        slicing: Slicing | None,
        warnings: WarningLog,
    ) -> Self:
        """Find the columns that the options name."""
        target = find_target(table, models, options.labels, warnings)
        scores = [ScoreColumns.find(table, answers, target) for answers in models]
        predicted = [answers.predicted for answers in models]
        twins = [name for columns in scores if columns for name in columns.twins]
        twins += [name for column in predicted if column for name in predicted_twins(table, column)]
        return cls(target, scores, predicted, options.labels.positive, [options.scale] * len(models), slicing, twins)

    def read(self, table: Table, warnings: WarningLog) -> list[GivenRows]:
        """Each model's checked rows."""
        return self._gathered(self._labelled(table, warnings), warnings)

    def read_part(self, table: Table, warnings: WarningLog) -> GivenRows | None:
        """The one model's checked rows in a part of the table, if it has any."""
        labelled = self._labelled(table, warnings)
        return self._gathered(labelled, warnings)[0] if len(labelled.table) else None

    def labelled_part(self, table: Table, warnings: WarningLog) -> tuple[_Labelled, Floats | None]:
        """The labels and the weights of a part of the table."""
        labelled = self._labelled(table, warnings)
        return labelled, self.target.row_weights(labelled.table) if len(labelled.table) else None

    def survey(self, part: tuple[_Labelled, Floats | None], at: Position) -> LabelSurvey:
        """What a part shows of the one model's labels."""
        rows, weights = part
        separator = None
        if self.target.multilabel and len(self.target.columns) == 1:
            lists = [*self.target.columns, *listed(self.predicted[0])]
            _, separator = label_lists(rows.table, lists, self.target.separator, WarningLog())
        survey = LabelSurvey.of(rows.truth, rows.decisions[0], weights, at)
        return replace(survey, reviews=rows.reviews[0] is not None, separators=frozenset(listed(separator)))

    def _labelled(self, table: Table, warnings: WarningLog) -> _Labelled:
        pairs = zip(self.scores, self.predicted, strict=True)
        first_columns = [predicted or "" if scores is None else scores.names[0] for scores, predicted in pairs]
        table = answered_rows(table, self.target, first_columns, warnings)
        reviews, guessed = [], table
        for column in self.predicted:
            review = rows_of_status(table, column, "review") if column else None
            if column and review is not None:
                guessed = with_best_guesses(guessed, column, review, self.target.multilabel)
            elif self.whole and self.whole.reviews:
                review = np.zeros(len(table), np.bool_)
            reviews.append(review)
        named = [column for column in self.predicted if column]
        truth, *decisions = self.target.read(
            guessed, warnings, named, self.whole.spellings if self.whole else self.twins
        )
        by_column = dict(zip(named, decisions, strict=True))
        return _Labelled(table, truth, [by_column.get(column or "") for column in self.predicted], reviews)

    def _gathered(self, labelled: _Labelled, warnings: WarningLog) -> list[GivenRows]:
        table, truth = labelled.table, labelled.truth
        weights, groups = self.target.row_weights(table), self.target.row_groups(table)
        slices = None if self.slicing is None else self.slicing.slices(table)
        all_decisions = [decisions for decisions in labelled.decisions if decisions is not None]
        shared = shared_classes([truth, *all_decisions]) if len(self.scores) > 1 and all_decisions else None
        found: list[GivenRows] = []
        for columns, predicted, scale, decisions, review in zip(
            self.scores, self.predicted, self.scales, labelled.decisions, labelled.reviews, strict=True
        ):
            places = {"truth": table.place(*self.target.columns)}
            if predicted:
                places["predicted"] = table.place(predicted)
            scores, classes, positive = None, shared, self.positive
            if columns is not None:
                classes, positive = columns.classes_and_positive(truth, positive)
                if found and classes and set(classes) == set(found[0].predictions.space.classes):
                    columns, classes = _in_order(columns, classes, found[0].predictions.space)
                scores, places["scores"] = columns.read(table), table.place(*columns.names)
            if self.whole is not None:
                classes, positive = list(self.whole.space.classes), self.whole.space.positive_class
            predictions = gather(
                truth,
                scores,
                decisions,
                positive=positive,
                classes=classes,
                scale=scale,
                weights=weights,
                groups=groups,
                places=places,
            )
            if columns is not None:
                columns.check_direction(predictions.space, warnings)
            found.append(GivenRows(predictions, len(table), slices, review, partial(strict_numbers, table)))
        return found


def _in_order(columns: ScoreColumns, classes: list[Label], space: LabelSpace) -> tuple[ScoreColumns, list[Label]]:
    """A later model's score columns, and their classes, in the first model's order."""
    names = [columns.names[classes.index(name)] for name in space.classes]
    return ScoreColumns(names, None), list(space.classes)
