"""The logits of each kind of predictor, as blocks. A new kind registers its own function here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce, singledispatch
from operator import add

import numpy as np

from seuil.arrays import Array
from seuil.errors import SeuilError
from seuil.export.blocks import Block, join
from seuil.export.calendar_blocks import Calendar
from seuil.export.inputs import Inputs, feature_of_code
from seuil.export.linear_blocks import weighted_features
from seuil.features.calendar import CalendarEncoder
from seuil.features.categories import CategoryEncoder
from seuil.features.cycles import PHASES
from seuil.features.encoder import Encoder
from seuil.kernels.embedding import STEPS_BETWEEN_KNOTS
from seuil.models.blend import Blend
from seuil.models.network import Network
from seuil.models.tabular.category_statistics import CODE_BITS, CategoryStatistics
from seuil.models.tabular.embedding_network import EmbeddingNetwork
from seuil.models.tabular.forest import Forest
from seuil.models.tabular.inputs import FARTHEST, WHOLE_IN_SINGLES, TableInputs
from seuil.models.tabular.table_model import TableModel


@dataclass(frozen=True)
class Reading:
    """What a predictor reads, and what to call the points of each of its outputs."""

    encoder: Encoder
    inputs: Inputs
    titles: Sequence[str]

    def names(self, positions: Sequence[int]) -> list[str]:
        """The names of the encoder's columns at some positions."""
        return [self.encoder.columns[position].name for position in positions]


@singledispatch
def logits_of(predictor: object, reading: Reading) -> Block:
    """Rows × outputs."""
    raise SeuilError("export_of_kind", kind=type(predictor).__name__)


@logits_of.register
def _of_blend(blend: Blend, reading: Reading) -> Block:
    return _weighted_sum([logits_of(member, reading) for member in blend.members], blend.weights)


@logits_of.register
def _of_network(network: Network, reading: Reading) -> Block:
    titles = reading.titles if network.is_linear else None
    return _later_layers(network, weighted_features(reading.encoder, reading.inputs, network.weights[0], titles))


@logits_of.register
def _of_table_model(model: TableModel, reading: Reading) -> Block:
    values, missing = _table_inputs(model.inputs, reading)
    by_head = []
    for head in model.heads:
        if isinstance(head, Forest):
            by_head.append(values.down(head, missing) + head.bias)
        elif isinstance(head, EmbeddingNetwork):
            by_head.append(_later_layers(head.layers, _vectors(head, values, missing) @ head.layers.weights[0]))
        else:
            raise SeuilError("export_of_kind", kind=type(head).__name__)
    return _weighted_sum(by_head, model.weights)


def _weighted_sum(blocks: Sequence[Block], weights: Sequence[float]) -> Block:
    total: Block = reduce(add, (weight * block for block, weight in zip(blocks, weights, strict=True)))
    return total


def _later_layers(network: Network, first_products: Block) -> Block:
    z = first_products + network.biases[0]
    for weights, bias in zip(network.weights[1:], network.biases[1:], strict=True):
        z = z.at_least(0) @ weights + bias
    return z


def _in_singles(values: Block) -> Block:
    return values.at_least(-FARTHEST).at_most(FARTHEST).each("single")


def _table_inputs(table: TableInputs, reading: Reading) -> tuple[Block, Block]:
    """What `TableInputs.transform` gives, rounded alike, since one bit can send a row down another branch."""
    inputs, parts = reading.inputs, reading.encoder.parts
    quantities = []
    if table.numbers:
        quantities.append((inputs.values(reading.names(table.numbers)), inputs.missing(reading.names(table.numbers))))
    for pair in map(reading.names, table.delays):
        moments = inputs.values(pair)
        quantities.append((moments[1] - moments[0], inputs.missing(pair).across("any")))
    found = []
    if quantities:
        values, missing = map(join, zip(*quantities, strict=True))
        values = (values.each("abs") < WHOLE_IN_SINGLES).where(_in_singles(values), values)
        found.append((_in_singles((values - table.centres) / table.spreads), missing))
    for position in table.calendars:
        part, name = parts[position], reading.names([position])
        assert isinstance(part, CalendarEncoder)
        calendar = Calendar(inputs.values(name))
        for cycle, shares in zip(part.cycles, part.shares, strict=True):
            phase = calendar.phase(cycle)
            found.append(
                (phase - (PHASES[cycle] - 1) / 2, inputs.missing(name) | phase.look_up([shares > 0]).equals(0))
            )
    if table.categories:
        features = _features(reading, table.categories)
        found.append((features, features < 0))
    if table.statistics.width:
        numbers = _statistics(table.statistics, _codes(table, reading))
        found.append((numbers, numbers > FARTHEST))  # none is ever missing
    values, missing = map(join, zip(*found, strict=True))
    return values, missing


