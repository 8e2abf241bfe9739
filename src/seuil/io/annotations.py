"""The exports of labelling tools: Label Studio's tasks as rows, and the columns that are a tool's own records."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from seuil.arrays import Bools
from seuil.errors import WarningLog
from seuil.io.label_objects import object_labels
from seuil.io.own_output import answer_columns
from seuil.io.selection import CHOSEN, SKIPPED, how_chosen
from seuil.io.table import Table, as_text

# Label Studio's JSON-MIN and CSV exports have a row for each annotation, with these beside the task's own columns.
_STUDIO_MARKS = ("annotation_id", "annotator")
_STUDIO_COLUMNS = (*_STUDIO_MARKS, "id", "created_at", "updated_at", "lead_time", "agreement", "was_cancelled")
ANNOTATION_STATE = ("annotation_id", "was_cancelled", CHOSEN)  # they tell whether a row was labelled, and why
_PANDAS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def are_tasks(rows: Sequence[dict[str, Any]]) -> bool:
    """Whether JSON objects are those of Label Studio's full export."""
    has_data = all(isinstance(row.get("data"), dict) for row in rows)
    return has_data and any("result" in annotation for row in rows for annotation in _annotations(row))


def annotation_rows(tasks: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Tasks as the JSON-MIN export has them: a row for each annotation that was not cancelled, or else one with none.

    Drafts and a model's predictions are no annotations.
    """
    rows = []
    for task in tasks:
        kept = [one for one in _annotations(task) if not (one.get("was_cancelled") or one.get("skipped"))]
        for number, annotation in enumerate(kept or [{}], start=1):
            author = annotation.get("completed_by")
            records = {
                "id": task.get("id"),
                "annotator": author.get("email", author.get("id")) if isinstance(author, dict) else author,
                "annotation_id": annotation.get("id", number) if kept else None,
                **{name: annotation.get(name) for name in ("created_at", "updated_at", "lead_time")},
            }
            rows.append((task["data"], records | _answers(annotation)))
    # A task may have been imported with an id, or with a label under the name of the question that reviews it.
    taken = {name for _, added in rows for name in added}
    return [
        {f"data.{name}" if name in taken else name: cell for name, cell in data.items()} | added for data, added in rows
    ]


def bookkeeping_columns(table: Table) -> list[str]:
    """The columns in which a program keeps its own records. They tell nothing of a new row."""
    names = table.frame.columns
    found = [name for name in names if _PANDAS_INDEX.fullmatch(name)] + answer_columns(table)
    if is_studio_export(table):
        found += [name for name in names if name in _STUDIO_COLUMNS]
        # What a task was imported with under a question's name is an earlier answer to it.
        found += [name for name in names if name.removeprefix("data.") in {*names} - {name, "created_at", "updated_at"}]
    elif {"id", "Comments"} <= set(names) and _holds_lists(table["Comments"]):  # doccano
        found += ["id", "Comments"]
    return found


def is_studio_export(table: Table) -> bool:
    """Whether a table has the columns of Label Studio's exports."""
    return {*_STUDIO_MARKS, "lead_time"} <= set(table.names)


def is_labelling_export(table: Table) -> bool:
    """Whether a table comes from Label Studio, doccano or fastText, which list even a row's only label."""
    names = set(table.names)
    has_doccano_columns = {"id", "label"} <= names and not names.isdisjoint(("text", "data"))
    is_doccano = has_doccano_columns and ("Comments" in names or not table.in_memory)
    return is_doccano or is_studio_export(table) or table.options.fasttext


def annotated(table: Table, target: str) -> Bools:
    """The rows that someone labelled. In the others, an empty cell does not mean that no label applies."""
    flags = np.ones(len(table), np.bool_)
    if table.options.fasttext and table[target].dtype.is_nested():
        flags &= table[target].is_not_null().to_numpy()
    if table.has(CHOSEN):
        flags &= (how_chosen(table) != SKIPPED).to_numpy()
    if is_studio_export(table) and table.has("annotation_id"):
        flags &= as_text(table["annotation_id"]).is_not_null().to_numpy()
        if table.has("was_cancelled"):
            cancelled = as_text(table["was_cancelled"]).str.to_lowercase().is_in(["true", "vrai", "1"])
            flags &= ~cancelled.fill_null(False).to_numpy()
    return flags


def warn_of_repeated_tasks(table: Table, target: str, warnings: WarningLog) -> None:
    """Warn of the tasks that have several annotations, each of which is a row."""
    if not (is_studio_export(table) and table.has("id")):
        return
    rows = pl.DataFrame({"task": table["id"], "label": table[target]}).filter(pl.Series(annotated(table, target)))
    tasks = rows.drop_nulls("task").group_by("task").agg(rows=pl.len(), labels=pl.col("label").n_unique())
    repeated = tasks.filter(pl.col("rows") > 1)
    if repeated.height:
        disputed = int((repeated["labels"] > 1).sum())
        warnings.add("several_annotations", source=table.source, count=repeated.height, disputed=disputed)


def _annotations(task: dict[str, Any]) -> list[dict[str, Any]]:
    listed = task.get("annotations", task.get("completions"))  # their name before version 1.0
    return [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []


def _answers(annotation: dict[str, Any]) -> dict[str, Any]:
    """What an annotation answers to each question. The spans and the boxes of other tasks stay as objects."""
    values: dict[str, list[Any]] = {}
    results = annotation.get("result")
    for result in results if isinstance(results, list) else ():
        if isinstance(result, dict) and "from_name" in result and isinstance(result.get("value"), dict):
            values.setdefault(str(result["from_name"]), []).append(result["value"])
    return {name: _answer(own) for name, own in values.items()}


def _answer(values: list[dict[str, Any]]) -> Any:
    labels = object_labels(values)
    if labels is not None:
        return labels[0] if len(labels) == 1 else {"choices": labels}
    if len(values) == 1 and len(values[0]) == 1:  # a rating, a number, a date or a free text
        (answer,) = values[0].values()
        return answer[0] if isinstance(answer, list) and len(answer) == 1 else answer
    return values


def _holds_lists(column: pl.Series) -> bool:
    return column.dtype.is_nested() or (column.dtype == pl.String and bool(column.str.starts_with("[").all()))
