"""A model's answers and the truth, as the arrays that a user passes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from seuil.arrays import ColumnLike, Label, Scale
from seuil.errors import Place
from seuil.evaluation.decided_rows import GivenRows
from seuil.evaluation.slices import Slices
from seuil.inputs.columns import is_dask
from seuil.inputs.gather import gather
from seuil.inputs.labels import Labels, LabelSets


@dataclass(frozen=True, kw_only=True)
class ScoreArrays:
    """The arguments of `evaluate` that describe its rows, unchecked."""

    truth: ColumnLike | Labels | LabelSets
    scores: ColumnLike | None = None
    predicted: ColumnLike | Labels | LabelSets | None = None
    weights: ColumnLike | None = None
    groups: ColumnLike | None = None
    by: ColumnLike | None = None
    positive: Label | None = None
    classes: Iterable[Label] | None = None
    scale: Scale = "probability"

    @property
    def on_dask(self) -> bool:
        """Whether the truth or the answers are Dask's."""
        return any(map(is_dask, (self.truth, self.scores, self.predicted)))

    def columns(self) -> dict[str, Any]:
        """The arrays that were given, by name."""
        columns = {
            "truth": self.truth,
            "scores": self.scores,
            "predicted": self.predicted,
            "weights": self.weights,
            "by": self.by,
            "groups": self.groups,
        }
        return {name: values for name, values in columns.items() if values is not None}

    def gathered(self, model: str | None = None) -> GivenRows:
        """The rows, checked in memory. Messages call the answers by the name of their `model`, if it has one."""
        predictions = gather(
            self.truth,
            self.scores,
            self.predicted,
            positive=self.positive,
            classes=self.classes,
            scale=self.scale,
            weights=self.weights,
            groups=self.groups,
            places=None if model is None else dict.fromkeys(("scores", "predicted"), Place(model)),
        )
        count = len(predictions) if predictions.rows is None else len(self.weights)  # type: ignore[arg-type]
        return GivenRows(predictions, count, None if self.by is None else Slices.of_array(self.by, count, Place("by")))
