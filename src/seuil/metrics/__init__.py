"""Every metric as a function: `roc_auc(truth, scores)`, `f1(truth, predicted, average="macro")`.

The functions are made from the catalog, so a formula entered there appears here.
"""

from seuil.metrics import formulas as formulas
from seuil.metrics.catalog import CATALOG
from seuil.metrics.functions import MetricFunction, function

_FUNCTIONS = {name: function(name) for name, metric in CATALOG.items() if metric.needs not in ("costs", "review")}

__all__ = list(_FUNCTIONS)


def __getattr__(name: str) -> MetricFunction:
    if name not in _FUNCTIONS:
        raise AttributeError(f"module 'seuil.metrics' has no attribute {name!r}")
    return _FUNCTIONS[name]


def __dir__() -> list[str]:
    return __all__
