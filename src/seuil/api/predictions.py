"""What the command `predict` does: write each row with its answers, to a file, a stream or a folder of parts."""

import sys
from collections import deque
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Unpack

from seuil.api.classifier import Classifier
from seuil.api.keywords import ReadingKeywords, read_options
from seuil.errors import SeuilError, WarningLog
from seuil.execution.tables import Cluster
from seuil.io import writer
from seuil.messages import Message, say
from seuil.persistence.overwrite_guard import guarding, note_input
from seuil.prediction.follow_up import FollowUp
from seuil.prediction.run import PredictionRun, PredictOptions


@dataclass(frozen=True)
class Written:
    """What to tell the user once predictions are written."""

    warnings: list[Message]
    accounts: list[Message]  # of the files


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
    review_sheet: Path | None = None,
    copy_to: Path | None = None,
    cluster: Cluster | None = None,
    lang: str = "en",
    ocr: bool | None = None,
    **reading: Unpack[ReadingKeywords],
) -> Written:
    """Write the input's columns and the answers a batch at a time: to standard output, if there is no other."""
    fitted = model._fitted
    reading_options = read_options(write_predictions, reading, fitted, ocr=ocr)
    options = PredictOptions(reading_options, top, explain, lang, with_input=True, prefix=prefix, reasons=reasons)
    with guarding([out]):
        if model.path is not None:
            note_input(model.path)
        if cluster is not None:
            from seuil.prediction.parts import predict_parts

            for name, value in (("review-sheet", review_sheet), ("copy-to", copy_to)):
                if value is not None:
                    raise SeuilError("options_clash", one=name, other="cluster")
            account, notes = predict_parts(fitted, data, options, out, verbatim, cluster)
            return Written(notes, [account])
        if out is not None:
            writer.check_format(out)
            if review_sheet is not None and out.resolve() == review_sheet.resolve():
                raise SeuilError("options_clash", one="out", other="review-sheet")
        follow_up, warnings = FollowUp(fitted, model.path, data, review_sheet, copy_to), WarningLog()
        run = PredictionRun(fitted, options, follow_up)
        accounts = _write_in_one(run, data, out, verbatim, to_stream=review_sheet is None and copy_to is None)
        accounts += follow_up.finish(lang, warnings)
        return Written([*run.totals.warnings(fitted), *warnings], accounts)


def _write_in_one(
    run: PredictionRun, data: str | Path, out: Path | None, verbatim: bool, to_stream: bool
) -> list[Message]:
    """Write all the rows to one file; or, with none, to standard output if they are wanted there."""
    batches = run.over(data)
    first_table, first_frame = next(batches)  # the output takes its separator and its decimal mark
    frames = chain([first_frame], (frame for _, frame in batches))
    if out is not None:
        writer.write_table(frames, out, first_table, verbatim=verbatim)
        return [say("predictions_saved", rows=run.totals.rows, path=out, review=run.totals.review)]
    if to_stream:
        writer.write_stream(frames, sys.stdout, first_table, verbatim=verbatim)
    else:
        deque(frames, maxlen=0)
    return []
