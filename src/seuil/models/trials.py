"""One learner's fits on the folds, each stopped when its held-out loss has ceased to fall."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from seuil.arrays import Floats
from seuil.kernels.threads import serial_blas, spread
from seuil.models.examples import Examples, Fold
from seuil.models.interface import Fit, Learner, Predictor, SearchSpace, Stage, StagedLearner
from seuil.models.scoring import logits_of

Job = tuple[float, Callable[[Callable[[float], None]], None]]  # its work, and a call that reports the share of it done

_LEAST_STEP = 2e-4  # of the loss: a smaller fall is no reason to go on


class Work:
    """Runs jobs, and reports the share of the planned work that is done."""

    def __init__(self, report: Callable[[float], None]) -> None:
        self._report, self._lock = report, threading.Lock()
        self._done = self._planned = 0.0

    def expect(self, work: float) -> None:
        """Say how much work is left."""
        self._planned = self._done + work

    def run(self, jobs: Sequence[Job]) -> None:
        """Spread jobs over the threads, the longest first so that none is left to wait for it."""
        with serial_blas():
            spread(self._run_one, sorted(jobs, key=lambda job: -job[0]))

    def _run_one(self, job: Job) -> None:
        (work, call), reported = job, 0.0

        def reach(share: float) -> None:
            nonlocal reported
            with self._lock:
                self._done, reported = self._done + work * (share - reported), share
                self._report(self._done / max(self._planned, self._done, 1e-9))

        call(reach)
        reach(1.0)


@dataclass
class Trial:
    """A learner of some algorithm. Its fits are known by (fold, member), and fill in as its jobs are run."""

    algorithm: str
    space: SearchSpace[Any]
    learner: Learner[Any]
    examples: Examples
    folds: Sequence[Fold]
    seed: int
    _stages: dict[tuple[int, int], list[Stage[Any]]] = field(default_factory=dict)
    _scored: dict[tuple[int, int], tuple[int, Fit[Any], Floats]] = field(default_factory=dict)  # after so many stages
    _finals: dict[int, Fit[Any]] = field(default_factory=dict)

    @property
    def settled(self) -> Learner[Any]:
        """The learner that stops, by itself, where the folds say."""
        return self.learner.stopped_after(self._stop) if isinstance(self.learner, StagedLearner) else self.learner

    def fold_jobs(self, folds: int, members: int = 1, near: "Trial | None" = None) -> list[Job]:
        """The jobs that make the fits it lacks on the first folds. They may start from those of a `near` trial."""
        keys = [(k, member) for k in range(folds) for member in range(members) if (k, member) not in self._stages]
        return [(self.space.work, partial(self._fit_fold, key, near)) for key in keys]

    def final_jobs(self) -> list[Job]:
        """The jobs that fit its members on every row."""
        rows, learner, start = np.arange(len(self.examples)), self.settled, self._predictor((0, 0))

        def fit(member: int, _: object) -> None:
            self._finals[member] = learner.fit(self.examples, rows, _seed(self.seed, member), start)

        return [(self.space.work, partial(fit, member)) for member in range(self.space.members)]

    def held_out_logits(self) -> Floats:
        """Fold after fold, each averaged over its members."""
        self.fold_fits()
        by_fold: dict[int, list[Floats]] = {}
        for (fold, _), (_, _, logits) in sorted(self._scored.items()):
            by_fold.setdefault(fold, []).append(logits)
        return np.vstack([np.mean(members, axis=0) for members in by_fold.values()])

    def fold_fits(self) -> list[Fit[Any]]:
        """The fits on the folds. All stop at one stage, so that no fold's own held-out rows choose much for it."""
        stop, keys = self._stop, sorted(self._stages)

        def score(key: tuple[int, int]) -> None:
            fit = self._stages[key][:stop][-1].fit()
            logits = logits_of(fit.predictor, self.examples, self.folds[key[0]].held_out)
            self._scored[key] = (stop, fit, logits)

        with serial_blas():
            spread(score, [key for key in keys if key not in self._scored or self._scored[key][0] != stop])
        return [self._scored[key][1] for key in keys]

    def fold_predictor(self, fold: int) -> Predictor:
        """The first member's fit on a fold, once `fold_fits` has stopped it."""
        predictor: Predictor = self._scored[fold, 0][1].predictor
        return predictor

    def final_fits(self) -> list[Fit[Any]]:
        """The fits on every row."""
        return [fit for _, fit in sorted(self._finals.items())]

    @property
    def _stop(self) -> int:
        """The number of stages with the lowest loss over all the folds. A fit that has ended keeps its last loss."""
        longest = max(map(len, self._stages.values()))
        total = np.zeros(longest)
        for (fold, _), stages in sorted(self._stages.items()):
            losses = np.pad([stage.held_out_loss for stage in stages], (0, longest - len(stages)), "edge")
            total += losses * self.examples.weights[self.folds[fold].held_out].sum()
        return int(np.nan_to_num(total, nan=np.inf).argmin()) + 1

    def _predictor(self, key: tuple[int, int]) -> Predictor | None:
        return self._scored[key][1].predictor if key in self._scored else None

    def _fit_fold(self, key: tuple[int, int], near: "Trial | None", reach: Callable[[float], None]) -> None:
        fold, seed = self.folds[key[0]], _seed(self.seed, key[1], key[0])
        if not isinstance(self.learner, StagedLearner):
            start = None if near is None else near._predictor(key)
            fit = self.learner.fit(self.examples, fold.train_rows, seed, start)
            self._stages[key] = [Stage(0.0, lambda: fit)]
            self._scored[key] = (1, fit, logits_of(fit.predictor, self.examples, fold.held_out))
            return
        stages: list[Stage[Any]] = []
        best = 0
        for stage in self.learner.stages(self.examples, fold, seed):
            stages.append(stage)
            if stage.held_out_loss < stages[best].held_out_loss * (1 - _LEAST_STEP):
                best = len(stages) - 1
            patience = max(self.learner.patience, best // 10)
            if len(stages) > best + patience:
                break
            reach(len(stages) / max(self.learner.usual_stages, best + patience + 1))
        self._stages[key] = stages


def _seed(seed: int, member: int, fold: int | None = None) -> int:
    """A seed of its own for each member of each fold, and of the final fit."""
    return seed + 100 * member + (0 if fold is None else fold + 1)
