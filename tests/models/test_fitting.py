from itertools import pairwise

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from seuil.kernels.descent import sparse_epoch
from seuil.models.examples import Examples
from seuil.models.linear import LbfgsLearner, SgdLearner
from seuil.models.mlp import MlpLearner, backpropagate
from seuil.models.network import Network, average

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4))
CODES = (X[:, :3] + RNG.gumbel(size=(300, 3))).argmax(axis=1)
FLAGS = X[:, :3] > RNG.logistic(size=(300, 3))
ROWS = np.arange(300)


def random_layers(sizes):
    return [(RNG.normal(size=(a, b)), RNG.normal(size=b)) for a, b in pairwise(sizes)]


@pytest.mark.parametrize("targets", [CODES, FLAGS])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_backpropagation_is_the_numerical_gradient(targets, form):
    layers, weights = random_layers((4, 5, 4, 3)), RNG.random(300)
    slopes = [tuple(map(np.zeros_like, layer)) for layer in layers]

    def loss():
        logits = Network(*map(tuple, zip(*layers, strict=True))).forward(X / 4)
        return Examples.of_matrix(X, targets, 3, weights).loss(ROWS, logits) @ weights / 300

    assert backpropagate(layers, slopes, form(X / 4), targets, weights) / 300 == pytest.approx(loss())
    for array, slope in zip(sum(layers, ()), sum(slopes, ()), strict=True):
        for index in np.ndindex(array.shape):
            before = loss()
            array[index] += 1e-7
            assert slope[index] == pytest.approx((loss() - before) / 1e-7, abs=1e-5)


@pytest.mark.parametrize("targets", [CODES, FLAGS])
def test_the_sparse_kernel_is_plain_gradient_descent(targets):
    data, x = Examples.of_matrix(X, targets, 3, np.ones(300)), csr_array(X.astype(np.float32))
    weights, bias, expected, offset = np.zeros((4, 8), np.float32), np.zeros(3, np.float32), np.zeros((4, 3)), 0
    codes = np.array(targets if data.softmax else [], np.int32)
    flags = np.array([[]] if data.softmax else targets, np.uint8)
    rows = (x.indptr.astype(np.int64), x.indices, x.data, ROWS, codes, flags, np.ones(300, np.float32))
    sparse_epoch(*rows, weights, bias, 0.05, 0.05, np.ones(4, np.float32), 1.0, np.uint64(1))
    for row in ROWS:
        step = 0.05 * data.summed_loss(ROWS[[row]], np.ones(1))(X[[row]] @ expected + offset)[1]
        expected, offset = expected - X[[row]].T @ step, offset - step[0]
    assert weights[:, :3] == pytest.approx(expected, abs=1e-3)


def test_lbfgs_finds_scikit_learns_coefficients():
    weights = RNG.random(300) * 3
    theirs = LogisticRegression(C=0.5, tol=1e-10, max_iter=1000).fit(X, CODES, weights)
    ours = LbfgsLearner(2.0, 1e-9, 1000).fit(Examples.of_matrix(X, CODES, 3, weights), ROWS, 0)[0]
    assert pytest.approx(theirs.coef_, abs=1e-5) == ours.weights[0].T


@pytest.mark.parametrize(
    ("learner", "form"),
    [(LbfgsLearner(), np.asarray), (SgdLearner(0.1, 30, 0), csr_array), (MlpLearner((8,), 60, 0.02), np.asarray)],
)
def test_weights_move_the_fit(learner, form):
    truth = ROWS % 2 == 0
    data = Examples.of_matrix(form(np.ones((300, 1), np.float32)), truth[:, None], 1, np.where(truth, 9.0, 1.0))
    assert learner.fit(data, ROWS, 0)[0].forward(data.features)[0, 0] == pytest.approx(np.log(9), abs=0.15)


@pytest.mark.parametrize("sizes", [(4, 3), (4, 5, 3), (4, 5, 6, 3)])
def test_an_average_of_networks_is_one_network(sizes):
    members = [Network(*map(tuple, zip(*random_layers(sizes), strict=True))) for _ in range(3)]
    assert average(members).forward(X) == pytest.approx(np.mean([member.forward(X) for member in members], axis=0))
