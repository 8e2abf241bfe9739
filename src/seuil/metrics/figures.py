"""A figure is a metric with its average, such as `f1_macro`: which ones exist, and how each follows from the sums."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, final

import numpy as np

from seuil.arrays import Average, Floats, Task
from seuil.errors import SeuilError, suggest
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.messages import split_figure
from seuil.metrics import formulas
from seuil.metrics.catalog import CATALOG, Metric, Needs
from seuil.metrics.tallies.confusion import Counts
from seuil.persistence.schema import stored

# Above this many scores, figures that sort them all once more are given only when asked for by name.
_COSTLY_FROM = 2_000_000


@stored("metric_settings")
@dataclass(frozen=True)
class Settings:
    """The parameters that some formulas take."""

    beta: float = 2.0
    k: int = 2

    def __post_init__(self) -> None:
        if not (isinstance(self.beta, int | float | np.number) and 0 < self.beta < 1e100):
            raise SeuilError("must_be_positive", option="beta", value=self.beta)
        if not (isinstance(self.k, int | np.integer) and self.k >= 1):
            raise SeuilError("must_be_whole", option="k", value=self.k, least=1)

    def apply(self, metric: Metric, data: Any) -> Floats:
        """A formula's value on its data."""
        parameters = [getattr(self, metric.parameter)] if metric.parameter else []
        with np.errstate(divide="ignore", invalid="ignore"):
            value: Floats = metric.formula(data, *parameters)
        return value


@final
@stored("figure")
@dataclass(frozen=True)
class Figure:
    """One number of a result: a metric, and how it is averaged over classes, if it is."""

    metric: Metric
    average: str | None = None

    @property
    def name(self) -> str:
        """The figure's key in results, such as `f1_macro`."""
        return f"{self.metric.name}_{self.average}" if self.average else self.metric.name

    @property
    def is_mean(self) -> bool:
        """Whether the figure is the mean of a value over rows."""
        return self.metric.reads == "rows" or self.average == "samples"

    @property
    def reads_counts(self) -> bool:
        """Whether the figure follows from each class's four counts."""
        return self.metric.reads in ("counts", "matrix") and not self.is_mean

    @property
    def reads_sweep(self) -> bool:
        """Whether the figure follows from ranking the rows by score."""
        return self.metric.reads == "sweep" and not self.is_mean


@stored("sums")
@dataclass
class Sums:
    """What figures are computed from. Classes run along the last axis; resamples, if any, along the first."""

    space: LabelSpace
    settings: Settings
    support: Floats
    counts: Counts | None = None
    means: dict[str, Floats] = field(default_factory=dict)
    # By metric, for each class against the rest; under a figure's own name, for `_micro` and `_ovo`.
    ranks: dict[str, Floats] = field(default_factory=dict)

    def value(self, figure: Figure) -> Floats:
        """A figure's value, or its value in each resample."""
        metric = figure.metric
        if figure.is_mean:
            return self.means[figure.name]
        if figure.average is None:
            if self.space.task == "binary":
                return self.by_class(metric)[..., self.space.positive]
            return self.settings.apply(metric, self.counts)
        if figure.average == "micro":
            if metric.reads == "sweep":
                return self.ranks[figure.name][..., 0]
            assert self.counts is not None
            return class_rate(metric, self.counts.pooled(), self.settings)
        values = self.ranks[figure.name] if figure.average == "ovo" else self.by_class(metric)
        return np.asarray((np.nan_to_num(values) * self.shares(figure, values)).sum(axis=-1))

    def has_by_class(self, metric: Metric) -> bool:
        """Whether these sums give a metric for each class against the rest."""
        return metric.name in self.ranks if metric.reads == "sweep" else self.counts is not None

    def by_class(self, metric: Metric) -> Floats:
        """A metric for each class against the rest."""
        if metric.reads == "sweep":
            return self.ranks[metric.name]
        assert self.counts is not None
        return class_rate(metric, self.counts, self.settings)

    def shares(self, figure: Figure, values: Floats) -> Floats:
        """What each class counts for in an average; NaN when none counts.

        An undefined rate stays in and counts 0, so that ignoring a class never pays. A class that cannot be ranked
        is left out.
        """
        if figure.metric.reads == "sweep":
            counted = ~np.isnan(values)
        else:
            assert self.counts is not None
            counted = self.counts.support + self.counts.fp > 0
        amounts = counted * (self.support if figure.average == "weighted" else 1.0)
        with np.errstate(invalid="ignore"):
            return np.asarray(amounts / amounts.sum(axis=-1, keepdims=True))


