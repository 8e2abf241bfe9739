"""The final evaluation, on rows that played no part in any choice."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.arrays import Bools, Floats, Hashes
from seuil.calibration.prevalence import reweighted
from seuil.classifier.log import record_test
from seuil.classifier.mistakes import with_mistakes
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
    prints, seen, same_file = _overlap(model, table, truth)
    left_out = int(seen.sum()) if same_file and not all_rows else 0
    if left_out == len(table):
        raise SeuilError("nothing_sealed", source=table.source)
    if left_out:
        rows = np.flatnonzero(~seen)
        table, truth, prints = table.take(rows), truth.take(rows), prints[rows]
    elif seen.any():
        table.warn("learnt_rows_scored", source=table.source, count=int(seen.sum()))

    scores = model.scorer.scores(table, model.space)
    p, decisions, known = predictions(model, table, truth, scores)
    prices = model.prices(table)
    unweighted = decided(p, decisions, prices and _padded(prices, p.space.size))
    p = reweighted(unweighted, model.prevalence)
    if known.all() and p.space == model.space:
        result = with_rule_curves(assess(p, settings, options), p, model.rule, prices)
        result = with_baselines(result, p, prices, model.aim.figure(p.space), options)
        result = with_mistakes(result, p, table, model.excerpted(table))
        result = replace(result, plane=plane(model, table, p.truth, boundary))
        if model.calibrator.method != "none":
            result = with_uncalibrated(result, replace(p, scores=scores, scale=model.calibrator.scale))
    else:
        result = _with_new_classes(model, p, known, settings, options)
    context: dict[str, Any] = {"sample": "sealed test" if left_out else "test", "learnt_rows_left_out": left_out}
    context |= {"costs": model.aim.costs.to_dict()} if model.aim.costs else {}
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
        context["other_models_tested"] = record_test(model.paths[0], model.digest(), prints, table, result)
    broken = [say("promise_broken", **v) for v in context.get("promises", []) if v["verdict"] == "broken"]
    warnings = (*broken, *result.warnings, *table.warnings)
    return replace(result, rule=model.rule.to_dict(), context=context | result.context, warnings=warnings)


def predictions(
    model: "Classifier", table: Table, truth: Labels | LabelSets, scores: Floats
) -> tuple[Predictions, Decisions, Bools]:
    """The model's scores and decisions beside the truth, and which rows have a class that it knows.

    New classes are added after the model's own. In a binary task, a row of one is given the class that was not guessed.
    """
    space, place = model.space, table.place(*model.target.columns)
    own = [str(name) for name in space.classes]
    new = [str(name) for name in truth.names if name not in own]
    codes = truth.under(own + new, place)
    known = np.ones(len(table), np.bool_) if codes.ndim == 2 else codes < len(own)
    strange = int(codes[:, len(own) :].any(axis=1).sum() if codes.ndim == 2 else (~known).sum())
    if not any(name in own for name in truth.names) and new:
        raise SeuilError("labels_mismatch", place=place.whole(), found=new, classes=own)
    if new:
        table.warn("new_classes", place=place.whole(), found=new, count=strange)
    logits = model.calibrator.logits(scores)
    decisions = model.decide(logits, table)
    if new and space.task == "binary":
        codes = np.where(known, codes, 1 - decisions.guess).astype(np.uint8)
    elif new:
        space = replace(space, classes=(*own, *new))
        if space.task == "multilabel":
            decisions = replace(decisions, guess=np.pad(decisions.guess, ((0, 0), (0, len(new)))))
    weights, unit = (None, 1.0) if (given := model.target.row_weights(table)) is None else scaled_weights(given)
    ranks = None if space.task == "multiclass" else scores
    p = Predictions(space, codes, None, logits, "logit", ranks, weights, unit, model.target.row_groups(table))
    return p, decisions, known


def _overlap(model: "Classifier", table: Table, truth: Labels | LabelSets) -> tuple[Hashes, Bools, bool]:
    memory = model.memory
    if not memory.columns:
        table.warn("overlap_unknown")
    if absent := [column.name for column in memory.columns if not table.has(column.name)]:
        table.warn("overlap_unchecked", source=table.source, names=absent)
        memory = replace(memory, columns=tuple(column for column in memory.columns if column.name not in absent))
    prints = memory.prints(table, truth)
    seen, same_file = memory.recognise(prints)
    if same_file and memory.counted and not np.isin(prints[~seen], memory.sealed).all():
        table.warn("overlap_ambiguous", source=table.source)
    return prints, seen & (same_file or not memory.counted), same_file


def _padded(prices: Prices, size: int) -> Prices:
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
