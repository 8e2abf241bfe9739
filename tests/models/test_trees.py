"""Trees are LightGBM's, to the last split, and need it only to be grown."""

import subprocess
import sys
from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from models.table_examples import examples_from
from samples import codes, letters, shops

import seuil
from seuil.models.examples import Fold
from seuil.models.table_learning import boosting
from seuil.models.table_learning.lightgbm_trees import read_forest

RNG = np.random.default_rng(0)


def inputs(rows):
    """Numbers with gaps, without any, and with few values; then the codes of a category, with gaps."""
    x = np.column_stack([RNG.normal(size=(rows, 2)), RNG.integers(-2, 3, rows), RNG.integers(6, size=rows)])
    x[RNG.random(rows) < 0.2, 0] = x[RNG.random(rows) < 0.1, 3] = np.nan
    return x.astype(np.float32)


@pytest.fixture(scope="module", params=[1, 3], ids=["one output", "three outputs"])
def booster(request):
    x = inputs(2_000)
    score = np.nan_to_num(x[:, 0], nan=2) * x[:, 1] + x[:, 2] / 2 + np.isin(x[:, 3], (0, 4)) + np.isnan(x[:, 3])
    labels = np.digitize(score + RNG.normal(size=len(x)) / 2, [0.5] if request.param == 1 else [0, 1])
    settings = {"objective": "binary" if request.param == 1 else "multiclass", "num_class": request.param}
    settings |= {"max_cat_to_onehot": 17, "num_threads": 1, "verbosity": -1}
    return lightgbm.train(settings, lightgbm.Dataset(x, labels, categorical_feature=[3]), 25)


@pytest.fixture(scope="module")
def forest(booster):
    return read_forest(booster.model_to_string(), 4, np.zeros(booster.num_model_per_iteration()))


def test_a_forest_gives_lightgbms_logits(booster, forest):
    x = inputs(3_000)
    x[:50, 1], x[50:100, 3], x[100:110, 0] = np.nan, 9, [1e30, -1e30] * 5  # none of which training had
    cuts = forest.intervals[forest.split_inputs == 1].ravel()
    cuts = cuts[np.isfinite(cuts)]
    on_cuts = np.concatenate([cuts, *(np.nextafter(cuts, np.float32(side)) for side in (-np.inf, np.inf))])
    x[-len(on_cuts) :, 1] = on_cuts
    expected = booster.predict(x.astype(np.float64), raw_score=True).reshape(len(x), -1)
    assert forest.logits(x) == pytest.approx(expected, abs=1e-5)


def test_contributions_are_the_shapley_values_that_lightgbm_gives(booster, forest):
    x, outputs = inputs(200), forest.shape[1]
    toward = RNG.normal(size=(200, outputs))
    expected = booster.predict(x.astype(np.float64), pred_contrib=True).reshape(200, outputs, 5)
    assert forest.contributions(x, toward) == pytest.approx(
        np.einsum("ikj,ik->ij", expected[..., :4], toward), abs=1e-5
    )
    assert forest.reference_logits == pytest.approx(expected[0, :, 4], abs=1e-5)


@pytest.mark.parametrize(
    "damage",
    [
        lambda f: {"split_nodes": f.split_nodes[::-1].copy()},  # a path would go round for ever
        lambda f: {"split_inputs": f.split_inputs + np.uint32(4)},
        lambda f: {"tree_outputs": f.tree_outputs + 3},
        lambda f: {"leaf_values": f.leaf_values[1:]},
        lambda f: {"inside_shares": f.inside_shares * 0},
        lambda f: {"split_nodes": f.split_nodes * np.uint32(0)},
        lambda f: {"split_nodes": -f.split_nodes.astype(np.int64), "split_inputs": f.split_inputs.astype(np.int64)},
    ],
)
def test_a_forest_that_points_outside_itself_is_refused(forest, damage):
    with pytest.raises(ValueError, match=r"split|tree"):
        replace(forest, **damage(forest))


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_the_held_out_loss_of_a_stage_is_that_of_its_stored_trees(task):
    rows = shops(500)
    bad, dear = (rows["status"] == "bad").to_numpy(), (rows["price"] > 55).to_numpy()
    targets = {"binary": bad, "multiclass": bad.astype(int) + dear, "multilabel": np.column_stack([bad, dear])}[task]
    examples = examples_from(rows.drop("status"), targets, weights=1.0 + np.arange(500) % 3)
    fold = Fold(np.arange(400), np.arange(400, 500))
    stages = list(boosting.TreeLearner(20).stages(examples, fold, 0))
    for stage in stages:
        losses = examples.loss(fold.held_out, stage.fit().predictor.logits(examples.inputs.take(fold.held_out)))
        assert np.average(losses, weights=examples.weights[400:]) == pytest.approx(stage.held_out_loss, abs=1e-5)
    assert stages[-1].held_out_loss < stages[0].held_out_loss


@pytest.fixture
def no_openmp(monkeypatch):
    def fail(name):
        raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.setattr(boosting, "import_module", fail)


def test_without_lightgbm_auto_goes_on_and_says_so(no_openmp):
    result = seuil.train(shops(300), "status", effort="quick").validation
    assert result.to_dict()["model"]["validation_loss"].keys() <= {"linear", "mlp", "blend"}
    assert "libgomp.so.1" in result.warnings[codes(result).index("trees_skipped")].text("en")


def test_without_lightgbm_trees_that_are_asked_for_are_refused(no_openmp):
    with pytest.raises(seuil.SeuilError, match=r"libgomp\.so\.1"):
        seuil.train(shops(300), "status", algorithm="trees")


def test_text_alone_needs_no_trees_and_can_have_none(no_openmp):
    assert "trees_skipped" not in codes(seuil.train(letters(90), "kind", use="text").validation)
    with pytest.raises(seuil.SeuilError, match="Trees need a column"):
        seuil.train(letters(90), "kind", use="text", algorithm="trees")


def test_prediction_needs_no_lightgbm(tmp_path):
    model, row = seuil.train(shops(300), "status", algorithm="trees", effort="quick"), shops(5).row(1, named=True)
    model.save(tmp_path / "m.seuil")
    program = (
        "import sys; sys.modules['lightgbm'] = None; import seuil; "
        f"print(seuil.load('m.seuil').predict_one({row})['p_bad'])"
    )
    printed = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert float(printed.stdout) == model.predict_one(row)["p_bad"]
