import numpy as np
import pytest
from samples import letters, loans, multilabel_scores
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import estimator_checks_generator

import seuil
from seuil.estimators import (
    AutoClassifier,
    DecisionClassifier,
    LinearClassifier,
    MLPClassifier,
    TableEncoder,
    TextVectorizer,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
EQUIVALENCE = ("check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data")
EXPECTED = {
    AutoClassifier: dict.fromkeys(EQUIVALENCE, "repeating a row changes the folds, and weighting it does not"),
    MLPClassifier: dict.fromkeys(EQUIVALENCE, "repeating a row changes the random batches, and weighting it does not"),
    DecisionClassifier: dict.fromkeys(EQUIVALENCE, "copies of a row fall in several folds, and a weighted row in one"),
}


ESTIMATORS = [
    AutoClassifier(effort="quick"),
    LinearClassifier(),
    MLPClassifier((16,), epochs=15),
    DecisionClassifier(LinearClassifier(), cv=3, calibration="logistic"),
    TableEncoder(),
    TextVectorizer(),
]


def checks():
    """scikit-learn's checks, without those that skip: of the array API, and of a missing decision function."""
    for estimator in ESTIMATORS:
        for instance, check in estimator_checks_generator(estimator):
            name = getattr(check, "func", check).__name__
            if "array_api" in name or (
                name.endswith("_decision_function") and not hasattr(instance, "decision_function")
            ):
                continue
            reason = EXPECTED.get(type(instance), {}).get(name)
            marks = [pytest.mark.xfail(reason=reason)] if reason else []
            yield pytest.param(instance, check, marks=marks, id=f"{type(instance).__name__}-{name}")


@pytest.mark.parametrize(("estimator", "check"), list(checks()))
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 4])
def test_coefficients_are_scikit_learns_on_unscaled_columns(classes):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(400, 5))
    x, y = (
        z * [1, 100, 0.05, 1, 7] + [0, 500, 0, 3, 0],
        (z[:, :classes] + rng.gumbel(size=(400, classes))).argmax(axis=1),
    )
    theirs = LogisticRegression(C=3, solver="newton-cholesky", tol=1e-12).fit(x, y)
    np.testing.assert_allclose(LinearClassifier(C=3).fit(x, y).coef_, theirs.coef_, atol=1e-4)


@pytest.mark.parametrize("model", [LinearClassifier(), MLPClassifier((16,))])
def test_huge_and_constant_columns_do_no_harm(model):
    z = np.random.default_rng(0).normal(size=(300, 3))
    x = z * [1e200, 0, 1e-200] + [0, 1e9, 0]
    assert model.fit(x, z[:, 0] > 0).score(x, z[:, 0] > 0) > 0.95
    assert model.loss_curve_[-1] < model.loss_curve_[0]


@pytest.mark.slow
def test_pipelines_work_in_a_parallel_search_with_seuils_metrics():
    rows, scorer = letters(), make_scorer(seuil.metrics.f1, average="macro")
    grid = GridSearchCV(
        make_pipeline(TextVectorizer(), LinearClassifier()),
        {"linearclassifier__C": [1e-9, None]},
        scoring=scorer,
        cv=2,
        n_jobs=2,
    )
    assert grid.fit(rows["text"].to_list(), rows["kind"]).best_params_ == {"linearclassifier__C": None}
    assert grid.best_score_ > 0.85


def test_a_scorer_of_probabilities_agrees_with_scikit_learns():
    x, y = loans().drop("status").to_pandas(), loans()["status"].to_numpy()
    model = make_pipeline(TableEncoder(), MLPClassifier((16,))).fit(x, y)
    ours = make_scorer(seuil.metrics.roc_auc, response_method="predict_proba", pos_label="bad")
    assert ours(model, x, y) == pytest.approx(get_scorer("roc_auc")(model, x, y))


@pytest.mark.parametrize("inner", [GaussianNB(), LinearSVC()])
def test_a_rule_for_any_classifier_saves_cost(inner):
    (x, y), (new, truth) = ((rows.drop("status"), rows["status"].to_numpy()) for rows in (loans(800), loans(3000, 1)))
    plain = make_pipeline(TableEncoder(), inner)
    models = DecisionClassifier(plain, costs="fp=1,fn=10", positive="bad").fit(x, y), plain.fit(x, y)
    ruled, default = (
        seuil.evaluate(truth, predicted=m.predict(new), positive="bad", costs="fp=1,fn=10") for m in models
    )
    assert ruled["cost"].value < 0.9 * default["cost"].value


@pytest.mark.parametrize(
    "inner", [LinearClassifier(), MLPClassifier((16,)), RandomForestClassifier(20, random_state=0)]
)
def test_multilabel(inner):
    truth, scores = multilabel_scores(600)
    model = DecisionClassifier(inner, maximize="f1_macro").fit(x := seuil.links.logit(scores), truth)
    assert seuil.metrics.f1(truth, model.predict(x), average="macro") > 0.6
