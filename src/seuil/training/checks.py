"""Checks of the target, and signs in the training rows that a model's figures will not hold in use."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from scipy.special import chdtrc

from seuil.arrays import Array, Floats, Ints
from seuil.errors import SeuilError
from seuil.features.columns import Column, Values
from seuil.features.fingerprints import cell_hashes, distinctive, occurrences, row_hashes
from seuil.inputs.labels import Labels
from seuil.inputs.space import LabelSpace
from seuil.io.numbers import number_share
from seuil.io.table import Table
from seuil.kernels.hashing import mix
from seuil.messages import Message, say

_RARE = 10
_GIVEAWAY = 0.95  # the share of a constant guess's mistakes that the column alone avoids
_LOOKED_AT = 20_000
_PERIODS = 4


def check_target(truth: Labels, table: Table, name: str) -> None:
    """Refuse a target that is no set of classes."""
    place, count = table.place(name).whole(), len(truth.names)
    if count < 2:
        raise SeuilError("one_class_in", place=place, value=truth.names[0])
    names = pl.Series([str(label) for label in truth.names[:2_000]])
    sizes = np.bincount(truth.codes)
    if count > 10 and number_share(names) > 0.95:
        fractions = names.str.contains(r"[.,]\d*[1-9]").mean() > 0.5  # type: ignore[operator]
        if np.median(sizes) <= 2 or (fractions and np.median(sizes) < _RARE) or (count > 30 and np.median(sizes) < 5):
            raise SeuilError("continuous_target", place=place, count=count, examples=truth.names[:3])
    if count > 20 and (sizes == 1).sum() > len(truth) / 2:
        raise SeuilError("free_text_target", place=place, count=count, rows=len(truth))


def suspect_lists(truth: Labels, table: Table, name: str) -> list[Message]:
    """Labels such as `a|b`, where `a` and `b` are labels too."""
    names = {str(label) for label in truth.names}
    for label in sorted(names):
        for mark in ",;|#":
            if mark in label and all(part.strip() in names for part in label.split(mark)):
                return [say("looks_multilabel", place=table.place(name).whole(), value=label)]
    return []


def data_warnings(
    columns: Sequence[Column],
    cells: Sequence[Values],
    truth: Array,
    space: LabelSpace,
    left_out: Mapping[str, str],
    times: Floats | None,
) -> list[Message]:
    """What to beware of in the learnt rows: columns left out, giveaways, rare classes, and classes that drift."""
    warnings = [say("identifier", name=name) for name, why in left_out.items() if why == "identifier"]
    for flaw in ("unsupported", "empty", "constant"):
        if names := [name for name, why in left_out.items() if why == flaw]:
            warnings.append(say(f"{flaw}_columns", names=names))
    warnings += giveaways(columns, cells, truth) + rare_classes(truth, space)
    if times is not None:
        return warnings + class_drift(truth, times, space)
    for column, own in zip(columns, cells, strict=True):
        if column.role == "date":
            dated = np.flatnonzero(~np.isnan(own))
            if moved := class_drift(truth[dated], own[dated], space):
                return [*warnings, say("drift_along", name=column.name, drift=moved[0])]
    return warnings


def conflicts(columns: Sequence[Column], cells: Sequence[Values], truth: Array) -> Ints:
    """For each row, a number that it shares with the identical rows that have another label; or else −1.

    In a table whose columns take few values, rows are identical by chance, and none conflicts.
    """
    hashes = [cell_hashes(column.name, own) for column, own in zip(columns, cells, strict=True)]
    texts = [(own != "").to_numpy() for column, own in zip(columns, cells, strict=True) if column.role == "text"]
    by_chance = not distinctive(hashes)
    if by_chance and not texts:
        return np.full(len(truth), -1)
    rows = row_hashes(hashes)
    labels = (
        truth.astype(np.uint64) if truth.ndim == 1 else truth @ mix(np.arange(1, truth.shape[1] + 1, dtype=np.uint64))
    )
    differs = occurrences(rows) > occurrences(mix(rows + labels))
    if by_chance:  # rows that have no text are again identical by chance
        differs &= np.any(texts, axis=0)
    sets = np.full(len(truth), -1)
    sets[differs] = np.unique(rows[differs], return_inverse=True)[1]
    return sets


def conflicting_labels(columns: Sequence[Column], cells: Sequence[Values], truth: Array, table: Table) -> list[Message]:
    """A warning of identical rows that have different labels."""
    sets = conflicts(columns, cells, truth)
    rows = np.flatnonzero(sets >= 0)
    if not len(rows):
        return []
    numbers = np.array([table.number(row) for row in rows.tolist()])
    first = sorted(numbers[sets[rows] == sets[rows[numbers.argmin()]]].tolist())
    return [say("conflicting_labels", count=len(rows), rows=list(map(str, first)))]


def class_counts(truth: Array, space: LabelSpace) -> Ints:
    """How many rows have each class."""
    return np.asarray(truth.sum(axis=0) if truth.ndim == 2 else np.bincount(truth, minlength=space.size))


def rare_classes(truth: Array, space: LabelSpace) -> list[Message]:
    """Classes with too few rows to be validated."""
    rare = [space.classes[k] for k in np.flatnonzero(class_counts(truth, space) < _RARE)]
    return [say("rare_classes", classes=rare, least=_RARE)] if rare else []


def giveaways(columns: Sequence[Column], values: Sequence[Values], truth: Array) -> list[Message]:
    """Columns that tell the target by themselves: a lookup table from half of the rows is tried on the other half."""
    classes = truth[:_LOOKED_AT]
    if classes.ndim == 2:  # each set of labels is a class
        classes = np.unique(classes, axis=0, return_inverse=True)[1].ravel()
    seen, tried = classes[::2].astype(np.int64), classes[1::2]
    commonest, width = np.bincount(seen).argmax(), seen.max() + 1
    mistakes = np.count_nonzero(tried != commonest)
    found = []
    for column, cells in zip(columns, values, strict=True):
        if column.role == "text" or mistakes < 5:
            continue
        part = cells[:_LOOKED_AT]
        keys = part.rank("dense").to_numpy().astype(np.int64) if column.role == "category" else _nearest_seen(part)
        pairs, counts = np.unique(keys[::2] * width + seen, return_counts=True)
        lookup = np.full(keys.max() + 1, commonest)
        rising = pairs[counts.argsort(kind="stable")]  # so that each key's commonest class is written last
        lookup[rising // width] = rising % width
        wrong = np.count_nonzero(lookup[keys[1::2]] != tried)
        if wrong <= (1 - _GIVEAWAY) * mistakes:
            found.append(say("giveaway", name=column.name, share=1 - wrong / len(tried)))
    return found


def class_drift(truth: Array, times: Floats, space: LabelSpace) -> list[Message]:
    """The class whose share moves most between periods, if it moves by more than chance and by enough to matter."""
    periods = np.array_split(np.argsort(times, kind="stable"), _PERIODS)
    if len(periods[-1]) < 10:
        return []
    sizes = np.array([len(rows) for rows in periods])[:, None]
    counts = np.array([class_counts(truth[rows], space) for rows in periods])
    shares, overall = counts / sizes, counts.sum(axis=0) / sizes.sum()
    rarer = np.minimum(overall, 1 - overall)
    statistic = (sizes * (shares - overall) ** 2).sum(axis=0) / np.maximum(overall * (1 - overall), 1e-12)
    statistic[(rarer * sizes.sum() < 5 * _PERIODS) | (np.ptp(shares, axis=0) < 0.3 * rarer)] = 0
    k = space.positive if space.task == "binary" else int(statistic.argmax())
    if chdtrc(_PERIODS - 1, statistic[k]) * space.outputs > 0.002:
        return []
    return [say("class_drift", name=space.classes[k], shares=shares[:, k].tolist())]


def _nearest_seen(numbers: Floats) -> Ints:
    """For each number, which of those in the even rows is nearest; missing values are a value of their own."""
    known = np.unique(numbers[::2][~np.isnan(numbers[::2])])
    return np.where(np.isnan(numbers), len(known), (known[:-1] / 2 + known[1:] / 2).searchsorted(numbers))
