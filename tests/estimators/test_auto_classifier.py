import pickle

import numpy as np
import pytest
from samples import shops
from sklearn.model_selection import cross_val_score

import seuil
from seuil.estimators import AutoClassifier, DecisionClassifier

ROWS, NEW = shops(), shops(500, seed=1)
X, Y = ROWS.drop("status"), ROWS["status"].to_numpy()


def test_it_is_the_model_that_train_makes():
    estimator = AutoClassifier(effort="quick", random_state=np.int64(0)).fit(X.to_pandas(), Y == "bad")
    model = seuil.train(X.with_columns(y=(Y == "bad").astype(int)), "y", effort="quick", test_size=0)
    copy, new = pickle.loads(pickle.dumps(estimator)), NEW.drop("status")
    assert copy.predict_proba(new.to_pandas())[:, 1] == pytest.approx(model.predict(new)["p_1"].to_numpy())
    assert estimator.members_ == model.validation.to_dict()["model"]["members"]


def test_it_works_inside_scikit_learn_and_under_a_decision_rule():
    estimator = AutoClassifier("trees", effort="quick")
    assert cross_val_score(estimator, X, Y, cv=2, scoring="roc_auc").min() > 0.85
    decider = DecisionClassifier(estimator, costs="fp=1,fn=9", positive="bad", cv=2).fit(X, Y)
    assert (decider.predict(NEW.drop("status")) == "bad").mean() > (NEW["status"] == "bad").mean()


def test_classes_that_are_spelt_alike_stay_apart_and_labels_come_as_a_matrix():
    names = np.where(Y == "bad", "a", np.where(X["price"] > 55, "A", "a "))
    estimator = AutoClassifier(effort="quick").fit(X, names)
    assert estimator.classes_.tolist() == ["A", "a", "a "]
    assert estimator.score(X, names) > 0.8
    flags = np.column_stack([Y == "bad", X["price"] > 55]).astype(int)
    assert (AutoClassifier(effort="quick").fit(X, flags).predict(X) == flags).mean() > 0.9


def test_monotone_speaks_of_the_positive_class():
    estimator = AutoClassifier(effort="quick", monotone={"1": "up"}, positive="bad")
    x = np.random.default_rng(0).normal(size=(400, 2))
    estimator.fit(x, np.where(np.sin(3 * x[:, 0]) + x[:, 0] + x[:, 1] > 0, "bad", "good"))
    rising = estimator.predict_proba(np.column_stack([np.linspace(-3, 3, 100), np.zeros(100)]))[:, 0]
    assert np.diff(rising).min() >= 0
    assert rising[-1] - rising[0] > 0.8
    with pytest.raises(seuil.SeuilError, match="positive"):
        AutoClassifier(monotone={"price": "up"}).fit(X, Y)


def test_weights_count_and_a_class_that_weighs_nothing_is_never_predicted():
    names = np.where(X["price"] > 60, "dear", Y)
    estimator = AutoClassifier(effort="quick").fit(X, names, (names != "dear") * 1.0, np.arange(len(X)) // 3)
    chances = estimator.predict_proba(X)
    assert (chances[:, 1] == 0).all()
    assert chances.sum(axis=1) == pytest.approx(np.ones(len(X)))
