"""`seuil.tune`: a calibrator and a rule for scores that already exist."""

from dataclasses import replace
from typing import Any

from seuil import progress
from seuil.arrays import Scale
from seuil.calibration.choice import METHODS
from seuil.calibration.prevalence import class_shares
from seuil.classifier.model import Classifier, table_prices
from seuil.classifier.outside import ScoreColumns, judged_rows, needed_columns
from seuil.classifier.scorers import ForeignScores
from seuil.classifier.target import Target
from seuil.decisions.aim import Aim
from seuil.errors import SeuilError, check_choice
from seuil.features.columns import Column
from seuil.files.reading import read_table
from seuil.files.table import DateOrder, ReadOptions
from seuil.inputs.gather import gather
from seuil.inputs.options import listed, picked
from seuil.inputs.space import LabelSpace
from seuil.messages import say
from seuil.training.crossing import cross_validated
from seuil.training.deciding import Decider
from seuil.training.labelled import Labelled, native_classes
from seuil.training.remembering import remember_all
from seuil.uncertainty.intervals import IntervalOptions


def tune(
    data: Any,
    target: Any = None,
    *,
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
    rule: str = "sweep",
    prevalence: Any = None,
    review_cost: float | None = None,
    review_class: Any = None,
    calibration: str = "auto",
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
    """Calibrate another model's score columns and choose their rule, on rows that it did not learn from.

    The result's `validation` is cross-validated, so that the choices do not flatter it.
    """
    given = dict(locals())
    aim = Aim.among(given)
    check_choice("calibration", calibration, METHODS)
    table = read_table(data, picked(ReadOptions, given), needed_columns(given, aim.costs))
    truth = Target.among(table, given)
    if score is None and score_prefix is None:
        raise SeuilError("name_the_scores")
    columns = ScoreColumns.find(table, listed(score), score_prefix, truth)
    rows = Labelled.of(judged_rows(table, truth, columns.names[:1]), truth)[0]
    space = _space(rows, truth, columns, positive, scale)
    scorer = ForeignScores(columns.names, scale)
    rows = rows.in_order_of(space, truth)
    p = rows.scored(space, scorer.scores(rows.table, space), scale)
    shares = None if prevalence is None else class_shares(prevalence, space)
    aim.check(space, weighted=p.weights is not None, grouped=groups is not None, reweighted=shares is not None)
    decider = Decider(aim, calibration, shares, IntervalOptions(confidence, seed=seed))
    with progress.stage(say("stage_deciding")):
        calibrator, chosen, result = cross_validated(decider, p, table_prices(aim, space, rows.table))
    memory = remember_all(rows, [Column(name, "number") for name in columns.names])
    result = replace(result, warnings=(*result.warnings, *rows.table.warnings))
    return Classifier(scorer, calibrator, chosen, aim, truth, table.options, memory, shares, result)


def _space(rows: Labelled, target: Target, columns: ScoreColumns, positive: Any, scale: Scale) -> LabelSpace:
    """The classes, in the order of the score columns."""
    table = rows.table
    places = {"truth": table.place(*target.columns), "scores": table.place(*columns.names)}
    keywords = columns.keywords(rows.labels, positive)
    space = gather(rows.labels, columns.read(table), scale=scale, places=places, **keywords).space
    columns.check_direction(table, space)
    return replace(space, classes=tuple(native_classes(space.classes, table, target)))
