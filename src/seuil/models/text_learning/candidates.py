"""The candidates that join the search when texts have few labels, or there is more to learn from than labels."""

import numpy as np

from seuil.models.examples import Examples
from seuil.models.interface import SearchSpace
from seuil.models.network import Network, compact_average
from seuil.models.text_learning.descriptions import DescriptionLearner
from seuil.models.text_learning.neighbours import Neighbours
from seuil.models.text_learning.spreading import SpreadingLearner
from seuil.models.text_learning.svm import SvmLearner, default_svm

SVM, DESCRIPTIONS, UNLABELLED = "svm", "descriptions", "unlabelled"
_FEW_ROWS_A_CLASS = 50
_TRUST_IN_A_GUESS = 1 / 6  # beside that in a label


def has_few_texts(examples: Examples) -> bool:
    """Whether there is a text to learn from, and few rows for each class."""
    is_few = len(examples) <= _FEW_ROWS_A_CLASS * max(2, examples.outputs)
    return is_few and bool(examples.inputs.encoder.from_text.any())


def lacks_rows_of_a_class(examples: Examples) -> bool:
    """Whether some class is known by its description alone."""
    is_described = examples.class_texts is not None and examples.softmax
    return is_described and not np.bincount(examples.targets, minlength=examples.outputs).all()


def svm_spaces(examples: Examples) -> dict[str, SearchSpace[Network]]:
    """A support vector machine, where it may beat the descent: on few texts, and on a sentence encoder's vectors."""
    suits = has_few_texts(examples) or examples.inputs.encoder.from_sentences.any() or lacks_rows_of_a_class(examples)
    if examples.monotone or not suits:
        return {}
    return {SVM: SearchSpace(default_svm(examples), combine=compact_average, work=0.1)}


def extra_spaces(examples: Examples) -> dict[str, SearchSpace[Network]]:
    """A candidate for the descriptions of the classes, then one for the unlabelled rows, where there are such."""
    spaces: dict[str, SearchSpace[Network]] = {}
    if examples.class_texts is not None:
        spaces[DESCRIPTIONS] = SearchSpace(DescriptionLearner(), combine=compact_average, work=0.01)
    if examples.unlabelled is not None:
        Neighbours.of(examples)  # now, while every thread is free to help
        spaces[UNLABELLED] = SearchSpace(spreading_learner(examples), combine=compact_average)
    return spaces


def spreading_learner(examples: Examples) -> SpreadingLearner:
    """The learner of unlabelled rows that suits some examples."""
    first = default_svm(examples)
    return SpreadingLearner(first, SvmLearner(round(first.cost * _TRUST_IN_A_GUESS, 3), epochs=4))
