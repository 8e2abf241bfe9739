"""A category with many values, or a pair of categories, as two kinds of number: its mean target and its frequency."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from seuil.arrays import Array, Floats, Ints, Singles
from seuil.kernels.lookup import gather_statistics
from seuil.models.examples import Examples
from seuil.persistence.schema import stored

_PRIOR_ROWS = 5.0  # a value's mean is drawn toward the overall one, as if by so many average rows
_INNER_FOLDS = 10
_TIME_STEPS = 32
_MOST_MEANS = 8  # outputs that get a mean
_PAIR_INPUTS = 80
_PAIRED_COLUMNS = 12
_MOST_NUMBERS = 1_500_000  # that the pairs add to a model file
_SURVEYED_ROWS = 50_000
_LEAST_REPEATED = 0.2  # the share of the rows whose pair of values occurs again
_LEAST_REFINED = 1.1  # a pair has so many times the values of either column, or it only repeats that column
_LESSON_ROWS = 50  # with a value of their own: so many teach a model what an unseen value means
CODE_BITS = 15  # a category has fewer than 2¹⁵ values


@stored("category_statistics")
@dataclass(frozen=True)
class CategoryStatistics:
    """A table of numbers for each source: a pair of columns, or one column named twice. Unseen keys get zeros."""

    sources: Ints  # sources × 2 positions of columns
    bounds: Ints  # where each source's keys start, and where the last ones end
    keys: Array  # of the values, rising within each source
    numbers: Singles  # keys × (the key's share of the rows, then its mean targets), each less an unseen key's

    def __post_init__(self) -> None:
        shaped = self.sources.shape == (len(self.bounds) - 1, 2) and self.bounds.ndim == self.keys.ndim == 1
        if not shaped or self.keys.dtype != np.int32 or self.numbers.ndim != 2 or len(self.numbers) != len(self.keys):
            raise ValueError("the statistics do not fit their keys")
        if self.bounds[0] or self.bounds[-1] != len(self.keys) or (np.diff(self.bounds) < 0).any():
            raise ValueError("the sources do not share out the keys")

    @property
    def width(self) -> int:
        """How many inputs it gives."""
        return len(self.sources) * int(self.numbers.shape[1])

    def transform(self, codes: Array) -> Singles:
        """The inputs of rows. `codes` is rows × columns, with −1 for a value that has no code."""
        return gather_statistics(_keys(codes, self.sources), self.bounds, self.keys, self.numbers)


class KeyedRows(NamedTuple):
    """What is known of the sources before any label is read: their keys, and which of them each row has."""

    blank: CategoryStatistics
    places: Array  # sources × rows: among the source's keys, or just past them for a key that was too rare to keep
    unseen_shares: Floats  # by source: 0, or a usual share where training shows too little of what a rare key means

    @classmethod
    def of(cls, codes: Array, sizes: Mapping[int, int], large: list[int], outputs: int) -> Self:
        """Take each `large` category alone, and the pairs that hold one. `sizes` counts each category's values."""
        numbers = 1 + min(outputs, _MOST_MEANS)
        pairs = _pairs(codes[:: 1 + len(codes) // _SURVEYED_ROWS], sizes, large, _PAIR_INPUTS // numbers)
        sources = np.array([*zip(large, large, strict=True), *pairs], np.int64).reshape(-1, 2)
        most = _MOST_NUMBERS // (1 + numbers) // max(1, len(pairs))
        keys, places = [np.empty(0, np.int32)], np.empty((len(sources), len(codes)), np.int32)
        unseen_shares = np.zeros(len(sources))
        for k, source in enumerate(sources):
            own, inverse, counts = np.unique(_keys(codes, source[None])[:, 0], return_inverse=True, return_counts=True)
            kept = np.ones(len(own), np.bool_)
            if k >= len(large):
                kept[np.argsort(-counts, kind="stable")[most:]] = False
            places[k] = np.where(kept, kept.cumsum() - 1, kept.sum())[inverse]
            keys.append(own[kept])
            if counts[(counts == 1) | ~kept].sum() < _LESSON_ROWS:
                unseen_shares[k] = np.median(counts[inverse]) / len(codes)
        bounds = np.cumsum([len(own) for own in keys])
        zeros = np.zeros((bounds[-1], numbers), np.float32)
        return cls(CategoryStatistics(sources, bounds, np.concatenate(keys), zeros), places, unseen_shares)

    def statistics(self, examples: Examples, rows: Ints) -> CategoryStatistics:
        """The statistics of some rows, for use on other rows."""
        if not len(self.places):
            return self.blank
        terms = self._terms(examples, rows)
        sums = (_sums(own[rows], size + 1, terms)[:-1] for own, size in zip(self.places, self._sizes, strict=True))
        numbers = [_numbers(own, len(rows), unseen) for own, unseen in zip(sums, self.unseen_shares, strict=True)]
        return replace(self.blank, numbers=np.vstack(numbers))

    def cross_fitted(self, examples: Examples, rows: Ints, seed: int) -> Singles:
        """Inputs of the rows themselves. None draws on its own unit's labels nor, with times, on any later row."""
        inputs = np.empty((len(rows), len(self.places), self.blank.numbers.shape[1]), np.float32)
        if len(self.places):
            terms, (giving, taking) = self._terms(examples, rows), _parts(examples, rows, seed)
            parts = int(giving.max()) + 1

            def usable(by_part: Floats) -> Floats:
                return np.asarray((by_part.sum(axis=0) if examples.times is None else by_part.cumsum(axis=0)) - by_part)

            row_counts = usable(np.bincount(giving).astype(np.float64))[taking]
            for k, (own, size) in enumerate(zip(self.places[:, rows], self._sizes, strict=True)):
                sums = usable(_sums(giving * (size + 1) + own, parts * (size + 1), terms).reshape(parts, size + 1, -1))
                sums[:, -1] = 0
                inputs[:, k] = _numbers(sums[taking, own], row_counts, self.unseen_shares[k])
        return inputs.reshape(len(rows), -1)

    @property
    def _sizes(self) -> Ints:
        return np.diff(self.blank.bounds)

    def _terms(self, examples: Examples, rows: Ints) -> Floats:
        """What each row adds to its key: 1, its weight, and its weighted departures from the mean targets."""
        weights = examples.weights[rows] / examples.weights[rows].mean()
        flags = examples.commonest_flags(np.arange(len(examples)), _MOST_MEANS)[rows]  # the same outputs in every fold
        departures = flags - np.average(flags, axis=0, weights=weights)
        return np.column_stack([np.ones(len(rows)), weights, departures * weights[:, None]])


def _parts(examples: Examples, rows: Ints, seed: int) -> tuple[Ints, Ints]:
    """For each row, the part that it gives its label to, and the one for which its inputs are computed.

    A part's inputs come from all the other parts; with times, from the earlier ones. A unit then counts as starting at
    its first row.
    """
    units = examples.units_of(rows)
    if examples.times is None:
        parts = np.random.default_rng(seed).permutation(units.max() + 1)[units] % _INNER_FOLDS
        return parts, parts
    times = examples.times[rows]
    steps = np.sort(times).searchsorted(times) * _TIME_STEPS // len(rows)
    first = np.full(units.max() + 1, _TIME_STEPS)
    np.minimum.at(first, units, steps)
    return steps, first[units]


def _sums(places: Array, size: int, terms: Floats) -> Floats:
    return np.column_stack([np.bincount(places, term, size) for term in terms.T])


def _numbers(sums: Floats, row_count: Floats | int, unseen_share: float) -> Singles:
    shares = np.where(sums[:, 0] > 0, sums[:, 0] / np.maximum(row_count, 1) - unseen_share, 0)
    means = sums[:, 2:] / (sums[:, 1:2] + _PRIOR_ROWS)
    return np.column_stack([shares, means]).astype(np.float32)


def _keys(codes: Array, sources: Ints) -> Array:
    """Rows × sources: one number for each pair of codes."""
    return np.asarray((codes[:, sources[:, 0]] + 1) << CODE_BITS | (codes[:, sources[:, 1]] + 1), np.int32, order="C")


def _pairs(codes: Array, sizes: Mapping[int, int], large: list[int], most: int) -> list[tuple[int, int]]:
    """Pairs of categories whose values recur together, those with the largest categories first."""
    largest = sorted(sizes, key=lambda position: -sizes[position])[:_PAIRED_COLUMNS] if large else []
    distinct = {position: len(np.unique(codes[:, position])) for position in largest}
    found: list[tuple[int, int]] = []
    for pair in combinations(largest, 2):
        if pair[0] in large and len(found) < most:
            counts = np.unique(_keys(codes, np.array([pair])), return_counts=True)[1]
            refines = len(counts) >= _LEAST_REFINED * max(distinct[position] for position in pair)
            if refines and counts[counts > 1].sum() >= _LEAST_REPEATED * len(codes):
                found.append(pair)
    return found
