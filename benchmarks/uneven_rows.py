"""Simulated rows that do not count alike: weights, costs by row, groups and review.

Probabilities are calibrated, and about a third of the rows are positive. Each design gives arguments of `evaluate`.
"""

import numpy as np

import seuil
from seuil.links import logit, sigmoid

COSTS = seuil.Costs(fp=1, fn=5)


def plain(rng, rows):
    scores = sigmoid(2 * rng.normal(size=rows) - 1)
    return {"truth": rng.random(rows) < scores, "scores": scores, "costs": COSTS}


def even_weights(rng, rows):
    return plain(rng, rows) | {"weights": rng.uniform(0.5, 2, rows)}


def class_weights(rng, rows):
    given = plain(rng, rows)
    return given | {"weights": np.where(given["truth"], 10.0, 1.0)}


def lognormal_weights(rng, rows):
    return plain(rng, rows) | {"weights": rng.lognormal(0, 1, rows)}


def heavy_misses(rng, rows):
    """Lognormal weights, ten times as heavy on three misses in ten, as with large frauds."""
    given = lognormal_weights(rng, rows)
    heavy = given["truth"] & (given["scores"] < 0.5) & (rng.random(rows) < 0.3)
    return given | {"weights": given["weights"] * np.where(heavy, 10, 1)}


def heavy_mistakes(rng, rows):
    """Weights with Pareto's tail, of infinite variance, and three times as heavy on every mistake."""
    given = plain(rng, rows)
    wrong = given["truth"] != (given["scores"] >= 0.5)
    return given | {"weights": (1 + rng.pareto(2, rows)) * np.where(wrong, 3, 1)}


def costs_by_row(rng, rows):
    return plain(rng, rows) | {"costs": seuil.Costs(fp=1, fn=3 * rng.lognormal(0, 1, rows))}


def costly_misses(rng, rows):
    """Lognormal costs by row, ten times as high on three misses in ten."""
    given = plain(rng, rows)
    costly = (given["scores"] < 0.5) & given["truth"] & (rng.random(rows) < 0.3)
    return given | {"costs": seuil.Costs(fp=1, fn=3 * rng.lognormal(0, 1, rows) * np.where(costly, 10, 1))}


def grouped(rng, sizes):
    """The rows of a group share most of their score, and most often their luck."""
    groups = np.arange(len(sizes)).repeat(sizes)
    rows = len(groups)
    shared, luck = rng.normal(size=len(sizes))[groups], rng.random(len(sizes))[groups]
    scores = sigmoid(2 * (0.8**0.5 * shared + 0.2**0.5 * rng.normal(size=rows)) - 1)
    truth = np.where(rng.random(rows) < 0.8, luck, rng.random(rows)) < scores
    return {"truth": truth, "scores": scores, "costs": COSTS, "groups": groups}


def equal_groups(rng, rows):
    return grouped(rng, np.full(rows // 10, 10))


def unequal_groups(rng, rows):
    """Lognormal sizes, of five rows on average."""
    return grouped(rng, np.ceil(2.7 * rng.lognormal(0, 1, rows // 5)).astype(int))


def blurred_scores(rng, given):
    """The scores of a model that adds noise to these, and the same noise to all the rows of a group."""
    units = given.get("groups", np.arange(len(given["scores"])))
    return sigmoid(logit(given["scores"]) + rng.normal(size=units.max() + 1)[units])


DESIGNS = (
    even_weights,
    class_weights,
    lognormal_weights,
    heavy_misses,
    heavy_mistakes,
    costs_by_row,
    costly_misses,
    equal_groups,
    unequal_groups,
)
MAIN_DESIGNS = (plain, heavy_misses, costs_by_row, equal_groups, unequal_groups)
