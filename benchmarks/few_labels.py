"""Texts with few labels or none: accuracy on official test files, new kinds of text, and the encoder's speed.

`SEUIL_SETFIT` names a Python that has sentence-transformers and SetFit. Without it, the comparisons with those are
skipped.
"""

import json
import os
import resource
import subprocess
import tempfile
from pathlib import Path

import corpora
import numpy as np
import polars as pl
from harness import DATA, frame, run, show, timed
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import seuil
from seuil.errors import WarningLog
from seuil.features.embeddings import SentenceEncoder
from seuil.features.pretrained.choice import ENGLISH, MULTILINGUAL
from seuil.features.pretrained.runtime import loaded
from seuil.io.reader import read_table

PEER = os.environ.get("SEUIL_SETFIT")
DRAWS = 5


def accuracy(model, test):
    return model.test(test)["accuracy"].value


def few(train, each, seed):
    return train.sample(fraction=1, shuffle=True, seed=seed).group_by("y", maintain_order=True).head(each)


def shots(each):
    return frame(f"banking77/train_{each}.csv").rename({"category": "y"})


def emotions():
    """The rows of goemotions that have one label, other than `neutral`, by its name."""
    names = dict(enumerate((DATA / "goemotions/labels.txt").read_text().split()[:-1]))
    named = pl.col("y").cast(int, strict=False).replace_strict(names, default=None)
    return [part.with_columns(named).drop_nulls()[:6_000] for part in corpora.goemotions()]


def spam():
    rows = frame("sms_spam/SMSSpamCollection", header=False).select(text="2", y="1").unique("text", maintain_order=True)
    return rows[:3_500], rows[3_500:]


def peer(job, **request):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "request.json").write_text(json.dumps(request))
        script = Path(__file__).with_name("setfit_peer.py").resolve()
        subprocess.run([PEER, script, job], cwd=folder, check=True, capture_output=True)
        return json.loads(Path(folder, "answer.json").read_text())


def banking77():
    train, test = corpora.banking77()
    options = {"classes": DATA / "banking77/categories.json", "unlabelled": train["text"], "embeddings": ENGLISH}
    for title, rows, target in (
        ("0", None, 0.72),
        ("5", shots(5), 0.845),
        ("10", shots(10), 0.885),
        ("all", train, 0.94),
    ):
        seconds, model = timed(lambda rows=rows: seuil.train(rows, "y", test_size=0, **options), 1)
        detail = f"{model.validation.to_dict()['model']['algorithm']}, in {seconds:.0f} s"
        show(f"banking77, labels a class: {title}", accuracy(model, test), at_least=target, detail=detail)


def french():
    train, test = corpora.sib200()
    options = {"classes": train["y"].unique().sort().to_list(), "unlabelled": train["text"], "embeddings": "auto"}
    show("sib200_fra, no label", accuracy(seuil.train(None, "y", **options), test))
    found = [accuracy(seuil.train(few(train, 5, s), "y", test_size=0, **options), test) for s in range(DRAWS)]
    show("sib200_fra, five labels a class", np.mean(found), at_least=0.75, detail=f"lowest {min(found):.3f}")
    show("sib200_fra, all labels", accuracy(seuil.train(train, "y", test_size=0, **options), test))


def without_encoder():
    def svm():
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        return make_pipeline(make_union(words, letters), LinearSVC())

    for name, (train, test) in _corpora().items():
        for each in (5, 10, 20):
            draws = [few(train, each, seed) for seed in range(DRAWS if name != "banking77" else 2)]
            ours = np.mean([accuracy(seuil.train(rows, "y", test_size=0), test) for rows in draws])
            theirs = np.mean([svm().fit(rows["text"], rows["y"]).score(test["text"], test["y"]) for rows in draws])
            title = f"{name}, {each} a class, no encoder: points above TF-IDF and LinearSVC"
            show(title, 100 * (ours - theirs), at_least=0, detail=f"{ours:.3f} against {theirs:.3f}")


def extras_do_no_harm():
    for name, (train, test) in _corpora().items():
        names = train["y"].unique().sort().to_list()
        wrong = dict(zip(names, [*names[1:], names[0]], strict=True))
        extras = {"names": {"classes": names}, "unlabelled": {"unlabelled": train["text"]}}
        extras |= {"both": extras["names"] | extras["unlabelled"], "wrong descriptions": {"classes": wrong}}
        for each in (5, 20):
            draws = [few(train, each, seed) for seed in range(3 if name != "banking77" else 1)]

            def mean(options, draws=draws, test=test):
                models = (seuil.train(rows, "y", test_size=0, embeddings="auto", **options) for rows in draws)
                return 100 * np.mean([accuracy(model, test) for model in models])

            plain = mean({})
            gains = {title: mean(options) - plain for title, options in extras.items()}
            detail = f"from {plain:.1f}: " + ", ".join(f"{title} {gain:+.1f}" for title, gain in gains.items())
            show(f"{name}, {each} a class: least gain in points", min(gains.values()), at_least=-1, detail=detail)


