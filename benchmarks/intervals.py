"""How often a 95% interval holds the true value, by simulation.

Scores are normal in each class and exactly calibrated. Each cell averages over true AUCs from 0.6 to 0.95.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
from harness import run, show
from scipy.stats import norm

import seuil

AUCS = (0.6, 0.7, 0.8, 0.9, 0.95)
SAMPLES = 400  # for each true AUC
RATES = ("accuracy", "precision", "recall", "specificity", "f1", "mcc", "roc_auc", "average_precision")
LOSSES = ("log_loss", "brier")


def probability(x, gap, share):
    return seuil.links.sigmoid(gap * (x - gap / 2) + np.log(share / (1 - share)))


def true_values(gap, share):
    """By integration over the scores. The threshold lies halfway between the classes."""
    x = np.linspace(-9, 9 + gap, 40_001)
    pos, neg, p = share * norm.pdf(x - gap), (1 - share) * norm.pdf(x), probability(x, gap, share)
    above = share * norm.sf(x - gap)
    tp, fp = share * norm.cdf(gap / 2), (1 - share) * norm.sf(gap / 2)
    fn, tn = share - tp, 1 - share - fp
    return {
        "accuracy": tp + tn,
        "precision": tp / (tp + fp),
        "recall": tp / share,
        "specificity": tn / (1 - share),
        "f1": 2 * tp / (2 * tp + fp + fn),
        "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tn + fn) * share * (1 - share)),
        "roc_auc": norm.cdf(gap / 2**0.5),
        "average_precision": np.trapezoid(pos * above / (above + (1 - share) * norm.sf(x)), x) / share,
        "log_loss": -np.trapezoid(pos * np.log(p) + neg * np.log1p(-p), x),
        "brier": np.trapezoid(pos * (1 - p) ** 2 + neg * p**2, x),
    }


def cell(case):
    """The share of intervals that cover, among the samples in which the figure is defined."""
    rows, share = case
    rng, covered = np.random.default_rng(rows), {name: [] for name in RATES + LOSSES}
    for gap in norm.ppf(AUCS) * 2**0.5:
        truths = true_values(gap, share)
        for _ in range(SAMPLES):
            y = rng.random(rows) < share
            p = probability(rng.normal(gap * y), gap, share)
            result = seuil.evaluate(y, p, threshold=share, metrics=list(covered))
            for name, hits in covered.items():
                if np.isfinite(result[name].low):
                    hits.append(result[name].low <= truths[name] <= result[name].high)
    return {name: np.mean(hits) for name, hits in covered.items()}


def binary():
    cases = [(rows, share) for rows in (50, 500, 5_000) for share in (0.02, 0.1, 0.5)]
    with ProcessPoolExecutor() as pool:
        cells = dict(zip(cases, pool.map(cell, cases), strict=True))
    held = [
        found[name]
        for (rows, share), found in cells.items()
        for name in found
        if rows * share >= (100 if name in LOSSES else 10)
    ]
    show("lowest coverage with enough positives", min(held), at_least=0.92)
    widest = max(found[name] for (rows, _), found in cells.items() for name in RATES if rows == 5_000)
    show("highest coverage at 5,000 rows", widest, at_most=0.985)
    print(f"\n| rows | positives | {' | '.join(RATES + LOSSES)} |\n{'|---' * 12}|")
    for (rows, share), found in cells.items():
        print(f"| {rows:,} | {share:.0%} | {' | '.join(f'{100 * value:.1f}' for value in found.values())} |")


def macro():
    rng, classes = np.random.default_rng(0), 10
    for rows in (5, 30):
        hits = []
        for right in np.tile([0.6, 0.7, 0.8, 0.9, 0.95], 200):
            truth = rng.integers(classes, size=rows * classes)
            wrong = (truth + rng.integers(1, classes, len(truth))) % classes
            decided = np.where(rng.random(len(truth)) < right, truth, wrong)
            found = seuil.evaluate(truth, predicted=decided, metrics="f1_macro")["f1_macro"]
            hits.append(found.low <= right <= found.high)
        show(f"macro F1, 10 classes of {rows} rows: coverage", np.mean(hits))


def calibrated():
    for rows in (200, 20_000):
        inside = {"ece": [], "miscalibration": []}
        for seed in range(300):
            rng = np.random.default_rng(seed)
            p = seuil.links.sigmoid(rng.normal(-1, 1.5, rows))
            result = seuil.evaluate(rng.random(rows) < p, p, metrics=list(inside), seed=seed)
            for name, hits in inside.items():
                low, high = result[name].calibrated_range
                hits.append(low <= result[name].value <= high)
        for name, hits in inside.items():
            show(f"a calibrated model's {name}, {rows:,} rows: within the range given", np.mean(hits))


if __name__ == "__main__":
    run(macro, calibrated, binary)
