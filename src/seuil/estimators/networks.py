"""The linear model and the ReLU network."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from seuil.arrays import Array, ColumnLike, Floats, Ints, Matrix
from seuil.calibration.calibrator import by_class
from seuil.errors import SeuilError
from seuil.estimators.targets import Features, Seed, as_targets, draw_seed, read_target, read_weights
from seuil.inputs.options import check_share, check_whole, number_in
from seuil.kernels.threads import serial_blas, spread
from seuil.links import logit
from seuil.models.boundary import boundary
from seuil.models.examples import Examples
from seuil.models.interface import Fit
from seuil.models.linear import LbfgsLearner, default_sgd
from seuil.models.mlp import LayerSizes, MlpLearner, default_mlp, layer_sizes
from seuil.models.network import Network, average

if TYPE_CHECKING:
    import altair as alt

_SOLVED_FEATURES = 2_000


class _NetworkClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """What the linear model and the network share, since a linear model is a network with no hidden layer."""

    def fit(self, X: Features, y: ColumnLike, sample_weight: ColumnLike | None = None) -> Self:
        """Learn from labelled rows.

        Parameters
        ----------
        X
            Rows by features, dense or sparse.
        y
            A label for each row, or a 0/1 matrix for multilabel.
        sample_weight
            How much each row matters.
        """
        features, y = validate_data(self, X, y, accept_sparse="csr", dtype=(np.float64, np.float32), multi_output=True)
        self._space, self.classes_, truth = read_target(y)
        weights = read_weights(sample_weight, len(truth))
        targets = as_targets(truth, self._space)
        data = Examples.of_matrix(
            csr_array(features) if issparse(features) else features, targets, self._space.outputs, weights
        )
        with serial_blas():
            self.network_, self.loss_curve_ = self._fit(data, np.flatnonzero(weights))
        self.n_iter_ = len(self.loss_curve_)
        return self

    def decision_function(self, X: Features) -> Floats:
        """Logits: one a row for two classes, else one for each class.

        Parameters
        ----------
        X
            The rows, as in `fit`.
        """
        check_is_fitted(self)
        features = validate_data(self, X, accept_sparse="csr", dtype=(np.float64, np.float32), reset=False)
        logits = self.network_.forward(features)
        return logits[:, 0] if self._space.task == "binary" else logits

    def predict_proba(self, X: Features) -> Floats:
        """A probability for each class.

        Parameters
        ----------
        X
            The rows, as in `fit`.
        """
        return by_class(self.decision_function(X), self._space)

    def predict(self, X: Features) -> Array:
        """The most probable class; in multilabel, a 0/1 matrix of the labels at 0.5 or more.

        Parameters
        ----------
        X
            The rows, as in `fit`.
        """
        logits = self.decision_function(X)
        if self._space.task == "multilabel":
            return (logits >= 0).astype(np.int64)
        return np.asarray(self.classes_[logits.argmax(axis=1) if logits.ndim == 2 else (logits >= 0).astype(np.intp)])

    def boundary(
        self,
        box: ArrayLike,
        threshold: float = 0.5,
        *,
        features: Sequence[int] = (0, 1),
        at: ArrayLike | None = None,
        label: int = 0,
    ) -> Floats:
        """The exact decision boundary over a plane of two features, as segments of shape (n, 2, 2).

        With several classes, they are where the likeliest one changes.

        Parameters
        ----------
        box
            The part of the plane, as ((x low, x high), (y low, y high)).
        threshold
            The probability along the boundary.
        features
            The positions of the two features.
        at
            With more than two features, a row in which the others have their values.
        label
            In multilabel, the position of the label whose boundary it is.
        """
        check_is_fitted(self)
        limits = np.asarray(box, np.float64)
        if limits.shape != (2, 2) or not (np.isfinite(limits).all() and (limits[:, 0] < limits[:, 1]).all()):
            raise SeuilError("bad_plane")
        corners = np.column_stack([limits[0, [0, 1, 1, 0]], limits[1, [0, 0, 1, 1]]])
        output = None if self._space.task == "multiclass" else label
        level = float(logit(check_share(threshold, "threshold")))
        return boundary(self.network_, corners, self._rows(corners, features, at), output, level)

    def plot_boundary(
        self,
        X: Features,
        y: ColumnLike,
        threshold: float = 0.5,
        *,
        features: Sequence[int] = (0, 1),
        lang: Literal["en", "fr"] = "en",
    ) -> "alt.LayerChart":
        """An Altair chart of the rows, the probability and the boundary. Other features are held at their medians.

        Parameters
        ----------
        X
            Rows by features.
        y
            Their labels.
        threshold
            The probability along the boundary.
        features
            The positions of the two features that are drawn.
        lang
            The language of the legend.
        """
        from seuil.evaluation.plane import Plane, grid_over
        from seuil.report.charts import boundary_chart
        from seuil.report.specs import as_altair
        from seuil.report.words import Words

        check_is_fitted(self)
        given = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        rows, axes = given.toarray() if issparse(given) else given, list(features)
        if (grid := grid_over(rows[:, axes])) is None:
            raise SeuilError("bad_plane")
        at, nodes = np.median(rows, axis=0), np.column_stack([side.ravel() for side in np.meshgrid(*grid)])
        chances = by_class(self.network_.forward(self._rows(nodes, axes, at)).squeeze(), self._space)
        shown = 1 if self._space.task == "binary" else 0  # the positive class, or the first label
        shade = chances.max(axis=1) if self._space.task == "multiclass" else chances[:, shown]
        segments = self.boundary([side[[0, -1]] for side in grid], threshold, features=axes, at=at)
        names = [str(self.feature_names_in_[k]) if hasattr(self, "feature_names_in_") else f"x{k + 1}" for k in axes]
        truth = np.asarray(y) if self._space.task == "multilabel" else self.classes_.searchsorted(np.asarray(y))
        space = replace(self._space, classes=tuple(self.classes_.tolist()))
        plane = Plane.of(names, grid, shade, segments, rows[:, axes], truth, space)
        chart: alt.LayerChart = as_altair(boundary_chart(vars(plane), Words(lang)))
        return chart

    def _rows(self, points: Floats, features: Any, at: Any) -> Floats:
        width, axes = self.n_features_in_, list(features)
        names = list(getattr(self, "feature_names_in_", ()))
        if names and hasattr(at, "keys") and set(names) <= set(at.keys()):  # a dict, or a row of a pandas frame
            at = [at[name] for name in names]
        base = np.zeros(2) if at is None else np.asarray(at, np.float64)
        if base.shape != (width,) or len(axes) != 2 or len(set(axes) & set(range(width))) != 2:
            raise SeuilError("bad_plane")
        rows = np.tile(base, (len(points), 1))
        rows[:, axes] = points
        return rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        return tags

    def _fit(self, data: Examples, rows: Ints) -> Fit[Network]:
        raise NotImplementedError


class LinearClassifier(_NetworkClassifier):
    """Logistic or softmax regression.

    With `C`, it minimises C × the summed loss + ‖w‖² / 2 to convergence, as `LogisticRegression` does. Without, it does
    so with C = 1, except on wide sparse rows such as text: there it descends stochastically with inputs dropped at
    random, which is far quicker and predicts better.

    Parameters
    ----------
    C
        The inverse of the penalty's strength.
    random_state
        Fixes the stochastic descent.

    Examples
    --------
    >>> from seuil.estimators import LinearClassifier
    >>> LinearClassifier().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"]).predict([[0.5], [6]]).tolist()
    ['low', 'high']
    """

    def __init__(self, C: float | None = None, *, random_state: Seed = 0) -> None:
        self.C = C
        self.random_state = random_state

    @property
    def coef_(self) -> Array:
        """Outputs × features."""
        check_is_fitted(self)
        return self.network_.weights[0].T

    @property
    def intercept_(self) -> Array:
        """Each output's bias."""
        check_is_fitted(self)
        return self.network_.biases[0]

    def _fit(self, data: Examples, rows: Ints) -> Fit[Network]:
        if self.C is None and data.sparse and data.features.shape[1] > _SOLVED_FEATURES:
            return default_sgd(data).fit(data, rows, draw_seed(self.random_state))
        inverse_penalty = 1.0 if self.C is None else number_in(self.C, "C")
        if inverse_penalty <= 0:
            raise SeuilError("must_be_positive", option="C", value=self.C)
        tolerance, iterations = (1e-9, 5_000) if data.features.size * data.outputs < 20_000_000 else (1e-5, 500)
        in_doubles = _with_features(data, data.features.astype(np.float64, copy=False))
        return LbfgsLearner(1 / inverse_penalty, tolerance, iterations).fit(in_doubles, rows, 0)


