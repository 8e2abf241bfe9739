"""`seuil.tune`: a calibrator and a rule for scores that already exist."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from seuil import progress
from seuil.arrays import Array, Floats, Scale
from seuil.calibration.fit import METHODS
from seuil.calibration.prevalence import class_shares
from seuil.classifier.intake import labelled_table
from seuil.classifier.model import Classifier
from seuil.classifier.outcome import table_prices
from seuil.classifier.outside import ScoreColumns, judged_rows, needed_columns
from seuil.classifier.scorers import ColumnScorer, ModelScorer
from seuil.classifier.target import Target
from seuil.classifier.testing import of_known_classes
from seuil.decisions.objective import Objective, RuleMethod
from seuil.errors import SeuilError, check_choice, needing
from seuil.features.columns import Column
from seuil.features.profiles import outlier_codes
from seuil.inputs.gather import gather
from seuil.inputs.options import listed, picked
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.io.reader import read_table
from seuil.io.table import DateOrder, ReadOptions, Table
from seuil.messages import say
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.training.crossing import cross_validated
from seuil.training.deciding import Decided, Decider
from seuil.training.inheriting import inheriting
from seuil.training.labelled import Labelled, native_classes
from seuil.training.remembering import check_columns, recognised, remember_all
from seuil.version import __version__

_FEW_ROWS = 200


@inheriting("from_")
def tune(
    data: Any,
    target: Any = None,
    *,
    from_: Any = None,
    without: Any = None,
    score: Any = None,
    score_prefix: str | None = None,
    scale: Scale = "probability",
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
    confidence: float = 0.95,
    seed: int = 0,
    cluster: Any = None,
    no_header: bool = False,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dates: DateOrder | None = None,
    exact_labels: bool = False,
) -> Classifier:
    """Calibrate another model's score columns and choose their rule, on rows that it did not learn from.

    The result's `validation` is cross-validated, so that the choices do not flatter it.
    `from_` is a model whose scores and options are kept, but for the options given or named in `without`.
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
    check_choice("calibration", calibration, METHODS)
    if from_ is not None and isinstance(from_.scorer, ModelScorer):
        if cluster is not None:
            raise SeuilError("cluster_needs_scores")
        return _from_trained(from_, from_.scorer, objective, given)
    if score is None and score_prefix is None:
        raise SeuilError("name_the_scores")
    if cluster is not None:
        with needing("cluster"):
            from seuil.cluster.tuning import tune_parts
        if (model := tune_parts(objective, given)) is not None:
            return model
    return _of_columns(
        read_table(data, picked(ReadOptions, given), needed_columns(given, objective.costs)), objective, given
    )


def _of_columns(table: Table, objective: Objective, given: Mapping[str, Any]) -> Classifier:
    """For scores that a table holds."""
    truth, scale = Target.among(table, given), given["scale"]
    columns = ScoreColumns.find(table, listed(given["score"]), given["score_prefix"], truth)
    rows = Labelled.of(judged_rows(table, truth, columns.names[:1]), truth)[0]
    space = _space(rows, truth, columns, given["positive"], scale)
    scorer = ColumnScorer(columns.names, scale)
    rows = rows.in_order_of(space, truth)
    chosen, shares = _decide(rows, rows.scored(space, scorer.scores(rows.table, space), scale), objective, given)
    memory = remember_all(rows, [Column(name, "number") for name in columns.names])
    parts = (
        chosen.calibrator,
        chosen.rule,
        objective,
        truth,
        table.options,
        memory,
        shares,
        chosen.validation,
        chosen.usual,
    )
    return Classifier(scorer, *parts)


def _from_trained(old: Classifier, scorer: ModelScorer, objective: Objective, given: Mapping[str, Any]) -> Classifier:
    """For a trained model's own scores, on rows that it neither learnt nor sealed."""
    for name in ("score", "score_prefix"):
        if given[name] is not None:
            raise SeuilError("options_clash", one=name.replace("_", "-"), other="from")
    if given["positive"] is not None and old.space.find(given["positive"], "positive") != old.space.positive:
        raise SeuilError("positive_is_fixed", positive=old.positive)
    table = labelled_table(old, given["data"], picked(ReadOptions, given))
    check_columns(old, table)
    target = Target.among(table, given)
    table, labels, _ = target.usable(table, old.classes)
    prints, known = recognised(old, table, labels)
    used, groups = known.learnt | known.sealed, target.row_groups(table)
    used = used if groups is None else np.isin(groups, groups[used])
    if used.all():
        raise SeuilError("nothing_to_tune", source=table.source)
    fresh = np.flatnonzero(~used & of_known_classes(old, table, labels, ~used))
    fresh = fresh[np.argsort(prints[fresh], kind="stable")]  # so that the file's order changes nothing
    rows = Labelled(table, labels, target.row_weights(table), groups).take(fresh).narrowed()
    if len(rows.labels.names) < (1 if target.multilabel else 2):
        raise SeuilError("nothing_to_tune", source=table.source)
    if known.suspected:
        table.warn("overlap_suspected", source=table.source, count=known.suspected)
    if used.any():
        table.warn("used_rows_left_out", source=table.source, count=int(used.sum()))
    if len(fresh) < min(_FEW_ROWS, old.validation.rows):
        table.warn("few_tuning_rows", count=len(fresh), before=old.validation.rows)
    rows, values = rows.in_order_of(old.space, target), scorer.encoder.read(rows.table)
    p = rows.scored(old.space, scorer.of_values(values, old.space))
    chosen, shares = _decide(rows, p, objective, given, outlier_codes(scorer.encoder, scorer.profiles, values))
    fitted = {key: old.validation.context[key] for key in ("columns", "left_out", "model")}
    return replace(
        old,
        calibrator=chosen.calibrator,
        rule=chosen.rule,
        objective=objective,
        target=target,
        memory=replace(old.memory, tuned=np.unique(prints[fresh])),
        prevalence=shares,
        validation=replace(chosen.validation, context=chosen.validation.context | fitted),
        usual=chosen.usual,
        version=__version__,
        paths=[],
    )


def _decide(
    rows: Labelled, p: Predictions, objective: Objective, given: Mapping[str, Any], odd: Array | None = None
) -> tuple[Decided, Floats | None]:
    """The calibrator and the rule, and the shares of the classes in use."""
    shares = None if given["prevalence"] is None else class_shares(given["prevalence"], p.space)
    objective.check(
        p.space, weighted=p.weights is not None, grouped=p.groups is not None, reweighted=shares is not None
    )
    decider = Decider(objective, given["calibration"], shares, IntervalOptions(given["confidence"], seed=given["seed"]))
    with progress.stage(say("stage_deciding")):
        chosen = cross_validated(decider, p, table_prices(objective, p.space, rows.table), odd)
    result = replace(chosen.validation, warnings=(*chosen.validation.warnings, *rows.table.warnings))
    return replace(chosen, validation=result), shares


def _space(rows: Labelled, target: Target, columns: ScoreColumns, positive: Any, scale: Scale) -> LabelSpace:
    """The classes, in the order of the score columns."""
    table = rows.table
    places = {"truth": table.place(*target.columns), "scores": table.place(*columns.names)}
    keywords = columns.keywords(rows.labels, positive)
    space = gather(rows.labels, columns.read(table), scale=scale, places=places, **keywords).space
    columns.check_direction(table, space)
    return replace(space, classes=tuple(native_classes(space.classes, table, target)))
