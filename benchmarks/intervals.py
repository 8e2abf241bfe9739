"""How often a 95% interval holds the true value, by simulation.

In `binary`, scores are normal in each class and exactly calibrated, and each cell averages over true AUCs from 0.6 to
0.95. `uneven`, `review` and `paired` take their rows from `uneven_rows.py`.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import uneven_rows
from harness import run, show
from scipy.stats import norm

import seuil
from seuil.evaluation.assess import assess
from seuil.evaluation.decided_rows import GivenRows
from seuil.evaluation.options import EvaluationOptions
from seuil.inputs.gather import gather
from seuil.metrics.figures import Settings
from seuil.metrics.intervals.methods import IntervalOptions

AUCS = (0.6, 0.7, 0.8, 0.9, 0.95)
SAMPLES = 400  # for each true AUC
RATES = (
    "accuracy",
    "precision",
    "recall",
    "specificity",
    "f1",
    "mcc",
    "roc_auc",
    "average_precision",
    "flagged",
    "lift",
    "ks",
)
LOSSES = ("log_loss", "brier")
UNEVEN = (
    "cost",
    "log_loss",
    "brier",
    "accuracy",
    "recall",
    "precision",
    "f1",
    "mcc",
    "lift",
    "roc_auc",
    "average_precision",
    "ks",
)
REVIEWED = ("cost", "coverage", "accuracy_decided")
PAIRED = ("cost", "log_loss", "accuracy", "recall", "f1", "lift", "roc_auc", "average_precision", "ks")
UNEVEN_SAMPLES = 1_000
POPULATION = 4_000_000  # rows, whose figures stand for the true ones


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
        "flagged": tp + fp,
        "lift": tp / (tp + fp) / share,
        "ks": 2 * norm.cdf(gap / 2) - 1,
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
    print(f"\n| rows | positives | {' | '.join(RATES + LOSSES)} |\n{'|---' * (2 + len(RATES + LOSSES))}|")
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


def coverages(figures_of, design, rows):
    """For each figure, the share of samples whose interval holds its value on a very large one."""
    rng = np.random.default_rng(rows)
    truths = figures_of(design(rng, POPULATION), intervals="none")
    samples = [figures_of(design(rng, rows), seed=seed) for seed in range(UNEVEN_SAMPLES)]
    return {
        name: np.mean([own[name].low <= true.value <= own[name].high for own in samples if np.isfinite(own[name].low)])
        for name, true in truths.items()
    }


def uneven_figures(given, **options):
    return seuil.evaluate(**given, metrics=UNEVEN, **options).metrics


def reviewed_figures(given, **options):
    """Rows whose probability is from 0.1 to 0.6 go to review, which costs 0.4."""
    truth, scores = given["truth"], given["scores"]
    predictions = gather(truth, scores, scores >= 0.5, weights=given.get("weights"), groups=given.get("groups"))
    costs = seuil.Costs(fp=given["costs"].fp, fn=given["costs"].fn, review=0.4)
    asked = EvaluationOptions(Settings(), IntervalOptions(**options), list(REVIEWED), costs=costs)
    rows = GivenRows(predictions, len(truth), review=(scores >= 0.1) & (scores < 0.6)).decided(asked)
    return assess(rows.predictions, asked).metrics


def false_alarms(design, rows):
    """For each figure, how often `compare` tells apart two models that blur the same scores equally."""
    rng, alarms = np.random.default_rng(rows), []
    for seed in range(UNEVEN_SAMPLES):
        given = design(rng, rows)
        models = {name: uneven_rows.blurred_scores(rng, given) for name in "ab"}
        found = seuil.compare(**given | {"scores": models}, metrics=PAIRED, resamples=400, seed=seed)
        alarms.append([found[name].p_value < 0.05 for name in PAIRED])
    return dict(zip(PAIRED, np.mean(alarms, axis=0), strict=True))


def tabulate(measure, cases):
    """Print a row of percentages for each design and number of rows, and give the shares by case."""
    with ProcessPoolExecutor() as pool:
        cells = dict(zip(cases, pool.map(measure, *zip(*cases, strict=True)), strict=True))
    names = list(cells[cases[0]])
    print(f"\n| design | rows | {' | '.join(names)} |\n{'|---' * (2 + len(names))}|")
    for (design, rows), found in cells.items():
        percentages = " | ".join(f"{100 * value:.1f}" for value in found.values())
        print(f"| {design.__name__.replace('_', ' ')} | {rows:,} | {percentages} |")
    print()
    return [share for found in cells.values() for share in found.values()]


def uneven():
    cases = [(design, rows) for design in uneven_rows.DESIGNS for rows in (300, 3_000)]
    show("lowest coverage on uneven rows", min(tabulate(partial(coverages, uneven_figures), cases)), at_least=0.92)


def review():
    cases = [(design, 1_000) for design in uneven_rows.MAIN_DESIGNS]
    show("lowest coverage with review", min(tabulate(partial(coverages, reviewed_figures), cases)), at_least=0.92)


def paired():
    cases = [(design, 300) for design in uneven_rows.MAIN_DESIGNS]
    show("most false alarms of a paired test at 5%", max(tabulate(false_alarms, cases)), at_most=0.07)


if __name__ == "__main__":
    run(macro, calibrated, binary, uneven, review, paired)
