"""Seuil: from a labelled file to a calibrated, cost-aware classifier, judged with honest error bars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seuil.errors import SeuilError, SeuilWarning
from seuil.version import __version__

if TYPE_CHECKING:
    from seuil import links, losses, metrics
    from seuil.calibration.calibrator import Calibrator
    from seuil.calibration.fit import fit_calibrator
    from seuil.classifier.comparing import compare_models
    from seuil.classifier.model import Classifier, load
    from seuil.decisions.costs import Costs
    from seuil.decisions.fit import choose_rule
    from seuil.decisions.rules import Rule
    from seuil.evaluation.accumulator import Accumulator
    from seuil.evaluation.comparison import Comparison, Difference, compare
    from seuil.evaluation.estimates import Estimate
    from seuil.evaluation.evaluation_result import Evaluation
    from seuil.evaluation.judge import evaluate
    from seuil.training.tuning import tune
    from seuil.training.workflow import train

__all__ = [
    "Accumulator",
    "Calibrator",
    "Classifier",
    "Comparison",
    "Costs",
    "Difference",
    "Estimate",
    "Evaluation",
    "Rule",
    "SeuilError",
    "SeuilWarning",
    "__version__",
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
    "Accumulator": "evaluation.accumulator",
    "Calibrator": "calibration.calibrator",
    "fit_calibrator": "calibration.fit",
    "choose_rule": "decisions.fit",
    "Rule": "decisions.rules",
    "tune": "training.tuning",
    "Classifier": "classifier.model",
    "Costs": "decisions.costs",
    "Estimate": "evaluation.estimates",
    "Evaluation": "evaluation.evaluation_result",
    "Comparison": "evaluation.comparison",
    "Difference": "evaluation.comparison",
    "compare": "evaluation.comparison",
    "compare_models": "classifier.comparing",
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
