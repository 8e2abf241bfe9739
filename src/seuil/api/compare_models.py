"""`seuil.compare_models`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Unpack

from seuil.api.classifier import Classifier, ModelLike, as_classifier
from seuil.api.keywords import ReadingKeywords, read_options
from seuil.api.results import Comparison
from seuil.arrays import ColumnNames
from seuil.decisions.costs import CostsLike
from seuil.errors import SeuilError
from seuil.evaluation.options import EvaluationOptions
from seuil.inputs.options import listed
from seuil.inspection.model_comparison import ComparisonOptions, compare_fitted
from seuil.io.frames import Data
from seuil.metrics.intervals.methods import IntervalMethod


def compare_models(
    data: Data,
    models: Iterable[ModelLike] | Mapping[str, ModelLike],
    *,
    costs: CostsLike | None = None,
    gains: CostsLike | None = None,
    by: ColumnNames | None = None,
    beta: float | None = None,
    k: int = 2,
    metrics: str | Iterable[str] | None = None,
    confidence: float = 0.95,
    intervals: IntervalMethod = "auto",
    resamples: int | None = None,
    seed: int = 0,
    ocr: bool | None = None,
    **reading: Unpack[ReadingKeywords],
) -> Comparison:
    """Each model against the first, each under its own rule, on the rows that none of them learnt from.

    Parameters
    ----------
    data
        Labelled rows: a table, as a path or a frame, or a folder of documents.
    models
        Classifiers or their files, in a list or in a dict by name. Each that has a `path` logs the test beside it.
    costs
        The costs that all pay. By default, those of the last model that has any.
    gains
        Like `costs`, for what outcomes bring in.
    by
        A column or several, for each value of which the figures are also given.
    beta
        In `fbeta`, how many times recall outweighs precision; by default, the last model's.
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
    ocr
        Whether to read scanned pages and pictures by character recognition; by default, if any of the models does.
    **reading
        How to read a file: `no_header`, `sheet`, `separator` and the others that `seuil.train` describes.

    Examples
    --------
    >>> import seuil
    >>> rows = {"y": [0, 1] * 100, "weak": [0.5, 0.5, 0.4, 0.6] * 50, "strong": [0.1, 0.9] * 100}
    >>> models = {name: seuil.tune(rows, "y", score=name) for name in ("weak", "strong")}
    >>> later = {"y": [0, 1] * 60, "weak": [0.45, 0.45, 0.3, 0.7] * 30, "strong": [0.2, 0.8] * 60}
    >>> seuil.compare_models(later, models)["roc_auc"].verdict
    'better'
    """
    named = _named(models)
    *_, last = named.values()
    if beta is None:
        beta = last._fitted.objective.beta
    figures = EvaluationOptions.of(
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
    logs = {name: log for name, model in named.items() if (log := model._log()) is not None}
    if ocr is None:
        ocr = any(model._fitted.reading.ocr for model in named.values())
    options = ComparisonOptions(figures, read_options(compare_models, reading, last._fitted, by, ocr), by, logs)
    compared = compare_fitted({name: model._fitted for name, model in named.items()}, data, options)
    return Comparison(compared, last._subject(data) | {"model": None, "gains": False})  # the result has its own costs


def _named(models: Iterable[ModelLike] | Mapping[str, ModelLike]) -> dict[str, Classifier]:
    """Models by name. In a list, a file is called by its path, and a classifier by its number."""
    if not isinstance(models, Mapping):
        numbered = enumerate(listed(models), start=1)
        models = {f"model {k}" if isinstance(model, Classifier) else str(model): model for k, model in numbered}
    if len(models) < 2:
        raise SeuilError("compare_needs_two")
    return {str(name): as_classifier(model) for name, model in models.items()}
