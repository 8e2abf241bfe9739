"""Promises are certified on rows that chose nothing, and the search for settings earns its time."""

import re
from contextlib import suppress
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from samples import fewest_hits, letters, loans
from scipy.stats import binom

import seuil
from seuil.training.decision_validation import fit_out_of_fold

pytestmark = pytest.mark.slow

LOANS = {"target": "status", "positive": "bad", "algorithm": "linear"}


def noisy_table(rows, seed, noise, gap=1.5):
    """One column tells the classes apart, by `gap` standard deviations; `noise` others tell nothing."""
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < 0.5
    columns = {f"noise_{k}": rng.normal(size=rows) for k in range(noise)}
    return pl.DataFrame(columns | {"signal": rng.normal(gap * truth), "y": truth})


def noisy_tags(rows, seed, gap=1.0):
    """A weak signal, beside categories so varied that a model can learn its rows by heart."""
    rng = np.random.default_rng([seed, 1])
    tags = {f"tag_{k}": np.char.add("t", rng.integers(30, size=rows).astype(str)) for k in range(8)}
    return noisy_table(rows, seed, 0, gap).with_columns(**{name: pl.Series(cells) for name, cells in tags.items()})


def fitting(model):
    return model.validation.to_dict()["model"]


def test_train_keeps_a_quarter_of_the_rows_for_a_promise():
    report = seuil.train(loans(), require="recall>=0.7", **LOANS).validation.to_dict()
    split = report["split"]
    assert split["learnt"] + split["promise"] + split["sealed"] == 400
    assert report["rows"] == split["promise"] == pytest.approx((400 - split["sealed"]) / 4, abs=2)


@pytest.mark.parametrize("seed", range(4))
def test_train_puts_the_threshold_at_the_exact_order_statistic_of_the_kept_rows(seed):
    with patch("seuil.training.assembly.fit_out_of_fold", wraps=fit_out_of_fold) as stage:
        model = seuil.train(loans(1_200, seed), require="recall>=0.7", calibration="logistic", **LOANS)
    kept = stage.call_args.args[2].predictions
    decisions = model.rule.apply(model.calibrator.logits(kept.given_scores))[kept.targets]
    assert len(kept) == model.validation.to_dict()["split"]["promise"]
    assert (decisions == "bad").sum() == fewest_hits(len(decisions), 0.7)


def test_train_learns_nothing_from_the_rows_that_certify():
    rows = noisy_tags(400, 0, gap=0)
    model = seuil.train(rows, "y", require="recall>=0.6", algorithm="linear", calibration="none", test_size=0)
    assert seuil.metrics.roc_auc(rows["y"], model.predict(rows)["p_True"]) > 0.65, "the model should overfit"
    assert model.validation["roc_auc"].low < 0.5


def test_train_chooses_the_calibrator_on_other_rows_than_those_that_certify():
    calibrated = seuil.train(loans(), require="recall>=0.7", **LOANS)
    raw = seuil.train(loans(), require="recall>=0.7", calibration="none", **LOANS)
    on_calibration_rows = calibrated.validation.to_dict()["calibration"]["log_loss"]["none"]
    assert on_calibration_rows != pytest.approx(raw.validation["log_loss"].value, abs=1e-4)


@pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")
def test_a_trained_model_that_overfits_keeps_its_promise_on_fresh_rows():
    fresh, seeds = noisy_tags(3_000, 1_000).filter("y"), 12
    options = {"require": "recall>=0.7", "confidence": 0.9, "algorithm": "linear", "calibration": "none"}
    models = (seuil.train(noisy_tags(200, seed), "y", test_size=0, **options) for seed in range(seeds))
    recalls = np.array([model.predict(fresh)["decision"].mean() for model in models])
    assert (recalls < 0.7).sum() <= binom.ppf(0.99, seeds, 0.1)
    assert np.median(recalls) < 0.9, "flagging every row would keep any promise of recall"


def advised_rows(make, rows):
    """The rows that a refusal asks for, which it must count as the user does."""
    with pytest.raises(seuil.SeuilError, match=rf"^{rows} rows cannot support.* in place of these {rows}\.") as refused:
        make(rows)
    return int(re.search(r"about ([\d,]+) labelled", str(refused.value))[1].replace(",", ""))


