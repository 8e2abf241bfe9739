"""`test` on a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from seuil import progress
from seuil.arrays import Bools, Floats, Hashes
from seuil.calibration.prevalence import reweighted
from seuil.classifier.intake import documents_in
from seuil.classifier.log import record_test, sketch_of
from seuil.classifier.memory import KnownRows
from seuil.classifier.model import Classifier
from seuil.classifier.outcome import outcome, table_prices
from seuil.classifier.testing import (
    apart,
    as_test,
    new_classes,
    overlap,
    padded_prices,
    predictions,
    promised,
    rejoined,
)
from seuil.cluster.assessing import Chunk, assess_pieces
from seuil.cluster.columns import as_typed, respelt, skipped
from seuil.cluster.connection import connected
from seuil.cluster.folding import Sums, added, fold
from seuil.cluster.parts import Parts
from seuil.decisions.rules import decided
from seuil.errors import SeuilError
from seuil.evaluation.evaluation_result import Evaluation
from seuil.evaluation.judge import Case, Judge, slice_column
from seuil.evaluation.summary import in_given_units
from seuil.inputs.label_counts import LabelCounts
from seuil.inputs.labels import Labels, LabelSets
from seuil.io.reader import Part, only
from seuil.io.table import ReadOptions, Table, as_text
from seuil.messages import merged, say

_HELD_ROWS = 2_000_000


def test_parts(
    model: Classifier, data: Any, options: ReadOptions, judge: Judge, all_rows: bool, by: str | None, cluster: Any
) -> Evaluation | None:
    """As `Classifier.test` gives it; None if only one process can recognise the rows, and can hold them."""
    target, costs = model.target, model.objective.costs.columns if model.objective.costs else []
    known_by = [column.name for column in model.memory.columns]
    wanted = [*model.columns, *model.inputs, *known_by, *costs, *target.columns, target.weights, target.groups, by]
    parts = Parts.find(data, options, only(wanted))
    if documents_in(model, parts.head):
        raise SeuilError("cluster_needs_files")
    blank, place = parts.blank, replace(parts.head.place(*target.columns), source=parts.blank.source)
    job = _Test(replace(model, target=replace(target, groups=None)), replace(parts, files=[]), by)
    with connected(cluster):
        pieces = parts.pieces()
        with progress.stage(say("stage_labels")):
            total = fold(job.survey, pieces)
        if "all" not in total:
            raise SeuilError("no_labels", place=place.whole())
        if model.memory.counted:  # such rows are told apart by their order in the whole table
            if total["all"].total[0] <= _HELD_ROWS:
                return None
            blank.warn("cluster_overlap")
        drops = (
            not all_rows and total["met"].any() and model.memory.recognise(_used(model.memory)[total["met"]]).same_file
        )
        if drops and "unseen" not in total:
            raise SeuilError("nothing_sealed", source=blank.source)
        own = [str(name) for name in model.classes]
        spelt, labels = (respelt(total[key], blank, own) for key in ("all", "unseen" if drops else "all"))
        new = new_classes(model, labels.sides[0].names, place)
        space = model.space if model.task == "binary" else replace(model.space, classes=(*own, *new))
        job = replace(
            job, spellings=[*own, *map(str, spelt.truth)], drops=drops, new=new, support=labels.amounts(space)[2]
        )
        shares = labels.amounts(space)[2] / labels.total[2] if model.prevalence is None else model.prevalence
        rivals = None if new else (model.objective.figure(model.space), shares)
        found = assess_pieces(job.chunks, pieces, judge, target.groups is not None, rivals)
    result = rejoined(found.result, found.scored) if found.scored else found.result
    result = replace(result, context=result.context | ({"by": parts.head.find(by)} if by else {}))
    result = as_test(model, result, int(spelt.total[1] - labels.total[1]), found.sums["promises"])
    if model.paths:
        prints = sketch_of(np.concatenate(found.sums["prints"]))
        result.context["other_models_tested"] = record_test(
            model, prints, replace(blank, frame=pl.DataFrame({"": prints})), result
        )
    warnings = merged([*result.warnings, *blank.warnings, *found.warnings, say("cluster_no_examples")])
    return replace(result, warnings=tuple(warnings))


def _used(memory: KnownRows) -> Hashes:
    return np.concatenate([memory.learnt, memory.tuned])


@dataclass(frozen=True)
class _Test:
    """The fields after `by` come from the survey."""

    model: Classifier
    parts: Parts
    by: str | None
    spellings: list[str] | None = None
    drops: bool = False
    new: list[str] | None = None
    support: Floats | None = None

    def survey(self, piece: Part, _turn: int) -> Sums:
        """The labels of all the rows and of those that the model has not seen, and which of its own rows are met."""
        found: list[Sums] = []
        for table in self.parts.chunks(piece):
            if rows := self._rows(as_typed(table)):
                table, truth, prints, seen = rows
                weights, unseen = self.model.target.row_weights(table), np.flatnonzero(~seen)
                found.append(
                    {
                        "all": LabelCounts.of(truth, None, weights),
                        "met": np.isin(_used(self.model.memory), prints[seen]),
                    }
                )
                if len(unseen):
                    found.append(
                        {
                            "unseen": LabelCounts.of(
                                truth.take(unseen), None, None if weights is None else weights[unseen]
                            )
                        }
                    )
        return added(found)

    def chunks(self, piece: Part) -> Iterator[Chunk]:
        """The rows to test, decided."""
        for table in self.parts.chunks(piece):
            rows = self._rows(table)
            chunk = self._decided(*rows) if rows and not (self.drops and rows[3].all()) else Chunk(None, [])
            yield replace(chunk, warnings=self.parts.of_the_whole(table.warnings))

    def _rows(self, table: Table) -> tuple[Table, Labels | LabelSets, Hashes, Bools] | None:
        try:
            usable, truth, _ = self.model.target.usable(table, self.spellings or ())
        except SeuilError as error:
            skipped(error, table, self.model.target)
            return None
        if self.model.memory.counted:
            return usable, truth, np.zeros(len(usable), np.uint64), np.zeros(len(usable), np.bool_)
        return usable, truth, *overlap(self.model, usable, truth)[:2]

    def _decided(self, table: Table, truth: Labels | LabelSets, prints: Hashes, seen: Bools) -> Chunk:
        model = self.model
        if self.drops:
            rows = np.flatnonzero(~seen)
            table, truth, prints = table.take(rows), truth.take(rows), prints[rows]
        elif seen.any():
            table.warn("learnt_rows_scored", source=table.source, count=int(seen.sum()))
        p, decisions, known = predictions(model, table, truth, outcome(model, table), self.new)
        cost_matrix = table_prices(model.objective, model.space, table)
        plain = decided(in_given_units(p), decisions, cost_matrix and padded_prices(cost_matrix, p.space.size))
        p = reweighted(plain, model.prevalence, self.support)
        counted, scored = apart(model, p, known) if self.new else (p, None)
        case, sums = (
            Case(counted, model.rule, cost_matrix, len(p)),
            {"promises": promised(model, plain), "prints": [sketch_of(prints)]},
        )
        return Chunk(
            case,
            [],
            slice_column(as_text(table[self.by]), case, table.place(self.by)) if self.by else None,
            scored,
            sums,
        )
