"""Which rows are sealed, which are kept for a promise, and how the rest take turns as validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from seuil.arrays import Array, Bools, Floats, Hashes, Ints
from seuil.classifier.memory import Recognised
from seuil.errors import SeuilError
from seuil.features.columns import Column, Flaw, Values
from seuil.features.fingerprints import cell_hashes, distinctive, numbered, row_hashes
from seuil.inputs.folds import positions, strata
from seuil.kernels.hashing import mix
from seuil.models.search import Fold

_FOLDS = 5
_HELD_OUT_FROM = 12_000  # unsealed rows
_MOST_HELD_OUT = 50_000
_PROMISE_SHARE = 0.25


@dataclass(frozen=True)
class Split:
    """Row numbers. `learnt` is in an order that does not depend on the file's, and the folds index into it."""

    learnt: Ints
    folds: list[Fold]
    kept: Ints
    sealed: Ints
    method: str


@dataclass(frozen=True)
class Identity:
    """What the split knows of each row: a stable key, the unit that it must stay with, and when it happened."""

    keys: Hashes
    units: Ints
    times: Floats | None


def identify(
    columns: Sequence[tuple[Column, Flaw | None, Values]],
    truth: Array,
    groups: Ints | None,
    times: Floats | None,
    seed: int,
) -> Identity:
    """Rows stay together if they share a group or a text, or are the same record twice."""
    cells = [cell_hashes(column.name, values) for column, _, values in columns]
    content = [hashes for hashes, (_, flaw, _) in zip(cells, columns, strict=True) if flaw is None] or cells
    links: list[Array] = [] if groups is None else [groups]
    if distinctive(content):
        links.append(row_hashes(content))
    for hashes, (column, _, values) in zip(cells, columns, strict=True):
        if column.role == "text":
            _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
            # Beside other columns, a stock phrase is a category rather than a document that could leak.
            stock = (counts[inverse] > max(20, len(hashes) // 50)) & (len(content) > 1)
            links.append(np.where(stock | (values == "").to_numpy(), -1 - np.arange(len(hashes)), inverse))
    keys = numbered(
        row_hashes(content), truth if truth.ndim == 1 else truth @ np.sqrt(np.arange(2, truth.shape[1] + 2))
    )
    return Identity(mix(keys ^ mix(np.array([seed % 2**64], np.uint64))), _components(links, len(keys)), times)


def split_rows(
    who: Identity,
    truth: Array,
    test_size: float,
    promised: bool,
    validation: Bools | None,
    old: Recognised | None = None,
) -> Split:
    """`validation` marks rows that came in a file of their own. Rows stay on the side that an `old` model gave them."""
    classes, rows = strata(truth), np.argsort(who.keys) if who.times is None else np.lexsort((who.keys, who.times))
    given = rows[:0] if validation is None else rows[validation[rows]]
    rows = rows if validation is None else rows[~validation[rows]]
    rows, sealed = _seal_new(who, classes, rows, test_size, old) if old else _set_aside(who, classes, rows, test_size)
    if test_size and not len(sealed):
        if old and old.learnt.any():
            raise SeuilError("nothing_to_seal")
        raise SeuilError("cannot_split", rows=len(classes), units=int(who.units.max()) + 1)
    rows, kept = _set_aside(who, classes, rows, _PROMISE_SHARE * promised)
    if validation is not None:
        folds, method = [(np.arange(len(rows)), len(rows) + np.arange(len(given)))], "validation file"
    elif len(rows) >= _HELD_OUT_FROM:
        held = np.isin(rows, _set_aside(who, classes, rows, min(0.2, _MOST_HELD_OUT / len(rows)))[1])
        folds, method = [(np.flatnonzero(~held), np.flatnonzero(held))], "held out"
    elif who.times is None:
        turn = _line_up(who, classes, rows)[1] % _FOLDS
        folds, method = [(np.flatnonzero(turn != k), np.flatnonzero(turn == k)) for k in range(_FOLDS)], "out of fold"
    else:
        # The later half, in four steps, each scored by a model of all that came before it.
        step = np.ceil(_line_up(who, classes, rows)[0] * -8 + 8)
        folds, method = [(np.flatnonzero(step > k), np.flatnonzero(step == k)) for k in (4, 3, 2, 1)], "forward in time"
    folds = [(fit, held) for fit, held in folds if len(fit) and len(held)]
    if not folds or (promised and not len(kept)):
        raise SeuilError("cannot_split", rows=len(classes), units=int(who.units.max()) + 1)
    return Split(np.concatenate([rows, given]), folds, kept, sealed, method)


def _seal_new(who: Identity, classes: Ints, rows: Ints, share: float, old: Recognised) -> tuple[Ints, Ints]:
    """A new row follows the old ones of its unit; only the others are split. A share of 0 opens the old seal too."""
    used = old.learnt | old.tuned
    unsealed = np.isin(who.units, who.units[used]) & ~old.sealed
    sealed = np.isin(who.units, who.units[old.sealed]) & ~unsealed
    sealed[_set_aside(who, classes, rows[~(unsealed | sealed)[rows]], share)[1]] = True
    sealed &= bool(share)
    return rows[~sealed[rows]], rows[sealed[rows]]


def _set_aside(who: Identity, classes: Ints, rows: Ints, share: float) -> tuple[Ints, Ints]:
    """The rows that remain, and a share of them: of each class alike, or else the latest."""
    if not share or not len(rows):
        return rows, rows[:0]
    aside = _line_up(who, classes, rows)[0] > 1 - share
    if who.times is None:  # every class keeps a row to learn from
        lost = np.setdiff1d(classes[rows], classes[rows[~aside]])
        aside &= ~np.isin(who.units[rows], who.units[rows[np.isin(classes[rows], lost)]])
    return rows[~aside], rows[aside]


def _line_up(who: Identity, classes: Ints, rows: Ints) -> tuple[Floats, Ints]:
    units = np.unique(who.units[rows], return_inverse=True)[1]
    if who.times is None:
        return positions(classes[rows], units, who.keys[rows])
    # A unit goes where its first row falls, so that what is set aside is always later; equal times stay together.
    first = np.full(units.max() + 1, np.inf)
    np.minimum.at(first, units, who.times[rows])
    moments = np.unique(first[units], return_inverse=True)[1]
    return positions(np.zeros(len(rows), np.int64), moments, moments)


def _components(links: list[Array], rows: int) -> Ints:
    """Number the sets of rows that are joined, directly or not, by equal values in any of the links."""
    if not links:
        return np.arange(rows)
    firsts = [(found := np.unique(link, return_index=True, return_inverse=True))[1][found[2]] for link in links]
    edges = (np.tile(np.arange(rows), len(links)), np.concatenate(firsts))
    return np.asarray(
        connected_components(coo_array((np.ones(len(edges[0])), edges), (rows, rows)), directed=False)[1], np.int64
    )
