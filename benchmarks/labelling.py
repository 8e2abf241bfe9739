"""Labelling and auditing, with a data set's own labels standing in for a person.

`SEUIL_CLEANLAB` names a Python that has cleanlab. Without it, the comparison with cleanlab is skipped.
"""

import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import corpora
import numpy as np
import polars as pl
from harness import DATA, compiled, frame, run, show
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import seuil
from seuil.errors import WarningLog
from seuil.features.embeddings import SentenceEncoder
from seuil.features.pretrained.choice import ENGLISH
from seuil.labelling import views

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from sittings import sitting

CLEANLAB = os.environ.get("SEUIL_CLEANLAB")
RUNS = int(os.environ.get("SEUIL_RUNS", "20"))
TABLES = ("churn", "phoneme", "splice", "shoppers", "telescope")


def table(name):
    return [frame(f"tables/{name}.{part}.csv") for part in ("train", "test")]


def picked_against_random(pool, test, seed, labels, embeddings=None, **options):
    """The test accuracies of `labels` from the page, of as many random ones, and of 1,000. All are trained alike."""
    heap, classes = pool.drop("y"), pool["y"].unique().sort().to_list()
    options |= {"classes": classes, "unlabelled": heap} if "text" in heap else {}
    with tempfile.TemporaryDirectory() as folder:
        with sitting(heap, Path(folder, "labels.csv"), classes, target="y", embeddings=embeddings, seed=seed) as own:
            own.label(pool["y"], labels)
        samples = [Path(folder, "labels.csv"), *(pool.sample(count, seed=seed) for count in (labels, 1_000))]
        # The page's rows are split as usual, while every random label is learnt.
        sizes = (0.2, 0, 0)
        models = [
            seuil.train(rows, "y", embeddings=embeddings, test_size=size, **options)
            for rows, size in zip(samples, sizes, strict=True)
        ]
    return [(model.predict(test)["decision"] == test["y"]).mean() for model in models]


def _show_gain(title, found, **target):
    picked, few, many = np.mean(found, axis=0)
    detail = f"{picked:.3f}; 600 random, {few:.3f}; 1,000 random, {many:.3f}"
    show(f"{title}: points of 600 labels above 1,000 random ones", 100 * (picked - many), detail=detail, **target)


def texts():
    for title, embeddings in (("banking77", ENGLISH), ("banking77, no encoder", None)):
        found = [
            picked_against_random(*corpora.banking77(), seed, 600, embeddings) for seed in range(2 if embeddings else 1)
        ]
        _show_gain(title, found, at_least=0)


def tables():
    for name in TABLES:
        _show_gain(name, [picked_against_random(*table(name), seed, 600, effort="quick") for seed in range(2)])


def promises():
    """The person looks at the page every 100 labels, and stops the first time that it says that there are enough."""
    (pool, test), promise, found = corpora.banking77(), "accuracy_decided>=0.9", []
    classes = DATA / "banking77/categories.json"
    for seed in range(RUNS):
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "labels.csv")
            with sitting(pool.select("text"), out, classes, require=promise, seed=seed) as own:
                labels = len(own.label(pool["y"], 400, study_every=40))
                while labels < 4_000:
                    labels += len(own.label(pool["y"], 100, study_every=100))
                    own.measure()
                    if views.figures_view(own.session, 0.95)["promise"].code == "page_promise_ready":
                        break
            try:
                figures = seuil.train(out, require=promise).test(test.rename({"y": "label"}))
                found.append((labels, figures["accuracy_decided"].value, figures["coverage"].value))
            except seuil.SeuilError as error:
                if error.message.code != "promise_impossible":
                    raise
    labels, accuracy, coverage = np.transpose(found)
    detail = f"made in {len(found)} of {RUNS} runs, from {np.median(labels):.0f} labels; lowest {accuracy.min():.3f}"
    show(
        f"{promise} kept on the test file",
        (accuracy >= 0.9).mean(),
        at_least=0.95,
        detail=f"{detail}; {coverage.mean():.0%} decided",
    )


