"""What to tell a user whose rows cannot support a promise: the best that they can, and how many it would take."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np

from seuil.arrays import Floats, Scale
from seuil.decisions.auto_cut import SmoothedSweep
from seuil.decisions.promises import Promise, certified_cuts
from seuil.decisions.smoothing import Trust
from seuil.decisions.thresholds import every_cut
from seuil.errors import SeuilError
from seuil.links import sigmoid
from seuil.messages import Message, say
from seuil.metrics.tallies.sweep import Sweep

_BISECTIONS = 14  # enough for a level to three decimals
_GROWTHS = np.geomspace(1.2, 1e4, 255)  # the multiples of the rows that may be advised
_TRIALS = 40
_MOST_CELLS = 100
_ADVISED_CHANCE = 0.85  # that the advised rows are enough, if any number is
_LIKELY = 0.8  # the chance that some number is, from which the advice is given without reserve
_UNLIKELY = 0.25


@dataclass(frozen=True)
class _Source:
    """What a sample says of the rows to come, in cells from the highest scores down."""

    rows: Floats
    logits: Floats  # of the chance that a row of the cell is positive
    errors: Floats

    @classmethod
    def of_totals(cls, sweep: Sweep) -> Self:
        """One cell of all the rows, where only the number of each class matters."""
        neg, pos = np.array([[sweep.negatives], [sweep.positives]]) + 0.5
        return cls(neg + pos - 1, np.log(pos / neg), np.sqrt(1 / neg + 1 / pos))

    @classmethod
    def by_score(cls, sweep: Sweep, scale: Scale) -> Self:
        """Cells that are finest among the highest scores, with their smoothed chances."""
        ends = np.unique(np.geomspace(1, len(sweep.tp), _MOST_CELLS).round().astype(np.int64)) - 1
        neg, pos = np.diff(sweep.fp[ends], prepend=0.0), np.diff(sweep.tp[ends], prepend=0.0)
        cells = Sweep.of_cells(sweep.thresholds[ends], neg, pos)
        smoothed = SmoothedSweep.of(cells, np.ones(2), scale, Trust.PROBABILITIES).smoothed
        return cls(neg + pos, smoothed.logits, smoothed.errors)

    def draw_shares(self, rng: np.random.Generator) -> Floats:
        """The expected negatives and positives of each cell, for one source that could have given the sample."""
        logits = self.logits + rng.normal() * self.errors
        return np.asarray(self.rows * sigmoid(np.array([-logits, logits])))


def refusal(promise: Promise, rows: Sweep, scale: Scale, risk: float, main_start: float) -> SeuilError:
    """The error for a promise that no cut of some rows keeps. Their scores say how likely each is to be a success."""
    best = _best_possible(promise, every_cut(rows)[1], risk, main_start)
    count = int(rows.negatives + rows.positives)
    source = _Source.of_totals(rows) if promise.monotone else _Source.by_score(rows, scale)
    return _error(str(promise), count, best, _advice(promise, source, risk, main_start, count))


@contextmanager
def counted_in(rows: int) -> Iterator[None]:
    """Restate a refusal in all the rows that the user gave, of which only a share was there to certify."""
    try:
        yield
    except SeuilError as error:
        if error.message.code != "promise_impossible":
            raise
        told = error.message.values
        advice = told["needed"]
        if advice.values:
            advice = _in_rows(advice.code, advice.values["growth"], rows)
        raise _error(told["promise"], rows, told["best"], advice) from None


def _error(promise: str, rows: int, best: Message, advice: Message) -> SeuilError:
    return SeuilError("promise_impossible", promise=promise, rows=rows, best=best, needed=advice)


def _in_rows(code: str, growth: float, have: int) -> Message:
    """Advice to bring a multiple of the rows, rounded up to two digits."""
    unit = 10 ** max(0, int(math.log10(have * growth)) - 1)
    return say(code, rows=math.ceil(have * growth / unit) * unit, have=have, growth=growth)


def _best_possible(promise: Promise, sweep: Sweep, risk: float, main_start: float) -> Message:
    """Say the strongest promise on the same rate that these rows can certify, found by bisection."""
    low, high = 0.0, promise.floor
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if certified_cuts(promise, sweep, risk, main_start, middle).any():
            low = middle
        else:
            high = middle
    floor = math.floor(low * 1000) / 1000
    if floor == 0:
        return say("promise_none")
    level = round(1 - floor, 3) if promise.metric == "fpr" else floor
    return say("promise_best", promise=str(Promise(promise.metric, level)))


def _advice(promise: Promise, source: _Source, risk: float, main_start: float, rows: int) -> Message:
    """Say how many rows would usually certify the promise, by trying it on larger samples of sources like this one."""
    rng = np.random.default_rng(0)

    def least_growth() -> float:
        shares, luck = source.draw_shares(rng), rng.integers(2**32)
        low, high = -1, len(_GROWTHS)
        while high - low > 1:
            middle = (low + high) // 2
            neg, pos = np.random.default_rng(luck).poisson(_GROWTHS[middle] * shares).astype(np.float64)
            sample = Sweep.of_cells(np.zeros(len(neg) + 1), np.append(0.0, neg), np.append(0.0, pos))
            if pos.sum() + neg.sum() and certified_cuts(promise, sample, risk, main_start * _GROWTHS[middle]).any():
                high = middle
            else:
                low = middle
        return float(np.append(_GROWTHS, np.inf)[high])

    growths = np.array([least_growth() for _ in range(_TRIALS)])
    reached = np.isfinite(growths)
    if reached.mean() < _UNLIKELY:
        return say("promise_out_of_reach")
    code = "promise_rows" if reached.mean() >= _LIKELY else "promise_unsure"
    return _in_rows(code, float(np.quantile(growths[reached], _ADVISED_CHANCE)), rows)
