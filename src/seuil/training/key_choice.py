"""Which match keys a model keeps: the coarsest that still tell its rows apart, and one that spares each column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seuil.arrays import Bools, Floats, Hashes, Ints
from seuil.features.columns import Column
from seuil.features.fingerprints import occurrences
from seuil.features.tolerant_cells import AS_WRITTEN, FINEST, PRECISIONS, CellReader, Precision
from seuil.kernels.hashing import mix
from seuil.pipeline.match_keys import KeyKind, MatchKey, Part, key_hashes
from seuil.pipeline.short_hashes import ShortHashes

Block = tuple[Column, ...]

_SAMPLE = 10_000  # rows on which keys are tried
_COMMON = 2.0**-5  # a row that a new one equals with a greater chance is not known by that key
_OFTEN = 2.0**-8  # cells that new rows share with training rows more often than this do not tell rows apart well
_NAME_BITS = 16  # ids and groups: a stranger's matches with a chance of 2 to the minus this
_WITNESS_BITS = 3  # what a witness's cells must tell, so that its hash of 2 bits leaves most guesses wrong
_WITNESS_CLASHES = 0.25
_MOST_WITNESSES = 4
_LONGEST_CYCLE = 32  # rows
_TEXT_ENDS = 32  # letters
_LARGE = 100_000  # rows


@dataclass(frozen=True)
class _Budget:
    """What keys may cost."""

    bits: int  # of each hash, beyond those that number the rows
    blocks: int  # into which columns are dealt, each to be left out in turn
    apart: int  # keys that share no column, in a wide table
    precisions: int  # at which a key that leaves out a block may be kept


@dataclass(frozen=True)
class _Trial:
    """How well a key tells rows apart."""

    rare: Bools  # the rows that it is kept for
    chance: float  # that a new row has the same cells as one of those


@dataclass(frozen=True)
class KeyMaker:
    """Makes the keys of the rows of one table."""

    reader: CellReader
    fingerprints: Hashes
    parts: Mapping[Part, Ints]  # the rows of each

    def cell_keys(self, columns: Sequence[Column]) -> list[MatchKey]:
        """Keys by which a row is known after its numbers are rounded and any one column is changed."""
        rows = len(self.fingerprints)
        budget = _Budget(20, 6, 4, 2) if rows <= _LARGE else _Budget(14, 4, 3, 1)
        keys = []
        for block, precision in self._sample(columns).plan(
            sorted(columns, key=lambda column: column.name), rows, budget
        ):
            trial = self._try(block, precision, rows)
            if trial.rare.any() and trial.chance <= _COMMON:
                # Clashes of hashes are made twice as likely as equal cells, so that most guesses that match are wrong.
                clashes = max(2 * trial.chance, 2.0**-budget.bits)
                hashes = key_hashes(self.reader, block, precision)
                keys += self._keys("cells", block, precision, hashes, trial.rare, clashes, trial.chance)
        return keys

    def id_keys(self, column: Column, named: bool, others: Sequence[Column]) -> list[MatchKey]:
        """The keys of an identifier, with witnesses among the `others`."""
        precision = name_precision(self.reader, column)
        ids = self.reader.names(column, precision)
        numbers = _as_numbering(self.reader.values(column))
        kind: KeyKind = "id" if named else "code" if numbers is None else "numbering"
        order = np.argsort(self.fingerprints) if numbers is None else np.lexsort((self.fingerprints, numbers))
        blocks, coarse = self._sample(others).witness_blocks(sorted(others, key=lambda other: other.name))
        witnesses = []
        for block in blocks:
            chance = _agreement(key_hashes(self.reader, block, coarse)[order])
            if chance < _WITNESS_CLASHES:
                columns = (column, *block)
                hashes = key_hashes(self.reader, columns, coarse)
                witnesses += self._keys("cells", columns, coarse, hashes, ids > 0, _WITNESS_CLASHES, chance, True)
        keys = self._keys(kind, (column,), precision, ids, ids > 0, 2.0**-_NAME_BITS)
        return [replace(key, witnesses=tuple(own for own in witnesses if own.part == key.part)) for key in keys]

    def group_keys(self, column: Column, precision: Precision) -> list[MatchKey]:
        """The keys of a column of groups, which hold each group once."""
        groups = self.reader.names(column, precision)
        first = np.zeros(len(groups), np.bool_)
        for rows in self.parts.values():
            first[rows[np.unique(groups[rows], return_index=True)[1]]] = True
        return self._keys("group", (column,), precision, groups, first & (groups > 0), 2.0**-_NAME_BITS)

    def plan(self, columns: Sequence[Column], rows: int, budget: _Budget) -> list[tuple[Block, Precision]]:
        """The columns and the precision of each key, for a table of so many `rows` of which this is a sample."""
        sure = 2.0 ** -(budget.bits + 1)
        for precision in PRECISIONS[:2]:
            blocks = self._blocks_apart(columns, precision, np.log2(sure / rows), 0.99, budget.apart)
            if len(blocks) >= 3 and all(self._try(block, precision, rows).chance <= 16 * sure for block in blocks):
                return [(block, precision) for block in blocks]
        whole = tuple(columns)
        naming, hinting = self._precisions(whole, rows, sure)
        plan = [(whole, precision) for precision in naming + hinting]
        for hand in self._dealt(columns, budget.blocks):
            if block := tuple(column for column in columns if column not in hand):
                naming, _ = self._precisions(block, rows, sure)
                plan += [(block, precision) for precision in naming[: budget.precisions]]
        for column in columns:  # where only a text tells rows apart, a corrected one is known by either end
            rest = tuple(other for other in columns if other != column)
            if column.role == "text" and (not rest or self._try(rest, FINEST, rows).chance > _OFTEN):
                plan += [((column,), replace(FINEST, letters=letters)) for letters in (_TEXT_ENDS, -_TEXT_ENDS)]
        return list(dict.fromkeys(plan))

    def _precisions(self, block: Block, rows: int, sure: float) -> tuple[list[Precision], list[Precision]]:
        """The precisions at which a block names its rows, finest first; and the next, which only hints at them.

        The first is the coarsest that does as well as any. The others are for files rounded to 2, 1 or 0 decimals.
        """
        trials = {precision: self._try(block, precision, rows) for precision in PRECISIONS}
        most_rows = trials[FINEST].rare.sum()
        clear = [p for p, trial in trials.items() if trial.chance <= _OFTEN and trial.rare.sum() >= 0.9 * most_rows]
        naming: list[Precision] = []
        for decimals in (FINEST.decimals, 2, 1, 0):
            within = [precision for precision in PRECISIONS if precision.decimals <= decimals]
            if naming and within[-1] not in clear:
                return list(dict.fromkeys([*naming, *clear[:1]])), within[-1:]
            best = trials[within[-1]]
            chance, rare = max(sure, 2 * best.chance), 0.999 * best.rare.sum()
            naming.append(next(p for p in within if trials[p].chance <= chance and trials[p].rare.sum() >= rare))
        return list(dict.fromkeys(naming)), []

    def witness_blocks(self, columns: Sequence[Column]) -> tuple[list[Block], Precision]:
        """A few small blocks of columns, and the coarsest precision that gives the most of them."""
        options = [(self._blocks_apart(columns, p, -_WITNESS_BITS, 0.5, _MOST_WITNESSES), p) for p in PRECISIONS[:3]]
        return max(options, key=lambda option: len(option[0]))

    def _sample(self, columns: Sequence[Column]) -> "KeyMaker":
        """Some rows of some columns, whatever their order in the table."""
        if len(self.fingerprints) <= _SAMPLE:
            return self
        rows = np.argpartition(self.fingerprints, _SAMPLE)[:_SAMPLE]
        return KeyMaker(self.reader.take(rows, columns), self.fingerprints[rows], {})

    def _try(self, block: Block, precision: Precision, rows: int) -> _Trial:
        """Judge rows by how rare their cells are; then, as columns may go together, by how often they do coincide."""
        chances = np.exp2(sum(self.reader.log_chances(column, precision) for column in block)) * rows
        rare = chances <= _COMMON
        observed = self._coinciding(key_hashes(self.reader, block, precision), rare) * rows / len(rare) ** 2
        return _Trial(rare, float(max(np.sort(chances[rare]).sum() / len(rare), observed)))

    def _coinciding(self, hashes: Hashes, among: Bools) -> int:
        """How many of some rows have the hash of another row, which is not the same record twice."""
        if not among.any() or np.diff(np.sort(hashes)).all():
            return 0
        counts = occurrences(hashes)
        shared = counts > 1
        return int((among[shared] & (counts[shared] > occurrences((hashes + self.fingerprints)[shared]))).sum())

    def _by_information(self, columns: Sequence[Column], precision: Precision) -> list[tuple[Column, float]]:
        """Columns with the bits that a cell tells on average, from the most to the fewest."""
        bits = [-round(float(self.reader.log_chances(column, precision).clip(min=-64).mean()), 6) for column in columns]
        return sorted(zip(columns, bits, strict=True), key=lambda pair: -pair[1])

    def _dealt(self, columns: Sequence[Column], count: int) -> list[list[Column]]:
        """Columns dealt into hands that tell about as much as each other."""
        hands: list[list[Column]] = [[] for _ in range(min(count, len(columns)))]
        totals = np.zeros(len(hands))
        for column, bits in self._by_information(columns, FINEST):
            lightest = int(totals.argmin())
            hands[lightest].append(column)
            totals[lightest] += bits
        return hands

    def _blocks_apart(
        self, columns: Sequence[Column], precision: Precision, log_chance: float, share: float, most: int
    ) -> list[Block]:
        """Blocks that share no column, in each of which a `share` of the rows are rarer than a chance."""
        blocks: list[Block] = []
        block: Block = ()
        total: Floats = np.zeros(len(self.fingerprints))
        for column, _ in self._by_information(columns, precision):
            block, total = (*block, column), total + self.reader.log_chances(column, precision)
            if (total <= log_chance).mean() >= share:
                blocks.append(block)
                block, total = (), np.zeros_like(total)
        return blocks[:most]

    def _keys(
        self,
        kind: KeyKind,
        columns: Block,
        precision: Precision,
        hashes: Hashes,
        kept: Bools,
        clashes: float,
        equal_cells: float = 0.0,
        each_part: bool = False,
    ) -> list[MatchKey]:
        """A key for each part. The chances are that a new row matches some row of the table, or of `each_part`."""
        salt = int(mix(self.fingerprints.sum(keepdims=True) + hashes.sum(keepdims=True))[0] >> np.uint64(12))
        keys = []
        for part, rows in self.parts.items():
            if len(own := hashes[rows[kept[rows]]]):
                count = len(own) if each_part else int(kept.sum())
                span = int(count / clashes)
                short = ShortHashes.of(own, span, salt)
                keys.append(MatchKey(kind, part, columns, precision, short, 1 / span + equal_cells / count))
        return keys


def name_precision(reader: CellReader, column: Column) -> Precision:
    """For ids or groups: case and leading zeros are set aside, unless they tell some apart."""
    folded, written = (len(np.unique(reader.names(column, precision))) for precision in (FINEST, AS_WRITTEN))
    return FINEST if folded == written else AS_WRITTEN


def _as_numbering(ids: pl.Series) -> Floats | None:
    """The number in each id, if those are consecutive or nearly, perhaps after one of a few prefixes."""
    numbers = ids.str.extract(r"(\d+)\D*$").cast(pl.Float64, strict=False)
    few_prefixes = 10 * ids.str.replace_all(r"\d+", "").n_unique() <= len(ids) + 10
    known = numbers.drop_nulls().to_numpy()
    return numbers.to_numpy() if few_prefixes and len(known) and np.ptp(known) < 20 * len(ids) else None


def _agreement(cells: Hashes) -> float:
    """The chance that the row of the same id in another file has the same cells, given cells in the order of the ids.

    It is high for a column by which files are sorted, or one that goes through a cycle.
    """
    lags = range(1, min(_LONGEST_CYCLE, len(cells) // 4) + 1)
    at_random = occurrences(cells).mean() / len(cells)
    return float(max([at_random, *((cells[lag:] == cells[:-lag]).mean() for lag in lags)]))
