"""Choose a kind of model and its settings, by the loss on rows that each trial fit did not see; then fit it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from seuil.arrays import Floats, Ints
from seuil.kernels.threads import blocks, serial_blas, spread
from seuil.models.examples import Examples
from seuil.models.interface import Fit, Learner, Predictor, SearchSpace

_TEMPERATURE_SCORES = 200_000  # enough to find the best temperature
_ENOUGH_HELD_OUT = 4_000  # rows that tell two settings apart; half as many with several outputs
_SCORED_AT_ONCE = 20_000
_CLOSE = 1.05  # a loss within this factor of the best could still win as an ensemble


class Fold(NamedTuple):
    """One turn of cross-validation, as row numbers."""

    train_rows: Ints
    held_out: Ints


@dataclass(frozen=True)
class Trial:
    """A learner of some algorithm, with its loss on held-out rows."""

    algorithm: str
    space: SearchSpace[Any]
    learner: Learner[Any]
    loss: float
    logits: dict[tuple[int, int], Floats] = field(repr=False)  # of the held-out rows, by (fold, member)
    predictors: list[Predictor] = field(repr=False)  # the first member of each fold
    members: int = 1  # of the ensemble that the loss stands for

    def logits_by_fold(self) -> list[Floats]:
        """Each fold's logits, averaged over its members."""
        by_fold: dict[int, list[Floats]] = {}
        for (fold, _), logits in sorted(self.logits.items()):
            by_fold.setdefault(fold, []).append(logits)
        return [np.mean(members, axis=0) for members in by_fold.values()]


@dataclass(frozen=True)
class FinalFit:
    """A predictor of all the rows, and the held-out logits that stand for it, in the order of the folds."""

    predictor: Predictor
    held_out_logits: Floats
    losses: list[float]


def search(
    examples: Examples,
    folds: Sequence[Fold],
    spaces: Mapping[str, SearchSpace[Any]],
    seed: int,
    advance: Callable[[], None],
) -> list[Trial]:
    """The best trial of each algorithm, best first. `advance` is called after each start and each direction."""
    if sum(len(fold.held_out) for fold in folds[:2]) * min(examples.outputs, 2) >= _ENOUGH_HELD_OUT:
        folds = folds[:2]
    best: list[Trial] = []
    for algorithm, space in spaces.items():
        trial = _best_settings(examples, folds, algorithm, space, seed, advance)
        # A model is compared as the ensemble that it would become, unless it is too far behind for that to matter.
        if all(trial.loss < other.loss * _CLOSE for other in best):
            trial = _as_ensemble(examples, folds, trial, seed)
        best.append(trial)
    return sorted(best, key=lambda trial: trial.loss)


def fit_final(examples: Examples, folds: Sequence[Fold], trial: Trial, seed: int) -> FinalFit:
    """Fit a trial's learner on every row, and on the folds that the search did without."""
    rows, start = np.arange(len(examples)), trial.predictors[0]
    finals = [partial(trial.learner.fit, examples, rows, _seed(seed, member), start) for member in range(trial.members)]
    missing = _missing_fits(examples, folds, trial, seed)
    jobs: list[Callable[[], Any]] = [*finals, *missing.values()]
    with serial_blas():  # one pool for both kinds of job, so that no thread waits
        done = spread(lambda job: job(), jobs)
    fits: list[Fit[Any]] = done[: len(finals)]
    trial = replace(trial, logits=trial.logits | dict(zip(missing, done[len(finals) :], strict=True)))
    predictor = trial.space.combine([fit.predictor for fit in fits])
    return FinalFit(predictor, np.vstack(trial.logits_by_fold()), fits[0].losses)


def _best_settings(
    examples: Examples,
    folds: Sequence[Fold],
    algorithm: str,
    space: SearchSpace[Any],
    seed: int,
    advance: Callable[[], None],
) -> Trial:
    """Follow each direction of a search space for as long as the loss falls."""

    def attempt(learner: Learner[Any], near: Trial | None) -> Trial:
        def fit(k: int) -> tuple[Predictor, Floats]:
            start = None if near is None else near.predictors[k]
            predictor = learner.fit(examples, folds[k].train_rows, _seed(seed, 0, k), start).predictor
            return predictor, _held_out_logits(examples, predictor, folds[k])

        with serial_blas():
            predictors, logits = zip(*spread(fit, range(len(folds))), strict=True)
            loss = _loss(examples, folds, logits)
        return Trial(algorithm, space, learner, loss, {(k, 0): z for k, z in enumerate(logits)}, list(predictors))

    best = attempt(space.start, None)
    tried = {space.start}
    advance()
    for direction in space.directions:
        for step in direction:
            learner = step(best.learner)
            if learner in tried:
                break
            tried.add(learner)
            trial = attempt(learner, best)
            if trial.loss > best.loss * (1 - space.least_gain):
                break
            best = trial
        advance()
    return best


def _as_ensemble(examples: Examples, folds: Sequence[Fold], trial: Trial, seed: int) -> Trial:
    """A trial with all its members in each fold, and their loss."""
    trial = replace(trial, members=trial.space.members)
    missing = _missing_fits(examples, folds, trial, seed)
    if not missing:
        return trial
    with serial_blas():
        logits = spread(lambda job: job(), missing.values())
        trial = replace(trial, logits=trial.logits | dict(zip(missing, logits, strict=True)))
        return replace(trial, loss=_loss(examples, folds, trial.logits_by_fold()))


def _missing_fits(
    examples: Examples, folds: Sequence[Fold], trial: Trial, seed: int
) -> dict[tuple[int, int], Callable[[], Floats]]:
    """For each (fold, member) whose held-out logits a trial lacks, the job that gives them."""

    def fit(k: int, member: int) -> Floats:
        predictor = trial.learner.fit(examples, folds[k].train_rows, _seed(seed, member, k)).predictor
        return _held_out_logits(examples, predictor, folds[k])

    members = range(min(trial.members, trial.space.fold_members))
    return {(k, m): partial(fit, k, m) for k in range(len(folds)) for m in members if (k, m) not in trial.logits}


def _seed(seed: int, member: int, fold: int | None = None) -> int:
    """A seed of its own for each member of each fold, and of the final fit."""
    return seed + 100 * member + (0 if fold is None else fold + 1)


def _held_out_logits(examples: Examples, predictor: Predictor, fold: Fold) -> Floats:
    spans = blocks(len(fold.held_out), _SCORED_AT_ONCE)
    return np.vstack([predictor.logits(examples.inputs.take(fold.held_out[span])) for span in spans])


def _loss(examples: Examples, folds: Sequence[Fold], logits_by_fold: Sequence[Floats]) -> float:
    """The mean held-out loss at the best temperature, since a calibrator will follow."""
    rows, logits = np.concatenate([fold.held_out for fold in folds]), np.vstack(logits_by_fold)
    if not np.isfinite(logits).all():
        return np.inf

    def mean_loss(factor: float, part: slice) -> float:
        losses = examples.loss(rows[part], factor * logits[part])
        return float(np.average(losses, weights=examples.weights[rows[part]]))

    sample = slice(None, None, max(1, logits.size // _TEMPERATURE_SCORES))
    factor = minimize_scalar(mean_loss, args=(sample,), bounds=(0.25, 3.0), options={"xatol": 0.03}).x
    return mean_loss(factor, slice(None))
