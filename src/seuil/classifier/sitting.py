"""From a table and the options of `evaluate` and `compare` to their results."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from seuil.arrays import Bools
from seuil.classifier.outside import (
    ScoreColumns,
    judged_rows,
    marked,
    needed_columns,
    table_arguments,
    with_best_guesses,
)
from seuil.classifier.target import Target
from seuil.errors import SeuilError
from seuil.evaluation.comparison import Comparison, contrast, shared_classes
from seuil.evaluation.evaluation_result import Evaluation
from seuil.evaluation.judge import Case, Judge
from seuil.inputs.gather import gather
from seuil.inputs.labels import Labels, LabelSets
from seuil.inputs.options import picked
from seuil.inputs.space import LabelSpace
from seuil.io.numbers import strict_numbers
from seuil.io.reader import read_table
from seuil.io.table import ReadOptions, Table, as_text


@dataclass(frozen=True)
class Answers:
    """The columns of one model."""

    scores: list[str]
    prefix: str | None = None
    predicted: str | None = None


@dataclass(frozen=True)
class Whole:
    """What one part of a table cannot tell of them all."""

    space: LabelSpace
    spellings: list[str]
    reviews: bool


@dataclass(frozen=True)
class Sitting:
    """A table, and the options that it is judged under."""

    table: Table
    target: Target
    judge: Judge
    options: Mapping[str, Any]
    whole: Whole | None = None

    @classmethod
    def of(cls, o: Mapping[str, Any]) -> Self:
        """From a command's arguments."""
        judge = Judge.among(o)
        table = read_table(o["data"], picked(ReadOptions, o), needed_columns(o, judge.costs))
        return cls(table, Target.among(table, o), judge, o)

    def evaluate(self, answers: Answers) -> Evaluation:
        """One model's figures."""
        table = self.rows([answers])
        return self._result(table, self.cases(table, {"": answers})[""])

    def compare(self, models: Mapping[str, Answers]) -> Comparison:
        """Several models' figures and differences."""
        if len(models) < 2:
            raise SeuilError("compare_needs_two")
        cases = self.cases(table := self.rows(list(models.values())), models)
        return contrast(cases, {name: self._result(table, case) for name, case in cases.items()}, self.judge)

    def columns(self, answers: Answers) -> ScoreColumns | None:
        """A model's score columns, if it has any."""
        wanted = answers.scores or answers.prefix is not None
        return ScoreColumns.find(self.table, answers.scores, answers.prefix, self.target) if wanted else None

    def rows(self, models: list[Answers]) -> Table:
        """Those that can be judged."""
        first = [columns.names[0] if (columns := self.columns(a)) else a.predicted or "" for a in models]
        return judged_rows(self.table, self.target, first)

    def labels(
        self, table: Table, models: Mapping[str, Answers]
    ) -> tuple[list[Labels | LabelSets], dict[str, Bools | None]]:
        """The truth and each column of decisions; and for each model, the rows that it sent to review."""
        reviews = {name: marked(table, a.predicted, "review") if a.predicted else None for name, a in models.items()}
        for name, review in reviews.items():
            if review is not None:
                frame = with_best_guesses(table, models[name].predicted or "", review, self.target.multilabel)
                table = replace(table, frame=frame)
            elif self.whole and self.whole.reviews:
                reviews[name] = np.zeros(len(table), np.bool_)
        guessed = [a.predicted for a in models.values() if a.predicted]
        return self.target.read(table, guessed, self.whole.spellings if self.whole else ())[0], reviews

    def cases(self, table: Table, models: Mapping[str, Answers]) -> dict[str, Case]:
        """Each model's checked and decided rows."""
        (truth, *decisions), reviews = self.labels(table, models)
        guessed = [a.predicted for a in models.values() if a.predicted]
        given, places = table_arguments(table, self.target, self.options.get("scale", "probability"))
        given["positive"] = self.options.get("positive")
        if len(models) > 1 and guessed:
            given["classes"] = shared_classes([truth, *decisions])
        cases: dict[str, Case] = {}
        for name, answers in models.items():
            own = dict(given)
            if answers.predicted:
                own["predicted"], places["predicted"] = (
                    decisions[guessed.index(answers.predicted)],
                    table.place(answers.predicted),
                )
            if columns := self.columns(answers):
                own |= {"scores": columns.read(table), **columns.keywords(truth, given["positive"])}
                places["scores"] = table.place(*columns.names)
                if cases and own.get("classes"):  # in the first model's order
                    own = columns.reordered(own, next(iter(cases.values())).p.space)
            if self.whole:
                own |= {"classes": self.whole.space.classes, "positive": self.whole.space.positive_class}
            p = gather(truth, places=places, **own)
            if columns:
                columns.check_direction(table, p.space)
            cases[name] = self.judge.case(p, len(table), lambda column: strict_numbers(table, column), reviews[name])
        return cases

    def _result(self, table: Table, case: Case) -> Evaluation:
        by = self.options.get("by")
        result = (
            self.judge.evaluate(case, as_text(table[by]), {"by": table.place(by)}) if by else self.judge.evaluate(case)
        )
        context = result.context | ({"by": table.find(by)} if by else {})
        return replace(result, context=context, warnings=(*result.warnings, *table.warnings))
