"""The ways of fitting that are worth trying, from the size and shape of the data alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seuil.models.examples import Examples
from seuil.models.linear import Descent, Ridge
from seuil.models.mlp import Perceptron

Recipe = Ridge | Descent | Perceptron
Step = Callable[[Any], Recipe]

ALGORITHMS = ("auto", "linear", "mlp")


@dataclass(frozen=True)
class Ladder:
    """A first recipe, and directions in which to step from the best so far, each until a step gains too little."""

    start: Recipe
    directions: tuple[tuple[Step, ...], ...] = ()
    gain: float = 0.002
    members: int = 1  # how many fits the final model averages


def ladders(data: Examples, algorithm: str, hidden: tuple[int, ...] | None) -> list[Ladder]:
    """What to try. On sparse features a network costs far more than it gains, so it is tried only when asked for."""
    linear = [_descent(data) if data.sparse else _ridge(data)] * (algorithm != "mlp")
    wanted = algorithm == "mlp" or (algorithm == "auto" and (not data.sparse or hidden is not None))
    return linear + ([_network(data, hidden)] if wanted else [])


def times(**factors: float) -> Step:
    """A step that multiplies some of a recipe's settings."""
    return lambda r: replace(r, **{name: type(getattr(r, name))(getattr(r, name) * by) for name, by in factors.items()})


def _ridge(data: Examples) -> Ladder:
    iterations = int(np.clip(2e10 / (data.features.size * (data.outputs + 8)), 30, 200))
    return Ladder(Ridge(8.0, iterations=iterations), ((times(penalty=3),) * 5, (times(penalty=1 / 4),) * 5), 0.0005)


def _descent(data: Examples) -> Ladder:
    epochs = int(np.clip(2e5 / len(data.targets), 8, 25))
    return Ladder(Descent(30 / epochs * 0.5, epochs, 0.75), ((times(rate=2.5),) * 3, (times(rate=0.4),) * 2))


def _network(data: Examples, hidden: tuple[int, ...] | None) -> Ladder:
    if data.sparse:
        return Ladder(
            Perceptron(hidden or (64,), max(2, 4_000 // len(data.targets)), 1e-2, 0.01, 0.3),
            ((times(epochs=2),) * 2,),
            0.01,
        )
    return Ladder(Perceptron(hidden or (128,), 20, 1.5e-2, 0.1, 0.1, 0.2), ((times(lasso=0.4),) * 2,), 0.005)
