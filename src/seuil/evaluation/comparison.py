"""`seuil.compare`: are models really different, on the same rows?"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.arrays import Label, Scale
from seuil.errors import Place, SeuilError
from seuil.evaluation.evaluation_result import JSON_FORMAT, Evaluation, MissingFigureError, as_json, missing_figure
from seuil.evaluation.evidence import evidence
from seuil.evaluation.judge import Case, Judge
from seuil.evaluation.shown import Shown
from seuil.inputs.columns import column_names
from seuil.inputs.gather import gather
from seuil.inputs.labels import Labels, LabelSets, read_labels, sorted_labels
from seuil.messages import Message, say
from seuil.metrics.figures import figures_of
from seuil.metrics.intervals.paired import Gap, differences, holm

if TYPE_CHECKING:
    import polars as pl

# The figure that the verdict goes by when there are no costs: the first of these that the models have.
_DECISIVE = ("roc_auc", "roc_auc_macro", "accuracy")


@dataclass(frozen=True)
class Difference:
    """A later model's figure minus the first one's. `p_value` is adjusted for the number of later models."""

    value: float
    low: float
    high: float
    p_value: float
    p_unadjusted: float
    method: str | None
    verdict: str | None  # better, worse or undecided; None where there is no test

    def to_dict(self, lang: str = "en") -> dict[str, Any]:
        """As strict JSON."""
        if not math.isfinite(self.value):
            return dict.fromkeys(vars(self)) | {"reason": say("no_difference").text(lang)}
        plain: dict[str, Any] = as_json(vars(self), lang, False)
        return plain


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Shown):
    """With two models, `result["roc_auc"]` is their difference; with more, `result[model]["roc_auc"]`."""

    models: dict[str, Evaluation]
    differences: dict[str, dict[str, Difference]]
    decisive: str
    warnings: tuple[Message, ...] = ()

    def __getitem__(self, name: str) -> Any:
        first = next(iter(self.differences.values()))
        if name in first and len(self.differences) == 1:
            return first[name]
        if name in self.differences:
            return self.differences[name]
        if name in first:
            raise MissingFigureError("which_model", name=name, models=list(self.differences))
        raise missing_figure(name, next(iter(self.models.values())).task)

    def _evidence(self, examples: bool, label: Any) -> dict[str, Any]:
        return {"models": {name: evidence(result, examples, label) for name, result in self.models.items()}}

    @property
    def verdicts(self) -> dict[str, Message]:
        """For each later model, in words, whether the data can tell it from the first."""
        baseline = next(iter(self.models))
        return {
            name: say(
                f"verdict_{found[self.decisive].verdict or 'untested'}",
                name=name,
                baseline=baseline,
                metric=self.decisive,
                **vars(found[self.decisive]),
            )
            for name, found in self.differences.items()
        }

    def to_frame(self) -> "pl.DataFrame":
        """A row for each later model and metric."""
        import polars as pl

        rows = [{"model": n, "metric": m, **vars(d)} for n, found in self.differences.items() for m, d in found.items()]
        return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)

    def to_dict(self, lang: str = "en", *, command_line: bool = False) -> dict[str, Any]:
        """As strict JSON."""
        models = {name: result.to_dict(lang, command_line=command_line) for name, result in self.models.items()}
        baseline, first = next(iter(models.items()))
        return {
            "format": JSON_FORMAT,
            **{key: first[key] for key in ("task", "rows", "classes", "positive", "confidence")},
            "baseline": baseline,
            "decisive": self.decisive,
            "verdicts": {name: verdict.text(lang) for name, verdict in self.verdicts.items()},
            "differences": {n: {m: d.to_dict(lang) for m, d in found.items()} for n, found in self.differences.items()},
            "models": models,
            "warnings": as_json(self.warnings, lang, command_line),
        }


def compare(
    truth: Any,
    scores: Any = None,
    *,
    predicted: Any = None,
    positive: Any = None,
    classes: Any = None,
    scale: Scale = "probability",
    threshold: Any = None,
    costs: Any = None,
    gains: Any = None,
    weights: Any = None,
    groups: Any = None,
    by: Any = None,
    beta: float = 2.0,
    k: int = 2,
    metrics: Iterable[str] | None = None,
    confidence: float = 0.95,
    intervals: str = "auto",
    resamples: int | None = None,
    seed: int = 0,
) -> Comparison:
    """Each model against the first, with paired intervals and p-values.

    `scores`, or `predicted` for decisions, maps each model's name to its answers on the same rows. The other
    arguments are those of `evaluate`.
    """
    judge = Judge.among(locals())
    scored, guessed = _by_model(scores), _by_model(predicted)
    if len(scored | guessed) < 2:
        raise SeuilError("compare_needs_two")
    truth = read_labels(truth, Place("truth"))
    guessed = {name: read_labels(values, Place(name)) for name, values in guessed.items()}
    if classes is None and not scored:
        classes = shared_classes([truth, *guessed.values()])
    labelled = {"positive": positive, "classes": classes, "scale": scale, "weights": weights, "groups": groups}
    models = {}
    for name in scored | guessed:
        places = dict.fromkeys(("scores", "predicted"), Place(name))
        models[name] = gather(truth, scored.get(name), guessed.get(name), places=places, **labelled)
    cases = {name: judge.case(p, len(p) if p.rows is None else len(weights)) for name, p in models.items()}
    return contrast(cases, {name: judge.evaluate(case, by) for name, case in cases.items()}, judge)


def shared_classes(sides: Sequence[Labels | LabelSets]) -> list[Label] | None:
    """The classes of the truth and of every model's decisions, if a model has one that the truth lacks."""
    names = sorted_labels(name for side in sides if not getattr(side, "positional", False) for name in side.names)
    return names if len(names) > max(len(sides[0].names), 1) else None


