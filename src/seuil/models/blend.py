"""A weighted sum of predictors' logits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from seuil.arrays import Floats
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder, WordAmounts
from seuil.models.interface import Predictor
from seuil.models.network import Network, compact
from seuil.models.tabular.table_model import TableModel
from seuil.persistence.schema import stored


@stored("blend")
@dataclass(frozen=True)
class Blend(Predictor):
    """No weight is negative, so a blend rises with a column if all its members do."""

    members: tuple[Predictor, ...]
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        if len({member.outputs for member in self.members}) != 1 or len(self.weights) != len(self.members):
            raise ValueError("the members do not go together")

    @property
    def outputs(self) -> int:
        """How many logits a row gets."""
        return self.members[0].outputs

    def accepts(self, encoder: Encoder) -> bool:
        """Whether all its members do."""
        return all(member.accepts(encoder) for member in self.members)

    def logits(self, rows: EncodedRows) -> Floats:
        """Rows × outputs."""
        return self._sum(lambda member: member.logits(rows))

    @property
    def reference_logits(self) -> Floats:
        """The weighted sum of its members'."""
        return self._sum(lambda member: member.reference_logits)

    def contributions(self, rows: EncodedRows, toward: Floats) -> Floats:
        """The weighted sum of its members'."""
        return self._sum(lambda member: member.contributions(rows, toward))

    def contributions_by_output(self, rows: EncodedRows) -> Floats:
        """The weighted sum of its members'."""
        return self._sum(lambda member: member.contributions_by_output(rows))

    def mean_contributions(self, rows: EncodedRows) -> Floats:
        """The weighted sum of its members'."""
        return self._sum(lambda member: member.mean_contributions(rows))

    def word_contributions(self, rows: EncodedRows, toward: Floats) -> WordAmounts:
        """The weighted sum of those of its members that read text."""
        found = (member.word_contributions(rows, toward) for member in self.members)
        read = [(own, weight) for own, weight in zip(found, self.weights, strict=True) if len(own.rows)]
        if not read:
            return WordAmounts.joined([])
        return read[0][0]._replace(amounts=np.sum([weight * own.amounts for own, weight in read], axis=0))

    def _sum(self, of_member: Callable[[Predictor], Floats]) -> Floats:
        return np.asarray(sum(w * of_member(member) for member, w in zip(self.members, self.weights, strict=True)))


def weighted_sum(predictors: Sequence[Predictor], weights: Sequence[float]) -> Predictor:
    """The plainest predictor with these logits: linear models become one, and so do models of the same inputs."""
    if list(weights) == [1]:
        return predictors[0]
    linear: list[tuple[Network, float]] = []
    tables: dict[int, list[tuple[TableModel, float]]] = {}
    others: list[tuple[Predictor, float]] = []
    for part, weight in parts_of(predictors, weights):
        if isinstance(part, Network) and part.is_linear:
            linear.append((part, weight))
        elif isinstance(part, TableModel):
            tables.setdefault(id(part.inputs), []).append((part, weight))
        else:
            others.append((part, weight))
    merged: list[tuple[Predictor, float]] = [(_linear_sum(linear), 1.0)] if linear else []
    merged += [*((_table_sum(own), 1.0) for own in tables.values()), *others]
    members, shares = zip(*merged, strict=True)
    return members[0] if shares == (1,) else Blend(members, shares)


def mean_of(predictors: Sequence[Predictor]) -> Predictor:
    """The predictor whose logits are the mean of theirs."""
    return weighted_sum(predictors, [1 / len(predictors)] * len(predictors))


def parts_of(predictors: Sequence[Predictor], weights: Sequence[float]) -> Iterator[tuple[Predictor, float]]:
    """Each predictor with its weight; for a blend, its members with theirs."""
    for predictor, weight in zip(predictors, weights, strict=True):
        if isinstance(predictor, Blend):
            yield from parts_of(predictor.members, [weight * own for own in predictor.weights])
        else:
            yield predictor, float(weight)


def _linear_sum(parts: list[tuple[Network, float]]) -> Network:
    precision = np.promote_types(parts[0][0].weights[0].dtype, np.float32)
    slopes = sum(weight * network.weights[0].astype(precision) for network, weight in parts)
    biases = sum(weight * network.biases[0] for network, weight in parts)
    return compact(Network((np.asarray(slopes),), (np.asarray(biases),)))


def _table_sum(parts: list[tuple[TableModel, float]]) -> TableModel:
    heads = tuple(head for model, _ in parts for head in model.heads)
    return TableModel(parts[0][0].inputs, heads, tuple(w * own for model, w in parts for own in model.weights))
