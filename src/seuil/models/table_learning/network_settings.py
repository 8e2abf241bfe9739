"""The settings of the network for tables that suit a table and an effort."""

from dataclasses import replace

import numpy as np

from seuil.models.blend import mean_of
from seuil.models.examples import Examples
from seuil.models.interface import ModelRequest, Predictor, SearchSpace, Step
from seuil.models.table_learning.embedding_learner import EmbeddingLearner
from seuil.models.table_learning.preparation import bag, input_count

_VISITS = {"quick": 100_000, "normal": 400_000, "thorough": 800_000}  # of rows, in one fit
_EPOCHS = {"quick": (2, 24), "normal": (4, 40), "thorough": (8, 60)}  # the fewest and the most
_VECTOR_NUMBERS = 256  # over all the inputs
_UNFINISHED = 0.8  # a network whose held-out loss still fell after this share of its epochs could learn more
_ROWS_TO_GROW = (5_000, 200_000)
_WIDEST = 256


def table_network_space(examples: Examples, request: ModelRequest) -> SearchSpace[Predictor]:
    """One small network, which grows only if it was still learning when it ended. More effort adds unlike ones."""
    rows, inputs, effort = len(examples), input_count(examples), request.effort
    start = EmbeddingLearner(
        hidden=request.hidden or ((128, 128) if examples.outputs > 10 else (64,) * (2 if effort == "quick" else 3)),
        epochs=int(np.clip(_VISITS[effort] / rows, *_EPOCHS[effort])),
        lasso=_rounded(min(0.25, 700 / rows)),
        batch=int(np.clip(rows // 8, 8, 128)) if rows < 6_000 else 256,
        vector=int(np.clip(_VECTOR_NUMBERS // inputs, 2, 8)),
        vector_rate=_rounded(float(np.clip(1_000 / rows, 0.05, 0.3))),
    )

    def larger(learner: EmbeddingLearner) -> EmbeddingLearner:
        if learner.stop < _UNFINISHED:
            return learner
        width = min(2 * learner.hidden[0], _WIDEST)
        return replace(learner, hidden=request.hidden or (width, width), epochs=2 * learner.epochs, stop=1.0)

    directions: tuple[tuple[Step, ...], ...] = ()
    if effort == "thorough" or (effort == "normal" and _ROWS_TO_GROW[0] <= rows < _ROWS_TO_GROW[1]):
        directions = ((larger,) * 2,)
    companions: tuple[EmbeddingLearner, ...] = ()
    members = 1
    if effort == "thorough":
        wide = replace(start, hidden=request.hidden or (128, 64), lasso=0.0, batch=2 * start.batch, rate=0.02)
        companions, members = (replace(wide, vector_rate=_rounded(start.vector_rate / 5)),), 2
    work = (0.5 + inputs / 60) * min(start.epochs, 30) / 25
    return SearchSpace(start, directions, 0.01, 1.0, members, members, mean_of, companions, bag, work)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
