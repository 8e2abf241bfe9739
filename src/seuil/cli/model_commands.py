"""`train`, `test` and `predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from seuil.cli import options as o
from seuil.cli.session import present, tell, tell_warnings
from seuil.messages import say


def train(
    data: o.Data,
    out: o.ModelOut,
    target: o.Target = None,
    positive: o.Positive = None,
    costs: o.Costs = None,
    json: o.Json = False,
    multilabel: o.Multilabel = False,
    label_separator: o.LabelSeparator = None,
    weights: o.Weights = None,
    groups: o.Groups = None,
    gains: o.Gains = None,
    maximize: o.Maximize = None,
    require: o.Require = None,
    rule: o.Rule = "sweep",
    prevalence: o.Prevalence = None,
    review_cost: o.ReviewCost = None,
    review_class: o.ReviewClass = None,
    calibration: o.Calibration = "auto",
    algorithm: o.Algorithm = "auto",
    hidden: o.Hidden = None,
    ignore: o.Ignore = None,
    use: o.Use = None,
    type: o.Type = None,
    test_size: o.TestSize = 0.2,
    validation: o.Validation = None,
    time: o.Time = None,
    ordered: o.Ordered = False,
    beta: o.Beta = 2.0,
    confidence: o.Confidence = 0.95,
    seed: o.Seed = 0,
    no_header: o.NoHeader = None,
    separator: o.Separator = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    exact_labels: o.ExactLabels = None,
) -> None:
    """Split, fit, calibrate and choose the rule; print the validation figures."""
    keywords = o.given(locals(), "out", "json")
    from seuil.files.atomic import check_destination
    from seuil.report.terminal import show_evaluation
    from seuil.training import workflow

    check_destination(out, [data, validation, costs, gains])
    model = workflow.train(**keywords)
    model.save(out)
    present(model.validation, show_evaluation, json)
    tell(say("model_saved" if len(model.memory.sealed) else "model_saved_unsealed", path=out, data=data))


def test(
    model: o.Model,
    data: o.Data,
    all_rows: Annotated[
        bool, typer.Option("--all-rows", help="Also score the rows that the model learnt from.")
    ] = False,
    json: o.Json = False,
    by: o.By = None,
    beta: o.ModelBeta = None,
    confidence: o.Confidence = 0.95,
    seed: o.Seed = 0,
    no_header: o.NoHeader = None,
    separator: o.Separator = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    exact_labels: o.ExactLabels = None,
) -> None:
    """The final evaluation, on rows that played no part in any choice."""
    keywords = o.given(locals(), "model", "json")
    from seuil.classifier.model import load
    from seuil.report.terminal import show_evaluation

    present(load(model).test(**keywords), show_evaluation, json)


def predict(
    model: o.Model,
    data: o.Data,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="A .csv, .tsv or .parquet file; else stdout.")
    ] = None,
    top: Annotated[str | None, typer.Option("--top", metavar="500|5%", help="Flag only the batch's best rows.")] = None,
    prefix: Annotated[
        str | None, typer.Option("--prefix", metavar="TEXT", help="Put before the new columns' names.")
    ] = None,
    verbatim: Annotated[
        bool, typer.Option("--verbatim", help="Do not escape CSV cells that look like formulas.")
    ] = False,
    no_header: o.NoHeader = None,
    separator: o.Separator = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
) -> None:
    """Write each row with its decision and its probabilities."""
    reading = o.given(locals(), "model", "data", "out", "top", "prefix", "verbatim")
    from seuil.classifier.answers import beside
    from seuil.classifier.model import load
    from seuil.files import writing
    from seuil.files.atomic import check_destination

    if out is not None:
        writing.check_format(out)
        check_destination(out, [data, model])
    classifier = load(model)
    table = classifier.read(data, reading)
    answers = classifier.answer(table, top)
    frame = beside(table, answers, prefix)
    if out is None:
        writing.write_stream(frame, sys.stdout, table, verbatim=verbatim)
    else:
        writing.write_table(frame, out, table, verbatim=verbatim)
    tell_warnings(table.warnings)
    if out is not None:
        tell(say("predictions_saved", rows=len(frame), path=out, review=int((answers["status"] == "review").sum())))
