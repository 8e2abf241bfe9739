"""The commands that make a model or use one."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from seuil.cli import options as o
from seuil.cli.options import Repeated, argument, option, panel, takes
from seuil.cli.session import Output
from seuil.io.shell import shell_command
from seuil.messages import say

if TYPE_CHECKING:
    from seuil.api.classifier import Classifier


@takes(
    argument("data", "A table, a glob or a folder; - for standard input. --classes can do without.", required=False),
    *(o.TARGET, o.MODEL_OUT, o.POSITIVE, o.COSTS, o.REPORT),
    *o.OBJECTIVE,
    *panel(
        "Texts with few labels or none",
        o.EMBEDDINGS,
        o.CLASSES,
        option("unlabelled", "DATA", "More rows or documents, which need no label."),
    ),
    *panel(
        "Retraining",
        option("like", "MODEL", "Reuse a model's options and keep its split.", Path),
        o.CORRECTIONS,
        o.WITHOUT,
    ),
    *o.LABELS,
    *panel("Labels", o.ID),
    *panel(
        "Columns and model",
        o.ALGORITHM,
        o.EFFORT,
        option("monotone", "COL=up|down", "The probability only rises, or only falls, with it. Repeats.", Repeated),
        option("hidden", "256,128", "The network's hidden layers."),
        *o.COLUMNS,
    ),
    *panel(
        "Split",
        o.TEST_SIZE,
        option("validation", "FILE", "Validate on the rows of this file."),
        o.TIME,
        option("ordered", None, "The same, for rows that run from oldest to newest."),
    ),
    *panel("Figures", o.VERBOSE, o.JSON, o.LANG, *o.EXAMPLES, *o.FIGURES, o.CLUSTER),
    *o.READING,
    *o.OCR,
)
def train(output: Output, out: Path, **keywords: Any) -> None:
    """Split, fit, calibrate and choose the rule; print the validation figures."""
    from seuil.api.train import train

    output.reserve(out)
    model = train(**keywords)
    output = _speaking_of(model, output)
    _deliver(model, out, output, keywords.get("data"), "like" in keywords)
    if (split := model.validation.to_dict().get("split")) is None:
        output.tell(say("model_saved_unmeasured", path=out, target=model.options["target"], names=model.columns))
    else:
        data = keywords.get("data") or keywords["corrections"][0]
        command = shell_command(["seuil", "test", str(out), str(data)])
        output.tell(say("model_saved" if split["sealed"] else "model_saved_unsealed", path=out, command=command))


@takes(
    *(o.DATA, o.TARGET, o.SCORE, o.MODEL_OUT, o.POSITIVE, o.COSTS),
    *panel("Scores", o.SCORE_PREFIX, o.SCALE),
    *panel("A model's own scores", option("from_", "MODEL", "Keep what it learnt, and its options.", Path), o.WITHOUT),
    *o.LABELS,
    *panel("Labels", o.ID),
    *o.OBJECTIVE,
    *panel("Figures", *o.OUTPUT, *o.FIGURES, o.CLUSTER),
    *o.READING,
    *o.OCR,
)
def tune(output: Output, out: Path, **keywords: Any) -> None:
    """Fit a calibrator and a rule alone, for score columns or a saved model; print cross-validated figures."""
    from seuil.api.tune import tune

    output.reserve(out)
    _deliver(tune(**keywords), out, output, keywords["data"], "from_" in keywords)
    output.tell(say("model_tuned", path=out))


@takes(
    *(o.MODEL, o.DATA, o.BY),
    option("all_rows", None, "Also score the rows that the model learnt from."),
    *o.OUTPUT,
    *panel("Figures", *o.EXAMPLES, *o.FIGURES, o.CLUSTER),
    *o.READING,
    *o.OCR,
)
def test(output: Output, model: Path, **keywords: Any) -> None:
    """The final evaluation, on rows that played no part in any choice."""
    from seuil.api.classifier import load

    output.present(load(model).test(**keywords))


@takes(
    *(o.MODEL, o.DATA),
    option(
        "out",
        "FILE",
        "A .csv, .tsv, .xlsx, .parquet or .jsonl file; else standard output. With --cluster, a folder.",
        Path,
    ),
    option("explain", None, "Add the words or columns that weighed most for each row."),
    option("review_sheet", "FILE.xlsx", "The doubtful rows, for a person to answer. train takes it back.", Path),
    option("copy_to", "DIR", "Copy each document into its class's folder there, or into _review.", Path),
    *panel(
        "Output",
        option("top", "500|5%", "Flag only the batch's best rows."),
        option("reasons", "N", "Add so many reasons for each decision: a column, its value and its amount.", int),
        option("prefix", "TEXT", "Put before the new columns' names."),
        option("verbatim", None, "Do not escape CSV cells that look like formulas."),
        o.LANG,
        o.CLUSTER,
    ),
    *o.READING_CELLS,
    *o.OCR,
)
def predict(output: Output, model: Path, out: Path | None = None, **keywords: Any) -> None:
    """Write each row with its decision and its probabilities."""
    from seuil.api.classifier import load
    from seuil.api.predictions import write_predictions

    classifier = load(model)
    output = _speaking_of(classifier, output)
    if out is not None and "cluster" not in keywords:  # a cluster's output is a folder
        output.reserve(out)
    written = write_predictions(classifier, out=out, lang=output.lang, **keywords)
    output.warn(written.warnings)
    for account in written.accounts:
        output.tell(account)


@takes(o.MODEL, *o.OUTPUT)
def info(output: Output, model: Path) -> None:
    """What a model needs, how it was made, and its validation figures."""
    from seuil.api.classifier import load

    output.present(load(model).info())


@takes(
    o.MODEL,
    argument("data", "Rows to measure it on, with or without labels; by default, those of validation.", required=False),
    *o.OUTPUT,
    *panel("Figures", o.CONFIDENCE, o.SEED),
    *o.READING,
    *o.OCR,
)
def explain(output: Output, model: Path, **keywords: Any) -> None:
    """What a model goes by: each column's importance, effect and range."""
    from seuil.api.classifier import load

    output.present(load(model).describe(**keywords))


@takes(
    *(o.MODEL, o.DATA),
    option("time", "COL", "Also check each period of this column of dates or numbers."),
    option("period", "day|week|month|quarter|year", "By default it follows the dates and the number of rows."),
    o.BY,
    *o.OUTPUT,
    *panel("Figures", o.NO_EXAMPLES, o.CONFIDENCE, o.SEED, o.CLUSTER),
    *o.READING,
    *o.OCR,
)
def monitor(output: Output, model: Path, **keywords: Any) -> None:
    """Is a model still fit for these rows? They need no label. Exits with 1 if it finds something."""
    from seuil.api.classifier import load

    result = load(model).monitor(**keywords)
    output.present(result)
    if not result.ok:
        raise typer.Exit(1)


def _deliver(model: "Classifier", out: Path, output: Output, data: str | None, inherited: bool) -> None:
    """Save a model and print its figures, with its options if they came from another model."""
    from seuil.api.for_commands import validation_of

    model.save(out)
    output.present(validation_of(model, data, with_origin=inherited or output.json))


def _speaking_of(model: "Classifier", output: Output) -> Output:
    from seuil.api.for_commands import reads_documents

    return replace(output, documents=reads_documents(model))
