"""Saved models side by side, each under its own rule, on the rows that none of them learnt from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from seuil.arrays import ColumnNames, Floats, Ints
from seuil.calibration.calibrator import by_class
from seuil.calibration.prevalence import reweighted
from seuil.decisions.cost_matrix import ActionCostMatrix, CostMatrix, Decisions
from seuil.decisions.costs import Costs
from seuil.decisions.objective import Objective
from seuil.decisions.rule import Rule
from seuil.decisions.rules import decided
from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.comparison_result import ComparisonResult, compare_results
from seuil.evaluation.decided_rows import DecidedRows
from seuil.evaluation.exact import evaluate_answers
from seuil.evaluation.options import EvaluationOptions
from seuil.inputs.labels import Labels, LabelSets
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.inspection.final_test import as_test_result, promise_tallies
from seuil.inspection.table_slices import Slicing
from seuil.inspection.test_log import TestedRows, TestLog, sketch_of
from seuil.inspection.test_rows import of_known_classes, scored_against_truth, warn_of_seal
from seuil.io.frames import Data
from seuil.io.table import ReadOptions, Table, name_key
from seuil.messages import say
from seuil.pipeline.fitted_model import FittedModel, table_cost_matrix
from seuil.pipeline.new_rows import documents_in, labelled_table
from seuil.pipeline.pipeline import Outcome
from seuil.pipeline.recognition import recognise

_NEVER = 1e-300  # the probability of a class that a model lacks
_DECISIVE = {"binary": "roc_auc", "multiclass": "accuracy", "multilabel": "f1_micro"}


@dataclass(frozen=True)
class ComparisonOptions:
    """The options of a comparison of models. Without costs of their own, `figures` take the last model's."""

    figures: EvaluationOptions
    reading: ReadOptions
    by: ColumnNames | None
    logs: Mapping[str, TestLog]  # by the name of each model that has one


def compare_fitted(models: Mapping[str, FittedModel], data: Data, options: ComparisonOptions) -> ComparisonResult:
    """Each model against the first. The last that has every class says how to read the truth, and their order."""
    last = _check_alike(models)
    complete = {name: model for name, model in models.items() if model.space.size == last.space.size}
    costs = _common_costs(list(complete.values()), options.figures.costs, list(models.values()))
    objective = replace(last.objective, costs=costs)
    figures = replace(options.figures, costs=objective.costs)
    warnings = WarningLog()

    table = labelled_table(last, data, options.reading, warnings)
    for model in models.values():
        if not all(map(table.has, model.inputs)) and (documents := documents_in(model, table)):
            table = documents.readable(table, warnings)
    slicing = Slicing.of(table, options.by)
    table, truth, _ = last.target.usable(table, warnings, last.space.classes)
    recognised, sealed = {}, True
    for name, model in models.items():
        recognised[name], seal = recognise(model, table, truth)
        warn_of_seal(model, seal, table, table.source, warnings)
        sealed &= seal.holds and (seal.training_file or not model.known_rows.has_learnt)
    seen = np.any([own.seen for own in recognised.values()], axis=0)
    used = np.any([own.learnt | own.tuned for own in recognised.values()], axis=0)
    if followers := int((seen & ~used).sum()):
        warnings.add("learnt_groups_left_out", source=table.source, count=followers)
    sealed &= bool(used.any())
    rows = np.flatnonzero(of_known_classes(last, table, truth, ~seen, warnings))
    if not len(rows):
        raise SeuilError("nothing_to_compare", source=table.source)
    if 1.5 * (~seen).sum() < min((~own.seen).sum() for own in recognised.values()):
        warnings.add("splits_differ", rows=len(rows))
    table, truth = table.take(rows), truth.take(rows).without_unused()

    cost_matrix = table_cost_matrix(objective.costs, last.space, table)
    reviews = any(model.pipeline.rule.reviews for model in models.values())
    if reviews and cost_matrix is not None and not cost_matrix.reviews:
        warnings.add("review_is_free")
    shares = _common_prevalence(complete, last.space, warnings)
    slices = slicing.slices(table)
    digests = [model.pipeline.digest() for model in models.values()]
    predictions, results = {}, {}
    for name, model in models.items():
        outcome = model.run(table, warnings)
        lacked = [own for own in map(str, last.space.classes) if own not in map(str, model.space.classes)]
        own, guesses = _with_classes(lacked, replace(model, target=last.target), table, truth, outcome)
        plain, decisions = _in_order_of(last.space, own, guesses)
        review = np.zeros(len(table), np.bool_) if reviews and decisions.review is None else decisions.review
        actions = _actions(model.pipeline.rule, decisions, last.space, cost_matrix)
        plain = decided(plain, Decisions(decisions.guess, review, actions), cost_matrix)
        predictions[name] = reweighted(plain, shares)
        result = evaluate_answers(DecidedRows(predictions[name], None, cost_matrix, slices), figures)
        result = result.sliced_by(slicing.names)
        promises = {} if lacked else promise_tallies(model, plain)
        if lacked:  # its log loss is infinite if any row has such a class
            count = int(np.any([own.is_class(k) for k in range(model.space.size, own.space.size)], axis=0).sum())
            warnings.add("lacks_classes", name=name, classes=lacked, rows=count)
            result = replace(
                result, metrics={key: figure for key, figure in result.metrics.items() if key != "log_loss"}
            )
        results[name] = as_test_result(result, replace(model, prevalence=None), int(seen.sum()), sealed, promises)
        if lacked and model.space.task == "binary":  # the result no longer says which two classes its rule is about
            between = {
                "positive": model.space.positive_class,
                "negative": model.space.classes[1 - model.space.positive],
            }
            results[name] = replace(results[name], rule=model.pipeline.rule.to_dict() | {"between": between})
        if name in options.logs:
            logged = TestedRows(table.source, table.frame, sketch_of(recognised[name].fingerprints[rows]))
            options.logs[name].record(model, logged, result, warnings, digests)
    decisive = None if figures.metrics else _decisive(objective, last.space)
    comparison = compare_results(predictions, results, figures, decisive)
    return replace(comparison, warnings=(*comparison.warnings, *warnings))


