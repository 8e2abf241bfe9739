from itertools import pairwise

import numpy as np
import pytest
from models.table_examples import examples_from
from samples import shops

from seuil.kernels.embedding import batch_gradient, embed, places_among_knots
from seuil.models.examples import Fold
from seuil.models.table_learning.embedding_learner import EmbeddingLearner

RNG = np.random.default_rng(0)
# A quantity with three knots, and a category of two values. Each starts with its row for no value.
BOUNDS, KNOTS = np.array([0, 4, 7]), np.array([np.nan, -1, 0, 2, np.nan, 0, 1], np.float32)
FOLD = Fold(np.arange(400), np.arange(400, 500))


def test_vectors_are_interpolated_between_knots_and_stay_beyond_them():
    table = np.array([[7], [10], [20], [40], [-1], [1], [2], [0]], np.float32)
    x = np.array([[-5, 0], [-0.5, 1], [0.5, np.nan], [9, 1], [np.nan, 0]], np.float32)
    assert embed(places_among_knots(x, BOUNDS, KNOTS), table).tolist() == [[10, 1], [15, 2], [25, -1], [40, 2], [7, 1]]


@pytest.mark.parametrize("softmax", [True, False])
def test_the_gradient_is_the_numerical_one(softmax):
    rows, sizes = 12, np.array([4, 5, 4, 3])
    x = np.column_stack([RNG.normal(size=rows), RNG.integers(2, size=rows)]).astype(np.float32)
    x[0] = np.nan
    shares, slants = np.array([[0, 0.2, 0.5, 0.3, 0, 0.4, 0.6, 0], [0, -1, 0, 1.5, 0, 0, 0, 0]], np.float32)
    codes = RNG.integers(3, size=rows * softmax).astype(np.int32)
    flags = np.empty((1, 0), np.uint8) if softmax else RNG.integers(2, size=(rows, 3)).astype(np.uint8)
    masks = (RNG.random((7, 5)) < 0.8) / np.float32(0.8)
    batch = (
        sizes,
        (BOUNDS, np.array([True, False]), shares, slants),
        places_among_knots(x, BOUNDS, KNOTS),
        RNG.normal(size=(rows, 3)).astype(np.float32),
        (codes, flags, RNG.random(rows, np.float32)),
        masks,
        3,
    )
    values = RNG.normal(0.1, 0.5, 16 + sum((a + 1) * b for a, b in pairwise(sizes))).astype(np.float32)
    gradient, unused = np.zeros_like(values), np.zeros_like(values)
    batch_gradient(values, gradient, *batch)
    steps = np.eye(len(values), dtype=np.float32) / 1_000
    rises = [batch_gradient(values + s, unused, *batch) - batch_gradient(values - s, unused, *batch) for s in steps]
    assert gradient == pytest.approx(np.array(rises) * 500, abs=0.01)
    assert np.abs(gradient[:14]).max() > 0.1, "the table's own slopes are put to the test"


@pytest.fixture(scope="module")
def examples():
    rows = shops(500)
    return examples_from(rows.drop("status"), rows["status"] == "bad")


def test_the_held_out_loss_of_a_stage_is_that_of_its_stored_network(examples):
    for stage in list(EmbeddingLearner(batch=32).stages(examples, FOLD, 0))[::7]:
        logits = stage.fit().predictor.logits(examples.inputs.take(FOLD.held_out))
        assert examples.loss(FOLD.held_out, logits).mean() == pytest.approx(stage.held_out_loss, abs=1e-5)


def test_a_learner_that_is_stopped_gives_the_fit_of_that_stage(examples):
    learner = EmbeddingLearner(batch=32)
    staged = list(learner.stages(examples, FOLD, 0))[6].fit().predictor
    stopped = learner.stopped_after(7).fit(examples, FOLD.train_rows, 0).predictor
    assert (stopped.logits(examples.inputs) == staged.logits(examples.inputs)).all()
