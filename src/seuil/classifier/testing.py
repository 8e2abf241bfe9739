"""The final evaluation, on rows that played no part in any choice."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.arrays import Bools, Hashes, Label
from seuil.calibration.prevalence import reweighted
from seuil.classifier.log import record_test
from seuil.classifier.mistakes import with_mistakes
from seuil.classifier.outcome import Outcome, outcome, table_prices
from seuil.classifier.plane import plane
from seuil.decisions.cost_matrix import BinaryCostMatrix, CostMatrix, Decisions
from seuil.decisions.promises import Promise, promise_counts, verdicts
from seuil.decisions.rules import decided
from seuil.errors import Place, SeuilError
from seuil.evaluation.assess import assess, assess_slices
from seuil.evaluation.baselines import with_baselines
from seuil.evaluation.decisions import with_rule_curves, with_uncalibrated
from seuil.evaluation.estimates import ClassEstimates
from seuil.evaluation.evaluation_result import Evaluation
from seuil.inputs.gather import scaled_weights
from seuil.inputs.labels import Labels, LabelSets, read_labels
from seuil.inputs.predictions import Predictions
from seuil.io.table import Table, as_text
from seuil.messages import say
from seuil.metrics.figures import Settings
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.metrics.tallies.confusion import Counts

if TYPE_CHECKING:
    from seuil.classifier.model import Classifier


def test(
    model: "Classifier",
    table: Table,
    all_rows: bool,
    by: str | None,
    boundary: Any,
    beta: float | None,
    confidence: float,
    seed: int,
) -> Evaluation:
    """Judge a model on a table."""
    options, settings = IntervalOptions(confidence, seed=seed), Settings(model.objective.beta if beta is None else beta)
    table, truth, _ = model.target.usable(table, model.classes)
    prints, seen, same_file = overlap(model, table, truth)
    left_out = int(seen.sum()) if same_file and not all_rows else 0
    if left_out == len(table):
        raise SeuilError("nothing_sealed", source=table.source)
    if left_out:
        rows = np.flatnonzero(~seen)
        table, truth, prints = table.take(rows), truth.take(rows), prints[rows]
    elif seen.any():
        table.warn("learnt_rows_scored", source=table.source, count=int(seen.sum()))

    found = outcome(model, table)
    p, decisions, known = predictions(model, table, truth, found)
    cost_matrix = table_prices(model.objective, model.space, table)
    unweighted = decided(p, decisions, cost_matrix and padded_prices(cost_matrix, p.space.size))
    p = reweighted(unweighted, model.prevalence)
    familiar = known.all() and p.space == model.space
    if familiar:
        result = with_rule_curves(assess(p, settings, options), p, model.rule, cost_matrix)
        result = with_baselines(result, p, cost_matrix, model.objective.figure(p.space), options)
        shown = [name for name in dict.fromkeys([*model.columns, *model.inputs]) if table.has(name)]
        result = replace(with_mistakes(result, p, table, shown), plane=plane(model, table, p.truth, boundary))
        if model.calibrator.method != "none":
            result = with_uncalibrated(result, replace(p, scores=found.scores, scale=model.calibrator.scale))
    else:
        result = rejoined(*(assess(part, settings, options) for part in apart(model, p, known)))
    if by is not None:
        column = read_labels(as_text(table[by]), table.place(by))
        assert isinstance(column, Labels)
        slices = assess_slices(p if familiar else apart(model, p, known)[0], column, settings, options)
        result = replace(result, slices=slices, context=result.context | {"by": table.find(by)})
    result = as_test(model, result, left_out, promised(model, unweighted))
    if model.paths:
        result.context["other_models_tested"] = record_test(model, prints, table, result)
    return replace(result, warnings=(*result.warnings, *table.warnings))


def promised(model: "Classifier", p: Predictions) -> dict[Promise, Counts]:
    """The counts that each of the model's promises is judged on."""
    return {promise: promise_counts(promise, p) for promise in model.objective.promises}


def as_test(model: "Classifier", result: Evaluation, left_out: int, promises: Mapping[Promise, Counts]) -> Evaluation:
    """Figures, with the rows that they are of, the model's rule and costs, and the verdict on its promises."""
    context: dict[str, Any] = {
        "sample": "sealed test" if left_out and len(model.memory.sealed) else "test",
        "learnt_rows_left_out": left_out,
    }
    context |= {"costs": model.objective.costs.to_dict()} if model.objective.costs else {}
    context |= {"promises": verdicts(promises, result.confidence)} if promises else {}
    broken = [say("promise_broken", **v) for v in context.get("promises", []) if v["verdict"] == "broken"]
    warnings = (*broken, *result.warnings, *[say("figures_reweighted")] * (model.prevalence is not None))
    return replace(result, rule=model.rule.to_dict(), context=context | result.context, warnings=warnings)


