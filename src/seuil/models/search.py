"""Choose how to fit, by the loss on rows that each trial fit did not see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, final

import numpy as np
from scipy.optimize import minimize_scalar

from seuil.arrays import Floats, Ints
from seuil.kernels.threads import blocks, serial_blas, spread
from seuil.models.examples import Examples
from seuil.models.network import Network, average
from seuil.models.recipes import Ladder, Recipe

Fold = tuple[Ints, Ints]  # the rows to learn from, and the rows to score

_JUDGED_SCORES = 200_000
_ENOUGH_TO_JUDGE = 4_000  # held-out rows; half as many with several outputs


@final
@dataclass(frozen=True)
class Trial:
    """A recipe, with its logits on held-out rows by (fold, member)."""

    recipe: Recipe
    logits: dict[tuple[int, int], Floats]
    loss: float
    networks: list[Network] = field(repr=False)
    members: int = 1

    def by_fold(self) -> list[Floats]:
        """Each fold's logits, averaged over the members."""
        folds = sorted({fold for fold, _ in self.logits})
        return [np.mean([z for (k, _), z in sorted(self.logits.items()) if k == fold], axis=0) for fold in folds]


def search(
    data: Examples, folds: Sequence[Fold], ladders: Sequence[Ladder], seed: int, advance: Callable[[], None]
) -> list[Trial]:
    """The best trial of each ladder, best first. A ladder is climbed for as long as the loss falls."""
    folds = folds[: 2 if sum(len(held) for _, held in folds[:2]) * min(data.outputs, 2) >= _ENOUGH_TO_JUDGE else None]
    best: list[Trial] = []
    for ladder in ladders:
        trial = try_recipe(data, folds, ladder.start, seed)
        tried = {trial.recipe}
        advance()
        for direction in ladder.directions:
            for step in direction:
                if (recipe := step(trial.recipe)) in tried:
                    break
                tried.add(recipe)
                following = try_recipe(data, folds, recipe, seed, trial)
                if following.loss > trial.loss * (1 - ladder.gain):
                    break
                trial = following
            advance()
        # A network is judged as the ensemble that it would become, unless it is too far behind for that to matter.
        close = all(trial.loss < other.loss * 1.05 for other in best)
        best.append(_completed(data, folds, replace(trial, members=ladder.members), seed)[0] if close else trial)
    return sorted(best, key=lambda trial: trial.loss)


def try_recipe(data: Examples, folds: Sequence[Fold], recipe: Recipe, seed: int, near: Trial | None = None) -> Trial:
    """Fit on each fold, starting from a trial `near` it where that helps."""

    def fit(fold: int) -> tuple[Network, Floats]:
        network = recipe.fit(data, folds[fold][0], seed + fold + 1, near and near.networks[fold])[0]
        return network, _held_out(data, network, folds[fold])

    with serial_blas():
        networks, parts = zip(*spread(fit, range(len(folds))), strict=True)
        return Trial(recipe, {(k, 0): part for k, part in enumerate(parts)}, _loss(data, folds, parts), list(networks))


def refit(data: Examples, folds: Sequence[Fold], trial: Trial, seed: int) -> tuple[Network, Floats, list[float]]:
    """The final network on every row, the held-out logits that stand for it, and its loss curve."""
    rows, start = np.arange(len(data.targets)), trial.networks[0]
    finals = [partial(trial.recipe.fit, data, rows, seed + 100 * m, start) for m in range(trial.members)]
    trial, fits = _completed(data, folds, trial, seed, finals)
    return average([network for network, _ in fits]).compact(), np.vstack(trial.by_fold()), fits[0][1]


def _completed(
    data: Examples, folds: Sequence[Fold], trial: Trial, seed: int, beside: Sequence[Callable[[], Any]] = ()
) -> tuple[Trial, list[Any]]:
    """With every fold fitted, and the results of other work that shares the threads.

    A mean of networks is less sure than one, so each fold gets as many as the final model. The mean of linear fits
    only loses their noise, and one stands for it.
    """
    members = trial.members if trial.recipe.algorithm == "mlp" else 1
    missing = [(k, m) for k in range(len(folds)) for m in range(members) if (k, m) not in trial.logits]

    def fit(k: int, member: int) -> Floats:
        return _held_out(data, trial.recipe.fit(data, folds[k][0], seed + 100 * member + k + 1)[0], folds[k])

    with serial_blas():
        jobs: list[Callable[[], Any]] = [*beside, *(partial(fit, *job) for job in missing)]
        done = spread(lambda job: job(), jobs)
        trial = replace(trial, logits=trial.logits | dict(zip(missing, done[len(beside) :], strict=True)))
        if missing and not beside:
            trial = replace(trial, loss=_loss(data, folds, trial.by_fold()))
    return trial, done[: len(beside)]


def _held_out(data: Examples, network: Network, fold: Fold) -> Floats:
    return np.vstack([network.logits(data.features[fold[1][span]]) for span in blocks(len(fold[1]), 20_000)])


def _loss(data: Examples, folds: Sequence[Fold], parts: Sequence[Floats]) -> float:
    """The mean loss at the best temperature, since a calibrator will follow."""
    rows, logits = np.concatenate([held for _, held in folds]), np.vstack(parts)
    sample = slice(None, None, max(1, logits.size // _JUDGED_SCORES))

    def mean(factor: float, part: slice = sample) -> float:
        return float(np.average(data.loss(rows[part], factor * logits[part]), weights=data.weights[rows[part]]))

    if not np.isfinite(logits).all():
        return np.inf
    return mean(minimize_scalar(mean, bounds=(0.25, 3.0), options={"xatol": 0.03}).x, slice(None))
