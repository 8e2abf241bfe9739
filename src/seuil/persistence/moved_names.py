"""Where the classes that format 1's pickles name have gone. Later pickles name tags, and need no such table."""

import sys
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# By module that no longer exists: each class's tag, or a public name.
MOVED = {
    "seuil.classifier.memory": {"Memory": "known_rows"},
    "seuil.classifier.model": {"Classifier": "seuil:Classifier"},
    "seuil.classifier.scorers": {"OwnScores": "model_scorer", "ForeignScores": "column_scorer"},
    "seuil.classifier.target": {"Target": "target"},
    "seuil.decisions.aim": {"Aim": "objective"},
    "seuil.decisions.prices": {"ActionPrices": "action_cost_matrix", "PairPrices": "binary_cost_matrix"},
    "seuil.estimators.deciding": {"DecisionClassifier": "seuil.estimators:DecisionClassifier"},
    "seuil.evaluation.accumulator": {"Accumulator": "seuil:Accumulator", "_State": "stream_state"},
    "seuil.evaluation.comparison": {"Comparison": "seuil:Comparison", "Difference": "difference"},
    "seuil.evaluation.judge": {"Judge": "evaluation_options", "Case": "decided_rows"},
    "seuil.evaluation.result": {"Evaluation": "seuil:Evaluation"},
    "seuil.features.norms": {"Norm": "column_profile"},
    "seuil.files.documents": {"Documents": "documents"},
    "seuil.files.table": {"ReadOptions": "read_options"},
    "seuil.inputs.vocabulary": {"Vocabulary": "label_counts"},
    "seuil.metrics.store": {"ScoreStore": "score_store"},
    "seuil.tallies.confusion": {"Confusion": "confusion", "Counts": "counts"},
    "seuil.tallies.entries": {"Entries": "entries"},
    "seuil.tallies.moments": {"Moments": "moments"},
    "seuil.tallies.outline": {"Outline": "outline"},
    "seuil.tallies.reliability": {"Bins": "bins", "Pools": "pools"},
    "seuil.uncertainty.intervals": {"IntervalOptions": "interval_options"},
}
_GONE_PACKAGES = ("seuil.classifier", "seuil.files", "seuil.tallies", "seuil.uncertainty")


class MovedModules:
    """An import finder and loader for the modules above, which `pickle` imports by name."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Answer for those modules alone."""
        if name not in MOVED and name not in _GONE_PACKAGES:
            return None
        return ModuleSpec(name, self, is_package=name in _GONE_PACKAGES)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        """Give the module its classes, under their old names."""
        for name, home in MOVED.get(module.__name__, {}).items():
            setattr(module, name, _find(home))


def _find(home: str) -> Any:
    if ":" in home:
        return resolve_name(home)
    from seuil.persistence.schema import class_of  # late, since `import seuil` must not load NumPy

    return class_of(home)


def install() -> None:
    """Let the moved modules be imported. The finder comes last, so it is asked only for what no other has found."""
    if not any(isinstance(finder, MovedModules) for finder in sys.meta_path):
        sys.meta_path.append(MovedModules())
