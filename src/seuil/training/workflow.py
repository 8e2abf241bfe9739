"""`seuil.train`: the stages in order."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from seuil import progress
from seuil.arrays import Floats, Ints
from seuil.calibration.fit import METHODS
from seuil.calibration.prevalence import class_shares
from seuil.classifier.explaining import strongest
from seuil.classifier.memory import KnownRows
from seuil.classifier.mistakes import with_mistakes
from seuil.classifier.model import Classifier
from seuil.classifier.outcome import table_prices
from seuil.classifier.plane import named_axes, plane
from seuil.classifier.scorers import ModelScorer
from seuil.classifier.target import Target
from seuil.decisions.cost_matrix import CostMatrix
from seuil.decisions.objective import Objective, RuleMethod
from seuil.errors import SeuilError, check_choice
from seuil.features.columns import Column, Values
from seuil.features.encoder import Encoder
from seuil.features.profiles import ColumnProfile, outlier_codes
from seuil.inputs.options import listed, number_in, picked
from seuil.inputs.space import LabelSpace
from seuil.io.documents import LABEL, PATH, TEXT, Documents, document_table, holds_documents
from seuil.io.limits import TRAINED_CLASSES
from seuil.io.reader import read_table, stack_tables
from seuil.io.table import DateOrder, ReadOptions, Table, name_key
from seuil.messages import Message, say
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.models.examples import Examples
from seuil.models.recipes import ALGORITHMS, ladders, layer_sizes
from seuil.models.search import Fold, refit, search
from seuil.training import checks
from seuil.training.deciding import Decided, Decider, Priced
from seuil.training.inheriting import inheriting
from seuil.training.labelled import Labelled, label_space
from seuil.training.remembering import check_columns, recognised, remember
from seuil.training.roles import ColumnPlan, find_roles, plan_columns
from seuil.training.split import Split, identify, split_rows
from seuil.training.timing import row_times


@dataclass(frozen=True)
class Job:
    """The options of a training, checked."""

    target: Target
    plan: ColumnPlan
    objective: Objective
    options: IntervalOptions
    positive: Any = None
    prevalence: Any = None
    algorithm: str = "auto"
    hidden: tuple[int, ...] | None = None
    calibration: str = "auto"
    embeddings: str | None = None
    boundary: Any = None


@inheriting("like")
def train(
    data: Any,
    target: Any = None,
    *,
    like: Any = None,
    without: Any = None,
    positive: Any = None,
    multilabel: bool = False,
    label_separator: str | None = None,
    weights: str | None = None,
    groups: str | None = None,
    costs: Any = None,
    gains: Any = None,
    maximize: str | None = None,
    beta: float = 2.0,
    require: Any = None,
    rule: RuleMethod = "sweep",
    prevalence: Any = None,
    review_cost: float | None = None,
    review_class: Any = None,
    calibration: str = "auto",
    algorithm: str = "auto",
    hidden: Any = None,
    embeddings: Any = None,
    documents: str | None = None,
    ignore: Any = None,
    use: Any = None,
    type: Any = None,
    test_size: float = 0.2,
    validation: Any = None,
    time: str | None = None,
    ordered: bool = False,
    boundary: Any = None,
    confidence: float = 0.95,
    seed: int = 0,
    no_header: bool = False,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dates: DateOrder | None = None,
    exact_labels: bool = False,
) -> Classifier:
    """Train a calibrated classifier on a file or a frame, and choose its rule. Some rows are sealed for `test`.

    Each option is the command line's, by the same name. The result's `validation` holds the figures and the warnings.
    `like` is an older model, whose options and split are kept, but for the options given or named in `without`.
    """
    given = dict(locals())
    objective = Objective.of(
        costs=costs,
        gains=gains,
        maximize=maximize,
        require=require,
        rule=rule,
        review_cost=review_cost,
        review_class=review_class,
        beta=beta,
        confidence=confidence,
    )
    options, share = IntervalOptions(confidence, seed=seed), sealed_share(test_size)
    check_choice("algorithm", algorithm, ALGORITHMS)
    check_choice("calibration", calibration, METHODS)
    if hidden is not None and algorithm == "linear":
        raise SeuilError("options_clash", one="hidden", other="algorithm")
    if time is not None and ordered:
        raise SeuilError("options_clash", one="time", other="ordered")

    reading = picked(ReadOptions, given)
    table, files, given["target"] = training_table(data, reading, target, documents)
    if like is not None:
        ignore = _check_like(like, table, ignore)
    truth = Target.among(table, given)
    jobs = {truth.weights: "weights", truth.groups: "groups", None if time is None else table.find(time): "time"}
    reserved = {name: job for name, job in jobs.items() if name} | dict.fromkeys(truth.columns, "target")
    plan = plan_columns(table, reserved, ignore, use, type, files)
    own_rows = len(table)
    if validation is not None:
        needed = [*plan.candidates, *reserved, *(objective.costs.columns if objective.costs else ())]
        table = stack_tables([table, training_table(validation, reading, target, documents)[0]], needed)
    rows, numbers = Labelled.of(table, truth)

    if like is not None and positive == like.positive and len(rows.labels.names) > 2:
        positive = None  # new classes have come
    moments = row_times(rows.table, time, ordered)
    found = [
        (column, flaw, column.read(rows.table, quietly=True))
        for column, flaw in find_roles(rows.table, plan)
        if flaw != "unsupported"
    ]
    who = identify(found, rows.truth, rows.groups, moments, seed)
    old = like and recognised(like, rows.table, rows.labels)[1]
    apart = None if validation is None else numbers >= own_rows
    split = split_rows(who, rows.truth, share, bool(objective.promises), apart, old)
    if old and moments is not None and share and moments[split.learnt].max() > moments[split.sealed].min():
        rows.table.warn("sealed_in_the_past", count=int((moments[split.sealed] < moments[split.learnt].max()).sum()))
    job = Job(
        truth,
        plan,
        objective,
        options,
        positive,
        prevalence,
        algorithm,
        layer_sizes(hidden),
        calibration,
        embeddings and str(embeddings),
        boundary,
    )
    model = learn(rows, split, job, moments)
    if like is not None and (
        added := [name for name in model.scorer.columns if name_key(name) not in map(name_key, like.scorer.columns)]
    ):
        warnings = (*model.validation.warnings, say("new_features", names=added))
        model = replace(model, validation=replace(model.validation, warnings=warnings))
    return replace(model, documents=files) if files and files.text in model.inputs else model


def _check_like(old: Classifier, table: Table, ignore: Any) -> list[Any]:
    """Refuse what cannot be retrained. Give `ignore` without the old model's ignored columns that have since gone."""
    if not isinstance(old.scorer, ModelScorer):
        raise SeuilError("like_needs_training")
    check_columns(old, table)
    return [name for name in listed(ignore) if table.has(str(name)) or name not in listed(old.options.get("ignore"))]


