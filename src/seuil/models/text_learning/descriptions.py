"""A model that needs no label: it scores a text by how like it is to what describes each class."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from seuil.arrays import Array, Floats, Ints, Singles
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.pretrained.pooling import unit_length
from seuil.features.text import TextEncoder
from seuil.models.examples import ClassTexts, Examples
from seuil.models.interface import Fit
from seuil.models.network import Network

_SPREAD = 2.5  # the standard deviation of a text's logits over many classes
_SIGMOID_SPREAD = 1.5
_TEXTS_OVER_DESCRIPTIONS = 0.6  # in the spread of their scores, where texts are too few to measure it on
# A model of more rows a class has bolder logits, which a class that is only described must keep up with.
_BOLDNESS_ROWS, _BOLDNESS = (4, 40), (0.7, 1.0)
_TYPICAL_SHARE, _LEAST_TYPICAL = 0.1, 3
_LEAST_TEXTS, _MOST_TEXTS = 10, 5_000


@dataclass(frozen=True)
class DescriptionLearner:
    """It takes nothing from the labels but the classes' shares."""

    def fit(self, examples: Examples, rows: Ints, seed: int, start: Network | None = None) -> Fit[Network]:
        """With no rows, the classes count as equally common."""
        likeness = _likeness(examples)
        if not len(rows):
            rarity = ndtri(1 / examples.outputs) if _is_multilabel(examples) else 0.0
            prior = np.full(examples.outputs, _SIGMOID_SPREAD * rarity)
        else:
            prior = examples.prior(rows)
            if examples.softmax:
                seen = _seen(examples, rows)
                prior = np.where(seen, prior - prior[seen].mean(), 0)
        return Fit(Network(likeness.weights, (likeness.biases[0] + prior,)), [])


def with_described_classes(network: Network, examples: Examples, rows: Ints) -> Network:
    """A linear model in which each class that none of its rows has is scored by its description.

    Such a class stands as far from the mean of the other logits as its description puts it from the mean of theirs.
    """
    if examples.class_texts is None or not examples.softmax or (seen := _seen(examples, rows)).all():
        return network
    likeness = _likeness(examples)
    boldness = float(np.interp(np.log(len(rows) / seen.sum()), np.log(_BOLDNESS_ROWS), _BOLDNESS))

    def completed(learnt: Array, described: Array) -> Array:
        described = boldness * described
        shift = (learnt[..., seen] - described[..., seen]).mean(axis=-1, keepdims=True)
        return np.where(seen, learnt, described + shift).astype(learnt.dtype)

    weights = completed(network.weights[0], likeness.weights[0])
    return Network((weights,), (completed(network.biases[0], likeness.biases[0]),))


def typical_rows(scores: Floats) -> Ints:
    """The rows that score highest for each class, as many for each.

    Their mean lies between the classes. That of all the rows would lie inside a class that has most of them.
    """
    each = max(_LEAST_TYPICAL, int(_TYPICAL_SHARE * len(scores) / scores.shape[1]))
    return np.argsort(-scores, axis=0, kind="stable")[:each].ravel()


def _is_multilabel(examples: Examples) -> bool:
    return not examples.softmax and examples.outputs > 1


def _seen(examples: Examples, rows: Ints) -> Array:
    return np.bincount(examples.targets[rows], minlength=examples.outputs) > 0


def _likeness(examples: Examples) -> Network:
    """Scores that average 0 over typical texts of all the classes, so that no class wins by being like every text."""

    def work() -> Network:
        assert examples.class_texts is not None
        encoder, described = examples.inputs.encoder, examples.class_texts
        by_part = [_directions(part, described)[:, -examples.outputs :] for part in encoder.parts]
        weights = np.vstack(by_part)
        sources = [examples.inputs, *([] if examples.unlabelled is None else [examples.unlabelled])]
        samples = [own.take(slice(None, None, 1 + len(own.cells[0]) // _MOST_TEXTS)) for own in sources]
        scores = np.vstack([sample.matrix @ weights for sample in samples]).astype(np.float64)
        if len(scores) >= _LEAST_TEXTS:
            typical = scores[typical_rows(scores if examples.outputs > 1 else np.hstack([-scores, scores]))]
            means = scores.mean(axis=0) if _is_multilabel(examples) else typical.mean(axis=0)
            deviation = (scores - means).std()
        else:
            pairs = zip(encoder.parts, by_part, strict=True)
            own = sum(part.transform(described.texts) @ rows for part, rows in pairs if part.role == "text")
            means, deviation = np.zeros(examples.outputs), _TEXTS_OVER_DESCRIPTIONS * np.std(own)
        factor = (_SPREAD if examples.softmax else _SIGMOID_SPREAD) / (float(deviation) or 1.0)
        return Network((weights * np.float32(factor),), (-factor * means,))

    return examples.shared("likeness", work)


def _directions(part: ColumnEncoder, described: ClassTexts) -> Singles:
    """Features × classes: for a column of text, the unit vector from the mean of all the classes toward each.

    Where there is a sentence encoder, it alone compares texts: a name's few n-grams would only add noise.
    """
    if not isinstance(part, TextEncoder):
        return np.zeros((part.width, described.shares.shape[0]), np.float32)
    if part.sentences is None:
        means = (described.shares @ part.transform(described.texts)).toarray()
    else:
        means = described.shares @ part.sentences.vectors(described.texts)
    means = unit_length(means)
    directions = unit_length(means - means.mean(axis=0)) if len(means) > 1 else means
    return np.pad(directions.T, ((part.width - means.shape[1], 0), (0, 0))).astype(np.float32)
