"""seuil's models, encoders and rules as scikit-learn estimators."""

from seuil.estimators.auto_classifier import AutoClassifier
from seuil.estimators.decision_classifier import DecisionClassifier
from seuil.estimators.encoders import TableEncoder, TextVectorizer
from seuil.estimators.networks import LinearClassifier, MLPClassifier

__all__ = [
    "AutoClassifier",
    "DecisionClassifier",
    "LinearClassifier",
    "MLPClassifier",
    "TableEncoder",
    "TextVectorizer",
]

# Pickles then call the estimators by their public names, which never change.
for _name in __all__:
    globals()[_name].__module__ = __name__
