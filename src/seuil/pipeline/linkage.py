"""Which matches to believe. A short hash also matches by chance, so each key is judged over the whole table."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc, pdtrc

from seuil.arrays import Array, Bools, Hashes, Ints
from seuil.pipeline.exact_matches import SEALED, UNKNOWN
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.hash_split import HashSplit, Overlap
from seuil.pipeline.match_keys import PARTS, MatchKey
from seuil.pipeline.row_matches import KeyHits, RowMatches, group_position

_FALSE_ALARMS = 1e-4  # for each key
_UNLIKELY = 0.02  # enough for a group or a copy: to leave out a new one costs little, and to score a learnt one much
_LEAST_EXCESS = 4  # hits, as a multiple of those that chance would give
_MOST_MISTAKEN = 0.015  # the share of new rows that one key may take for known ones
_STEADY = 0.98
_FEW_IDS = 12  # too few for witnesses to speak for them


@dataclass(frozen=True)
class Linkage:
    """The rows and the groups of a table that are known to a model."""

    tags: Hashes  # of rows, in rising order
    parts: Array  # of each of those
    used_groups: tuple[Hashes, ...]  # for each column of groups, those that had a learnt or a tuned row
    sealed_groups: tuple[Hashes, ...]
    found: Ints  # how many distinct rows of each part are there
    suspected: int  # rows that seem to have made the model, but cannot be told from the others
    doubtful_ids: dict[str, int]  # by column: the rows known by an id that their other cells do not bear out
    resembles: bool  # whether the table as a whole is too like a file that made the model to be another
    overlap: Overlap | None  # with the rows that a split by hash placed
    split: HashSplit | None  # if the table holds so many of those that its rows go by their places


def link(model: FittedModel, matches: RowMatches) -> Linkage:
    """Believe the fingerprints, then the keys from the surest down, then follow the groups."""
    linker = _Linker(model, matches)
    keys = sorted(zip(model.known_rows.keys, matches.hits, strict=True), key=lambda pair: pair[0].chance)
    for key, hits in keys:
        if key.kind != "group" and len(hits.tags):
            linker.weigh(key, hits)
    parts = linker.parts[linker.rows_of(matches.matched.tags)]
    used = [np.setdiff1d(groups[parts < SEALED], np.uint64(0)) for groups in matches.matched.groups]
    sealed = [np.setdiff1d(groups[parts == SEALED], np.uint64(0)) for groups in matches.matched.groups]
    for key, hits in keys:
        if key.kind == "group":
            side, position = sealed if key.part == "sealed" else used, group_position(model, key)
            side[position] = np.union1d(side[position], _other_groups(key, hits, side[position]))
    suspected = max(matches.suspected if not linker.found.any() else 0, linker.suspected())
    resembles = matches.resemblance.is_close(model)
    split = model.known_rows.hash_split
    overlap = None if split is None or matches.sketched is None else matches.sketched.overlap(split)
    return Linkage(
        linker.tags,
        linker.parts,
        tuple(used),
        tuple(sealed),
        linker.found,
        suspected,
        linker.doubtful_ids,
        resembles,
        overlap,
        split if overlap and overlap.holds else None,
    )


class _Linker:
    """The part of each distinct row, as far as the keys weighed so far have settled it."""

    def __init__(self, model: FittedModel, matches: RowMatches) -> None:
        self.tags, firsts = np.unique(matches.matched.tags, return_index=True)
        self.parts = matches.exact_parts[firsts]
        self._exact = self.parts != UNKNOWN
        self.fingerprints = matches.matched.fingerprints[firsts]
        self.stored = np.array([len(model.known_rows.by_part[part]) for part in PARTS])
        self.found = np.array([len(np.unique(self.fingerprints[self.parts == part])) for part in range(len(PARTS))])
        self.doubtful_ids: dict[str, int] = {}
        self._suspicions: list[tuple[Ints, float]] = []  # rows that hit a weak key, and how many chance explains

    def rows_of(self, tags: Hashes) -> Ints:
        """The numbers of the rows that have these tags."""
        order = tags.argsort()  # a search in order stays in the processor's cache
        rows = np.empty(len(tags), np.int64)
        rows[order] = self.tags.searchsorted(tags[order])
        return rows

    def suspected(self) -> int:
        """About how many of the rows that are still unknown made the model."""
        excesses = [(int((self.parts[rows] == UNKNOWN).sum()), chance) for rows, chance in self._suspicions]
        return max((round(hits - chance) for hits, chance in excesses if _is_beyond(hits, chance, 2)), default=0)

    def weigh(self, key: MatchKey, hits: KeyHits) -> None:
        """Give a key's part to the unknown rows that hit it, if far more do than would by chance.

        A hash whose row has been found is taken. Hits on the free hashes are edited rows; hits on the taken ones are
        edited copies, which takes more evidence.
        """
        part, rows, places = PARTS.index(key.part), self.rows_of(hits.tags), hits.places
        unknown, owners = self.parts[rows] == UNKNOWN, self.parts[rows] == part
        if not unknown.any():
            return
        room = key.hashes.repeats() - np.bincount(places[owners], minlength=key.hashes.count)
        free = unknown & (room[places] > 0)

        # Training rows cannot show that cells coincide less than once among them. Only in a table that is known to
        # hold those rows is a lower estimate good enough.
        cautious = 2 * max(key.chance, 1 / self.stored.sum() ** 2) if key.kind == "cells" else key.chance
        familiar = bool(2 * self.found.sum() > self.stored.sum())
        steady = familiar and bool(owners.sum() >= _STEADY * self.found[part])
        edited = _is_believed(key, hits, free, int(room.clip(min=0).sum()), None if familiar else cautious)
        if edited and self._is_borne_out(key, hits, free, steady):
            distinct_rows = len(np.unique(self.fingerprints[rows[free]]))
            self.found[part] += min(distinct_rows, room[np.unique(places[free])].sum())
            self.parts[rows[free]] = part
        if key.kind == "cells" and part != SEALED:
            self._suspicions.append((np.unique(rows[free]), hits.probes * room.clip(min=0).sum() * cautious))
        copies = unknown & ~free
        if not _is_believed(key, hits, copies, key.hashes.count, cautious):
            # Where rows were edited, a record that came twice may have been edited once.
            unlikely = edited and hits.probes * key.hashes.count * key.chance < _UNLIKELY
            copies &= np.isin(places, places[owners & self._exact[rows]]) if unlikely else False
        if copies.any() and self._is_borne_out(key, hits, copies, steady):
            self.parts[rows[copies]] = part

    def _is_borne_out(self, key: MatchKey, hits: KeyHits, chosen: Bools, steady: bool) -> bool:
        """Whether some hits on an identifier are the same rows, rather than other rows under the same ids.

        An identifier is `steady` if the many rows that are known by their cells have all kept theirs.
        """
        if key.kind == "cells":
            return True
        count, witnessed = int(chosen.sum()), hits.witnessed[chosen]
        for witness, agreeing in zip(key.witnesses, witnessed.sum(axis=0).tolist(), strict=True):
            chance = witness.chance * witness.hashes.count
            if agreeing > count * (1 + chance) / 2 and bdtrc(agreeing - 1, count, chance) < 10 * _FALSE_ALARMS:
                return True
        if key.kind == "numbering":
            return steady and count < _FEW_IDS and bool(2 * witnessed.sum() >= witnessed.size)
        believed = key.kind == "id" or steady or 2 * count > key.hashes.count
        if believed and key.witnesses and key.part != "sealed" and count >= _FEW_IDS:
            name = key.columns[0].name
            self.doubtful_ids[name] = self.doubtful_ids.get(name, 0) + count
        return believed


def _is_believed(key: MatchKey, hits: KeyHits, chosen: Bools, hashes: int, cautious: float | None) -> bool:
    """Whether the `chosen` hits on so many `hashes` far exceed chance, and would hold few new rows among them.

    With a `cautious` chance for each hash, the excess must also be significant.
    """
    count = len(np.unique(hits.places[chosen]))
    if key.chance * hashes > _MOST_MISTAKEN:
        return False
    if cautious is None:
        return count > _LEAST_EXCESS * hits.probes * hashes * key.chance
    return _is_beyond(count, hits.probes * hashes * cautious, _LEAST_EXCESS)


def _other_groups(key: MatchKey, hits: KeyHits, recognised: Hashes) -> Hashes:
    """The groups that a key knows, beside those that are `recognised` by their rows."""
    groups, firsts = np.unique(hits.tags, return_index=True)
    places, known = hits.places[firsts], np.isin(groups, recognised)
    room = key.hashes.repeats() - np.bincount(places[known], minlength=key.hashes.count)
    others = groups[~known & (room[places] > 0)]
    by_chance = hits.probes * room.clip(min=0).sum() * key.chance
    return others if len(others) and pdtrc(len(others) - 1, by_chance) < _UNLIKELY else others[:0]


def _is_beyond(hits: int, by_chance: float, factor: float) -> bool:
    """Whether there are several times the hits that chance gives, and more than its luck could."""
    return hits > factor * by_chance and bool(pdtrc(hits - 1, by_chance) < _FALSE_ALARMS)