def goemotions():
    train, test = corpora.goemotions()
    model = seuil.train(train, "y", test_size=0, multilabel=True, maximize="f1_macro", embeddings=ENGLISH)
    show("goemotions with an encoder, macro F1", model.test(test)["f1_macro"].value, at_least=0.5)


def new_classes():
    """The threshold of doubt is moved until 72% of the known rows are decided."""
    train, test = corpora.banking77()
    found = []
    for seed in range(3):
        withheld = pl.col("y").is_in(train["y"].unique().sort().sample(10, seed=seed).to_list())
        model = seuil.train(train.filter(~withheld), "y", test_size=0, review_cost=0.1, embeddings=ENGLISH, seed=seed)
        outcome, new = (
            model._fitted.run(read_table(test, WarningLog()), WarningLog()),
            test.select(withheld)["y"].to_numpy(),
        )
        sure = model.predict(test).select(pl.max_horizontal("^p_.*$")).to_series().to_numpy()
        ranked = sure, np.where(outcome.outliers == 0, sure, 0)
        groups = model.monitor(test).to_dict()["new_kinds"]["groups"][:5]
        pure = np.mean([new[np.array(group["members"]) - 1].mean() for group in groups])
        found.append([*((own[new] > np.quantile(own[~new], 0.28)).mean() for own in ranked), pure])
    by_doubt, by_both, pure = np.mean(found, axis=0)
    show("withheld classes decided", by_both, at_most=0.08, detail=f"by doubt alone: {by_doubt:.3f}")
    show("share of withheld classes in the five largest groups of monitor", pure)


def million():
    rows = corpora.short_texts(1_000_400)
    with tempfile.TemporaryDirectory() as folder:
        rows[400:].drop("y").write_parquet(path := Path(folder, "texts.parquet"))
        seconds, _ = timed(lambda: seuil.train(rows[:400], "y", unlabelled=path, embeddings=ENGLISH), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    show("a million unlabelled texts, seconds", seconds, detail=f"peak of the process: {peak:.1f} GB")


def encoding():
    """Both sides run twice, in turn, with no cache. Accuracy is that of one logistic regression on either's vectors."""
    if not PEER:
        return
    for name, (train, test) in ((ENGLISH, corpora.banking77()), (MULTILINGUAL, corpora.sib200())):
        texts = pl.concat([train["text"], test["text"]]).to_list()
        runtime, ours, theirs = loaded(SentenceEncoder.fetch(name, texts, WarningLog()).settings, None), [], []
        for _ in range(2):
            theirs.append(peer("encode", encoder=name, texts=texts))
            ours.append(timed(lambda runtime=runtime, texts=texts: runtime.encode(texts), 1))
        own, its = min(seconds for seconds, _ in ours), min(answer["seconds"] for answer in theirs)
        detail = f"{len(texts) / own:.0f} against {len(texts) / its:.0f}"
        show(f"{name}: texts a second ÷ sentence-transformers'", its / own, at_least=3, detail=detail)
        vectors = ours[0][1], np.array(theirs[0]["vectors"], np.float32)
        fits = [LogisticRegression(C=30, max_iter=500).fit(x[: len(train)], train["y"]) for x in vectors]
        own, its = (fit.score(x[len(train) :], test["y"]) for fit, x in zip(fits, vectors, strict=True))
        detail = f"{own:.4f} against {its:.4f}; mean cosine {(vectors[0] * vectors[1]).sum(axis=1).mean():.4f}"
        show("points of accuracy above its", 100 * (own - its), at_least=-0.3, detail=detail)


def setfit():
    if not PEER:
        return
    (pool, test), rows = corpora.banking77(), shots(5)
    its = peer("setfit", encoder=ENGLISH, texts=list(rows["text"]), labels=list(rows["y"]), test=list(test["text"]))
    options = {"classes": rows["y"].unique().sort().to_list(), "unlabelled": pool["text"], "embeddings": ENGLISH}
    loaded.cache_clear()
    os.environ["SEUIL_CACHE"] = "off"
    seconds, model = timed(lambda: seuil.train(rows, "y", test_size=0, **options), 1)
    theirs = (test["y"] == pl.Series(its["guesses"])).mean()
    detail = f"in {seconds:.0f} s; SetFit {theirs:.3f} in {its['seconds']:.0f} s"
    show("banking77, five labels a class", accuracy(model, test), detail=detail)


def _corpora():
    return {"sib200_fra": corpora.sib200(), "banking77": corpora.banking77(), "emotions": emotions(), "spam": spam()}


if __name__ == "__main__":
    accuracies = banking77, french, without_encoder, extras_do_no_harm, goemotions, new_classes
    run(million, *accuracies, encoding, setfit, needs_data=True)
