"""`evaluate` on a cluster: another model's answers, in the columns of many files."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from seuil import progress
from seuil.classifier.outside import needed_columns
from seuil.classifier.sitting import Answers, Sitting, Whole
from seuil.classifier.target import Target
from seuil.cluster.assessing import Chunk
from seuil.cluster.connection import connected
from seuil.cluster.folding import Sums, added, fold
from seuil.cluster.parts import Parts
from seuil.cluster.rows import Rows, evaluate_rows
from seuil.errors import SeuilError
from seuil.evaluation.evaluation_result import Evaluation
from seuil.evaluation.judge import Judge, slice_column
from seuil.evaluation.summary import in_given_units
from seuil.inputs.label_counts import LabelCounts
from seuil.inputs.options import listed, picked
from seuil.io.labels import label_lists, spellings
from seuil.io.reader import Part
from seuil.io.table import ReadOptions, Table, as_text
from seuil.messages import say

# A part can lack what the whole table must have.
_NO_ROWS = {"no_labels": "unlabelled_rows", "all_weights_zero": "weightless_rows"}


def evaluate_parts(answers: Answers, options: Mapping[str, Any]) -> Evaluation:
    """From the command's arguments."""
    columns = Columns.find(answers, options, Judge.among(options))
    with connected(options["cluster"]):
        result = evaluate_rows(columns.survey()[0], columns.sitting.judge)
    by = {"by": columns.parts.head.find(options["by"])} if options.get("by") else {}
    return replace(result, context=result.context | by)


def skipped(error: SeuilError, table: Table, target: Target) -> None:
    """Count the rows of a chunk that has none to judge, or else raise the error."""
    if error.message.code not in _NO_ROWS:
        raise error
    place = table.place(*target.columns).at(0)
    table.warn(_NO_ROWS[error.message.code], place=place, source=table.source, count=len(table))


def respelt(vocabulary: LabelCounts, blank: Table, known: list[str]) -> LabelCounts:
    """With labels that differ only by case merged, as they are in a table that is read whole."""
    uses = added(
        [
            {str(name): amounts[0] for name, amounts in side.items()}
            for side in (vocabulary.truth, vocabulary.predicted or {})
        ]
    )
    return vocabulary.respelt(spellings(blank, uses, known))


def as_typed(table: Table) -> Table:
    """The table, set to give its labels as they are written."""
    return replace(table, options=replace(table.options, exact_labels=True))


@dataclass(frozen=True)
class Columns:
    """`sitting` is over the first row."""

    parts: Parts
    sitting: Sitting
    answers: Answers

    @classmethod
    def find(cls, answers: Answers, options: Mapping[str, Any], judge: Judge) -> "Columns":
        """The files, checked against the options."""
        parts = Parts.find(options["data"], picked(ReadOptions, options), needed_columns(options, judge.costs))
        target = replace(Target.among(parts.head, options), separator=options.get("label_separator"))
        kept = {name: options[name] for name in ("scale", "positive", "by") if options.get(name) is not None}
        sitting = Sitting(parts.head, target, judge, kept)
        sitting.columns(answers)
        return cls(parts, sitting, answers)

    def survey(self) -> tuple[Rows, Target]:
        """Read the labels of every piece, to settle the classes and the separator."""
        pieces, head, target = self.parts.pieces(), self.parts.head, self.sitting.target
        with progress.stage(say("stage_labels")):
            total = fold(self._labels, pieces)
        blank = replace(self.parts.blank, warnings=list(self.parts.blank.warnings))
        places = {"truth": replace(head.place(*target.columns), source=blank.source)}
        if "labels" not in total:
            raise SeuilError("no_labels", place=places["truth"].whole())
        if len(marks := sorted(total.get("marks", ()))) > 1:
            raise SeuilError("which_label_separator", place=places["truth"].whole(), marks=marks)
        target = replace(target, separator=target.separator or next(iter(marks), None))
        vocabulary, given = respelt(total["labels"], blank, []), {"positive": self.sitting.options.get("positive")}
        shape: tuple[int, ...] | None = None
        if columns := self.sitting.columns(self.answers):
            shape = () if len(columns.names) == 1 else (len(columns.names),)
            given = columns.keywords(vocabulary.sides[0], given["positive"])
            places["scores"] = replace(head.place(*columns.names), source=blank.source)
        space = vocabulary.space(shape, blank.warnings, places=places, **given)
        names = [str(name) for name in (*vocabulary.truth, *(vocabulary.predicted or ()))]
        sitting = replace(
            self.sitting, target=replace(target, groups=None), whole=Whole(space, names, total["reviews"] > 0)
        )
        sizes = [total["sizes"].get(turn, 0) for turn in range(len(pieces))]
        read = replace(self, sitting=sitting, parts=replace(self.parts, files=[]))._chunks
        return Rows(read, pieces, sizes, space, vocabulary, target.groups is not None, blank.warnings), target

    def _labels(self, piece: Part, turn: int) -> Sums:
        found, target = [], self.sitting.target
        lists = [*target.columns, *listed(self.answers.predicted)]
        for table in self.parts.chunks(piece):
            sitting = replace(self.sitting, table=as_typed(table))
            try:
                rows = sitting.rows([self.answers])
                weights = target.row_weights(rows)
            except SeuilError as error:
                skipped(error, table, target)
                continue
            (truth, *predicted), reviews = sitting.labels(rows, {"": self.answers})
            labels = LabelCounts.of(truth, next(iter(predicted), None), weights)
            found.append(
                {"labels": labels, "reviews": int(reviews[""] is not None), "sizes": {turn: int(labels.total[1])}}
            )
            if (
                target.multilabel
                and len(target.columns) == 1
                and (mark := label_lists(rows, lists, target.separator)[1])
            ):
                found.append({"marks": {mark: 1}})
        return added(found)

    def _chunks(self, piece: Part) -> Iterator[Chunk]:
        by = self.sitting.options.get("by")
        for table in self.parts.chunks(piece):
            sitting, case, slices = replace(self.sitting, table=table), None, None
            try:
                rows = sitting.rows([self.answers])
                case = sitting.cases(rows, {"": self.answers})[""] if len(rows) else None
            except SeuilError as error:
                skipped(error, table, sitting.target)
            if case is not None:
                slices = slice_column(as_text(rows[by]), case, rows.place(by)) if by else None
                case = replace(case, p=in_given_units(case.p))
            yield Chunk(
                case, [w for w in self.parts.of_the_whole(table.warnings) if w.code != "weightless_rows"], slices
            )
