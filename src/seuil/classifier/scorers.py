"""Where a classifier's scores come from: its own network, or the columns of another model."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from seuil.arrays import Floats, Scale
from seuil.errors import Place, SeuilError
from seuil.features.columns import Values
from seuil.features.encoder import Encoder
from seuil.features.profiles import ColumnProfile
from seuil.inputs.scores import check_sums, checked_scores, positive_score
from seuil.inputs.space import LabelSpace
from seuil.io.numbers import strict_numbers
from seuil.io.table import Table
from seuil.kernels.threads import blocks, serial_blas, spread
from seuil.messages import Message
from seuil.models.network import Network
from seuil.persistence.schema import stored

_BLOCK_ROWS = 8_000
_TEXT_BLOCK_ROWS = 800


@stored("model_scorer")
@dataclass(frozen=True)
class ModelScorer:
    """An encoder and a network."""

    encoder: Encoder
    network: Network
    profiles: tuple[ColumnProfile, ...]

    def __post_init__(self) -> None:
        if self.encoder.width != self.network.shape[0] or len(self.profiles) != len(self.encoder.parts):
            raise ValueError("the network does not fit the encoder")

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return [column.name for column in self.encoder.columns]

    @property
    def roles(self) -> list[str]:
        """What each of them is."""
        return [column.role for column in self.encoder.columns]

    def of_values(self, values: Sequence[Values], space: LabelSpace) -> Floats:
        """The logits of cells that have been read."""
        logits = np.empty((len(values[0]), space.outputs))

        def score(span: slice) -> None:
            logits[span] = self.network.logits(self.encoder.transform([cells[span] for cells in values]))

        spans = blocks(len(logits), _TEXT_BLOCK_ROWS if self.encoder.sparse else _BLOCK_ROWS)
        with serial_blas() if len(spans) > 1 else nullcontext():
            spread(score, spans)
        return logits[:, 0] if space.task == "binary" else logits


@stored("column_scorer")
@dataclass(frozen=True)
class ColumnScorer:
    """Columns of scores, in the order of the classes."""

    columns: list[str]
    scale: Scale

    @property
    def roles(self) -> list[str]:
        """What each of them is."""
        return ["score"] * len(self.columns)

    def scores(self, table: Table, space: LabelSpace) -> Floats:
        """Each row's scores, checked."""
        values = np.column_stack([strict_numbers(table, name) for name in self.columns])
        return self.checked(values, space, table.place(*self.columns), table.warnings)

    def checked(self, values: Floats, space: LabelSpace, place: Place, warnings: list[Message]) -> Floats:
        """Scores from a column for each of `columns`."""
        try:
            values = checked_scores(values, self.scale, place, warnings)
        except SeuilError as error:
            if error.message.code != "not_a_probability":
                raise
            raise SeuilError("not_the_models_scale", **error.message.values) from None
        if space.task == "multilabel":
            return values
        if len(self.columns) > 1 and self.scale == "probability":
            check_sums(values, place)
        if space.task == "binary":
            return positive_score(values, space.positive, self.scale) if len(self.columns) > 1 else values[:, 0]
        return values
