"""Whole jobs, one for each kind of model. Run this file to record their outputs, when a result changes on purpose."""

import json
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

import seuil

sys.path.insert(0, str(Path(__file__).parents[1]))
from samples import binary_scores, letters, loans, multiclass_scores, multilabel_scores

HERE = Path(__file__).parent
BAD = {"target": "status", "positive": "bad"}
LINEAR = {"algorithm": "linear"}
ACTIONS = {"a": {"keep": 0, "drop": 2}, "b": {"keep": 3, "drop": 0}, "c": {"keep": 1, "drop": 1}}
SHOWN_ROWS = 6
# These follow the release, the clock or the processor's rounding; and the bins are many.
LEFT_OUT = ("message", "version", "created", "digest", "bins")
# For each class, one metric of counts and one of ranks stand for the others.
BY_CLASS = ("support", "f1", "roc_auc")


def table(seed):
    return loans(400, seed).with_columns(w=1 + pl.int_range(400) % 3, branch=pl.int_range(400) // 4 + 100 * seed)


def branches(seed):
    """On the first rows of `table`, one weighted fit stops a step sooner on some processors."""
    return table(seed + 27)[:240]


def graded(seed):
    """Three classes that overlap widely, on two numbers: a fit that ends at the same point on every processor."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(400, 2))
    grade = np.argmax(features @ [[1.5, 0, -1], [0, 1.5, -1]] + rng.gumbel(size=(400, 3)), axis=1)
    return pl.DataFrame(features, ["x", "y"]).with_columns(grade=pl.Series(["good", "fair", "bad"]).gather(grade))


def texts(seed):
    """A tenth of the tags are another row's: a fit that is perfect would follow the processor's rounding."""
    rows = letters(240, seed, noise=0.3)
    return rows.with_columns(tags=pl.when(pl.int_range(240) % 10 == 9).then(pl.col("tags").shift()).otherwise("tags"))


def mixed(seed):
    return texts(seed).drop("tags").hstack(loans(240, seed)[:, :3])


def folder(seed):
    for row, (text, kind, _) in enumerate(letters(120, seed).iter_rows()):
        Path(f"mail{seed}", kind).mkdir(parents=True, exist_ok=True)
        Path(f"mail{seed}", kind, f"{row}.txt").write_text(text)
    return f"mail{seed}"


def one_score(seed):
    truth, scores = binary_scores(900, seed)
    return pl.DataFrame({"y": np.where(truth, "bad", "good"), "p_bad": scores**2})


def class_scores(seed):
    truth, scores = multiclass_scores(600, 3, seed)
    return pl.DataFrame(scores, ["p_a", "p_b", "p_c"]).with_columns(y=pl.Series(["a", "b", "c"]).gather(truth))


def label_scores(seed):
    truth, scores = multilabel_scores(500, 2, seed)
    scores = scores.round(6)  # The last bits, and so the data's digest, depend on the processor.
    return pl.DataFrame({"a": truth[:, 0], "b": truth[:, 1], "p_a": scores[:, 0], "p_b": scores[:, 1]})


PLAIN = {"ignore": ["w", "branch"], **LINEAR}
# By name: the rows of a seed, the options of the first model, and those that `tune` changes for the second.
JOBS = {
    "linear": (table, BAD | PLAIN | {"costs": "fp=1,fn=5", "review_cost": 0.4}, {"maximize": "f1"}),
    "network": (table, BAD | PLAIN | {"algorithm": "mlp", "hidden": "6,4"}, {"calibration": "isotonic"}),
    "promise": (table, BAD | PLAIN | {"require": "recall>=0.7"}, {"require": "precision>=0.5"}),
    "row_costs": (table, BAD | PLAIN | {"costs": "fp=300,fn=amount", "rule": "bayes"}, {"rule": "sweep"}),
    "weights": (
        branches,
        BAD | LINEAR | {"weights": "w", "groups": "branch", "prevalence": 0.1},
        {"gains": "tp=4,fp=-1"},
    ),
    "time": (table, BAD | PLAIN | {"time": "opened", "maximize": "mcc"}, {"review_cost": 0.2}),
    "multiclass": (graded, LINEAR | {"target": "grade", "calibration": "temperature"}, {"maximize": "f1_macro"}),
    "text": (texts, {"target": "kind", "use": "text", "require": "accuracy_decided>=0.7"}, {"review_class": "report"}),
    "multilabel": (texts, {"target": "tags", "multilabel": True, "use": "text"}, {"costs": "fp=1,fn=3"}),
    "mixed": (mixed, {"target": "kind", "review_cost": 0.2}, {"calibration": "temperature"}),
    "documents": (folder, {}, {"review_cost": 0.3}),
    "scores": (one_score, {"target": "y", "score_prefix": "p_", "costs": "fp=1,fn=4"}, {"require": "recall>=0.8"}),
    "class_scores": (class_scores, {"target": "y", "score_prefix": "p_", "costs": ACTIONS}, {"review_cost": 0.6}),
    "label_scores": (label_scores, {"target": ["a", "b"], "score_prefix": "p_"}, {"maximize": "f1_micro"}),
}


def models(name):
    """The job's first model, and the one tuned from it on other rows."""
    rows, options, retuned = JOBS[name]
    first = (seuil.tune if "score_prefix" in options else seuil.train)(rows(0), **options)
    return first, seuil.tune(rows(1), from_=first, **retuned)


def outputs(name):
    """What train, tune, test, predict and compare give. Files are written in the current folder."""
    rows, options, _ = JOBS[name]
    first, second = models(name)
    trained = "score_prefix" not in options
    with warnings.catch_warnings(action="ignore", category=seuil.SeuilWarning):
        answers = first.predict(rows(2), explain=trained)
    compared = seuil.compare_models(rows(2), [first, second]).to_dict()
    found = {
        "first": first.info().to_dict(),
        "second": second.info().to_dict(),
        "test": first.test(rows(0) if trained else rows(2)).to_dict(),
        "predict": answers.head(SHOWN_ROWS).to_dicts(),
        "compare": {key: compared[key] for key in ("rows", "decisive", "differences", "warnings")},
    }
    return essentials(json.loads(json.dumps(found)))


def essentials(value, key=""):
    """JSON without what is `LEFT_OUT`, with numbers to six digits."""
    if key == "per_class":
        value = {name: {part: own[part] for part in BY_CLASS} for name, own in value.items()}
    if isinstance(value, dict):
        return {name: essentials(item, name) for name, item in value.items() if name not in LEFT_OUT}
    if isinstance(value, list):
        return [essentials(item) for item in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


if __name__ == "__main__":
    for job in sys.argv[1:] or JOBS:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            recorded = outputs(job)
        lines = [f"{json.dumps(step)}:{json.dumps(found, separators=(',', ':'))}" for step, found in recorded.items()]
        (HERE / f"{job}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