@pytest.mark.parametrize("promise", ["recall>=0.97", "fpr<=0.01", "precision>=0.9", "accuracy_decided>=0.97"])
def test_the_rows_that_a_refusal_asks_for_are_usually_enough_and_a_fifth_of_them_are_not(promise):
    def works(make, rows):
        with suppress(seuil.SeuilError):
            return bool(make(rows))
        return False

    enough, fifth = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        logits = 3 * rng.normal(size=20_000) - 1
        table = pl.DataFrame({"y": rng.logistic(size=20_000) < logits, "z": logits})

        def make(rows, table=table):
            return seuil.tune(table.head(rows), "y", score="z", scale="logit", calibration="none", require=promise)

        rows = advised_rows(make, 120)
        enough.append(works(make, rows))
        fifth.append(works(make, rows // 5))
    assert sum(enough) >= 6
    assert sum(fifth) <= 4


def test_train_counts_its_advice_in_the_rows_of_the_file():
    def make(rows):
        return seuil.train(loans(3_000).head(rows), require="recall>=0.95", **LOANS)

    rows = advised_rows(make, 330)
    assert 600 < rows < 2_000
    assert make(rows).rule.to_dict()["promises"] == ["recall>=0.95"]


def test_the_cost_in_validation_is_not_flattered_by_the_rule_that_it_chose():
    """On scores that say nothing, a sweep finds a lucky cut, and only rows that did not choose it show that."""
    ratios = []
    for seed in range(20):
        rows = noisy_table(100, seed, noise=0, gap=0)
        options = {"costs": "fp=1,fn=1", "rule": "sweep", "calibration": "none", "algorithm": "linear"}
        ratios.append(seuil.train(rows, "y", test_size=0, **options).validation["cost"].value / 0.5)
    assert np.mean(ratios) > 0.92


def test_in_tune_a_row_fits_the_calibrator_or_certifies_and_never_both():
    """One positive has an absurd score. It flattens a calibrator that sees it, and drags down a threshold that does."""
    truth = np.arange(120) < 60
    assert fewest_hits(40, 0.92) == 40, "the threshold must flag every positive that certifies"
    options = {"score": "z", "scale": "logit", "calibration": "temperature", "require": "recall>=0.92"}
    roles = []
    for seed in range(15):
        logits = np.random.default_rng(seed).normal(np.where(truth, 2, -2), 2)
        logits[0] = -200
        model = seuil.tune({"y": truth, "z": logits}, "y", seed=seed, **options)
        outlier, typical = model.predict_one({"z": -200}), model.calibrator.apply(np.array([2.0]))
        calibrates, certifies = bool(typical.max() < 0.6), outlier["decision"]
        assert calibrates != certifies, seed
        roles.append(certifies)
    assert len(roles) / 2 < sum(roles) < len(roles)


def test_a_linear_model_is_penalised_more_on_noise_than_on_a_clean_boundary():
    noisy = seuil.train(noisy_table(300, 0, noise=60), "y", algorithm="linear")
    clean = seuil.train(noisy_table(300, 0, noise=0, gap=6), "y", algorithm="linear")
    assert fitting(noisy)["settings"]["penalty"] >= 16 * fitting(clean)["settings"]["penalty"]


def test_the_chosen_penalty_lets_a_linear_model_be_sure_of_a_clean_boundary():
    model = seuil.train(noisy_table(300, 0, noise=0, gap=6), "y", algorithm="linear", calibration="none")
    fresh = noisy_table(4_000, 1, noise=0, gap=6)
    assert seuil.metrics.log_loss(fresh["y"], model.predict(fresh)["p_True"]) < 0.015


def test_a_networks_settings_follow_the_data_and_not_only_its_size():
    tables = noisy_table(200, 0, noise=20, gap=1), noisy_table(200, 0, noise=0, gap=6)
    noisy, clean = (fitting(seuil.train(table, "y", algorithm="mlp", hidden="8"))["settings"] for table in tables)
    assert noisy["stop"] < clean["stop"]


def test_a_text_model_takes_longer_steps_on_clean_labels_than_on_noisy_ones():
    clean, noisy = (
        fitting(seuil.train(letters(60, noise=noise), "kind", use="text"))["settings"] for noise in (0, 0.7)
    )
    assert clean["rate"] > noisy["rate"]