def class_rate(metric: Metric, counts: Counts, settings: Settings) -> Floats:
    """A count metric of one class against the rest, for counts of any shape."""
    return settings.apply(metric, counts.with_rest() if metric.reads == "matrix" else counts)


@cache
def figures_of(task: Task) -> Mapping[str, Figure]:
    """Every figure that a task has, by name."""
    figures = [
        Figure(metric, average)
        for metric in CATALOG.values()
        if task in metric.tasks
        for average in averages_of(metric, task)
    ]
    return {figure.name: figure for figure in figures}


def averages_of(metric: Metric, task: Task) -> list[Average | None]:
    """The averages that a metric has in a task; None stands for the metric without one."""
    if metric.reads in ("rows", "reliability"):
        return [None]
    if metric.reads == "matrix" and task != "multilabel":
        return [None]
    averages: list[Average | None] = [None] if task == "binary" else []
    if metric.only_averages is not None:
        return [*averages, *metric.only_averages.get(task, ())]
    averages += ["macro", "weighted"]
    if task != "binary" or metric.reads == "counts":
        averages.append("micro")
    if task == "multilabel" and metric.by_row:
        averages.append("samples")
    if task == "multiclass" and metric.formula is formulas.roc_auc:
        averages.append("ovo")
    return averages


def find_figure(name: str, task: Task) -> Figure:
    """The figure of that name, or an error that says which ones the task has."""
    figures = figures_of(task)
    if name in figures:
        return figures[name]
    averaged = [other for other, figure in figures.items() if figure.metric.name == name]
    if averaged:
        raise SeuilError("needs_average", name=name, names=averaged)
    if CATALOG.get(name) in metrics_of_classes_only(task):
        raise SeuilError("only_by_class", name=name)
    raise SeuilError("unknown_metric", name=name, task=task, hint=suggest(name, figures))


def metrics_of_classes_only(task: Task) -> list[Metric]:
    """The metrics that each class of a task has, and that make no figure of the whole."""
    return [metric for metric in CATALOG.values() if task in metric.tasks and not averages_of(metric, task)]


def find_aim(name: str, task: Task) -> Figure:
    """The figure of that name, if a rule can be chosen to make it best; else an error that says what to ask for."""
    metric = CATALOG.get(split_figure(name)[0])
    if metric is not None and metric.not_an_aim:
        raise SeuilError(metric.not_an_aim)
    figure = find_figure(name, task)
    if figure.metric.needs != "decisions":
        raise SeuilError("cannot_maximize", name=name)
    return figure


def supplies(predictions: Predictions, needs: Needs) -> bool:
    """Whether predictions hold what a metric needs."""
    if needs == "probabilities":
        return predictions.scores is not None and predictions.scale != "rank"
    attribute = "decided" if needs == "decisions" else needs
    return getattr(predictions, attribute) is not None


def choose_figures(
    predictions: Predictions, names: Iterable[str] | None = None, rows: int | None = None
) -> list[Figure]:
    """The figures named, or else all that the predictions allow but those too costly at their size.

    `rows` is the size of the whole, when the predictions are only a part of it.
    """
    space = predictions.space
    if names is not None:
        if isinstance(names, str):
            names = [names]
        figures = [find_figure(name, space.task) for name in names]
        for figure in figures:
            if not supplies(predictions, figure.metric.needs):
                raise SeuilError(f"needs_{figure.metric.needs}", name=figure.name)
        return figures
    figures = [figure for figure in figures_of(space.task).values() if supplies(predictions, figure.metric.needs)]
    score_count = (rows or len(predictions)) * space.outputs
    if score_count > _COSTLY_FROM:
        return [figure for figure in figures if not _sorts_again(figure)]
    return figures


def _sorts_again(figure: Figure) -> bool:
    """Whether a figure needs a sort of its own, beyond that of each score column."""
    return figure.metric.reads == "sweep" and figure.average in ("micro", "samples", "ovo")
