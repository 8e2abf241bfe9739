"""Aims and costs that no sound rule or interval follows from."""

import numpy as np
import pytest
from samples import binary_scores

import seuil


@pytest.mark.parametrize("name", ["flagged", "lift"])
def test_a_figure_that_a_useless_rule_makes_best_cannot_be_maximized(name):
    with pytest.raises(seuil.SeuilError, match="capacity"):
        seuil.choose_rule(*binary_scores(100), maximize=name)


@pytest.mark.parametrize("workflow", [seuil.evaluate, seuil.choose_rule])
@pytest.mark.parametrize(
    "costs",
    [
        seuil.Costs(fp=1, fn=1e300),
        seuil.Costs(fp=1e-300, fn=5e-300),
        seuil.Costs(fp=1, fn=np.r_[1e300, np.ones(99)]),
        {False: {False: 0, True: 1}, True: {False: 1e300, True: 0}},
    ],
)
def test_extreme_costs_are_refused(workflow, costs):
    with pytest.raises(seuil.SeuilError, match="too extreme"):
        workflow(*binary_scores(100), costs=costs)


def test_the_interval_of_costs_by_row_covers_when_the_costly_rows_are_missed():
    rng = np.random.default_rng(0)

    def cost(rows):
        scores = seuil.links.sigmoid(2 * rng.normal(size=rows) - 1)
        truth = rng.random(rows) < scores
        amounts = 3 * rng.lognormal(size=rows) * np.where(truth & (scores < 0.5) & (rng.random(rows) < 0.3), 10, 1)
        return seuil.evaluate(truth, scores, costs=seuil.Costs(fp=1, fn=amounts), metrics="cost")["cost"]

    true = cost(2_000_000).value
    assert 0.92 <= np.mean([own.low <= true <= own.high for own in map(cost, [300] * 1_000)]) <= 0.985
