"""What the command `predict` does: write each row with its answers, to a file, a stream or a folder of parts."""

import sys
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Unpack

from seuil.api.classifier import Classifier
from seuil.api.keywords import ReadingKeywords, read_options
from seuil.execution.tables import Cluster
from seuil.io import writer
from seuil.messages import Message, say
from seuil.persistence.overwrite_guard import guarding, note_input
from seuil.pipeline.fitted_model import FittedModel
from seuil.prediction.parts import predict_parts
from seuil.prediction.run import PredictionRun, PredictOptions


@dataclass(frozen=True)
class Written:
    """What to tell the user once predictions are written."""

    warnings: list[Message]
    account: Message | None  # of the files, if any


def write_predictions(
    model: Classifier,
    data: str | Path,
    out: Path | None = None,
    *,
    top: int | str | None = None,
    explain: bool = False,
    reasons: int = 0,
    prefix: str | None = None,
    verbatim: bool = False,
    cluster: Cluster | None = None,
    lang: str = "en",
    ocr: bool | None = None,
    **reading: Unpack[ReadingKeywords],
) -> Written:
    """Write the input's columns and the answers a batch at a time. Without `out`, they go to standard output."""
    fitted = model._fitted
    reading_options = read_options(write_predictions, reading, fitted, ocr=ocr)
    options = PredictOptions(reading_options, top, explain, lang, with_input=True, prefix=prefix, reasons=reasons)
    with guarding([out]):
        if model.path is not None:
            note_input(model.path)
        if cluster is None:
            return _write_in_one(fitted, data, options, out, verbatim)
        account, warnings = predict_parts(fitted, data, options, out, verbatim, cluster)
        return Written(warnings, account)


def _write_in_one(
    fitted: FittedModel, data: str | Path, options: PredictOptions, out: Path | None, verbatim: bool
) -> Written:
    """Write all the rows to one file or stream."""
    if out is not None:
        writer.check_format(out)
    run = PredictionRun(fitted, options)
    batches = run.over(data)
    first_table, first_frame = next(batches)  # the output takes its separator and its decimal mark
    frames = chain([first_frame], (frame for _, frame in batches))
    if out is None:
        writer.write_stream(frames, sys.stdout, first_table, verbatim=verbatim)
        return Written(run.totals.warnings(fitted), None)
    writer.write_table(frames, out, first_table, verbatim=verbatim)
    saved = say("predictions_saved", rows=run.totals.rows, path=out, review=run.totals.review)
    return Written(run.totals.warnings(fitted), saved)
