"""Record small models, pickles and a log of tests in the current format, with their answers.

Run once for each format. A file that exists is left as it is, so running it again only adds new kinds.
"""

import io
import json
import os
import pickle
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import polars as pl

import seuil
from seuil.estimators import DecisionClassifier, LinearClassifier, MLPClassifier, TableEncoder, TextVectorizer
from seuil.features.pretrained.choice import ENGLISH
from seuil.persistence.migrations import FORMAT

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from formats.answers import ANSWERS, read_json, report, write_documents
from samples import ENCODER, TOPICS, binary_scores, letters, loans, multiclass_scores, shops

FOLDER = Path(__file__).resolve().with_name(str(FORMAT))
ACTIONS = {"a": {"keep": 0, "drop": 2}, "b": {"keep": 3, "drop": 0}, "c": {"keep": 1, "drop": 1}}
LOANS = {"target": "status", "positive": "bad", "algorithm": "linear"}


def loan_table(rows=240, seed=0):
    return loans(rows, seed).with_columns(pl.col("opened").cast(str))


def typed_table():
    """Cells that can be read only with what training stored of how they were written."""
    row = pl.int_range(pl.len())
    return loans(240).with_columns(
        amount=pl.format("{}.{}00 €", 1 + row % 9, row % 10).replace("9.800 €", "9.800,50 €"),
        opened=pl.col("opened").dt.offset_by(pl.format("-{}y", 30 + row % 50)).dt.strftime("%d/%m/%y"),
        job=pl.when(row % 5 == 0).then(pl.col("job").str.to_uppercase()).otherwise("job"),
        wait=pl.format("{} min", row % 40),
        weight=pl.format("{} kg", row % 30),
    )


def score_table():
    truth, scores = multiclass_scores(300, 3)
    return pl.DataFrame(scores, ["a", "b", "c"]).with_columns(y=pl.Series(["a", "b", "c"]).gather(truth))


def filed_letters():
    """Write each letter in the folder of its kind, and give their paths and labels."""
    rows = letters(90).with_row_index().with_columns(path=pl.format("mail/{}/{}.txt", "kind", "index"))
    write_documents(dict(rows.select("path", "text").rows()))
    return rows.select("path", "kind", "tags")


def sample(rows):
    """The first rows, with the documents that they name."""
    given = {"rows": rows[:12].to_dicts()}
    if "path" in rows.columns:
        given["documents"] = {path: Path(path).read_text("utf-8") for path in rows[:12]["path"]}
    return given


def models():
    table, texts, outside, filed = loan_table(), letters(150), score_table(), filed_letters()
    yield "binary", table, seuil.train(table, costs="fp=1,fn=5", review_cost=0.4, **LOANS)
    yield "multiclass", table, seuil.train(table, "job", maximize="f1_macro", calibration="vector", algorithm="linear")
    yield "multilabel", texts, seuil.train(texts, "tags", multilabel=True, use="text", maximize="f1_macro")
    yield "text", texts, seuil.train(texts, "kind", use="text", require="accuracy_decided>=0.6")
    yield "network", table, seuil.train(table, "status", algorithm="mlp", hidden="6,4", calibration="isotonic")
    yield "tuned", outside, seuil.tune(outside, "y", score=["a", "b", "c"], costs=ACTIONS, review_cost=0.6)
    yield "folder", filed.select("path", label="kind"), seuil.train("mail")
    yield "documents", filed, seuil.train(filed, "tags", multilabel=True, documents="path")
    yield "embeddings", texts, seuil.train(texts, "kind", use="text", embeddings=ENCODER)
    yield "row_costs", table, seuil.train(table, costs="fp=300,fn=amount", rule="bayes", **LOANS)
    weighted = table.with_columns(weight=1 + pl.int_range(pl.len()) % 3)
    yield "weighted", weighted, seuil.train(weighted, prevalence=0.1, weights="weight", time="opened", **LOANS)
    later, trained = loan_table(seed=1), seuil.train(table, **LOANS)
    yield "retuned", later, seuil.tune(later, from_=trained, costs="fp=1,fn=3", calibration="spline")
    typed = typed_table()
    yield "typed", typed, seuil.train(typed, **LOANS)
    sold = shops(300).with_columns(letters(300)["text"], loan_table(300)["opened"])
    yield (
        "trees",
        sold,
        seuil.train(sold, "status", algorithm="trees", effort="quick", positive="bad", monotone="price=up"),
    )
    sold = sold.with_columns(fee=pl.int_range(300) % 9 * 2.2 + (pl.col("status") == "bad") * 1.1)
    sold = sold.with_columns(fee=pl.when(pl.int_range(300) % 4 == 0).then(None).otherwise("fee"))
    yield "blend", sold, seuil.train(sold, "status", ignore="text", hidden="8", effort="quick")
    loan_table(3_000).write_parquet("many.parquet")
    with mock.patch("seuil.training.cluster.train.SAMPLE_ROWS", (300, 300)):  # or one process would do
        yield "cluster", loan_table(3_000), seuil.train("many.parquet", **LOANS, cluster="local")
    os.environ["SEUIL_INT8"] = "off"  # so that the answers are the same on any processor
    extras = {"classes": list(TOPICS), "unlabelled": texts["text"], "embeddings": ENGLISH}
    yield "few_labels", texts, seuil.train(texts[:60], "kind", use="text", review_cost=0.3, **extras)
    yield "no_labels", texts, seuil.train(None, "kind", **extras)


