"""`seuil.fit_calibrator` and `seuil.choose_rule`: the two halves of the decision stage, for arrays."""

from __future__ import annotations

from collections.abc import Iterable

from seuil.api.executor import scored_rows
from seuil.arrays import ColumnLike, Label, Scale
from seuil.calibration.calibrator import Calibrator
from seuil.calibration.fit import METHODS, CalibrationMethod
from seuil.calibration.prevalence import Prevalence
from seuil.decisions.costs import CostsLike
from seuil.decisions.objective import RuleMethod
from seuil.decisions.rule import Rule
from seuil.errors import check_choice, warn
from seuil.execution.arrays import ScoreArrays
from seuil.training.costed_rows import CostedRows, costed_rows
from seuil.training.decision_stage import DecisionOptions, DecisionStage


def fit_calibrator(
    truth: ColumnLike,
    scores: ColumnLike,
    *,
    method: CalibrationMethod = "auto",
    scale: Scale = "probability",
    positive: Label | None = None,
    classes: Iterable[Label] | None = None,
    weights: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    prevalence: Prevalence | None = None,
    seed: int = 0,
) -> Calibrator:
    """Learn to turn scores into probabilities, from rows that the scoring model did not learn from.

    Parameters
    ----------
    truth
        Each row's label. In multilabel, a 0/1 matrix or a list of labels for each row.
    scores
        One score a row for two classes, and else a column for each class, in the order of `classes`.
    method
        How to calibrate. `auto` picks by cross-validated log loss, and the result's `method` says what it picked.
    scale
        What the scores are: `probability`, `logit`, or `rank` for any score where higher means likelier.
    positive
        Of two classes, the one that a score, `fp` and `fn` speak of. Needed unless their names say it, as 0 and 1 do.
    classes
        The classes, in the order of the score columns. By default they are sorted, or named by a frame's columns.
    weights
        How much each row matters.
    groups
        Each row's group. Rows of one group stay in one fold.
    prevalence
        The positive class's share where the model will be used, or a share for each class.
    seed
        Fixes the folds, and the sample of very many rows.

    Examples
    --------
    >>> import seuil
    >>> truth, scores = [0, 0, 0, 1, 0, 1, 1, 1] * 50, [0.01] * 4 + [0.99] * 4
    >>> calibrator = seuil.fit_calibrator(truth, scores * 50)
    >>> calibrator.apply([0.01, 0.99]).round(2).tolist()
    [0.25, 0.75]
    """
    check_choice("method", method, METHODS)
    arrays = ScoreArrays(
        truth=truth,
        scores=scores,
        weights=weights,
        groups=groups,
        positive=positive,
        classes=classes,
        scale=scale,
    )
    predictions = arrays.gathered().predictions
    options = DecisionOptions(calibration=method, prevalence=prevalence, seed=seed)
    stage = DecisionStage.of(options, predictions.space, weighted=weights is not None, grouped=groups is not None)
    calibrator = stage.fit_calibrator(CostedRows(predictions))
    warn([*predictions.warnings, *calibrator.warnings])
    return calibrator


def choose_rule(
    truth: ColumnLike,
    scores: ColumnLike,
    *,
    costs: CostsLike | None = None,
    gains: CostsLike | None = None,
    maximize: str | None = None,
    require: str | Iterable[str] | None = None,
    rule: RuleMethod = "sweep",
    capacity: float | str | None = None,
    review_cost: float | None = None,
    review_class: Label | None = None,
    prevalence: Prevalence | None = None,
    scale: Scale = "probability",
    positive: Label | None = None,
    classes: Iterable[Label] | None = None,
    weights: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    beta: float = 2.0,
    confidence: float = 0.95,
) -> Rule:
    """The rule of least cost, or best for a metric, among those that keep the promises in `require`.

    The rows must be ones that the scoring model did not learn from. Scores are taken as they are: calibrate them first
    if the rule reads them as probabilities, as `rule="bayes"` and multiclass costs do. Dask's arrays and series are
    read where they lie.

    Parameters
    ----------
    truth
        Each row's label. In multilabel, a 0/1 matrix or a list of labels for each row.
    scores
        One score a row for two classes, and else a column for each class, in the order of `classes`.
    costs
        What each outcome costs: a `Costs`, "fp=1,fn=5", a dict, or a table of true classes by actions.
    gains
        Like `costs`, for what outcomes bring in.
    maximize
        The figure to make best when there are no costs, such as `f1`, `mcc` or `f1_macro`.
    require
        Promises about future rows, such as "recall>=0.95".
    rule
        How the threshold is found. `sweep` takes the best on the rows, and `bayes` the one that theory gives from the
        costs. `auto` leans on the probabilities, and follows the rows as far as they give evidence.
    capacity
        The largest share of the rows to flag, such as 0.05 or "5%". Alone, it flags the likeliest rows up to that.
    review_cost
        What it costs to hand a row to a person. Rows go to review when that is cheaper than deciding.
    review_class
        A class whose rows always go to a person.
    prevalence
        The positive class's share where the model will be used, or a share for each class.
    scale
        What the scores are: `probability`, `logit`, or `rank` for any score where higher means likelier.
    positive
        Of two classes, the one that a score, `fp` and `fn` speak of. Needed unless their names say it, as 0 and 1 do.
    classes
        The classes, in the order of the score columns. By default they are sorted, or named by a frame's columns.
    weights
        How much each row matters.
    groups
        Each row's group. Promises are refused with groups, since they need independent rows.
    beta
        In `fbeta`, how many times recall outweighs precision.
    confidence
        The level of promises, and of the range of thresholds that are as good.

    Examples
    --------
    >>> import seuil
    >>> rule = seuil.choose_rule([0, 0, 1, 0, 1], [0.1, 0.2, 0.4, 0.6, 0.9], costs="fp=1,fn=5")
    >>> round(rule.threshold, 2), rule.apply([0.25, 0.5]).tolist()
    (0.3, [0, 1])
    """
    options = DecisionOptions(
        costs=costs,
        gains=gains,
        maximize=maximize,
        require=require,
        rule=rule,
        capacity=capacity,
        review_cost=review_cost,
        review_class=review_class,
        prevalence=prevalence,
        beta=beta,
        confidence=confidence,
    )
    objective = options.objective
    arrays = ScoreArrays(
        truth=truth,
        scores=scores,
        weights=weights,
        groups=groups,
        positive=positive,
        classes=classes,
        scale=scale,
    )
    given = scored_rows(arrays, objective.costs)
    stage = DecisionStage.of(options, given.space, weighted=given.weighted, grouped=given.grouped)
    rows = costed_rows(given, objective.costs, stage.seed, even=bool(objective.promises))
    chosen = stage.fit_rule(rows, calibrator=None)
    warn([*given.batches.warnings, *rows.predictions.warnings, *chosen.warnings])
    return chosen
