"""Where a model's scores come from: a predictor that seuil trained, or the columns of another model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seuil.arrays import Bools, Floats, Ints, Scale, Singles
from seuil.errors import Place, SeuilError, WarningLog, warn
from seuil.features import calendar  # noqa: F401  (enters its encoders in the schema, so that their files open)
from seuil.features.columns import Column, Values, read_number
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder, WordAmounts
from seuil.features.novelty import Novelty
from seuil.features.profiles import NEW_KIND, TYPICAL, ColumnProfile, outlier_codes
from seuil.inputs.scores import check_sums, checked_scores, positive_score
from seuil.inputs.space import LabelSpace
from seuil.io.numbers import strict_numbers
from seuil.io.table import ReadOptions, Table
from seuil.kernels.threads import blocks, serial_blas, spread
from seuil.messages import say
from seuil.models import predictors  # noqa: F401  (enters each kind in the schema, so that its files open)
from seuil.models.interface import Predictor
from seuil.persistence.schema import stored

Cells = Sequence[Values]  # what a scorer has read of some rows

_BLOCK_ROWS = 8_000
_TEXT_BLOCK_ROWS = 800
_EXPLAINED_AT_ONCE = 512
_SURVEYED_TEXTS = 1_000  # of each batch, for drift


class Scorer(ABC):
    """Reads the cells of rows, and gives their scores before calibration."""

    @property
    @abstractmethod
    def column_names(self) -> list[str]:
        """The columns that it cannot do without."""

    @abstractmethod
    def read(self, table: Table, space: LabelSpace, warnings: WarningLog) -> Cells:
        """Read and check a table's cells."""

    @abstractmethod
    def read_row(self, cell_of: Callable[[str], Any], space: LabelSpace, options: ReadOptions) -> Cells:
        """Read and check one row, without Polars. `cell_of` gives the row's cell in a column."""

    @abstractmethod
    def scores(self, cells: Cells, space: LabelSpace) -> Floats:
        """One score a row in a binary task, and else one for each class."""

    # A scorer that seuil did not train has no features, and so none of what follows.

    @property
    def features(self) -> tuple[Column, ...]:
        """The columns that it learnt from, in the order of its cells."""
        return ()

    @property
    def feature_profiles(self) -> tuple[ColumnProfile, ...]:
        """What each feature's cells were like in training."""
        return ()

    def suits(self, space: LabelSpace) -> bool:
        """Whether it gives the scores of these classes."""
        return True

    def outliers(self, cells: Cells) -> Ints | None:
        """Each row's outlier code."""
        return None

    def far_texts(self, cells: Cells) -> Bools:
        """The rows whose text is far in meaning from all those of training. Only a sentence encoder finds any."""
        return np.zeros(len(cells[0]), np.bool_)

    def unknown_cells(self, cells: Cells) -> list[Bools]:
        """For each feature, the cells from which it takes no value."""
        return []

    def profile_counts(self, cells: Cells) -> list[Ints]:
        """For each feature, how a batch's cells fall against the edges of its profile."""
        return []