def contrast(
    cases: Mapping[str, Case], results: Mapping[str, Evaluation], judge: Judge, decisive: str | None = None
) -> Comparison:
    """The differences between evaluations of the same rows."""
    first, *others = (case.p for case in cases.values())
    for other in others:
        if other.space != first.space:
            raise SeuilError("classes_differ", one=first.space.classes, other=other.space.classes)
    shared = [
        f for name, f in figures_of(first.space.task).items() if all(name in result for result in results.values())
    ]
    if not shared:
        raise SeuilError("nothing_in_common")
    gaps = differences(first, others, shared, judge.settings, judge.options)
    found: dict[str, dict[str, Difference]] = {name: {} for name in list(cases)[1:]}
    for figure in shared:
        adjusted = holm(np.array([gap[figure.name].p_value for gap in gaps]))
        for row, gap, p_value in zip(found.values(), gaps, adjusted.tolist(), strict=True):
            row[figure.name] = _difference(gap[figure.name], p_value, figure.metric.better, judge.options.confidence)
    names = [figure.name for figure in shared]
    decisive = decisive or (judge.costs.figure if judge.costs and judge.priced else None)
    decisive = decisive or next(
        (name for name in _DECISIVE if name in names and judge.metrics is None), (judge.metrics or names)[0]
    )
    warnings: list[Message] = []
    for name, result in results.items():
        for warning in result.warnings:
            common = all(warning in other.warnings for other in results.values())
            if (message := warning if common else say("of_model", name=name, text=warning)) not in warnings:
                warnings.append(message)
    return Comparison(dict(results), found, decisive, tuple(warnings))


def _difference(gap: Gap, p_value: float, better: str, confidence: float) -> Difference:
    verdict = None if math.isnan(p_value) else "undecided"
    if p_value < 1 - confidence:
        verdict = "better" if (gap.value > 0) == (better == "higher") else "worse"
    return Difference(gap.value, float(gap.low), float(gap.high), p_value, float(gap.p_value), gap.method, verdict)


def _by_model(answers: Any) -> dict[str, Any]:
    if answers is None:
        return {}
    names = list(answers) if isinstance(answers, Mapping) else column_names(answers)
    if names is None:
        raise SeuilError("compare_needs_two")
    return {str(name): answers[name] for name in names}
