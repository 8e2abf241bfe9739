"""Promises about future rows, kept with a stated confidence by exact binomial tests.

Recall, specificity and the false-positive rate move one way with the threshold, so one order statistic bounds every
threshold at once. Precision and `accuracy_decided` need not, so thresholds are tested in a sequence fixed beforehand.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from seuil.arrays import Bools, Floats
from seuil.errors import SeuilError
from seuil.inputs.options import typed_number
from seuil.inputs.predictions import Predictions
from seuil.metrics.tallies.confusion import Counts
from seuil.metrics.tallies.sweep import Sweep
from seuil.persistence.schema import stored

_DIRECTIONS = {"recall": ">=", "precision": ">=", "specificity": ">=", "fpr": "<=", "accuracy_decided": ">="}
_STARTS = 4  # the places in a sequence of tests where some of the risk is put in
_MAIN_SHARE = 0.7  # of the risk, which is put in at the last start
_SEQUENCE_LENGTH = 300


@stored("promise")
@dataclass(frozen=True)
class Promise:
    """A bound on a rate over future rows, such as `recall>=0.95`."""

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

    @property
    def monotone(self) -> bool:
        """Whether its rate moves only one way with the threshold."""
        return self.metric in ("recall", "specificity", "fpr")

    def successes(self, counts: Counts) -> tuple[Floats, Floats]:
        """Successes and trials. For `accuracy_decided`, a flagged row is a decided one, and a positive a right one."""
        if self.metric in ("specificity", "fpr"):
            return counts.tn, counts.tn + counts.fp
        if self.metric == "recall":
            return counts.tp, counts.tp + counts.fn
        return counts.tp, counts.tp + counts.fp


def parse_promises(require: str | Iterable[str] | None) -> tuple[Promise, ...]:
    """The distinct promises in `"recall>=0.95"`, in several such joined by commas, or in a list of them."""
    if require is None:
        return ()
    texts = [require] if isinstance(require, str) else require
    # A comma before a digit is a decimal mark.
    parts = [part for text in texts for part in re.split(r"[,;]\s*(?=[A-Za-z])", str(text))]
    return tuple(dict.fromkeys(map(_parse_promise, parts)))


def certified_cuts(promise: Promise, sweep: Sweep, risk: float, main_start: float, floor: float | None = None) -> Bools:
    """Which cuts keep the promise, all of them together with probability 1 − risk.

    `sweep` counts the rows that each cut flags, from none to all. `main_start` is a number of flagged rows, chosen
    without the labels, at which the promise should hold with room to spare. `floor` stands in for the promise's own.
    """
    if floor is None:
        floor = promise.floor
    successes, trials = promise.successes(sweep.counts())
    if promise.monotone:
        return np.asarray(successes >= _fewest_successes(int(trials[0]), floor, risk))
    certified = _test_in_sequence(successes, trials, floor, risk, main_start)
    certified[0] = False  # this cut flags nothing, so its rate would be 0/0
    return certified


def promise_counts(promise: Promise, predictions: Predictions) -> Counts:
    """The counts that a promise is tested on, from rows that have their decisions."""
    space, rows = predictions.space, len(predictions)
    if promise.metric == "accuracy_decided":
        right = (predictions.truth == predictions.decisions).reshape(rows, -1).all(axis=1)
        not_reviewed = np.ones(rows, np.bool_) if predictions.review is None else ~predictions.review
        return Counts.of_flags(right, not_reviewed)
    flagged = predictions.decisions if space.task == "multilabel" else predictions.decisions == space.positive
    return Counts.of_flags(predictions.targets, flagged)


def verdicts(tested: Mapping[Promise, Counts], confidence: float) -> list[dict[str, Any]]:
    """Whether new rows confirm each promise, are merely consistent with it, or show it broken."""
    return [_verdict(promise, counts, 1 - confidence) for promise, counts in tested.items()]


def _parse_promise(text: str) -> Promise:
    match = re.fullmatch(r"\s*(\w+)\s*([<>]=)\s*(.+)", text.lower().replace("≥", ">=").replace("≤", "<="))
    if match is None:
        raise SeuilError("bad_promise", value=text)
    metric, direction, written_level = match.groups()
    level = typed_number(written_level)
    if _DIRECTIONS.get(metric) != direction or level is None:
        raise SeuilError("bad_promise", value=text)
    return Promise(metric, level)


def _test_in_sequence(successes: Floats, trials: Floats, floor: float, risk: float, main_start: float) -> Bools:
    """Which cuts pass, when they are tested from the one that flags the fewest rows.

    The risk put in at each start is passed on for as long as tests succeed (Wiens's fallback procedure).
    """
    all_rows = trials[-1]
    # A test on too few rows fails even if all are right, and would end the sequence.
    fewest_rows = math.log(risk / (4 * _STARTS)) / math.log(floor)
    first_start = min(fewest_rows, all_rows)
    last_start = max(min(main_start, all_rows), first_start)
    starts = np.geomspace(first_start, last_start, _STARTS)
    shares = np.append(np.full(_STARTS - 1, (1 - _MAIN_SHARE) / (_STARTS - 1)), _MAIN_SHARE)
    sizes = np.concatenate([starts, np.geomspace(starts[0], all_rows, _SEQUENCE_LENGTH)])
    cuts = trials.searchsorted(sizes * (1 - 1e-12)).clip(1, len(trials) - 1)
    risk_put_in = np.bincount(cuts[:_STARTS], risk * shares, len(trials))
    passed = np.zeros(len(trials), np.bool_)
    carried_risk = 0.0
    tested = np.unique(cuts)
    p_values = _upper_tail(successes[tested], trials[tested], floor)
    for cut, p_value in zip(tested.tolist(), p_values.tolist(), strict=True):
        carried_risk += float(risk_put_in[cut])
        if carried_risk > 0 and p_value <= carried_risk:
            passed[cut] = True
        else:
            carried_risk = 0.0
    return passed


def _verdict(promise: Promise, counts: Counts, risk: float) -> dict[str, Any]:
    """One promise's verdict, as JSON. In multilabel, every label must confirm it, and any one can break it."""
    successes, trials = map(np.atleast_1d, promise.successes(counts))
    if (_upper_tail(trials - successes, trials, 1 - promise.floor) <= risk / len(successes)).any():
        verdict = "broken"
    elif (_upper_tail(successes, trials, promise.floor) <= risk).all():
        verdict = "confirmed"
    else:
        verdict = "consistent"
    worst = int(np.where(trials > 0, successes / np.maximum(trials, 1), np.inf).argmin())
    value = None
    if trials[worst]:
        rate = float(successes[worst] / trials[worst])
        value = 1 - rate if promise.metric == "fpr" else rate
    return {"promise": str(promise), "verdict": verdict, "value": value, "rows": int(trials[worst])}


def _upper_tail(successes: Floats | int, trials: Floats | int, rate: float) -> Floats:
    """The binomial chance of at least this many successes, at that rate."""
    tail = scipy.special.bdtrc(np.maximum(successes - 1, 0), np.asarray(trials).astype(np.int64), rate)
    return np.where(successes > 0, tail, 1.0)


def _fewest_successes(trials: int, rate: float, risk: float) -> int:
    """The fewest successes that show the true rate to be above this one; `trials + 1` if no number does."""
    low, high = 0, trials + 1
    while high - low > 1:
        middle = (low + high) // 2
        if _upper_tail(middle, trials, rate) <= risk:
            high = middle
        else:
            low = middle
    return high