def _features(reading: Reading, positions: Sequence[int]) -> Block:
    """The position of each category's feature, or −1."""
    parts = [reading.encoder.parts[position] for position in positions]
    tables = [feature_of_code(part) for part in parts if isinstance(part, CategoryEncoder)]
    return reading.inputs.codes(reading.names(positions)).look_up(tables)


def _codes(table: TableInputs, reading: Reading) -> dict[int, Block]:
    """By column: 0 for a value that has no code, and else its code plus 1."""
    codes, exact = {}, dict(zip(table.exact_numbers, table.exact_values, strict=True))
    for position in np.unique(table.statistics.sources).tolist():
        if position in exact:
            name = reading.names([position])
            found = _places(_in_singles(reading.inputs.values(name)), [exact[position]])
            codes[position] = reading.inputs.missing(name).where(0, found)
        else:
            codes[position] = _features(reading, [position]) + 1
    return codes


def _places(values: Block, keys: Sequence[Array]) -> Block:
    """For each column, the place from 1 of its value among its own rising keys; or 0."""
    ranks = values.rank(keys)
    return ranks.look_up([np.append(0, own) for own in keys]).equals(values).where(ranks, 0)


def _statistics(statistics: CategoryStatistics, codes: dict[int, Block]) -> Block:
    blocks = []
    for (one, other), start, end in zip(
        statistics.sources.tolist(), statistics.bounds, statistics.bounds[1:], strict=False
    ):
        keys, numbers = statistics.keys[start:end], statistics.numbers[start:end]
        if one == other:  # its codes are few enough to index a table
            table = np.zeros((int(keys.max(initial=0) >> CODE_BITS) + 2, numbers.shape[1]))
            table[keys >> CODE_BITS] = numbers
            blocks.append(codes[one].at_most(len(table) - 1).look_up([table]))
        else:
            places = _places(codes[one] * 2**CODE_BITS + codes[other], [keys])
            blocks.append(places.look_up([np.pad(numbers, ((1, 0), (0, 0)))]))
    return join(blocks)


def _vectors(network: EmbeddingNetwork, values: Block, missing: Block) -> Block:
    """Each table below has a row for each rank among an input's knots, then one for a missing input."""
    knots, lows, lengths, starts, steps = [], [], [], [], []
    for first, end in zip(network.bounds[:-1], network.bounds[1:], strict=True):
        own = network.knots[first + 1 : end].astype(np.float64)
        rows = np.concatenate([[first + bool(len(own))], np.arange(first + 1, end), [first]])
        is_between = np.zeros(len(rows), np.bool_)
        is_between[1:-2] = True
        length = np.where(
            is_between, network.knots[(rows + 1).clip(max=end - 1)].astype(np.float64) - network.knots[rows], 1
        )
        knots.append(own)
        lows.append(np.where(is_between, network.knots[rows], 0))
        lengths.append(np.where(length > 0, length, 1))
        starts.append(network.table[rows])
        steps.append((network.table[rows + 1] - network.table[rows]) * is_between[:, None])
    ranks = missing.where([len(own) + 1 for own in knots], values.rank(knots))
    ways = ((values - ranks.look_up(lows)) / ranks.look_up(lengths) * STEPS_BETWEEN_KNOTS).each("floor")
    ways = missing.where(0, ways.at_least(0).at_most(STEPS_BETWEEN_KNOTS - 1) / STEPS_BETWEEN_KNOTS)
    return ranks.look_up(starts) + ways.repeated(network.table.shape[1]) * ranks.look_up(steps)
