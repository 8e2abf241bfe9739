"""Metrics against their peers: warm, in one run, on the same arrays, with the values checked to agree."""

import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import polars_ds
import rapidstats
import scors
from harness import run, show, timed
from sklearn import metrics as sk

import seuil
from seuil.inputs.gather import gather
from seuil.kernels.sorting import partition
from seuil.kernels.threads import blocks, spread, thread_count

ROWS = 10_000_000


def binary(rows):
    rng = np.random.default_rng(0)
    truth = rng.random(rows) < 0.3
    return truth, seuil.links.sigmoid(rng.normal(1.5 * truth - 1))


def fastest_peer(truth, scores, expected, weights=None):
    """The time and name of the fastest peer that gets the value right."""
    frame = pl.DataFrame({"y": truth.astype(np.uint32), "s": scores})
    peers = {
        "rapidstats": lambda: rapidstats.metrics.roc_auc(truth, scores, weights),
        "scors": lambda: scors.roc_auc(truth, scores, weights=weights),
    }
    if weights is None:
        peers["polars-ds"] = lambda: frame.select(polars_ds.query_roc_auc("y", "s")).item()
    results = {name: timed(peer, 2) for name, peer in peers.items()}
    return min((seconds, name) for name, (seconds, value) in results.items() if abs(value - expected) < 1e-6)