def next_item():
    """From sending an answer to having the next item, over HTTP, while the model encodes and then retrains."""
    rows = corpora.short_texts(100_000)
    class_of, times = dict(rows.select("text", pl.col("y").cast(str)).rows()), []
    with tempfile.TemporaryDirectory() as folder:
        rows.select("text").write_csv(Path(folder, "heap.csv"))
        Path(folder, "classes.json").write_text(json.dumps(sorted(set(class_of.values()))))
        arguments = [
            "heap.csv",
            "--classes",
            "classes.json",
            "--embeddings",
            ENGLISH,
            "--out",
            "labels.csv",
            "--port",
            "0",
        ]
        with subprocess.Popen(
            [*compiled(), "label", *arguments], cwd=folder, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as server:
            port = next(found[1] for line in server.stderr if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))
            connection = http.client.HTTPConnection("127.0.0.1", int(port))
            connection.request("GET", "/api/page")
            page = json.load(connection.getresponse())
            for token in range(600):
                item = page["item"]
                answer = {"do": "answer", "token": str(token), "key": item["key"], "seen": 0, "group": []}
                body = json.dumps(answer | {"labels": [class_of[item["fields"][0]["value"]]]})
                start = time.perf_counter()
                connection.request("POST", "/api/do", body, {"content-type": "application/json"})
                page = json.load(connection.getresponse())
                times.append(1000 * (time.perf_counter() - start))
                time.sleep(0.1)
            server.terminate()
    detail = (
        f"median {np.median(times):.0f}; slowest {max(times):.0f}; the model was measured {len(page['curve'])} times"
    )
    show("next item of 100,000 texts, 99th percentile in ms", np.quantile(times, 0.99), at_most=100, detail=detail)


def _cleanlab_scores(codes, chances):
    scores = "cleanlab.rank.get_label_quality_scores(np.load('y.npy'), np.load('p.npy'))"
    program = f"import numpy as np, cleanlab; np.save('q', {scores})"
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "y"), codes)
        np.save(Path(folder, "p"), chances)
        subprocess.run([CLEANLAB, "-c", program], cwd=folder, check=True)
        return -np.load(Path(folder, "q.npy"))


def _usual_model(rows, embeddings):
    """What cleanlab's tutorials use: logistic regression on a text's vectors, and boosted trees on a table."""
    if embeddings:
        texts = rows["text"].to_list()
        return LogisticRegression(max_iter=400), SentenceEncoder.fetch(embeddings, texts, WarningLog()).vectors(texts)
    if "text" in rows:
        return LogisticRegression(max_iter=400), TfidfVectorizer(sublinear_tf=True).fit_transform(rows["text"])
    cells = pl.read_csv(rows.drop("y").write_csv().encode(), infer_schema_length=None).to_pandas()
    codes = (
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        make_column_selector(dtype_exclude="number"),
    )
    return make_pipeline(
        make_column_transformer(codes, remainder="passthrough"), HistGradientBoostingClassifier()
    ), cells


def audits():
    """10% of the labels go to a class at random, or to the class that theirs is most confused with."""
    if not CLEANLAB:
        return
    banking = corpora.banking77()[0].sample(4_000, seed=0)
    jobs = [
        ("banking77", banking, None),
        ("banking77, encoder", banking, ENGLISH),
        ("sib200_fra", corpora.sib200()[0], None),
    ]
    jobs += [(name, table(name)[0][:4_000], None) for name in (*TABLES, "wine")]
    for name, rows, embeddings in jobs:
        classes, truth = np.unique(rows["y"].to_numpy(), return_inverse=True)
        (model, x), folds = _usual_model(rows, embeddings), StratifiedKFold(5, shuffle=True, random_state=0)
        confused = np.eye(len(classes))[truth].T @ cross_val_predict(model, x, truth, cv=folds, method="predict_proba")
        np.fill_diagonal(confused, -1)
        rng = np.random.default_rng(0)
        wrong = rng.random(len(rows)) < 0.1
        flips = {"at random": (truth + rng.integers(1, len(classes), len(rows))) % len(classes)}
        flips |= {"to a similar class": confused.argmax(axis=1)[truth]} if len(classes) > 2 else {}
        for kind, others in flips.items():
            codes, ours = np.where(wrong, others, truth), np.zeros(len(rows))
            noisy = rows.with_columns(y=pl.Series(classes[codes].tolist()))
            listed = seuil.audit(noisy, "y", test_size=0, all_rows=True, embeddings=embeddings)
            ours[listed["row"] - 1] = listed["p_wrong"]
            theirs = _cleanlab_scores(codes, cross_val_predict(model, x, codes, cv=folds, method="predict_proba"))
            own, its = (average_precision_score(wrong, scores) for scores in (ours, theirs))
            detail = f"{own:.3f} against {its:.3f}; estimated {ours.sum():.0f} of {wrong.sum()}"
            show(f"audit of {name}, {kind}: average precision above cleanlab's", own - its, at_least=0, detail=detail)


if __name__ == "__main__":
    run(next_item, texts, tables, promises, audits, needs_data=True)
