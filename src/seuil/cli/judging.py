"""From the options of `evaluate` and `compare` to their results."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from seuil.classifier.outside import (
    ScoreColumns,
    judged_rows,
    marked,
    needed_columns,
    table_arguments,
    with_best_guesses,
)
from seuil.classifier.target import Target
from seuil.decisions.costs import stated_costs
from seuil.errors import SeuilError
from seuil.evaluation.comparison import Comparison, contrast, shared_classes
from seuil.evaluation.judge import Case, Judge, metric_names
from seuil.evaluation.result import Evaluation
from seuil.files.numbers import strict_numbers
from seuil.files.reading import read_table
from seuil.files.table import ReadOptions, Table, as_text
from seuil.inputs.gather import gather
from seuil.inputs.options import picked
from seuil.metrics.figures import Settings
from seuil.uncertainty.intervals import IntervalOptions


@dataclass(frozen=True)
class Answers:
    """The columns of one model."""

    scores: list[str]
    prefix: str | None = None
    predicted: str | None = None


@dataclass(frozen=True)
class Sitting:
    """A table, and the options that it is judged under."""

    table: Table
    target: Target
    judge: Judge
    options: Mapping[str, Any]

    @classmethod
    def of(cls, o: Mapping[str, Any]) -> Self:
        """From a command's arguments."""
        names = metric_names(o.get("metrics"))
        costs = stated_costs(o.get("costs"), o.get("gains"))
        judge = Judge(picked(Settings, o), picked(IntervalOptions, o), names, o.get("threshold"), costs)
        table = read_table(o["data"], picked(ReadOptions, o), needed_columns(o, costs))
        return cls(table, Target.among(table, o), judge, o)

    def evaluate(self, answers: Answers) -> Evaluation:
        """One model's figures."""
        table = self._rows([answers])
        return self._result(table, self._cases(table, {"": answers})[""])

    def compare(self, models: Mapping[str, Answers]) -> Comparison:
        """Several models' figures and differences."""
        if len(models) < 2:
            raise SeuilError("compare_needs_two")
        cases = self._cases(table := self._rows(list(models.values())), models)
        return contrast(cases, {name: self._result(table, case) for name, case in cases.items()}, self.judge)

    def _columns(self, answers: Answers) -> ScoreColumns | None:
        wanted = answers.scores or answers.prefix is not None
        return ScoreColumns.find(self.table, answers.scores, answers.prefix, self.target) if wanted else None

    def _rows(self, models: list[Answers]) -> Table:
        first = [columns.names[0] if (columns := self._columns(a)) else a.predicted or "" for a in models]
        return judged_rows(self.table, self.target, first)

    def _cases(self, table: Table, models: Mapping[str, Answers]) -> dict[str, Case]:
        reviews = {name: marked(table, a.predicted, "review") if a.predicted else None for name, a in models.items()}
        for name, review in reviews.items():
            if review is not None:
                table = replace(
                    table, frame=with_best_guesses(table, models[name].predicted or "", review, self.target.multilabel)
                )
        guessed = [a.predicted for a in models.values() if a.predicted]
        truth, *decisions = self.target.read(table, guessed)[0]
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
            if columns := self._columns(answers):
                own |= {"scores": columns.read(table), **columns.keywords(truth, given["positive"])}
                places["scores"] = table.place(*columns.names)
                if cases and own.get("classes"):  # in the first model's order
                    own = columns.reordered(own, next(iter(cases.values())).p.space)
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
