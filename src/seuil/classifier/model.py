"""The classifier that users train, save, test and predict with."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from seuil import storage
from seuil.arrays import Floats, Label, Task
from seuil.calibration.calibrator import Calibrator, by_class
from seuil.classifier.answers import answer_frame, flag_best
from seuil.classifier.explaining import explanations
from seuil.classifier.memory import Memory
from seuil.classifier.scorers import ForeignScores, OwnScores
from seuil.classifier.single import answer_one
from seuil.classifier.target import Target
from seuil.decisions.aim import Aim
from seuil.decisions.prices import Prices, prices_of
from seuil.decisions.rules import ActionRule, ThresholdRule
from seuil.errors import SeuilError, warn
from seuil.evaluation.result import Evaluation
from seuil.files.atomic import replacing
from seuil.files.numbers import strict_numbers
from seuil.files.reading import read_table
from seuil.files.table import ReadOptions, Table
from seuil.inputs.space import LabelSpace


@dataclass(frozen=True, repr=False, eq=False)
class Classifier:
    """Scores, then a calibrator, then a rule. Make one with `seuil.train` or `seuil.load`."""

    scorer: OwnScores | ForeignScores
    calibrator: Calibrator
    rule: ThresholdRule | ActionRule
    aim: Aim
    target: Target
    reading: ReadOptions
    memory: Memory
    prevalence: Floats | None
    validation: Evaluation
    # Where it was last saved to or loaded from: its log of tests lies beside that file.
    paths: list[Path] = field(default_factory=list, metadata={"stored": False})

    def __post_init__(self) -> None:
        fits = isinstance(self.scorer, ForeignScores) or self.scorer.network.shape[-1] == self.space.outputs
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
        by_row = self.aim.costs.columns if self.aim.costs and getattr(self.rule, "by_row", False) else []
        return list(dict.fromkeys([*self.scorer.columns, *by_row]))

    def __repr__(self) -> str:
        return f"<seuil.Classifier: {self.task}, {self.space.size} classes, {len(self.columns)} columns>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, whole or not at all."""
        content = storage.to_bytes(self)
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
        table = self.read(data, reading)
        answers = self.answer(table, top, explain)
        warn(table.warnings)
        return answers

    def predict_one(self, row: Mapping[str, Any] | str) -> dict[str, Any]:
        """One row's answer as a plain dict, from a dict of its cells, or from a text if that is all the model reads."""
        return answer_one(self, row)

    def test(
        self,
        data: Any,
        *,
        all_rows: bool = False,
        by: str | None = None,
        beta: float | None = None,
        confidence: float = 0.95,
        seed: int = 0,
        **reading: Any,
    ) -> Evaluation:
        """The final evaluation. On the training file, or a grown one, the rows that were learnt are left out."""
        from seuil.classifier.testing import test

        return test(self, self.read(data, reading), all_rows, by, beta, confidence, seed)

    def read(self, data: Any, reading: Mapping[str, Any]) -> Table:
        """Data as a table that has the columns needed. Files are taken to have a header if the training file had."""
        if isinstance(data, pl.Series | list | tuple) and all(cell is None or isinstance(cell, str) for cell in data):
            if len(self.columns) != 1:
                raise SeuilError("text_for_table", names=self.columns)
            data = {self.columns[0]: pl.Series(data, dtype=pl.String)}
        given = {name: value for name, value in reading.items() if value is not None}
        remembered = ReadOptions(no_header=self.reading.no_header, exact_labels=self.reading.exact_labels)
        table = read_table(data, replace(remembered, **given))
        if len(absent := [name for name in self.columns if not table.has(name)]) > 1:
            raise SeuilError("missing_columns", source=table.source, names=absent, present=table.frame.columns)
        table.place(*self.columns)
        return table

    def answer(
        self, table: Table, top: int | str | None = None, explain: bool = False, lang: str = "en"
    ) -> pl.DataFrame:
        """The answers for a table."""
        scores = self.scorer.scores(table, self.space)
        logits = self.calibrator.logits(scores)
        if top is None:
            decisions = self.rule.decide(logits, self.prices(table) if getattr(self.rule, "by_row", False) else None)
        else:
            decisions = flag_best(scores, top, self.space, table)
        answers = answer_frame(decisions, by_class(logits, self.space), self.rule, lang)
        if not explain:
            return answers
        if not isinstance(self.scorer, OwnScores):
            raise SeuilError("cannot_explain")
        return answers.with_columns(explanations(self.scorer, table, decisions.guess, logits, self.space))

    def prices(self, table: Table) -> Prices | None:
        """The model's costs, for a table's rows."""
        return table_prices(self.aim, self.space, table)

    def digest(self) -> str:
        """A name for what the model does, which only its scores, calibrator and rule decide."""
        return hashlib.sha256(storage.to_bytes([self.scorer, self.calibrator, self.rule])).hexdigest()[:16]


def load(path: str | os.PathLike[str]) -> Classifier:
    """Read a model file. It holds arrays and JSON, and nothing in it is ever executed."""
    model = storage.read(Path(path), Classifier)
    model.paths.append(Path(path).resolve())
    return model


def table_prices(aim: Aim, space: LabelSpace, table: Table) -> Prices | None:
    """An aim's costs, with those that name a column read from the table."""
    if aim.costs and aim.costs.by_array:
        raise SeuilError("costs_need_column")
    return aim.costs and prices_of(aim.costs, space, len(table), lambda name: strict_numbers(table, name))