class MLPClassifier(_NetworkClassifier):
    """A ReLU network, or the mean of `members` of them. Settings left at None follow the size of the data.

    Dense columns are standardised inside, so they need no scaler.

    Parameters
    ----------
    hidden
        The sizes of the hidden layers.
    epochs
        How many passes over the rows.
    rate
        The learning rate at its peak.
    dropout
        The share of hidden units that each step drops.
    lasso
        How strongly all the weights of an input are pulled to 0, so that useless inputs drop out.
    members
        How many networks are averaged.
    random_state
        Fixes the first weights and the order of the rows.

    Examples
    --------
    >>> from seuil.estimators import MLPClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 50, [0, 1, 1, 0] * 50
    >>> MLPClassifier(16).fit(X, y).predict(X[:4]).tolist()
    [0, 1, 1, 0]
    """

    def __init__(
        self,
        hidden: LayerSizes = (256, 128),
        *,
        epochs: int | None = None,
        rate: float | None = None,
        dropout: float | None = None,
        lasso: float | None = None,
        members: int = 1,
        random_state: Seed = 0,
    ) -> None:
        self.hidden = hidden
        self.epochs = epochs
        self.rate = rate
        self.dropout = dropout
        self.lasso = lasso
        self.members = members
        self.random_state = random_state

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights, inputs × outputs."""
        check_is_fitted(self)
        return list(self.network_.weights)

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases."""
        check_is_fitted(self)
        return list(self.network_.biases)

    def _learner(self, data: Examples) -> MlpLearner:
        given: dict[str, Any] = {} if self.epochs is None else {"epochs": check_whole(self.epochs, "epochs", 1)}
        for name in ("rate", "dropout", "lasso"):
            if (value := getattr(self, name)) is not None:
                given[name] = number_in(value, name)
                if not 0 <= given[name] < 1:
                    raise SeuilError("must_be_share", option=name, value=value)
        return replace(default_mlp(data, layer_sizes(self.hidden) or (256, 128)), **given)

    def _fit(self, data: Examples, rows: Ints) -> Fit[Network]:
        x, learner, seed = data.features, self._learner(data), draw_seed(self.random_state)
        centre, scale = _standardisation(x[rows])
        scaled = csr_array(x.multiply(1 / scale)) if data.sparse else (x - centre) / scale
        data = _with_features(data, scaled.astype(np.float32))
        fits = spread(lambda m: learner.fit(data, rows, seed + m), range(check_whole(self.members, "members", 1)))
        mean = average([fit.predictor for fit in fits])
        # The standardisation goes into the first layer, so that the network takes the features as they come.
        first = mean.weights[0] / scale[:, None]
        network = Network((first, *mean.weights[1:]), (mean.biases[0] - centre @ first, *mean.biases[1:]))
        return Fit(network, fits[0].losses)


def _with_features(data: Examples, features: Matrix) -> Examples:
    return Examples.of_matrix(features, data.targets, data.outputs, data.weights)


def _standardisation(x: Matrix) -> tuple[Floats, Floats]:
    """Sparse columns keep their zeros, and shrink only if they pass 1. A constant column is set to 0."""
    if issparse(x):
        return np.zeros(x.shape[1]), np.maximum(abs(x).max(axis=0).toarray().ravel(), 1.0).astype(np.float64)
    size = np.maximum(np.abs(x).max(axis=0), 1e-300, dtype=np.float64)
    spread_of = (x / size).std(axis=0)
    return (x / size).mean(axis=0) * size, np.where(spread_of > 1e-12, spread_of * size, np.inf)
