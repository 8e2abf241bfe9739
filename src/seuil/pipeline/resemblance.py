"""Whether a table is a file that made a model, when too few of its rows are recognised to say."""

from dataclasses import dataclass
from operator import add
from typing import Self

import numpy as np
from scipy.special import bdtrc

from seuil.arrays import Floats, Ints
from seuil.features.columns import Column
from seuil.features.fingerprints import occurrences
from seuil.features.numeric import NumberEncoder
from seuil.features.profiles import ColumnProfile
from seuil.features.tolerant_cells import CellReader, decimals_in_use
from seuil.inputs.labels import Labels, LabelSets
from seuil.pipeline.column_means import ColumnMeans, is_evenly_spaced
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.known_rows import label_hashes
from seuil.pipeline.scorers import ModelScorer

_FALSE_ALARMS = 1e-3
_SAME_SIZE_ALARMS = 5e-3  # for a table that has the very number of rows, which is some evidence by itself
_MOST_COLUMNS = 12
_ONCE = 0.4  # whatever its frequency, a value occurs exactly once in a new sample with a chance under this
_SINGLE_ERROR = 1.2e-7


@dataclass(frozen=True)
class _NumberColumn:
    """What a model shows of a column of numbers. Its quantiles are cells of learnt rows."""

    column: Column
    quantiles: Floats
    profile: ColumnProfile


