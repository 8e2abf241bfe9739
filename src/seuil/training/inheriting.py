"""The options that made a model: kept in its file, and handed on to a model made like it or from it."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, ParamSpec

import numpy as np

from seuil.classifier.model import Classifier, as_model
from seuil.decisions.costs import OUTCOMES, REVIEW, stated_costs
from seuil.errors import check_choice
from seuil.inputs.options import listed
from seuil.io.table import name_key

Arguments = ParamSpec("Arguments")

_NOT_KEPT = ("data", "validation", "like", "from_", "without", "cluster")
# An option that is given also replaces these.
_DISPLACES = {
    "costs": ("gains", "maximize"),
    "gains": ("costs", "maximize"),
    "maximize": ("costs", "gains", "review_cost", "rule"),
    "review_cost": ("maximize",),
    "require": ("rule",),
    "time": ("ordered",),
    "ordered": ("time",),
    "use": ("ignore",),
    "algorithm": ("hidden",),
    "hidden": ("algorithm",),
}


def inheriting(parent: str) -> Callable[[Callable[Arguments, Classifier]], Callable[Arguments, Classifier]]:
    """For a function that makes a model: options that a call leaves out come from the model in its `parent` option."""

    def decorate(make: Callable[Arguments, Classifier]) -> Callable[Arguments, Classifier]:
        signature = inspect.signature(make)

        @functools.wraps(make)
        def run(*positional: Arguments.args, **keywords: Arguments.kwargs) -> Classifier:
            given = dict(signature.bind(*positional, **keywords).arguments)
            if given.get(parent) is not None:
                given[parent] = as_model(given[parent])
                given = _inherited(given[parent].options, given) | given
            model = make(**{name: value for name, value in given.items() if name in signature.parameters})  # type: ignore[call-arg]
            return replace(model, options=_kept(given, model))

        return run

    return decorate


def _inherited(old: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    dropped = [str(name).lstrip("-").replace("-", "_") for name in listed(given.get("without"))]
    for name in dropped:
        check_choice("without", name, old)
    stated = [name for name, value in given.items() if value is not None and value is not False]
    dropped += [other for name in stated for other in _DISPLACES.get(name, ())]
    if given.get("algorithm") == "mlp":
        dropped.remove("hidden")
    if (costs := stated_costs(given.get("costs"), given.get("gains"))) and costs.has_review_cost:
        dropped.append("review_cost")
    if "target" in stated and _keys(given["target"]) != _keys(old.get("target")):
        dropped += ["positive", "multilabel", "label_separator", "prevalence", "review_class"]
    kept = {name: value for name, value in old.items() if name not in dropped}
    for name in {"costs", "gains"} & set(kept) if "review_cost" in stated else ():
        kept[name] = {
            key: {a: v for a, v in row.items() if a != REVIEW} if isinstance(row, dict) else row
            for key, row in kept[name].items()
        }
    if "ignore" in kept:
        typed = _keys(str(item).rpartition("=")[0] or item for item in listed(given.get("type")))
        kept["ignore"] = [name for name in listed(kept["ignore"]) if name_key(str(name)) not in typed]
    if "use" in kept:
        kept["use"] = [name for name in listed(kept["use"]) if name_key(str(name)) not in _keys(given.get("ignore"))]
    return kept


def _keys(names: Any) -> set[str]:
    return {name_key(str(name)) for name in listed(names)}


def _kept(given: Mapping[str, Any], model: Classifier) -> dict[str, Any]:
    """As plain values that the function takes again. Costs are kept as amounts, since their file may be lost."""
    kept = {name: value for name, value in given.items() if name not in _NOT_KEPT and value is not None}
    kept["target"] = model.target.columns if len(model.target.columns) > 1 else model.target.columns[0]
    if model.positive is not None:
        kept["positive"] = model.positive
    if (costs := model.objective.costs) and (
        kept.pop("costs", None) is not None or kept.pop("gains", None) is not None
    ):
        amounts = {outcome: amount for outcome in OUTCOMES if (amount := getattr(costs, outcome))}
        kept["gains" if costs.negated else "costs"] = costs.table or amounts
        kept |= {} if costs.review is None else {"review_cost": costs.review}
    return {name: _plain(value) for name, value in kept.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(item) for item in value]
    return (
        os.fspath(value) if isinstance(value, os.PathLike) else value.item() if isinstance(value, np.generic) else value
    )