def _check_alike(models: Mapping[str, FittedModel]) -> FittedModel:
    """The last of the models that have the most classes. Refuse any that does not answer its question, or a part."""
    other = max(reversed(list(models)), key=lambda name: (models[name].space.size, models[name].is_measured))
    model = models[other]
    for one, first in models.items():
        names = {"one": one, "other": other}
        own, its = first.space, model.space
        same_target = set(map(name_key, first.target.columns)) == set(map(name_key, model.target.columns))
        if first.is_measured and not same_target:  # a model that had no label has met no column of them
            raise SeuilError("targets_differ", **names, own=first.target.columns, its=model.target.columns)
        own_classes, its_classes = set(map(str, own.classes)), set(map(str, its.classes))
        if not own_classes <= its_classes:
            only = [(one, sorted(own_classes - its_classes)), (other, sorted(its_classes - own_classes))]
            raise SeuilError("models_differ", gaps=[say("only_has", name=n, classes=c) for n, c in only if c])
        has_grown = (own.task, its.task) == ("binary", "multiclass")
        if own.task != its.task and not has_grown:
            raise SeuilError("tasks_differ", **names, own=own.task, its=its.task)
        if str(own.positive_class) != str(its.positive_class) and not has_grown:
            raise SeuilError("positives_differ", **names, own=own.positive_class, its=its.positive_class)
    return model


def _with_classes(
    lacked: list[str], model: FittedModel, table: Table, truth: Labels | LabelSets, outcome: Outcome
) -> tuple[Predictions, Decisions]:
    """A model's answers beside the truth, over its own classes and then those that it lacks, which it never gives."""
    if not lacked:
        scored = scored_against_truth(model, table, truth, outcome, [], WarningLog())
        return scored.predictions, scored.decisions
    scored = scored_against_truth(model, table, truth, outcome, lacked, WarningLog())
    classes, logits = (*map(str, model.space.classes), *lacked), outcome.logits
    space = LabelSpace("multilabel" if model.space.task == "multilabel" else "multiclass", classes)
    if space.task == "multiclass":
        logits = np.log(by_class(logits, model.space).clip(_NEVER))
    scores = np.pad(logits, ((0, 0), (0, len(lacked))), constant_values=np.log(_NEVER))
    codes = truth.under(classes, table.place(*model.target.columns))
    return replace(scored.predictions, space=space, truth=codes, scores=scores, ranks=None), scored.decisions


def _common_costs(complete: Sequence[FittedModel], given: Costs | None, models: Sequence[FittedModel]) -> Costs | None:
    """Those given, or else those of the latest model that has every class. A review keeps a cost that any states."""
    stated = [costs for costs in (given, *(model.objective.costs for model in reversed(complete))) if costs]
    if not stated:
        return None
    if stated[0].has_review_cost:
        return stated[0]
    stated += [costs for model in reversed(models) if (costs := model.objective.costs)]
    return replace(stated[0], review=next((costs.review for costs in stated if costs.review is not None), None))


def _common_prevalence(models: Mapping[str, FittedModel], space: LabelSpace, warnings: WarningLog) -> Floats | None:
    """The classes' shares in use, as the latest model that states them does."""
    for name, model in reversed(list(models.items())):
        if model.prevalence is not None:
            shares = model.prevalence[_positions(space, model.space)]
            warnings.add("compared_at_prevalence", name=name, classes=list(space.classes), shares=shares.tolist())
            return np.asarray(shares)
    return None


def _positions(wanted: LabelSpace, own: LabelSpace) -> Ints:
    """Where each wanted class stands among a model's own."""
    names = [str(name) for name in own.classes]
    return np.array([names.index(str(name)) for name in wanted.classes])


def _in_order_of(space: LabelSpace, predictions: Predictions, decisions: Decisions) -> tuple[Predictions, Decisions]:
    """A model's rows and guesses, with the classes in another model's order."""
    order = _positions(space, predictions.space)
    predictions = replace(predictions, space=space)
    if (order == np.arange(space.size)).all():
        return predictions, decisions
    if space.task == "multilabel":
        truth, guess = predictions.truth[:, order], decisions.guess[:, order]
    else:
        truth, guess = order.argsort()[predictions.truth], order.argsort()[decisions.guess]
    if space.task != "binary":
        ranks = None if predictions.ranks is None else predictions.ranks[:, order]
        predictions = replace(predictions, scores=predictions.given_scores[:, order], ranks=ranks)
    return replace(predictions, truth=truth), replace(decisions, guess=guess)


def _actions(rule: Rule, decisions: Decisions, space: LabelSpace, cost_matrix: CostMatrix | None) -> Ints | None:
    """A rule's actions, numbered as the common costs number them."""
    if decisions.action is None or cost_matrix is None:
        return None
    taken = [str(name) for name in rule.actions]
    known = [
        str(name) for name in (cost_matrix.actions if isinstance(cost_matrix, ActionCostMatrix) else space.classes)
    ]
    if absent := [name for name in taken if name not in known]:
        raise SeuilError("actions_differ", names=absent)
    return np.asarray(np.array([known.index(name) for name in taken])[decisions.action])


def _decisive(objective: Objective, space: LabelSpace) -> str:
    if objective.costs:
        return objective.costs.figure
    figure = objective.figure(space)
    return _DECISIVE[space.task] if figure is None else figure.name
