"""Which candidates make the model, and with what shares, judged by their logits of held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from seuil.arrays import Floats, Ints
from seuil.models.examples import Examples
from seuil.models.scoring import mean_loss, row_losses

_PARTS = 5
_FITTED_SCORES = 300_000  # enough to find the shares
_PULL = 2.0  # toward equal shares, in units of one row's loss; it steadies them when rows are few
_LENIENCY, _REWEIGHTINGS = 0.5, 5
_ROWS_TO_CHOOSE = 40
_LEAST_SHARE = 0.05
_LEAST_GAIN = 0.0005  # as a share of the loss


@dataclass(frozen=True)
class HeldOutLogits:
    """Several candidates' logits of the same held-out rows."""

    examples: Examples
    rows: Ints
    logits: Floats  # candidates × rows × outputs

    def of(self, candidates: Sequence[int]) -> "HeldOutLogits":
        """Those of some candidates."""
        return HeldOutLogits(self.examples, self.rows, self.logits[list(candidates)])

    def shares(self, among: Ints | None = None) -> Floats:
        """The mix with the lowest loss on the rows at some positions, or on all. The shares are from 0 to 1."""
        count = len(self.logits)
        among = np.arange(len(self.rows)) if among is None else among
        if count == 1 or not len(among):
            return np.full(count, 1 / count)
        among = among[:: 1 + len(among) * self.examples.outputs // _FITTED_SCORES]
        rows, prior = self.rows[among], self.examples.prior(self.rows)
        departures, weights = self.logits[:, among] - prior, self.examples.weights[rows]
        factors = self._factors(rows, prior, departures, weights / weights.mean())
        # Guessed labels make a few sure mistakes, which would cost them the share that their other answers earn. So
        # each row then counts by a power of its likelihood, which minimises the generalised cross-entropy.
        for _ in range(_REWEIGHTINGS if self.examples.unlabelled is not None and self.examples.softmax else 0):
            losses = self.examples.loss(rows, prior + np.tensordot(factors, departures, 1))
            factors = self._factors(rows, prior, departures, weights / weights.mean() * np.exp(-_LENIENCY * losses))
        return np.asarray(factors / factors.sum()) if factors.any() else np.full(count, 1 / count)

    def _factors(self, rows: Ints, prior: Floats, departures: Floats, weights: Floats) -> Floats:
        """Those of each candidate's departures from the prior. They need not sum to 1, since a calibrator follows."""
        count, summed_loss = len(departures), self.examples.summed_loss(rows, weights)

        def objective(factors: Floats) -> tuple[float, Floats]:
            (loss, slopes), uneven = summed_loss(prior + np.tensordot(factors, departures, 1)), factors - 1 / count
            return float(loss + _PULL * uneven @ uneven), np.tensordot(departures, slopes, 2) + 2 * _PULL * uneven

        start = np.full(count, 1 / count)
        return np.asarray(minimize(objective, start, jac=True, method="L-BFGS-B", bounds=[(0, 4)] * count, tol=1e-7).x)

    def mixed(self, shares: Floats) -> Floats:
        """The logits of a mix."""
        return np.tensordot(shares, self.logits, 1)

    def cross_fitted(self) -> Floats:
        """Each row's logits under shares that were fitted without its unit, so that they do not flatter the blend."""
        if len(self.logits) == 1:
            return np.asarray(self.logits[0])
        parts, logits = self.examples.units_of(self.rows) % _PARTS, np.empty(self.logits.shape[1:])
        for part in range(_PARTS):
            logits[parts == part] = self.mixed(self.shares(np.flatnonzero(parts != part)))[parts == part]
        return logits

    def loss(self, logits: Floats) -> float:
        """The mean loss of some logits of these rows."""
        return mean_loss(self.examples, self.rows, logits)


def choose_members(held_out: HeldOutLogits) -> list[int]:
    """The candidates that add to a blend. The first is the simplest, and stays alone unless clearly beaten."""
    sound = [k for k, logits in enumerate(held_out.logits) if np.isfinite(logits).all()] or [0]
    if held_out.examples.unlabelled is not None and len(held_out.rows) < _ROWS_TO_CHOOSE:
        return sound  # to choose on so few would be to drop the unlabelled rows by chance
    members = _useful(held_out, sound)
    # The best candidate stands alone if the blend's gain was only that of fitting the shares.
    rivals = [([k], held_out.logits[k]) for k in sound] + [(members, held_out.of(members).cross_fitted())]
    members, logits = min(rivals, key=lambda rival: held_out.loss(rival[1]))
    beaten = members != sound[:1] and _clearly_beats(held_out, logits, held_out.logits[sound[0]])
    return members if beaten else sound[:1]


def _useful(held_out: HeldOutLogits, members: list[int]) -> list[int]:
    """Drop the member with the smallest share, for as long as that share is slight or the loss barely rises."""
    shares = held_out.of(members).shares()
    while len(members) > 1:
        others = [member for k, member in enumerate(members) if k != shares.argmin()]
        with_it, without = held_out.of(members), held_out.of(others)
        their_shares = without.shares()
        if shares.min() >= _LEAST_SHARE:
            gain = 1 - held_out.loss(with_it.mixed(shares)) / max(held_out.loss(without.mixed(their_shares)), 1e-300)
            if gain >= _LEAST_GAIN:
                break
        members, shares = others, their_shares
    return members


def _clearly_beats(held_out: HeldOutLogits, logits: Floats, rival: Floats) -> bool:
    """Whether the loss is lower than the rival's by more than the standard error of that gain, taken over units."""
    examples, rows = held_out.examples, held_out.rows
    weights, units = examples.weights[rows], examples.units_of(rows)
    gains = row_losses(examples, rows, rival) - row_losses(examples, rows, logits)
    gain = np.average(gains, weights=weights)
    error = np.linalg.norm(np.bincount(units, weights * (gains - gain))) / weights.sum()
    return bool(units.max() > 0 and gain > error)
