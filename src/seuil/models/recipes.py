"""The ways of fitting that are worth trying, from the size and shape of the data alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seuil.errors import SeuilError
from seuil.inputs.options import check_whole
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
    return lambda r: replace(
        r, **{n: type(getattr(r, n))(float(f"{getattr(r, n) * by:.3g}")) for n, by in factors.items()}
    )


def _ridge(data: Examples) -> Ladder:
    iterations = int(np.clip(2e10 / (data.features.size * (data.outputs + 8)), 30, 200))
    return Ladder(Ridge(8.0, iterations=iterations), ((times(penalty=4),) * 4, (times(penalty=1 / 4),) * 5), 0.0005)


def plain_descent(data: Examples) -> Descent:
    """The fewer the rows, the fewer of its n-grams each one shows at a step, and the more steps it takes."""
    rows = len(data.targets)
    shown = max(20.0, 0.42 * rows**0.5) / max(data.features.nnz / rows, 1)
    epochs = int(np.clip(2e5 / rows, 8 if rows < 200_000 else 4, 250))
    return Descent(1.5 if rows < 25_000 else 0.6, epochs, round(1 - float(np.clip(shown, 0.04, 0.6)), 2))


def plain_network(data: Examples, hidden: tuple[int, ...]) -> Perceptron:
    """Settings that suit most data, for when none are tried."""
    rows = len(data.targets)
    if data.sparse:
        return Perceptron(hidden, max(3, 10_000 // rows), 1e-2, 0.01, 0.3)
    return Perceptron(hidden, int(np.clip(4e5 / rows, 8, 60)), 1e-2, 0.1, 0.1, 0.02, int(np.clip(rows // 8, 8, 128)))


def _descent(data: Examples) -> Ladder:
    return Ladder(plain_descent(data), ((times(rate=2.5),) * 3, (times(rate=0.4),) * 2), 0.005, members=3)


def _network(data: Examples, hidden: tuple[int, ...] | None) -> Ladder:
    if data.sparse:
        return Ladder(plain_network(data, hidden or (64,)), ((times(epochs=2),) * 2,), 0.01)
    rows = len(data.targets)
    epochs, lasso = int(np.clip(6e5 / rows, 3, 25)), float(f"{min(0.25, 300 / rows):.1g}")
    start = Perceptron(hidden or (128,), epochs, 1e-2, 0.1, 0.15, lasso, 64 if rows < 2_000 else 128)
    deeper = () if hidden else (lambda r: replace(r, hidden=(256, 128)),)
    directions = ((times(lasso=2.5),) * 2, (times(lasso=0.4),) * 2, deeper, (times(epochs=2),))
    return Ladder(start, directions, 0.008, 4 if rows < 100_000 else 2)


def layer_sizes(hidden: Any) -> tuple[int, ...] | None:
    """The `hidden` option, checked."""
    sizes = (
        []
        if hidden is None
        else [s.strip() for s in hidden.split(",")]
        if isinstance(hidden, str)
        else np.ravel(hidden)
    )
    layers = tuple(check_whole(int(s) if str(s).isdecimal() else s, "hidden", 1) for s in sizes)
    if sum(layers) > 16_384:
        raise SeuilError("network_too_large", units=sum(layers))
    return layers or None
