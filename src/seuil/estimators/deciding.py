"""A calibrator and a rule for any scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from seuil.arrays import Array, Floats, Ints, Scale
from seuil.calibration.calibrator import by_class
from seuil.calibration.prevalence import class_shares
from seuil.decisions.cost_matrix import build_cost_matrix
from seuil.decisions.objective import Objective, RuleMethod
from seuil.errors import Place, SeuilError, warn
from seuil.estimators.targets import read_target, read_weights
from seuil.inputs.folds import strata
from seuil.inputs.gather import scaled_weights
from seuil.inputs.labels import plain, read_groups
from seuil.inputs.predictions import Predictions
from seuil.inputs.scores import new_scores
from seuil.inputs.space import LabelSpace, obvious_positive
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.training.deciding import Decider


class DecisionClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Calibrate a classifier and give it a rule, from its out-of-fold scores; then fit it on every row.

    The options are those of `seuil.train`. With `require`, a quarter of the rows is kept for the promise alone.
    `predict` gives every row its best guess, and `review` says which ones the rule hands to a person.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        costs: Any = None,
        gains: Any = None,
        maximize: str | None = None,
        require: Any = None,
        rule: RuleMethod = "sweep",
        review_cost: float | None = None,
        prevalence: Any = None,
        calibration: str = "auto",
        positive: Any = None,
        beta: float = 2.0,
        confidence: float = 0.95,
        cv: Any = 5,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows of one group stay in one fold."""
        objective = Objective.of(
            costs=self.costs,
            gains=self.gains,
            maximize=self.maximize,
            require=self.require,
            rule=self.rule,
            review_cost=self.review_cost,
            beta=self.beta,
            confidence=self.confidence,
        )
        numbered, self.classes_, truth = read_target(y)
        features, weights = indexable(X, truth)[0], read_weights(sample_weight, len(truth))
        space, rows = self._named(numbered, objective), np.flatnonzero(weights)
        owners = None if groups is None else read_groups(groups, Place("groups"))
        shares = None if self.prevalence is None else class_shares(self.prevalence, space)
        objective.check(
            space, weighted=bool(np.ptp(weights[rows])), grouped=groups is not None, reweighted=shares is not None
        )
        cost_matrix = objective.costs and build_cost_matrix(objective.costs, space, len(truth))
        labels = truth.astype(np.int64) if truth.ndim == 2 else self.classes_[truth]

        def fitted(some: Ints) -> Any:
            model, step = (
                clone(self.estimator),
                f"{self.estimator.steps[-1][0]}__" if isinstance(self.estimator, Pipeline) else "",
            )
            options = {} if sample_weight is None else {f"{step}sample_weight": weights[some]}
            return model.fit(_safe_indexing(features, some), labels[some], **options)

        def priced(some: Ints, scores: Floats) -> Any:
            own = None if owners is None else owners[some]
            p = Predictions(space, truth[some], None, scores, self._scale, None, *scaled_weights(weights[some]), own)
            return p, cost_matrix and cost_matrix.take(some)

        kept = rows[:0]
        if objective.promises:
            rows, kept = self._folds(4, truth, rows, owners)[0]
        self.estimator_, folds = fitted(rows), self._folds(self.cv, truth, rows, owners)
        scores = [self._scores(fitted(learnt), _safe_indexing(features, held), space) for learnt, held in folds]
        validated = priced(np.concatenate([held for _, held in folds]), np.concatenate(scores))
        promised = (
            priced(kept, self._scores(self.estimator_, _safe_indexing(features, kept), space)) if len(kept) else None
        )
        decider = Decider(
            objective, self.calibration, shares, IntervalOptions(self.confidence, seed=self.random_state or 0)
        )
        self.calibrator_, self.rule_ = decider.fit(validated, promised)
        self.threshold_ = self.rule_.threshold
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        warn([*self.calibrator_.warnings, *self.rule_.warnings])
        return self

    def predict_proba(self, X: Any) -> Floats:
        """A calibrated probability for each class."""
        return by_class(self._logits(X), self.calibrator_.space)

    def predict(self, X: Any) -> Array:
        """The rule's decision."""
        logits = self._logits(X)
        if self.rule_.by_row:
            raise SeuilError("rule_needs_costs")
        guess = self.rule_.decide(logits).guess
        return guess.astype(np.int64) if guess.ndim == 2 else np.asarray(self.classes_[guess])

    def review(self, X: Any) -> Array:
        """Whether each row goes to review."""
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

    def _named(self, numbered: LabelSpace, objective: Objective) -> LabelSpace:
        space = replace(numbered, classes=tuple(map(plain, self.classes_)))
        if space.task != "binary":
            return space
        positive = obvious_positive(space.classes) if self.positive is None else space.find(self.positive, "positive")
        if positive is None and (objective.stated or self.prevalence is not None):
            raise SeuilError("which_positive", classes=space.classes, example=space.classes[0])
        return replace(space, positive=1 if positive is None else positive)

    def _folds(self, cv: Any, truth: Array, rows: Ints, groups: Ints | None) -> list[tuple[Ints, Ints]]:
        if isinstance(cv, int):
            classes, kind = strata(truth[rows]), StratifiedKFold if groups is None else StratifiedGroupKFold
            splitter = kind(max(2, min(cv, np.bincount(classes).max())), shuffle=True, random_state=self.random_state)
            splits = splitter.split(rows, classes, None if groups is None else groups[rows])
            return [(rows[learnt], rows[held]) for learnt, held in splits]
        splits = check_cv(cv).split(truth, strata(truth), groups)
        return [(np.intersect1d(learnt, rows), np.intersect1d(held, rows)) for learnt, held in splits]

    def _scores(self, model: Any, features: Any, space: LabelSpace) -> Floats:
        """In the order of the classes, though a fold may have lacked one."""
        given = model.predict_proba(features) if self._scale == "probability" else model.decision_function(features)
        if isinstance(given, list):  # a forest gives one array for each label
            given = np.column_stack([p[:, own == 1].sum(axis=1) for p, own in zip(given, model.classes_, strict=True)])
        elif space.task != "multilabel":
            given = np.column_stack([-given, given]) if given.ndim == 1 else given
            whole = np.full((len(given), space.size), 0.0 if self._scale == "probability" else -np.inf)
            whole[:, self.classes_.searchsorted(model.classes_)] = given
            given = whole
        return new_scores(given, space, self._scale, [])[0]
