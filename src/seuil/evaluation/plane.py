"""What a picture of a decision boundary is drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from seuil.arrays import Array, Floats
from seuil.inputs.space import LabelSpace
from seuil.persistence.schema import stored

_STEPS = 48
_POINTS = 400


@stored("plane")
@dataclass(frozen=True)
class Plane:
    """A probability at each node of a grid, the boundary's segments, and some rows with their classes."""

    names: list[str]
    x: list[float]
    y: list[float]
    shade: list[float]  # by y, then by x
    shade_of: str | None  # the class whose probability that is; None for the likeliest class
    segments: list[Any]
    points: list[tuple[float, float, str]]

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        grid: Sequence[Floats],
        shade: Floats,
        segments: Floats,
        points: Floats,
        truth: Array,
        space: LabelSpace,
    ) -> Self:
        """A plane with a few hundred of the rows that fall on the grid. In multilabel, it is about the first label."""
        low, high = ([side[end] for side in grid] for end in (0, -1))
        inside = np.flatnonzero(((points >= low) & (points <= high)).all(axis=1))
        rows = np.sort(np.random.default_rng(0).permutation(inside)[:_POINTS])
        classes = [str(name) for name in space.classes]
        about = classes[space.positive] if space.task == "binary" else None
        if truth.ndim == 2:
            about, classes, truth = classes[0], ["–", classes[0]], truth[:, 0].astype(np.intp)
        shown = [(x, y, classes[k]) for (x, y), k in zip(points[rows].tolist(), truth[rows].tolist(), strict=True)]
        return cls(list(names), grid[0].tolist(), grid[1].tolist(), shade.tolist(), about, segments.tolist(), shown)


def grid_over(points: Floats) -> list[Floats] | None:
    """Nodes along each axis, over all but the outliers; None if an axis has no extent."""
    known = points[np.isfinite(points).all(axis=1)].clip(-1e150, 1e150)
    if not len(known):
        return None
    low, high = np.quantile(known, [0.005, 0.995], axis=0)
    margin = (high - low) * 0.04
    return list(np.linspace(low - margin, high + margin, _STEPS).T) if margin.all() else None


def contour(x: Floats, y: Floats, values: Floats) -> Floats:
    """The segments along which values on a grid cross 0, each cell being cut into two flat triangles."""
    nodes = np.dstack([*np.meshgrid(x, y), values.reshape(len(y), len(x))])
    a, b, c, d = nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1]
    starts = np.stack([np.stack([a, b, c], axis=2), np.stack([a, c, d], axis=2)]).reshape(-1, 3, 3)
    ends = np.roll(starts, 1, axis=1)
    crossed = (starts[..., 2] >= 0) != (ends[..., 2] >= 0)
    start, end = starts[crossed], ends[crossed]
    return np.asarray(start + (end - start) * (start[:, 2:] / (start[:, 2:] - end[:, 2:])))[:, :2].reshape(-1, 2, 2)
