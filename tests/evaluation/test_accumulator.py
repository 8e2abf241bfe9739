import pickle

import numpy as np
import polars as pl
import pytest
from samples import assert_same, binary_scores, multiclass_scores, multilabel_scores

import seuil

NAMES = np.array(["ant", "bee", "cat", "dog"])


def inputs(kind, rows=3_000):
    if kind.startswith("binary"):
        truth, scores = binary_scores(rows)
        given = {"truth": np.where(truth, "bad", "good"), "scores": scores.round(2) if "tied" in kind else scores}
        return given, {"positive": "bad", "costs": "fp=1,fn=4"}
    if kind.startswith("multiclass"):
        truth, scores = multiclass_scores(rows)
        if "decisions" in kind:
            return {"truth": NAMES[truth], "predicted": NAMES[scores.argmax(axis=1)]}, {}
        return {"truth": NAMES[truth], "scores": np.log(scores).round(1)}, {"scale": "logit"}
    truth, scores = multilabel_scores(rows)
    if "lists" in kind:
        lists = [np.fromiter((list(NAMES[row]) for row in side), object) for side in (truth, scores > 0.5)]
        return dict(zip(("truth", "predicted"), lists, strict=True)), {}
    return {"truth": truth, "scores": scores.round(2)}, {}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "kind", ["binary", "binary, tied", "multiclass", "multiclass decisions", "multilabel", "multilabel lists"]
)
def test_any_batches_in_any_order_give_what_evaluate_gives(kind, weighted):
    given, options = inputs(kind)
    rng = np.random.default_rng(0)
    if weighted:
        given["weights"] = rng.choice([0, 0.3, 1, 7], 3_000)
    by_class = np.argsort([str(label) for label in given["truth"]], kind="stable")
    for order in (by_class, by_class[::-1]):
        halves = [seuil.Accumulator(**options), seuil.Accumulator(**options)]
        for turn, rows in enumerate(np.split(order, [1, 2, 2, 40, 300, 900, 1_500, 2_990])):
            halves[turn % 2].update(**{name: values[rows] for name, values in given.items()})
        result = halves[0].merge(pickle.loads(pickle.dumps(halves[1]))).result()
        assert_same(result.to_dict(), seuil.evaluate(**given, **options).to_dict())


def test_large_batches_agree_too():
    truth, scores = binary_scores(150_000)
    total = seuil.Accumulator()
    for rows in np.array_split(np.arange(150_000), 7):
        total.update(truth[rows], scores[rows])
    assert_same(total.result().to_dict(), seuil.evaluate(truth, scores).to_dict())


@pytest.mark.parametrize("kind", ["binary, tied", "multiclass", "multiclass decisions", "multilabel"])
def test_memory_stops_growing_once_the_scores_repeat(kind):
    given, options = inputs(kind)
    total, sizes = seuil.Accumulator(**options), []
    for _ in range(30):
        sizes.append(len(pickle.dumps(total.update(**given))))
    assert max(sizes[20:]) <= 1.01 * max(sizes[:4])


def test_a_result_or_a_refused_batch_changes_nothing():
    truth, scores = binary_scores(200)
    total = seuil.Accumulator().update(truth[:100], buffer := scores[:100].copy())
    buffer[:] = 0
    assert total.result().rows == 100
    for wrong in ({"scores": scores[100:] + 1}, {"predicted": truth[100:]}, {"scores": scores[:3]}):
        with pytest.raises(seuil.SeuilError):
            total.update(truth[100:], **wrong)
    assert_same(total.update(truth[100:], scores[100:]).result().to_dict(), seuil.evaluate(truth, scores).to_dict())


def test_named_score_columns_are_believed():
    truth, scores = multiclass_scores(300)
    frame = pl.DataFrame(scores, NAMES.tolist()).select("dog", "ant", "cat", "bee")
    total = seuil.Accumulator().update(NAMES[truth[:1]], frame[:1]).update(NAMES[truth[1:]], frame[1:])
    assert_same(total.result().to_dict(), seuil.evaluate(NAMES[truth], frame).to_dict())


def test_misuse_is_refused():
    with pytest.raises(seuil.SeuilError, match="no rows"):
        seuil.Accumulator().result()
    with pytest.raises(seuil.SeuilError, match="same options"):
        seuil.Accumulator().merge(seuil.Accumulator(threshold=0.2))
    with pytest.raises(seuil.SeuilError, match="array of costs"):
        seuil.Accumulator(costs=seuil.Costs(fp=1, fn=np.ones(2)))
