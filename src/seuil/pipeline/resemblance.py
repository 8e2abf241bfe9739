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
from seuil.features.tolerant_cells import CellReader, decimals_in_use
from seuil.inputs.labels import Labels, LabelSets
from seuil.pipeline.census import Census, is_evenly_spaced
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.known_rows import label_hashes
from seuil.pipeline.scorers import ModelScorer

_FALSE_ALARMS = 1e-3
_SAME_SIZE_ALARMS = 5e-3  # for a table that has the very number of rows, which is some evidence by itself
_MOST_COLUMNS = 12
_ONCE = 0.4  # whatever its frequency, a value occurs exactly once in a new sample with a chance under this
_SINGLE_ERROR = 1.2e-7


@dataclass(frozen=True)
class Resemblance:
    """Sums over a table, which add up over its batches."""

    rows: int
    classes: Ints  # the rows of each class of the model
    censuses: tuple[Floats, ...]  # the sums for each census that the model has
    # An encoder's quantiles are cells of learnt rows. For each column that has some, how often each is found here.
    quantiles: tuple[Ints, ...]
    chances: Floats  # for each of those columns, the chance that an unrelated cell is found here
    gridded: Ints  # for each of them, the rows of the batches in which its numbers fill a grid

    @classmethod
    def of(cls, model: FittedModel, reader: CellReader, truth: Labels | LabelSets) -> Self:
        """The sums of one batch."""
        labels = label_hashes(truth)
        censuses = tuple(census.sums(reader, labels) for census in _censuses(model))
        quantiles, chances, gridded = [], [], []
        for column, edges in _quantiles(model):
            values = reader.values(column) if reader.table.has(column.name) else np.zeros(0)
            values = np.sort(values[~np.isnan(values)])
            reach = 0.5 * 10.0 ** -decimals_in_use(values[:: 1 + len(values) // 1_000]) + _SINGLE_ERROR * np.abs(edges)
            quantiles.append(values.searchsorted(edges + reach, "right") - values.searchsorted(edges - reach))
            chances.append(((occurrences(values) > 1).sum() + 2) / (len(values) + 2))  # as Good and Turing estimate it
            gridded.append(len(labels) if is_evenly_spaced(values) else 0)
        classes = _class_counts(model, truth)
        return cls(len(labels), classes, censuses, tuple(quantiles), np.array(chances), np.array(gridded, np.int64))

    def __add__(self, other: "Resemblance") -> "Resemblance":
        return Resemblance(
            self.rows + other.rows,
            self.classes + other.classes,
            tuple(map(add, self.censuses, other.censuses)),
            tuple(map(add, self.quantiles, other.quantiles)),
            self.chances + other.chances,
            self.gridded + other.gridded,
        )

    def is_close(self, model: FittedModel) -> bool:
        """Whether the table is closer to a file that made the model than other rows of the same source would be."""
        if self._has_the_quantiles():
            return True
        for census, sums in zip(_censuses(model), self.censuses, strict=True):
            level = _SAME_SIZE_ALARMS if self.rows == census.rows else _FALSE_ALARMS
            if abs(self.rows - census.rows) <= census.rows / 10 and census.p_value(sums, self.rows) < level:
                return True
        # One column may have been changed. Two that lack most of their quantiles are those of other rows.
        refuted = sum((found == 0).mean() > 0.5 for found in self.quantiles) > 1
        return not refuted and (self._has_training_sizes(model) or self._has_tuning_sizes(model))

    def _has_the_quantiles(self) -> bool:
        """Whether more quantiles are found exactly once than chance explains, in one column or in all together."""
        tests = [
            (int((found == 1).sum()), len(found), min(chance, _ONCE))
            for found, chance, gridded in zip(self.quantiles, self.chances, self.gridded, strict=True)
            if 2 * gridded < self.rows
        ]
        if not tests:
            return False
        hits, trials, chances = np.array(tests).T
        tests.append((int(hits.sum()), int(trials.sum()), np.average(chances, weights=trials)))
        least = min(bdtrc(found - 1, tried, chance) for found, tried, chance in tests)
        return bool(least < _FALSE_ALARMS / len(tests))

    def _has_tuning_sizes(self, model: FittedModel) -> bool:
        """Without a census: whether the table has as many rows of each class as those that the model was tuned on."""
        known, validation = model.known_rows, model.validation
        if known.tuning_census is not None or not len(known.tuned) or self.rows != validation.rows:
            return False
        reweighted = model.target.weights is not None or model.prevalence is not None
        return reweighted or np.array_equal(self.classes, validation.support)

    def _has_training_sizes(self, model: FittedModel) -> bool:
        """Without a census: whether the table has as many rows as the training file, and classes that fit its split."""
        known, training = model.known_rows, model.validation.training
        if known.training_census is not None or not len(known.learnt):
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
        even = model.space.task == "binary" and not {"time", "groups", "ordered"} & set(model.options)
        slack = 2.0 if even else 2 + 4 * np.sqrt(expected)
        return bool((np.abs(self.classes - counts - expected) <= slack).all())


def _censuses(model: FittedModel) -> list[Census]:
    known = model.known_rows
    return [census for census in (known.training_census, known.tuning_census) if census is not None]


def _quantiles(model: FittedModel) -> list[tuple[Column, Floats]]:
    scorer = model.pipeline.scorer
    if not isinstance(scorer, ModelScorer):
        return []
    found = [
        (column, np.unique(np.concatenate([part.edges, profile.below, profile.above])))
        for column, part, profile in zip(scorer.features, scorer.encoder.parts, scorer.profiles, strict=True)
        if isinstance(part, NumberEncoder) and len(part.edges)
    ]
    return sorted(found, key=lambda pair: -len(pair[1]))[:_MOST_COLUMNS]


def _class_counts(model: FittedModel, truth: Labels | LabelSets) -> Ints:
    counts = np.bincount(truth.codes) if isinstance(truth, Labels) else truth.flags.sum(axis=0)
    by_name = dict(zip(map(str, truth.names), counts.tolist(), strict=False))
    return np.array([by_name.get(str(name), 0) for name in model.space.classes], np.int64)
