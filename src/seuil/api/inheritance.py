"""The options that made a model: kept in its file, and handed on to a model made like it or from it."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar, cast

import numpy as np

from seuil.api.keywords import check_keywords
from seuil.decisions.costs import OUTCOMES, REVIEW, stated_costs
from seuil.errors import check_choice
from seuil.inputs.options import listed
from seuil.io.table import name_key
from seuil.pipeline.fitted_model import FittedModel
from seuil.training.monotone import Directions, named_directions
from seuil.training.options import TrainOptions, TuneOptions

Function = TypeVar("Function", bound=Callable[..., Any])
Options = TypeVar("Options", TrainOptions, TuneOptions)
Keywords = Mapping[str, Any]  # options by name, as a call passes them and as a model keeps them

_NOT_RECORDED = ("data", "validation", "like", "from_", "without", "cluster", "classes", "unlabelled", "corrections")
_OF_THE_TARGET = ("positive", "multilabel", "label_separator", "prevalence", "review_class", "capacity", "monotone")
# An option that is given also replaces these.
_DISPLACES = {
    "costs": ("gains", "maximize"),
    "gains": ("costs", "maximize"),
    "maximize": ("costs", "gains", "review_cost"),
    "review_cost": ("maximize",),
    "time": ("ordered",),
    "ordered": ("time",),
    "use": ("ignore",),
    "algorithm": ("hidden",),
    "hidden": ("algorithm",),
}


def tells_given(function: Function) -> Function:
    """Pass a function, as `_given`, the arguments that its caller wrote. The others reach it untouched.

    From inside, `rule="auto"` looks the same as no `rule` at all, but only the first overrides an older model's.
    """
    signature = inspect.signature(function)
    public = signature.replace(parameters=[p for p in signature.parameters.values() if p.name != "_given"])

    @functools.wraps(function)
    def call(*positional: Any, **keywords: Any) -> Any:
        check_keywords(function.__name__, keywords, public.parameters)
        return function(*positional, **keywords, _given=public.bind(*positional, **keywords).arguments)

    call.__signature__ = public  # type: ignore[attr-defined]
    return cast(Function, call)


def inherited_keywords(old: FittedModel | None, given: Keywords) -> dict[str, Any]:
    """An older model's options, but for those that the given ones replace or contradict. It has the given ones too."""
    if old is None:
        return dict(given)
    options = dict(old.options)
    if old.pipeline.rule.notes.get("method") == "sweep":  # also where that was the default, and so went unrecorded
        options.setdefault("rule", "sweep")
    dropped = _dropped(options, given)
    inherited = {name: value for name, value in options.items() if name not in dropped}
    if given.get("review_cost") is not None:  # it replaces the review column of an inherited table
        for name in {"costs", "gains"} & set(inherited):
            inherited[name] = _without_review_column(inherited[name])
    if "ignore" in inherited:  # a column that is given a type is wanted
        typed = _keys(str(item).rpartition("=")[0] or item for item in listed(given.get("type")))
        inherited["ignore"] = [name for name in listed(inherited["ignore"]) if name_key(str(name)) not in typed]
    if "use" in inherited:
        ignored = _keys(given.get("ignore"))
        inherited["use"] = [name for name in listed(inherited["use"]) if name_key(str(name)) not in ignored]
    if "monotone" in inherited:
        return inherited | dict(given) | {"monotone": _kept_directions(old, inherited["monotone"], given)}
    return inherited | dict(given)


def _kept_directions(old: FittedModel, directions: Directions, given: Keywords) -> dict[str, str]:
    """The old directions of the columns that are still used, then the new ones. None is lost for want of repeating it.

    They turn round if the other class is now the positive one, and so keep their meaning.
    """
    new = dict(named_directions(given.get("monotone")))
    dropped, used = _keys(given.get("ignore")) | _keys(list(new)), _keys(given.get("use"))
    other_class = name_key(str(old.space.classes[1 - old.space.positive]))
    turned = {"up": "down", "down": "up"} if name_key(str(given.get("positive"))) == other_class else {}
    pairs = [
        (name, turned.get(way, way)) for name, way in named_directions(directions) if name_key(name) not in dropped
    ]
    return {name: way for name, way in pairs if not used or name_key(name) in used} | new


def with_inherited(options: Options, keywords: Keywords, given: Keywords) -> Options:
    """Typed options, with each field that the call left out, or only added to, set to its value in `keywords`."""
    groups = {}
    for field in fields(options):
        group = getattr(options, field.name)
        names = [own.name for own in fields(group) if keywords.get(own.name) is not given.get(own.name)]
        groups[field.name] = replace(group, **{name: keywords[name] for name in names})
    return replace(options, **groups)


def with_recorded(model: FittedModel, keywords: Keywords) -> FittedModel:
    """A model that keeps its options, as plain values that can be passed again. It has its listed classes already."""
    recorded = {name: value for name, value in keywords.items() if name not in _NOT_RECORDED and value is not None}
    columns = model.target.columns
    recorded["target"] = columns if len(columns) > 1 else columns[0]
    if model.space.positive_class is not None:
        recorded["positive"] = model.space.positive_class
    costs = model.objective.costs
    if costs is not None and ("costs" in recorded or "gains" in recorded):  # as amounts, since their file may be lost
        recorded = {name: value for name, value in recorded.items() if name not in ("costs", "gains")}
        amounts = {outcome: getattr(costs, outcome) for outcome in OUTCOMES if getattr(costs, outcome)}
        recorded["gains" if costs.negated else "costs"] = costs.table or amounts
        if costs.review is not None:
            recorded["review_cost"] = costs.review
    return replace(model, options=_plain(recorded) | model.options)


def _dropped(old: Keywords, given: Keywords) -> set[str]:
    """The names of the old options not to inherit."""
    without = [str(name).lstrip("-").replace("-", "_") for name in listed(given.get("without"))]
    for name in without:
        check_choice("without", name, old)
    stated = [name for name, value in given.items() if value is not None and value is not False]
    displaced = {other for name in stated for other in _DISPLACES.get(name, ())}
    if given.get("algorithm") == "mlp":
        displaced.remove("hidden")
    if old.get("rule") == "bayes" and {"maximize", "require"} & set(stated):
        displaced.add("rule")
    costs = stated_costs(given.get("costs"), given.get("gains"))
    if costs is not None and costs.has_review_cost:
        displaced.add("review_cost")
    if "target" in stated and _keys(given["target"]) != _keys(old.get("target")):
        displaced.update(_OF_THE_TARGET)
    return displaced.union(without)


def _without_review_column(amounts: dict[str, Any]) -> dict[str, Any]:
    """Recorded costs or gains, less a table's cost of review. The column of a class named `review` stays."""
    costs = stated_costs(amounts, None)
    if costs is None or not costs.table or not costs.has_review_cost:
        return amounts
    return {key: {action: own for action, own in row.items() if action != REVIEW} for key, row in amounts.items()}


def _keys(names: Any) -> set[str]:
    return {name_key(str(name)) for name in listed(names)}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else value
