import numpy as np
import pytest
from samples import binary_scores, multiclass_scores

import seuil

POPULATION = binary_scores(200_000, seed=10**6, gap=2.2)


@pytest.mark.parametrize("promise", ["recall>=0.9", "specificity>=0.9", "precision>=0.8", "accuracy_decided>=0.95"])
def test_a_promise_is_rarely_broken_and_not_timid(promise):
    (truth, scores), (name, _, level), rates = POPULATION, promise.partition(">="), []
    for seed in range(150):
        rule = seuil.choose_rule(*binary_scores(1500, seed, gap=2.2), require=promise)
        decided, flagged = ~rule.review(scores), scores >= rule.threshold
        rates.append(getattr(seuil.metrics, name.split("_")[0])(truth[decided], flagged[decided]))
    assert np.mean(np.array(rates) < float(level)) < 0.1
    assert np.mean(rates) < float(level) + 0.05


def test_the_cheapest_rule_wins_among_those_that_keep_it():
    truth, scores = binary_scores(3000)
    free = seuil.choose_rule(truth, scores, costs="fp=1,fn=5")
    assert seuil.choose_rule(truth, scores, costs="fp=1,fn=5", require="recall>=0.5").threshold == free.threshold
    assert seuil.choose_rule(truth, scores, costs="fp=1,fn=5", require="recall>=0.98").threshold < free.threshold


def test_promises_share_the_error_rate():
    truth, scores = binary_scores(3000)
    both = seuil.choose_rule(truth, scores, require=["recall>=0.9", "fpr<=0.9"], maximize="precision")
    assert both.threshold < seuil.choose_rule(truth, scores, require="recall>=0.9", maximize="precision").threshold


def test_too_few_rows_say_what_can_be_promised_and_what_it_takes():
    # 20 positives out of 20 give 0.05^(1/20) = 0.860; 0.99 takes 299, so 598 rows and a margin for luck.
    with pytest.raises(seuil.SeuilError, match=r"recall>=0\.86\..* about [67]\d\d labelled rows"):
        seuil.choose_rule([0, 1] * 20, np.linspace(0, 1, 40), require="recall>=0.99")


@pytest.mark.parametrize(
    "options", [{"weights": np.arange(1, 501)}, {"groups": np.arange(500) // 5}, {"prevalence": 0.1}]
)
def test_a_promise_is_refused_where_its_maths_fails(options):
    with pytest.raises(seuil.SeuilError, match=next(iter(options))):
        seuil.choose_rule(*binary_scores(500), require="precision>=0.5", **options)


def test_doubtful_rows_of_many_classes_go_to_review():
    rule = seuil.choose_rule(*multiclass_scores(4000, spread=4), require="accuracy_decided>=0.95")
    truth, scores = multiclass_scores(50_000, seed=1, spread=4)
    decided = ~rule.review(scores)
    assert 0.95 < (rule.apply(scores) == truth)[decided].mean() < 0.97


def test_even_two_rows_get_a_refusal_with_advice():
    with pytest.raises(seuil.SeuilError, match="2 rows cannot support"):
        seuil.choose_rule([0, 1], [0.2, 0.9], require="precision>=0.6")
