"""A calibrator and a rule for any scikit-learn classifier."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from seuil.arrays import Array, ColumnLike, Floats, Ints, Label
from seuil.calibration.calibrator import by_class
from seuil.calibration.fit import CalibrationMethod
from seuil.calibration.prevalence import Prevalence
from seuil.decisions.cost_matrix import build_cost_matrix
from seuil.decisions.costs import CostsLike
from seuil.decisions.objective import RuleMethod
from seuil.errors import Place, SeuilError, WarningLog, warn
from seuil.estimators.class_scores import class_scores, scale_of, scores_by_pair
from seuil.estimators.fit_metadata import for_rows, groups_keywords, requests_of, weights_keyword
from seuil.estimators.folds import fold_count, given_folds, stratified_folds
from seuil.estimators.targets import Features, Seed, read_target, read_weights, seed_option
from seuil.inputs.gather import scaled_weights
from seuil.inputs.labels import plain, read_groups
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace, obvious_positive
from seuil.models.examples import Fold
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
        `sweep` for the best threshold on the out-of-fold scores, or `bayes` for the one that theory gives. `auto` leans
        on the calibrated probabilities where rows are few, and follows the rows as far as they give evidence.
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
        The number of stratified folds, a splitter, or pairs of train and held-out rows.
    random_state
        Fixes the folds: a number, or a NumPy generator to draw one from.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from seuil.estimators import DecisionClassifier
    >>> X, y = [[n] for n in range(100)], [int(n >= 50) for n in range(100)]
    >>> DecisionClassifier(GaussianNB(), costs="fp=1,fn=5").fit(X, y).predict([[10], [90]]).tolist()
    [0, 1]
    """

    # What pickles of format 1 lack. Their calibrators were fitted on the scores just as they came.
    _by_pair = False
    _kernel_columns: Ints | None = None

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
        cv: int | BaseCrossValidator | Iterable[tuple[Ints, Ints]] | None = 5,
        random_state: Seed = 0,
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
        self,
        X: Features,
        y: ColumnLike,
        sample_weight: ColumnLike | None = None,
        groups: ColumnLike | None = None,
        **fit_params: object,
    ) -> Self:
        """Fit the estimator on each fold and on all the rows, and the calibrator and the rule on the held-out scores.

        Parameters
        ----------
        X
            The rows, as the estimator takes them.
        y
            A label for each row, or a 0/1 matrix for multilabel.
        sample_weight
            How much each row matters, to the estimator, the calibrator and the rule.
        groups
            Each row's group. Rows of one group stay in one fold, also in a nested search that splits by group.
        fit_params
            For the estimator's `fit`; with metadata routing, for whichever of it and the splitter requests them.
        """
        options, warnings = self._options(), WarningLog()
        numbered, self.classes_, truth = read_target(y)
        features, _ = indexable(X, truth)
        if get_tags(self).input_tags.pairwise:
            features = _square(features)
        weights = read_weights(sample_weight, len(truth))
        row_groups = None if groups is None else read_groups(groups, Place("groups"))
        check_consistent_length(truth, row_groups)
        space, rows = self._named(numbered, options), np.flatnonzero(weights)
        stage = DecisionStage.of(options, space, weighted=bool(np.ptp(weights[rows])), grouped=groups is not None)
        costs = stage.objective.costs
        cost_matrix = None if costs is None else build_cost_matrix(costs, space, len(truth))
        labels = truth.astype(np.int64) if truth.ndim == 2 else self.classes_[truth]
        of_fit, of_split = self._metadata(None if sample_weight is None else weights, groups, fit_params, warnings)

        def fitted(some: Ints) -> Any:
            keywords = for_rows(of_fit, some, len(truth))
            return clone(self.estimator).fit(self._rows_of(features, some, some), labels[some], **keywords)

        def scores_of(model: Any, fold: Fold) -> Floats:
            held_out = self._rows_of(features, fold.held_out, fold.train_rows)
            return class_scores(model, held_out, self.classes_, space, scale, scores_by_pair(model))

        def costed(some: Ints, scores: Floats) -> CostedRows:
            own_weights, unit = scaled_weights(weights[some])
            own_groups = None if row_groups is None else row_groups[some]
            predictions = Predictions(
                space, truth[some], scores=scores, scale=scale, weights=own_weights, unit=unit, groups=own_groups
            )
            return CostedRows(predictions, None if cost_matrix is None else cost_matrix.take(some))

        final = Fold(rows, rows[:0])
        if stage.objective.promises:
            final = stratified_folds(_PROMISE_FOLDS, truth, rows, row_groups, options.seed)[0]
        rows, set_aside = final
        if (count := fold_count(self.cv)) is None:
            folds = given_folds(self.cv, features, truth, rows, of_split)
        else:
            folds = stratified_folds(count, truth, rows, row_groups, options.seed)
        self.estimator_ = fitted(rows)
        scale, self._by_pair = scale_of(self.estimator_), scores_by_pair(self.estimator_)
        scores = [scores_of(fitted(fold.train_rows), fold) for fold in folds]
        out_of_fold = costed(np.concatenate([fold.held_out for fold in folds]), np.concatenate(scores))
        promise_rows = costed(set_aside, scores_of(self.estimator_, final)) if len(set_aside) else None
        self.calibrator_, self.rule_ = stage.fit(out_of_fold, promise_rows)
        self.threshold_ = self.rule_.threshold
        self._note_features(features, rows)
        warn([*warnings, *self.calibrator_.warnings, *self.rule_.warnings])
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

    def get_metadata_routing(self) -> MetadataRouter:
        """Where the arguments of `fit` go: to this estimator itself, to the one inside it, and to the splitter."""
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(estimator=requests_of(self.estimator), method_mapping=MethodMapping().add(caller="fit", callee="fit"))
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        )

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        tags.classifier_tags.multi_label = bool(inner.classifier_tags and inner.classifier_tags.multi_label)
        tags.classifier_tags.multi_class = inner.classifier_tags is None or inner.classifier_tags.multi_class
        return tags

    def _logits(self, features: Any) -> Floats:
        check_is_fitted(self, "rule_")
        if self._kernel_columns is not None:
            features = validate_data(self, features, accept_sparse="csr", reset=False)[:, self._kernel_columns]
        space, scale = self.calibrator_.space, self.calibrator_.scale
        scores = class_scores(self.estimator_, features, self.classes_, space, scale, self._by_pair)
        return self.calibrator_.logits(scores)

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
            seed=seed_option(self.random_state),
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

    def _metadata(
        self, weights: Floats | None, groups: ColumnLike | None, others: dict[str, Any], warnings: WarningLog
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The keywords for the estimator's `fit`, and those for the splitter's `split`."""
        given = {name: value for name, value in (("sample_weight", weights), ("groups", groups)) if value is not None}
        keyword = None if weights is None else weights_keyword(self.estimator)
        if weights is not None and keyword is None:
            warnings.add("estimator_takes_no_weights")
        # A splitter gets the groups even if it is one that cannot ask for them.
        of_split = {"groups": groups}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **given, **others)
            return dict(routed.estimator.fit), of_split | dict(routed.splitter.split)
        of_fit: dict[str, Any] = {} if groups is None else dict.fromkeys(groups_keywords(self.estimator), groups)
        if keyword is not None:
            of_fit[keyword] = weights
        return of_fit | others, of_split

    def _rows_of(self, features: Any, rows: Ints, train_rows: Ints) -> Any:
        """Some rows; of a precomputed kernel or of distances, only their columns for the rows that are learnt."""
        taken = _safe_indexing(features, rows)
        return _safe_indexing(taken, train_rows, axis=1) if get_tags(self).input_tags.pairwise else taken

    def _note_features(self, features: Any, train_rows: Ints) -> None:
        """Keep what `predict` must know of the columns, and nothing of an earlier fit's."""
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
            elif hasattr(self, name):
                delattr(self, name)
        self._kernel_columns = None
        if get_tags(self).input_tags.pairwise:
            validate_data(self, features, skip_check_array=True)
            self._kernel_columns = train_rows


def _square(kernel: Any) -> Any:
    """A precomputed kernel, or distances, as a matrix whose rows and columns can both be picked."""
    matrix = check_array(kernel, accept_sparse="csr")
    if matrix.shape[0] != matrix.shape[1]:
        raise SeuilError("kernel_not_square", rows=matrix.shape[0], columns=matrix.shape[1])
    return matrix
