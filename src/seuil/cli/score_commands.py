"""`evaluate` and `compare`: the commands that judge another model's columns."""

from typing import Annotated

import typer

from seuil.cli import options as o
from seuil.cli.session import present
from seuil.errors import SeuilError


def evaluate(
    data: o.Data,
    target: o.Target = None,
    score: o.Score = None,
    predicted: Annotated[str | None, typer.Option("--predicted", metavar="COL", help="The decisions.")] = None,
    positive: o.Positive = None,
    json: o.Json = False,
    score_prefix: o.ScorePrefix = None,
    scale: o.Scale = "probability",
    threshold: o.Threshold = None,
    costs: o.Costs = None,
    gains: o.Gains = None,
    multilabel: o.Multilabel = False,
    label_separator: o.LabelSeparator = None,
    weights: o.Weights = None,
    groups: o.Groups = None,
    by: o.By = None,
    metrics: o.Metrics = None,
    beta: o.Beta = 2.0,
    k: o.TopK = 2,
    confidence: o.Confidence = 0.95,
    intervals: o.Intervals = "auto",
    resamples: o.Resamples = None,
    seed: o.Seed = 0,
    no_header: o.NoHeader = None,
    separator: o.Separator = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    exact_labels: o.ExactLabels = None,
) -> None:
    """Judge any model's scores or decisions: every metric, with its interval."""
    arguments = dict(locals())
    from seuil.cli.judging import Answers, Sitting
    from seuil.report.terminal import show_evaluation

    if not (score or score_prefix or predicted):
        raise SeuilError("name_the_answers")
    present(Sitting.of(arguments).evaluate(Answers(score or [], score_prefix, predicted)), show_evaluation, json)


def compare(
    data: o.Data,
    target: o.Target = None,
    score: Annotated[
        list[str] | None,
        typer.Option("--score", metavar="COL", help="A model's scores. Repeats; the first is the baseline."),
    ] = None,
    predicted: Annotated[
        list[str] | None, typer.Option("--predicted", metavar="COL", help="A model's decisions. Repeats.")
    ] = None,
    positive: o.Positive = None,
    json: o.Json = False,
    score_prefix: Annotated[
        list[str] | None,
        typer.Option(
            "--score-prefix",
            metavar="TEXT",
            help="Starts a model's columns, one a class. Repeats.",
            rich_help_panel="Scores",
        ),
    ] = None,
    scale: o.Scale = "probability",
    threshold: o.Threshold = None,
    costs: o.Costs = None,
    gains: o.Gains = None,
    multilabel: o.Multilabel = False,
    label_separator: o.LabelSeparator = None,
    weights: o.Weights = None,
    groups: o.Groups = None,
    by: o.By = None,
    metrics: o.Metrics = None,
    beta: o.Beta = 2.0,
    k: o.TopK = 2,
    confidence: o.Confidence = 0.95,
    intervals: o.Intervals = "auto",
    resamples: o.Resamples = None,
    seed: o.Seed = 0,
    no_header: o.NoHeader = None,
    separator: o.Separator = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    exact_labels: o.ExactLabels = None,
) -> None:
    """Compare models on the same rows, and say whether the data can tell them apart."""
    arguments = dict(locals())
    from seuil.cli.judging import Answers, Sitting
    from seuil.report.terminal import show_comparison

    models = {name: Answers([name]) for name in score or []}
    models |= {prefix: Answers([], prefix) for prefix in score_prefix or []}
    models |= {name: Answers([], None, name) for name in predicted or []}
    present(Sitting.of(arguments).compare(models), show_comparison, json)