def classifiers():
    """None is saved: a saved model remembers its absolute path."""
    table, texts, outside, filed = loan_table(), letters(150), score_table(), filed_letters()
    reviewing = seuil.train(table, costs="fp=1,fn=5", review_cost=0.4, **LOANS)
    yield "table_model.pickle", reviewing, sample(table)
    yield "table_model.joblib", reviewing, sample(table)
    yield "text_model.pickle", seuil.train(texts, "kind", use="text"), sample(texts)
    yield "tuned_model.pickle", seuil.tune(outside, "y", score=["a", "b", "c"], costs=ACTIONS), sample(outside)
    yield "documents_model.pickle", seuil.train("mail"), sample(filed.select("path", label="kind"))
    saved = seuil.train(table, "status", algorithm="mlp", hidden="6,4")
    saved.path = Path("saved.seuil")  # as `save` does, but relative
    yield "saved_model.pickle", saved, sample(table)


def estimators():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(400, 3))
    kinds = np.array(["a", "b", "c"])[(2 * features + rng.gumbel(size=features.shape)).argmax(axis=1)]
    status, given = np.where(kinds == "a", "bad", "good"), {"features": features[:12].tolist()}
    yield "linear.pickle", LinearClassifier().fit(features, status), given
    yield "mlp.pickle", MLPClassifier((6, 4)).fit(features, kinds), given
    binary = DecisionClassifier(
        LinearClassifier(), costs=seuil.Costs(fp=1, fn=2), require="recall>=0.8", positive="bad"
    )
    yield "binary_decisions.pickle", binary.fit(features, status), given
    multiclass = DecisionClassifier(LinearClassifier(), review_cost=0.3, calibration="matrix")
    yield "multiclass_decisions.pickle", multiclass.fit(features, kinds), given
    texts = letters(120)["text"]
    yield "text_vectorizer.pickle", TextVectorizer().fit(texts.to_list()), {"texts": texts[:3].to_list()}
    table = loan_table(120).drop("status").with_columns(texts)
    yield "table_encoder.pickle", TableEncoder().fit(table), {"rows": table[:3].to_dicts()}


def parts_and_results():
    truth, scores = binary_scores(200)
    given = {"truth": truth[:40].tolist(), "scores": scores[:40].tolist()}
    costs, outside = seuil.Costs(fp=1, fn=5), score_table()
    yield "calibrator.pickle", seuil.fit_calibrator(truth, scores**2, method="logistic"), given
    yield "threshold_rule.pickle", seuil.choose_rule(truth, scores, costs=costs, review_cost=0.4), given
    rule = seuil.choose_rule(outside["y"], outside.drop("y"), costs=ACTIONS, review_cost=0.6)
    yield "action_rule.pickle", rule, {"scores": outside.drop("y")[:40].rows()}
    yield "costs.pickle", seuil.Costs(fp=1, fn=5, review=0.4), given
    yield "evaluation.pickle", seuil.evaluate(truth, scores, costs=costs, by=["north", "south"] * 100), {}
    blurred = (scores + np.random.default_rng(1).random(200)) / 2
    yield "comparison.pickle", seuil.compare(truth, {"old": blurred, "new": scores}, costs=costs), {}
    total = seuil.Accumulator(costs=costs)
    yield "accumulator.pickle", total.update(truth[40:120], scores[40:120]).update(truth[120:], scores[120:]), given
    truth, scores = multiclass_scores(200, 3)
    total = seuil.Accumulator().update(truth[40:120], scores[40:120]).update(truth[120:], scores[120:])
    yield "multiclass_accumulator.pickle", total, {"truth": truth[:40].tolist(), "scores": scores[:40].tolist()}


def add_file(name, content):
    """Write bytes or JSON, unless the file exists."""
    if not isinstance(content, bytes):
        content = (json.dumps(content, allow_nan=False) + "\n").encode()
    for place in (Path.cwd(), FOLDER.parents[2], Path(sys.prefix)):
        if str(place).encode() in content:
            raise ValueError(f"{name} holds the path {place}")
    if not (FOLDER / name).exists():
        (FOLDER / name).write_bytes(content)


def record_models():
    digests = read_json(FOLDER / "digests.json") if (FOLDER / "digests.json").exists() else {}
    for name, rows, model in models():
        model.save("model.seuil")
        add_file(f"{name}.seuil", Path("model.seuil").read_bytes())
        stored = seuil.load(FOLDER / f"{name}.seuil")  # it may be older than `model`
        info = stored.info().to_dict()
        expected = sample(rows) | {"answers": stored.predict(rows[:12]).drop("reason").to_dicts()}
        expected |= {key: info[key] for key in ("classes", "rule", "options", "needs", "confusion")}
        add_file(f"{name}.json", expected)
        add_file(f"{name}.info.json", report(stored.info()))
        digests.setdefault(name, stored.digest())
    (FOLDER / "digests.json").write_text(json.dumps(digests, indent=2) + "\n", encoding="utf-8")


def record_pickles():
    for name, made, given in (*classifiers(), *estimators(), *parts_and_results()):
        ask = ANSWERS[name]
        ask(made, given)  # use fills the caches, which a user's pickle holds too
        file, module = io.BytesIO(), joblib if name.endswith(".joblib") else pickle
        module.dump(made, file)
        add_file(name, file.getvalue())
        with (FOLDER / name).open("rb") as stored:
            add_file(f"{name}.json", {"given": given, "answers": ask(module.load(stored), given)})


def record_log():
    """One test of the binary model, on rows that no model used."""
    Path("seuil-tests.log").unlink(missing_ok=True)
    add_file("logged.csv", loan_table(100, seed=2).write_csv().encode())
    for name in ("binary.seuil", "logged.csv"):
        shutil.copy(FOLDER / name, name)
    seuil.load("binary.seuil").test("logged.csv")
    add_file("seuil-tests.log", Path("seuil-tests.log").read_bytes())


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        record_models()
        record_pickles()
        record_log()
