"""Results as users hold them: figures by name, and their forms as JSON, a frame, text, a chart and a report."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from seuil.arrays import Floats, Label, Task
from seuil.errors import SeuilError
from seuil.evaluation.comparison_result import ComparisonResult, Difference
from seuil.evaluation.estimates import Estimate
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.evaluation.evidence import evidence, per_thousand
from seuil.evaluation.subject import Subject
from seuil.messages import Message
from seuil.metrics.figures import find_figure
from seuil.persistence.schema import restore, stored

if TYPE_CHECKING:
    import altair as alt
    import polars as pl

    from seuil.report.words import Words

Language = Literal["en", "fr"]


class MissingFigureError(SeuilError, KeyError):
    """A result was asked for a figure that it does not hold."""


class Result(ABC):
    """What every result can be turned into. The code that renders it is loaded only when it is asked for."""

    _subject: Subject | None

    @property
    @abstractmethod
    def warnings(self) -> tuple[Message, ...]:
        """What the reader should know. Each has a `code`, and `text(lang)`."""

    @abstractmethod
    def _json(self, lang: str, command_line: bool) -> dict[str, Any]:
        """The result as strict JSON."""

    @abstractmethod
    def _evidence(self, examples: bool, label: Label | None) -> dict[str, Any]:
        """All that a report shows beyond the JSON."""

    def _untold(self) -> dict[str, Any]:
        """What a summary needs beside the JSON, and the messages that it words itself."""
        return {"warnings": self.warnings}

    def _about(self, subject: Subject) -> Self:
        """The result, with more that is known of its subject."""
        return replace(self, _subject={**(self._subject or {}), **subject})  # type: ignore[type-var]

    def _shown(self, lang: str, command_line: bool) -> tuple[dict[str, Any], Words]:
        """The result as readers are shown it, and the words to tell it in."""
        from seuil.report.view import view
        from seuil.report.words import Words

        subject = self._subject or {}
        words = Words(lang, command_line=command_line, documents=subject.get("documents", False))
        return view(self._json(lang, command_line) | self._untold(), subject, words), words

    def to_dict(self, lang: Language = "en", *, command_line: bool = False) -> dict[str, Any]:
        """The result as strict JSON: an undefined or infinite value is null, with a reason.

        Parameters
        ----------
        lang
            The language of messages.
        command_line
            Whether messages spell options as flags, rather than as Python's keywords.
        """
        return self._json(lang, command_line)

    def to_html(
        self, path: str | os.PathLike[str] | None = None, *, lang: Language = "en", examples: bool = True
    ) -> str:
        """The report, as one page that works offline.

        Parameters
        ----------
        path
            A file to write it to as well.
        lang
            Its language.
        examples
            Whether it may quote cells of the rows.
        """
        from seuil.io.atomic import replacing
        from seuil.report.page import render

        shown, words = self._shown(lang, True)
        page = render(shown, self._evidence(examples, None), words)
        if path is not None:
            with replacing(Path(path)) as file:
                file.write(page.encode())
        return page

    def plot(self, name: str, label: Label | None = None, *, lang: Language = "en") -> alt.LayerChart:
        """One of the report's charts, as an Altair chart: its `save` writes SVG or PNG.

        Parameters
        ----------
        name
            `roc`, `precision_recall`, `gains`, `threshold`, `cost`, `scores`, `reliability`, `coverage`,
            `confusion`, `boundary`, `loss`, `differences` or `importance`; `effect:` and a column's name. From
            `monitor`, `psi`; `period:` and a figure's name; `drift:` and a column's name.
        label
            Outside binary tasks, the class whose curve is drawn.
        lang
            The language of the axes.
        """
        from seuil.report.charts import chart
        from seuil.report.specs import as_altair

        shown, words = self._shown(lang, False)
        drawn: alt.LayerChart = as_altair(chart(name, shown, self._evidence(True, label), words))
        return drawn

    def to_text(self, *, lang: Language = "en", verbose: bool = False) -> str:
        """What the command line prints: the summary, the key figures and the warnings.

        Parameters
        ----------
        lang
            Its language.
        verbose
            Whether to give every figure, and how the model and its rule were made.
        """
        from seuil.report.terminal import as_text

        return as_text(*self._shown(lang, False), verbose)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from seuil.report.page import render_tables

        return render_tables(*self._shown("en", False))


@stored("evaluation", _result="result", _subject="subject")
@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """One model's figures by name, each with its interval, and the tables and curves behind them.

    Examples
    --------
    >>> import seuil
    >>> result = seuil.evaluate([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
    >>> result["roc_auc"].value
    0.75
    >>> result.confusion.tolist()
    [[1.0, 1.0], [1.0, 1.0]]
    """

    _result: EvaluationResult
    _subject: Subject | None = None

    @property
    def task(self) -> Task:
        """`binary`, `multiclass` or `multilabel`."""
        return self._result.space.task

    @property
    def classes(self) -> list[Label]:
        """The classes, in the order of the confusion matrix."""
        return list(self._result.space.classes)

    @property
    def positive(self) -> Label | None:
        """The positive class of a binary task."""
        return self._result.space.positive_class

    @property
    def rows(self) -> int:
        """How many rows the figures come from."""
        return self._result.rows

    @property
    def metrics(self) -> dict[str, Estimate]:
        """Each figure, by name."""
        return self._result.metrics

    @cached_property
    def per_class(self) -> dict[Label, dict[str, Estimate]]:
        """For each class, each metric of that class against the rest."""
        return self._result.per_class()

    @property
    def confusion(self) -> Floats | None:
        """True classes in rows and decisions in columns; in multilabel, [[tn, fp], [fn, tp]] for each label."""
        return self._result.confusion()

    @property
    def rule(self) -> dict[str, Any] | None:
        """The rule that decided the rows, as JSON; None if they came decided."""
        return self._result.rule

    @cached_property
    def slices(self) -> dict[str, Evaluation]:
        """With `by`, the result of each value of that column."""
        return {name: Evaluation(part, self._subject) for name, part in self._result.slices.items()}

    @cached_property
    def gaps(self) -> list[dict[str, Any]]:
        """With `by`, how pairs of slices differ in each figure, as JSON."""
        return self._result.gaps()

    @property
    def warnings(self) -> tuple[Message, ...]:
        return self._result.warnings

    def __getitem__(self, name: str) -> Estimate:
        if name not in self.metrics:
            raise _missing_figure(name, self.task)
        return self.metrics[name]

    def __contains__(self, name: object) -> bool:
        return name in self.metrics

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def curve(self, name: str, label: Label | None = None) -> pl.DataFrame:
        """A curve as a frame. Every point is exact; a large sample's curve is thinned.

        Parameters
        ----------
        name
            `roc`, `precision_recall`, `gains`, `reliability`, `coverage`, `cost`, or any count metric against the
            threshold.
        label
            Outside binary tasks, the class that it is about.
        """
        import polars as pl

        result = self._result
        return pl.DataFrame(result.curves.get(name, label, result.space, result.settings, result.confidence))

    def to_frame(self) -> pl.DataFrame:
        """A row for each figure; `class` is null in those of the whole task."""
        import polars as pl

        tables: list[tuple[str | None, dict[str, Estimate]]] = [(None, self.metrics)]
        tables += [(str(name), figures) for name, figures in self.per_class.items()]
        rows = [(m, name, e.value, e.low, e.high, e.method) for name, figures in tables for m, e in figures.items()]
        schema = {"metric": str, "class": str, "value": float, "low": float, "high": float, "method": str}
        return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    def _json(self, lang: str, command_line: bool) -> dict[str, Any]:
        return self._result.to_dict(lang, command_line)

    def _evidence(self, examples: bool, label: Label | None) -> dict[str, Any]:
        return evidence(self._result, examples, label)

    def _untold(self) -> dict[str, Any]:
        result = self._result
        told = {"thousand": per_thousand(result), "is_weighted": result.is_weighted}
        return super()._untold() | told | {"named_metrics": result.named_metrics}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """In format 1's pickles, an evaluation held the fields of its result itself."""
        slices = {name: part._result for name, part in state["slices"].items()}
        vars(self)["_result"] = restore("evaluation_result", 1, state | {"slices": slices})


@stored("comparison", _result="result", _subject="subject")
@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Models on the same rows, each later one against the first.

    With two models, `result["roc_auc"]` is their `Difference`; with more, `result[model]["roc_auc"]`.
    """

    _result: ComparisonResult
    _subject: Subject | None = None

    @cached_property
    def models(self) -> dict[str, Evaluation]:
        """Each model's own figures, by its name."""
        return {
            name: Evaluation(result, (self._subject or {}) | {"model": name})
            for name, result in self._result.models.items()
        }

    @property
    def differences(self) -> dict[str, dict[str, Difference]]:
        """For each later model, its difference in each figure."""
        return self._result.differences

    @property
    def decisive(self) -> str:
        """The figure that the verdicts go by."""
        return self._result.decisive

    @property
    def best(self) -> dict[str, Any] | None:
        """The `model` with the best decisive figure, and those so `close` that the rows cannot tell them from it."""
        return self._result.best

    @property
    def verdicts(self) -> dict[str, Message]:
        """For each later model, in words, whether the data can tell it from the first."""
        return self._result.verdicts()

    @property
    def warnings(self) -> tuple[Message, ...]:
        return self._result.warnings

    def __getitem__(self, name: str) -> Any:
        first = next(iter(self.differences.values()))
        if name in first and len(self.differences) == 1:
            return first[name]
        if name in self.differences:
            return self.differences[name]
        if name in first:
            raise MissingFigureError("which_model", name=name, models=list(self.differences))
        raise _missing_figure(name, next(iter(self.models.values())).task)

    def to_frame(self) -> pl.DataFrame:
        """A row for each later model and metric."""
        import polars as pl

        rows = [{"model": n, "metric": m, **vars(d)} for n, found in self.differences.items() for m, d in found.items()]
        return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)

    def _json(self, lang: str, command_line: bool) -> dict[str, Any]:
        return self._result.to_dict(lang, command_line)

    def _evidence(self, examples: bool, label: Label | None) -> dict[str, Any]:
        return {"models": {name: evidence(result, examples, label) for name, result in self._result.models.items()}}

    def _untold(self) -> dict[str, Any]:
        first = next(iter(self._result.models.values()))
        told = {"verdicts": self.verdicts, "is_weighted": first.is_weighted}
        return super()._untold() | told | {"named_metrics": first.named_metrics}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """In format 1's pickles, a comparison held the fields of its result itself."""
        models = {name: model._result for name, model in state["models"].items()}
        vars(self)["_result"] = restore("comparison_result", 1, state | {"models": models})


def _missing_figure(name: str, task: Task) -> MissingFigureError:
    """Why a result lacks a figure."""
    try:
        find_figure(name, task)
    except SeuilError as error:
        return MissingFigureError(error.message.code, **error.message.values)
    return MissingFigureError("figure_not_computed", name=name)
