"""seuil's models, encoders and rules as scikit-learn estimators."""

from seuil.estimators.deciding import DecisionClassifier
from seuil.estimators.encoders import TableEncoder, TextVectorizer
from seuil.estimators.networks import LinearClassifier, MLPClassifier

__all__ = ["DecisionClassifier", "LinearClassifier", "MLPClassifier", "TableEncoder", "TextVectorizer"]
