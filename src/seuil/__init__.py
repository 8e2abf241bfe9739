"""Seuil: from a labelled file to a calibrated, cost-aware classifier, judged with honest error bars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seuil.errors import SeuilError, SeuilWarning
from seuil.version import __version__

if TYPE_CHECKING:
    from seuil import links, losses, metrics
    from seuil.classifier.model import Classifier, load
    from seuil.decisions.costs import Costs
    from seuil.evaluation.comparison import Comparison, Difference, compare
    from seuil.evaluation.estimates import Estimate
    from seuil.evaluation.judge import evaluate
    from seuil.evaluation.result import Evaluation
    from seuil.training.workflow import train

__all__ = [
    "Classifier",
    "Comparison",
    "Costs",
    "Difference",
    "Estimate",
    "Evaluation",
    "SeuilError",
    "SeuilWarning",
    "__version__",
    "compare",
    "evaluate",
    "links",
    "load",
    "losses",
    "metrics",
    "train",
]

# Names load on first use, so that `seuil --help` needs no NumPy.
_HOMES = {
    "Classifier": "classifier.model",
    "Costs": "decisions.costs",
    "Estimate": "evaluation.estimates",
    "Evaluation": "evaluation.result",
    "Comparison": "evaluation.comparison",
    "Difference": "evaluation.comparison",
    "compare": "evaluation.comparison",
    "evaluate": "evaluation.judge",
    "load": "classifier.model",
    "train": "training.workflow",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'seuil' has no attribute {name!r}")
    module = import_module(f"seuil.{_HOMES.get(name, name)}")
    globals()[name] = found = getattr(module, name) if name in _HOMES else module
    return found


def __dir__() -> list[str]:
    return __all__
