"""A calibrator and a rule for any scikit-learn classifier."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from seuil.arrays import Array, ColumnLike, Floats, Ints, Label, Scale
from seuil.calibration.calibrator import by_class
from seuil.calibration.fit import CalibrationMethod
from seuil.calibration.prevalence import Prevalence
from seuil.decisions.cost_matrix import build_cost_matrix
from seuil.decisions.costs import CostsLike
from seuil.decisions.objective import RuleMethod
from seuil.errors import Place, SeuilError, warn
from seuil.estimators.targets import Features, read_target, read_weights
from seuil.inputs.folds import strata
from seuil.inputs.gather import scaled_weights
from seuil.inputs.labels import plain, read_groups
from seuil.inputs.predictions import Predictions
from seuil.inputs.scores import new_scores
from seuil.inputs.space import LabelSpace, obvious_positive
from seuil.training.costed_rows import CostedRows
from seuil.training.decision_stage import DecisionOptions, DecisionStage

_PROMISE_FOLDS = 4  # one of which only certifies the promises


class DecisionClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Calibrate a classifier and give it a rule, from its out-of-fold scores; then fit it on every row.

    `predict` gives every row its best guess, and `review` says which ones the rule hands to a person.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier, with `predict_proba` or `decision_function`.
    costs
        What each outcome costs: a `Costs`, "fp=1,fn=5", a dict, or a table of true classes by actions.
    gains
        Like `costs`, for what outcomes bring in.
    maximize
        The figure to make best when there are no costs, such as `f1` or `mcc`.
    require
        Promises about future rows, such as "recall>=0.95". A quarter of the rows then serves only to certify them.
    rule
        `sweep` for the best threshold on the out-of-fold scores, or `bayes` for the one that theory gives.
    review_cost
        What it costs to hand a row to a person.
    prevalence
        The positive class's share where the model will be used, or a share for each class.
    calibration
        How scores become probabilities. `auto` picks the method by cross-validated log loss.
    positive
        Of two classes, the one that `fp` and `fn` speak of.
    beta
        In `fbeta`, how many times recall outweighs precision.
    confidence
        The level of promises.
    cv
        The number of folds, a splitter, or pairs of train and held-out rows.
    random_state
        Fixes the folds.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from seuil.estimators import DecisionClassifier
    >>> X, y = [[n] for n in range(100)], [int(n >= 50) for n in range(100)]
    >>> DecisionClassifier(GaussianNB(), costs="fp=1,fn=5").fit(X, y).predict([[10], [90]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        costs: CostsLike | None = None,
        gains: CostsLike | None = None,
        maximize: str | None = None,
        require: str | Iterable[str] | None = None,
        rule: RuleMethod = "sweep",
        review_cost: float | None = None,
        prevalence: Prevalence | None = None,
        calibration: CalibrationMethod = "auto",
        positive: Label | None = None,
        beta: float = 2.0,
        confidence: float = 0.95,
        cv: int | BaseCrossValidator | Iterable[tuple[Ints, Ints]] = 5,
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.costs = costs
        self.gains = gains
        self.maximize = maximize
        self.require = require
        self.rule = rule
        self.review_cost = review_cost
        self.prevalence = prevalence
        self.calibration = calibration
        self.positive = positive
        self.beta = beta
        self.confidence = confidence
        self.cv = cv
        self.random_state = random_state

    def fit(
        self, X: Features, y: ColumnLike, sample_weight: ColumnLike | None = None, groups: ColumnLike | None = None
    ) -> Self:
        """Fit the estimator on each fold and on all the rows, and the calibrator and the rule on the held-out scores.

        Parameters
        ----------
        X
            The rows, as the estimator takes them.
        y
            A label for each row, or a 0/1 matrix for multilabel.
        sample_weight
            How much each row matters.
        groups
            Each row's group. Rows of one group stay in one fold.
        """
        options = self._options()
        numbered, self.classes_, truth = read_target(y)
        features, _ = indexable(X, truth)
        weights = read_weights(sample_weight, len(truth))
        row_groups = None if groups is None else read_groups(groups, Place("groups"))
        space, rows = self._named(numbered, options), np.flatnonzero(weights)
        stage = DecisionStage.of(options, space, weighted=bool(np.ptp(weights[rows])), grouped=groups is not None)
        costs = stage.objective.costs
        cost_matrix = None if costs is None else build_cost_matrix(costs, space, len(truth))
        labels = truth.astype(np.int64) if truth.ndim == 2 else self.classes_[truth]

        def fitted(some: Ints) -> Any:
            step = f"{self.estimator.steps[-1][0]}__" if isinstance(self.estimator, Pipeline) else ""
            keywords = {} if sample_weight is None else {f"{step}sample_weight": weights[some]}
            return clone(self.estimator).fit(_safe_indexing(features, some), labels[some], **keywords)

        def scores_of(model: Any, some: Ints) -> Floats:
            return self._scores(model, _safe_indexing(features, some), space)

        def costed(some: Ints, scores: Floats) -> CostedRows:
            own_weights, unit = scaled_weights(weights[some])
            own_groups = None if row_groups is None else row_groups[some]
            predictions = Predictions(
                space, truth[some], scores=scores, scale=self._scale, weights=own_weights, unit=unit, groups=own_groups
            )
            return CostedRows(predictions, None if cost_matrix is None else cost_matrix.take(some))

        set_aside = rows[:0]
        if stage.objective.promises:
            rows, set_aside = self._folds(_PROMISE_FOLDS, truth, rows, row_groups)[0]
        self.estimator_ = fitted(rows)
        folds = self._folds(self.cv, truth, rows, row_groups)
        scores = [scores_of(fitted(train_rows), held_out) for train_rows, held_out in folds]
        out_of_fold = costed(np.concatenate([held_out for _, held_out in folds]), np.concatenate(scores))
        promise_rows = costed(set_aside, scores_of(self.estimator_, set_aside)) if len(set_aside) else None
        self.calibrator_, self.rule_ = stage.fit(out_of_fold, promise_rows)
        self.threshold_ = self.rule_.threshold
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        warn([*self.calibrator_.warnings, *self.rule_.warnings])
        return self

    def predict_proba(self, X: Features) -> Floats:
        """A calibrated probability for each class.

        Parameters
        ----------
        X
            The rows, as in `fit`.
        """
        return by_class(self._logits(X), self.calibrator_.space)

    def predict(self, X: Features) -> Array:
        """The rule's decision.

        Parameters
        ----------
        X
            The rows, as in `fit`.
        """
        logits = self._logits(X)
        if self.rule_.by_row:
            raise SeuilError("rule_needs_costs")
        guess = self.rule_.decide(logits).guess
        return guess.astype(np.int64) if guess.ndim == 2 else np.asarray(self.classes_[guess])

    def review(self, X: Features) -> Array:
        """Whether each row goes to review.

        Parameters
        ----------
        X
            The rows, as in `fit`.
        """
        logits = self._logits(X)
        return self.rule_.review(logits)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        tags.classifier_tags.multi_label = bool(inner.classifier_tags and inner.classifier_tags.multi_label)
        return tags

    @property
    def _scale(self) -> Scale:
        return "probability" if hasattr(self.estimator, "predict_proba") else "rank"

    def _logits(self, features: Any) -> Floats:
        check_is_fitted(self)
        return self.calibrator_.logits(self._scores(self.estimator_, features, self.calibrator_.space))

    def _options(self) -> DecisionOptions:
        options = DecisionOptions(
            costs=self.costs,
            gains=self.gains,
            maximize=self.maximize,
            beta=self.beta,
            require=self.require,
            rule=self.rule,
            prevalence=self.prevalence,
            review_cost=self.review_cost,
            calibration=self.calibration,
            confidence=self.confidence,
            seed=self.random_state or 0,
        )
        options.check()
        return options

    def _named(self, numbered: LabelSpace, options: DecisionOptions) -> LabelSpace:
        """The task over the user's own labels, with its positive class."""
        space = replace(numbered, classes=tuple(map(plain, self.classes_)))
        if space.task != "binary":
            return space
        positive = obvious_positive(space.classes) if self.positive is None else space.find(self.positive, "positive")
        if positive is None and options.needs_positive:
            raise SeuilError("which_positive", classes=space.classes, example=space.classes[0])
        return replace(space, positive=1 if positive is None else positive)

    def _folds(self, cv: Any, truth: Array, rows: Ints, groups: Ints | None) -> list[tuple[Ints, Ints]]:
        if isinstance(cv, int):
            classes = strata(truth[rows])
            kind = StratifiedKFold if groups is None else StratifiedGroupKFold
            splitter = kind(max(2, min(cv, np.bincount(classes).max())), shuffle=True, random_state=self.random_state)
            splits = splitter.split(rows, classes, None if groups is None else groups[rows])
            return [(rows[learnt], rows[held]) for learnt, held in splits]
        splits = check_cv(cv).split(truth, strata(truth), groups)
        return [(np.intersect1d(learnt, rows), np.intersect1d(held, rows)) for learnt, held in splits]

    def _scores(self, model: Any, features: Any, space: LabelSpace) -> Floats:
        """A model's scores, with a column for each class in order, though its fold may have lacked one."""
        given = model.predict_proba(features) if self._scale == "probability" else model.decision_function(features)
        if isinstance(given, list):  # a forest gives one array for each label
            given = np.column_stack([p[:, own == 1].sum(axis=1) for p, own in zip(given, model.classes_, strict=True)])
        elif space.task != "multilabel":
            given = np.column_stack([-given, given]) if given.ndim == 1 else given
            whole = np.full((len(given), space.size), 0.0 if self._scale == "probability" else -np.inf)
            whole[:, self.classes_.searchsorted(model.classes_)] = given
            given = whole
        return new_scores(given, space, self._scale, [])[0]
