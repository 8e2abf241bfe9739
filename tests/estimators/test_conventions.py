"""What scikit-learn's users count on, beyond its own checks."""

from typing import ClassVar, get_args

import numpy as np
import polars as pl
import pytest
from samples import loans
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import seuil
from seuil.decisions.objective import RuleMethod
from seuil.estimators import DecisionClassifier, LinearClassifier, MLPClassifier, TableEncoder
from seuil.estimators.fit_metadata import own_requests

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = 150
WEIGHTS, GROUPS = 1.0 + np.arange(ROWS), np.arange(ROWS) % 10


def clouds(classes=2):
    """Rows sorted by class. The last column tells each row's number."""
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(0, classes, ROWS))
    return np.column_stack([rng.normal(size=(ROWS, classes)) + 3 * np.eye(classes)[y], np.arange(ROWS) / 1e4]), y


def numbers_of(x):
    return (x[:, -1] * 1e4).round().astype(int)


def decider(estimator=None, **options):
    return DecisionClassifier(estimator or LogisticRegression(), calibration="logistic", **options)


class Witness(LogisticRegression):
    """Lists the rows, the weights and the notes of each fit."""

    fits: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None, notes=None):
        self.fits.append((numbers_of(X), sample_weight, notes))
        return super().fit(X, y, sample_weight)


@pytest.fixture
def fits():
    Witness.fits.clear()
    return Witness.fits


@pytest.mark.parametrize("cv", [np.int64(5), np.uint8(5), None])
def test_folds_are_stratified_however_their_number_is_given(cv):
    x, y = clouds(3)
    np.testing.assert_array_equal(*(decider(cv=own).fit(x, y).predict_proba(x) for own in (5, cv)))


def test_folds_may_be_masks_and_a_splitter_sees_the_rows():
    x, y = clouds()
    masks = [(k != GROUPS % 2, k == GROUPS % 2) for k in (0, 1)]

    class ByParity:
        def split(self, X, y=None, groups=None):
            return [(np.flatnonzero(numbers_of(X) % 2 != k), np.flatnonzero(numbers_of(X) % 2 == k)) for k in (0, 1)]

    np.testing.assert_array_equal(*(decider(cv=cv).fit(x, y).predict_proba(x) for cv in (masks, ByParity())))


def test_there_are_no_more_folds_than_groups(fits):
    decider(Witness()).fit(*clouds(), groups=GROUPS % 3)
    assert [len(set(GROUPS[rows] % 3)) for rows, _, _ in fits] == [3, 2, 2, 2]


@pytest.mark.parametrize("classes", [3, 4])
@pytest.mark.parametrize(
    "wrapped",
    [
        lambda shape, *_: SVC(decision_function_shape=shape),
        lambda shape, *_: make_pipeline(FunctionTransformer(), SVC(decision_function_shape=shape)),
        lambda shape, *_: GridSearchCV(make_pipeline(SVC()), {"svc__decision_function_shape": [shape]}, cv=2),
        lambda shape, x, y: FrozenEstimator(SVC(decision_function_shape=shape).fit(x, y)),
    ],
)
def test_one_against_one_values_give_what_one_against_the_rest_does(wrapped, classes):
    x, y = clouds(classes)
    by_pair, by_class = (decider(wrapped(shape, x, y), cv=2).fit(x, y).predict_proba(x) for shape in ("ovo", "ovr"))
    np.testing.assert_allclose(by_pair, by_class, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"require": "recall>=0.5"}])
def test_a_precomputed_kernel_is_cut_on_both_sides(options):
    x, y = clouds()
    direct = decider(SVC(kernel="linear"), **options).fit(x, y).predict_proba(x[:20])
    kernel = decider(SVC(kernel="precomputed"), **options).fit(x @ x.T, y).predict_proba(x[:20] @ x.T)
    np.testing.assert_allclose(kernel, direct, atol=1e-4)


