"""What the commands `evaluate` and `compare` do with the columns of a table."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from seuil.api.keywords import ReadingKeywords, read_options
from seuil.api.results import Comparison, Evaluation
from seuil.arrays import ColumnNames, Label, Scale
from seuil.decisions.costs import CostsLike
from seuil.errors import SeuilError
from seuil.evaluation.options import EvaluationOptions
from seuil.evaluation.subject import Subject, file_name
from seuil.execution.tables import Cluster
from seuil.inputs.options import listed
from seuil.inspection.answer_columns import AnswerOptions
from seuil.inspection.answer_table import AnswerTableOptions, compare_table, evaluate_table
from seuil.io.frames import Data
from seuil.metrics.intervals.methods import IntervalMethod
from seuil.pipeline.target import LabelOptions


class AnswerTable:
    """A table that holds the truth and other models' answers. Its options are those of `train` and `evaluate`."""

    def __init__(
        self,
        data: Data,
        target: ColumnNames | None = None,
        *,
        positive: Label | None = None,
        multilabel: bool = False,
        label_separator: str | None = None,
        weights: str | None = None,
        groups: str | None = None,
        scale: Scale = "probability",
        threshold: float | None = None,
        costs: CostsLike | None = None,
        gains: CostsLike | None = None,
        by: ColumnNames | None = None,
        beta: float = 2.0,
        k: int = 2,
        metrics: Iterable[str] | None = None,
        confidence: float = 0.95,
        intervals: IntervalMethod = "auto",
        resamples: int | None = None,
        seed: int = 0,
        cluster: Cluster | None = None,
        **reading: Unpack[ReadingKeywords],
    ) -> None:
        self._data = data
        self._subject = Subject(data=file_name(data), target=list(listed(target)))
        self._figures = EvaluationOptions.of(
            threshold=threshold,
            costs=costs,
            gains=gains,
            beta=beta,
            k=k,
            metrics=metrics,
            confidence=confidence,
            intervals=intervals,
            resamples=resamples,
            seed=seed,
        )
        labels = LabelOptions(target, positive, multilabel, label_separator, weights, groups)
        self._options = AnswerTableOptions(labels, read_options(AnswerTable, reading), scale, by, cluster)

    def evaluate(self, score: Sequence[str], score_prefix: str | None, predicted: str | None) -> Evaluation:
        """The figures of one model, from its columns of scores, its column of decisions, or both."""
        if not (score or score_prefix or predicted):
            raise SeuilError("name_the_answers")
        answers = AnswerOptions(score, score_prefix, predicted)
        columns = [*score, *([f"{score_prefix}*"] if score_prefix else []), *([predicted] if predicted else [])]
        result = evaluate_table(self._data, answers, self._options, self._figures)
        return Evaluation(result, self._subject | {"scores": columns})

    def compare(self, scores: Sequence[str], score_prefixes: Sequence[str], predicted: Sequence[str]) -> Comparison:
        """Compare models. Each column of scores, each prefix and each column of decisions is one."""
        names = [*dict.fromkeys(scores), *dict.fromkeys(score_prefixes), *dict.fromkeys(predicted)]
        if shared := [name for name in names if names.count(name) > 1]:
            raise SeuilError("model_named_twice", name=shared[0])
        models = {name: AnswerOptions(score=name) for name in scores}
        models |= {prefix: AnswerOptions(score_prefix=prefix) for prefix in score_prefixes}
        models |= {name: AnswerOptions(predicted=name) for name in predicted}
        return Comparison(compare_table(self._data, models, self._options, self._figures), self._subject)
