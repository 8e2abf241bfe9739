"""`seuil.audit`."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from seuil.api.classifier import ModelLike, as_classifier
from seuil.api.inheritance import inherited_keywords, with_inherited
from seuil.api.keywords import ReadingKeywords, check_keywords
from seuil.api.model_results import PlainResult
from seuil.arrays import ColumnNames
from seuil.errors import check_choice, warn
from seuil.io import writer
from seuil.io.atomic import reserve_destination
from seuil.io.frames import Data
from seuil.io.review_sheet import check_destination, excerpt, write_review_sheet
from seuil.io.table import ReadOptions, Table
from seuil.labelling.audit import audit_labels
from seuil.messages import LANGUAGES, say
from seuil.models.interface import Effort
from seuil.persistence.overwrite_guard import guarding
from seuil.pipeline.target import LabelOptions
from seuil.training.column_plan import ColumnRoles
from seuil.training.correction_files import CorrectionsLike
from seuil.training.decision_stage import DecisionOptions
from seuil.training.options import ColumnOptions, ExtraOptions, ModelOptions, SplitOptions, TrainOptions

_SHOWN_ROWS = 10
_NOT_INHERITED = ("classes", "monotone")


@dataclass(frozen=True, repr=False, eq=False)
class AuditReport(PlainResult):
    """An audit as the command line tells it."""

    rows: pl.DataFrame

    def to_frame(self) -> pl.DataFrame:
        """The listed rows."""
        return self.rows


def audit(
    data: Data,
    target: ColumnNames | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    like: ModelLike | None = None,
    corrections: CorrectionsLike | None = None,
    all_rows: bool = False,
    lang: str = "en",
    multilabel: bool | None = None,
    label_separator: str | None = None,
    groups: str | None = None,
    id: str | None = None,
    algorithm: str | None = None,
    effort: Effort | None = None,
    embeddings: str | os.PathLike[str] | None = None,
    documents: str | None = None,
    ignore: ColumnNames | None = None,
    use: ColumnNames | None = None,
    type: ColumnRoles | None = None,
    test_size: float | None = None,
    time: str | None = None,
    seed: int | None = None,
    ocr: bool | None = None,
    **reading: Unpack[ReadingKeywords],
) -> pl.DataFrame:
    """The rows whose label is probably wrong, most suspect first. It changes no label.

    The columns are `row` (from 1), `label`, `suggested`, `p_wrong` (the chance that the label is wrong), `p_suggested`
    (that the suggestion is right), `p_label` (what a model that had not seen the row gives its label), and `conflict`
    (a number shared by identical rows whose labels differ). A warning gives the estimated number of wrong labels.

    Parameters
    ----------
    data
        Labelled rows, as `train` takes them. The model gives no opinion of those that `train` would seal.
    target
        The column of labels; or, for multilabel, several columns of 0 and 1.
    out
        A file to write: with `.xlsx`, a review sheet that `train` takes back; with another extension, the frame.
    like
        A model of these rows, or its file. Its sealed rows are left alone, and its options are reused.
    corrections
        Earlier answers, to apply first.
    all_rows
        Whether to list every row that was audited, however unlikely its label is to be wrong.
    lang
        The language of the review sheet.
    multilabel
        Whether a row may have several labels.
    label_separator
        What stands between the labels of one cell.
    groups
        The column whose rows stay together in every split.
    id
        The column that names each row.
    algorithm
        The kind of model that gives its opinion.
    effort
        How long to spend on that model.
    embeddings
        A pretrained encoder for the text.
    documents
        The column of paths to documents.
    ignore
        Columns to leave out.
    use
        The only columns to learn from.
    type
        The role of a column, where it should not be guessed.
    test_size
        The share of rows that `train` would seal; 0 audits them all.
    time
        The column of dates by which `train` would seal the latest rows.
    seed
        The seed of the splits, and so of which rows are sealed.
    ocr
        Whether to read scanned pages.
    **reading
        How to read a file: `no_header`, `sheet`, `separator` and the others that `seuil.train` describes.

    Examples
    --------
    >>> import seuil, warnings
    >>> sizes = [n + 0.5 for n in range(200)]
    >>> labels = ["large" if size > 100 or size == 7.5 else "small" for size in sizes]
    >>> with warnings.catch_warnings(action="ignore"):
    ...     suspects = seuil.audit({"size": sizes, "kind": labels}, "kind", algorithm="linear", test_size=0)
    >>> suspects.select("row", "label", "suggested").row(0)
    (8, 'large', 'small')
    """
    named = {name: value for name, value in locals().items() if name != "reading"}
    check_keywords("audit", reading, [*named, *ReadingKeywords.__annotations__])
    report = audit_report(**named, **reading)
    plain = report._described
    twins = [say("twin_classes", **twin) for twin in plain["twin_classes"]]
    warn([say("audit_estimate", **plain), *twins, *report.warnings])
    return report.rows


def audit_report(
    data: Data,
    *,
    out: str | os.PathLike[str] | None = None,
    like: ModelLike | None = None,
    all_rows: bool = False,
    lang: str = "en",
    **keywords: Any,
) -> AuditReport:
    """The work of `audit`, which describes the keywords."""
    check_choice("lang", lang, LANGUAGES)
    old = None if like is None else as_classifier(like)._fitted
    given = {name: value for name, value in keywords.items() if value is not None}
    stated = {name: value for name, value in inherited_keywords(old, given).items() if name not in _NOT_INHERITED}
    defaults = TrainOptions(
        LabelOptions(),
        DecisionOptions(),
        ModelOptions(),
        ColumnOptions(),
        SplitOptions(),
        ReadOptions(),
        ExtraOptions(),
    )
    path = None if out is None else Path(out)
    is_sheet = path is not None and path.suffix.lower() == ".xlsx"
    with guarding():
        if path is not None:
            if is_sheet:
                check_destination(path)
            else:
                writer.check_format(path)
            reserve_destination(path)
        found = audit_labels(data, with_inherited(defaults, stated, given={}), old, all_rows)
        if path is not None and is_sheet:
            write_review_sheet(found.queue, path, lang)
        elif path is not None:
            writer.write_table([found.rows], path, Table(pl.DataFrame(), "", separator=found.queue.header.separator))
    excerpts = {number: excerpt(found.queue, row) for row, number in enumerate(found.queue.numbers[:_SHOWN_ROWS])}
    suspects = [
        row | ({"text": excerpts[row["row"]]} if row["row"] in excerpts else {}) for row in found.rows.to_dicts()
    ]
    return AuditReport(found.summary | {"suspects": suspects, "warnings": found.warnings}, found.rows)
