"""The cross-fit of a cluster: fit on all its learnt rows, and score the validation rows of the sample."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from seuil import progress
from seuil.errors import SeuilError, WarningLog
from seuil.execution.batches import Batches, OnDask
from seuil.execution.dask_cluster import workers_memory
from seuil.kernels.threads import serial_blas
from seuil.messages import say
from seuil.models import trees as tree_settings
from seuil.models.algorithms import AUTO
from seuil.models.blend import weighted_sum
from seuil.models.blending import HeldOutLogits, choose_members
from seuil.models.examples import Examples, Fold
from seuil.models.interface import Fit, Learner, ModelRequest
from seuil.models.linear import LbfgsLearner, SgdLearner, base_learner, default_sgd
from seuil.models.network import Network, compact
from seuil.models.scoring import logits_of, mean_loss
from seuil.models.search import BLEND, Found, Member
from seuil.models.table_learning.boosting import TreeLearner
from seuil.models.table_learning.preparation import prepared
from seuil.training.cluster import linear, trees
from seuil.training.cluster.shards import Shard

PARTITION_ROWS, _PARTITION_BYTES = 100_000, 4_000_000
_MOST_PASSES = 30
_TOLERANCE = 1e-3
_WORTH_LEARNING = 0.04  # of the rows: if more validate, the final model is fitted anew with them
_USABLE_MEMORY = 0.6
_TWO_RATES_UNDER = 1_000_000  # rows


@dataclass(frozen=True)
class _Candidate:
    """A fit that did not see the validation rows, and the way to one that does."""

    algorithm: str
    learner: Learner[Any]
    fit: Fit[Any]
    refit: Callable[[], Fit[Any]]


@dataclass(frozen=True)
class ClusterFit:
    """All the rows that may be learnt, and the sample of them that this process holds."""

    shards: Batches[Shard]
    rows: int
    validating_share: float
    row_bytes: float
    sample: Examples
    fold: Fold
    seed: int
    warnings: WarningLog

    def search(self, algorithm: str, request: ModelRequest) -> Found:
        """Fit the kind that is named, or for `auto` those that suit, and blend those that add something."""
        candidates, held_out = list(self._candidates(algorithm, request)), self.fold.held_out
        with serial_blas():
            logits = np.array([logits_of(own.fit.predictor, self.sample, held_out) for own in candidates])
            race = HeldOutLogits(self.sample, held_out, logits)
            positions = choose_members(race)
            shares, blended = race.of(positions).shares(), race.of(positions).cross_fitted()
            losses = {own.algorithm: race.loss(logits[k]) for k, own in enumerate(candidates)}
            losses |= {BLEND: race.loss(blended)} if len(positions) > 1 else {}
        parts = sorted(((float(s), k) for s, k in zip(shares, positions, strict=True) if s), reverse=True)
        chosen, weights = [candidates[k] for _, k in parts], [share for share, _ in parts]
        with progress.stage(say("stage_fitting")):
            fits = [own.refit() if self.validating_share > _WORTH_LEARNING else own.fit for own in chosen]
        return Found(
            weighted_sum([fit.predictor for fit in fits], weights),
            blended,
            [Member(own.algorithm, own.learner, 1, share) for own, share in zip(chosen, weights, strict=True)],
            dict(sorted(losses.items(), key=lambda item: -item[1])),
            fits[0].losses,
            [weighted_sum([own.fit.predictor for own in chosen], weights)],
        )

    def _candidates(self, algorithm: str, request: ModelRequest) -> Iterator[_Candidate]:
        learner = None if algorithm == "linear" else self._tree_learner(algorithm != AUTO, request)
        with progress.stage(say("stage_fitting")):
            if algorithm != "trees" and not self.sample.monotone:
                yield self._sparse_linear() if self.sample.sparse else self._dense_linear()
            if learner is not None:
                yield self._trees(learner)

    def _tree_learner(self, by_name: bool, request: ModelRequest) -> TreeLearner | None:
        """None, with a warning, if trees cannot be grown and need not be."""
        is_needed, sample = by_name or bool(self.sample.monotone), self.sample
        space = tree_settings.search_space(sample, replace(request, by_name=is_needed), self.rows)
        if space is None:
            return None
        needed, memory = trees.bytes_needed(sample, self.rows) / 1e9, _USABLE_MEMORY * workers_memory() / 1e9
        problem = None
        if not sample.softmax and sample.outputs > 1:
            problem = say("cluster_trees_multilabel")
        elif needed > memory:
            problem = say("cluster_trees_memory", needed=needed, memory=memory)
        if problem is None:
            assert isinstance(space.start, TreeLearner)
            return space.start
        if is_needed:
            raise SeuilError("cluster_no_trees", why=problem)
        self.warnings.add("cluster_linear_alone", why=problem)
        return None

    def _dense_linear(self) -> _Candidate:
        first = base_learner(self.sample)
        assert isinstance(first, LbfgsLearner)
        with serial_blas():
            start = replace(first, tolerance=_TOLERANCE).fit(self.sample, self.fold.train_rows, self.seed).predictor
            newton_step = linear.newton_step_of(self.sample, start)
        learner, encoder = LbfgsLearner(first.penalty, _TOLERANCE, _MOST_PASSES), self.sample.inputs.encoder

        def solve(with_validation: bool, start: Network) -> Fit[Network]:
            return linear.solve(learner, self.shards, with_validation, encoder, start, newton_step, self.warnings)

        fit = solve(False, start)
        return _Candidate("linear", learner, fit, partial(solve, True, fit.predictor))

    def _sparse_linear(self) -> _Candidate:
        """Averaging halves the step of a rare feature, which a doubled rate makes up for; but few rows may overfit."""
        usual, held_out = default_sgd(self.sample, self.rows), self.fold.held_out

        def descend(learner: SgdLearner, with_validation: bool) -> Fit[Any]:
            network, losses = linear.descend(learner, self._shuffled, with_validation, self.sample, self.seed)
            return Fit(compact(network), losses)

        def held_out_loss(own: _Candidate) -> float:
            return mean_loss(self.sample, held_out, logits_of(own.fit.predictor, self.sample, held_out))

        learners = [replace(usual, rate=2 * usual.rate), *([usual] if self.rows < _TWO_RATES_UNDER else [])]
        tried = (_Candidate("linear", own, descend(own, False), partial(descend, own, True)) for own in learners)
        return min(tried, key=held_out_loss)

    def _trees(self, learner: TreeLearner) -> _Candidate:
        """The rounds that the sample needs, times a few, bound those of all the rows."""
        preparation = prepared(self.sample, self.fold.train_rows)
        if preparation.base is not None or preparation.inputs.statistics.width:
            self.warnings.add("cluster_trees_sampled", rows=len(self.fold.train_rows))
        learner = replace(learner, rounds=min(learner.rounds, self._likely_rounds(learner)))
        booster = trees.grow(learner, self._shuffled, False, preparation, self.seed)
        rounds, losses = trees.best_rounds(booster, preparation, self.fold.held_out)
        learner = replace(learner, rounds=max(1, rounds))

        def refit() -> Fit[Any]:
            again = trees.grow(learner, self._shuffled, True, preparation, self.seed)
            return trees.as_fit(again, min(rounds, again.current_iteration()), preparation, losses)

        return _Candidate("trees", learner, trees.as_fit(booster, rounds, preparation, losses), refit)

    def _likely_rounds(self, learner: TreeLearner) -> int:
        """More rows bear more rounds: about as their square root grows."""
        best, lowest = 0, np.inf
        for number, stage in enumerate(learner.stages(self.sample, self.fold, self.seed), 1):
            if stage.held_out_loss < lowest:
                best, lowest = number, stage.held_out_loss
            elif number >= best + learner.patience:
                break
        rounds = learner.stopped_after(best + learner.patience).rounds
        return int(rounds * max(1.0, self.rows / len(self.fold.train_rows)) ** 0.5)

    @cached_property
    def _shuffled(self) -> OnDask[Shard]:
        """The rows in random partitions, which the workers keep in memory or on disk while the fit lasts."""
        assert isinstance(self.shards, OnDask)
        partitions = max(2, round(self.rows / min(PARTITION_ROWS, _PARTITION_BYTES / self.row_bytes) / 2) * 2)
        return self.shards.shuffled(partial(Shard.dealt, partitions=partitions), Shard.joined, partitions)
