"""Each metric of the catalog as a function of users' arrays that returns a float."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Protocol, TypedDict, Unpack

from seuil.arrays import Average, ColumnLike, Label, Scale
from seuil.errors import SeuilError, check_choice, suggest, warn
from seuil.inputs.gather import gather
from seuil.inputs.predictions import Predictions
from seuil.messages import AVERAGES, Message, say
from seuil.metrics.catalog import CATALOG, Metric
from seuil.metrics.caveats import average_caveats, reason
from seuil.metrics.docstrings import metric_docstring
from seuil.metrics.figures import Figure, Settings, averages_of, figures_of, supplies
from seuil.metrics.tally import small_sample_value, tally

# Built once, since checking the settings is a noticeable part of a call on a small sample.
_DEFAULT_SETTINGS = Settings()
_KEYWORDS = ("answers", "average", "positive", "classes", "weights", "scale", "beta", "k", "sample_weight", "pos_label")


class MetricAliases(TypedDict, total=False):
    """Other names for a metric's arguments: two for `answers`, and scikit-learn's for `weights` and `positive`."""

    scores: ColumnLike | None
    predicted: ColumnLike | None
    sample_weight: ColumnLike | None
    pos_label: Label | None


class MetricFunction(Protocol):
    """The signature that every metric shares; `answers` is scores or decisions, as the metric needs."""

    __name__: str

    def __call__(
        self,
        truth: ColumnLike,
        answers: ColumnLike | None = None,
        *,
        average: Average | None = None,
        positive: Label | None = None,
        classes: ColumnLike | None = None,
        weights: ColumnLike | None = None,
        scale: Scale = "probability",
        beta: float = 2.0,
        k: int = 2,
        **aliases: Unpack[MetricAliases],
    ) -> float:
        """The metric's value; NaN, with a warning, where it is undefined."""


def metric_function(name: str, *, example_value: float) -> MetricFunction:
    """The public function of a metric in the catalog.

    `example_value` is the result of its docstring's example, written down so that importing computes nothing.
    """
    metric = CATALOG[name]
    answers_keyword = "predicted" if metric.needs == "decisions" else "scores"

    def measure(
        truth: ColumnLike,
        answers: ColumnLike | None = None,
        *,
        average: Average | None = None,
        positive: Label | None = None,
        classes: ColumnLike | None = None,
        weights: ColumnLike | None = None,
        scale: Scale = "probability",
        beta: float = 2.0,
        k: int = 2,
        **aliases: Unpack[MetricAliases],
    ) -> float:
        answers = aliases.pop("scores", answers) if answers_keyword == "scores" else aliases.pop("predicted", answers)
        weights = aliases.pop("sample_weight", weights)
        positive = aliases.pop("pos_label", positive)
        if aliases:
            raise _unknown_keyword(name, answers_keyword, next(iter(aliases)))
        if answers is None:
            raise TypeError(f"{name}() takes truth and {answers_keyword}, and was given no {answers_keyword}")

        predictions = gather(
            truth,
            scores=answers if answers_keyword == "scores" else None,
            predicted=answers if answers_keyword == "predicted" else None,
            positive=positive,
            classes=classes,
            weights=weights,
            scale=scale,
            symmetric=metric.reads != "sweep" or average is not None,
        )
        figure, class_index = _requested_figure(predictions, metric, average, positive)
        if class_index is not None:
            predictions = replace(predictions, warnings=[])
        is_default = beta == _DEFAULT_SETTINGS.beta and k == _DEFAULT_SETTINGS.k
        settings = _DEFAULT_SETTINGS if is_default else Settings(beta, k)
        if not supplies(predictions, metric.needs):
            raise SeuilError(f"needs_{metric.needs}", name=figure.name)

        value, caveats = _compute(predictions, figure, class_index, settings)
        if math.isnan(value):
            why = reason(figure if class_index is None else Figure(metric), value)
            caveats = [say("figure_undefined", name=name, why=why)]
        # Issued from here and no deeper, so that the warnings point at the user's own line.
        warn([*predictions.warnings, *caveats])
        return value

    # Pickle finds a function by these, and scikit-learn pickles its scorers.
    measure.__name__ = measure.__qualname__ = name
    measure.__module__ = "seuil.metrics"
    measure.__doc__ = metric_docstring(metric, answers_keyword, example_value)
    return measure


def _unknown_keyword(name: str, answers_keyword: str, keyword: str) -> TypeError:
    """The error for a keyword that a metric's function does not take. It is in English, as Python's own are."""
    hint = suggest(keyword, (answers_keyword, *_KEYWORDS)).text("en")
    return TypeError(f"{name}() takes truth and {answers_keyword}, and has no argument {keyword!r}. {hint}")


def _requested_figure(
    predictions: Predictions, metric: Metric, average: Average | None, positive: Label | None
) -> tuple[Figure, int | None]:
    """The figure that a call means, and the index of the one class that it is about, if any."""
    space = predictions.space
    figures = figures_of(space.task)
    if average is not None:
        check_choice("average", average, AVERAGES)
        if f"{metric.name}_{average}" not in figures:
            raise SeuilError("no_such_average", name=metric.name, average=average, task=space.task)
        return Figure(metric, average), None
    if metric.name in figures:
        return Figure(metric), None
    if space.task not in metric.tasks:
        raise SeuilError("not_for_task", name=metric.name, task=space.task)
    if positive is not None:
        # The macro average's tally holds each class's own value.
        return Figure(metric, "macro"), space.find(positive, "positive")
    if metric.reads != "sweep":
        averages = [own for own in averages_of(metric, space.task) if own]
        if not averages:
            raise SeuilError("only_by_class", name=metric.name)
        raise SeuilError("average_or_positive", name=metric.name, classes=space.classes, averages=averages)
    return Figure(metric, "macro"), None


def _compute(
    predictions: Predictions, figure: Figure, class_index: int | None, settings: Settings
) -> tuple[float, list[Message]]:
    """The value of a figure, or of its metric for one class, and the caveats of an average."""
    if figure.average is None:
        value = small_sample_value(predictions, figure.metric, settings)
        if value is not None:
            return value, []
    result = tally(predictions, [figure], settings)
    if class_index is not None:
        return float(result.sums.by_class(figure.metric)[class_index]), []
    return result.value(figure), average_caveats([figure], result.sums)
