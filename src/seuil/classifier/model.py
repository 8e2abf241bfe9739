"""The classifier that users train, save, test and predict with."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from seuil.arrays import Floats, Label, Task
from seuil.calibration.calibrator import Calibrator
from seuil.classifier.intake import labelled_table, reading_options
from seuil.classifier.memory import KnownRows
from seuil.classifier.predicting import Prediction
from seuil.classifier.scorers import ColumnScorer, ModelScorer
from seuil.classifier.single import answer_one
from seuil.classifier.target import Target
from seuil.decisions.objective import Objective
from seuil.decisions.rules import Rule
from seuil.errors import SeuilError, needing, warn
from seuil.evaluation.evaluation_result import Evaluation
from seuil.evaluation.judge import Judge
from seuil.inputs.space import LabelSpace
from seuil.io.atomic import replacing
from seuil.io.documents import Documents
from seuil.io.table import ReadOptions
from seuil.metrics.figures import Settings
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.persistence import model_file
from seuil.persistence.schema import stored
from seuil.version import __version__


@stored("model")
@dataclass(frozen=True, repr=False, eq=False)
class Classifier:
    """Scores, then a calibrator, then a rule. Make one with `seuil.train` or `seuil.load`."""

    scorer: ModelScorer | ColumnScorer
    calibrator: Calibrator
    rule: Rule
    objective: Objective
    target: Target
    reading: ReadOptions
    memory: KnownRows
    prevalence: Floats | None
    validation: Evaluation
    usual: Floats  # the counts of each decision in validation
    documents: Documents | None = None
    options: dict[str, Any] = field(default_factory=dict)  # those that made it
    version: str = __version__  # of the seuil that made it
    # Where it was last saved to or loaded from: its log of tests lies beside that file.
    paths: list[Path] = field(default_factory=list, metadata={"in_files": False})

    def __post_init__(self) -> None:
        fits = isinstance(self.scorer, ColumnScorer) or self.scorer.network.shape[-1] == self.space.outputs
        if not fits or self.rule.space != self.space:
            raise ValueError("the parts of the model do not fit each other")

    @property
    def space(self) -> LabelSpace:
        """The task and its classes."""
        return self.calibrator.space

    @property
    def task(self) -> Task:
        """`binary`, `multiclass` or `multilabel`."""
        return self.space.task

    @property
    def classes(self) -> list[Label]:
        """The classes, in the order of the probabilities."""
        return list(self.space.classes)

    @property
    def positive(self) -> Label | None:
        """The positive class of a binary task."""
        return self.space.positive_class

    @property
    def columns(self) -> list[str]:
        """The columns that a prediction needs."""
        return [
            self.documents.paths if self.documents and name == self.documents.text else name for name in self.inputs
        ]

    @property
    def inputs(self) -> list[str]:
        """The same, with the documents' text in place of their paths."""
        by_row = self.objective.costs.columns if self.objective.costs and self.rule.by_row else []
        return list(dict.fromkeys([*self.scorer.columns, *by_row]))

    def __repr__(self) -> str:
        return f"<seuil.Classifier: {self.task}, {self.space.size} classes, {len(self.columns)} columns>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, whole or not at all."""
        content = model_file.to_bytes(self)
        with replacing(Path(path)) as file:
            file.write(content)
        self.paths[:] = [Path(path).resolve()]

    def predict(
        self, data: Any, *, top: int | str | None = None, explain: bool = False, **reading: Any
    ) -> pl.DataFrame:
        """A row for each row: `decision`, `status`, `reason`, and `p_<class>` for each class.

        `top`, a number of rows or a share such as "5%", flags a batch's likeliest positives in place of the rule.
        `explain` adds the words or columns that weighed most.
        """
        run = Prediction(self, top, explain)
        answers = pl.concat(answers for _, answers in run.run(data, reading_options(self, reading)))
        warn(run.warnings)
        return answers

    def predict_one(self, row: Mapping[str, Any] | str | os.PathLike[str]) -> dict[str, Any]:
        """One row's answer as a plain dict, from a dict of its cells; or from a text, or the `Path` of a document."""
        return answer_one(self, row)

    def test(
        self,
        data: Any,
        *,
        all_rows: bool = False,
        by: str | None = None,
        boundary: Any = None,
        beta: float | None = None,
        confidence: float = 0.95,
        seed: int = 0,
        cluster: Any = None,
        **reading: Any,
    ) -> Evaluation:
        """The final evaluation. On the training file, or a grown one, the rows that were learnt are left out."""
        from seuil.classifier.testing import test

        if cluster is not None:
            with needing("cluster"):
                from seuil.cluster.testing import test_parts
            judge = Judge(
                Settings(self.objective.beta if beta is None else beta), IntervalOptions(confidence, seed=seed)
            )
            if (
                result := test_parts(self, data, reading_options(self, reading), judge, all_rows, by, cluster)
            ) is not None:
                return result
        return test(
            self,
            labelled_table(self, data, reading_options(self, reading)),
            all_rows,
            by,
            boundary,
            beta,
            confidence,
            seed,
        )

    def info(self) -> Evaluation:
        """The validation figures, with what the model needs and how it was made."""
        made = {"version": self.version, "needs": self.columns, "options": self.options}
        return replace(self.validation, context=made | self.validation.context)

    def digest(self) -> str:
        """A name for what the model does, which only its scores, calibrator and rule decide."""
        return model_file.digest_of([self.scorer, self.calibrator, self.rule])


def load(path: str | os.PathLike[str]) -> Classifier:
    """Read a model file. It holds arrays and JSON, and nothing in it is ever executed."""
    model = model_file.read(Path(path), Classifier)
    model.paths.append(Path(path).resolve())
    return model


def as_model(model: Any) -> Classifier:
    """A classifier, or the one in a file."""
    if not isinstance(model, Classifier | str | os.PathLike):
        raise SeuilError("not_a_model", kind=type(model).__name__)
    return model if isinstance(model, Classifier) else load(model)
