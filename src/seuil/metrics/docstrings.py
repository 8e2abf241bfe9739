"""The text that `help()` shows for a metric's function."""

from seuil.metrics.catalog import Metric
from seuil.metrics.figures import averages_of

_TEMPLATE = """{summary}

Call it as `{name}(truth, {answers_keyword})`.

Parameters
----------
truth
    Each row's true class. In multilabel, each row's list of labels, or a yes/no matrix of rows by labels.
answers
    {answers}
    It may also be passed as `{answers_keyword}=`.
average
    {average}
positive
    The positive one of two classes, needed unless their names say it, as 0/1, false/true and no/yes do.{one_class}
classes
    The classes, in the order of the score columns. By default, the columns' names if those are the classes, or else
    the classes sorted.
weights
    How much each row matters. A weight of 0 removes the row.
scale
    {scale}
beta
    {beta}
k
    {k}
**aliases
    Other names for arguments: `{answers_keyword}` for `answers`, and scikit-learn's `sample_weight` for `weights` and
    `pos_label` for `positive`. Any other keyword raises a `TypeError`.

Returns
-------
float
    The metric's value{direction}. It is NaN, with a warning, where it is undefined.

Examples
--------
>>> from seuil.metrics import {name}
>>> truth = {example_truth}
>>> {answers_keyword} = {example_answers}
>>> round({name}(truth, {answers_keyword}), 3)
{example_value}
"""

_DECISIONS = "The model's decisions, in the same form as `truth`."
_SCORES = "The model's scores: a column for each class or, with two classes, the positive one's score alone."
_ONE_CLASS = "\n    With more classes and no `average`, the one class to measure against the rest."
_SCALES = {
    "decisions": "Not used: this metric reads no scores.",
    "scores": 'What the scores are: "probability", "logit", or "rank" if only their order has a meaning.',
    "probabilities": 'What the scores are: "probability" or "logit".',
}
_AVERAGES = {"macro": '"macro" (equally)', "weighted": '"weighted" (by support)', "micro": '"micro" (pooled)'}
_BETA = "How many times as much recall counts as precision."
_K = "How many of a row's best-scored classes count as right."


def metric_docstring(metric: Metric, answers_keyword: str, example_value: float) -> str:
    """A metric's numpydoc text, whose example ends in `example_value`."""
    example_truth, example_answers = _example_sample(metric)
    return _TEMPLATE.format(
        name=metric.name,
        summary=metric.formula.__doc__,
        answers_keyword=answers_keyword,
        answers=_DECISIONS if metric.needs == "decisions" else _SCORES,
        average=_describe_averages(metric),
        one_class=_ONE_CLASS if metric.reads == "counts" else "",
        scale=_SCALES[metric.needs],
        beta=_BETA if metric.parameter == "beta" else "Used by `fbeta` only.",
        k=_K if metric.parameter == "k" else "Used by `top_k_accuracy` only.",
        direction="" if metric.better == "neither" else f"; {metric.better} is better",
        example_truth=example_truth,
        example_answers=example_answers,
        example_value=example_value,
    )


def _describe_averages(metric: Metric) -> str:
    """The description of `average`, which names only the averages that the metric has."""
    if metric.reads in ("rows", "reliability"):
        return "Leave it as None: this metric has no average over classes."
    tasks = [task for task in metric.tasks if any(averages_of(metric, task))]
    subject = "labels, in multilabel only" if tasks == ["multilabel"] else "classes"
    offered = [text for name, text in _AVERAGES.items() if name in averages_of(metric, "multilabel")]
    lines = [f"How to combine the {subject}: {' or '.join(offered)}."]
    if metric.only_averages is not None:
        lines.append("A binary task has no average.")
    if metric.by_row:
        lines.append('In multilabel, "samples" is the mean of each row\'s own value.')
    if metric.name == "roc_auc":
        lines.append('In multiclass, "ovo" sets each class against each other one.')
    if metric.reads == "sweep":
        lines.append('With more than two classes, or in multilabel, the default is "macro".')
    return "\n    ".join(lines)


def _example_sample(metric: Metric) -> tuple[str, str]:
    """The truth and the answers of a metric's example, as source code."""
    if "binary" not in metric.tasks:
        return "[0, 1, 2, 2]", "[[0.6, 0.3, 0.1], [0.5, 0.4, 0.1], [0.1, 0.2, 0.7], [0.5, 0.3, 0.2]]"
    truth = "[1, 1, 1, 0, 0, 0, 0, 0]"
    if metric.needs == "decisions":
        return truth, "[1, 1, 0, 1, 1, 0, 0, 0]"
    return truth, "[0.92, 0.65, 0.45, 0.75, 0.55, 0.35, 0.25, 0.05]"