def auc():
    truth, scores = binary(ROWS)
    ours, value = timed(lambda: seuil.metrics.roc_auc(truth, scores), 5)
    theirs, expected = timed(lambda: sk.roc_auc_score(truth, scores), 1)
    assert abs(value - expected) < 1e-12
    show("AUC, 10M rows: × scikit-learn", theirs / ours, at_least=80, detail=f"{ours:.3f} s against {theirs:.2f} s")
    peer, name = fastest_peer(truth, scores, value)
    show("AUC, 10M rows: × the fastest peer", peer / ours, at_least=15, detail=f"{name}, {peer:.2f} s")
    whole, result = timed(lambda: seuil.evaluate(truth, scores))
    assert abs(result["roc_auc"].value - expected) < 1e-12
    show("all of evaluate, 10M rows: × that peer's AUC alone", peer / whole, at_least=1, detail=f"{whole:.2f} s")
    tracemalloc.start()
    seuil.evaluate(truth, scores)
    extra = tracemalloc.get_traced_memory()[1] / (truth.nbytes + scores.nbytes)
    tracemalloc.stop()
    show("its extra memory: × the input", extra, at_most=4)
    tenth = truth[: ROWS // 10], scores[: ROWS // 10]
    show("AUC: time for 10M rows ÷ 1M", ours / timed(lambda: seuil.metrics.roc_auc(*tenth))[0], at_most=15)
    show("evaluate: time for 10M rows ÷ 1M", whole / timed(lambda: seuil.evaluate(*tenth))[0], at_most=15)


def passes():
    """The limit is a copy of the scores, on as many threads: they are read once and written once."""
    truth, scores = binary(ROWS)
    limit = timed(lambda: spread(lambda span: scores[span].copy(), blocks(ROWS, ROWS // thread_count())), 9)[0]
    buckets = partition(truth, scores, None)
    groups = np.array_split(np.flatnonzero(buckets.sizes), 20)
    work = {
        "checking the arrays": lambda: gather(truth, scores),
        "grouping by range of score": lambda: partition(truth, scores, None),
        "counting pairs within ranges": lambda: spread(buckets.pairs_within, groups),
        "all of AUC": lambda: seuil.metrics.roc_auc(truth, scores),
        "all of average precision, which sorts": lambda: seuil.metrics.average_precision(truth, scores),
    }
    for name, step in work.items():
        seconds = timed(step, 7)[0]
        show(f"{name}: × one copy of the scores", seconds / limit, detail=f"{seconds:.3f} s against {limit:.3f} s")


def awkward():
    truth, scores = binary(ROWS)
    order = scores.argsort()
    cases = {
        "saturated": (truth, seuil.links.sigmoid(40 * seuil.links.logit(scores)), None),
        "rounded": (truth, scores.round(2), None),
        "constant": (truth, np.full(ROWS, 0.3), None),
        "sorted": (truth[order], scores[order], None),
        "float32": (truth, scores.astype(np.float32), None),
        "weighted": (truth, scores, np.random.default_rng(1).random(ROWS)),
    }
    for name, (y, s, w) in cases.items():
        ours, value = timed(lambda y=y, s=s, w=w: seuil.metrics.roc_auc(y, s, weights=w))
        assert abs(value - sk.roc_auc_score(y, s, sample_weight=w)) < 1e-11
        peer, who = fastest_peer(y, s, value, w)
        show(
            f"AUC, {name} scores: × the fastest peer",
            peer / ours,
            at_least=4 if name in ("rounded", "sorted") else 1,
            detail=f"{ours:.3f} s; {who}, {peer:.3f} s",
        )


def bootstrap():
    truth, scores = binary(100_000)
    options = {"metrics": ["roc_auc"], "intervals": "bootstrap", "resamples": 1000}
    ours, result = timed(lambda: seuil.evaluate(truth, scores, **options)["roc_auc"], 5)
    theirs, (low, _, high) = timed(lambda: rapidstats.Bootstrap(iterations=1000, seed=0).roc_auc(truth, scores), 1)
    assert abs(result.low - low) + abs(result.high - high) < 0.2 * (high - low)
    show(
        "1,000 resamples of AUC, 100,000 rows: × rapidstats",
        theirs / ours,
        at_least=100,
        detail=f"{ours:.3f} s against {theirs:.1f} s",
    )


def multiclass():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(1_000_000, 10))
    truth, scores = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), seuil.links.softmax(logits)

    def peer():
        report = sk.classification_report(truth, scores.argmax(axis=1), output_dict=True)
        return (
            report["macro avg"]["f1-score"],
            sk.roc_auc_score(truth, scores, multi_class="ovr"),
            sk.log_loss(truth, scores),
        )

    ours, result = timed(lambda: seuil.evaluate(truth, scores), 5)
    theirs, expected = timed(peer, 2)
    assert np.allclose(
        [result[name].value for name in ("f1_macro", "roc_auc_macro", "log_loss")], expected, atol=1e-11, rtol=0
    )
    show(
        "evaluate, 1M rows × 10 classes: × scikit-learn",
        theirs / ours,
        at_least=10,
        detail=f"{ours:.2f} s against {theirs:.2f} s",
    )


def small():
    truth, scores = binary(1_000)
    truth, decided = truth.astype(int), (scores > 0.5).astype(int)
    pairs = {
        "roc_auc": (sk.roc_auc_score, scores),
        "average_precision": (sk.average_precision_score, scores),
        "log_loss": (sk.log_loss, scores),
        "brier": (sk.brier_score_loss, scores),
        "accuracy": (sk.accuracy_score, decided),
        "f1": (sk.f1_score, decided),
        "mcc": (sk.matthews_corrcoef, decided),
    }
    for name, (peer, answers) in pairs.items():
        (ours, value), (theirs, expected) = (
            timed(lambda f=f, a=answers: f(truth, a), 300) for f in (getattr(seuil.metrics, name), peer)
        )
        assert abs(value - expected) < 1e-12
        show(
            f"{name}, 1,000 rows: × scikit-learn",
            theirs / ours,
            at_least=10,
            detail=f"{ours * 1e6:.0f} µs against {theirs * 1e6:.0f} µs",
        )


def process():
    with tempfile.TemporaryDirectory() as folder:
        truth, scores = binary(1_000)
        pl.DataFrame({"y": truth.astype(int), "p": scores}).write_csv(path := Path(folder, "scores.csv"))
        commands = (
            ["-m", "seuil", "evaluate", path, "--target", "y", "--score", "p"],
            ["-c", "import sklearn.metrics"],
        )
        ours, theirs = (
            timed(lambda c=c: subprocess.run([sys.executable, *c], check=True, capture_output=True), 7)[0]
            for c in commands
        )
    show(
        "seuil evaluate, whole process: × importing sklearn.metrics",
        theirs / ours,
        at_least=1,
        detail=f"{ours:.2f} s against {theirs:.2f} s",
    )


if __name__ == "__main__":
    run(auc, passes, awkward, bootstrap, multiclass, small, process)