@stored("model_scorer")
@dataclass(frozen=True)
class ModelScorer(Scorer):
    """An encoder and a predictor of any kind. Its scores are logits."""

    encoder: Encoder
    predictor: Predictor
    profiles: tuple[ColumnProfile, ...]
    novelty: Novelty | None = None  # it needs a sentence encoder, and enough texts

    def __post_init__(self) -> None:
        if not self.predictor.accepts(self.encoder) or len(self.profiles) != len(self.encoder.parts):
            raise ValueError("the predictor does not fit the encoder")
        if self.novelty is not None:
            sentences = self.encoder.sentences(self.novelty.position)
            if sentences is None or sentences.width != self.novelty.centres.shape[1]:
                raise ValueError("the centres do not fit the encoder")

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.encoder.columns if column.required]

    @property
    def features(self) -> tuple[Column, ...]:
        return self.encoder.columns

    @property
    def feature_profiles(self) -> tuple[ColumnProfile, ...]:
        return self.profiles

    def suits(self, space: LabelSpace) -> bool:
        return self.predictor.outputs == space.outputs

    def read(self, table: Table, space: LabelSpace, warnings: WarningLog) -> Cells:
        return self.encoder.read(table, warnings)

    def read_row(self, cell_of: Callable[[str], Any], space: LabelSpace, options: ReadOptions) -> Cells:
        cells = (_cell(column, cell_of, options) for column in self.encoder.columns)
        return [[cell] if isinstance(cell, str) else np.array([cell]) for cell in cells]

    def scores(self, cells: Cells, space: LabelSpace) -> Floats:
        rows = EncodedRows(self.encoder, cells)
        logits = np.empty((len(cells[0]), space.outputs))

        def score(span: slice) -> None:
            logits[span] = self.predictor.logits(rows.take(span))

        spans = blocks(len(logits), _TEXT_BLOCK_ROWS if self.encoder.sparse else _BLOCK_ROWS)
        if len(spans) == 1:
            logits[:] = self.predictor.logits(rows)
        else:
            with serial_blas():
                spread(score, spans)
        return logits[:, 0] if space.task == "binary" else logits

    def outliers(self, cells: Cells) -> Ints:
        return self._outliers(cells, self.far_texts(cells), leave_one_out=False)

    def held_out_outliers(self, cells: Cells, far: Bools) -> Ints:
        """The outlier codes of rows that it learnt from, as if it had not. Their folds tell which texts are `far`."""
        return self._outliers(cells, far, leave_one_out=True)

    def _outliers(self, cells: Cells, far: Bools, leave_one_out: bool) -> Ints:
        required = slice(len(self.column_names))  # the time column comes last, and makes no row unusual
        codes = outlier_codes(self.encoder.parts[required], self.profiles[required], cells[required], leave_one_out)
        return np.where(far & (codes == TYPICAL), NEW_KIND, codes)

    def far_texts(self, cells: Cells) -> Bools:
        return super().far_texts(cells) if self.novelty is None else self.novelty.far(self.sentence_vectors(cells))

    def sentence_vectors(self, cells: Cells) -> Singles:
        """The centred vectors of the texts that `novelty` goes by."""
        assert self.novelty is not None
        sentences = self.encoder.sentences(self.novelty.position)
        assert sentences is not None
        return sentences.transform(list(cells[self.novelty.position]))

    def unknown_cells(self, cells: Cells) -> list[Bools]:
        return [part.unknown(own) for part, own in zip(self.encoder.parts, cells, strict=True)]

    def profile_counts(self, cells: Cells) -> list[Ints]:
        counts = []
        for part, profile, own in zip(self.encoder.parts, self.profiles, cells, strict=True):
            if part.role == "text" and len(own) > _SURVEYED_TEXTS:
                own = own[np.random.default_rng(0).choice(len(own), _SURVEYED_TEXTS, replace=False)]
            counts.append(profile.count(part.measure(own)))
        return counts

    def contributions(self, cells: Cells, toward: Floats) -> Floats:
        """Rows × features: the part that each plays in `toward[row] · scores[row]`, as the predictor counts it."""
        rows = EncodedRows(self.encoder, cells)
        if len(toward) <= _EXPLAINED_AT_ONCE:
            return self.predictor.contributions(rows, toward)
        spans = blocks(len(toward), int(np.clip(len(toward) // 8, _EXPLAINED_AT_ONCE, _BLOCK_ROWS // 2)))
        with serial_blas():
            return np.vstack(spread(lambda span: self.predictor.contributions(rows.take(span), toward[span]), spans))

    def word_contributions(self, cells: Cells, toward: Floats) -> WordAmounts:
        """What each word of a row's texts adds to `toward[row] · scores[row]`."""
        rows = EncodedRows(self.encoder, cells)

        def explain(span: slice) -> WordAmounts:
            found = self.predictor.word_contributions(rows.take(span), toward[span])
            return found._replace(rows=found.rows + span.start)

        return WordAmounts.joined(spread(explain, blocks(len(toward), _EXPLAINED_AT_ONCE)))


def _cell(column: Column, cell_of: Callable[[str], Any], options: ReadOptions) -> float | str:
    """One row's cell. That of a column which is not required counts as missing if it is absent or cannot be read."""
    try:
        return column.read_cell(cell_of(column.name), options)
    except SeuilError:
        if column.required:
            raise
        warn([say("time_column_missing", name=column.name)])
        return np.nan


@stored("column_scorer")
@dataclass(frozen=True)
class ColumnScorer(Scorer):
    """Another model's scores, in columns that follow the order of the classes. Its cells are those scores."""

    columns: list[str]
    scale: Scale

    @property
    def column_names(self) -> list[str]:
        return self.columns

    def read(self, table: Table, space: LabelSpace, warnings: WarningLog) -> Cells:
        values = np.column_stack([strict_numbers(table, name) for name in self.columns])
        return [self.checked(values, space, table.place(*self.columns), warnings)]

    def read_row(self, cell_of: Callable[[str], Any], space: LabelSpace, options: ReadOptions) -> Cells:
        values = np.column_stack([read_number(name, cell_of(name), options) for name in self.columns])
        return [self.checked(values, space, Place("row", tuple(self.columns)), WarningLog())]

    def scores(self, cells: Cells, space: LabelSpace) -> Floats:
        return np.asarray(cells[0])

    def checked(self, values: Floats, space: LabelSpace, place: Place, warnings: WarningLog) -> Floats:
        """Its cells, from the values of its columns. Those that are no scores of its kind are refused."""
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
