"""What stored objects are asked, through their public methods, and how the answers are compared with the record."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import seuil


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def write_documents(documents):
    """From texts by relative path, into the working directory."""
    for name, text in documents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


def with_paths(row):
    """`predict_one` opens a document only for a `Path`."""
    return row | {"path": Path(row["path"])} if "path" in row else row


def report(result):
    """A result as JSON, with the codes of its warnings and without their wording."""
    whole = result.to_dict()
    return whole | {"warnings": [warning["code"] for warning in whole["warnings"]]}


def assert_as_recorded(found, recorded, tolerance=1e-5, path=""):
    """Every recorded value is found again. A later release may add keys."""
    if isinstance(recorded, dict):
        assert recorded.keys() <= found.keys(), (path, recorded.keys() - found.keys())
        for key, value in recorded.items():
            if key != "message" or "code" not in recorded:  # the wording of a warning may change
                assert_as_recorded(found[key], value, tolerance, f"{path}/{key}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), (path, found, recorded)
        for index, (own, value) in enumerate(zip(found, recorded, strict=True)):
            assert_as_recorded(own, value, tolerance, f"{path}/{index}")
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, abs=tolerance), (path, found, recorded)
    else:
        assert found == recorded, (path, found, recorded)


def figures(result):
    """Without their intervals, which hang on NumPy's random streams where they are resampled."""
    return {name: estimate["value"] for name, estimate in result.to_dict()["metrics"].items()} | {"rows": result.rows}


def recalls(result):
    return {str(label): own["recall"].value for label, own in result.per_class.items()}


def of_classifier(model, given):
    write_documents(given.get("documents", {}))
    rows = pl.DataFrame(given["rows"])
    assert "<svg" in model.info().to_html()
    one = model.predict_one(with_paths(given["rows"][0]))
    return {
        "batch": model.predict(rows).drop("reason").to_dicts(),
        "one": {key: value for key, value in one.items() if key != "reason"},
        "recalls": recalls(model.validation),
        "digest": model.digest(),
        "info": report(model.info()),
        "supports": [own["support"] for own in model.test(rows).to_dict()["per_class"].values()],
    }


def of_network(estimator, given):
    features = np.array(given["features"])
    return {
        "decisions": estimator.predict(features).tolist(),
        "probabilities": estimator.predict_proba(features).tolist(),
        "loss_curve": list(map(float, estimator.loss_curve_)),
    }


def of_decision_classifier(estimator, given):
    features = np.array(given["features"])
    return {
        "decisions": estimator.predict(features).tolist(),
        "probabilities": estimator.predict_proba(features).tolist(),
        "review": estimator.review(features).tolist(),
        "parameters": sorted(estimator.get_params()),
    }


def of_encoder(encoder, given):
    matrix = sparse.coo_array(encoder.transform(given["texts"] if "texts" in given else pl.DataFrame(given["rows"])))
    cells = sorted(zip(matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist(), strict=True))
    return {"cells": [list(cell) for cell in cells if cell[2]], "names": encoder.get_feature_names_out().tolist()}


def of_calibrator(calibrator, given):
    probabilities = calibrator.apply(given["scores"]).tolist()
    return {"probabilities": probabilities, "method": calibrator.method, "classes": list(calibrator.classes)}


def of_rule(rule, given):
    scores = given["scores"]
    return {"decisions": rule.apply(scores).tolist(), "review": rule.review(scores).tolist(), "rule": rule.to_dict()}


def of_costs(costs, given):
    return seuil.choose_rule(given["truth"], given["scores"], costs=costs, rule="bayes").to_dict()


def of_evaluation(result, given):
    assert "<svg" in result.to_html()
    return {
        "report": report(result),
        "recalls": recalls(result),
        "roc": result.curve("roc").drop("threshold").to_dicts(),
    }


def of_comparison(comparison, given):
    assert "<svg" in comparison.to_html()
    return {"report": report(comparison), "p_value": comparison["roc_auc"].p_value}


def of_accumulator(total, given):
    """This adds a batch to it."""
    before = figures(total.result())
    return {"before": before, "after": figures(total.update(given["truth"], given["scores"]).result())}


# By the name of each pickle.
ANSWERS = {
    "table_model.pickle": of_classifier,
    "table_model.joblib": of_classifier,
    "text_model.pickle": of_classifier,
    "tuned_model.pickle": of_classifier,
    "documents_model.pickle": of_classifier,
    "saved_model.pickle": of_classifier,
    "linear.pickle": of_network,
    "mlp.pickle": of_network,
    "text_vectorizer.pickle": of_encoder,
    "table_encoder.pickle": of_encoder,
    "binary_decisions.pickle": of_decision_classifier,
    "multiclass_decisions.pickle": of_decision_classifier,
    "calibrator.pickle": of_calibrator,
    "threshold_rule.pickle": of_rule,
    "action_rule.pickle": of_rule,
    "costs.pickle": of_costs,
    "evaluation.pickle": of_evaluation,
    "comparison.pickle": of_comparison,
    "accumulator.pickle": of_accumulator,
    "multiclass_accumulator.pickle": of_accumulator,
}


def assert_answers_as_recorded(unpickled, path):
    """It may write documents and a log of tests into the working directory."""
    recorded = read_json(path.with_name(f"{path.name}.json"))
    assert_as_recorded(ANSWERS[path.name](unpickled, recorded["given"]), recorded["answers"])