def training_table(
    data: Any, reading: ReadOptions, target: Any, paths: str | None
) -> tuple[Table, Documents | None, Any]:
    """The table, its documents if it has any, and the target: a folder's is the name of each subfolder."""
    if holds_documents(data):
        target = listed(target)[0] if target else LABEL
        table, paths = document_table(data, reading, PATH, target), PATH
    else:
        table = read_table(data, reading)
    if paths is None:
        return table, None, target
    documents = Documents(table.find(paths), f"{table.find(paths)}_{TEXT}" if table.has(TEXT) else TEXT)
    return documents.readable(table), documents, target


def learn(rows: Labelled, split: Split, job: Job, moments: Floats | None = None) -> Classifier:
    """Every stage after the split. Of the sealed rows, it takes only the fingerprints."""
    unsealed = rows.take(np.concatenate([split.learnt, split.kept])).narrowed()
    space = label_space(unsealed, job.target, job.positive, job.objective.stated or job.prevalence is not None)
    if space.size > TRAINED_CLASSES:
        place = rows.table.place(*job.target.columns).whole()
        raise SeuilError("too_many_labels", place=place, count=space.size, most=TRAINED_CLASSES)
    unsealed = unsealed.in_order_of(space, job.target)
    shares = None if job.prevalence is None else class_shares(job.prevalence, space)
    weighted = unsealed.weights is not None and np.ptp(unsealed.weights) > 0
    job.objective.check(space, weighted=bool(weighted), grouped=rows.groups is not None, reweighted=shares is not None)
    cost_matrix = table_prices(job.objective, space, unsealed.table)
    learnt = unsealed.take(np.arange(len(split.learnt)))

    roles = find_roles(learnt.table, job.plan)
    columns = [column for column, flaw in roles if flaw is None]
    if not columns:
        raise SeuilError("no_features", source=rows.table.source)
    values = [column.read(learnt.table) for column in columns]
    named_axes(columns, job.boundary)
    scorer, logits, fitting = fit_scorer(columns, values, learnt, space, split.folds, job)

    with progress.stage(say("stage_deciding")):
        held = np.concatenate([fold for _, fold in split.folds])
        validated = learnt.take(held).scored(space, logits), cost_matrix and cost_matrix.take(held)
        decider = Decider(job.objective, job.calibration, shares, job.options)
        if len(split.kept):
            kept = np.arange(len(split.learnt), len(unsealed.table))
            chosen = _promised(decider, scorer, validated, unsealed.take(kept), cost_matrix and cost_matrix.take(kept))
        else:
            calibrator, rule = decider.fit(validated)
            odd = outlier_codes(scorer.encoder, scorer.profiles, values, own=True)[held] if rule.reviews else None
            chosen = decider.judge(validated, calibrator, rule, odd)
        shown = decider.calibrated(validated[0], chosen.calibrator)
        result = with_mistakes(chosen.validation, shown, learnt.table.take(held), [*job.plan.paths, *scorer.columns])
        fitting["strongest"] = strongest(scorer, values, learnt.truth, space)

    left_out = {column.name: flaw for column, flaw in roles if flaw} | job.plan.set_aside
    warnings = _warnings(columns, values, learnt, space, left_out, None if moments is None else moments[split.learnt])
    if moments is not None and job.objective.promises:
        warnings.append(say("promise_over_time"))
    counts = unsealed.truth.sum(axis=0) if job.target.multilabel else np.bincount(unsealed.truth, minlength=space.size)
    context = {
        "sample": "validation",
        "columns": {column.name: column.role for column in columns},
        "left_out": left_out,
        "class_counts": dict(zip(map(str, space.classes), counts.tolist(), strict=True)),
        "split": {
            "method": split.method,
            "learnt": len(split.learnt),
            "validation": len(held),
            "promise": len(split.kept),
            "sealed": len(split.sealed),
        },
        "model": fitting,
    }
    memory: KnownRows = remember(rows, split, columns, left_out)
    result = replace(
        result, context=context | result.context, warnings=(*result.warnings, *warnings, *rows.table.warnings)
    )
    model = Classifier(
        scorer,
        chosen.calibrator,
        chosen.rule,
        job.objective,
        job.target,
        rows.table.options,
        memory,
        shares,
        result,
        chosen.usual,
    )
    return replace(model, validation=replace(result, plane=plane(model, learnt.table, learnt.truth, job.boundary)))


