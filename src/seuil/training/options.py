"""The options of `train` and `tune`, in groups. Each field has its keyword's name, and the value given."""

import os
from dataclasses import dataclass

from seuil.arrays import ColumnNames, Scale
from seuil.errors import SeuilError, check_choice
from seuil.features.pretrained.files import MOVED
from seuil.inputs.options import number_in
from seuil.io.class_lists import ClassesLike
from seuil.io.frames import Data
from seuil.io.table import ReadOptions
from seuil.models.algorithms import ALGORITHMS, AUTO
from seuil.models.interface import EFFORTS, Effort
from seuil.models.mlp import LayerSizes, layer_sizes
from seuil.pipeline.target import LabelOptions
from seuil.training.column_plan import ColumnRoles
from seuil.training.correction_files import CorrectionsLike
from seuil.training.decision_stage import DecisionOptions
from seuil.training.monotone import Directions, named_directions


@dataclass(frozen=True)
class ModelOptions:
    """What kind of model to fit."""

    algorithm: str = AUTO
    hidden: LayerSizes | None = None
    embeddings: str | os.PathLike[str] | None = None
    effort: Effort = "normal"
    monotone: Directions | None = None

    @property
    def encoder_name(self) -> str | None:
        """The `embeddings` option, as text."""
        return os.fspath(self.embeddings) if self.embeddings else None


@dataclass(frozen=True)
class ExtraOptions:
    """What to learn from beside the labelled rows."""

    classes: ClassesLike | None = None
    unlabelled: Data | None = None
    corrections: CorrectionsLike | None = None


@dataclass(frozen=True)
class ColumnOptions:
    """Which columns to learn from and as what, and the two through which the report draws the boundary."""

    documents: str | None = None
    ignore: ColumnNames | None = None
    use: ColumnNames | None = None
    type: ColumnRoles | None = None
    boundary: ColumnNames | None = None


@dataclass(frozen=True)
class SplitOptions:
    """How the rows are set apart."""

    test_size: float = 0.2
    validation: Data | None = None
    time: str | None = None
    ordered: bool = False

    @property
    def sealed_share(self) -> float:
        """The `test_size` option, checked."""
        share = number_in(self.test_size, "test-size")
        if not 0 <= share < 1:
            raise SeuilError("bad_test_size", value=self.test_size)
        return share


@dataclass(frozen=True)
class ScoreOptions:
    """Where another model's scores are, and what they are."""

    score: ColumnNames | None = None
    score_prefix: str | None = None
    scale: Scale = "probability"


@dataclass(frozen=True)
class TrainOptions:
    """All the options of `train`."""

    labels: LabelOptions
    decisions: DecisionOptions
    model: ModelOptions
    columns: ColumnOptions
    split: SplitOptions
    reading: ReadOptions
    extras: ExtraOptions = ExtraOptions()

    def check(self) -> None:
        """Refuse, before any data is read, an option that is wrong by itself or beside another."""
        self.decisions.check()
        _ = self.split.sealed_share, layer_sizes(self.model.hidden)
        check_choice("algorithm", self.model.algorithm, (AUTO, *ALGORITHMS))
        if self.model.hidden is not None and self.model.algorithm not in (AUTO, "mlp"):
            raise SeuilError("options_clash", one="hidden", other="algorithm")
        if self.model.embeddings and not isinstance(self.model.embeddings, str | os.PathLike):
            raise SeuilError("no_encoder", name=str(self.model.embeddings), variable=MOVED)
        check_choice("effort", self.model.effort, EFFORTS)
        if named_directions(self.model.monotone) and (self.model.algorithm == "mlp" or self.model.hidden is not None):
            raise SeuilError("network_not_monotone")
        for name in ("classes", "unlabelled"):
            if getattr(self.extras, name) is not None and named_directions(self.model.monotone):
                raise SeuilError("options_clash", one=name, other="monotone")
        if self.split.time is not None and self.split.ordered:
            raise SeuilError("options_clash", one="time", other="ordered")


@dataclass(frozen=True)
class TuneOptions:
    """All the options of `tune` that a model keeps."""

    labels: LabelOptions
    decisions: DecisionOptions
    scores: ScoreOptions
    reading: ReadOptions
