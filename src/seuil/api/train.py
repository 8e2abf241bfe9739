"""`seuil.train`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from types import MappingProxyType

from seuil.api.classifier import Classifier, ModelLike, as_classifier
from seuil.api.inheritance import Keywords, inherited_keywords, tells_given, with_inherited, with_recorded
from seuil.api.keywords import DecimalMark
from seuil.arrays import ColumnNames, Label
from seuil.calibration.fit import CalibrationMethod
from seuil.calibration.prevalence import Prevalence
from seuil.decisions.costs import CostsLike
from seuil.decisions.objective import RuleMethod
from seuil.execution.tables import Cluster
from seuil.io.class_lists import ClassesLike
from seuil.io.frames import Data
from seuil.io.table import DateOrder, ReadOptions
from seuil.models.interface import Effort
from seuil.models.mlp import LayerSizes
from seuil.pipeline.target import LabelOptions
from seuil.training.cluster.train import train_on_cluster
from seuil.training.column_plan import ColumnRoles
from seuil.training.correction_files import CorrectionsLike
from seuil.training.decision_stage import DecisionOptions
from seuil.training.monotone import Directions
from seuil.training.options import ColumnOptions, ExtraOptions, ModelOptions, SplitOptions, TrainOptions
from seuil.training.train import train_model


@tells_given
def train(
    data: Data | None = None,
    target: ColumnNames | None = None,
    *,
    like: ModelLike | None = None,
    without: str | Iterable[str] | None = None,
    positive: Label | None = None,
    multilabel: bool = False,
    label_separator: str | None = None,
    weights: str | None = None,
    groups: str | None = None,
    id: str | None = None,
    costs: CostsLike | None = None,
    gains: CostsLike | None = None,
    maximize: str | None = None,
    beta: float = 2.0,
    require: str | Iterable[str] | None = None,
    rule: RuleMethod = "auto",
    capacity: float | str | None = None,
    prevalence: Prevalence | None = None,
    review_cost: float | None = None,
    review_class: Label | None = None,
    calibration: CalibrationMethod = "auto",
    algorithm: str = "auto",
    hidden: LayerSizes | None = None,
    effort: Effort = "normal",
    monotone: Directions | None = None,
    embeddings: str | os.PathLike[str] | None = None,
    classes: ClassesLike | None = None,
    unlabelled: Data | None = None,
    corrections: CorrectionsLike | None = None,
    documents: str | None = None,
    ocr: bool = False,
    ignore: ColumnNames | None = None,
    use: ColumnNames | None = None,
    type: ColumnRoles | None = None,
    test_size: float = 0.2,
    validation: Data | None = None,
    time: str | None = None,
    ordered: bool = False,
    boundary: ColumnNames | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    cluster: Cluster | None = None,
    no_header: bool = False,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
    dates: DateOrder | None = None,
    exact_labels: bool = False,
    _given: Keywords = MappingProxyType({}),
) -> Classifier:
    """Train a calibrated classifier, and choose its rule on validation rows. Some rows are sealed for `test`.

    The result's `validation` holds the figures and the warnings.

    Parameters
    ----------
    data
        A table, as a path, a glob, a frame or a dict of columns; or a folder with a subfolder of documents for each
        class. With `classes`, it may be None, or have no labels.
    target
        The column of labels; or, for multilabel, several columns of 0 and 1.
    like
        An older model, or its file. Its split is kept, and so are the options that this call leaves out.
    without
        Options of that model not to reuse.
    positive
        Of two classes, the one that a score, `fp` and `fn` speak of. Needed unless their names say it, as 0 and 1 do.
    multilabel
        Whether each cell of the target lists any number of labels.
    label_separator
        What separates them, if not one of `,` `;` `|`.
    weights
        A column that says how much each row matters.
    groups
        A column whose equal values mark rows that are split and resampled together.
    id
        A column that names each row for good, so that it is known again whatever else is edited.
    costs
        What each outcome costs: a `Costs`, "fp=1,fn=5", a dict, or a table of true classes by actions.
    gains
        Like `costs`, for what outcomes bring in.
    maximize
        The figure to make best when there are no costs, such as `f1`, `mcc` or `f1_macro`.
    beta
        In `fbeta`, how many times recall outweighs precision.
    require
        Promises about future rows, such as "recall>=0.95".
    rule
        How the threshold is found. `sweep` takes the best on the rows, and `bayes` the one that theory gives from the
        costs. `auto` leans on the probabilities, and follows the rows as far as they give evidence.
    capacity
        The largest share of the rows to flag, such as 0.05 or "5%". Alone, it flags the likeliest rows up to that.
    prevalence
        The positive class's share where the model will be used, or a share for each class.
    review_cost
        What it costs to hand a row to a person. Rows go to review when that is cheaper than deciding.
    review_class
        A class whose rows always go to a person.
    calibration
        How scores become probabilities. `auto` picks the method by cross-validated log loss.
    algorithm
        `linear`, `mlp` or `trees`. `auto` blends those that lower the validation loss.
    hidden
        The sizes of the network's hidden layers, such as (256, 128).
    effort
        How much work goes into the model of a table: `quick`, `normal` or `thorough`.
    monotone
        Columns of numbers with which the positive class's probability only rises or only falls, as `{"age": "down"}`.
    embeddings
        A sentence encoder whose vectors are added to the features: a folder, a model on the Hugging Face hub, or
        `auto` for a small one that suits the texts' language. It needs the extra `[embeddings]`.
    classes
        The classes' names, which add to the labels and are enough alone: a list; a dict from each name to its
        description, or to a dict of `description` and `examples`; or a file of either.
    unlabelled
        More rows, texts or documents, which need no label. They are learnt from as far as that helps.
    corrections
        Review sheets or outputs of `label`, whose labels add to those of `data` or replace them. Later ones prevail.
    documents
        A column of paths to documents, whose text is learnt from.
    ocr
        Whether to read scanned pages and pictures by character recognition. It needs the extra `[ocr]`.
        The model then does so wherever it reads documents.
    ignore
        Columns to leave out.
    use
        The only columns to learn from.
    type
        Columns' roles, where they are not to be guessed: `text`, `category`, `number` or `date`.
    test_size
        The share of the rows to seal; 0 if the test rows have their own file.
    validation
        Rows to validate on, in place of folds.
    time
        A column of dates or numbers. Validation and test then run forward in time.
    ordered
        Whether to run them forward in the order of the rows, from oldest to newest.
    boundary
        The two columns of numbers through which the report draws the boundary.
    confidence
        The level of intervals and promises.
    seed
        Fixes the split, the fit and the resampling.
    cluster
        Run on Dask, for files that do not fit in memory: "local", a scheduler's address, or a client.
    no_header
        Whether the file has no header. Its columns are then 1, 2, 3...
    sheet
        The sheet of a workbook that has several, by name or by number.
    separator
        What stands between cells: a character, "tab" or "space".
    encoding
        The file's encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be either.
    dates
        The order of dates, where 01/02/03 could be any: `day-first`, `month-first` or `year-first`.
    exact_labels
        Whether labels that differ only in spelling stay apart.

    Examples
    --------
    >>> import seuil
    >>> amounts = range(100, 400)
    >>> loans = {"amount": [a + 0.5 for a in amounts], "status": ["bad" if a > 300 else "good" for a in amounts]}
    >>> model = seuil.train(loans, "status", positive="bad", costs="fp=1,fn=5", algorithm="linear")
    >>> model.predict_one({"amount": 380})["decision"]
    'bad'
    """
    options = TrainOptions(
        LabelOptions(target, positive, multilabel, label_separator, weights, groups, id),
        DecisionOptions(
            costs=costs,
            gains=gains,
            maximize=maximize,
            beta=beta,
            require=require,
            rule=rule,
            capacity=capacity,
            prevalence=prevalence,
            review_cost=review_cost,
            review_class=review_class,
            calibration=calibration,
            confidence=confidence,
            seed=seed,
        ),
        ModelOptions(algorithm, hidden, embeddings, effort, monotone),
        ColumnOptions(documents, ignore, use, type, boundary),
        SplitOptions(test_size, validation, time, ordered),
        ReadOptions(bool(no_header), separator, encoding, decimal, dates, bool(exact_labels), sheet, bool(ocr)),
        ExtraOptions(classes, unlabelled, corrections),
    )
    old = None if like is None else as_classifier(like)._fitted
    keywords = inherited_keywords(old, _given)
    options = with_inherited(options, keywords, _given)
    model = train_model(data, options, old) if cluster is None else train_on_cluster(data, options, old, cluster)
    return Classifier(with_recorded(model, keywords))
