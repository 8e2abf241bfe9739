"""Seuil: from a labelled file to a calibrated, cost-aware classifier, judged with honest error bars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seuil.errors import SeuilError, SeuilWarning
from seuil.persistence import moved_names
from seuil.version import __version__

if TYPE_CHECKING:
    from seuil import links, losses, metrics
    from seuil.api.accumulator import Accumulator
    from seuil.api.audit import audit
    from seuil.api.classifier import Classifier, load
    from seuil.api.compare_models import compare_models
    from seuil.api.decide import choose_rule, fit_calibrator
    from seuil.api.evaluate import compare, evaluate
    from seuil.api.model_results import Explanation, Monitoring
    from seuil.api.results import Comparison, Evaluation
    from seuil.api.train import train
    from seuil.api.tune import tune
    from seuil.calibration.calibrator import Calibrator
    from seuil.decisions.costs import Costs
    from seuil.decisions.rule import Rule
    from seuil.evaluation.comparison_result import Difference
    from seuil.evaluation.estimates import Estimate

__all__ = [
    "Accumulator",
    "Calibrator",
    "Classifier",
    "Comparison",
    "Costs",
    "Difference",
    "Estimate",
    "Evaluation",
    "Explanation",
    "Monitoring",
    "Rule",
    "SeuilError",
    "SeuilWarning",
    "__version__",
    "audit",
    "choose_rule",
    "compare",
    "compare_models",
    "evaluate",
    "fit_calibrator",
    "links",
    "load",
    "losses",
    "metrics",
    "train",
    "tune",
]

# Names load on first use, so that `seuil --help` needs no NumPy.
_HOMES = {
    "Accumulator": "api.accumulator",
    "Calibrator": "calibration.calibrator",
    "Classifier": "api.classifier",
    "Comparison": "api.results",
    "Costs": "decisions.costs",
    "Difference": "evaluation.comparison_result",
    "Estimate": "evaluation.estimates",
    "Evaluation": "api.results",
    "Explanation": "api.model_results",
    "Monitoring": "api.model_results",
    "Rule": "decisions.rule",
    "audit": "api.audit",
    "choose_rule": "api.decide",
    "compare": "api.evaluate",
    "compare_models": "api.compare_models",
    "evaluate": "api.evaluate",
    "fit_calibrator": "api.decide",
    "load": "api.classifier",
    "train": "api.train",
    "tune": "api.tune",
}

moved_names.install()


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'seuil' has no attribute {name!r}")
    module = import_module(f"seuil.{_HOMES.get(name, name)}")
    found = getattr(module, name) if name in _HOMES else module
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return __all__
