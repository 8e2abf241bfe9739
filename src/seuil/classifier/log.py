"""The log of tests. Trying many models on the same rows and keeping the best turns those rows into validation rows."""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.arrays import Hashes
from seuil.evaluation.evaluation_result import Evaluation, as_json
from seuil.io.table import Table

if TYPE_CHECKING:
    from seuil.classifier.model import Classifier

LOG_NAME = "seuil-tests.log"
_SKETCH = 64
_LOGGED = ("cost", "accuracy", "f1", "f1_macro", "roc_auc", "roc_auc_macro", "log_loss")


def record_test(
    tested: "Classifier", prints: Hashes, table: Table, result: Evaluation, beside: Collection[str] = ()
) -> int:
    """Add a line to the log in the model's folder, and count the other models that it shows on the same rows.

    Models that read other columns fingerprint rows differently, so the rows are also matched by all their cells.
    `beside` holds the digests of the models that it is openly compared with.
    """
    model_path, model = tested.paths[0], tested.digest()
    path = model_path.with_name(LOG_NAME)
    sketch = [f"{value:016x}" for value in sketch_of(prints).tolist()]
    cells = hashlib.sha256(table.frame.hash_rows(0).sort().to_numpy().tobytes()).hexdigest()[:16]
    others = {
        entry["model"]
        for entry in _entries(path)
        if entry["model"] not in (model, *beside)
        and (entry["cells"] == cells or 2 * len(set(entry["sketch"]) & set(sketch)) > len(sketch))
    }
    entry = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "file": model_path.name,
        "data": table.source,
        "rows": result.rows,
        "figures": {name: result[name].value for name in _LOGGED if name in result},
        "model": model,
        "cells": cells,
        "sketch": sketch,
    }
    try:
        with path.open("a", encoding="utf-8") as log:
            log.write(json.dumps(as_json(entry, "en", True)) + "\n")
    except OSError as error:
        table.warn("log_not_written", path=str(path), why=error.strerror)
    if others:
        table.warn("rows_already_tested", count=len(others))
    return len(others)


def sketch_of(prints: Hashes) -> Hashes:
    """The smallest fingerprints: a sample of the rows that two sets can be compared by."""
    return np.unique(prints[prints > 0])[:_SKETCH]


def _entries(path: Path) -> list[dict[str, Any]]:
    entries = []
    with suppress(OSError):
        for line in path.read_text(encoding="utf-8", errors="replace").splitlines():
            with suppress(ValueError, TypeError, KeyError):  # a line cut short, or edited by hand
                entry = json.loads(line)
                entries.append({"model": str(entry["model"]), "cells": entry["cells"], "sketch": list(entry["sketch"])})
    return entries
