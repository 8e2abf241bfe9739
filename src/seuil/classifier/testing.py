"""The final evaluation, on rows that played no part in any choice."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.arrays import Bools, Hashes
from seuil.calibration.prevalence import reweighted
from seuil.classifier.log import record_test
from seuil.classifier.mistakes import with_mistakes
from seuil.classifier.outcome import Outcome, outcome, table_prices
from seuil.classifier.plane import plane
from seuil.decisions.prices import Decisions, PairPrices, Prices
from seuil.decisions.promises import verdicts
from seuil.decisions.rules import decided
from seuil.errors import SeuilError
from seuil.evaluation.assess import assess, assess_slices
from seuil.evaluation.decisions import with_baselines, with_rule_curves, with_uncalibrated
from seuil.evaluation.estimates import ClassEstimates
from seuil.evaluation.result import Evaluation
from seuil.files.table import Table, as_text
from seuil.inputs.gather import scaled_weights
from seuil.inputs.labels import Labels, LabelSets, read_labels
from seuil.inputs.predictions import Predictions
from seuil.messages import say
from seuil.metrics.figures import Settings
from seuil.uncertainty.intervals import IntervalOptions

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
    options, settings = IntervalOptions(confidence, seed=seed), Settings(model.aim.beta if beta is None else beta)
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
    prices = table_prices(model.aim, model.space, table)
    unweighted = decided(p, decisions, prices and padded_prices(prices, p.space.size))
    p = reweighted(unweighted, model.prevalence)
    if known.all() and p.space == model.space:
        result = with_rule_curves(assess(p, settings, options), p, model.rule, prices)
        result = with_baselines(result, p, prices, model.aim.figure(p.space), options)
        result = with_mistakes(
            result, p, table, [name for name in dict.fromkeys([*model.columns, *model.inputs]) if table.has(name)]
        )
        result = replace(result, plane=plane(model, table, p.truth, boundary))
        if model.calibrator.method != "none":
            result = with_uncalibrated(result, replace(p, scores=found.scores, scale=model.calibrator.scale))
    else:
        result = _with_new_classes(model, p, known, settings, options)
    context = test_context(model, left_out)
    context |= {"promises": verdicts(model.aim.promises, unweighted, confidence)} if model.aim.promises else {}
    if model.prevalence is not None:
        table.warn("figures_reweighted")
    if by is not None:
        column = read_labels(as_text(table[by]), table.place(by))
        assert isinstance(column, Labels)
        context["by"] = table.find(by)
        scored = p if known.all() and p.space == model.space else replace(p, scores=None, ranks=None)
        result = replace(result, slices=assess_slices(scored, column, settings, options))
    if model.paths:
        context["other_models_tested"] = record_test(model, prints, table, result)
    broken = [say("promise_broken", **v) for v in context.get("promises", []) if v["verdict"] == "broken"]
    warnings = (*broken, *result.warnings, *table.warnings)
    return replace(result, rule=model.rule.to_dict(), context=context | result.context, warnings=warnings)


def test_context(model: "Classifier", left_out: int) -> dict[str, Any]:
    """Which rows were tested, and at what costs."""
    costs = {"costs": model.aim.costs.to_dict()} if model.aim.costs else {}
    return {"sample": "sealed test" if left_out else "test", "learnt_rows_left_out": left_out, **costs}


def predictions(
    model: "Classifier", table: Table, truth: Labels | LabelSets, found: Outcome
) -> tuple[Predictions, Decisions, Bools]:
    """The model's scores and decisions beside the truth, and which rows have a class that it knows.

    New classes are added after the model's own. In a binary task, a row of one is given the class that was not guessed.
    """
    space, place = model.space, table.place(*model.target.columns)
    own = [str(name) for name in space.classes]
    new = [str(name) for name in truth.names if name not in own]
    codes = truth.under(own + new, place)
    known = np.ones(len(table), np.bool_) if codes.ndim == 2 else codes < len(own)
    strange, decisions = codes[:, len(own) :].any(axis=1) if codes.ndim == 2 else ~known, found.decisions
    if not any(name in own for name in truth.names) and new:
        raise SeuilError("labels_mismatch", place=place.whole(), found=new, classes=own)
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
    return prints, seen, known.same_file


def of_known_classes(model: "Classifier", table: Table, truth: Labels | LabelSets, among: Bools) -> Bools:
    """The rows whose labels the model knows, with a warning that counts the others `among` some rows."""
    own, place = [str(name) for name in model.classes], table.place(*model.target.columns)
    new = [str(name) for name in truth.names if name not in own]
    codes = truth.under(own + new, place)
    known = ~codes[:, len(own) :].any(axis=1) if codes.ndim == 2 else codes < len(own)
    if new and not known.any():
        raise SeuilError("labels_mismatch", place=place.whole(), found=new, classes=own)
    if count := int((among & ~known).sum()):
        table.warn("new_classes_left_out", place=place.whole(), found=new, count=count)
    return np.asarray(known)


def padded_prices(prices: Prices, size: int) -> Prices:
    """Labels that a table of costs lacks pay its worst prices."""
    if not isinstance(prices, PairPrices) or prices.by_row or prices.amounts.shape[2] in (1, size):
        return prices
    return PairPrices(np.pad(prices.amounts, ((0, 0), (0, 0), (0, size - prices.amounts.shape[2])), "maximum"))


def _with_new_classes(
    model: "Classifier", p: Predictions, known: Bools, settings: Settings, options: IntervalOptions
) -> Evaluation:
    """Decisions are judged on every row and class, and scores only on those that the model could have scored."""
    counted = assess(replace(p, scores=None, ranks=None), settings, options)
    part = replace(p.take(known), space=model.space, decided=None, review=None, costs=None)
    scored = assess(
        replace(part, truth=part.truth[:, : model.space.size]) if part.truth.ndim == 2 else part, settings, options
    )

    def padded(e: ClassEstimates) -> ClassEstimates:
        missing = np.full(p.space.size - model.space.size, np.nan)
        values, lows, highs = (np.append(side, missing) for side in (e.values, e.lows, e.highs))
        return ClassEstimates(values, lows, highs, e.method, say("cannot_rank"))

    by_class = {name: padded(estimates) for name, estimates in scored.by_class.items()}
    return replace(
        counted, metrics=counted.metrics | scored.metrics, by_class=counted.by_class | by_class, curves=scored.curves
    )
