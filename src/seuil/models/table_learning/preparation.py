"""What trees and networks learn from, made once for each set of training rows."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from seuil.arrays import Array, Floats, Ints, Singles
from seuil.kernels.threads import blocks
from seuil.models.blend import mean_of, parts_of, weighted_sum
from seuil.models.examples import Examples
from seuil.models.interface import Predictor
from seuil.models.linear import base_learner
from seuil.models.scoring import best_temperature, logits_of
from seuil.models.table_learning.exact_values import exact_values
from seuil.models.tabular.category_statistics import KeyedRows
from seuil.models.tabular.inputs import TableInputs, needs_linear_base
from seuil.models.tabular.table_model import Head, TableModel

_BASE_FOLDS = 3
_BLOCK_ROWS = 50_000


@dataclass(frozen=True)
class Sample:
    """Rows as the kernels take them. A head learns what to add to the `offsets`."""

    inputs: Singles
    offsets: Singles  # rows × outputs
    codes: Array  # the class of each row under a softmax; else empty
    flags: Array  # rows × outputs, 0 or 1, under sigmoids; else empty
    weights: Singles


@dataclass(frozen=True)
class Preparation:
    """Inputs and a linear base that were fitted on some rows, and those rows as new ones would look."""

    examples: Examples
    rows: Ints
    inputs: TableInputs
    prior: Floats
    base: Predictor | None
    base_weight: float
    own_statistics: Singles
    own_offsets: Floats | None

    def training_sample(self) -> Sample:
        """The rows that it was fitted on. What draws on labels is cross-fitted, so that it tells no row its own."""
        inputs = _unlabelled(self.examples).matrix[self.rows]
        inputs[:, inputs.shape[1] - self.own_statistics.shape[1] :] = self.own_statistics
        return self._sample(self.rows, inputs, self.own_offsets)

    def new_sample(self, rows: Ints) -> Sample:
        """Other rows."""
        inputs = _unlabelled(self.examples).matrix[rows]
        if self.inputs.statistics.width:
            inputs = self.inputs.transform(self.examples.inputs.take(rows, with_matrix=False))
        offsets = None if self.base is None else self.base_weight * logits_of(self.base, self.examples, rows)
        return self._sample(rows, inputs, offsets)

    def other_sample(self, examples: Examples) -> Sample:
        """Rows of other examples, which have the same encoder and weights of the same scale."""
        rows, offsets = np.arange(len(examples)), np.tile(self.bias, (len(examples), 1))
        if self.base is not None:
            offsets += self.base_weight * logits_of(self.base, examples, rows)
        inputs, targets = self.inputs.transform(examples.inputs), examples.kernel_targets(rows)
        return Sample(inputs, offsets.astype(np.float32), *targets, examples.weights.astype(np.float32))

    @property
    def bias(self) -> Floats:
        """What a head must add to its own logits, beside the base's."""
        return self.prior if self.base is None else (1 - self.base_weight) * self.prior

    def predictor(self, head: Head) -> Predictor:
        """The whole model around a head, which holds the `bias`."""
        model = TableModel(self.inputs, (head,), (1.0,))
        return model if self.base is None else weighted_sum([self.base, model], [self.base_weight, 1.0])

    def _sample(self, rows: Ints, inputs: Singles, base_logits: Floats | None) -> Sample:
        examples = self.examples
        offsets = np.empty((len(rows), examples.outputs), np.float32)
        offsets[:] = self.bias if base_logits is None else self.bias + base_logits
        weights = examples.weights[rows] / examples.weights[self.rows].mean()
        return Sample(inputs, offsets, *examples.kernel_targets(rows), weights.astype(np.float32))


def input_count(examples: Examples) -> int:
    """How many inputs the examples give. A table of texts alone gives none."""
    return int(_unlabelled(examples).matrix.shape[1]) if examples.inputs.encoder.columns else 0


def prepared(examples: Examples, rows: Ints) -> Preparation:
    """Fit on some rows all that comes before a head. Every learner that asks for the same rows shares the work."""
    return examples.shared(("preparation", hashlib.sha256(rows.tobytes()).digest()), lambda: _prepare(examples, rows))


def bag(predictors: Sequence[Predictor], examples: Examples) -> Predictor:
    """The mean of the folds' fits. All read the statistics of every row, which are surer and are stored once."""
    known, rows = _unlabelled(examples), np.arange(len(examples))
    inputs = examples.shared("inputs", lambda: replace(known.inputs, statistics=known.keyed.statistics(examples, rows)))
    parts, weights = zip(*parts_of([mean_of(predictors)], [1.0]), strict=True)
    return weighted_sum([replace(p, inputs=inputs) if isinstance(p, TableModel) else p for p in parts], weights)


@dataclass(frozen=True)
class _Unlabelled:
    """The inputs of all the rows, with statistics of 0."""

    inputs: TableInputs
    keyed: KeyedRows
    matrix: Singles


def _unlabelled(examples: Examples) -> _Unlabelled:
    def fit() -> _Unlabelled:
        inputs, keyed = TableInputs.fit(examples.inputs, examples.outputs, exact_values(examples))
        matrix = np.empty((len(examples), len(inputs.owners(examples.inputs.encoder))), np.float32)
        for span in blocks(len(examples), _BLOCK_ROWS):
            matrix[span] = inputs.transform(examples.inputs.take(span, with_matrix=False))
        return _Unlabelled(inputs, keyed, matrix)

    return examples.shared("unlabelled inputs", fit)


def _prepare(examples: Examples, rows: Ints) -> Preparation:
    known, prior = _unlabelled(examples), examples.prior(rows)
    inputs = known.inputs
    if inputs.statistics.width:
        inputs = replace(inputs, statistics=known.keyed.statistics(examples, rows))
    base, weight, offsets = None, 0.0, None
    if needs_linear_base(examples.inputs.encoder):
        base, weight, offsets = _linear_base(examples, rows, prior)
    return Preparation(
        examples, rows, inputs, prior, base, weight, known.keyed.cross_fitted(examples, rows, 0), offsets
    )


def _linear_base(examples: Examples, rows: Ints, prior: Floats) -> tuple[Predictor, float, Floats]:
    """A linear model of the rows, its weight, and their weighted logits.

    A model of text knows its own rows by heart, so their logits then come from fits on the other rows.
    """
    learner = base_learner(examples)
    base = learner.fit(examples, rows, 0).predictor
    logits = logits_of(base, examples, rows)
    units = examples.units_of(rows)
    if not examples.sparse or units.max() < _BASE_FOLDS:
        return base, 1.0, logits
    parts = np.random.default_rng(0).permutation(units.max() + 1)[units] % _BASE_FOLDS
    for part in range(_BASE_FOLDS):
        inner = learner.fit(examples, rows[parts != part], part + 1).predictor
        logits[parts == part] = logits_of(inner, examples, rows[parts == part])
    weight = best_temperature(examples, rows, logits, prior)
    return base, weight, weight * logits
