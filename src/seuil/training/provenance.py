"""When a model was made, and from which data."""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np

from seuil.arrays import Hashes
from seuil.features.fingerprints import cell_hashes, row_hashes
from seuil.inputs.labels import Labels
from seuil.kernels.hashing import hash_texts, mix
from seuil.training.labelled_rows import LabelledRows


def now() -> str:
    """In UTC, to the second."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def data_digest(rows: LabelledRows, cells: Iterable[Hashes]) -> str:
    """A name for rows, from the hashes of their cells as they were read, their labels and their weights.

    Neither the order of the rows or of the columns changes it, nor the file's format.
    """
    names = mix(hash_texts([str(name) for name in rows.labels.names]))
    labels = names[rows.labels.codes] if isinstance(rows.labels, Labels) else rows.labels.flags @ names
    weights = [] if rows.weights is None else [cell_hashes("", rows.weights)]
    hashes = np.sort(row_hashes([*cells, labels, *weights]))
    return hashlib.sha256(hashes.astype("<u8").tobytes()).hexdigest()[:16]
