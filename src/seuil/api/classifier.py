"""The classifier that users train, save, test and predict with."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import polars as pl

from seuil.api.keywords import ReadingKeywords, read_options
from seuil.api.results import Evaluation
from seuil.arrays import ColumnNames, Label, Task
from seuil.calibration.calibrator import Calibrator
from seuil.decisions.rule import Rule
from seuil.errors import SeuilError, warn
from seuil.evaluation.options import EvaluationOptions
from seuil.execution.tables import Cluster
from seuil.inspection.final_test import TestOptions, final_test
from seuil.inspection.test_log import TestLog
from seuil.io.atomic import replacing
from seuil.io.frames import Data
from seuil.metrics.figures import Settings
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.persistence import model_file
from seuil.persistence.overwrite_guard import guarding, note_input
from seuil.persistence.schema import restore, stored
from seuil.pipeline.fitted_model import FittedModel
from seuil.prediction.run import PredictionRun, PredictOptions
from seuil.prediction.single_row import Row, answer_one


@stored("classifier", _fitted="model")
@dataclass(repr=False, eq=False)
class Classifier:
    """Scores, then a calibrator, then a rule. Make one with `seuil.train`, `seuil.tune` or `seuil.load`.

    Attributes
    ----------
    path
        The file that it was last saved to or loaded from, if any. `test` keeps its log beside that file.

    Examples
    --------
    >>> import seuil
    >>> rows = {"size": [n % 50 for n in range(200)], "large": [n % 50 >= 25 for n in range(200)]}
    >>> model = seuil.train(rows, "large", algorithm="linear")
    >>> model.predict_one({"size": 45})["decision"]
    True
    >>> model.predict({"size": [3, 40]})["decision"].to_list()
    [False, True]
    >>> model.test(rows).rows
    40
    """

    _fitted: FittedModel
    path: Path | None = None

    @property
    def task(self) -> Task:
        """`binary`, `multiclass` or `multilabel`."""
        return self._fitted.space.task

    @property
    def classes(self) -> list[Label]:
        """The classes, in the order of the probabilities."""
        return list(self._fitted.space.classes)

    @property
    def positive(self) -> Label | None:
        """The positive class of a binary task."""
        return self._fitted.space.positive_class

    @property
    def columns(self) -> list[str]:
        """The columns that a prediction needs."""
        return self._fitted.columns

    @property
    def calibrator(self) -> Calibrator:
        """What turns its scores into probabilities."""
        return self._fitted.pipeline.calibrator

    @property
    def rule(self) -> Rule:
        """What decides on the calibrated logits."""
        return self._fitted.pipeline.rule

    @cached_property
    def validation(self) -> Evaluation:
        """The figures on validation rows, and the warnings of training."""
        return Evaluation(self._fitted.validation)

    @property
    def options(self) -> dict[str, Any]:
        """The options that made it, by keyword."""
        return self._fitted.options

    @property
    def version(self) -> str:
        """The version of seuil that made it."""
        return self._fitted.version

    def __repr__(self) -> str:
        return f"<seuil.Classifier: {self.task}, {len(self.classes)} classes, {len(self.columns)} columns>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, whole or not at all, and set its `path`.

        Parameters
        ----------
        path
            The file, which by custom ends in `.seuil`.
        """
        content = model_file.to_bytes(self._fitted)
        with replacing(Path(path)) as file:
            file.write(content)
        if Path(path).is_file():  # a pipe or a device has no folder for the log
            self.path = Path(path).resolve()

    def predict(
        self,
        data: Data,
        *,
        top: int | str | None = None,
        explain: bool = False,
        ocr: bool | None = None,
        **reading: Unpack[ReadingKeywords],
    ) -> pl.DataFrame:
        """A row for each row: `decision`, `status`, `reason`, and `p_<class>` for each class.

        Parameters
        ----------
        data
            A table, as a path or a frame; documents, as a folder or a list of paths; or a list of texts.
        top
            A number of rows, or a share such as "5%": flag the batch's likeliest positives, in place of the rule.
        explain
            Whether to add the words or columns that weighed most for each row.
        ocr
            Whether to read scanned pages and pictures by character recognition; by default, as in training.
        **reading
            How to read a file: `no_header`, `sheet`, `separator` and the others that `seuil.train` describes.
        """
        options = PredictOptions(read_options(self.predict, reading, self._fitted, ocr=ocr), top, explain)
        run = PredictionRun(self._fitted, options)
        answers = pl.concat(answers for _, answers in run.over(data))
        warn(run.totals.warnings(self._fitted))
        return answers

    def predict_one(self, row: Row, *, ocr: bool | None = None) -> dict[str, Any]:
        """One row's answer, as a dict of what `predict` gives. It is safe across threads and after a fork.

        Parameters
        ----------
        row
            A dict of cells, a text, or the `Path` of a document. A string is never opened as a file.
        ocr
            Whether to read scanned pages and pictures by character recognition; by default, as in training.
        """
        return answer_one(self._fitted, row, self._fitted.reading.ocr if ocr is None else bool(ocr))

    def test(
        self,
        data: Data,
        *,
        all_rows: bool = False,
        by: ColumnNames | None = None,
        boundary: ColumnNames | None = None,
        beta: float | None = None,
        confidence: float = 0.95,
        seed: int = 0,
        cluster: Cluster | None = None,
        log: bool | str | os.PathLike[str] = True,
        ocr: bool | None = None,
        **reading: Unpack[ReadingKeywords],
    ) -> Evaluation:
        """The final evaluation. On the training file, or a grown one, the rows that were learnt are left out.

        Parameters
        ----------
        data
            Labelled rows: a table, as a path or a frame, or a folder with a subfolder of documents for each class.
        all_rows
            Whether to score the rows that the model learnt from as well.
        by
            A column or several, for each value of which the figures are also given.
        boundary
            The two columns of numbers through which the report draws the boundary.
        beta
            In `fbeta`, how many times recall outweighs precision; by default, as in training.
        confidence
            The level of the intervals.
        seed
            Fixes the resampling.
        cluster
            Run on Dask: "local", a scheduler's address, or a client.
        log
            The log that counts the models tested on the same rows: a file, or False for none. By default it is
            `seuil-tests.log` beside the model's `path`, and none if it has no path.
        ocr
            Whether to read scanned pages and pictures by character recognition; by default, as in training.
        **reading
            How to read a file: `no_header`, `sheet`, `separator` and the others that `seuil.train` describes.
        """
        settings = Settings(self._fitted.objective.beta if beta is None else beta)
        options = TestOptions(
            EvaluationOptions(settings, IntervalOptions(confidence, seed=seed)),
            read_options(self.test, reading, self._fitted, by, ocr),
            all_rows,
            by,
            boundary,
            cluster,
            self._log(log),
        )
        with guarding():
            if self.path is not None:
                note_input(self.path)
            return Evaluation(final_test(self._fitted, data, options))

    def info(self) -> Evaluation:
        """The validation figures, with what the model needs and how it was made."""
        return Evaluation(
            replace(
                self._fitted.validation,
                origin={"version": self.version, "needs": self.columns, "options": self.options},
            )
        )

    def digest(self) -> str:
        """A name for what the model does, which only its scores, calibrator and rule decide."""
        return self._fitted.pipeline.digest()

    def _log(self, log: bool | str | os.PathLike[str] = True) -> TestLog | None:
        if isinstance(log, str | os.PathLike):
            return TestLog(Path(log), None if self.path is None else self.path.name)
        return TestLog.beside(self.path) if log and self.path is not None else None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """In format 1's pickles, a classifier held the fields of its model itself."""
        self._fitted = restore("model", 1, state | {"validation": state["validation"]._result})
        self.path = next(iter(state["paths"]), None)


ModelLike: TypeAlias = Classifier | str | os.PathLike[str]  # a classifier, or its file


def load(path: str | os.PathLike[str]) -> Classifier:
    """Read a model file of this release or of any earlier one. Nothing in it is ever executed.

    Parameters
    ----------
    path
        A file that `Classifier.save` or the command line wrote.

    Examples
    --------
    >>> import seuil
    >>> scores = {"y": [0, 1] * 20, "p": [0.2, 0.7] * 20}
    >>> seuil.tune(scores, "y", score="p").save("tuned.seuil")
    >>> seuil.load("tuned.seuil").columns
    ['p']
    """
    file = Path(path)
    return Classifier(model_file.read(file, FittedModel), file.resolve() if file.is_file() else None)


def as_classifier(model: ModelLike) -> Classifier:
    """A classifier, or the one in a file."""
    if not isinstance(model, Classifier | str | os.PathLike):
        raise SeuilError("not_a_model", kind=type(model).__name__)
    return model if isinstance(model, Classifier) else load(model)
