"""Examples to learn from, made from a frame."""

import numpy as np

from seuil.errors import WarningLog
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder
from seuil.features.roles import infer_column
from seuil.io.reader import read_table
from seuil.models.examples import Examples


def examples_from(frame, targets, **others):
    """Every column is a feature. `targets` is yes/no for each row, class codes, or a yes/no matrix."""
    table, targets = read_table(frame, WarningLog()), np.asarray(targets)
    if targets.dtype == bool and targets.ndim == 1:
        targets = targets[:, None]
    outputs = targets.shape[1] if targets.ndim == 2 else int(targets.max()) + 1
    columns = [infer_column(table, name)[0] for name in frame.columns]
    cells = [column.read(table) for column in columns]
    inputs = EncodedRows(Encoder.fit(columns, cells, outputs), cells)
    return Examples(inputs, targets, outputs, others.pop("weights", np.ones(len(frame))), **others)
