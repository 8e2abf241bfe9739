"""Whether each column's cells have moved since training, and in what way."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from seuil.arrays import Floats, Ints
from seuil.features.categories import CategoryEncoder
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.columns import Values
from seuil.features.distributions import Distribution
from seuil.features.level import LevelEncoder
from seuil.features.profiles import SPIKE_SHARE, ColumnProfile
from seuil.inspection.monitoring.shares import LEAST_ROWS, bin_changes, changes, histogram_p_value, psi
from seuil.messages import Message, say
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.scorers import Cells, ModelScorer

# The least change that matters, as Cohen's h: 0.2 is 10% to 17%, and 0.35 is 50% to 67%.
_MATTERS = {"empty": 0.2, "category": 0.2, "text": 0.35, "number": 0.35}
_LEAST_PSI = 0.1  # beyond what chance gives
_LEAST_BEYOND = 0.02  # of the rows
_NEARLY_ALL = 0.9  # of the values: so many beyond a decile of training suggest another unit


@dataclass(frozen=True)
class ColumnCounts:
    """What some rows show of one column. Those of several batches add up."""

    profile: Ints  # as its profile counts them
    bins: Ints | None  # as its distribution does, if the model has that
    values: frozenset[float | str]  # two of its different values, if it has as many
    beyond: int  # its numbers that lie outside the range of training

    def __add__(self, other: "ColumnCounts") -> "ColumnCounts":
        bins = None if self.bins is None or other.bins is None else self.bins + other.bins
        values = frozenset(list(self.values | other.values)[:2])
        return ColumnCounts(self.profile + other.profile, bins, values, self.beyond + other.beyond)


@dataclass(frozen=True)
class ColumnCheck:
    """The verdict on one column."""

    causes: list[Message]  # none unless it has moved by more than chance, and by enough to matter
    p_value: float  # allowing for the number of columns
    psi: float | None
    now: Ints | None  # the counts that were compared
    before: Floats | None


def count_columns(model: FittedModel, cells: Cells) -> tuple[ColumnCounts, ...]:
    """The counts of each feature in one batch."""
    scorer = model.pipeline.scorer
    if not isinstance(scorer, ModelScorer) or not model.has_seen_rows:
        return ()
    counts = []
    for k, (part, own, profile) in enumerate(
        zip(scorer.encoder.parts, cells, scorer.profile_counts(cells), strict=True)
    ):
        bins, beyond = None, 0
        if model.reference is not None:
            distribution = model.reference.distributions[k]
            bins, beyond = distribution.count(part, own), _beyond(part, distribution, own)
        counts.append(ColumnCounts(profile, bins, _two_values(own), beyond))
    return tuple(counts)


def check_columns(model: FittedModel, counts: tuple[ColumnCounts, ...], level: float) -> list[ColumnCheck]:
    """`level` is the chance of any false alarm, over all the columns."""
    return [_check(model, k, own, level, len(counts)) for k, own in enumerate(counts)]


def follows_time(part: ColumnEncoder) -> bool:
    """Whether new rows are expected to have other values than training had."""
    return part.role == "date" or (isinstance(part, LevelEncoder) and part.is_clock)


def expected_counts(distribution: Distribution, shares: Floats | None) -> Floats:
    """The training counts; with `shares`, those of a sample that has this mix of classes and is as precise."""
    sizes = distribution.counts.sum(axis=0)
    if shares is None or len(sizes) != len(shares) or not sizes.all():
        return distribution.totals
    return np.asarray(distribution.counts @ (shares / sizes) / (shares**2 / sizes).sum())


def _check(model: FittedModel, k: int, counts: ColumnCounts, level: float, columns: int) -> ColumnCheck:
    scorer = model.pipeline.scorer
    assert isinstance(scorer, ModelScorer)
    name, part, profile = scorer.features[k].name, scorer.encoder.parts[k], scorer.profiles[k]
    distribution = None if model.reference is None else model.reference.distributions[k]
    now, before = counts.bins, None if distribution is None else expected_counts(distribution, model.prevalence)
    if now is not None and before is not None and follows_time(part):
        now, before = np.array([now[:-1].sum(), now[-1]]), np.array([before[:-1].sum(), before[-1]])

    # Four kinds of test share the level.
    tests = 4 * columns
    edge_p, causes = _edge_causes(name, part, profile, counts.profile, level / tests)
    stuck_p = 1.0 if follows_time(part) else _stuck_p_value(part, profile, distribution, counts)
    histogram_p, beyond_p, index = 1.0, 1.0, None
    if stuck_p < level / tests:
        (value,) = counts.values
        causes = [cause for cause in causes if cause.code == "drift_empty"]
        causes.append(say("drift_stuck", name=name, value=f"{value:.12g}" if isinstance(value, float) else value))
    if distribution is not None and now is not None and before is not None and now.sum():
        histogram_p, index = histogram_p_value(now, before), psi(now, before)
        # A training row had about two chances in their number of lying beyond all the others.
        outside = changes(np.array([[counts.beyond, now.sum()]]), np.array([[2, max(before.sum(), 2)]]))
        beyond_p = float(outside.p_values[0]) if outside.now[0] > outside.before[0] else 1.0
        if not causes and beyond_p < level / tests and outside.now[0] >= _LEAST_BEYOND:
            low, high = distribution.spans[0, 0], distribution.spans[-1, 2]
            causes = [say("drift_beyond", name=name, share=outside.now[0], low=low, high=high)]
        by_chance = (np.count_nonzero(now + before) - 1) * (1 / now.sum() + 1 / before.sum())
        if not causes and histogram_p < level / tests and index - by_chance >= _LEAST_PSI:
            causes = [_shift(name, part, distribution, now, before)]
    return ColumnCheck(causes, min(1.0, tests * min(edge_p, stuck_p, histogram_p, beyond_p)), index, now, before)


def _edge_causes(
    name: str, part: ColumnEncoder, profile: ColumnProfile, counts: Ints, level: float
) -> tuple[float, list[Message]]:
    """The first change is that of empty cells. Of the others, which go by the edges, the largest growth is told."""
    moved, causes = changes(counts, profile.counts), []
    p_values = moved.p_values * len(counts)
    if p_values[0] < level and moved.size[0] >= _MATTERS["empty"]:
        causes.append(say("drift_empty", name=name, share=moved.now[0], before=moved.before[0]))
    growth = np.where((p_values < level) & (moved.now > moved.before), moved.size, 0.0)[1:]
    if len(growth) and growth.max() >= _MATTERS[part.role]:
        k = int(growth.argmax())
        side = "under" if k < len(profile.below) else "over"
        is_far = moved.now[1 + k] >= _NEARLY_ALL and k in (0, len(growth) - 1)
        causes.append(
            say(
                f"drift_{side if part.role == 'number' else part.role}",
                name=name,
                share=moved.now[1 + k],
                before=moved.before[1 + k],
                edge=[*profile.below, *profile.above][k],
                but="" if np.isnan(profile.spike) else say("drift_but", value=profile.spike),
                why=say("drift_unit") if is_far else "",
            )
        )
    return float(p_values.min()), causes


def _stuck_p_value(
    part: ColumnEncoder, profile: ColumnProfile, distribution: Distribution | None, counts: ColumnCounts
) -> float:
    """The chance that all the filled cells have one value, from the most that its share can have been in training."""
    filled, earlier = (float(own[0, 1] - own[0, 0]) for own in (counts.profile, profile.counts))
    if len(counts.values) != 1 or filled < LEAST_ROWS or not earlier:
        return 1.0
    (value,) = counts.values
    cell = np.array([value]) if isinstance(value, float) else pl.Series([value])
    if distribution is not None:
        share = distribution.totals[distribution.bins(part, cell)[0]] / distribution.totals[:-1].sum()
    elif isinstance(part, CategoryEncoder):  # its values run from the commonest
        code = int(part.codes([str(value)])[0])
        share = 1 / (1 + (part.width if code < 0 else code) - ("" in part.values[: code if code >= 0 else None]))
    else:
        share = 1.0 if part.role == "text" or value == profile.spike or profile.low == profile.high else SPIKE_SHARE
    return float(changes(np.array([[filled, filled]]), np.array([[share * earlier, earlier]])).p_values[0])


def _shift(name: str, part: ColumnEncoder, distribution: Distribution, now: Ints, before: Floats) -> Message:
    """The largest change: in the share of one bin or, among ordered bins, in that of all those up to an edge."""
    by_bin = bin_changes(now, before)
    k = int(np.abs(by_bin.now - by_bin.before).argmax())
    moved = {"name": name, "share": by_bin.now[k], "before": by_bin.before[k]}
    if k == len(now) - 1:
        return say("drift_empty", **moved)
    if isinstance(part, CategoryEncoder):
        return say("drift_rare", **moved) if k == len(now) - 2 else say("drift_value", value=part.values[k], **moved)
    below, earlier = by_bin.now[:-2].cumsum(), by_bin.before[:-2].cumsum()
    if len(below) and np.abs(below - earlier).max() > abs(by_bin.now[k] - by_bin.before[k]):
        last = int(np.abs(below - earlier).argmax())
        moved, span = moved | {"share": below[last], "before": earlier[last]}, distribution.spans[: last + 1]
    else:
        span = distribution.spans[k : k + 1]
    if not len(span):  # training had no value
        return say("drift_empty", name=name, share=by_bin.now[-1], before=by_bin.before[-1])
    code = "drift_lengths" if part.role == "text" else "drift_range"
    is_first, is_last = span[0, 0] == distribution.spans[0, 0], span[-1, 2] == distribution.spans[-1, 2]
    side = "up_to" if is_first else "from" if is_last else "between"
    return say(code, values=say(f"values_{side}", low=span[0, 0], high=span[-1, 2]), **moved)


def _beyond(part: ColumnEncoder, distribution: Distribution, cells: Values) -> int:
    """How many numbers lie outside the range of training, by more than a hundredth of it or a change of precision."""
    if part.role != "number" or follows_time(part) or not len(distribution.spans):
        return 0
    low, high = distribution.spans[0, 0], distribution.spans[-1, 2]
    margin = high / 100 - low / 100 + 1e-6 * max(abs(low), abs(high))
    return int(np.count_nonzero((cells < low - margin) | (cells > high + margin)))


def _two_values(cells: Values) -> frozenset[float | str]:
    """The first filled cell, and the first that differs from it."""
    filled = cells[~np.isnan(cells)] if isinstance(cells, np.ndarray) else cells.filter(cells != "")
    if not len(filled):
        return frozenset()
    other = int(np.argmax(np.asarray(filled != filled[0])))
    return frozenset(float(cell) if isinstance(cell, float) else cell for cell in (filled[0], filled[other]))