@dataclass(frozen=True)
class _NumberCounts:
    """How the cells of a column of numbers fall against what a model shows of it."""

    found: Ints  # how often each quantile is there, as far as the cells' decimals tell
    chance: float  # that the cell of an unrelated row is there
    gridded: int  # the rows of the batches in which the numbers fill a grid
    rounded: bool  # whether the cells are written with other decimals than the quantiles
    profile_counts: Ints

    @classmethod
    def of(cls, own: _NumberColumn, reader: CellReader) -> Self:
        """The counts of one batch."""
        cells = reader.values(own.column) if reader.table.has(own.column.name) else np.zeros(0)
        values = np.sort(cells[~np.isnan(cells)])
        decimals = decimals_in_use(values[:: 1 + len(values) // 1_000])
        reach = 0.5 * 10.0**-decimals + _SINGLE_ERROR * np.abs(own.quantiles)
        found = values.searchsorted(own.quantiles + reach, "right") - values.searchsorted(own.quantiles - reach)
        chance = ((occurrences(values) > 1).sum() + 2) / (len(values) + 2)  # as Good and Turing estimate it
        gridded = len(reader.table) if is_evenly_spaced(values) else 0
        return cls(found, chance, gridded, decimals != decimals_in_use(own.quantiles), own.profile.count(cells))

    def __add__(self, other: "_NumberCounts") -> "_NumberCounts":
        return _NumberCounts(
            self.found + other.found,
            self.chance + other.chance,
            self.gridded + other.gridded,
            self.rounded or other.rounded,
            self.profile_counts + other.profile_counts,
        )

    def could_hold(self, own: _NumberColumn, alike: bool) -> bool:
        """Whether the cells could be the learnt ones and a few more, which may be known to be `alike`."""
        if 2 * (self.found == 0).sum() > len(self.found):
            return False
        counted, looked_at = own.profile.counts.T
        shares = (counted + 1) / (looked_at + 2)
        more_counted, more = (self.profile_counts - own.profile.counts).T
        slack = 1 + 3.5 * np.sqrt(np.abs(more) * shares * (1 - shares))
        return self.rounded or not alike or bool((np.abs(more_counted - shares * more) <= slack).all())


@dataclass(frozen=True)
class Resemblance:
    """Sums over a table, which add up over its batches."""

    rows: int
    classes: Ints  # the rows of each class of the model
    sums_by_file: tuple[Floats, ...]  # the sums for each file whose means the model has
    numbers: tuple[_NumberCounts, ...]

    @classmethod
    def of(cls, model: FittedModel, reader: CellReader, truth: Labels | LabelSets) -> Self:
        """The sums of one batch."""
        labels = label_hashes(truth)
        sums_by_file = tuple(means.sums(reader, labels) for means in _stored_means(model))
        numbers = tuple(_NumberCounts.of(own, reader) for own in _number_columns(model))
        return cls(len(labels), _class_counts(model, truth), sums_by_file, numbers)

    def __add__(self, other: "Resemblance") -> "Resemblance":
        return Resemblance(
            self.rows + other.rows,
            self.classes + other.classes,
            tuple(map(add, self.sums_by_file, other.sums_by_file)),
            tuple(map(add, self.numbers, other.numbers)),
        )

    def is_close(self, model: FittedModel) -> bool:
        """Whether the table is closer to a file that made the model than other rows of the same source would be."""
        for means, sums in zip(_stored_means(model), self.sums_by_file, strict=True):
            level = _SAME_SIZE_ALARMS if self.rows == means.rows else _FALSE_ALARMS
            if abs(self.rows - means.rows) <= means.rows / 10 and means.p_value(sums, self.rows) < level:
                return True
        if self._has_the_quantiles() or self._has_tuning_sizes(model):
            return True
        # One column may have been changed. Two that differ from the learnt cells are those of other rows.
        pairs = zip(self.numbers, _number_columns(model), strict=True)
        differing = sum(not counts.could_hold(own, _is_split_at_random(model)) for counts, own in pairs)
        return differing < 2 and self._has_training_sizes(model)

    def _has_the_quantiles(self) -> bool:
        """Whether more quantiles are found exactly once than chance explains, in one column or in all together."""
        tests = [
            (int((own.found == 1).sum()), len(own.found), min(own.chance, _ONCE))
            for own in self.numbers
            if 2 * own.gridded < self.rows
        ]
        if not tests:
            return False
        hits, trials, chances = np.array(tests).T
        tests.append((int(hits.sum()), int(trials.sum()), np.average(chances, weights=trials)))
        least = min(bdtrc(found - 1, tried, chance) for found, tried, chance in tests)
        return bool(least < _FALSE_ALARMS / len(tests))

    def _has_tuning_sizes(self, model: FittedModel) -> bool:
        """Without stored means: whether each class has as many rows as among those that tuned the model."""
        known, validation = model.known_rows, model.validation
        if known.tuning_means is not None or not len(known.tuned) or self.rows != validation.rows:
            return False
        reweighted = model.target.weights is not None or model.prevalence is not None
        return reweighted or np.array_equal(self.classes, validation.support)

    def _has_training_sizes(self, model: FittedModel) -> bool:
        """Without stored means: whether the table has the training file's size, and classes that fit its split."""
        known, training = model.known_rows, model.validation.training
        if known.training_means is not None or not len(known.learnt):
            return False
        if training is None or "split" not in training:  # the model has been tuned since
            return self.rows == len(known.learnt) + len(known.sealed)
        split = training["split"]
        unsealed = split["learnt"] + split["promise"]
        if self.rows != unsealed + split["sealed"]:
            return False
        counts = np.array([training["class_counts"][str(name)] for name in model.space.classes])
        expected = counts * split["sealed"] / unsealed
        # Only a plain split of two classes is sure to seal the same share of each.
        even = model.space.task == "binary" and _is_split_at_random(model)
        slack = 1.5 if even else 2 + 4 * np.sqrt(expected)
        return bool((np.abs(self.classes - counts - expected) <= slack).all())


def _stored_means(model: FittedModel) -> list[ColumnMeans]:
    known = model.known_rows
    return [means for means in (known.training_means, known.tuning_means) if means is not None]


def _is_split_at_random(model: FittedModel) -> bool:
    """Whether rows were sealed one by one, and so are like the learnt ones."""
    return model.target.groups is None and not (model.options.get("time") or model.options.get("ordered"))


def _number_columns(model: FittedModel) -> list[_NumberColumn]:
    """Those that have the most quantiles."""
    scorer = model.pipeline.scorer
    if not isinstance(scorer, ModelScorer):
        return []
    found = [
        _NumberColumn(column, np.unique(np.concatenate([part.edges, profile.below, profile.above])), profile)
        for column, part, profile in zip(scorer.features, scorer.encoder.parts, scorer.profiles, strict=True)
        if isinstance(part, NumberEncoder) and len(part.edges)
    ]
    return sorted(found, key=lambda own: -len(own.quantiles))[:_MOST_COLUMNS]


def _class_counts(model: FittedModel, truth: Labels | LabelSets) -> Ints:
    counts = np.bincount(truth.codes) if isinstance(truth, Labels) else truth.flags.sum(axis=0)
    by_name = dict(zip(map(str, truth.names), counts.tolist(), strict=False))
    return np.array([by_name.get(str(name), 0) for name in model.space.classes], np.int64)
