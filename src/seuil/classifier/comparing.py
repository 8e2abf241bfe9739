"""`seuil.compare_models`: saved models side by side, each under its own rule."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from seuil.calibration.prevalence import reweighted
from seuil.classifier.intake import documents_in, labelled_table, reading_options
from seuil.classifier.log import record_test
from seuil.classifier.model import Classifier, as_model
from seuil.classifier.outcome import outcome, table_prices
from seuil.classifier.testing import as_test, of_known_classes, overlap, predictions, promised
from seuil.decisions.cost_matrix import ActionCostMatrix, CostMatrix, Decisions
from seuil.decisions.costs import Costs, stated_costs
from seuil.decisions.objective import Objective
from seuil.decisions.rules import ActionRule, decided
from seuil.errors import SeuilError
from seuil.evaluation.comparison import Comparison, contrast
from seuil.evaluation.judge import Case, Judge, metric_names
from seuil.inputs.labels import Labels, LabelSets
from seuil.inputs.options import listed
from seuil.inputs.predictions import Predictions
from seuil.io.table import Table, as_text, name_key
from seuil.messages import say
from seuil.metrics.figures import Settings
from seuil.metrics.intervals.methods import IntervalOptions

_DECISIVE = {"binary": "roc_auc", "multiclass": "accuracy", "multilabel": "f1_micro"}


def compare_models(
    data: Any,
    models: Any,
    *,
    costs: Any = None,
    gains: Any = None,
    by: str | None = None,
    beta: float | None = None,
    k: int = 2,
    metrics: Any = None,
    confidence: float = 0.95,
    intervals: str = "auto",
    resamples: int | None = None,
    seed: int = 0,
    **reading: Any,
) -> Comparison:
    """Each model against the first, on the rows that none of them learnt from.

    `models` lists classifiers or their files, or maps a name to each. All pay the same costs: those given, or else
    those of the last model that has any.
    """
    named = _named(models)
    *_, last = named.values()
    _check_alike(named)
    objective = replace(last.objective, costs=_common_costs(list(named.values()), stated_costs(costs, gains)))
    options = IntervalOptions(confidence, intervals, resamples, seed)
    judge = Judge(
        Settings(objective.beta if beta is None else beta, k), options, metric_names(metrics), None, objective.costs
    )

    table = labelled_table(last, data, reading_options(last, reading))
    for model in named.values():
        if not all(map(table.has, model.inputs)) and (documents := documents_in(model, table)):
            table = documents.readable(table)
    table, truth, _ = last.target.usable(table, last.classes)
    seen = {name: overlap(model, table, truth) for name, model in named.items()}
    unseen = ~np.any([rows for _, rows, _ in seen.values()], axis=0)
    rows = np.flatnonzero(unseen & of_known_classes(last, table, truth, unseen))
    if not len(rows):
        raise SeuilError("nothing_to_compare", source=table.source)
    table, truth = table.take(rows), truth.take(rows)

    cost_matrix, reviews = (
        table_prices(objective, last.space, table),
        any(model.rule.reviews for model in named.values()),
    )
    if reviews and cost_matrix is not None and not cost_matrix.reviews:
        table.warn("review_is_free")
    mixes = {name: model for name, model in named.items() if model.prevalence is not None}
    shares = None
    if mixes:
        name, mixed = list(mixes.items())[-1]
        shares = np.array([mixed.validation.context["prevalence"][str(label)] for label in last.classes])
        table.warn("compared_at_prevalence", name=name, classes=last.classes, shares=shares.tolist())
    cases, results, digests = {}, {}, [model.digest() for model in named.values()]
    for name, model in named.items():
        p = _priced(replace(model, target=last.target), last, table, truth, cost_matrix, reviews)
        cases[name] = case = Case(reweighted(p, shares), None, cost_matrix, len(table))
        result = judge.evaluate(case, as_text(table[by]), {"by": table.place(by)}) if by else judge.evaluate(case)
        result = replace(result, context=result.context | ({"by": table.find(by)} if by else {}))
        results[name] = as_test(replace(model, prevalence=None), result, int((~unseen).sum()), promised(model, p))
        if model.paths:
            record_test(model, seen[name][0][rows], table, result, digests)
    comparison = contrast(cases, results, judge, None if metrics else _decisive(objective, last))
    return replace(comparison, warnings=(*comparison.warnings, *table.warnings))


def _named(models: Any) -> dict[str, Classifier]:
    if not isinstance(models, Mapping):
        given = enumerate(listed(models), start=1)
        models = {f"model {k}" if isinstance(model, Classifier) else str(model): model for k, model in given}
    if len(models) < 2:
        raise SeuilError("compare_needs_two")
    return {str(name): as_model(model) for name, model in models.items()}


def _check_alike(models: Mapping[str, Classifier]) -> None:
    (one, first), *others = models.items()
    for other, model in others:
        names, own, its = {"one": one, "other": other}, *([str(c) for c in m.classes] for m in (first, model))
        if set(map(name_key, first.target.columns)) != set(map(name_key, model.target.columns)):
            raise SeuilError("targets_differ", **names, own=first.target.columns, its=model.target.columns)
        if set(own) != set(its):
            only = [(one, sorted(set(own) - set(its))), (other, sorted(set(its) - set(own)))]
            raise SeuilError("models_differ", gaps=[say("only_has", name=n, classes=c) for n, c in only if c])
        if first.task != model.task:
            raise SeuilError("tasks_differ", **names, own=first.task, its=model.task)
        if str(first.positive) != str(model.positive):
            raise SeuilError("positives_differ", **names, own=first.positive, its=model.positive)


def _common_costs(models: Sequence[Classifier], given: Costs | None) -> Costs | None:
    """A review keeps its price even if only an earlier model states one."""
    stated = [costs for costs in (given, *(model.objective.costs for model in models[::-1])) if costs]
    if not stated or stated[0].has_review_cost:
        return next(iter(stated), None)
    return replace(stated[0], review=next((costs.review for costs in stated if costs.review is not None), None))


def _priced(
    model: Classifier,
    last: Classifier,
    table: Table,
    truth: Labels | LabelSets,
    cost_matrix: CostMatrix | None,
    reviews: bool,
) -> Predictions:
    """A model's rows under its own rule, at the common prices, with the classes in the last model's order."""
    if isinstance(truth, LabelSets):
        used = np.flatnonzero(truth.flags.any(axis=0))
        truth = LabelSets([truth.names[k] for k in used], truth.flags[:, used])
    p, decisions, _ = predictions(model, table, truth, outcome(model, table))
    own, common = ([str(name) for name in side.classes] for side in (model, last))
    order, guess = np.array([own.index(name) for name in common]), decisions.guess
    if own != common and p.space.task == "multilabel":
        p, guess = replace(p, truth=p.truth[:, order]), guess[:, order]
    elif own != common:
        p, guess = replace(p, truth=order.argsort()[p.truth]), order.argsort()[guess]
    if own != common and p.space.task != "binary":
        p = replace(p, scores=p.given_scores[:, order], ranks=None if p.ranks is None else p.ranks[:, order])
    action = None
    if isinstance(model.rule, ActionRule) and decisions.action is not None and cost_matrix is not None:
        taken = [str(name) for name in model.rule.actions]
        priced = list(cost_matrix.actions) if isinstance(cost_matrix, ActionCostMatrix) else common
        if absent := [name for name in taken if name not in priced]:
            raise SeuilError("actions_differ", names=absent)
        action = np.array([priced.index(name) for name in taken])[decisions.action]
    review = np.zeros(len(p), np.bool_) if reviews and decisions.review is None else decisions.review
    return decided(replace(p, space=last.space), Decisions(guess, review, action), cost_matrix)


def _decisive(objective: Objective, model: Classifier) -> str:
    if objective.costs:
        return objective.costs.figure
    return figure.name if (figure := objective.figure(model.space)) else _DECISIVE[model.task]
