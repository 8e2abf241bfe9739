"""The figures of the worked examples, computed by the code that computes users' figures."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from seuil import links, losses, metrics
from seuil.decisions.cost_matrix import build_cost_matrix
from seuil.decisions.costs import Costs
from seuil.decisions.fit import choose
from seuil.decisions.objective import Objective, RuleMethod
from seuil.decisions.rules import decided, plain_rule
from seuil.inputs.gather import gather
from seuil.inspection.monitoring.shares import psi
from seuil.messages import say
from seuil.metrics.figures import Settings, figures_of
from seuil.metrics.intervals.closed_form import wilson, z_score
from seuil.metrics.tally import tally

# The sample that the examples share: the scores of its positive rows, and of its negative ones.
_POSITIVE = [0.9, 0.8, 0.6, 0.3]
_NEGATIVE = [0.7, 0.55, 0.4, 0.2, 0.15, 0.1]
_TRUTH = [1] * len(_POSITIVE) + [0] * len(_NEGATIVE)
_SCORES = np.array(_POSITIVE + _NEGATIVE)
_COSTS = Costs(fp=1, fn=5)


@cache
def sample_figures() -> dict[str, float]:
    """The sample's four counts, and each metric of it."""
    predictions = gather(_TRUTH, _SCORES)
    decisions = plain_rule(predictions.space, predictions.scale).decide(_SCORES)
    predictions = decided(predictions, decisions, build_cost_matrix(_COSTS, predictions.space, len(predictions)))
    figures = [figure for figure in figures_of("binary").values() if figure.average is None]
    result = tally(replace(predictions, review=np.abs(_SCORES - 0.5) <= 0.15), figures, Settings())
    assert result.sums.counts is not None
    counts = {name: int(cell[1]) for name, cell in vars(result.sums.counts).items()}
    return {**counts, **{figure.name: result.value(figure) for figure in figures}}


@cache
def example_values() -> dict[str, Any]:
    """All that the glossary's examples name."""
    z = float(np.dot([2, -1], [1, 0.5]) + 0.5)
    logits = [2, 1, -1]
    gradient = float(losses.binary_cross_entropy_gradient(1, z))
    bounds = wilson(180 / 200, 200, z_score(0.95))
    two_classes = [0] * 8 + [1] * 2, [0] * 7 + [1, 1, 0]  # the truth, then the decisions
    return {
        **sample_figures(),
        **{average: metrics.recall(*two_classes, average=average) for average in ("macro", "weighted", "micro")},
        "samples": metrics.recall([["a", "b"], ["a"]], [["a"], ["a"]], average="samples"),
        "sample": say("example_sample", positive=_POSITIVE, negative=_NEGATIVE),
        "z": z,
        "p": float(links.sigmoid(z)),
        "q": float(links.sigmoid(-z)),
        "slope": float(links.sigmoid_gradient(z)),
        "zs": logits,
        "ps": links.softmax(logits).tolist(),
        "each": links.sigmoid(logits).tolist(),
        "logit": float(links.logit(0.9)),
        "prior": float(links.sigmoid(-2)),
        "codes": gather(["invoice", "report", "contract"]).truth.tolist(),
        "hot": losses.one_hot(1, 3).tolist(),
        "loss_yes": float(losses.binary_cross_entropy(1, z)),
        "loss_no": float(losses.binary_cross_entropy(0, z)),
        "loss_class": float(losses.cross_entropy(1, logits)),
        "flat": losses.zero_one([1, 1], [-3, -0.1]).tolist(),
        "sloped": losses.binary_cross_entropy([1, 1], [-3, -0.1]).tolist(),
        "gradient": gradient,
        "gradients": losses.cross_entropy_gradient(1, logits).tolist(),
        "weight_gradient": 3 * gradient,
        "flagged": int((_SCORES >= 0.5).sum()),
        "flagged_low": int((_SCORES >= 0.25).sum()),
        "gap": metrics.ece([1] * 6 + [0] * 4, [0.9] * 10),
        "top_k": metrics.top_k_accuracy([0, 0, 1, 2], [[0.5, 0.3, 0.2]] * 4),
        "psi": psi(np.array([70, 30]), np.array([50.0, 50.0])),
        "bayes": _sample_threshold("bayes"),
        "chosen": _sample_threshold("sweep"),
        "low": float(bounds.low),
        "high": float(bounds.high),
    }


def _sample_threshold(method: RuleMethod) -> float:
    """The threshold that a method chooses for the sample and its costs."""
    predictions = gather(_TRUTH, _SCORES)
    cost_matrix = build_cost_matrix(_COSTS, predictions.space, len(predictions))
    return float(choose(predictions, Objective.of(costs=_COSTS, rule=method), cost_matrix).threshold)
