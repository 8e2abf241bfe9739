"""Boosted trees as a kind of model: the settings that suit a table and an effort."""

from dataclasses import replace

from seuil.errors import SeuilError
from seuil.models.blend import mean_of
from seuil.models.examples import Examples
from seuil.models.interface import ModelRequest, Predictor, SearchSpace
from seuil.models.table_learning.boosting import TreeLearner, library_problem
from seuil.models.table_learning.preparation import bag, input_count

_RATES = {"quick": 0.15, "normal": 0.07, "thorough": 0.04}
_MOST_TREES = {"quick": 600, "normal": 1_500, "thorough": 2_500}  # of one fit, over all its outputs
_FEWEST_ROUNDS = 20
_MOST_OUTPUTS = 50  # for `auto`: each needs trees of its own, while a network shares its units among them
_LARGE = 100_000  # rows
_SEEN_INPUTS = 18  # by one tree, or else a quarter of them


def search_space(examples: Examples, request: ModelRequest, total: int | None = None) -> SearchSpace[Predictor] | None:
    """Deep trees, with shallow ones for noisy labels beside them. More effort adds smoother and larger ones.

    The examples may be a sample of a `total` number of rows.
    """
    inputs = input_count(examples)
    if not inputs and request.by_name:
        raise SeuilError("trees_need_columns")
    if not inputs or (examples.outputs > _MOST_OUTPUTS and not request.by_name):
        return None
    if (problem := library_problem()) is not None:
        if request.by_name:
            raise SeuilError("trees_unavailable", problem=problem)
        request.warnings.add("trees_skipped", problem=problem)
        return None

    effort, large = request.effort, (total or len(examples)) >= _LARGE
    rounds = max(_FEWEST_ROUNDS, _MOST_TREES[effort] // examples.outputs)
    # Few rounds, or many rows, call for longer steps.
    rate = round(min(0.3, max(_RATES[effort] * (1.5 if large else 1), 15 / rounds)), 3)
    share = round(min(1.0, max(0.25, _SEEN_INPUTS / inputs)), 2)
    deep = TreeLearner(
        rounds,
        rate,
        leaves=127 if large else 31 if effort == "quick" else 48,
        leaf_rows=50 if large else 10,
        input_share=share,
        split_share=0.5 if share > 0.5 else 1.0,
        bins=127 if effort == "quick" else 255,
    )
    shallow = replace(deep, leaves=8, leaf_rows=20, rate=min(0.3, round(1.5 * rate, 3)), penalty=1.0)
    smooth = replace(deep, leaves=64, leaf_rows=5, input_share=min(1.0, 2 * share), split_share=0.7, random_cuts=True)
    companions = {
        "quick": (),
        "normal": () if large or examples.outputs > 10 else (shallow,),
        "thorough": (shallow, replace(smooth, rate=shallow.rate), replace(deep, leaves=2 * deep.leaves, row_share=0.7)),
    }[effort]
    work = (0.5 + inputs / 40) * examples.outputs**0.7 * 0.07 / rate
    return SearchSpace(deep, combine=mean_of, companions=companions, bag=bag, work=work)
