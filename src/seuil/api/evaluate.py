"""`seuil.evaluate` and `seuil.compare`: any model's scores or decisions, as arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from seuil.api.executor import scored_rows
from seuil.api.results import Comparison, Evaluation
from seuil.arrays import ColumnLike, DataFrameLike, Label, Scale
from seuil.decisions.costs import CostsLike
from seuil.errors import Place, SeuilError
from seuil.evaluation.comparison_result import shared_classes
from seuil.evaluation.options import EvaluationOptions, Threshold
from seuil.execution.arrays import ScoreArrays
from seuil.execution.evaluate import compare_given, evaluate_given
from seuil.inputs.columns import column_names
from seuil.inputs.labels import read_labels
from seuil.inputs.scores import scale_by_model
from seuil.inputs.spelling import alike_classes
from seuil.metrics.intervals.methods import IntervalMethod

ByModel = Mapping[str, ColumnLike] | DataFrameLike


def evaluate(
    truth: ColumnLike,
    scores: ColumnLike | None = None,
    *,
    predicted: ColumnLike | None = None,
    positive: Label | None = None,
    classes: Iterable[Label] | None = None,
    scale: Scale = "probability",
    threshold: Threshold | None = None,
    costs: CostsLike | None = None,
    gains: CostsLike | None = None,
    weights: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    by: ColumnLike | None = None,
    beta: float = 2.0,
    k: int = 2,
    metrics: str | Iterable[str] | None = None,
    confidence: float = 0.95,
    intervals: IntervalMethod = "auto",
    resamples: int | None = None,
    seed: int = 0,
) -> Evaluation:
    """Every metric that the inputs allow, each with its interval. Dask's arrays and series are read where they lie.

    Parameters
    ----------
    truth
        Each row's label. In multilabel, a 0/1 matrix or a list of labels for each row.
    scores
        One score a row for two classes, and else a column for each class, in the order of `classes`.
    predicted
        Each row's decision. Without it, decisions come from `threshold` or from the most probable class.
    positive
        Of two classes, the one that a score, `fp` and `fn` speak of. Needed unless their names say it, as 0 and 1 do.
    classes
        The classes, in the order of the score columns. By default they are sorted, or named by a frame's columns.
    scale
        What the scores are: `probability`, `logit`, or `rank` for any score where higher means likelier.
    threshold
        The probability from which a row is flagged, 0.5 by default; with the scale `rank`, a score.
    costs
        What each outcome costs: a `Costs`, "fp=1,fn=5", a dict, or a table of true classes by actions.
    gains
        Like `costs`, for what outcomes bring in.
    weights
        How much each row matters.
    groups
        Each row's group. Rows of one group are resampled together.
    by
        Each row's slice. The figures are also given for each slice.
    beta
        In `fbeta`, how many times recall outweighs precision.
    k
        In `top_k_accuracy`, how many classes are allowed.
    metrics
        Only these figures.
    confidence
        The level of the intervals.
    intervals
        How error bars are made. `auto` takes a closed form wherever one covers, and else the bootstrap.
    resamples
        How many the bootstrap takes; by default up to 1,000.
    seed
        Fixes the resampling.

    Examples
    --------
    >>> import seuil
    >>> result = seuil.evaluate([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], costs="fp=1,fn=5")
    >>> result["recall"].value, result["cost"].value
    (0.5, 1.5)
    """
    options = EvaluationOptions.of(
        threshold=threshold,
        costs=costs,
        gains=gains,
        beta=beta,
        k=k,
        metrics=metrics,
        confidence=confidence,
        intervals=intervals,
        resamples=resamples,
        seed=seed,
    )
    arrays = ScoreArrays(
        truth=truth,
        scores=scores,
        predicted=predicted,
        weights=weights,
        groups=groups,
        by=by,
        positive=positive,
        classes=classes,
        scale=scale,
    )
    result, warnings = evaluate_given(scored_rows(arrays, options.costs), options)
    return Evaluation(result.with_warnings(*warnings))


def compare(
    truth: ColumnLike,
    scores: ByModel | None = None,
    *,
    predicted: ByModel | None = None,
    positive: Label | None = None,
    classes: Iterable[Label] | None = None,
    scale: Scale | Mapping[str, Scale] = "probability",
    threshold: Threshold | None = None,
    costs: CostsLike | None = None,
    gains: CostsLike | None = None,
    weights: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    by: ColumnLike | None = None,
    beta: float = 2.0,
    k: int = 2,
    metrics: str | Iterable[str] | None = None,
    confidence: float = 0.95,
    intervals: IntervalMethod = "auto",
    resamples: int | None = None,
    seed: int = 0,
) -> Comparison:
    """Each model against the first on the same rows, with paired intervals and p-values.

    Parameters
    ----------
    truth
        Each row's label. In multilabel, a 0/1 matrix or a list of labels for each row.
    scores
        Each model's scores, in a dict by its name or in the columns of a frame.
    predicted
        Each model's decisions, likewise, in place of its scores or beside them.
    positive
        Of two classes, the one that a score, `fp` and `fn` speak of. Needed unless their names say it, as 0 and 1 do.
    classes
        The classes, in the order of the score columns. By default they are sorted, or named by a frame's columns.
    scale
        What the scores are: `probability`, `logit`, or `rank` for any score where higher means likelier.
        A dict gives it by model, for those that give no probabilities.
    threshold
        The probability from which a row is flagged, 0.5 by default; with the scale `rank`, a score.
    costs
        What each outcome costs: a `Costs`, "fp=1,fn=5", a dict, or a table of true classes by actions.
    gains
        Like `costs`, for what outcomes bring in.
    weights
        How much each row matters.
    groups
        Each row's group. Rows of one group are resampled together.
    by
        Each row's slice. The figures are also given for each slice.
    beta
        In `fbeta`, how many times recall outweighs precision.
    k
        In `top_k_accuracy`, how many classes are allowed.
    metrics
        Only these figures.
    confidence
        The level of the intervals.
    intervals
        How error bars are made. `auto` takes a closed form wherever one covers, and else the bootstrap.
    resamples
        How many the bootstrap takes; by default up to 1,000.
    seed
        Fixes the resampling.

    Examples
    --------
    >>> import seuil
    >>> truth = [0, 1] * 50
    >>> result = seuil.compare(truth, {"coin": [0.5] * 100, "model": [0.2, 0.8] * 50})
    >>> result["roc_auc"].value, result["roc_auc"].verdict
    (0.5, 'better')
    """
    options = EvaluationOptions.of(
        threshold=threshold,
        costs=costs,
        gains=gains,
        beta=beta,
        k=k,
        metrics=metrics,
        confidence=confidence,
        intervals=intervals,
        resamples=resamples,
        seed=seed,
    )
    scored = _by_model(scores)
    decided = {name: read_labels(values, Place(name)) for name, values in _by_model(predicted).items()}
    if len(scored | decided) < 2:
        raise SeuilError("compare_needs_two")
    labels = read_labels(truth, Place("truth"))
    names = (name for side in (labels, *decided.values()) for name in side.names)
    alike = alike_classes(names) if classes is None else []
    if classes is None and not scored:
        classes = shared_classes([labels, *decided.values()])
    shared = ScoreArrays(truth=labels, weights=weights, groups=groups, by=by, positive=positive, classes=classes)
    scales = scale_by_model(scale, list(scored | decided))
    models = {
        name: replace(shared, scores=scored.get(name), predicted=decided.get(name), scale=scales[name]).gathered(name)
        for name in scored | decided
    }
    for rows in models.values():
        rows.predictions.warnings.extend(alike)
    return Comparison(compare_given(models, options))


def _by_model(answers: Any) -> dict[str, Any]:
    if answers is None:
        return {}
    names = list(answers) if isinstance(answers, Mapping) else column_names(answers)
    if names is None:
        raise SeuilError("compare_needs_two")
    return {str(name): answers[name] for name in names}
