"""Whether models really differ, on the same rows: each later one against the first."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from seuil.arrays import Label
from seuil.errors import SeuilError
from seuil.evaluation.evaluation_result import JSON_FORMAT, EvaluationResult, as_json
from seuil.evaluation.options import EvaluationOptions
from seuil.inputs.labels import Labels, LabelSets, sorted_labels
from seuil.inputs.predictions import Predictions
from seuil.messages import Message, say
from seuil.metrics.figures import Figure, figures_of
from seuil.metrics.intervals.paired import Gap, differences, holm
from seuil.persistence.schema import stored

# The figure that the verdict goes by when there are no costs: the first of these that the models have.
_DECISIVE = ("roc_auc", "roc_auc_macro", "accuracy")


@stored("difference")
@dataclass(frozen=True)
class Difference:
    """A later model's figure minus the first one's, on the same rows.

    Attributes
    ----------
    value, low, high
        The difference and its paired interval.
    p_value, p_unadjusted
        The chance of so large a difference between equal models, with and without Holm's adjustment for the number
        of later models.
    method
        The name of the test.
    verdict
        `better`, `worse` or `undecided`; None where there is no test. For `flagged`, of which neither more nor less is
        better, `higher` and `lower` take the place of the first two.
    """

    value: float
    low: float
    high: float
    p_value: float
    p_unadjusted: float
    method: str | None
    verdict: str | None

    def to_dict(self, lang: str = "en") -> dict[str, Any]:
        """The difference as strict JSON."""
        if not math.isfinite(self.value):
            return dict.fromkeys(asdict(self)) | {"reason": say("no_difference").text(lang)}
        plain: dict[str, Any] = as_json(asdict(self), lang, False)
        return plain


@stored("comparison_result")
@dataclass(frozen=True, repr=False, eq=False)
class ComparisonResult:
    """Each model's result, and the differences by later model and figure."""

    models: dict[str, EvaluationResult]
    differences: dict[str, dict[str, Difference]]
    decisive: str  # the figure that the verdicts go by
    warnings: tuple[Message, ...] = ()
    # The `model` with the best decisive figure, and those that are `close`: the rows cannot tell them from it.
    best: dict[str, Any] | None = None

    def verdicts(self) -> dict[str, Message]:
        """For each later model, in words, whether the data can tell it from the first."""
        baseline = next(iter(self.models))
        verdicts = {}
        for name, by_figure in self.differences.items():
            decisive = by_figure[self.decisive]
            code = f"verdict_{decisive.verdict or 'untested'}"
            if decisive.verdict and decisive.value == decisive.low == decisive.high == 0:
                code = "verdict_same"
            verdicts[name] = say(code, name=name, baseline=baseline, metric=self.decisive, **asdict(decisive))
        return verdicts

    def to_dict(self, lang: str = "en", command_line: bool = False) -> dict[str, Any]:
        """The comparison as strict JSON."""
        models = {name: result.to_dict(lang, command_line) for name, result in self.models.items()}
        baseline, first = next(iter(models.items()))
        return {
            "format": JSON_FORMAT,
            **{key: first[key] for key in ("task", "rows", "classes", "positive", "confidence")},
            "baseline": baseline,
            "decisive": self.decisive,
            "best": self.best,
            "verdicts": {name: verdict.text(lang) for name, verdict in self.verdicts().items()},
            "differences": {
                name: {figure: difference.to_dict(lang) for figure, difference in by_figure.items()}
                for name, by_figure in self.differences.items()
            },
            "models": models,
            "warnings": as_json(self.warnings, lang, command_line),
        }


def shared_classes(sides: Sequence[Labels | LabelSets]) -> list[Label] | None:
    """The classes of the truth and of every model's decisions, if a model has one that the truth lacks."""
    named = [side for side in sides if not (isinstance(side, LabelSets) and side.positional)]
    names = sorted_labels(name for side in named for name in side.names)
    return names if len(names) > max(len(sides[0].names), 1) else None


def compare_results(
    predictions: Mapping[str, Predictions],
    results: Mapping[str, EvaluationResult],
    options: EvaluationOptions,
    decisive: str | None = None,
) -> ComparisonResult:
    """The differences between evaluations of the same rows. Both mappings go by the models' names."""
    first, *others = predictions.values()
    for other in others:
        if other.space != first.space:
            raise SeuilError("classes_differ", one=first.space.classes, other=other.space.classes)
    figures = figures_of(first.space.task).values()
    shared = [figure for figure in figures if all(figure.name in result.metrics for result in results.values())]
    if not shared:
        raise SeuilError("nothing_in_common")
    gaps = differences(first, others, shared, options.settings, options.intervals)
    found: dict[str, dict[str, Difference]] = {name: {} for name in list(predictions)[1:]}
    for figure in shared:
        own = [gap[figure.name] for gap in gaps]
        adjusted = holm(np.array([gap.p_value for gap in own])).tolist()
        for by_figure, gap, p_value in zip(found.values(), own, adjusted, strict=True):
            by_figure[figure.name] = _difference(gap, p_value, figure.metric.better, options.intervals.confidence)
    decisive = decisive or _decisive([figure.name for figure in shared], options)
    best = _best(predictions, results, found, next(figure for figure in shared if figure.name == decisive), options)
    return ComparisonResult(dict(results), found, decisive, _warnings(results), best)


def _best(
    predictions: Mapping[str, Predictions],
    results: Mapping[str, EvaluationResult],
    found: Mapping[str, Mapping[str, Difference]],
    figure: Figure,
    options: EvaluationOptions,
) -> dict[str, Any] | None:
    """The leader is tested against each other model. It is clear only if it passes all, so no test is adjusted."""
    values = {name: result.metrics[figure.name].value for name, result in results.items()}
    if figure.metric.better == "neither" or any(map(math.isnan, values.values())):
        return None
    leader = (max if figure.metric.better == "higher" else min)(values, key=values.__getitem__)
    rivals = [name for name in values if name != leader]
    if len(found) == 1 or leader not in found:  # those very pairs were tested already
        p_values = [by_figure[figure.name].p_unadjusted for by_figure in found.values()]
    else:
        others = [predictions[name] for name in rivals]
        gaps = differences(predictions[leader], others, [figure], options.settings, options.intervals)
        p_values = [gap[figure.name].p_value for gap in gaps]
    close = [name for name, p in zip(rivals, p_values, strict=True) if not p < 1 - options.intervals.confidence]
    return {"model": leader, "close": None if all(map(math.isnan, p_values)) else close}


def _decisive(names: list[str], options: EvaluationOptions) -> str:
    if options.metrics:
        return options.metrics[0]
    if options.costs:
        return options.costs.figure
    return next((name for name in _DECISIVE if name in names), names[0])


def _warnings(results: Mapping[str, EvaluationResult]) -> tuple[Message, ...]:
    """Each warning once, under its model's name unless all the models have it."""
    found: list[Message] = []
    for name, result in results.items():
        for warning in result.warnings:
            common = all(warning in other.warnings for other in results.values())
            message = warning if common else say("of_model", name=name, text=warning)
            if message not in found:
                found.append(message)
    return tuple(found)


def _difference(gap: Gap, p_value: float, better: str, confidence: float) -> Difference:
    verdict = None if math.isnan(p_value) else "undecided"
    if p_value < 1 - confidence:
        verdict = "higher" if gap.value > 0 else "lower"
        if better != "neither":
            verdict = "better" if verdict == better else "worse"
    return Difference(gap.value, float(gap.low), float(gap.high), p_value, float(gap.p_value), gap.method, verdict)
