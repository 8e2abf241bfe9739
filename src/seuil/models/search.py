"""Try each kind of model on rows that it did not see, blend those that add something, and fit that for new rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from seuil.arrays import Floats, Ints
from seuil.kernels.threads import serial_blas
from seuil.models.blend import weighted_sum
from seuil.models.blending import HeldOutLogits, choose_members
from seuil.models.examples import Examples, Fold
from seuil.models.interface import Learner, Predictor, SearchSpace
from seuil.models.scoring import mean_loss
from seuil.models.trials import Trial, Work

BLEND = "blend"

_ENOUGH_HELD_OUT = 4_000  # rows that tell two settings apart; half as many with several outputs
_ENOUGH_UNUSUAL = 300  # of those, with a rarer answer
_NEARLY_ALL = 0.9  # of the rows: a fit on so many is not worth making again


class Member(NamedTuple):
    """A part of the final model."""

    algorithm: str
    learner: Learner[Any]
    fits: int  # that are averaged
    share: float


@dataclass(frozen=True)
class Found:
    """The final predictor, the held-out logits that stand for it in the order of the folds, and how it was chosen."""

    predictor: Predictor
    held_out_logits: Floats
    members: list[Member]  # the largest share first
    held_out_losses: dict[str, float]  # of each algorithm's best, and of a blend if one was chosen; worst first
    training_losses: list[float]  # of the largest member
    fold_predictors: list[Predictor]  # the blend of each fold, which did not see the rows that it holds out

    @property
    def algorithm(self) -> str:
        """That of all the members, or else `blend`."""
        return _name({member.algorithm for member in self.members})


def search(
    examples: Examples,
    folds: Sequence[Fold],
    spaces: Mapping[str, SearchSpace[Any]],
    seed: int,
    report: Callable[[float], None] = lambda share: None,
) -> Found:
    """`spaces` come simplest first. `report` is told the share of the work that is done.

    Candidates race on as few folds as can tell them apart. Only those that are chosen are fitted on the others.
    """
    work, raced = Work(report), _raced_folds(examples, folds)
    trials = _race(examples, folds, raced, spaces, seed, work)
    with serial_blas():
        race = _held_out(examples, folds[:raced], trials)
        positions = choose_members(race)
        losses = _losses(race, trials, positions)
    chosen = [trials[position] for position in positions]
    del trials, race

    jobs = [job for trial in chosen for job in trial.fold_jobs(len(folds), trial.space.fold_members)]
    jobs += [job for trial in chosen if not _is_bagged(examples, folds, trial.space) for job in trial.final_jobs()]
    work.expect(sum(job[0] for job in jobs))
    work.run(jobs)
    with serial_blas():
        held_out = _held_out(examples, folds, chosen)
        shares, logits = held_out.shares(), held_out.cross_fitted()
    parts = sorted(((trial, float(s)) for trial, s in zip(chosen, shares, strict=True) if s), key=lambda part: -part[1])
    fits = [trial.final_fits() or trial.fold_fits() for trial, _ in parts]
    weights = [share for _, share in parts]
    return Found(
        weighted_sum([_final_predictor(trial) for trial, _ in parts], weights),
        logits,
        [
            Member(trial.algorithm, trial.settled, len(own), share)
            for (trial, share), own in zip(parts, fits, strict=True)
        ],
        losses,
        fits[0][0].losses,
        [weighted_sum([trial.fold_predictor(k) for trial, _ in parts], weights) for k in range(len(folds))],
    )


def _raced_folds(examples: Examples, folds: Sequence[Fold]) -> int:
    """Two, if those hold out enough rows; else all."""
    targets = examples.targets[_rows(folds[:2])]
    if examples.softmax:
        unusual = len(targets) - np.bincount(targets).max()
    else:
        unusual = np.minimum(targets.sum(axis=0), len(targets) - targets.sum(axis=0)).sum()
    enough = len(targets) * min(examples.outputs, 2) >= _ENOUGH_HELD_OUT and unusual >= _ENOUGH_UNUSUAL
    return min(2, len(folds)) if enough else len(folds)


def _race(
    examples: Examples, folds: Sequence[Fold], raced: int, spaces: Mapping[str, SearchSpace[Any]], seed: int, work: Work
) -> list[Trial]:
    """For each algorithm, the best trial that its directions lead to, then those of its companions."""
    trials = [
        Trial(algorithm, space, learner, examples, folds, seed)
        for algorithm, space in spaces.items()
        for learner in (space.start, *space.companions)
    ]
    refits = [0 if _is_bagged(examples, folds, trial.space) else trial.space.members for trial in trials]
    fits = [len(folds) * trial.space.fold_members + own for trial, own in zip(trials, refits, strict=True)]
    steps = sum(space.work * raced * max(0, len(space.directions) - 1) for space in spaces.values())
    work.expect(steps + sum(trial.space.work * own for trial, own in zip(trials, fits, strict=True)))
    work.run([job for trial in trials for job in trial.fold_jobs(raced)])
    losses = [mean_loss(examples, _rows(folds[:raced]), trial.held_out_logits()) for trial in trials]
    for k, (trial, loss) in enumerate(zip(list(trials), losses, strict=True)):
        if trial.learner is trial.space.start and not loss * (1 - trial.space.reach) > min(losses):
            trials[k] = _best_settings(trial, loss, raced, work)
    return trials


def _best_settings(best: Trial, lowest: float, raced: int, work: Work) -> Trial:
    """From a trial and its loss, follow each direction of its search space for as long as the loss falls."""
    examples, rows, tried = best.examples, _rows(best.folds[:raced]), {best.settled}
    for direction in best.space.directions:
        for step in direction:
            learner = step(best.settled)
            if learner in tried:
                break
            trial = Trial(best.algorithm, best.space, learner, examples, best.folds, best.seed)
            work.run(trial.fold_jobs(raced, near=best))
            tried |= {learner, trial.settled}
            loss = mean_loss(examples, rows, trial.held_out_logits())
            if loss > lowest * (1 - best.space.least_gain):
                break
            best, lowest = trial, loss
    return best


def _losses(race: HeldOutLogits, trials: Sequence[Trial], chosen: list[int]) -> dict[str, float]:
    """The lowest loss of each algorithm on the raced rows, or that of the chosen members; worst first."""
    losses: dict[str, float] = {}
    for trial, logits in zip(trials, race.logits, strict=True):
        losses[trial.algorithm] = min(race.loss(logits), losses.get(trial.algorithm, np.inf))
    losses[_name({trials[k].algorithm for k in chosen})] = race.loss(race.of(chosen).cross_fitted())
    return dict(sorted(losses.items(), key=lambda item: -item[1]))


def _is_bagged(examples: Examples, folds: Sequence[Fold], space: SearchSpace[Any]) -> bool:
    """Whether the folds' fits make the final predictor. Between them they must have seen nearly all, and the latest."""
    seen = np.zeros(len(examples), np.bool_)
    for fold in folds:
        seen[fold.train_rows] = True
    return space.bag is not None and examples.times is None and bool(seen.mean() >= _NEARLY_ALL)


def _final_predictor(trial: Trial) -> Predictor:
    space: SearchSpace[Predictor] = trial.space
    if fits := trial.final_fits():
        return space.combine([fit.predictor for fit in fits])
    assert space.bag is not None
    return space.bag([fit.predictor for fit in trial.fold_fits()], trial.examples)


def _held_out(examples: Examples, folds: Sequence[Fold], trials: Sequence[Trial]) -> HeldOutLogits:
    return HeldOutLogits(examples, _rows(folds), np.array([trial.held_out_logits() for trial in trials]))


def _rows(folds: Sequence[Fold]) -> Ints:
    return np.concatenate([fold.held_out for fold in folds])


def _name(algorithms: set[str]) -> str:
    return next(iter(algorithms)) if len(algorithms) == 1 else BLEND
