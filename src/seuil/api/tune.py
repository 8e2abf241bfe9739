"""`seuil.tune`."""

from __future__ import annotations

from collections.abc import Iterable
from types import MappingProxyType

from seuil.api.classifier import Classifier, ModelLike, as_classifier
from seuil.api.inheritance import Keywords, inherited_keywords, tells_given, with_inherited, with_recorded
from seuil.api.keywords import DecimalMark
from seuil.arrays import ColumnNames, Label, Scale
from seuil.calibration.fit import CalibrationMethod
from seuil.calibration.prevalence import Prevalence
from seuil.decisions.costs import CostsLike
from seuil.decisions.objective import RuleMethod
from seuil.execution.tables import Cluster
from seuil.io.frames import Data
from seuil.io.table import DateOrder, ReadOptions
from seuil.pipeline.target import LabelOptions
from seuil.training.decision_stage import DecisionOptions
from seuil.training.options import ScoreOptions, TuneOptions
from seuil.training.tune import tune_model


@tells_given
def tune(
    data: Data,
    target: ColumnNames | None = None,
    *,
    from_: ModelLike | None = None,
    without: str | Iterable[str] | None = None,
    score: ColumnNames | None = None,
    score_prefix: str | None = None,
    scale: Scale = "probability",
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
    ocr: bool = False,
    _given: Keywords = MappingProxyType({}),
) -> Classifier:
    """Calibrate scores that exist already and choose their rule, on rows that their model did not learn from.

    The result's `validation` is cross-validated, so that the choices do not flatter it.

    Parameters
    ----------
    data
        A table, as a path, a glob, a frame or a dict of columns.
    target
        The column of labels; or, for multilabel, several columns of 0 and 1.
    from_
        A model, or its file, whose scores are tuned anew. The options that this call leaves out are kept.
    without
        Options of that model not to reuse.
    score
        The column of scores. With several, each is named after its class.
    score_prefix
        Take the columns whose names start so. The rest of each name is its class.
    scale
        What the scores are: `probability`, `logit`, or `rank` for any score where higher means likelier.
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
    confidence
        The level of intervals and promises.
    seed
        Fixes the folds and the resampling.
    cluster
        Run on Dask: "local", a scheduler's address, or a client.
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
    ocr
        Whether to read scanned pages and pictures by character recognition. It needs the extra `[ocr]`.

    Examples
    --------
    >>> import seuil
    >>> rows = {"fraud": [0, 0, 1, 1] * 50, "score": [1, 2, 3, 4] * 50}
    >>> model = seuil.tune(rows, "fraud", score="score", scale="rank", costs="fp=1,fn=20")
    >>> model.predict_one({"score": 4})["decision"]
    1
    """
    options = TuneOptions(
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
        ScoreOptions(score, score_prefix, scale),
        ReadOptions(bool(no_header), separator, encoding, decimal, dates, bool(exact_labels), sheet, bool(ocr)),
    )
    old = None if from_ is None else as_classifier(from_)._fitted
    keywords = inherited_keywords(old, _given)
    model = tune_model(data, with_inherited(options, keywords, _given), old, cluster)
    return Classifier(with_recorded(model, keywords))
