"""Promises about future rows, kept with a stated confidence by exact binomial tests.

Recall, specificity and the false-positive rate move one way with the threshold, so one order statistic bounds every
threshold at once. Precision and `accuracy_decided` need not, so thresholds are tested in a sequence fixed beforehand.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtrc

from seuil.arrays import Bools, Floats
from seuil.errors import SeuilError
from seuil.inputs.options import typed_number
from seuil.inputs.predictions import Predictions
from seuil.messages import Message, say
from seuil.metrics.tallies.confusion import Counts
from seuil.metrics.tallies.sweep import Sweep
from seuil.persistence.schema import stored

_DIRECTIONS = {"recall": ">=", "precision": ">=", "specificity": ">=", "fpr": "<=", "accuracy_decided": ">="}
_STARTS = 4
_MAIN_SHARE = 0.7


@stored("promise")
@dataclass(frozen=True)
class Promise:
    """A bound on a rate."""

    metric: str
    level: float

    def __post_init__(self) -> None:
        if self.metric not in _DIRECTIONS or not 0 < self.level < 1:
            raise SeuilError("bad_promise", value=f"{self.metric}{_DIRECTIONS.get(self.metric, '>=')}{self.level:g}")

    def __str__(self) -> str:
        return f"{self.metric}{_DIRECTIONS[self.metric]}{self.level:g}"

    @property
    def floor(self) -> float:
        """The least share of successes that keeps it."""
        return 1 - self.level if self.metric == "fpr" else self.level

    def successes(self, c: Counts) -> tuple[Floats, Floats]:
        """Successes and trials. For `accuracy_decided`, a flagged row is a decided one, and a positive a right one."""
        if self.metric in ("specificity", "fpr"):
            return c.tn, c.tn + c.fp
        return c.tp, c.tp + (c.fn if self.metric == "recall" else c.fp)


def parse_promises(require: Any) -> tuple[Promise, ...]:
    """From `"recall>=0.95"`, several joined by commas, or a list of them."""
    texts = [] if require is None else [require] if isinstance(require, str) else list(require)
    promises = []
    for text in (part for whole in texts for part in re.split(r"[,;]\s*(?=[A-Za-z])", str(whole))):
        match = re.fullmatch(r"\s*(\w+)\s*([<>]=)\s*(.+)", text.lower().replace("≥", ">=").replace("≤", "<="))
        if not match or _DIRECTIONS.get(match[1]) != match[2] or (level := typed_number(match[3])) is None:
            raise SeuilError("bad_promise", value=text)
        promises.append(Promise(match[1], level))
    return tuple(dict.fromkeys(promises))


def certified(promise: Promise, line: Sweep, risk: float, main: float, floor: float | None = None) -> Bools:
    """Which cuts keep the promise, all of them together with probability 1 − risk.

    `line` counts the rows that each cut flags, from none to all. `main` is a number of flagged rows, chosen without
    the labels, at which the promise should hold with room to spare.
    """
    floor = promise.floor if floor is None else floor
    hits, trials = promise.successes(line.counts())
    if promise.metric in ("recall", "specificity", "fpr"):
        return np.asarray(hits >= _fewest_hits(int(trials[0]), floor, risk))
    kept = np.zeros(len(trials), np.bool_)
    # A test on too few rows fails even if all are right, and would end the sequence.
    fewest = math.log(risk / (4 * _STARTS)) / math.log(floor)
    starts = np.geomspace(min(fewest, trials[-1]), max(min(main, trials[-1]), min(fewest, trials[-1])), _STARTS)
    shares = np.append(np.full(_STARTS - 1, (1 - _MAIN_SHARE) / (_STARTS - 1)), _MAIN_SHARE)
    sizes = np.concatenate([starts, np.geomspace(starts[0], trials[-1], 300)])
    cuts = trials.searchsorted(sizes * (1 - 1e-12)).clip(1, len(trials) - 1)
    fresh = np.bincount(cuts[:_STARTS], risk * shares, len(trials))
    # The risk put in at each start is passed on for as long as tests succeed (Wiens's fallback procedure).
    carried = 0.0
    for cut in np.unique(cuts):
        carried += float(fresh[cut])
        kept[cut] = carried > 0 and _tail(hits[cut], trials[cut], floor) <= carried
        carried = carried if kept[cut] else 0.0
    return kept


def refusal(promise: Promise, line: Sweep, risk: float, main: float, rows: int) -> SeuilError:
    """Why a promise cannot be made: the best that can, and how many rows it would take."""
    low, high = 0.0, promise.floor
    for _ in range(14):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if useful(certified(promise, line, risk, main, middle), promise).any() else (low, middle)
        )
    best = math.floor(low * 1000) / 1000
    possible = (
        say(
            "promise_best",
            promise=str(Promise(promise.metric, round(1 - best, 3) if promise.metric == "fpr" else best)),
        )
        if best
        else say("promise_none")
    )
    hits, trials = (side[1:] for side in promise.successes(line.counts()))
    needed: Message = say("promise_out_of_reach")
    for growth in np.geomspace(1.02, 1e6, 400):
        enough = trials >= min(10, trials.max())
        if (
            _tail(np.floor(hits * growth + 1e-9), np.floor(trials * growth + 1e-9), promise.floor)[enough]
            <= risk * _spent(promise)
        ).any():
            needed = say("promise_rows", rows=math.ceil(rows * growth), have=rows)
            break
    return SeuilError("promise_impossible", promise=str(promise), rows=rows, best=possible, needed=needed)


def useful(kept: Bools, promise: Promise) -> Bools:
    """Without the cut that flags nothing, where the rate would be 0/0."""
    return kept & (np.arange(len(kept)) > 0) if promise.metric in ("precision", "accuracy_decided") else kept


def promise_counts(promise: Promise, p: Predictions) -> Counts:
    """What a promise is judged on."""
    if promise.metric == "accuracy_decided":
        right = (p.truth == p.decisions).reshape(len(p), -1).all(axis=1)
        return Counts.of_flags(right, np.ones(len(p), np.bool_) if p.review is None else ~p.review)
    return Counts.of_flags(p.targets, p.decisions if p.space.task == "multilabel" else p.decisions == p.space.positive)


def verdicts(tested: Mapping[Promise, Counts], confidence: float) -> list[dict[str, Any]]:
    """Whether new rows confirm each promise, are merely consistent with it, or show it broken."""
    results = []
    for promise, counts in tested.items():
        hits, trials = (np.atleast_1d(side) for side in promise.successes(counts))
        confirmed = (_tail(hits, trials, promise.floor) <= 1 - confidence).all()
        broken = (_tail(trials - hits, trials, 1 - promise.floor) <= (1 - confidence) / len(hits)).any()
        worst = int(np.where(trials > 0, hits / np.maximum(trials, 1), np.inf).argmin())
        rate = float(hits[worst] / trials[worst]) if trials[worst] else None
        results.append(
            {
                "promise": str(promise),
                "verdict": "broken" if broken else "confirmed" if confirmed else "consistent",
                "value": 1 - rate if rate is not None and promise.metric == "fpr" else rate,
                "rows": int(trials[worst]),
            }
        )
    return results


def _spent(promise: Promise) -> float:
    """The share of the risk that one test can count on."""
    return _MAIN_SHARE if promise.metric in ("precision", "accuracy_decided") else 1.0


def _tail(hits: Any, trials: Any, rate: float) -> Floats:
    """The chance of at least this many successes, at that rate."""
    return np.where(hits > 0, bdtrc(np.maximum(hits - 1, 0), np.asarray(trials).astype(np.int64), rate), 1.0)


def _fewest_hits(trials: int, rate: float, risk: float) -> int:
    low, high = 0, trials + 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _tail(middle, trials, rate) <= risk else (middle, high)
    return high
