"""Calibrators, rules and promises, on simulated and on public data."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import polars as pl
from harness import DATA, frame, run, show, timed
from scipy.stats import norm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

import seuil

GAP, SHARE = 2.0, 0.25
PROMISES = ("recall>=0.9", "specificity>=0.9", "fpr<=0.05", "precision>=0.8", "accuracy_decided>=0.95")


def speed():
    rng = np.random.default_rng(0)
    truth = rng.random(10_000_000) < 0.3
    scores = seuil.links.sigmoid(rng.normal(1.5 * truth - 1))
    rule = timed(lambda: seuil.choose_rule(truth, scores, costs="fp=1,fn=5"), 5)[0]
    auc = timed(lambda: seuil.metrics.roc_auc(truth, scores), 5)[0]
    show("choose_rule, 10M rows: time ÷ one AUC", rule / auc, at_most=2, detail=f"{rule:.3f} s")


def normal_logits(rng, truth):
    return GAP * (rng.normal(GAP * truth) - GAP / 2) + np.log(SHARE / (1 - SHARE))


def true_rate(promise, rule):
    """What a rule does on the whole population."""

    def above(cut):
        x = (cut[0] - np.log(SHARE / (1 - SHARE))) / GAP + GAP / 2
        return SHARE * norm.sf(x - GAP), (1 - SHARE) * norm.sf(x)

    if promise.startswith("accuracy"):
        (tp, fp), (some_pos, some_neg) = above(rule.high), above(rule.low)
        return (tp + 1 - SHARE - some_neg) / (tp + fp + 1 - some_pos - some_neg)
    tp, fp = above(rule.cuts)
    rates = {"recall": tp / SHARE, "specificity": 1 - fp / (1 - SHARE), "fpr": fp / (1 - SHARE)}
    return rates.get(promise.split(">")[0].split("<")[0], tp / max(tp + fp, 1e-300))


def simulate(promise):
    rng, rates = np.random.default_rng(0), []
    for _ in range(10_000):
        truth = np.arange(4_000) < 1_000 if promise.startswith("recall") else rng.random(2_000) < SHARE
        try:
            rule = seuil.choose_rule(truth, normal_logits(rng, truth), scale="logit", require=promise)
        except seuil.SeuilError:
            continue
        rates.append(true_rate(promise, rule))
    return np.array(rates)


def promises():
    with ProcessPoolExecutor() as pool:
        for promise, rates in zip(PROMISES, pool.map(simulate, PROMISES), strict=True):
            level = float(promise.partition("=")[2])
            broken = np.mean(rates > level if "<" in promise else rates < level)
            detail = f"made in {len(rates):,} of 10,000 samples; true rate {rates.mean():.4f}"
            show(f"{promise}: share broken", broken, at_most=0.06, detail=detail)
            if promise.startswith("recall"):
                show("its mean true recall, with 1,000 positives", rates.mean(), at_most=0.92)


def banking77():
    options = {"target": "category", "require": "accuracy_decided>=0.97", "test_size": 0}
    models = (seuil.train(DATA / "banking77/train.csv", seed=seed, **options) for seed in range(10))
    results = [model.test(DATA / "banking77/test.csv") for model in models]
    accuracy, coverage = (np.array([r[name].value for r in results]) for name in ("accuracy_decided", "coverage"))
    show("banking77, accuracy_decided>=0.97: seeds of 10 that keep it", (accuracy >= 0.97).sum(), at_least=9)
    show("its mean coverage", coverage.mean(), at_least=0.75, detail=f"accuracy {accuracy.mean():.4f}")


def numeric_tables():
    for name, path, target, header in (
        ("adult", "adult/adult.data", "15", False),
        ("bank_marketing", "bank_marketing/bank.csv", "y", True),
        ("letter", "letter/letter-recognition.data", "1", False),
    ):
        table = frame(path, header=header).select(pl.all().str.strip_chars())
        columns = [column.cast(pl.Float64, strict=False) for column in table.drop(target)]
        parts = [table[c.name].to_dummies() if c.null_count() else c.to_frame() for c in columns]
        yield name, np.hstack([part.to_numpy() for part in parts]), table[target].rank("dense").to_numpy() - 1


def loss(truth, chances):
    return -np.log(chances[np.arange(len(truth)), truth].clip(1e-15)).mean()


def calibration():
    ratios = {}
    for name, x, y in numeric_tables():
        for kind in (GaussianNB, RandomForestClassifier, HistGradientBoostingClassifier):
            losses = []
            for seed in range(3):
                fit, rest = train_test_split(np.arange(len(y)), train_size=0.5, stratify=y, random_state=seed)
                held, test = train_test_split(rest, train_size=0.5, stratify=y[rest], random_state=seed)
                model = (kind() if kind is GaussianNB else kind(random_state=seed)).fit(x[fit], y[fit])
                ours = seuil.fit_calibrator(y[held], model.predict_proba(x[held])).apply(model.predict_proba(x[test]))
                peers = (
                    CalibratedClassifierCV(FrozenEstimator(model), method=method).fit(x[held], y[held])
                    for method in ("sigmoid", "isotonic", "temperature")
                )
                losses.append([loss(y[test], p) for p in (ours, *(peer.predict_proba(x[test]) for peer in peers))])
            ours, *theirs = np.mean(losses, axis=0)
            ratios[name, kind] = ours, min(theirs)
            show(f"{name}, {kind.__name__}: log loss ÷ scikit-learn's best", ours / min(theirs), at_most=1.03)
    ours, theirs = np.array(list(ratios.values())).T
    detail = f"ratio of the means {ours.mean() / theirs.mean():.3f}"
    show("mean of those ratios", np.mean(ours / theirs), at_most=0.92, detail=detail)


def harm():
    rng = np.random.default_rng(0)
    for classes in (2, 5):
        ratios = []
        for _ in range(100):
            z = 1.5 * rng.normal(size=(21_000, classes))
            truth, p = (z + rng.gumbel(size=z.shape)).argmax(axis=1), seuil.links.softmax(z)
            calibrated = seuil.fit_calibrator(truth[:1_000], p[:1_000]).apply(p[1_000:])
            ratios.append(loss(truth[1_000:], calibrated) / loss(truth[1_000:], p[1_000:]))
        show(f"harm to a calibrated model of {classes} classes, from 1,000 rows", np.mean(ratios) - 1, at_most=0.01)


def rules_on_real_data():
    for name, path, seeds, options in (
        ("german_credit", "german_credit/german.data", 40, {"no_header": True, "target": 21, "positive": 2}),
        ("bank_marketing", "bank_marketing/bank.csv", 10, {"target": "y"}),
        ("sms_spam", "sms_spam/SMSSpamCollection", 10, {"no_header": True, "target": 1, "positive": "spam"}),
        ("adult", "adult/adult.data", 3, {"no_header": True, "target": 15, "positive": ">50K"}),
    ):
        options |= {"costs": "fp=1,fn=5", "algorithm": "linear"}
        auto, sweep, bayes = (
            np.mean(
                [
                    seuil.train(DATA / path, rule=rule, seed=s, **options).test(DATA / path)["cost"].value
                    for s in range(seeds)
                ]
            )
            for rule in ("auto", "sweep", "bayes")
        )
        detail = f"auto {auto:.4f}, sweep {sweep:.4f}, bayes {bayes:.4f}; {seeds} seeds"
        show(f"{name}: test cost of auto ÷ the better other", auto / min(sweep, bayes), at_most=1.03, detail=detail)


def validation_bias():
    rng = np.random.default_rng(0)

    def draw(rows):
        x = rng.normal(size=(rows, 4))
        chances = seuil.links.sigmoid(x[:, 0] + 0.7 * x[:, 1] - 1.5)
        return pl.DataFrame(x).with_columns(y=rng.random(rows) < chances), chances

    future, chances = draw(20_000)
    for rule, rows, samples in (("auto", 200, 200), ("sweep", 200, 200), ("auto", 1_000, 60)):
        options = {"costs": "fp=1,fn=5", "rule": rule, "test_size": 0, "algorithm": "linear"}
        said, true = [], []
        for _ in range(samples):
            model = seuil.train(draw(rows)[0], "y", **options)
            said.append(model.validation["cost"].value)
            true.append(np.where(model.predict(future)["decision"], 1 - chances, 5 * chances).mean())
        detail = f"said {np.mean(said):.3f}, true {np.mean(true):.3f}; {samples} samples"
        bias = abs(np.mean(said) / np.mean(true) - 1)
        show(f"bias of the validation cost, {rule}, {rows:,} rows", bias, at_most=0.05, detail=detail)


if __name__ == "__main__":
    run(speed, promises, harm, validation_bias)
    run(calibration, banking77, rules_on_real_data, needs_data=True)
