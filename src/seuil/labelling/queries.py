"""Which items teach a model most."""

import numpy as np

from seuil.arrays import Bools, Floats, Ints, Matrix, Singles

_DOUBTFUL_SHARE = 0.2  # of the items, whose margins set the scale of doubt
_UNRELATED = 0.45  # a distance, as 1 − cosine, from which an item teaches nothing of another
_FOR_UNSEEN_CLASSES = 0.5  # the largest share of the questions
_TRIED_FOR_A_CLASS = 3
_FOR_UNKNOWN_CLASSES = 0.3  # the largest share, likewise


def doubt(margins: Floats) -> Floats:
    """From 1 for an item whose two best answers are tied, down toward 0."""
    return np.asarray(np.exp(-margins / (np.quantile(margins, _DOUBTFUL_SHARE) + 1e-9)))


def most_instructive(
    doubts: Floats, vectors: Singles, links: Matrix, free: Bools, urgent: Ints, count: int
) -> list[int]:
    """Doubtful items among doubtful neighbours, since each then answers for several; and none like an earlier one.

    `vectors` have unit length, and `links` join neighbours. The `urgent` items take every other place at the start.
    """
    worth = doubts * np.sqrt(links @ doubts + doubts) + 1e-12
    free, picks, waiting = free.copy(), list[int](), urgent.tolist()
    while len(picks) < count and free.any():
        waiting = [row for row in waiting if free[row]]
        row = waiting.pop(0) if waiting and len(picks) % 2 == 0 else int(np.where(free, worth, -1).argmax())
        picks.append(row)
        free[row] = False
        worth *= np.clip((1 - vectors @ vectors[row]) / _UNRELATED, 0, 1)
    return picks


def like_unseen_classes(likeness: Floats, seen: Bools, free: Bools, count: int, rng: np.random.Generator) -> Ints:
    """For classes that no label has yet, an item that is like the class's description.

    The classes come in a random order, so that one which the heap lacks does not take every question.
    """
    classes = rng.permutation(np.flatnonzero(~seen))[
        : int(_FOR_UNSEEN_CLASSES * count * min(1, 4 * (~seen).mean()) + 1)
    ]
    best = np.argsort(np.where(free[:, None], -likeness[:, classes], np.inf), axis=0)[:_TRIED_FOR_A_CLASS]
    return np.asarray(best[rng.integers(len(best), size=len(classes)), np.arange(len(classes))], np.int64)


def far_from_labels(vectors: Singles, links: Matrix, labelled: Ints, free: Bools, sizes: Ints, count: int) -> Ints:
    """Items in crowded places that have no label near, where a class that nobody has named may lie.

    The more classes have just one label, the likelier it is that others have none (Good and Turing's estimate).
    """
    share = min(_FOR_UNKNOWN_CLASSES, ((sizes == 1).sum() + 2) / (sizes.sum() + 2))
    distances = 1 - (vectors @ vectors[labelled[-2_000:]].T).max(axis=1, initial=-1).astype(np.float64)
    remoteness = (distances / (distances.max() or 1.0)) ** 4
    return np.array(
        most_instructive(remoteness, vectors, links, free, labelled[:0], int(np.ceil(share * count))), np.int64
    )
