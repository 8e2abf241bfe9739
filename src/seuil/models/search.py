"""Choose how to fit, by the loss on rows that each trial fit did not see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import final

import numpy as np
from scipy.optimize import minimize_scalar

from seuil.arrays import Floats, Ints
from seuil.kernels.threads import blocks, serial_blas, spread
from seuil.models.examples import Examples
from seuil.models.network import Network, average
from seuil.models.recipes import Ladder, Recipe

Fold = tuple[Ints, Ints]  # the rows to learn from, and the rows to score

_JUDGED_SCORES = 200_000


@final
@dataclass(frozen=True)
class Trial:
    """A recipe, with its logits on the folds' held-out rows, fold after fold."""

    recipe: Recipe
    logits: Floats
    loss: float
    networks: list[Network] = field(repr=False)
    members: int = 1


def search(
    data: Examples, folds: Sequence[Fold], ladders: Sequence[Ladder], seed: int, advance: Callable[[], None]
) -> list[Trial]:
    """The best trial of each ladder, best first. A ladder is climbed for as long as the loss falls."""
    best = []
    for ladder in ladders:
        trial = try_recipe(data, folds, ladder.start, seed)
        advance()
        for direction in ladder.directions:
            for step in direction:
                following = try_recipe(data, folds, step(trial.recipe), seed, trial)
                if following.loss > trial.loss * (1 - ladder.gain):
                    break
                trial = following
            advance()
        best.append(replace(trial, members=ladder.members))
    return sorted(best, key=lambda trial: trial.loss)


def try_recipe(data: Examples, folds: Sequence[Fold], recipe: Recipe, seed: int, near: Trial | None = None) -> Trial:
    """Fit on each fold, starting from a trial `near` it where that helps."""

    def fit(fold: int) -> tuple[Network, Floats]:
        network = recipe.fit(data, folds[fold][0], seed + fold + 1, near and near.networks[fold])[0]
        held = folds[fold][1]
        return network, np.vstack([network.logits(data.features[held[span]]) for span in blocks(len(held), 20_000)])

    with serial_blas():
        networks, parts = zip(*spread(fit, range(len(folds))), strict=True)
        logits = np.vstack(parts)
        return Trial(recipe, logits, _loss(data, np.concatenate([held for _, held in folds]), logits), list(networks))


def refit(data: Examples, folds: Sequence[Fold], trial: Trial, seed: int) -> tuple[Network, Floats, list[float]]:
    """The final network on every row, the held-out logits that stand for it, and its loss curve.

    Where the network is the mean of several, so is each fold's: calibrator and rule must see scores like its own.
    """
    rows = np.arange(len(data.targets))
    with serial_blas():
        fits = spread(lambda m: trial.recipe.fit(data, rows, seed + 100 * m, trial.networks[0]), range(trial.members))
    others = [try_recipe(data, folds, trial.recipe, seed + 100 * member).logits for member in range(1, trial.members)]
    return average([network for network, _ in fits]).compact(), np.mean([trial.logits, *others], axis=0), fits[0][1]


def _loss(data: Examples, rows: Ints, logits: Floats) -> float:
    """The mean loss at the best temperature, since a calibrator will follow."""
    sample = slice(None, None, max(1, logits.size // _JUDGED_SCORES))

    def mean(factor: float, part: slice = sample) -> float:
        return float(np.average(data.loss(rows[part], factor * logits[part]), weights=data.weights[rows[part]]))

    if not np.isfinite(logits).all():
        return np.inf
    return mean(minimize_scalar(mean, bounds=(0.25, 3.0), options={"xatol": 0.03}).x, slice(None))
