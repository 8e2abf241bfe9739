"""Exact decision boundaries. Over a plane, a ReLU network is linear on each of some convex polygons."""

from collections.abc import Iterator

import numpy as np

from seuil.arrays import Floats
from seuil.models.network import Network

# A polygon is a row for each corner: its two coordinates, then values that are linear inside it.


def boundary(network: Network, corners: Floats, rows: Floats, output: int | None, level: float) -> Floats:
    """Segments, as (n, 2, 2), along which an output equals a level; or, for no output, where the best one changes.

    `rows` are the network's inputs at the `corners` of a convex polygon.
    """
    segments = []
    first = np.column_stack([corners, rows @ network.weights[0].astype(float) + network.biases[0]])
    for piece in _pieces(network, first, 1):
        if output is not None:
            segments.append(_crossings(piece, piece[:, 2 + output] - level))
            continue
        for k in range(2, piece.shape[1]):
            for rival in range(k + 1, piece.shape[1]):
                line = _crossings(piece, piece[:, k] - piece[:, rival])
                for other in range(2, piece.shape[1]):
                    if len(line) and other not in (k, rival):
                        line = _where_ahead(line, k, other)
                segments.append(line)
    return np.array([segment[:, :2] for segment in segments if len(segment) == 2]).reshape(-1, 2, 2)


def _where_ahead(segment: Floats, output: int, other: int) -> Floats:
    """The part of a segment on which one output is above another."""
    lead = segment[:, output] - segment[:, other]
    return _side(segment, lead)[[0, -1]] if (lead > 0).any() else segment[:0]


def _pieces(network: Network, polygon: Floats, depth: int) -> Iterator[Floats]:
    """Cut a polygon wherever a unit changes sign, from a layer on. Each piece holds the outputs at its corners."""
    if depth == len(network.weights):
        yield polygon
        return
    waiting = [polygon]
    while waiting:
        polygon = waiting.pop()
        units = polygon[:, 2:]
        slack = 1e-12 * np.abs(units).max(axis=0)
        if len(bent := np.flatnonzero((units.max(axis=0) > slack) & (units.min(axis=0) < -slack))):
            waiting += [_side(polygon, sign * units[:, bent[0]]) for sign in (1, -1)]
            for half in waiting[-2:]:
                half[np.abs(half[:, 2 + bent[0]]) <= slack[bent[0]], 2 + bent[0]] = 0
        else:
            above = np.maximum(units, 0) @ network.weights[depth].astype(float) + network.biases[depth]
            yield from _pieces(network, np.column_stack([polygon[:, :2], above]), depth + 1)


def _side(polygon: Floats, values: Floats) -> Floats:
    """The part of a polygon, or of a segment, where a linear function is at least 0."""
    corners = []
    for k, value in enumerate(values):
        if (k or len(values) > 2) and value * values[k - 1] < 0:
            corners.append(_between(polygon[k - 1], polygon[k], values[k - 1], value))
        if value >= 0:
            corners.append(polygon[k])
    return np.array(corners)


def _crossings(polygon: Floats, values: Floats) -> Floats:
    edges = np.flatnonzero((values >= 0) != np.roll(values >= 0, 1))
    return np.array([_between(polygon[k - 1], polygon[k], values[k - 1], values[k]) for k in edges])


def _between(start: Floats, end: Floats, before: float, after: float) -> Floats:
    return start + (end - start) * (before / (before - after))