@pytest.mark.parametrize(
    "nested",
    [
        lambda inner: inner,
        lambda inner: make_pipeline(FunctionTransformer(), make_pipeline(inner)),
        lambda inner: GridSearchCV(make_pipeline(inner), {"witness__C": [1]}, cv=GroupKFold(2)),
        lambda inner: make_pipeline(GridSearchCV(inner, {"C": [1]}, cv=GroupKFold(2))),
        lambda inner: decider(inner, cv=2),
    ],
)
def test_weights_and_groups_reach_a_nested_estimator(nested, fits):
    decider(nested(Witness()), cv=2).fit(*clouds(), WEIGHTS, GROUPS)
    assert len(fits) >= 3
    for rows, weights, _ in fits:
        np.testing.assert_array_equal(weights, WEIGHTS[rows])
        assert set(np.bincount(GROUPS[rows])) <= {0, ROWS // 10}, "groups stay whole"


def test_metadata_is_routed_from_outside_to_a_nested_estimator(fits):
    with config_context(enable_metadata_routing=True):
        inner = Witness().set_fit_request(sample_weight=True, notes="remarks").set_score_request(sample_weight=True)
        search = GridSearchCV(make_pipeline(inner), {"witness__C": [1]}, cv=GroupKFold(2))
        model = decider(search, cv=2).set_fit_request(sample_weight=True, groups=True)
        params = {"sample_weight": WEIGHTS, "groups": GROUPS, "remarks": -WEIGHTS}
        model.set_score_request(sample_weight=False)
        cross_validate(model, *clouds(), cv=GroupKFold(2), params=params, error_score="raise")
    assert len(fits) == 18
    for rows, weights, notes in fits:
        np.testing.assert_array_equal([weights, -notes], [WEIGHTS[rows]] * 2)
        assert set(np.bincount(GROUPS[rows])) <= {0, ROWS // 10}


@pytest.mark.parametrize(("request_", "weighted"), [(None, True), (True, True), (False, False)])
def test_with_routing_a_plain_estimator_gets_weights_unless_it_declines(request_, weighted, fits):
    with config_context(enable_metadata_routing=True):
        inner = Witness().set_fit_request(sample_weight=request_)
        decider(inner, cv=KFold(2, shuffle=True, random_state=0)).fit(*clouds(), WEIGHTS, GROUPS)
        assert own_requests(inner.get_metadata_routing()).fit.requests["sample_weight"] is request_
    assert {weights is not None for _, weights, _ in fits} == {weighted}


def test_other_arguments_of_fit_are_cut_with_the_rows(fits):
    decider(Witness(), cv=2).fit(*clouds(), notes=list(range(ROWS)))
    assert [rows.tolist() for rows, _, _ in fits] == [notes for _, _, notes in fits]


def test_an_estimator_that_takes_no_weights_is_named_as_such():
    with pytest.warns(seuil.SeuilWarning, match="takes no sample_weight"):
        decider(make_pipeline(KNeighborsClassifier())).fit(*clouds(), WEIGHTS)


@pytest.mark.parametrize("source", [np.random.RandomState, np.random.default_rng, np.int64])
@pytest.mark.parametrize("make", [decider, lambda **seed: MLPClassifier(4, epochs=2, **seed)])
def test_any_source_of_randomness_fixes_the_fit(make, source):
    x, y = clouds()
    one, same, other = (make(random_state=source(seed)).fit(x, y).predict_proba(x) for seed in (1, 1, 2))
    assert np.array_equal(one, same)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize("rule", get_args(RuleMethod))
def test_every_rule_is_the_one_that_choose_rule_gives(rule):
    x, y = clouds()
    frozen = FrozenEstimator(LogisticRegression().fit(x[:, :1], y))
    options = {"costs": "fp=1,fn=5", "rule": rule}
    model = DecisionClassifier(frozen, calibration="none", **options).fit(x[:, :1], y)
    expected = seuil.choose_rule(y, frozen.predict_proba(x[:, :1])[:, 1], **options)
    assert model.threshold_ == pytest.approx(expected.threshold, abs=0.02)


def test_a_failed_fit_leaves_it_unfitted_and_a_new_fit_forgets_old_names():
    x, y = clouds()
    model = decider(cv=[([], [0])])
    with pytest.raises(seuil.SeuilError, match="No fold"):
        model.fit(x, y)
    with pytest.raises(NotFittedError):
        model.predict(x)
    assert hasattr(model.set_params(cv=2).fit(pl.DataFrame(x), y), "feature_names_in_")
    assert not hasattr(model.fit(x, y), "feature_names_in_")


def test_two_outputs_are_not_taken_for_flags():
    x, y = clouds()
    with pytest.raises(seuil.SeuilError, match="multilabel"):
        LinearClassifier().fit(x, np.column_stack([y + 1, 2 - y]))


TABLE = loans(ROWS).drop("status").to_pandas()
TABLE.loc[::9, "job"] = np.nan
FORMS = {
    "pandas": TABLE,
    "polars": pl.from_pandas(TABLE),
    "numbered": TABLE.set_axis(range(4), axis=1),
    "array": TABLE.to_numpy(),
    "lists": TABLE.to_numpy().tolist(),
}


@pytest.mark.parametrize("fitted_on", FORMS)
def test_a_table_encoder_takes_frames_and_arrays_in_any_mix(fitted_on):
    encoder, expected = TableEncoder().fit(FORMS[fitted_on]), TableEncoder().fit_transform(TABLE)
    for rows in FORMS.values():
        np.testing.assert_array_equal(encoder.transform(rows), expected)


def test_reordered_columns_are_refused_or_found_by_name():
    x, y = clouds()
    frame = pl.DataFrame(x, schema=["a", "b", "c"])
    linear = LinearClassifier().fit(frame, y)
    calls = [
        linear.predict,
        lambda rows: linear.plot_boundary(rows, y),
        decider().fit(frame, y).predict,
        TableEncoder().fit(frame).transform,
    ]
    for call in calls:
        with pytest.raises(ValueError, match="same order"):
            call(frame.select("b", "a", "c"))
    numbered = FORMS["numbered"]
    encoder = TableEncoder().fit(numbered)
    np.testing.assert_array_equal(encoder.transform(numbered[[3, 1, 0, 2]]), encoder.transform(numbered))
    box, row = [(-3, 6), (-3, 6)], frame.to_pandas().iloc[9] * 100
    np.testing.assert_array_equal(linear.boundary(box, at=row[::-1]), linear.boundary(box, at=row.to_numpy()))


def test_feature_names_follow_those_that_a_pipeline_gives():
    encoder = TableEncoder().fit(FORMS["array"])
    assert encoder.get_feature_names_out(TABLE.columns).tolist() == list(
        TableEncoder().fit(TABLE).get_feature_names_out()
    )
    with pytest.raises(seuil.SeuilError, match="input_features"):
        TableEncoder().fit(TABLE).get_feature_names_out(TABLE.columns[::-1])


def test_with_labels_a_table_encoder_does_not_freeze_the_last_level():
    rng = np.random.default_rng(0)
    day = rng.integers(0, 270, 4_000)
    rows = pl.DataFrame({"date": np.datetime64("2023-01-01") + day})
    y = rng.random(4_000) < np.where(day >= 250, 0.02, 0.3)
    model = make_pipeline(TableEncoder(), LinearClassifier()).fit(rows, y)
    assert model.predict_proba(rows.with_columns(pl.col("date").dt.offset_by("300d")))[:, 1].mean() > 0.24
    assert TableEncoder().fit(rows, rng.normal(size=4_000)).transform(rows).shape[0] == 4_000
