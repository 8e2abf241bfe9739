"""How weights, groups and other arguments of `fit` reach an estimator, however deep it lies in others."""

from collections.abc import Mapping
from inspect import Parameter, signature
from typing import Any

from sklearn.feature_selection import RFECV
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from seuil.arrays import Ints


def weights_keyword(estimator: Any) -> str | None:
    """Without metadata routing, the keyword that takes weights to the final classifier; None if it takes none."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = weights_keyword(last)
        return None if inner is None else f"{name}__{inner}"
    if isinstance(estimator, BaseSearchCV):
        return weights_keyword(estimator.estimator)
    takes_any = any(own.kind is Parameter.VAR_KEYWORD for own in signature(estimator.fit).parameters.values())
    return "sample_weight" if takes_any or has_fit_parameter(estimator, "sample_weight") else None


def groups_keywords(estimator: Any) -> list[str]:
    """Without metadata routing, the keywords that take groups to each part that makes folds of its own."""
    if isinstance(estimator, Pipeline):
        return [f"{name}__{inner}" for name, step in estimator.steps for inner in groups_keywords(step)]
    if isinstance(estimator, BaseSearchCV | RFECV):
        # These keep `groups` for their own splitter. Given a number of folds, they have no use for them.
        own = ["groups"] if hasattr(estimator.cv, "split") else []
        inner = groups_keywords(estimator.estimator) if isinstance(estimator, BaseSearchCV) else []
        return [*own, *(keyword for keyword in inner if keyword != "groups")]
    return ["groups"] if has_fit_parameter(estimator, "groups") else []


def requests_of(estimator: Any) -> Any:
    """With metadata routing, what an estimator asks for. A plain one that takes weights gets them unless it says no."""
    requests = get_routing_for_object(estimator)  # a copy
    own = own_requests(requests)
    if own is not None and own.fit.requests.get("sample_weight", False) is None:
        own.fit.add_request(param="sample_weight", alias=True)
    return requests


def own_requests(routing: Any) -> MetadataRequest | None:
    """What an estimator asks for itself. One that takes callbacks is a router, although it holds no estimator."""
    if isinstance(routing, MetadataRequest):
        return routing
    return next((route.router for name, route in routing if name == "$self_request"), None)


def for_rows(keywords: Mapping[str, Any], rows: Ints, total: int) -> dict[str, Any]:
    """Arguments of `fit` for some of the rows. Only those that have a value for each of the `total` rows are cut."""

    def is_by_row(value: Any) -> bool:
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        return tuple(shape[:1]) == (total,)

    return {name: _safe_indexing(value, rows) if is_by_row(value) else value for name, value in keywords.items()}