def predictions(
    model: "Classifier", table: Table, truth: Labels | LabelSets, found: Outcome, new: list[str] | None = None
) -> tuple[Predictions, Decisions, Bools]:
    """The model's scores and decisions beside the truth, and which rows have a class that it knows.

    New classes are added after the model's own. In a binary task, a row of one is given the class that was not guessed.
    They are given as `new` when these rows are only some of those tested.
    """
    space, place = model.space, table.place(*model.target.columns)
    own = [str(name) for name in space.classes]
    new = new_classes(model, truth.names, place) if new is None else new
    codes = truth.under(own + new, place)
    known = np.ones(len(table), np.bool_) if codes.ndim == 2 else codes < len(own)
    strange, decisions = codes[:, len(own) :].any(axis=1) if codes.ndim == 2 else ~known, found.decisions
    if new:
        review = 0 if decisions.review is None else int((strange & decisions.review).sum())
        table.warn("new_classes", place=place.whole(), found=new, count=int(strange.sum()), review=review)
    if new and space.task == "binary":
        codes = np.where(known, codes, 1 - decisions.guess).astype(np.uint8)
    elif new:
        space = replace(space, classes=(*own, *new))
        if space.task == "multilabel":
            decisions = replace(decisions, guess=np.pad(decisions.guess, ((0, 0), (0, len(new)))))
    weights, unit = (None, 1.0) if (given := model.target.row_weights(table)) is None else scaled_weights(given)
    ranks = None if space.task == "multiclass" else found.scores
    p = Predictions(space, codes, None, found.logits, "logit", ranks, weights, unit, model.target.row_groups(table))
    return p, decisions, known


def new_classes(model: "Classifier", names: Sequence[Label], place: Place) -> list[str]:
    """The labels that are no class of the model. If all are, they are another way of spelling them."""
    own = [str(name) for name in model.classes]
    new = [str(name) for name in names if name not in own]
    if new and len(new) == len(names):
        raise SeuilError("labels_mismatch", place=place.whole(), found=new, classes=own)
    return new


def overlap(model: "Classifier", table: Table, truth: Labels | LabelSets) -> tuple[Hashes, Bools, bool]:
    """The rows' fingerprints, those that helped to make the model, and whether this is a file that made it."""
    memory = model.memory
    if not memory.columns:
        table.warn("overlap_unknown")
    if absent := memory.absent(table):
        table.warn("overlap_unchecked", source=table.source, names=absent)
        memory = replace(memory, columns=tuple(column for column in memory.columns if column.name not in absent))
    known = memory.recognise(prints := memory.prints(table, truth))
    seen = known.learnt | known.tuned
    if known.same_file and memory.counted and not (seen | known.sealed).all():
        table.warn("overlap_ambiguous", source=table.source)
    if known.suspected:
        table.warn("overlap_suspected", source=table.source, count=known.suspected)
    return prints, seen, known.same_file


def of_known_classes(model: "Classifier", table: Table, truth: Labels | LabelSets, among: Bools) -> Bools:
    """The rows whose labels the model knows, with a warning that counts the others `among` some rows."""
    own, place = [str(name) for name in model.classes], table.place(*model.target.columns)
    new = new_classes(model, truth.names, place)
    codes = truth.under(own + new, place)
    known = ~codes[:, len(own) :].any(axis=1) if codes.ndim == 2 else codes < len(own)
    if count := int((among & ~known).sum()):
        table.warn("new_classes_left_out", place=place.whole(), found=new, count=count)
    return np.asarray(known)


def padded_prices(cost_matrix: CostMatrix, size: int) -> CostMatrix:
    """Labels that a table of costs lacks pay its worst prices."""
    if not isinstance(cost_matrix, BinaryCostMatrix) or cost_matrix.by_row or cost_matrix.amounts.shape[2] in (1, size):
        return cost_matrix
    return BinaryCostMatrix(
        np.pad(cost_matrix.amounts, ((0, 0), (0, 0), (0, size - cost_matrix.amounts.shape[2])), "maximum")
    )


def apart(model: "Classifier", p: Predictions, known: Bools) -> tuple[Predictions, Predictions]:
    """With new classes: the decisions of every row, and the scores of the rows and classes that the model knows."""
    part = replace(p.take(known), space=model.space, decided=None, review=None, costs=None)
    scored = replace(part, truth=part.truth[:, : model.space.size]) if part.truth.ndim == 2 else part
    return replace(p, scores=None, ranks=None), scored


def rejoined(counted: Evaluation, scored: Evaluation) -> Evaluation:
    """The figures of those two, as one result."""

    def padded(e: ClassEstimates) -> ClassEstimates:
        missing = np.full(counted.space.size - scored.space.size, np.nan)
        values, lows, highs = (np.append(side, missing) for side in (e.values, e.lows, e.highs))
        return ClassEstimates(values, lows, highs, e.method, say("cannot_rank"))

    by_class = {name: padded(estimates) for name, estimates in scored.by_class.items()}
    return replace(
        counted, metrics=counted.metrics | scored.metrics, by_class=counted.by_class | by_class, curves=scored.curves
    )
