"""The part of a heap that the tutor works on, encoded once, and the models that it fits there."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from seuil.arrays import Array, Floats, Ints, Singles
from seuil.features.columns import Column
from seuil.features.embeddings import SentenceEncoder
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder
from seuil.features.pretrained.pooling import unit_length
from seuil.io.table import Table
from seuil.models.examples import ClassTexts, Examples
from seuil.models.linear import LbfgsLearner
from seuil.models.text_learning.candidates import spreading_learner
from seuil.models.text_learning.descriptions import DescriptionLearner
from seuil.models.text_learning.neighbours import Neighbours
from seuil.models.text_learning.svm import default_svm

_USUAL_CLASSES = 50  # which bounds the number of n-grams
_LEAST_FOR_SPREADING = 20


@dataclass(frozen=True)
class Lesson:
    """Labels of some items of a pool, and what describes the classes."""

    items: Ints  # positions in the pool
    targets: Array  # class codes, or a yes/no matrix
    classes: int
    class_texts: ClassTexts | None

    def without(self, left_out: Array) -> Self:
        """The lesson of the items that are not marked."""
        return replace(self, items=self.items[~left_out], targets=self.targets[~left_out])


@dataclass(frozen=True)
class Pool:
    """Some rows of a heap, with their features and their nearest neighbours."""

    rows: Ints  # in the heap, rising
    inputs: EncodedRows
    neighbours: Neighbours
    vectors: Singles  # centred, and of unit length
    _likeness: dict[object, Floats] = field(default_factory=dict)  # to the latest descriptions

    @classmethod
    def of(
        cls,
        table: Table,
        columns: Sequence[Column],
        rows: Ints,
        sentences: SentenceEncoder | None,
        words: Sequence[str],
    ) -> Self:
        """No label plays a part. The n-grams of `words` get features too."""
        cells = [column.read(table)[rows] for column in columns]
        inputs = EncodedRows(Encoder.fit(columns, cells, _USUAL_CLASSES, sentences, None, words), cells)
        neighbours = Neighbours.among(inputs.encoder, inputs.matrix)
        return cls(rows, inputs, neighbours, unit_length(neighbours.vectors - neighbours.vectors.mean(axis=0)))

    @property
    def has_text(self) -> bool:
        """Whether some features come from a text."""
        return bool(self.inputs.encoder.from_text.any())

    def likeness(self, lesson: Lesson) -> Floats:
        """Items × classes: how like each item is to each class's description."""
        assert lesson.class_texts is not None
        key = tuple(lesson.class_texts.texts), lesson.classes
        if key not in self._likeness:
            fit = DescriptionLearner().fit(self._examples(lesson), lesson.items[:0], 0)
            self._likeness.clear()
            self._likeness[key] = fit.predictor.forward(self.inputs.matrix)
        return self._likeness[key]

    def quick_logits(self, lesson: Lesson) -> Floats:
        """Items × classes, from a linear model of the labels."""
        examples = self._examples(lesson)
        learner = default_svm(examples) if examples.sparse else LbfgsLearner(4.0, 1e-3, 60)
        return learner.fit(examples, np.arange(len(examples)), 0).predictor.forward(self.inputs.matrix)

    def best_logits(self, lesson: Lesson) -> Floats:
        """Items × classes, from a model that is nearer to the one that `train` will make, and slower."""
        others = len(self.rows) - len(lesson.items)
        if not self.inputs.encoder.from_sentences.any() or others < max(_LEAST_FOR_SPREADING, len(lesson.items)):
            return self.quick_logits(lesson)
        examples = self._examples(lesson)
        order = np.concatenate([lesson.items, np.setdiff1d(np.arange(len(self.rows)), lesson.items)])
        self.neighbours.reordered(order).serve(examples)
        fit = spreading_learner(examples).fit(examples, np.arange(len(examples)), 0)
        return fit.predictor.forward(self.inputs.matrix)

    def _examples(self, lesson: Lesson) -> Examples:
        others = self.inputs.take(np.setdiff1d(np.arange(len(self.rows)), lesson.items))
        weights = np.ones(len(lesson.items))
        inputs = self.inputs.take(lesson.items)
        return Examples(
            inputs, lesson.targets, lesson.classes, weights, class_texts=lesson.class_texts, unlabelled=others
        )
