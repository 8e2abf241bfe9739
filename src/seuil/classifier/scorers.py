"""Where a classifier's scores come from: its own network, or the columns of another model."""

from dataclasses import dataclass

import numpy as np

from seuil.arrays import Floats, Scale
from seuil.features.encoder import Encoder
from seuil.files.numbers import strict_numbers
from seuil.files.table import Table
from seuil.inputs.scores import check_sums, checked_scores, positive_score
from seuil.inputs.space import LabelSpace
from seuil.kernels.threads import blocks
from seuil.models.network import Network

_BLOCK_ROWS = 50_000


@dataclass(frozen=True)
class OwnScores:
    """An encoder and a network."""

    encoder: Encoder
    network: Network

    def __post_init__(self) -> None:
        if self.encoder.width != self.network.shape[0]:
            raise ValueError("the network does not fit the encoder")

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return [column.name for column in self.encoder.columns]

    def scores(self, table: Table, space: LabelSpace) -> Floats:
        """Each row's logits."""
        values, logits = self.encoder.read(table), np.empty((len(table), space.outputs))
        for span in blocks(len(table), _BLOCK_ROWS):
            logits[span] = self.network.logits(self.encoder.transform([cells[span] for cells in values]))
        return logits[:, 0] if space.task == "binary" else logits


@dataclass(frozen=True)
class ForeignScores:
    """Columns of scores, in the order of the classes."""

    columns: list[str]
    scale: Scale

    def scores(self, table: Table, space: LabelSpace) -> Floats:
        """Each row's scores, checked."""
        place = table.place(*self.columns)
        values = np.column_stack([strict_numbers(table, name) for name in self.columns])
        values = checked_scores(values, self.scale, place, table.warnings)
        if space.task == "multilabel":
            return values
        if len(self.columns) > 1 and self.scale == "probability":
            check_sums(values, place)
        if space.task == "binary":
            return positive_score(values, space.positive, self.scale) if len(self.columns) > 1 else values[:, 0]
        return values
