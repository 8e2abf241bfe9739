"""The commands that make a model or use one."""

import sys
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seuil.cli import options as o
from seuil.cli.options import Repeated, option, panel, takes
from seuil.cli.session import Output
from seuil.errors import SeuilError, needing
from seuil.messages import say

if TYPE_CHECKING:
    from seuil.classifier.model import Classifier


@takes(
    *(o.DATA, o.TARGET, o.MODEL_OUT, o.POSITIVE, o.COSTS),
    *panel("Retraining", option("like", "MODEL", "Reuse a model's options and keep its split.", Path), o.WITHOUT),
    *o.LABELS,
    *o.AIM,
    *panel(
        "Columns and model",
        option("algorithm", "auto|linear|mlp", "auto, the default, picks on validation loss."),
        option("hidden", "256,128", "The network's hidden layers."),
        option("embeddings", "NAME", "Add a sentence encoder's vectors: a folder, or a model on the Hugging Face hub."),
        option("documents", "COL", "A column of paths to documents, whose text is learnt from."),
        option("ignore", "COL", "Leave a column out. Repeats.", Repeated),
        option("use", "COL", "Learn from these columns only. Repeats.", Repeated),
        option("type", "COL=ROLE", "text, category, number or date. Repeats.", Repeated),
    ),
    *panel(
        "Split",
        option("test_size", "SHARE", "The rows to seal, 0.2 by default; 0 if the test has its own file.", float),
        option("validation", "FILE", "Validate on the rows of this file."),
        option("time", "COL", "Validate and test on the latest rows."),
        option("ordered", None, "The same, for rows that run from oldest to newest."),
    ),
    *panel("Figures", *o.OUTPUT, *o.EXAMPLES, *o.FIGURES),
    *o.READING,
)
def train(output: Output, out: Path, **keywords: Any) -> None:
    """Split, fit, calibrate and choose the rule; print the validation figures."""
    from seuil.training.workflow import train

    output.reserve(out)
    model = train(**keywords)
    _deliver(model, out, output, "like" in keywords)
    output.tell(
        say("model_saved" if len(model.memory.sealed) else "model_saved_unsealed", path=out, data=keywords["data"])
    )


@takes(
    *(o.DATA, o.TARGET, o.SCORE, o.MODEL_OUT, o.POSITIVE, o.COSTS),
    *panel("Scores", o.SCORE_PREFIX, o.SCALE),
    *panel("A model's own scores", option("from_", "MODEL", "Keep its network and its options.", Path), o.WITHOUT),
    *o.LABELS,
    *o.AIM,
    *panel("Figures", *o.OUTPUT, *o.FIGURES, o.CLUSTER),
    *o.READING,
)
def tune(output: Output, out: Path, **keywords: Any) -> None:
    """Fit a calibrator and a rule alone, for score columns or a saved model; print cross-validated figures."""
    from seuil.training.tuning import tune

    output.reserve(out)
    _deliver(tune(**keywords), out, output, "from_" in keywords)
    output.tell(say("model_tuned", path=out))


@takes(
    *(o.MODEL, o.DATA, o.BY),
    option("all_rows", None, "Also score the rows that the model learnt from."),
    *o.OUTPUT,
    *panel("Figures", *o.EXAMPLES, *o.FIGURES, o.CLUSTER),
    *o.READING,
)
def test(output: Output, model: Path, **keywords: Any) -> None:
    """The final evaluation, on rows that played no part in any choice."""
    from seuil.classifier.model import load

    output.present(load(model).test(**keywords))


@takes(
    *(o.MODEL, o.DATA),
    option(
        "out",
        "FILE",
        "A .csv, .tsv, .xlsx, .parquet or .jsonl file; else standard output. With --cluster, a folder.",
        Path,
    ),
    option("top", "500|5%", "Flag only the batch's best rows."),
    option("explain", None, "Add the words or columns that weighed most for each row."),
    option("prefix", "TEXT", "Put before the new columns' names."),
    option("verbatim", None, "Do not escape CSV cells that look like formulas."),
    o.CLUSTER,
    o.LANG,
    *o.READING[:-1],
)
def predict(
    output: Output,
    model: Path,
    data: str,
    out: Path | None = None,
    top: str | None = None,
    explain: bool = False,
    prefix: str | None = None,
    verbatim: bool = False,
    cluster: str | None = None,
    **reading: Any,
) -> None:
    """Write each row with its decision and its probabilities."""
    from seuil.classifier.answers import beside
    from seuil.classifier.intake import reading_options
    from seuil.classifier.model import load
    from seuil.classifier.predicting import Prediction
    from seuil.io import writer

    classifier = load(model)
    run = Prediction(classifier, top, explain, output.lang)
    if cluster is not None:
        with needing("cluster"):
            from seuil.cluster.predicting import predict_parts
        if out is None or (out.suffix.lower() in (".csv", ".tsv", ".xlsx", ".jsonl") and not out.is_dir()):
            raise SeuilError("cluster_needs_folder")
        if top is not None:
            raise SeuilError("options_clash", one="top", other="cluster")
        account, warnings = predict_parts(
            run, data, reading_options(classifier, reading), out, prefix, verbatim, cluster
        )
        output.warn(warnings)
        output.tell(account)
        return
    if out is not None:
        writer.check_format(out)
        output.reserve(out)
    batches = run.run(data, reading_options(classifier, reading))
    first = next(batches)
    frames = (beside(table, answers, prefix) for table, answers in chain([first], batches))
    if out is None:
        writer.write_stream(frames, sys.stdout, first[0], verbatim=verbatim)
    else:
        writer.write_table(frames, out, first[0], verbatim=verbatim)
    output.warn(run.warnings)
    if out is not None:
        output.tell(say("predictions_saved", rows=run.rows, path=out, review=run.review))


@takes(o.MODEL, *o.OUTPUT)
def info(output: Output, model: Path) -> None:
    """What a model needs, how it was made, and its validation figures."""
    from seuil.classifier.model import load

    output.present(load(model).info())


def _deliver(model: "Classifier", out: Path, output: Output, inherited: bool) -> None:
    """Options that came from another model are shown."""
    model.save(out)
    output.present(model.info() if inherited or output.json else model.validation)
