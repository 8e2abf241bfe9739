"""A weighted sum of predictors' logits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from seuil.arrays import Floats
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Contributions, Encoder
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
        return np.asarray(sum(w * member.logits(rows) for member, w in zip(self.members, self.weights, strict=True)))

    def contributions(self, rows: EncodedRows, toward: Floats) -> list[Contributions]:
        """The weighted sum of its members'."""
        totals: list[Contributions] = [{} for _ in toward]
        for member, weight in zip(self.members, self.weights, strict=True):
            for total, own in zip(totals, member.contributions(rows, toward), strict=True):
                for key, amount in own.items():
                    total[key] = total.get(key, 0.0) + weight * amount
        return totals


def weighted_sum(predictors: Sequence[Predictor], weights: Sequence[float]) -> Predictor:
    """The plainest predictor with these logits: linear models become one, and so do models of the same inputs."""
    if list(weights) == [1]:
        return predictors[0]
    linear: list[tuple[Network, float]] = []
    tables: dict[int, list[tuple[TableModel, float]]] = {}
    others: list[tuple[Predictor, float]] = []
    for part, weight in parts_of(predictors, weights):
        if isinstance(part, Network) and len(part.weights) == 1:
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
