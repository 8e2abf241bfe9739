"""The model that learns while a person labels: it says what to ask next, and how well it does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeAlias

import numpy as np

from seuil.arrays import Array, Bools, Floats, Hashes, Ints
from seuil.errors import SeuilError, WarningLog
from seuil.features.columns import Column
from seuil.features.embeddings import SentenceEncoder
from seuil.features.pretrained.choice import AUTO, choose_encoder
from seuil.inputs.space import LabelSpace
from seuil.io.class_lists import ListedClass
from seuil.io.table import Table
from seuil.labelling import queries
from seuil.labelling.draws import Draws
from seuil.labelling.heap import Heap
from seuil.labelling.outlook import Outlook, promise_outlook
from seuil.labelling.pool import Lesson, Pool
from seuil.messages import Message
from seuil.models.text_learning.spreading import standardised
from seuil.training.decision_stage import DecisionOptions
from seuil.training.described_classes import class_texts, describing_texts
from seuil.training.options import TrainOptions

_CANDIDATES, _LEAST_CANDIDATES = 8_000, 200  # of the items that may be picked
_NEXT_DRAWS = 1_500
_MOST_LABELS = 10_000  # that are learnt from
_POOL_CHARACTERS = 8_000_000  # of the candidates, so that long documents do not delay the first question
_QUESTIONS = 20
_SUGGESTIONS = 3
_FOLDS = 3
_NEAR_IDENTICAL, _LEAST_GROUP, _LARGEST_GROUP = 0.95, 2, 8  # a cosine; then how many items stand beside the one asked
_LABELS_FOR_A_DESCRIPTION, _LEAST_FOR_DESCRIPTIONS = 0.5, 0.15  # a class's description is worth so much


@dataclass(frozen=True)
class Labelled:
    """What a tutor is told, by row of the heap."""

    classes: list[ListedClass]
    labels: Mapping[int, tuple[str, ...]]
    shown: Sequence[int]  # those of the labelled rows that were drawn at random
    free: Bools  # the rows that it may pick
    total: int  # of the labels, with those that it is not told


@dataclass(frozen=True)
class Question:
    """A row to ask about, with its likeliest classes and the rows that are nearly the same."""

    row: int
    likeliest: tuple[str, ...] = ()
    group: tuple[int, ...] = ()


@dataclass(frozen=True)
class Measure:
    """Of the `items` that were drawn at random, how many got the right answer from a fit that did not learn them."""

    labels: int
    items: int
    right: int
    outlook: Outlook | Message | None


News: TypeAlias = list[Question] | Measure | Message


@dataclass
class Tutor:
    """It works on a sample of a large heap, and takes another when that one is used up."""

    table: Table
    columns: list[Column]
    contents: Hashes
    multilabel: bool
    draws: Draws
    sentences: SentenceEncoder | None
    decisions: DecisionOptions
    positive: object
    _pool: Pool | None = field(default=None, init=False)

    @classmethod
    def of(cls, heap: Heap, draws: Draws, options: TrainOptions, warnings: WarningLog) -> Self:
        """Any sentence encoder is fetched now, while the user can be told of it."""
        sentences, name = None, options.model.encoder_name
        if name and not heap.has_text:
            raise SeuilError("embeddings_need_text")
        if name:
            columns = (own.read(heap.table)[draws.order[:_NEXT_DRAWS]] for own in heap.features if own.role == "text")
            texts = [text for cells in columns for text in cells if text]
            words = [text for entry in heap.classes for text in describing_texts(entry)]
            sentences = SentenceEncoder.fetch(choose_encoder(texts, words) if name == AUTO else name, texts, warnings)
        elif heap.has_text:
            warnings.add("label_try_embeddings")
        return cls(
            heap.table,
            heap.features,
            heap.contents,
            heap.multilabel,
            draws,
            sentences,
            options.decisions,
            options.labels.positive,
        )

    def study(self, labelled: Labelled) -> Iterator[News]:
        """The next questions, and then the measure, which takes longer."""
        yield self.questions(labelled)
        yield self.measure(labelled)

    def questions(self, labelled: Labelled) -> list[Question]:
        """The best first."""
        pool, lesson = self._lesson(labelled)
        free, names = labelled.free[pool.rows], [entry.name for entry in labelled.classes]
        if not free.any():
            return []
        sizes = lesson.targets.sum(axis=0) if self.multilabel else np.bincount(lesson.targets, minlength=len(names))
        likeness = None if lesson.class_texts is None else pool.likeness(lesson)
        logits = self._logits(pool, lesson, sizes, likeness)
        links, rng = pool.neighbours.links, np.random.default_rng(labelled.total)
        if likeness is not None and self.sentences is not None and not sizes.all():
            urgent = queries.like_unseen_classes(likeness, sizes > 0, free, _QUESTIONS, rng)
        else:
            urgent = queries.far_from_labels(pool.vectors, links, lesson.items, free, sizes, _QUESTIONS)
        doubts = np.ones(len(free)) if logits is None else queries.doubt(self._margins(logits))
        # What is identical to a labelled item teaches nothing more.
        doubts[np.isin(self.contents[pool.rows], self.contents[pool.rows[lesson.items]])] = 0
        picks = queries.most_instructive(doubts, pool.vectors, links, free, urgent, _QUESTIONS)
        if logits is not None and self.sentences is None:  # a name's few words alone make no suggestion
            logits = np.where(sizes > 0, logits, -np.inf)
        return [
            Question(int(pool.rows[item]), self._likeliest(logits, item, names), self._group(pool, item, free))
            for item in picks
        ]

    def measure(self, labelled: Labelled) -> Measure:
        """The items drawn at random take turns being held out, with any that are identical to them."""
        pool, lesson = self._lesson(labelled)
        contents = self.contents[pool.rows[lesson.items]]
        is_shown, turns = np.isin(pool.rows[lesson.items], labelled.shown), contents % np.uint64(_FOLDS)
        logits, is_scored = np.zeros((len(contents), lesson.classes)), np.zeros(len(contents), np.bool_)
        for turn in range(_FOLDS if lesson.classes > 1 - self.multilabel else 0):
            held_out = is_shown & (turns == turn)
            rest = lesson.without(np.isin(contents, contents[held_out]))
            if held_out.any() and len(rest.items):
                logits[held_out], is_scored[held_out] = pool.best_logits(rest)[lesson.items[held_out]], True
        truth, logits = lesson.targets[is_scored], logits[is_scored]
        right = ((logits > 0) == truth).all(axis=1) if self.multilabel else _best(logits) == truth
        outlook = None
        if self.decisions.objective.promises:
            names = [entry.name for entry in labelled.classes]
            outlook = promise_outlook(self.decisions, names, self.positive, truth, logits)
        return Measure(labelled.total, len(truth), int(right.sum()), outlook)

    def _lesson(self, labelled: Labelled) -> tuple[Pool, Lesson]:
        rows = np.array(list(labelled.labels)[-_MOST_LABELS:], np.int64)
        pool, codes = self._pool_with(rows, labelled), {entry.name: k for k, entry in enumerate(labelled.classes)}
        targets: Array = np.zeros((len(rows), len(codes)), np.bool_)
        for position, row in enumerate(rows.tolist()):
            targets[position, [codes[name] for name in labelled.labels[row]]] = True
        if not self.multilabel:
            targets = np.nonzero(targets)[1]
        described = None
        if pool.has_text and len(codes) > 1:
            described = class_texts(labelled.classes, LabelSpace("multiclass", tuple(codes)))
        return pool, Lesson(pool.rows.searchsorted(rows), targets, len(codes), described)

    def _pool_with(self, rows: Ints, labelled: Labelled) -> Pool:
        """A pool that has these rows, and enough that may be picked."""
        if self._pool is not None and np.isin(rows, self._pool.rows).all():
            left = labelled.free[self._pool.rows].sum()
            if left >= _LEAST_CANDIDATES or left == labelled.free.sum():
                return self._pool
        is_new = np.ones(len(labelled.free), np.bool_)
        is_new[rows] = False
        draws = self.draws.first(self.draws.reserved & is_new, _NEXT_DRAWS)
        candidates = self.draws.first(labelled.free, _CANDIDATES)
        sizes = sum(own.read(self.table).str.len_chars().to_numpy() for own in self.columns if own.role == "text")
        if (characters := np.broadcast_to(sizes, len(is_new))[candidates].sum()) > _POOL_CHARACTERS:
            share = _POOL_CHARACTERS / characters
            candidates = candidates[: max(3 * _LEAST_CANDIDATES, int(share * len(candidates)))]
            last_drawn = np.flatnonzero(np.isin(self.draws.order, labelled.shown)).max(initial=0)
            draws = draws[: last_drawn + 2 * _LEAST_CANDIDATES]
        words = [text for entry in labelled.classes for text in describing_texts(entry)]
        self._pool = Pool.of(
            self.table, self.columns, np.unique(np.concatenate([rows, draws, candidates])), self.sentences, words
        )
        return self._pool

    def _logits(self, pool: Pool, lesson: Lesson, sizes: Ints, likeness: Floats | None) -> Floats | None:
        """Of the labels' model and of the descriptions, which fade as labels come. None if neither can tell."""
        can_learn = sizes.any() if self.multilabel else np.count_nonzero(sizes) > 1
        if not can_learn:
            return likeness if self.sentences is not None else None
        logits = pool.quick_logits(lesson)
        if likeness is None or self.multilabel:
            return logits
        weight = min(1.0, _LABELS_FOR_A_DESCRIPTION * lesson.classes / len(lesson.items) + _LEAST_FOR_DESCRIPTIONS)
        return standardised(logits) + weight * standardised(likeness)

    def _margins(self, logits: Floats) -> Floats:
        if self.multilabel:
            return np.asarray(np.abs(logits).min(axis=1))
        second, best = np.partition(logits, -2, axis=1)[:, -2:].T
        return np.asarray(best - second)

    def _likeliest(self, logits: Floats | None, item: int, names: list[str]) -> tuple[str, ...]:
        if logits is None:
            return ()
        count = max(1, int((logits[item] > 0).sum())) if self.multilabel else min(_SUGGESTIONS, len(names) - 1)
        return tuple(names[k] for k in np.argsort(-logits[item], kind="stable")[:count] if logits[item, k] > -np.inf)

    def _group(self, pool: Pool, item: int, free: Bools) -> tuple[int, ...]:
        """Rows of a table must be identical, since one cell can change the answer."""
        same = self.contents[pool.rows] == self.contents[pool.rows[item]]
        cosines = pool.vectors @ pool.vectors[item]
        is_text = all(column.role == "text" for column in self.columns)
        near = np.flatnonzero(free & (same | (is_text & (cosines >= _NEAR_IDENTICAL))))
        near = near[near != item]
        return (
            tuple(pool.rows[near[np.argsort(-cosines[near])][:_LARGEST_GROUP]].tolist())
            if len(near) >= _LEAST_GROUP
            else ()
        )


def _best(logits: Floats) -> Ints:
    return logits.argmax(axis=1) if logits.size else np.zeros(0, np.int64)
