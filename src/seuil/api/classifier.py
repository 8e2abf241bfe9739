"""The classifier that users train, save, test and predict with."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import polars as pl

from seuil.api.keywords import ReadingKeywords, read_options
from seuil.api.model_results import Explanation, Monitoring
from seuil.api.results import Evaluation
from seuil.arrays import ColumnNames, Label, Task
from seuil.calibration.calibrator import Calibrator
from seuil.decisions.rule import Rule
from seuil.errors import SeuilError, WarningLog, check_choice, warn
from seuil.evaluation.binning import Period
from seuil.evaluation.details import Origin
from seuil.evaluation.options import EvaluationOptions
from seuil.evaluation.subject import Subject, file_name
from seuil.execution.tables import Cluster
from seuil.inputs.options import listed
from seuil.inspection.test_log import TestLog
from seuil.io.atomic import replacing
from seuil.io.frames import Data
from seuil.messages import LANGUAGES
from seuil.metrics.figures import Settings
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.persistence import model_file
from seuil.persistence.overwrite_guard import guarding, note_input
from seuil.persistence.schema import restore, stored
from seuil.pipeline.fitted_model import FittedModel
from seuil.prediction.follow_up import FollowUp
from seuil.prediction.reasons import check_reasons
from seuil.prediction.run import PredictionRun, PredictOptions
from seuil.prediction.single_row import Row, answer_one

_USUAL_REASONS = 3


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
        from seuil.inspection.explaining.points import REPORTED_VALUES, points_table

        points = points_table(self._fitted, REPORTED_VALUES)
        return Evaluation(replace(self._fitted.validation, points=points), self._subject())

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
        reasons: int = 0,
        review_sheet: str | os.PathLike[str] | None = None,
        copy_to: str | os.PathLike[str] | None = None,
        lang: str = "en",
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
        reasons
            How many reasons for each row's decision to add, as `reason_1`, `reason_1_value`, `reason_1_amount`...
        review_sheet
            An .xlsx file to write, with the doubtful rows for a person to answer. `seuil.train` takes it back.
        copy_to
            A folder, in which each document is copied to a subfolder for its class, or to `_review`.
        lang
            The language of the review sheet and of the column `reason`: `en` or `fr`.
        ocr
            Whether to read scanned pages and pictures by character recognition; by default, as in training.
        **reading
            How to read a file: `no_header`, `sheet`, `separator` and the others that `seuil.train` describes.
        """
        check_choice("lang", lang, LANGUAGES)
        how = read_options(self.predict, reading, self._fitted, ocr=ocr)
        sheet, folder = (None if path is None else Path(path) for path in (review_sheet, copy_to))
        with guarding():
            follow_up, warnings = FollowUp(self._fitted, self.path, data, sheet, folder), WarningLog()
            run = PredictionRun(self._fitted, PredictOptions(how, top, explain, lang, reasons=reasons), follow_up)
            answers = pl.concat(answers for _, answers in run.over(data))
            follow_up.finish(lang, warnings)
        warn([*run.totals.warnings(self._fitted), *warnings])
        return answers

    def predict_one(
        self, row: Row, *, explain: bool = False, reasons: int | None = None, ocr: bool | None = None
    ) -> dict[str, Any]:
        """One row's answer, as a dict of what `predict` gives. It is safe across threads and after a fork.

        Parameters
        ----------
        row
            A dict of cells, a text, or the `Path` of a document. A string is never opened as a file.
        explain
            Whether to add the `explanation`, and three reasons for the decision.
        reasons
            Another number of reasons.
        ocr
            Whether to read scanned pages and pictures by character recognition; by default, as in training.
        """
        count = reason_count(explain, reasons)
        return answer_one(self._fitted, row, self._fitted.reading.ocr if ocr is None else bool(ocr), explain, count)

    def explain(
        self, data: Data, *, label: Label | None = None, ocr: bool | None = None, **reading: Unpack[ReadingKeywords]
    ) -> pl.DataFrame:
        """A row for each row: `base`, then what each column adds to it, against the average training row.

        A row adds up to its calibrated logit. Among several classes, that is the class's logit less the mean of all.

        Parameters
        ----------
        data
            A table, as a path or a frame; documents, as a folder or a list of paths; or a list of texts.
        label
            The class to explain. By default it is the positive class, or else each row's best guess.
        ocr
            Whether to read scanned pages and pictures by character recognition; by default, as in training.
        **reading
            How to read a file: `no_header`, `sheet`, `separator` and the others that `seuil.train` describes.
        """
        from seuil.prediction.contribution_frame import contribution_frames

        warnings, options = WarningLog(), read_options(self.explain, reading, self._fitted, ocr=ocr)
        frame = pl.concat(contribution_frames(self._fitted, data, label, options, warnings))
        warn(warnings)
        return frame

    def describe(
        self,
        data: Data | None = None,
        *,
        confidence: float = 0.95,
        seed: int = 0,
        ocr: bool | None = None,
        **reading: Unpack[ReadingKeywords],
    ) -> Explanation:
        """What the model goes by: each column's importance, effect and range, as the command `explain` gives them.

        Parameters
        ----------
        data
            Rows to measure that on, with or without labels. By default, the validation rows of training.
        confidence
            The level of the intervals, when there are `data`.
        seed
            Fixes the sample that is taken of very many rows.
        ocr
            Whether to read scanned pages and pictures by character recognition; by default, as in training.
        **reading
            How to read a file: `no_header`, `sheet`, `separator` and the others that `seuil.train` describes.
        """
        from seuil.inspection.explaining.whole_model import describe_model

        options = read_options(self.describe, reading, self._fitted, ocr=ocr)
        described = describe_model(self._fitted, data, options, IntervalOptions(confidence, seed=seed))
        return Explanation(described, _subject=self._subject(data))

    def monitor(
        self,
        data: Data,
        *,
        time: str | None = None,
        period: Period | None = None,
        by: ColumnNames | None = None,
        confidence: float = 0.95,
        seed: int = 0,
        cluster: Cluster | None = None,
        ocr: bool | None = None,
        **reading: Unpack[ReadingKeywords],
    ) -> Monitoring:
        """Whether the model is still fit for new rows, and the figures to expect on them. They need no label.

        Parameters
        ----------
        data
            A table, as a path or a frame; documents, as a folder or a list of paths; or a list of texts.
        time
            A column of dates or numbers, by whose periods the rows are checked too.
        period
            `day`, `week`, `month`, `quarter` or `year`. By default it follows the dates and the number of rows.
        by
            A column or several, for each slice of which the figures are also given.
        confidence
            The level of the intervals.
        seed
            Fixes the sample that is taken of very many rows.
        cluster
            Let Dask's workers read the files and take that sample: "local", a scheduler's address, or a client.
        ocr
            Whether to read scanned pages and pictures by character recognition; by default, as in training.
        **reading
            How to read a file: `no_header`, `sheet`, `separator` and the others that `seuil.train` describes.
        """
        from seuil.inspection.monitoring.monitor import MonitorOptions, monitor_rows

        options = read_options(self.monitor, reading, self._fitted, [*listed(by), *listed(time)], ocr)
        asked = MonitorOptions(options, IntervalOptions(confidence, seed=seed), time, period, by, cluster)
        return Monitoring(monitor_rows(self._fitted, data, asked), _subject=self._subject(data))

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
            A column or several, for each slice of which the figures are also given. `"a+b"` crosses two.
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
        from seuil.inspection.final_test import TestOptions, final_test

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
            return Evaluation(final_test(self._fitted, data, options), self._subject(data))

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        dialect: str | None = None,
        table: str | None = None,
        keep: ColumnNames | None = None,
        check: Data | None = None,
        **reading: Unpack[ReadingKeywords],
    ) -> None:
        """Write the whole decision for another runtime: raw cells in; probabilities, decision and status out.

        It is first tried on rows that sit on the model's edges, and is written only if it answers as `predict` does.
        It needs the extra `[export]`, and a model that reads no text.

        Parameters
        ----------
        path
            A file that ends in `.onnx`, for an ONNX graph, or in `.sql`, for a query.
        dialect
            The query's engine: `duckdb` (the default), `postgres` or `sqlite`; or, untested, any other of SQLGlot's.
        table
            The table that the query reads, `input` by default. `schema.table` names its schema.
        keep
            Columns of that table for the query to give too, such as an id.
        check
            More rows to try it on. It also takes their spellings of categories.
        **reading
            How to read a file: `no_header`, `sheet`, `separator` and the others that `seuil.train` describes.
        """
        from seuil.api.export import write_export

        how = read_options(self.export, reading, self._fitted)
        with guarding():
            done = write_export(self._fitted, Path(path), how, dialect=dialect, table=table, keep=keep, check=check)
        warn(done.warnings)

    def info(self) -> Evaluation:
        """The validation figures, with what the model needs and how it was made."""
        return self._with_origin(self._fitted.created)

    def digest(self) -> str:
        """A name for what the model does, which only its scores, calibrator and rule decide."""
        return self._fitted.pipeline.digest()

    def _with_origin(self, created: str | None = None) -> Evaluation:
        """Without the time, the same rows and options give the same result."""
        origin = Origin(version=self.version, needs=self.columns, options=self.options, digest=self.digest())
        origin |= {"data_digest": self._fitted.data_digest, "created": created}
        return Evaluation(replace(self.validation._result, origin=origin), self._subject())

    def _subject(self, data: Data | None = None) -> Subject:
        """What a result of this model is about."""
        costs = self._fitted.objective.costs
        return Subject(
            model=file_name(self.path),
            data=file_name(data),
            target=list(self._fitted.target.columns) if self._fitted.documents is None else [],
            documents=self._fitted.documents is not None,
            gains=costs is not None and costs.negated,
            recalibrates=not self._fitted.pipeline.scorer.features and self.calibrator.method != "none",
        )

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


def reason_count(explain: bool, reasons: int | None) -> int:
    """How many reasons to give for one row: the number that was asked for, or else a few if it is to be explained."""
    if reasons is not None:
        return check_reasons(reasons)
    return _USUAL_REASONS if explain else 0


def as_classifier(model: ModelLike) -> Classifier:
    """A classifier, or the one in a file."""
    if not isinstance(model, Classifier | str | os.PathLike):
        raise SeuilError("not_a_model", kind=type(model).__name__)
    return model if isinstance(model, Classifier) else load(model)
