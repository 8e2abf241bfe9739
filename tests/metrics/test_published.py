"""Values that other packages' authors published, on their own data."""

import json

import polars as pl
import pytest

import seuil


def load(folder, name):
    return pl.read_csv(folder / name), json.loads((folder / "reference.json").read_text())


def test_procs_aucs_and_delong_tests(public_data):
    frame, published = load(public_data / "asah", "aSAH.csv")
    del published["delong_paired"]["file"]
    for pair, test in published["delong_paired"].items():
        later, first = pair.split(",")
        result = seuil.compare(frame["outcome"], frame[[first, later]], positive="Poor", scale="rank")
        found = result["roc_auc"]
        assert [found.p_value, found.low, found.high] == pytest.approx([test["p"], *test["ci95"]], abs=1e-12)
        assert result.models[first]["roc_auc"].value == pytest.approx(published["auc"][first], abs=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
def test_yardsticks_values(public_data, weighted):
    results = {}
    for name, truth, classes in (("two_class_example", "truth", "Class1"), ("hpc_cv", "obs", ["VF", "F", "M", "L"])):
        frame, published = load(public_data / "yardstick", f"{name}.csv")
        weights = pl.read_csv(public_data / "yardstick" / f"{name}_weights.csv")["weight"] if weighted else None
        positive = classes if isinstance(classes, str) else None
        results[name] = seuil.evaluate(frame[truth], frame[classes], positive=positive, weights=weights)
    files = {"average_precision": "average-precision", "f1": "f_meas", "kappa": "kap", "roc_auc": "roc-auc"}
    suffixes = {"multiclass": "", "macro": "_macro", "micro": "_micro", "hand_till": "_ovo"}
    suffixes |= dict.fromkeys(("weighted", "macro_weighted"), "_weighted")
    for metric in (*files, "mcc", "precision", "recall"):
        entry = published["tests/testthat/py-data"][f"py-{files.get(metric, metric)}.rds"]
        entry = entry["case_weight"] if weighted else entry
        assert results["two_class_example"][metric].value == pytest.approx(entry["binary"], abs=1e-12)
        for key in entry.keys() & suffixes:
            assert results["hpc_cv"][metric + suffixes[key]].value == pytest.approx(entry[key], abs=1e-12)


def test_the_brier_decomposition_of_rain_forecasts(public_data):
    frame, published = load(public_data / "niamey", "precip_Niamey_2016.csv")
    for name in ("ENS", "EMOS", "EPC", "Logistic"):
        result = seuil.evaluate(frame["obs"], frame[name])
        found = [round(result[part].value, 3) for part in ("miscalibration", "discrimination", "uncertainty")]
        assert found == list(published["figure"][name].values())
