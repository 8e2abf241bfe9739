"""The true cost of `--rule auto`, as a ratio to the better of `sweep` and `bayes`, over a panel of cells."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from harness import run, show
from rule_panel import real_sources, simulated_sources
from scipy.special import expit, softmax

import seuil
from seuil.decisions.cost_matrix import build_cost_matrix
from seuil.inputs.gather import gather
from seuil.training.costed_rows import CostedRows
from seuil.training.decision_stage import DecisionOptions, DecisionStage

RULES = ("auto", "sweep", "bayes")
SAMPLES = {100: 100, 300: 60, 1_000: 40, 3_000: 20, 10_000: 10, 100_000: 2}  # by number of rows
RATIOS = (1, 3, 10, 30, 100)


def true_costs(sample):
    """By ratio and rule. The stage is that of `train` and `tune`, with one calibrator for all of them."""
    rows = CostedRows(gather(sample.truth, sample.logits, scale="logit"))
    space, costs, calibrator = rows.predictions.space, np.empty((len(RATIOS), len(RULES))), None
    missed = np.append(0, sample.future_chances.cumsum())
    for i, j in np.ndindex(costs.shape):
        options = DecisionOptions(costs=f"fp=1,fn={RATIOS[i]}", rule=RULES[j])
        stage = DecisionStage.of(options, space, weighted=False, grouped=False)
        if calibrator is None:
            calibrator = stage.fit_calibrator(rows)
            future = calibrator.logits(sample.future_logits)
        costed = replace(rows, cost_matrix=build_cost_matrix(stage.objective.costs, space, len(rows)))
        left = future.searchsorted(stage.fit_rule(costed, calibrator).cuts[0])
        costs[i, j] = RATIOS[i] * missed[left] + len(future) - left - (missed[-1] - missed[left])
    return costs / len(future)


def panel(title, sources):
    rng, cells = np.random.default_rng(1), {}
    for source in sources:
        for rows, count in SAMPLES.items():
            if rows <= source.most_rows:
                samples = (source.draw(rows, rng) for _ in range(count))
                costs = np.mean([true_costs(own) for own in samples if own.truth.sum() >= 2], axis=0)
                for ratio, own in zip(RATIOS, costs, strict=True):
                    cells[f"{source.name}, {rows:,} rows, fn={ratio}"] = own / own[1:].min()
    ratios = np.array(list(cells.values()))
    for rule, own in zip(RULES, ratios.T, strict=True):
        worst = [f"{list(cells)[k]}: {own[k]:.3f}" for k in own.argsort()[::-1][:4]]
        over = f"{(own > 1.03).sum()} of {len(own)} cells over 1.03; {'; '.join(worst)}"
        show(f"{title}, {rule}: mean", own.mean(), at_most=1.01 if rule == "auto" else None)
        show(f"{title}, {rule}: worst cell", own.max(), at_most=1.03 if rule == "auto" else None, detail=over)


def simulated():
    panel("simulated", simulated_sources())


def real():
    panel("real tables", real_sources())


def other_objectives():
    """Review bands, `maximize` and multilabel, on calibrated scores and on scores that are twice too sure."""
    rng = np.random.default_rng(2)

    def binary(rows):
        z = 1.5 * rng.normal(size=rows) - 2
        return rng.random(rows) < expit(z), z

    def multiclass(rows):
        z = 1.5 * rng.normal(size=(rows, 5)) - np.arange(5)
        return (z + rng.gumbel(size=z.shape)).argmax(axis=1), np.log(softmax(z, axis=1))

    def multilabel(rows):
        z = 1.5 * rng.normal(size=(rows, 6)) - np.linspace(1, 5, 6)
        return rng.random(z.shape) < expit(z), z

    def figure(rule, truth, scores, options):
        if "maximize" in options:
            name = options["maximize"]
            return seuil.evaluate(truth, predicted=rule.apply(scores), metrics=[name], intervals="none")[name].value
        flagged = rule.decide(scores).guess.astype(bool)
        mistakes = (flagged & ~truth) + 10.0 * (~flagged & truth)
        return np.where(rule.review(scores), 0.4, mistakes).mean() if rule.reviews else mistakes.mean()

    for draw, options in (
        (binary, {"costs": "fp=1,fn=10", "review_cost": 0.4}),
        (binary, {"maximize": "f1"}),
        (binary, {"maximize": "mcc"}),
        (multiclass, {"maximize": "f1_macro", "classes": range(5)}),
        (multiclass, {"maximize": "balanced_accuracy", "classes": range(5)}),
        (multilabel, {"costs": "fp=1,fn=10"}),
        (multilabel, {"maximize": "f1_macro"}),
        (multilabel, {"maximize": "f1_micro"}),
    ):
        future_truth, future_logits = draw(30_000)
        ratios = defaultdict(list)
        for sureness, rows in ((1, 200), (1, 5_000), (2, 200), (2, 5_000)):
            found = defaultdict(list)
            for truth, logits in (draw(rows) for _ in range(30 if rows < 1_000 else 6)):
                for method in RULES[:2]:
                    rule = seuil.choose_rule(truth, sureness * logits, scale="logit", rule=method, **options)
                    found[method].append(figure(rule, future_truth, sureness * future_logits, options))
            ratios[sureness].append(np.mean(found["auto"]) / np.mean(found["sweep"]))
        detail = "from 5,000: {:.3f}; too sure: {:.3f} and {:.3f}".format(ratios[1][1], *ratios[2])
        show(f"{draw.__name__}, {options}: auto ÷ sweep, from 200 rows", ratios[1][0], detail=detail)


if __name__ == "__main__":
    run(simulated, other_objectives)
    run(real, needs_data=True)
