"""Target means tell no row its own label, nor its group's, nor a later one."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from models.table_examples import examples_from

import seuil
from seuil.models.table_learning.exact_values import exact_values
from seuil.models.table_learning.preparation import prepared

ROWS = np.arange(1_200)


def tags(rows, values, seed):
    return np.char.add("t", np.random.default_rng(seed).integers(values, size=rows).astype(str))


@pytest.fixture(scope="module")
def examples():
    frame = pl.DataFrame({"shop": tags(1_200, 60, 1), "item": tags(1_200, 20, 2), "size": tags(1_200, 3, 3)})
    return examples_from(frame, np.random.default_rng(0).random(1_200) < 0.4)


def changes(examples, relabelled):
    """How far each training row's inputs move when some labels are turned over, beyond the move that all share."""
    targets = examples.targets.copy()
    # Labels are swapped rather than added, which keeps the overall mean as it is.
    yes, no = (relabelled[targets[relabelled, 0] == side] for side in (True, False))
    swapped = np.concatenate([yes[: len(no)], no[: len(yes)]])
    assert len(swapped)
    targets[swapped] = ~targets[swapped]
    before, after = (prepared(replace(examples, targets=own), ROWS) for own in (examples.targets, targets))
    return np.abs(after.training_sample().inputs - before.training_sample().inputs).max(axis=1)


def test_new_rows_get_the_share_and_the_smoothed_weighted_mean_of_their_value(examples):
    weights = 1.0 + ROWS % 4
    preparation = prepared(replace(examples, weights=weights), ROWS[:1_000])
    shops, labels = examples.inputs.cells[0].to_numpy(), examples.targets[:1_000, 0]
    weights, same = weights[:1_000] / weights[:1_000].mean(), shops[:1_000] == shops[1_100]
    mean = weights[same] @ (labels[same] - np.average(labels, weights=weights)) / (weights[same].sum() + 5)
    usual = np.median([(shops == shop).mean() for shop in shops])
    found = preparation.new_sample(np.array([1_100])).inputs[0, 3:5]
    assert found == pytest.approx([same.mean() - usual, mean], abs=1e-6)
    assert preparation.inputs.statistics.sources.tolist() == [[1, 1], [0, 0], [0, 1], [0, 2], [1, 2]]


def test_a_groups_labels_do_not_reach_its_own_inputs(examples):
    moved = changes(replace(examples, units=ROWS // 20), ROWS[40:60])
    assert moved[40:60].max() < 1e-6 < 0.01 < moved.max()


def test_later_labels_do_not_reach_earlier_inputs(examples):
    times = np.random.default_rng(0).integers(100, size=1_200).astype(float)
    moved = changes(replace(examples, times=times), ROWS[(times >= 60) & (times < 70)])
    assert moved[times <= 60].max() < 1e-6 < 0.01 < moved.max()


@pytest.mark.parametrize("algorithm", ["trees", "mlp", "auto"])
def test_noise_validates_at_one_half_and_is_not_learnt(algorithm):
    rows = pl.DataFrame({f"tag {k}": tags(3_000, size, k) for k, size in enumerate((800, 200, 40, 4))})
    rows = rows.with_columns(y=np.random.default_rng(9).random(3_000) < 0.5)
    model = seuil.train(rows, "y", algorithm=algorithm, effort="quick", calibration="none")
    # Over samples of noise this size, a cross-validated AUC has a standard deviation of 0.017.
    assert model.validation["roc_auc"].value == pytest.approx(0.5, abs=0.05)
    assert model.test(rows)["log_loss"].value < np.log(2) + 0.02


def test_a_category_that_only_names_the_group_is_of_no_use_on_other_groups():
    """Each customer has one label and one shop of their own. A leak would make the model trust the shop."""
    rng, customers = np.random.default_rng(0), np.arange(2_000) // 10
    truth = (rng.random(200) < 0.5)[customers]
    shop = np.char.add("s", customers.astype(str))
    rows = pl.DataFrame({"customer": customers, "shop": shop, "signal": rng.normal(1.5 * truth), "y": truth})
    model = seuil.train(rows, "y", groups="customer", algorithm="trees", effort="quick", test_size=0)
    alone = seuil.metrics.roc_auc(truth, rows["signal"], scale="rank")
    assert alone - 0.04 < model.validation["roc_auc"].value < alone + 0.02


def test_pairs_find_what_neither_category_says_alone():
    def table(seed):
        first, second = np.random.default_rng(seed).integers(20, size=(2, 4_000))
        truth = (np.random.default_rng(0).random((20, 20)) < 0.5)[first, second]
        return pl.DataFrame({"a": [f"a{k}" for k in first], "b": [f"b{k}" for k in second], "y": truth})

    model = seuil.train(table(1), "y", algorithm="trees", effort="quick", test_size=0)
    assert model.test(table(2), all_rows=True)["roc_auc"].value > 0.99


def priced(rows, seed):
    """Of sixty prices, every third is risky whatever its size. The risk also rises and falls with the age, slowly."""
    rng = np.random.default_rng(seed)
    step, age = rng.integers(60, size=rows), rng.integers(18, 80, rows)
    risk = 4 * (step % 3 == 0) - 2 + np.sin(age / 8)
    columns = {"price": (step * 7.3 + 0.99).round(2), "age": age, "noise": rng.integers(200, size=rows)}
    return pl.DataFrame(columns | {"y": rng.logistic(size=rows) < risk})


def test_only_a_number_whose_mean_leaps_about_is_read_by_its_exact_values():
    rows = priced(3_000, 0)
    examples = examples_from(rows.drop("y"), rows["y"])
    assert {position: len(values) for position, values in exact_values(examples).items()} == {0: 60}
    assert not exact_values(replace(examples, monotone={0: 1}))
    copies = np.arange(3_000) // 30
    copied = examples_from(rows.drop("y")[copies], rows["y"][copies])
    assert exact_values(copied)
    assert not exact_values(replace(copied, units=copies))


def test_exact_values_are_learnt_and_are_known_again_in_single_precision():
    model = seuil.train(priced(3_000, 0), "y", algorithm="mlp", effort="quick", type="price=number")
    new = priced(1_000, 1)
    assert model.test(new)["roc_auc"].value > 0.85
    single = model.predict(new.with_columns(pl.col("price").cast(pl.Float32).cast(pl.Float64)))
    assert single["p_True"].to_numpy() == pytest.approx(model.predict(new)["p_True"].to_numpy(), abs=1e-3)
