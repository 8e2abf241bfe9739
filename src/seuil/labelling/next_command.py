"""The `train` command that follows a sitting."""

import os
from pathlib import Path

from seuil.inputs.options import listed
from seuil.io.frames import Data
from seuil.io.shell import shell_command
from seuil.labelling.session import Session
from seuil.training.options import TrainOptions


def train_command(session: Session, data: Data, options: TrainOptions) -> str:
    """As the user's shell takes it. After a review, DATA stands for the rows that the model was trained on."""
    heap, out = session.heap, session.file.path
    model = str(out.with_suffix(".seuil"))
    if heap.queue is not None:
        like = heap.queue.header.model
        source = ["--like", like] if like else ["--target", heap.target]
        return shell_command(["seuil", "train", "DATA", *source, "--corrections", str(out), "--out", model])
    is_text = heap.has_text and len(session.answers.classes) > 1
    is_file = isinstance(data, str | os.PathLike) and Path(data) != Path("-")
    types = options.columns.type
    classes = session.answers.classes
    given = {
        "target": heap.target,
        "documents": heap.documents and heap.documents.paths,
        "positive": options.labels.positive if len(classes) == 2 else None,
        "ignore": options.columns.ignore,
        "use": options.columns.use,
        "type": [f"{name}={role}" for name, role in types.items()] if isinstance(types, dict) else types,
        "decimal": options.reading.decimal,
        "dates": options.reading.dates,
        "embeddings": options.model.encoder_name,
        "classes": str(session.file.classes_path) if is_text else None,
        "unlabelled": str(data) if is_text and is_file and _is_read_as_is(options) else None,
        "require": list(map(str, options.decisions.objective.promises)),
        "confidence": None if options.decisions.confidence == 0.95 else options.decisions.confidence,
    }
    words = [word for name, values in given.items() for value in listed(values) for word in (f"--{name}", str(value))]
    flags = {"multilabel": heap.multilabel, "ocr": options.reading.ocr, "exact-labels": options.reading.exact_labels}
    switches = [f"--{name}" for name, is_on in flags.items() if is_on]
    return shell_command(["seuil", "train", str(out), *words, *switches, "--out", model])


def _is_read_as_is(options: TrainOptions) -> bool:
    """Whether the heap needs no option to be read, since `train` would apply it to the labels' file too."""
    reading = options.reading
    return not (reading.no_header or reading.sheet or reading.separator or reading.encoding)
