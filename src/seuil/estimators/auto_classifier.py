"""The model of `seuil.train`, as an estimator."""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from seuil.api.train import train
from seuil.arrays import Array, ColumnLike, ColumnNames, Floats, Label
from seuil.calibration.calibrator import by_class
from seuil.errors import Place, SeuilError, WarningLog, warn
from seuil.estimators.targets import Seed, read_features, read_target, read_weights, seed_option
from seuil.inputs.columns import as_array
from seuil.inputs.space import LabelSpace, obvious_positive
from seuil.models.interface import Effort
from seuil.training.column_plan import ColumnRoles
from seuil.training.monotone import Directions

# The names of the columns that are added to X. No user's column is likely to have them.
_TARGET, _WEIGHTS, _GROUPS = "(y)", "(sample_weight)", "(groups)"


class AutoClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A calibrated blend of a linear model, a network and boosted trees, as `seuil.train` makes it with no sealed row.

    Columns may hold numbers, categories, dates and text, with missing values. An array's are named 1, 2, 3...
    After `fit`, `members_` lists the parts of the blend, and `validation_loss_` the loss of each kind of model.

    Parameters
    ----------
    algorithm
        `linear`, `mlp` or `trees`. `auto` blends those that lower the validation loss.
    effort
        How much work goes into the model: `quick`, `normal` or `thorough`.
    monotone
        Columns of numbers with which the positive class's probability only rises or only falls, as `{"age": "down"}`.
    positive
        Of two classes, the one that `monotone` speaks of. It must be named unless it is plain, as 1 or True is.
    type
        Columns' roles, where they are not to be guessed: `text`, `category`, `number` or `date`.
    ignore
        Columns to leave out.
    random_state
        Fixes the folds and the fits.

    Examples
    --------
    >>> from seuil.estimators import AutoClassifier
    >>> X = [[age, job] for age in range(20, 70) for job in ("nurse", "clerk")]
    >>> y = ["yes" if age > 44 else "no" for age, _ in X]
    >>> AutoClassifier(effort="quick").fit(X, y).predict([[25, "nurse"], [65, "clerk"]]).tolist()
    ['no', 'yes']
    """

    def __init__(
        self,
        algorithm: str = "auto",
        *,
        effort: Effort = "normal",
        monotone: Directions | None = None,
        positive: Label | None = None,
        type: ColumnRoles | None = None,
        ignore: ColumnNames | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.algorithm = algorithm
        self.effort = effort
        self.monotone = monotone
        self.positive = positive
        self.type = type
        self.ignore = ignore
        self.random_state = random_state

    def fit(
        self, X: ColumnLike, y: ColumnLike, sample_weight: ColumnLike | None = None, groups: ColumnLike | None = None
    ) -> Self:
        """Learn from labelled rows.

        Parameters
        ----------
        X
            A frame or an array.
        y
            A label for each row, or a 0/1 matrix for multilabel.
        sample_weight
            How much each row matters.
        groups
            Rows of one group stay in one fold.
        """
        warnings = WarningLog()
        frame = read_features(self, X, None, warnings).frame
        self._names = frame.columns
        self._space, self.classes_, truth = read_target(y)
        check_consistent_length(frame, truth, groups)
        multilabel = self._space.task == "multilabel"
        # Classes go by their numbers, since `train` would merge spellings that scikit-learn keeps apart.
        targets = {f"{_TARGET}{k}": own for k, own in enumerate(truth.T)} if multilabel else {_TARGET: truth}
        added = dict(targets)
        if sample_weight is not None:
            added[_WEIGHTS] = read_weights(sample_weight, len(truth))
        if groups is not None:
            added[_GROUPS] = np.unique(as_array(groups, Place("groups")).astype(str), return_inverse=True)[1]
        seed = seed_option(self.random_state)
        fitted = train(
            frame.hstack(pl.DataFrame(added)),
            list(targets),
            positive=self._positive_code() if self._space.task == "binary" else None,
            weights=None if sample_weight is None else _WEIGHTS,
            groups=None if groups is None else _GROUPS,
            algorithm=self.algorithm,
            effort=self.effort,
            monotone=self.monotone,
            type=self.type,
            ignore=self.ignore,
            test_size=0,
            seed=seed,
        )
        self._scorer, self._calibrator = fitted._fitted.pipeline.scorer, fitted._fitted.pipeline.calibrator
        summary = fitted.validation.to_dict()["model"]
        self.members_, self.validation_loss_ = summary["members"], summary["validation_loss"]
        warn([*warnings, *(message for message in fitted.validation.warnings if message.code == "trees_skipped")])
        return self

    def _positive_code(self) -> int:
        space = LabelSpace("binary", tuple(self.classes_.tolist()))
        if self.positive is not None:
            return space.find(self.positive, "positive")
        if (plain := obvious_positive(space.classes)) is None and self.monotone:
            raise SeuilError("which_positive", classes=space.classes, example=space.classes[0])
        return 1 if plain is None else plain

    def predict_proba(self, X: ColumnLike) -> Floats:
        """A calibrated probability for each class.

        Parameters
        ----------
        X
            Rows with the columns that it was fitted on.
        """
        check_is_fitted(self)
        warnings, space = WarningLog(), self._calibrator.space
        cells = self._scorer.read(read_features(self, X, self._names, warnings), space, warnings)
        learnt = by_class(self._calibrator.logits(self._scorer.scores(cells, space)), space)
        # A class whose rows all weigh 0 was not learnt.
        probabilities = np.zeros((len(learnt), len(self.classes_)))
        probabilities[:, [int(str(name).removeprefix(_TARGET)) for name in space.classes]] = learnt
        warn(warnings)
        return probabilities

    def predict(self, X: ColumnLike) -> Array:
        """The most probable class; in multilabel, a 0/1 matrix of the labels at 0.5 or more.

        Parameters
        ----------
        X
            Rows with the columns that it was fitted on.
        """
        probabilities = self.predict_proba(X)
        if self._space.task == "multilabel":
            return (probabilities >= 0.5).astype(np.int64)
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.classifier_tags.multi_label = True
        return tags
