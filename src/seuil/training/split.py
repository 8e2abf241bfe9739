"""Which rows are sealed, which are set aside to certify promises, and how the rest take turns as validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from seuil.arrays import Array, Bools, Floats, Hashes, Ints
from seuil.errors import SeuilError
from seuil.features.columns import Column, Flaw, Values
from seuil.features.fingerprints import distinctive, numbered, row_hashes
from seuil.inputs.folds import positions, strata
from seuil.io.selection import Selection
from seuil.kernels.hashing import mix
from seuil.models.examples import Fold
from seuil.pipeline.hash_split import seed_salt
from seuil.pipeline.recognition import Recognised

_MOST_HELD_OUT = 50_000
PROMISE_SHARE = 0.25
LEAST_CALIBRATING = 10  # rows that no model picked
MOST_SEALED_OF_HELD_BACK = 0.3  # where the others are needed for a promise


class FoldPlan(NamedTuple):
    """How many folds there are; and from how many unsealed rows they give way to three, and to one held-out share."""

    folds: int = 5
    three_from: int = 12_000
    held_out_from: int = 12_000


# For models that are the mean of their folds' fits. More folds cost more, but that mean predicts better.
FOLD_PLANS = {
    "quick": FoldPlan(5, 2_000, 12_000),
    "normal": FoldPlan(5, 20_000, 50_000),
    "thorough": FoldPlan(8, 200_000, 200_000),
}


class SplitRequest(NamedTuple):
    """What the options ask of the split."""

    test_size: float
    promised: bool
    plan: FoldPlan = FoldPlan()


@dataclass(frozen=True)
class Split:
    """The part that each row plays, as row numbers."""

    learnt: Ints  # in an order that does not depend on the file's
    folds: list[Fold]  # their numbers are positions in `learnt`
    promise: Ints  # rows that only certify promises
    sealed: Ints
    method: str  # of validation
    units: Ints  # of the learnt rows: those of one unit are no independent evidence, and stay on one side

    @property
    def unsealed(self) -> Ints:
        """The learnt rows, then those that certify promises."""
        return np.concatenate([self.learnt, self.promise])


@dataclass(frozen=True)
class Identity:
    """What the split knows of each row: a stable key, the unit that it must stay with, and when it happened."""

    keys: Hashes
    units: Ints
    times: Floats | None


def identify(
    columns: Sequence[tuple[Column, Flaw | None, Values]],
    cells: Sequence[Hashes],
    truth: Array,
    groups: Sequence[Ints | None],
    times: Floats | None,
    seed: int,
) -> Identity:
    """Rows stay together if they share a code in any of `groups`, or a text, or are the same record twice.

    `cells` holds the hashes of each column's cells.
    """
    content = [hashes for hashes, (_, flaw, _) in zip(cells, columns, strict=True) if flaw is None] or cells
    links: list[Array] = [codes for codes in groups if codes is not None]
    if distinctive(content):
        links.append(row_hashes(content))
    for hashes, (column, _, values) in zip(cells, columns, strict=True):
        if column.role == "text":
            _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
            # Beside other columns, a stock phrase is a category rather than a document that could leak.
            stock = (counts[inverse] > max(20, len(hashes) // 50)) & (len(content) > 1)
            links.append(np.where(stock | (values == "").to_numpy(), -1 - np.arange(len(hashes)), inverse))
    # Equal rows are numbered in the order of their labels. A set of labels is made one number for that.
    labels = truth if truth.ndim == 1 else truth @ np.sqrt(np.arange(2, truth.shape[1] + 2))
    keys = numbered(row_hashes(content), labels)
    return Identity(mix(keys ^ seed_salt(seed)), _components(links, len(keys)), times)


def split_rows(
    identity: Identity,
    truth: Array,
    request: SplitRequest,
    validation: Bools | None,
    old: Recognised | None,
    selection: Selection,
) -> Split:
    """Seal some rows, set some aside for any promises, and deal the others into folds.

    `validation` marks rows that came in a file of their own. Rows stay on the side that an `old` model gave them.
    Of rows whose `selection` is recorded, only those that were held back test and certify.
    """
    classes, (test_size, promised, plan) = strata(truth), request
    rows = np.argsort(identity.keys) if identity.times is None else np.lexsort((identity.keys, identity.times))
    given = rows[:0]
    if validation is not None:
        rows, given = rows[~validation[rows]], rows[validation[rows]]
    if not selection.held_back.any():  # then seuil showed no figure of the random rows
        selection = replace(selection, shown=selection.held_back)
    ordinary, sealed = _seal(identity, classes, rows[selection.ordinary[rows]], test_size, old)
    held_back = rows[selection.held_back[rows]]
    share = test_size * (~selection.ordinary).sum() / max(1, len(held_back))
    share = min(share, MOST_SEALED_OF_HELD_BACK) if promised else share
    # They are too few to be dealt by class, and so stay a plain random sample.
    held_back, also_sealed = _seal(identity, np.zeros_like(classes), held_back, share, old)
    sealed = np.concatenate([sealed, also_sealed])
    too_few = SeuilError("cannot_split", rows=len(classes), units=int(identity.units.max()) + 1)
    if selection.picked.any() and not selection.ordinary.any():
        too_few = SeuilError("too_few_random_rows", count=int(selection.shown.sum()), least=LEAST_CALIBRATING)
    if test_size and not len(sealed):
        raise SeuilError("nothing_to_seal") if old is not None and old.seen.any() else too_few
    _, promise = _set_aside(identity, classes, ordinary, PROMISE_SHARE if promised else 0.0)
    promise = np.concatenate([promise, held_back]) if promised else promise
    if not selection.ordinary.all():
        promise = promise[~np.isin(identity.units[promise], identity.units[sealed])]
        rows = rows[
            selection.ordinary[rows] | ~np.isin(identity.units[rows], identity.units[np.append(sealed, promise)])
        ]
    rows = rows[~np.isin(rows, np.append(sealed, promise))]
    if validation is None:
        folds, method = _folds(identity, classes, rows, plan)
    else:
        folds, method = [Fold(np.arange(len(rows)), len(rows) + np.arange(len(given)))], "validation file"
    folds = [fold for fold in folds if len(fold.train_rows) and len(fold.held_out)]
    if not folds or (promised and not len(promise)):
        raise too_few
    learnt = np.concatenate([rows, given])
    return Split(learnt, folds, promise, sealed, method, identity.units[learnt])


def _folds(identity: Identity, classes: Ints, rows: Ints, plan: FoldPlan) -> tuple[list[Fold], str]:
    """How rows take turns in validation, and the name of that method."""

    def fold(train: Bools, held_out: Bools) -> Fold:
        return Fold(np.flatnonzero(train), np.flatnonzero(held_out))

    if len(rows) >= plan.held_out_from:
        _, aside = _set_aside(identity, classes, rows, min(0.2, _MOST_HELD_OUT / len(rows)))
        held_out = np.isin(rows, aside)
        return [fold(~held_out, held_out)], "held out"
    places, turns = _line_up(identity, classes, rows)
    if identity.times is None:
        count = 3 if len(rows) >= plan.three_from else plan.folds
        return [fold(turns % count != k, turns % count == k) for k in range(count)], "out of fold"
    # The later half, in four steps, each scored by a model of all that came before it.
    eighth_from_end = np.ceil(places * -8 + 8)
    return [fold(eighth_from_end > k, eighth_from_end == k) for k in (4, 3, 2, 1)], "forward in time"


def _seal(identity: Identity, classes: Ints, rows: Ints, share: float, old: Recognised | None) -> tuple[Ints, Ints]:
    """The rows that remain, and those to seal. A share of 0 opens an older model's seal too.

    A new row follows the old ones of its unit; only the others are split.
    """
    if old is None:
        return _set_aside(identity, classes, rows, share)
    unsealed = np.isin(identity.units, identity.units[old.seen]) & ~old.sealed
    sealed = np.isin(identity.units, identity.units[old.sealed]) & ~unsealed
    new_rows = rows[~(unsealed | sealed)[rows]]
    _, newly_sealed = _set_aside(identity, classes, new_rows, share)
    sealed[newly_sealed] = True
    sealed &= bool(share)
    return rows[~sealed[rows]], rows[sealed[rows]]


def _set_aside(identity: Identity, classes: Ints, rows: Ints, share: float) -> tuple[Ints, Ints]:
    """The rows that remain, and a share of them: of each class alike, or else the latest."""
    if not share or not len(rows):
        return rows, rows[:0]
    if share >= 1:
        return rows[:0], rows
    aside = _line_up(identity, classes, rows)[0] > 1 - share
    if identity.times is None:  # every class keeps a row to learn from
        lost = np.setdiff1d(classes[rows], classes[rows[~aside]])
        aside &= ~np.isin(identity.units[rows], identity.units[rows[np.isin(classes[rows], lost)]])
    return rows[~aside], rows[aside]


def _line_up(identity: Identity, classes: Ints, rows: Ints) -> tuple[Floats, Ints]:
    """For each row, its unit's place from 0 to 1 within its class or in time, and its turn overall."""
    units = np.unique(identity.units[rows], return_inverse=True)[1]
    if identity.times is None:
        return positions(classes[rows], units, identity.keys[rows])
    # A unit goes where its first row falls, so that what is set aside is always later; equal times stay together.
    first = np.full(units.max() + 1, np.inf)
    np.minimum.at(first, units, identity.times[rows])
    moments = np.unique(first[units], return_inverse=True)[1]
    return positions(np.zeros(len(rows), np.int64), moments, moments)


def _components(links: list[Array], rows: int) -> Ints:
    """Number the sets of rows that are joined, directly or not, by equal values in any of the links."""
    if not links:
        return np.arange(rows)
    firsts = []  # for each link and row, the first row that has the same value
    for link in links:
        _, first_of_value, value = np.unique(link, return_index=True, return_inverse=True)
        firsts.append(first_of_value[value])
    edges = (np.tile(np.arange(rows), len(links)), np.concatenate(firsts))
    _, components = connected_components(coo_array((np.ones(len(edges[0])), edges), (rows, rows)), directed=False)
    return np.asarray(components, np.int64)
