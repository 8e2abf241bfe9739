"""Default models against their peers: quality on official test files, and speed in one run."""

import os
import resource
import subprocess
import tempfile
from pathlib import Path

import corpora
import generated
import numpy as np
import polars as pl
from harness import DATA, compiled, frame, run, show, timed
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier as TheirMLP
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import seuil
from seuil.estimators import LinearClassifier, MLPClassifier, TextVectorizer

SEEDS = int(os.environ.get("SEUIL_SEEDS", "5"))


def quality(title, corpus, metric, target, **options):
    train, test = corpus()
    runs = [timed(lambda s=s: seuil.train(train, "y", test_size=0, seed=s, **options), 1) for s in range(SEEDS)]
    values = [model.test(test)[metric].value for _, model in runs]
    detail = f"{min(values):.4f} to {max(values):.4f}; trains in {np.median([seconds for seconds, _ in runs]):.1f} s"
    show(f"{title}, {metric}", np.mean(values), at_least=target, detail=detail)


def texts():
    quality("banking77", corpora.banking77, "accuracy", 0.918)
    quality("goemotions", corpora.goemotions, "f1_macro", 0.475, multilabel=True, maximize="f1_macro")
    quality("sib200_fra", corpora.sib200, "accuracy", 0.69)


def small_tables():
    sets = {
        "bank_marketing": frame("bank_marketing/bank.csv"),
        "german_credit": frame("german_credit/german.data", header=False).rename({"21": "y"}),
        "adult": corpora.adult()[0],
        "letter": corpora.letter()[0],
    } | {kind: generated.table(kind, 12_000, 0).cast(pl.String) for kind in generated.KINDS}
    ratios = []
    for name, whole in sets.items():
        numbers = [
            c.name
            for c in whole.drop("y")
            if c.str.strip_chars().cast(float, strict=False).null_count() == c.null_count()
        ]
        whole = whole.with_columns(pl.col(numbers).str.strip_chars().cast(float))
        losses = []
        for seed in range(min(SEEDS, 3)):
            rows, size = whole.sample(fraction=1, shuffle=True, seed=seed), min(3_000, len(whole) * 3 // 4)
            train, test = rows[:size], rows[size:]
            columns = make_column_transformer(
                (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), numbers),
                remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            )
            peers = (HistGradientBoostingClassifier(early_stopping=stop) for stop in (False, True))
            fitted = [
                make_pipeline(columns, peer).fit(train.drop("y"), train["y"])
                for peer in (*peers, LogisticRegression(max_iter=2_000))
            ]
            ours = seuil.train(train, "y", test_size=0, seed=seed).test(test)["log_loss"].value
            losses.append([ours, *(log_loss(test["y"], peer.predict_proba(test.drop("y"))) for peer in fitted)])
        ours, *theirs = np.mean(losses, axis=0)
        ratios.append(ours / min(theirs))
        show(f"{name}, at most 3,000 rows: log loss ÷ the better peer's", ratios[-1], detail=f"{ours:.4f}")
    show("mean of those ratios", np.mean(ratios), at_most=1.05)


def their_vectorizer():
    words, characters = {"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (2, 5)}
    return make_union(*(TfidfVectorizer(sublinear_tf=True, min_df=2, **grams) for grams in (words, characters)))


def race(title, ours, theirs, target):
    show(title, theirs / ours, at_least=target, detail=f"{ours:.3g} s against {theirs:.3g} s")


def features():
    rows = corpora.goemotions()[0]["text"].to_list()
    ours, theirs = (
        timed(lambda v=v: v().fit_transform(rows), n)[0] for v, n in ((TextVectorizer, 4), (their_vectorizer, 2))
    )
    race("text to features, goemotions: × TfidfVectorizer", ours, theirs, 8)


def linear():
    train, test = corpora.banking77()
    vectorizer = TextVectorizer().fit(train["text"])
    x, new = vectorizer.transform(train["text"]), vectorizer.transform(test["text"])
    ours, model = timed(lambda: LinearClassifier().fit(x, train["y"]))
    theirs, peer = timed(lambda: LogisticRegression(C=30, max_iter=1_000).fit(x, train["y"]), 1)
    race("LinearClassifier.fit, banking77: × LogisticRegression(C=30)", ours, theirs, 15)
    mine, other = (log_loss(test["y"], fitted.predict_proba(new)) for fitted in (model, peer))
    show("its test log loss ÷ the peer's", mine / other, at_most=1, detail=f"{mine:.4f} against {other:.4f}")


def train_process(*arguments):
    command = [*compiled(), "train", *arguments]
    subprocess.run(command, check=True, capture_output=True)


def whole():
    import fasttext

    train, test = corpora.banking77()
    rows, new = train["text"].to_list(), test["text"].to_list()
    with tempfile.TemporaryDirectory() as folder:
        path, lines = Path(folder, "m.seuil"), Path(folder, "train.txt")
        options = ("--target", "category", "--test-size", "0", "--out", path)
        ours = timed(lambda: train_process(DATA / "banking77/train.csv", *options), 2)[0]
        model, size = seuil.load(path), path.stat().st_size
        lines.write_text("".join(f"__label__{y} {' '.join(text.lower().split())}\n" for text, y in train.iter_rows()))
        tuned = {"epoch": 50, "lr": 1.0, "wordNgrams": 2, "minn": 3, "maxn": 5, "thread": os.cpu_count(), "verbose": 0}
        rival = timed(lambda: fasttext.train_supervised(str(lines), **tuned), 1)[0]
    pipeline = make_pipeline(their_vectorizer(), LogisticRegression(C=30, max_iter=1_000))
    race(
        "seuil train, whole process: × one scikit-learn fit",
        ours,
        timed(lambda: pipeline.fit(rows, train["y"]), 1)[0],
        2,
    )
    race("the same: × fastText's tuned fit", ours, rival, 1)
    show("the model file, MB", size / 1e6, at_most=10)
    race(
        "prediction in batch: × the pipeline",
        timed(lambda: model.predict(new), 9)[0],
        timed(lambda: pipeline.predict_proba(new))[0],
        5,
    )
    one = timed(lambda: model.predict_one(new[0]), 200)[0], timed(lambda: pipeline.predict_proba(new[:1]), 200)[0]
    race("one text: × the pipeline", *one, 3)


def network():
    (x, y), (new, truth) = ((part.drop("y").cast(float).to_numpy(), part["y"].to_numpy()) for part in corpora.letter())
    theirs, peer = timed(lambda: make_pipeline(StandardScaler(), TheirMLP((256, 256), random_state=0)).fit(x, y), 1)
    ours, model = timed(lambda: MLPClassifier().fit(x, y), 2)
    race("MLPClassifier.fit, letter: × scikit-learn's two layers of 256", ours, theirs, 3)
    show("its accuracy", model.score(new, truth), at_least=peer.score(new, truth))


def million():
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for rows in (100_000, 1_000_000):
            corpora.short_texts(rows).write_csv(path := Path(folder, "texts.csv"))
            times.append(
                timed(lambda p=path: train_process(p, "--target", "y", "--out", Path(folder, "m.seuil")), 1)[0]
            )
    show(
        "1M short texts, 20 classes: peak GB",
        resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9,
        at_most=4,
    )
    show("time for 1M ÷ 100,000", times[1] / times[0], at_most=12, detail=f"{times[1]:.0f} s")


if __name__ == "__main__":
    run(texts, small_tables, features, linear, whole, network, million, needs_data=True)
