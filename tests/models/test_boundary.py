import json
from pathlib import Path

import numpy as np
import pytest

from seuil.estimators import LinearClassifier, MLPClassifier
from seuil.links import logit

X = np.random.default_rng(0).normal(size=(400, 3))
BOX = [(-2, 2), (-2, 2)]


def along(segments):
    return np.concatenate([segments[:, 0] * share + segments[:, 1] * (1 - share) for share in (0, 0.3, 1)])


@pytest.mark.parametrize("threshold", [0.2, 0.5, 0.9])
def test_a_linear_boundary_is_one_line(threshold):
    model = LinearClassifier().fit(X[:, :2], X[:, 0] + X[:, 1] > X[:, 2])
    (segment,) = model.boundary(BOX, threshold)
    np.testing.assert_allclose(segment @ model.coef_[0] + model.intercept_, logit(threshold), atol=1e-12)


@pytest.mark.parametrize("hidden", [(6,), (24, 12)])
def test_a_networks_pieces_have_the_thresholds_probability_and_close_up(hidden):
    model = MLPClassifier(hidden).fit(X, np.hypot(X[:, 0], X[:, 2]) < 1)
    segments = model.boundary(BOX, 0.3, features=(0, 2), at=[0, 0.5, 0])
    points = along(segments)
    np.testing.assert_allclose(model.predict_proba(np.insert(points, 1, 0.5, axis=1))[:, 1], 0.3, atol=1e-9)
    assert set(np.unique(segments.reshape(-1, 2).round(7), axis=0, return_counts=True)[1]) == {2}


def test_between_several_classes_the_two_likeliest_tie():
    model = MLPClassifier((8,)).fit(X[:, :2], (X[:, 0] > 0) + 2 * (X[:, 1] > 0))
    chances = np.sort(model.predict_proba(along(model.boundary(BOX))))
    np.testing.assert_allclose(chances[:, -1], chances[:, -2], atol=1e-9)


def test_the_example_notebook_runs():
    cells = json.loads((Path(__file__).parents[2] / "examples/boundaries.ipynb").read_text("utf-8"))["cells"]
    names = {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["errors"]["0-1 loss"][-1] == names["errors"]["0-1 loss"][0] > 3 * names["errors"]["cross-entropy"][-1]
