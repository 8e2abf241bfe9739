import numpy as np
import pytest

from seuil import SeuilError, links, losses

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(size=(6, 4)) * 3


def numerical_gradient(function, z):
    steps = np.eye(z.size).reshape(-1, *z.shape) * 1e-6
    return np.array([(function(z + step).sum() - function(z - step).sum()) / 2e-6 for step in steps]).reshape(z.shape)


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("binary_cross_entropy", RNG.integers(0, 2, (6, 4))),
        ("binary_cross_entropy", RNG.random((6, 4))),
        ("cross_entropy", RNG.integers(0, 4, 6)),
        ("cross_entropy", RNG.dirichlet(np.ones(4), 6)),
    ],
)
def test_gradient_is_the_numerical_one(name, truth):
    numerical = numerical_gradient(lambda z: getattr(losses, name)(truth, z), LOGITS)
    assert getattr(losses, f"{name}_gradient")(truth, LOGITS) == pytest.approx(numerical, abs=1e-7)


def test_links_have_their_numerical_slopes():
    assert links.sigmoid_gradient(LOGITS) == pytest.approx(numerical_gradient(links.sigmoid, LOGITS), abs=1e-8)
    numerical = numerical_gradient(lambda z: links.softmax(z)[:, 2], LOGITS)
    assert links.softmax_jacobian(LOGITS)[:, 2] == pytest.approx(numerical, abs=1e-8)


@pytest.mark.parametrize("far", [800.0, 1e300, np.inf])
def test_a_confident_mistake_costs_its_logit(far):
    assert losses.binary_cross_entropy([0, 1, 1, 0], [far, -far, far, -far]).tolist() == [far, far, 0, 0]
    assert losses.cross_entropy([0, 1], [[far, 0], [far, 0]]).tolist() == [0, far]
    assert links.sigmoid([far, -far]).tolist() == [1, 0]
    assert links.softmax([[far, 0, -far]]).tolist() == [[1, 0, 0]]


def test_logit_undoes_sigmoid():
    assert links.logit(links.sigmoid([-700, -3, 0, 5])) == pytest.approx([-700, -3, 0, 5])


def test_log_odds_keep_apart_rows_that_the_softmax_ties():
    assert links.class_log_odds(np.array([[100.0, 0, 0], [101.0, 0, 0]]))[:, 0] == pytest.approx([100, 101] - np.log(2))


def test_zero_one_and_one_hot():
    assert losses.zero_one([1, 0, 0], [0.0, 2.0, -1.0]).tolist() == [0, 1, 0]
    assert losses.zero_one([1, 0], [[0, 1], [0, 1]]).tolist() == [0, 1]
    assert losses.one_hot([2, 0], 4).tolist() == [[0, 0, 1, 0], [1, 0, 0, 0]]


def test_shapes_that_would_broadcast_are_refused():
    with pytest.raises(SeuilError, match="shape"):
        losses.binary_cross_entropy([0, 1], [[0.1], [0.2]])
    with pytest.raises(SeuilError, match="class code"):
        losses.cross_entropy([-1], [[0.0, 1.0]])