def _promised(
    decider: Decider, scorer: ModelScorer, validated: Priced, kept: Labelled, cost_matrix: CostMatrix | None
) -> Decided:
    """With promises, the kept rows test them and give the figures."""
    values, space = scorer.encoder.read(kept.table), validated[0].space
    judged = kept.scored(space, scorer.of_values(values, space)), cost_matrix
    odd = outlier_codes(scorer.encoder, scorer.profiles, values)
    return decider.judge(judged, *decider.fit(validated, decider.promised(judged, odd)), odd)


def fit_scorer(
    columns: list[Column], values: list[Values], rows: Labelled, space: LabelSpace, folds: list[Fold], job: Job
) -> tuple[ModelScorer, Floats, dict[str, Any]]:
    """The encoder and network, the held-out logits of the folds, and an account of the choice."""
    if job.embeddings and all(column.role != "text" for column in columns):
        raise SeuilError("embeddings_need_text")
    with progress.stage(say("stage_encoding")):
        encoder = Encoder.fit(columns, values, space.outputs, job.embeddings)
        if not encoder.width:
            raise SeuilError("no_features", source=rows.table.source)
        targets = (rows.truth == space.positive)[:, None] if space.task == "binary" else rows.truth
        weights = np.ones(len(targets)) if rows.weights is None else rows.weights / rows.weights.max()
        data = Examples(encoder.transform(values), targets, space.outputs, weights / weights.mean(), encoder.from_text)
    candidates = ladders(data, job.algorithm, job.hidden)
    with progress.stage(say("stage_fitting"), 1 + sum(1 + len(ladder.directions) for ladder in candidates)) as advance:
        trials = search(data, folds, candidates, job.options.seed, advance)
        network, logits, curve = refit(data, folds, trials[0], job.options.seed)
        advance()
    account = {
        "algorithm": trials[0].recipe.algorithm,
        "features": encoder.width,
        "settings": asdict(trials[0].recipe) | {"members": trials[0].members},
        "validation_loss": {trial.recipe.algorithm: trial.loss for trial in trials[::-1]},
        "loss_curve": curve[:: max(1, len(curve) // 100)],
    }
    profiles = tuple(map(ColumnProfile.fit, encoder.parts, values))
    return ModelScorer(encoder, network, profiles), logits[:, 0] if space.task == "binary" else logits, account


def sealed_share(test_size: Any) -> float:
    """The `test_size` option, checked."""
    if not 0 <= (share := number_in(test_size, "test-size")) < 1:
        raise SeuilError("bad_test_size", value=test_size)
    return share


def _warnings(
    columns: list[Column],
    values: list[Values],
    rows: Labelled,
    space: LabelSpace,
    left_out: dict[str, Any],
    moments: Floats | None,
) -> list[Message]:
    warnings = [say("identifier", name=name) for name, why in left_out.items() if why == "identifier"]
    warnings += checks.giveaways(columns, values, rows.truth) + checks.rare_classes(rows.truth, space)
    if moments is not None:
        return warnings + checks.drift(rows.truth, moments, space)
    for column, cells in zip(columns, values, strict=True):
        dated: Ints = np.flatnonzero(~np.isnan(cells)) if column.role == "date" else np.arange(0)
        if len(dated) and (moved := checks.drift(rows.truth[dated], cells[dated], space)):
            return [*warnings, say("drift_along", name=column.name, drift=moved[0])]
    return warnings
