"""Each metric of the catalog as a function of users' arrays that returns a float."""

from dataclasses import replace
from typing import Any, Protocol

from seuil.arrays import Scale
from seuil.errors import SeuilError, check_choice, warn
from seuil.inputs.gather import gather
from seuil.inputs.predictions import Predictions
from seuil.messages import AVERAGES, say
from seuil.metrics.catalog import CATALOG, Metric
from seuil.metrics.caveats import average_caveats, reason
from seuil.metrics.figures import Figure, Settings, figures_of, supplies
from seuil.metrics.tally import plain_value, tally

_PLAIN = Settings()


class MetricFunction(Protocol):
    """The signature that every metric shares; the second argument is scores or decisions, as the metric needs."""

    def __call__(
        self,
        truth: Any,
        answers: Any = None,
        /,
        *,
        average: str | None = None,
        positive: Any = None,
        classes: Any = None,
        weights: Any = None,
        scale: Scale = "probability",
        beta: float = 2.0,
        k: int = 2,
    ) -> float:
        """The metric's value; NaN, with a warning, where it is undefined."""


def function(name: str) -> MetricFunction:
    """The function of a metric in the catalog."""
    metric = CATALOG[name]
    answer = "predicted" if metric.needs == "decisions" else "scores"

    def measure(
        truth: Any,
        answers: Any = None,
        *,
        average: str | None = None,
        positive: Any = None,
        classes: Any = None,
        weights: Any = None,
        scale: Scale = "probability",
        beta: float = 2.0,
        k: int = 2,
        **aliases: Any,
    ) -> float:
        # The second argument may be named; the other two are how scikit-learn's scorers pass their options.
        answers = aliases.pop(answer, answers)
        weights, positive = aliases.pop("sample_weight", weights), aliases.pop("pos_label", positive)
        if aliases or answers is None:
            raise TypeError(f"{name}() takes truth and {answer}, and has no argument {list(aliases)}")
        given = {"positive": positive, "classes": classes, "weights": weights, "scale": scale, answer: answers}
        p = gather(truth, **given, symmetric=answer == "predicted" or metric.reads != "sweep" or average is not None)
        p, figure, only = _figure(p, metric, average, positive)
        settings, caveats = _PLAIN if (beta, k) == (2.0, 2) else Settings(beta, k), []
        if not supplies(p, metric.needs):
            raise SeuilError(f"needs_{metric.needs}", name=figure.name)
        if figure.average is None and (alone := plain_value(p, metric, settings)) is not None:
            value = alone
        else:
            sums = (result := tally(p, [figure], settings)).sums
            value = result.value(figure) if only is None else float(sums.by_class(metric)[only])
            caveats = average_caveats([figure], sums) if only is None else []
        if value != value and (why := reason(figure if only is None else Figure(metric), value)):
            warn([*p.warnings, say("figure_undefined", name=name, why=why)])
        elif p.warnings or caveats:
            warn([*p.warnings, *caveats])
        return value

    measure.__name__ = measure.__qualname__ = name
    measure.__module__ = "seuil.metrics"
    measure.__doc__ = f"{metric.formula.__doc__}\n\nCall it as `{name}(truth, {answer})`."
    return measure


def _figure(
    p: Predictions, metric: Metric, average: str | None, positive: Any
) -> tuple[Predictions, Figure, int | None]:
    """The figure that a call means, and the one class that it is about, if any."""
    figures = figures_of(p.space.task)
    if average is not None:
        check_choice("average", average, AVERAGES)
        if f"{metric.name}_{average}" not in figures:
            raise SeuilError("no_such_average", name=metric.name, average=average, task=p.space.task)
        return p, Figure(metric, average), None
    if metric.name in figures:
        return p, Figure(metric), None
    if p.space.task not in metric.tasks:
        raise SeuilError("not_for_task", name=metric.name, task=p.space.task)
    if positive is not None:
        return replace(p, warnings=[]), Figure(metric, "macro"), p.space.find(positive, "positive")
    if metric.reads != "sweep":
        raise SeuilError("average_or_positive", name=metric.name, classes=p.space.classes)
    return p, Figure(metric, "macro"), None
